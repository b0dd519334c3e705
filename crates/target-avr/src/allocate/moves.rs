//! Orders moves that are meant to happen at once. None of them changes the flags.

use mi_core::ir::Operand;

use super::registers::{EVEN, Regs, Roles, UPPER, has, members};
use super::ssa::Step;
use super::webs::Web;

/// Where a byte is, or is to go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    Register(u8),
    /// The stack slot of a web.
    Slot(Web),
    /// Only a source.
    Constant(Operand),
    /// The top of the stack.
    Stack,
}

use Location::{Constant, Register, Slot, Stack};

/// An instruction with its registers.
#[derive(Clone, Debug)]
pub enum Line {
    /// To the first from the second. One is a register, and an upper one if the other is a constant.
    Move(Location, Location),
    /// `movw`.
    MoveWord(u8, u8),
    /// `clr` of the zero register, after a multiplication.
    ClearZero,
    /// Each port of the step has one register.
    Step(Step),
    /// A debug instruction with new operands. A constant stands for any operand that is ready.
    Note(Vec<(usize, Location)>),
}

/// The moves to the first of each from the second. No location is written twice.
pub struct Shuffle {
    pub moves: Vec<(Location, Location)>,
    /// Registers that hold nothing before or after the moves.
    pub spare: Regs,
    /// Whether the temporary and the zero register hold a product.
    pub holds_product: bool,
    pub has_movw: bool,
    pub roles: Roles,
}

impl Shuffle {
    /// The instructions, and the spare registers that they overwrite.
    pub fn lines(mut self) -> (Vec<Line>, Regs) {
        let (mut lines, mut overwritten) = (Vec::new(), 0);
        self.moves.retain(|(to, from)| to != from);
        let constants: Vec<_> = self.moves.extract_if(.., |(_, from)| matches!(from, Constant(_))).collect();
        while !self.moves.is_empty() {
            let is_ready = |index: usize| self.moves.iter().all(|(_, from)| *from != self.moves[index].0);
            let ready = (0..self.moves.len()).filter(|&index| is_ready(index));
            // A byte waits for its neighbour while there is other work.
            let next = ready.min_by_key(|&index| self.neighbour(index).is_some_and(|other| !is_ready(other)));
            match next.map(|index| (index, self.neighbour(index).filter(|&other| is_ready(other)))) {
                None => overwritten |= self.break_cycle(&mut lines),
                Some((index, None)) => {
                    let (to, from) = self.moves.swap_remove(index);
                    self.transfer(to, from, &mut lines);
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
        overwritten |= self.load_constants(&constants, &mut lines);
        (lines, overwritten)
    }

    /// The move that can share a `movw` with the one at `index`.
    fn neighbour(&self, index: usize) -> Option<usize> {
        let (Register(to), Register(from)) = self.moves[index] else { return None };
        let other = (Register(to ^ 1), Register(from ^ 1));
        self.moves.iter().position(|own| *own == other).filter(|_| self.has_movw && (to ^ from) & 1 == 0)
    }

    fn transfer(&self, to: Location, from: Location, lines: &mut Vec<Line>) {
        match (to, from) {
            (Register(_), _) | (_, Register(_)) => lines.push(Line::Move(to, from)),
            _ => {
                let temporary = Register(self.roles.temporary);
                lines.extend([Line::Move(temporary, from), Line::Move(to, temporary)]);
            }
        }
    }

    /// Sets one source aside, so that its location can be written.
    fn break_cycle(&mut self, lines: &mut Vec<Line>) -> Regs {
        let is_written = |location: Location| self.moves.iter().any(|(to, _)| *to == location);
        let index = self.moves.iter().position(|&(_, from)| is_written(from)).expect("a cycle");
        let source = self.moves[index].1;
        let spare_pair =
            members(self.spare & self.spare >> 1 & EVEN).last().filter(|_| self.neighbour(index).is_some());
        if let (Register(from), Some(pair)) = (source, spare_pair) {
            lines.push(Line::MoveWord(pair, from & !1));
            (0..2).for_each(|half| self.redirect(Register(from & !1 | half), Register(pair | half)));
            self.spare &= !(3 << pair);
            return 3 << pair;
        }
        let needs_temporary = self.moves.iter().any(|own| matches!(own, (Slot(_), Slot(_))));
        let aside =
            if self.holds_product || needs_temporary { Stack } else { Register(self.roles.temporary) };
        self.transfer(aside, source, lines);
        self.redirect(source, aside);
        0
    }

    fn redirect(&mut self, old: Location, new: Location) {
        self.moves.iter_mut().filter(|(_, from)| *from == old).for_each(|(_, from)| *from = new);
    }

    /// Loads upper registers last, so that the others can get their constants through one.
    fn load_constants(&self, constants: &[(Location, Location)], lines: &mut Vec<Line>) -> Regs {
        let upper = |to: Location| if let Register(number) = to { 1 << number & UPPER } else { 0 };
        let loaded = constants.iter().fold(0, |all, &(to, _)| all | upper(to));
        let helper = members(loaded).next().or(members(self.spare & UPPER).next());
        let borrowed = Register(helper.unwrap_or(31));
        let aside = if self.holds_product { Stack } else { Register(self.roles.temporary) };
        let mut held = None;
        for &(to, constant) in constants.iter().filter(|&&(to, _)| upper(to) == 0) {
            if constant == Constant(Operand::Imm(0)) && !self.holds_product {
                lines.push(Line::Move(to, Register(self.roles.zero)));
                continue;
            }
            if helper.is_none() && held.is_none() {
                lines.push(Line::Move(aside, borrowed));
            }
            if held.replace(constant) != Some(constant) {
                lines.push(Line::Move(borrowed, constant));
            }
            lines.push(Line::Move(to, borrowed));
        }
        if helper.is_none() && held.is_some() {
            lines.push(Line::Move(borrowed, aside));
        }
        lines.extend(
            constants.iter().filter(|&&(to, _)| upper(to) != 0).map(|&(to, from)| Line::Move(to, from)),
        );
        helper.filter(|&number| held.is_some() && !has(loaded, number)).map_or(0, |number| 1 << number)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::registers::range;
    use super::*;

    /// Registers 12 to 19 and four slots, then four constants.
    fn location(number: u8) -> Location {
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
            let roles = Roles { temporary: 0, zero: 1, general: range(2, 31), saved: 0 };
            let spare = if has_spare { range(20, 21) } else { 0 };
            let shuffle = Shuffle { moves: moves.clone(), spare, holds_product: false, has_movw: true, roles };
            let (mut written, mut stack) = (vec![(Register(1), Constant(Operand::Imm(0)))], Vec::new());
            let read = |written: &[(Location, Location)], from| written.iter().rfind(|own| own.0 == from).map_or(from, |own| own.1);
            for line in shuffle.lines().0 {
                match line {
                    Line::Move(Stack, from) => stack.push(read(&written, from)),
                    Line::Move(to, Stack) => written.push((to, stack.pop().unwrap())),
                    Line::Move(to, from) => {
                        prop_assert!(!matches!(from, Constant(_)) || matches!(to, Register(16..)), "{line:?}");
                        written.push((to, read(&written, from)));
                    }
                    Line::MoveWord(to, from) => (0..2).for_each(|half| written.push((Register(to + half), read(&written, Register(from + half))))),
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
