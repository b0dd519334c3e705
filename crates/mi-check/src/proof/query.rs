//! The question whether two terms are equal, cut down to where they differ.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use hashbrown::HashMap;
use mi_core::semantics::{Bits, Op};
use smallvec::SmallVec;

use crate::random::{edge, mix, uniform};
use crate::terms::{Kind, Term, Terms};

/// One term of a query. Without inputs or a constant value, it is a free variable, but for its known bits.
struct Line {
    term: Term,
    inputs: SmallVec<[usize; 4]>,
    /// A bit for each root that uses it.
    users: u8,
}

/// A choice between two values inside a query.
pub struct Choice {
    pub term: Term,
    /// A bit for each root that uses it.
    pub users: u8,
    pub samples: Vec<u128>,
}

const BOTH: u8 = 3;

pub struct Query<'t> {
    terms: &'t Terms,
    /// Inputs come before their users.
    lines: Vec<Line>,
    roots: [usize; 2],
    /// Whether some free variable stands for a term with inputs, so that a difference may not be real.
    pub is_abstract: bool,
}

impl<'t> Query<'t> {
    /// Looks into all that only one of `roots` uses, and `depth` levels into what both use, up to `most` terms.
    pub fn new(terms: &'t Terms, roots: [Term; 2], depth: u32, most: usize) -> Self {
        // Users have higher numbers, so the last pending term has heard from all of them.
        let mut pending: BTreeMap<Term, (u8, u32)> = [(roots[0], (1, depth)), (roots[1], (2, depth))].into();
        let (mut visited, mut is_abstract) = (Vec::new(), false);
        while let Some((term, (users, depth))) = pending.pop_last() {
            let node = &terms[term];
            let is_free =
                users != BOTH || matches!(node.kind, Kind::Op(Op::Not | Op::Concat | Op::Extract { .. }));
            let is_open = (is_free || depth > 0) && visited.len() < most;
            is_abstract |= !is_open && !node.inputs.is_empty();
            visited.push((term, is_open, users));
            for &input in node.inputs.iter().filter(|_| is_open) {
                let entry = pending.entry(input).or_default();
                *entry = (entry.0 | users, entry.1.max(depth - u32::from(!is_free)));
            }
        }
        visited.reverse();
        let place = |term: Term| visited.partition_point(|&(other, ..)| other < term);
        let line = |&(term, is_open, users): &(Term, bool, u8)| {
            let mut inputs = SmallVec::new();
            for &input in terms[term].inputs.iter().filter(|_| is_open) {
                inputs.push(place(input));
            }
            Line { term, inputs, users }
        };
        Self { terms, lines: visited.iter().map(line).collect(), roots: roots.map(place), is_abstract }
    }

    fn is_variable(&self, line: &Line) -> bool {
        line.inputs.is_empty() && !matches!(self.terms[line.term].kind, Kind::Constant(_))
    }

    /// Its terms, each after its inputs.
    pub fn terms(&self) -> Vec<Term> {
        self.lines.iter().map(|line| line.term).collect()
    }

    /// The free variables, with their names in the script.
    pub fn variables(&self) -> (Vec<Term>, Vec<String>) {
        let variables = self.lines.iter().enumerate().filter(|(_, line)| self.is_variable(line));
        variables.map(|(place, line)| (line.term, format!("t{place}"))).unzip()
    }

    /// Shows `visit` the values of all lines for each of `seeds`, from random and edge values of the variables, until it
    /// returns something.
    fn run<T>(&self, seeds: Range<u64>, mut visit: impl FnMut(&[Bits]) -> Option<T>) -> Option<T> {
        let constants: Vec<u128> = self.lines.iter().filter_map(|line| self.terms.value(line.term)).collect();
        let mut values: Vec<Bits> = self.lines.iter().map(|line| self.terms[line.term].known).collect();
        let mut inputs: Vec<Bits> = Vec::new();
        seeds.into_iter().find_map(|seed| {
            for (place, line) in self.lines.iter().enumerate() {
                let node = &self.terms[line.term];
                if !line.inputs.is_empty() {
                    inputs.clear();
                    inputs.extend(line.inputs.iter().map(|&input| values[input]));
                    values[place] = node.kind.evaluate(node.width, &inputs, seed);
                } else if self.is_variable(line) {
                    let key = mix(seed, place as u64);
                    let bits = if key % 4 < seed % 5 {
                        edge(key, node.width, &constants)
                    } else {
                        uniform(key, node.width)
                    };
                    values[place] =
                        Bits::new(node.width, bits & node.known.unknown_bits() | node.known.ones());
                }
            }
            visit(&values)
        })
    }

