//! Symbolic values, hash-consed and kept in a normal form, so that most equal values are one term.
//!
//! # Undefined values
//!
//! Every undefined value is a term of its own, so no rule can take two of them to be equal. A term that
//! depends on one is *tainted*. Its *shape* is the term with the identities of those values erased. The two
//! sides agree when their shapes do: the first function may see anything in each use of an undefined value,
//! so it may see what the second one does.

mod arithmetic;
mod assuming;
mod bitwise;
mod memory;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Index;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use mi_core::semantics::{Bits, Op, Value, mask};
use smallvec::SmallVec;

pub use self::memory::Span;
use crate::names::{Name, Symbol};
use crate::program::Space;
use crate::random::{mix, mix_wide, uniform};

/// A term. Its inputs have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);
entity_impl!(Term);

pub type Inputs = SmallVec<[Term; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(u128),
    Variable(u32),
    Undefined(u32),
    Symbol(Symbol),
    /// `Concat` takes any number of pieces, lowest first, and so does `And` of single bits.
    Op(Op),
    Lesser,
    Apply(Name, u32),
    Load(Space),
    /// An older state of memory, then the address, the value and the region of each store.
    Stores,
    Clobber,
    /// Stands for the bytes at an address that a mask selects.
    Masked,
}

/// The number that shapes have in place of the real one.
const ERASED: u32 = u32::MAX;

impl Kind {
    /// Whether its value follows from the values of its inputs alone.
    pub fn is_computed(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Op(_) | Self::Lesser)
    }

    fn erased(self) -> Self {
        match self {
            Self::Undefined(_) => Self::Undefined(ERASED),
            other => other,
        }
    }

    /// The value of a [computed](Self::is_computed) term.
    pub fn compute(self, width: u32, inputs: &[Bits]) -> Bits {
        match self {
            Self::Constant(value) => Bits::new(width, value),
            Self::Op(Op::Concat) => inputs[1..].iter().fold(inputs[0], |low, &high| high.concat(low)),
            Self::Op(Op::And) => inputs[1..].iter().fold(inputs[0], |all, &more| all & more),
            Self::Op(op) => Bits::apply(op, inputs),
            Self::Lesser => inputs[0].is_below(inputs[1]).select(inputs[0], inputs[1]),
            _ => Bits::unknown(width),
        }
    }

    /// The value of a term under the interpretation `seed`, given the values of its inputs.
    pub fn evaluate(self, width: u32, inputs: &[Bits], seed: u64) -> Bits {
        let identity = match self {
            Self::Constant(_) | Self::Op(_) | Self::Lesser => return self.compute(width, inputs),
            Self::Variable(id) => mix(1, id.into()),
            Self::Undefined(_) => 2,
            Self::Symbol(symbol) => mix(3, symbol.index() as u64),
            Self::Apply(name, part) => mix(mix(4, name.index() as u64), part.into()),
            Self::Load(space) => mix(5, space as u64),
            Self::Stores => 6,
            Self::Clobber => 7,
            Self::Masked => 8,
        };
        let key = inputs.iter().fold(mix(seed, identity), |key, input| mix_wide(key, input.ones()));
        Bits::new(width, uniform(key, width))
    }
}

pub struct Node {
    pub kind: Kind,
    pub width: u32,
    pub inputs: Inputs,
    pub shape: Term,
    pub is_tainted: bool,
    pub known: Bits,
    /// Its value under one fixed, random interpretation. Terms with different samples are not equal.
    pub sample: u128,
}

#[derive(Default)]
pub struct Terms {
    nodes: PrimaryMap<Term, Node>,
    table: HashTable<(Term, u64)>,
    hasher: DefaultHashBuilder,
    unknowns: u32,
    /// Room for the values of the inputs of a new term.
    values: Vec<Bits>,
    /// Whether sums of any number of bytes are cut into them, and not only words.
    is_bytewise: bool,
    /// Whether loads and stores are cut into bytes, so that it does not matter how wide they were.
    splits_accesses: bool,
    lists: HashMap<Term, Vec<memory::Stored>>,
    /// What [`Terms::assuming`] has made of a term, a condition and its value.
    assumed: HashMap<(Term, Term, bool), Term>,
}

impl Terms {
    /// Terms for a machine with pointers of this width. One with 16 bits computes in bytes.
    pub fn new(pointer_bits: u32, splits_accesses: bool) -> Self {
        Self { is_bytewise: pointer_bits == bitwise::WORD, splits_accesses, ..Self::default() }
    }

