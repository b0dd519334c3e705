//! Orders moves that are meant to happen at once. None of them changes the flags.

use mi_core::ir::Operand;
use smallvec::SmallVec;

use self::Storage::{Constant, Register, Slot, Stack};
use super::webs::Web;
use crate::isa::{Byte, Regs, byte, pair};

/// Where a byte is, or is to go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Register(Byte),
    /// The stack slot of a web.
    Slot(Web),
    /// Only a source.
    Constant(Operand),
    /// The top of the stack.
    Stack,
}

impl Storage {
    pub fn register(self) -> Option<Byte> {
        if let Register(register) = self { Some(register) } else { None }
    }
}

/// An instruction with its registers.
#[derive(Clone, Debug)]
pub enum Line {
    /// To the first from the second. One is a register, and an upper one if the other is a constant.
    Move(Storage, Storage),
    /// `movw`.
    MoveWord(Byte, Byte),
    /// `clr` of the zero register, after a multiplication.
    ClearZero,
    /// The index of a step in [`Code::steps`](super::local::Code::steps).
    Step(usize),
    /// A debug instruction with new operands. A constant stands for any operand that is ready.
    DebugValue(Vec<(usize, Storage)>),
}

/// The moves to the first of each from the second. No location is written twice.
pub struct ParallelMove {
    pub moves: SmallVec<[(Storage, Storage); 4]>,
    /// Registers that hold nothing before or after the moves.
    pub spare: Regs,
    /// Whether the temporary and the zero register hold a product.
    pub holds_product: bool,
    pub has_movw: bool,
    /// The zero register is the next.
    pub temporary: Byte,
}

impl ParallelMove {
    /// Appends the instructions to `lines`, and returns the spare registers that they overwrite.
    pub fn write(mut self, lines: &mut Vec<Line>) -> Regs {
        let (mut constants, mut overwritten) = (SmallVec::<[_; 4]>::new(), Regs::NONE);
        self.moves.retain(|&mut (to, from)| {
            if matches!(from, Constant(_)) {
                constants.push((to, from));
            }
            !matches!(from, Constant(_)) && to != from
        });
        while !self.moves.is_empty() {
            match self.next_ready() {
                None => overwritten |= self.break_cycle(lines),
                Some((index, None)) => {
                    let (to, from) = self.moves.swap_remove(index);
                    self.transfer(to, from, lines);
                }
                Some((index, Some(other))) => {
                    if let (Register(to), Register(from)) = self.moves[index] {
                        lines.push(Line::MoveWord(to & !1, from & !1));
                    }
                    self.moves.swap_remove(index.max(other));
                    self.moves.swap_remove(index.min(other));
                }
            }
        }
        overwritten | self.load_constants(&constants, lines)
    }

    /// A move whose target no other still reads, with its neighbour if that is ready too.
    fn next_ready(&self) -> Option<(usize, Option<usize>)> {
        let read: Regs = self.moves.iter().filter_map(|(_, from)| from.register()).map(byte).collect();
        let is_ready = |index: usize| match self.moves[index].0 {
            Register(to) => !read.has(to),
            to => self.moves.iter().all(|&(_, from)| from != to),
        };
        let mut waiting = None;
        for index in (0..self.moves.len()).filter(|&index| is_ready(index)) {
            match self.neighbour(index) {
                // A byte waits for its neighbour while there is other work.
                Some(other) if !is_ready(other) => waiting = waiting.or(Some((index, None))),
                neighbour => return Some((index, neighbour)),
            }
        }
        waiting
    }

    /// The move that can share a `movw` with the one at `index`.
    fn neighbour(&self, index: usize) -> Option<usize> {
        let (Register(to), Register(from)) = self.moves[index] else { return None };
        if !self.has_movw || (to ^ from) & 1 != 0 {
            return None;
        }
        self.moves.iter().position(|&copy| copy == (Register(to ^ 1), Register(from ^ 1)))
    }

    fn transfer(&self, to: Storage, from: Storage, lines: &mut Vec<Line>) {
        match (to, from) {
            (Register(_), _) | (_, Register(_)) => lines.push(Line::Move(to, from)),
            _ => {
                let temporary = Register(self.temporary);
                lines.extend([Line::Move(temporary, from), Line::Move(to, temporary)]);
            }
        }
    }