    /// Values of the [variables](Self::variables) that tell the roots apart, among random and edge ones.
    pub fn sample(&self, seeds: Range<u64>) -> Option<Vec<u128>> {
        self.run(seeds, |values| {
            let variables = self.lines.iter().zip(values).filter(|(line, _)| self.is_variable(line));
            (values[self.roots[0]] != values[self.roots[1]])
                .then(|| variables.map(|(_, value)| value.ones()).collect())
        })
    }

    /// The choices between bytes or more below its roots, each with `count` samples, if one root has any to itself.
    pub fn choices(&self, count: u64) -> Vec<Choice> {
        let is_choice = |&place: &usize| {
            let (line, node) = (&self.lines[place], &self.terms[self.lines[place].term]);
            node.kind == Kind::Op(Op::Select)
                && node.width >= 8
                && !line.inputs.is_empty()
                && !self.roots.contains(&place)
        };
        let places: Vec<usize> = (0..self.lines.len()).filter(is_choice).collect();
        if places.len() < 2 || places.iter().all(|&place| self.lines[place].users == BOTH) {
            return Vec::new();
        }
        let lines = places.iter().map(|&place| &self.lines[place]);
        let mut choices: Vec<Choice> =
            lines.map(|line| Choice { term: line.term, users: line.users, samples: Vec::new() }).collect();
        self.run(0..count, |values| {
            for (choice, &place) in choices.iter_mut().zip(&places) {
                choice.samples.push(values[place].ones());
            }
            None::<()>
        });
        choices
    }

    /// SMT-LIB that can be satisfied if the roots can differ. Equal questions get equal text.
    pub fn script(&self) -> String {
        let (mut script, mut functions) = (String::new(), HashMap::new());
        for (place, line) in self.lines.iter().enumerate() {
            let node = &self.terms[line.term];
            let names: Vec<String> = line.inputs.iter().map(|input| format!("t{input}")).collect();
            let widths: Vec<u32> =
                line.inputs.iter().map(|&input| self.terms[self.lines[input].term].width).collect();
            let result = sort(node.width);
            _ = writeln!(script, "(declare-const t{place} {result})");
            let value = if self.is_variable(line) {
                let (ones, width) = (node.known.ones(), node.width);
                if let fixed @ 1.. = ones | node.known.zeros() {
                    _ = writeln!(
                        script,
                        "(assert (= (bvand t{place} (_ bv{fixed} {width})) (_ bv{ones} {width})))"
                    );
                }
                continue;
            } else if node.kind.is_computed() {
                expression(node.kind, &names, widths.first().copied().unwrap_or(node.width))
            } else {
                let function =
                    *functions.entry((node.kind, node.width, widths.clone())).or_insert_with(|| {
                        let sorts: Vec<String> = widths.into_iter().map(sort).collect();
                        _ = writeln!(script, "(declare-fun f{place} ({}) {result})", sorts.join(" "));
                        place
                    });
                format!("(f{function} {})", names.join(" "))
            };
            _ = writeln!(script, "(assert (= t{place} {value}))");
        }
        script + &format!("(assert (distinct t{} t{}))\n", self.roots[0], self.roots[1])
    }
}

fn sort(width: u32) -> String {
    format!("(_ BitVec {width})")
}

/// A computed term in SMT-LIB. `width` is that of its first input, or else its own.
fn expression(kind: Kind, inputs: &[String], width: u32) -> String {
    let call = |function: &str| format!("({function} {})", inputs.join(" "));
    let widened = |index: usize, extra: u32| format!("((_ zero_extend {extra}) {})", inputs[index]);
    match kind {
        Kind::Constant(value) => format!("(_ bv{value} {width})"),
        Kind::Op(Op::Not) => call("bvnot"),
        Kind::Op(Op::And) => call("bvand"),
        Kind::Op(Op::Xor) => call("bvxor"),
        Kind::Op(Op::Mul) => call("bvmul"),
        Kind::Op(Op::Div) => call("bvudiv"),
        Kind::Op(Op::Shl) => call("bvshl"),
        Kind::Op(Op::Shr) => call("bvlshr"),
        Kind::Op(Op::Add) => format!("(bvadd {} {} {})", inputs[0], inputs[1], widened(2, width - 1)),
        Kind::Op(Op::Carry) => {
            format!(
                "((_ extract {width} {width}) (bvadd {} {} {}))",
                widened(0, 1),
                widened(1, 1),
                widened(2, width)
            )
        }
        Kind::Op(Op::IsZero) => format!("(bvcomp {} (_ bv0 {width}))", inputs[0]),
        Kind::Op(Op::Extract { low, width }) => call(&format!("(_ extract {} {low})", low + width - 1)),
        Kind::Op(Op::Concat) => {
            inputs[1..].iter().fold(inputs[0].clone(), |low, high| format!("(concat {high} {low})"))
        }
        Kind::Op(Op::Select) => format!("(ite (= {} #b1) {} {})", inputs[0], inputs[1], inputs[2]),
        _ => format!("(ite {} {})", call("bvult"), inputs.join(" ")),
    }
}