    pub fn constant(&mut self, width: u32, value: u128) -> Term {
        self.intern(Kind::Constant(value & mask(width)), width, &[])
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// A number for a variable that has not been used.
    pub fn fresh(&mut self) -> u32 {
        self.unknowns += 1;
        self.unknowns
    }

    pub fn variable(&mut self, width: u32) -> Term {
        let id = self.fresh();
        self.make(Kind::Variable(id), width, &[])
    }

    pub fn undefined(&mut self, width: u32) -> Term {
        let number = self.fresh();
        self.make(Kind::Undefined(number), width, &[])
    }

    /// The normal form of `op`.
    pub fn apply(&mut self, op: Op, width: u32, inputs: &[Term]) -> Term {
        match (op, inputs) {
            (Op::Not, &[a]) => self.not(a),
            (Op::And, &[a, b]) => self.and(a, b),
            (Op::Xor, &[a, b]) => self.xor(a, b),
            (Op::Add, &[a, b, carry]) => self.add(a, b, carry),
            (Op::Carry, &[a, b, carry]) => self.carry(a, b, carry),
            (Op::IsZero, &[a]) => self.is_zero(a),
            (Op::Extract { low, width }, &[a]) => self.extract(a, low, width),
            (Op::Concat, &[high, low]) => self.concat(&[low, high]),
            (Op::Select, &[condition, yes, no]) => self.select(condition, yes, no),
            (Op::Shl | Op::Shr, &[a, count]) if let Some(count) = self.value(count) => {
                self.shift(op, a, count)
            }
            (Op::Mul, &[a, b]) => self.make(Kind::Op(op), width, &self.ordered(a, b)),
            _ => self.make(Kind::Op(op), width, inputs),
        }
    }

    /// The term with these very parts, or a constant if all its bits are known.
    pub fn make(&mut self, kind: Kind, width: u32, inputs: &[Term]) -> Term {
        let term = self.intern(kind, width, inputs);
        match self[term].known.value() {
            Some(value) if !matches!(kind, Kind::Constant(_)) => self.constant(width, value),
            _ => term,
        }
    }

    /// Two inputs of a commutative operation in an order that both sides choose alike, a constant last.
    pub fn ordered(&self, a: Term, b: Term) -> [Term; 2] {
        let key = |term: Term| (self.value(term).is_some(), self[term].shape);
        if key(a) <= key(b) { [a, b] } else { [b, a] }
    }

    pub fn value(&self, term: Term) -> Option<u128> {
        self[term].known.value()
    }

    pub fn is_undefined(&self, term: Term) -> bool {
        matches!(self[term].kind, Kind::Undefined(_))
    }

    /// `term` as text for a log, as deep as it differs from `other`.
    pub fn describe(&self, term: Term, other: Term) -> String {
        let mut text = String::new();
        self.write(&mut text, term, Some(other), 8);
        text
    }

    fn write(&self, text: &mut String, term: Term, other: Option<Term>, depth: u32) {
        let node = &self[term];
        if other.is_some_and(|other| self[other].shape == node.shape) || depth == 0 || text.len() > 2000 {
            return text.push_str(&format!("t{} ", term.index()));
        }
        text.push_str(&format!("{:x?}:{}(", node.kind, node.width));
        for (index, &input) in node.inputs.iter().enumerate() {
            let twin = other
                .filter(|&other| self[other].kind == node.kind)
                .and_then(|other| self[other].inputs.get(index));
            self.write(text, input, twin.copied(), if twin.is_some() { depth } else { depth.min(4) - 1 });
        }
        text.push_str(") ");
    }

    /// The inputs of `term`, if it is an `op` of `N` inputs.
    pub fn as_op<const N: usize>(&self, op: Op, term: Term) -> Option<[Term; N]> {
        (self[term].kind == Kind::Op(op)).then(|| self[term].inputs.as_slice().try_into().ok())?
    }

    fn intern(&mut self, kind: Kind, width: u32, inputs: &[Term]) -> Term {
        let mut hasher = self.hasher.build_hasher();
        (kind, width).hash(&mut hasher);
        for input in inputs {
            input.hash(&mut hasher);
        }
        let hash = hasher.finish();
        let same = |&(term, _): &(Term, u64)| {
            let node = &self.nodes[term];
            node.kind == kind && node.width == width && node.inputs.iter().eq(inputs)
        };
        if let Some(&(term, _)) = self.table.find(hash, same) {
            return term;
        }
        let is_tainted =
            matches!(kind, Kind::Undefined(_)) || inputs.iter().any(|&input| self[input].is_tainted);
        let shapes: Inputs =
            if is_tainted { inputs.iter().map(|&input| self[input].shape).collect() } else { Inputs::new() };
        let is_shape = !is_tainted || kind.erased() == kind && shapes.as_slice() == inputs;
        let shape = if is_shape { self.nodes.next_key() } else { self.intern(kind.erased(), width, &shapes) };
        let mut values = std::mem::take(&mut self.values);
        values.clear();
        values.extend(inputs.iter().map(|&input| self[input].known));
        let known = kind.compute(width, &values);
        for (value, &input) in values.iter_mut().zip(inputs) {
            *value = value.like(self[input].sample);
        }
        let sample = if kind == Kind::Stores {
            self.sample_of_stores(inputs)
        } else {
            kind.evaluate(width, &values, 0).ones()
        };
        self.values = values;
        let term = self.nodes.push(Node {
            kind,
            width,
            inputs: Inputs::from_slice(inputs),
            shape,
            is_tainted,
            known,
            sample,
        });
        self.table.insert_unique(hash, (term, hash), |&(_, hash)| hash);
        term
    }
}

impl Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term]
    }
}