    /// Sets one source aside, so that it can be overwritten. Returns the spare registers that this takes.
    fn break_cycle(&mut self, lines: &mut Vec<Line>) -> Regs {
        let is_written = |storage: Storage| self.moves.iter().any(|&(to, _)| to == storage);
        let index = self.moves.iter().position(|&(_, from)| is_written(from)).expect("a cycle");
        let source = self.moves[index].1;
        if let Register(from) = source
            && self.neighbour(index).is_some()
            && let Some(aside) = Regs::pairs_within([self.spare; 2]).bytes().last()
        {
            lines.push(Line::MoveWord(aside, from & !1));
            self.redirect(Register(from & !1), Register(aside));
            self.redirect(Register(from | 1), Register(aside + 1));
            self.spare -= pair(aside);
            return pair(aside);
        }
        let needs_temporary = self.moves.iter().any(|copy| matches!(copy, (Slot(_), Slot(_))));
        let aside = if self.holds_product || needs_temporary { Stack } else { Register(self.temporary) };
        self.transfer(aside, source, lines);
        self.redirect(source, aside);
        Regs::NONE
    }

    fn redirect(&mut self, old: Storage, new: Storage) {
        for (_, from) in self.moves.iter_mut().filter(|(_, from)| *from == old) {
            *from = new;
        }
    }

    /// Loads upper registers last, so that the others can get their constants through one. Returns the spare
    /// register that this takes.
    fn load_constants(&self, constants: &[(Storage, Storage)], lines: &mut Vec<Line>) -> Regs {
        let upper = |to: Storage| to.register().map_or(Regs::NONE, byte) & Regs::UPPER;
        let loaded: Regs = constants.iter().map(|&(to, _)| upper(to)).collect();
        let free = loaded.first().or((self.spare & Regs::UPPER).first());
        let carrier = Register(free.unwrap_or(31));
        let aside = if self.holds_product { Stack } else { Register(self.temporary) };
        let mut held = None;
        for &(to, constant) in constants.iter().filter(|&&(to, _)| upper(to).is_empty()) {
            if constant == Constant(Operand::Imm(0)) && !self.holds_product {
                lines.push(Line::Move(to, Register(self.temporary + 1)));
                continue;
            }
            if free.is_none() && held.is_none() {
                lines.push(Line::Move(aside, carrier));
            }
            if held.replace(constant) != Some(constant) {
                lines.push(Line::Move(carrier, constant));
            }
            lines.push(Line::Move(to, carrier));
        }
        if free.is_none() && held.is_some() {
            lines.push(Line::Move(carrier, aside));
        }
        for &(to, constant) in constants.iter().filter(|&&(to, _)| !upper(to).is_empty()) {
            lines.push(Line::Move(to, constant));
        }
        (free.map_or(Regs::NONE, byte) - loaded).only_if(held.is_some())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Registers 12 to 19 and four slots, then four constants.
    fn location(number: u8) -> Storage {
        match number {
            0..8 => Register(12 + number),
            8..12 => Slot(usize::from(number)),
            _ => Constant(Operand::Imm(i64::from(number - 12))),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

        #[test]
        fn each_location_gets_its_source(sources in prop::array::uniform12(0..16u8), has_spare: bool) {
            let moves: Vec<_> = (0..).zip(sources).map(|(to, from)| (location(to), location(from))).collect();
            let spare = pair(20).only_if(has_spare);
            let shuffle = ParallelMove { moves: moves[..].into(), spare, holds_product: false, has_movw: true, temporary: 0 };
            let (mut written, mut stack) = (vec![(Register(1), Constant(Operand::Imm(0)))], Vec::new());
            let read = |written: &[(Storage, Storage)], from| written.iter().rfind(|copy| copy.0 == from).map_or(from, |copy| copy.1);
            let mut lines = Vec::new();
            shuffle.write(&mut lines);
            for line in lines {
                match line {
                    Line::Move(Stack, from) => stack.push(read(&written, from)),
                    Line::Move(to, Stack) => written.push((to, stack.pop().unwrap())),
                    Line::Move(to, from) => {
                        prop_assert!(!matches!(from, Constant(_)) || matches!(to, Register(16..)), "{line:?}");
                        written.push((to, read(&written, from)));
                    }
                    Line::MoveWord(to, from) => {for half in 0..2 { written.push((Register(to + half), read(&written, Register(from + half)))); }},
                    _ => unreachable!(),
                }
            }
            prop_assert!(stack.is_empty());
            for (to, from) in moves.into_iter().chain([(Register(31), Register(31))]) {
                prop_assert_eq!(read(&written, to), from);
            }
        }
    }
}
