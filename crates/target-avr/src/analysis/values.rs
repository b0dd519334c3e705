//! What the registers, the flags and a few bytes of memory hold: known bits, and which values are equal.
//!
//! One sweep in reverse postorder gives every value a number. Where paths meet, what they agree on stays;
//! at the head of a loop, what the loop does not write. Code is rewritten on the way, and the state follows
//! the rewritten code. So a rewrite may write no register that the old instruction left alone.

use hashbrown::HashMap;
use mi_core::ir::{Address, Function, Operand};
use mi_core::semantics::Bits;

use super::Loops;
use crate::body::{At, Editor, Item};
use crate::isa::Asm::{self, *};
use crate::isa::{Byte, Constant, Location, Regs, byte, flag, pair, register};
use crate::semantics::{KnownBits, unchanged_input};

/// The number of a byte's value. The constants are their own numbers.
pub type Id = u32;

const CONSTANTS: Id = 256;
const REMEMBERED_BYTES: usize = 8;

/// A word, as the sum of two bytes' worth of base and a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word {
    base: [Id; 2],
    offset: u16,
}

impl Word {
    pub fn plus(self, amount: i16) -> Self {
        Self { offset: self.offset.wrapping_add_signed(amount), ..self }
    }

    /// `self - other`, if that is known.
    pub fn minus(self, other: Self) -> Option<i16> {
        (self.base == other.base).then(|| self.offset.wrapping_sub(other.offset) as i16)
    }
}

/// What the flags say about values.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Tested {
    /// Z is set exactly if both are zero.
    pub zero: Option<[Id; 2]>,
    /// N is its sign, and S is N xor V.
    pub sign: Option<Id>,
    /// Z and C are not both set, as after a subtraction.
    pub is_difference: bool,
    /// C is this bit of this value, which a shift moved out.
    pub shifted: Option<(Id, u8)>,
    /// C is the borrow of `subi`: its input, its constant and its result.
    borrow: Option<(Id, u8, Id)>,
}

/// What holds at one point.
#[derive(Clone)]
pub struct State {
    pub bits: KnownBits,
    ids: [Id; 32],
    pub tested: Tested,
    /// When each register got its value.
    since: [u32; 32],
    /// The latest accesses, newest first.
    memory: [Option<(Word, Id)>; REMEMBERED_BYTES],
}

pub struct Values {
    pub state: State,
    /// By the id of a low byte: its high byte, and the sum that the two are.
    sums: Vec<Option<(Id, Word)>>,
    symbols: HashMap<Address, Id>,
    clock: u32,
    zero: Byte,
    /// The [mark](Item::has_zero) of the item that is being visited.
    has_zero: bool,
}

/// Walks over the body, and calls `visit` with the values before each item. It may rewrite that item and
/// those after it, and may hand over the known bits after the item, to save working them out again.
///
/// The result is the bits that are known at the end of each block.
pub fn sweep(
    editor: &mut Editor,
    mut visit: impl FnMut(&mut Editor, &Values, At) -> Option<KnownBits>,
) -> Vec<KnownBits> {
    let (order, zero) = (editor.walk(), editor.abi.zero);
    let loops = Loops::new(editor);
    let state = State {
        bits: KnownBits::default(),
        ids: [0; 32],
        tested: Tested::default(),
        since: [0; 32],
        memory: [None; REMEMBERED_BYTES],
    };
    let mut sums = vec![None; CONSTANTS as usize];
    sums.reserve(2 * editor.blocks.iter().map(|block| block.items.len()).sum::<usize>());
    let mut values = Values { state, sums, symbols: HashMap::new(), clock: 0, zero, has_zero: false };
    // A state is large, so each is dropped once the successors of its block have had it.
    let mut exits: Vec<Option<Box<State>>> = vec![None; editor.blocks.len()];
    let mut waiting: Vec<usize> = editor.blocks.iter().map(|block| block.successors().count()).collect();
    let mut known = vec![KnownBits::default(); editor.blocks.len()];
    for block in order {
        // What holds on entry to the function is unknown, whatever other edges lead there.
        let predecessors = editor.blocks[block].predecessors.iter().filter(|_| block != 0);
        let mut earlier = predecessors.filter_map(|&from| exits[from].as_deref());
        let unknown = match earlier.next() {
            Some(first) => {
                values.state.clone_from(first);
                for other in earlier {
                    values.merge(other);
                }
                loops.rewritten[block]
            }
            None => Some(Regs::ALL),
        };
        for &from in &editor.blocks[block].predecessors {
            waiting[from] -= 1;
            exits[from].take_if(|_| waiting[from] == 0);
        }
        if let Some(unknown) = unknown {
            values.forget(unknown | Regs::FLAGS);
            values.state.memory.fill(None);
        }
        if editor.blocks[block].items.first().is_some_and(|first| first.has_zero) && values.id(zero) != 0 {
            values.state.bits.set(register(zero), Bits::new(8, 0));
            values.assign(zero, 0);
        }
        for at in (0..editor.blocks[block].items.len()).map(|index| (block, index)) {
            values.has_zero = editor[at].has_zero;
            let bits = visit(editor, &values, at);
            values.step(editor.function, &editor[at], bits);
        }
        exits[block] = (waiting[block] > 0).then(|| Box::new(values.state.clone()));
        known[block] = values.state.bits;
    }
    known
}

