//! Where in the current block one register is read and written.
//!
//! Most registers have few operands, and their use list tells. The others are looked up in an [`Archive`].

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Inst, RegOperand};
use mi_core::op;

use super::reg_map::RegMap;

/// The number of each instruction that the walk has reached, or 0.
pub type Numbers = SecondaryMap<Inst, u32>;

/// Whether `inst` only gives a value another name.
pub fn is_copy_like(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), op::COPY | op::SUBREG_TO_REG)
}

/// What is known of the operands of one register, from noting each in any order and any number of times.
pub trait Summary: Default {
    fn note(&mut self, function: &Function, numbers: &Numbers, inst: Inst, operand: RegOperand);
}

/// What the passed instructions did to a register, by their numbers.
#[derive(Clone, Copy, Default)]
pub struct Accesses {
    first_read: u32,
    last_write: u32,
}

impl Accesses {
    pub fn last_write(self) -> Option<u32> {
        (self.last_write != 0).then_some(self.last_write)
    }

    /// Whether the register was first read after its last write.
    pub fn was_read_since_write(self) -> bool {
        self.first_read > self.last_write
    }
}

impl Summary for Accesses {
    #[inline(always)]
    fn note(&mut self, _: &Function, numbers: &Numbers, inst: Inst, operand: RegOperand) {
        let number = numbers[inst];
        if operand.is_def() {
            self.last_write = self.last_write.max(number);
        } else if number != 0 && (self.first_read == 0 || number < self.first_read) {
            self.first_read = number;
        }
    }
}

/// The instructions that write a register, passed or not.
#[derive(Clone, Copy, Default)]
pub struct Writers {
    any: PackedOption<Inst>,
    are_several: bool,
    last_computation: PackedOption<Inst>,
}

impl Writers {
    /// The writer, if there is just one.
    pub fn only(self) -> Option<Inst> {
        self.any.expand().filter(|_| !self.are_several)
    }

    /// Of those that are more than a copy: one that the walk has yet to reach, or else the last.
    pub fn last_computation(self) -> Option<Inst> {
        self.last_computation.expand()
    }
}

impl Summary for Writers {
    #[inline(always)]
    fn note(&mut self, function: &Function, numbers: &Numbers, inst: Inst, operand: RegOperand) {
        if !operand.is_def() {
            return;
        }
        self.are_several |=
            self.any.expand().is_some_and(|other| other != inst && !function.is_removed(other));
        self.any = inst.into();
        let place = |inst: Inst| numbers[inst].wrapping_sub(1);
        let is_later = |other: Inst| !function.is_removed(other) && place(other) > place(inst);
        if !is_copy_like(function, inst) && !self.last_computation.expand().is_some_and(is_later) {
            self.last_computation = inst.into();
        }
    }
}

/// The summaries of all registers in one block, brought up to date when one is asked for.
pub struct Archive {
    summaries: RegMap<(Accesses, Writers)>,
    /// Whether it was asked about this block. Until then it needs no news.
    is_open: bool,
    /// The instructions that were passed or added since the last question.
    news: Vec<Inst>,
}

impl Archive {
    pub fn new(function: &Function) -> Self {
        Self { summaries: RegMap::new(function), is_open: false, news: Vec::new() }
    }

    /// Forgets the last block.
    pub fn clear(&mut self) {
        self.summaries.clear();
        self.news.clear();
        self.is_open = false;
    }

    #[inline]
    pub fn announce(&mut self, inst: Inst) {
        if self.is_open {
            self.news.push(inst);
        }
    }

    /// The accesses of the `current` instruction do not count yet.
    #[inline(never)]
    pub fn get(
        &mut self,
        function: &Function,
        numbers: &Numbers,
        (block, current): (Block, Option<Inst>),
        reg: Reg,
    ) -> (Accesses, Writers) {
        if !std::mem::replace(&mut self.is_open, true) {
            self.news.extend(function.insts(block));
        }
        for inst in self.news.drain(..).filter(|&inst| !function.is_removed(inst)) {
            for (_, operand) in function.reg_operands(inst) {
                let (accesses, writers) = self.summaries.get_mut(operand.reg);
                writers.note(function, numbers, inst, operand);
                if Some(inst) != current {
                    accesses.note(function, numbers, inst, operand);
                }
            }
        }
        self.summaries.get(reg)
    }
}