impl Values {
    pub fn id(&self, byte: Byte) -> Id {
        self.state.ids[usize::from(byte)]
    }

    pub fn constant(&self, byte: Byte) -> Option<u8> {
        u8::try_from(self.id(byte)).ok()
    }

    pub fn bits(&self, byte: Byte) -> Bits {
        self.state.bits.get(register(byte))
    }

    pub fn flag(&self, flag: u32) -> Option<bool> {
        self.state.bits.flag(flag).value().map(|value| value != 0)
    }

    pub fn word(&self, low: Byte) -> Word {
        match (self.id(low), self.id(low + 1)) {
            (low @ ..CONSTANTS, high @ ..CONSTANTS) => {
                Word { base: [0, 0], offset: (high << 8 | low) as u16 }
            }
            (low, high) => match self.sums[low as usize] {
                Some((partner, sum)) if partner == high => sum,
                _ => Word { base: [low, high], offset: 0 },
            },
        }
    }

    /// The register among `allowed` that has held `id` longest. For zero, that is the zero register.
    pub fn holder(&self, id: Id, allowed: Regs) -> Option<Byte> {
        if id == 0 && self.has_zero && allowed.has(self.zero) {
            return Some(self.zero);
        }
        let holders = Regs::bytes_where(|byte| self.state.ids[byte] == id);
        // A product that is known need not be computed.
        let holders = (holders & allowed) - pair(0).only_if(id < CONSTANTS);
        holders.bytes().min_by_key(|&byte| self.state.since[usize::from(byte)])
    }

    /// When a pair got its value.
    pub fn pair_since(&self, low: Byte) -> u32 {
        self.state.since[usize::from(low)].max(self.state.since[usize::from(low) + 1])
    }

    /// The pair that has held these two bytes longest.
    pub fn pair_holder(&self, ids: [Id; 2]) -> Option<Byte> {
        let holders = (0..32).step_by(2).filter(|&low| self.id(low) == ids[0] && self.id(low + 1) == ids[1]);
        holders.filter(|&low| low != 0 || ids[1] >= CONSTANTS).min_by_key(|&low| self.pair_since(low))
    }

    /// The number of `constant`. A symbol has none before an instruction has named it.
    pub fn id_of(&self, constant: Constant) -> Option<Id> {
        match constant {
            Constant::Number(value) => Some(value.into()),
            Constant::Symbol(address) => self.symbols.get(&address).copied(),
        }
    }

    fn address(&self, location: Location) -> Option<Word> {
        match location {
            Location::Displaced(pointer, offset) => Some(self.word(pointer).plus(offset.into())),
            Location::PostIncrement(pointer) => Some(self.word(pointer)),
            Location::PreDecrement(pointer) => Some(self.word(pointer).plus(-1)),
            Location::Direct(Operand::Address(address)) => Some(Word {
                base: [*self.symbols.get(&start_of(address))?, Id::MAX],
                offset: address.offset as u16,
            }),
            Location::Direct(_) => None,
        }
    }

    /// What memory holds at `location`.
    pub fn stored(&self, location: Location) -> Option<Id> {
        let address = self.address(location)?;
        self.state.memory.iter().flatten().find(|&&(known, _)| known == address).map(|&(_, id)| id)
    }

    /// The value that `item` gives its first operand, if that value has a number already.
    pub fn copied(&self, item: &Item) -> Option<Id> {
        let (left, (right, right_bits)) = match item.asm {
            Mov(_, source) => return Some(self.id(source)),
            Ldi(_, constant) => return self.id_of(constant),
            Ld(_, location) if !item.effects.is_barrier => return self.stored(location),
            Add(d, r) | Adc(d, r) | Sub(d, r) | Sbc(d, r) | And(d, r) | Or(d, r) | Eor(d, r) => {
                (d, (self.id(r), self.bits(r)))
            }
            Subi(d, Constant::Number(k))
            | Sbci(d, Constant::Number(k))
            | Andi(d, Constant::Number(k))
            | Ori(d, Constant::Number(k)) => (d, (k.into(), Bits::new(8, k.into()))),
            _ => return None,
        };
        let inputs = [self.id(left), right];
        if matches!(item.asm, And(..) | Or(..)) && inputs[0] == inputs[1] {
            return Some(right);
        }
        unchanged_input(item.asm, [self.bits(left), right_bits], self.flag(flag::C))
            .map(|index| inputs[index])
    }

    /// The known bits after `asm`, which must be [complete](Asm::is_complete).
    pub fn bits_after(&self, function: &Function, asm: Asm) -> KnownBits {
        let mut bits = self.state.bits;
        bits.step_over(function, asm);
        bits
    }

    fn fresh(&mut self) -> Id {
        self.sums.push(None);
        self.sums.len() as Id - 1
    }

    fn forget(&mut self, places: Regs) {
        self.state.bits.forget(places);
        for byte in places.bytes() {
            let id = self.fresh();
            self.assign(byte, id);
        }
        if places.intersects(Regs::FLAGS) {
            self.state.tested = Tested::default();
        }
    }

    fn assign(&mut self, byte: Byte, id: Id) {
        self.state.ids[usize::from(byte)] = id;
        self.state.since[usize::from(byte)] = self.clock;
    }

    /// Gives `byte` the number of its known bits, or else `id`, or else a new one.
    fn define(&mut self, byte: Byte, id: Option<Id>) {
        let id = self.bits(byte).value().map(|value| value as Id).or(id).unwrap_or_else(|| self.fresh());
        if id < CONSTANTS {
            self.state.bits.set(register(byte), Bits::new(8, id.into()));
        }
        self.assign(byte, id);
    }

    fn define_sum(&mut self, low: Byte, sum: Word) {
        let is_base = sum.offset == 0;
        self.define(low, is_base.then_some(sum.base[0]));
        self.define(low + 1, is_base.then_some(sum.base[1]));
        if !is_base {
            self.record_sum([self.id(low), self.id(low + 1)], sum);
        }
    }

    fn record_sum(&mut self, [low, high]: [Id; 2], sum: Word) {
        if low >= CONSTANTS && high >= CONSTANTS {
            self.sums[low as usize] = Some((high, sum));
        }
    }

    fn step(&mut self, function: &Function, item: &Item, bits: Option<KnownBits>) {
        self.clock += 1;
        let (asm, writes) = (item.asm, item.effects.writes);
        let named = match asm {
            Ldi(_, Constant::Symbol(address)) => Some(address),
            _ if let Some(Location::Direct(Operand::Address(address))) = asm.location() => {
                Some(start_of(address))
            }
            _ => None,
        };
        if let Some(address) = named.filter(|address| !self.symbols.contains_key(address)) {
            let id = self.fresh();
            self.symbols.insert(address, id);
        }
        let (copied, had_no_carry) = (self.copied(item), self.flag(flag::C) == Some(false));
        let address =
            asm.location().and_then(|location| self.address(location)).filter(|_| !item.effects.is_barrier);
        match (asm, address) {
            (St(_, source), Some(address)) => self.remember(address, self.id(source), true),
            (Ld(..), Some(_)) => {}
            _ if item.effects.stores || item.effects.is_barrier => self.state.memory.fill(None),
            _ => {}
        }
        if writes.is_empty() {
            return;
        }
        let is_followed = asm.result().is_some()
            || matches!(
                asm,
                Movw(..)
                    | Adiw(..)
                    | Ld(..)
                    | St(..)
                    | Mul(..)
                    | Muls(..)
                    | Cp(..)
                    | Cpc(..)
                    | Cpi(..)
                    | Tst(_)
            );
        if !is_followed {
            return self.forget(writes);
        }
        match bits {
            Some(bits) => self.state.bits = bits,
            None => _ = self.state.bits.step_over(function, asm),
        }
        match asm.location() {
            Some(Location::PostIncrement(pointer)) => self.define_sum(pointer, self.word(pointer).plus(1)),
            Some(Location::PreDecrement(pointer)) => self.define_sum(pointer, self.word(pointer).plus(-1)),
            _ => {}
        }
        let shifted = match asm {
            Add(left, right) | Adc(left, right) if left == right => Some((self.id(left), 7)),
            Lsr(input) | Asr(input) | Ror(input) => Some((self.id(input), 0)),
            _ => None,
        };
        let mut borrow = None;
        match asm {
            Movw(low, source) => {
                for half in 0..2 {
                    self.define(low + half, Some(self.id(source + half)));
                }
            }
            Adiw(low, amount) => self.define_sum(low, self.word(low).plus(amount.into())),
            Mul(..) | Muls(..) => {
                for half in 0..2 {
                    self.define(half, None);
                }
            }
            Subi(result, Constant::Number(k)) | Sbci(result, Constant::Number(k)) if copied.is_none() => {
                let input = self.id(result);
                self.define(result, None);
                match (asm, self.state.tested.borrow) {
                    (Subi(..), _) => borrow = Some((input, k, self.id(result))),
                    (_, Some(low)) => self.record_difference(low, (input, k, self.id(result))),
                    _ => {}
                }
            }
            Ld(result, _) => {
                self.define(result, copied);
                if let Some(address) = address {
                    self.remember(address, self.id(result), false);
                }
            }
            _ => {
                if let Some(result) = asm.result() {
                    self.define(result, copied);
                }
            }
        }
        if writes.intersects(Regs::FLAGS) {
            self.state.tested = Tested { borrow, shifted, ..self.tested_by(asm, had_no_carry) };
        }
    }

    /// Notes that `subi` and `sbci`, each given as input, constant and result, subtracted from a word.
    fn record_difference(&mut self, low: (Id, u8, Id), high: (Id, u8, Id)) {
        let input = match self.sums[low.0 as usize] {
            Some((partner, sum)) if partner == high.0 => sum,
            _ => Word { base: [low.0, high.0], offset: 0 },
        };
        self.record_sum([low.2, high.2], input.plus(i16::from_le_bytes([low.1, high.1]).wrapping_neg()));
    }

    /// What the flags say once `asm` has run.
    fn tested_by(&self, asm: Asm, had_no_carry: bool) -> Tested {
        let before = self.state.tested;
        let alone = |byte: Byte| (Some([self.id(byte), 0]), Some(self.id(byte)));
        let chained = |byte: Byte| {
            (
                before.zero.filter(|&[_, high]| high == 0).map(|[low, _]| [low, self.id(byte)]),
                Some(self.id(byte)),
            )
        };
        let (zero, sign) = match asm {
            Sbc(result, _) | Sbci(result, _) => chained(result),
            Tst(tested) | Cpi(tested, Constant::Number(0)) => alone(tested),
            Cp(left, right) if self.id(right) == 0 => alone(left),
            Cpc(left, right) if self.id(right) == 0 && had_no_carry => chained(left),
            Adiw(low, _) => (Some([self.id(low), self.id(low + 1)]), Some(self.id(low + 1))),
            _ => asm.result().map_or((None, None), alone),
        };
        let is_difference = match asm {
            Cp(..) | Cpi(..) | Sub(..) | Subi(..) => true,
            Cpc(..) | Sbc(..) | Sbci(..) => before.is_difference,
            _ => false,
        };
        Tested { zero, sign, is_difference, ..Tested::default() }
    }

    fn remember(&mut self, address: Word, id: Id, is_store: bool) {
        let survives =
            |&(known, _): &(Word, Id)| known != address && (!is_store || known.base == address.base);
        // Each fact that survives takes the place of the next, and the new one that of the first.
        let (memory, mut newer, mut count) = (&mut self.state.memory, (address, id), 0);
        for index in 0..REMEMBERED_BYTES {
            if let Some(fact) = memory[index].take().filter(survives) {
                memory[count] = Some(std::mem::replace(&mut newer, fact));
                count += 1;
            }
        }
        if count < REMEMBERED_BYTES {
            memory[count] = Some(newer);
        }
    }

    /// Keeps what holds on the path of `other` too.
    fn merge(&mut self, other: &State) {
        let ours = self.state.ids;
        self.state.bits.merge(&other.bits);
        let mut differing = Regs::NONE;
        for index in (0..32).filter(|&index| ours[index] != other.ids[index]) {
            let is_alike =
                |&earlier: &usize| ours[earlier] == ours[index] && other.ids[earlier] == other.ids[index];
            let mut earlier = differing.bytes().map(usize::from);
            self.state.ids[index] = match earlier.find(is_alike) {
                Some(earlier) => self.state.ids[earlier],
                None => self.fresh(),
            };
            self.state.since[index] = self.state.since[index].max(other.since[index]);
            differing |= byte(index as Byte);
        }
        if self.state.tested != other.tested {
            self.state.tested = Tested::default();
        }
        for fact in &mut self.state.memory {
            *fact = fact.filter(|_| other.memory.contains(fact));
        }
    }
}

/// The symbol of `address`, without its offset.
fn start_of(address: Address) -> Address {
    address.plus(address.offset.wrapping_neg())
}
