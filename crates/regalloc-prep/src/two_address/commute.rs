//! Swapping the tied input with another, so that the tie falls on a register that is free to take.

use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Inst, RegFlags, RegOperand};
use mi_core::op;

use super::Walk;
use super::hints::as_copy;
use super::ties::Tie;
use crate::flags::kills;

impl Walk<'_, '_> {
    /// Commutes `inst` where that helps. Returns whether it did.
    pub(super) fn commute(&mut self, inst: Inst, tie: Tie) -> bool {
        if !self.function.has_trait(inst, Traits::COMMUTABLE) {
            return false;
        }
        let operands = self.hooks.commutable_operands(self.function, inst);
        if !operands.contains(&tie.input) {
            return false;
        }
        let (result, mut tied) = tie.registers(self.function, inst);
        let (mut tied_dies, mut commuted) = (self.tied_input_dies(inst, tied), false);
        for index in operands.into_iter().filter(|&index| index != tie.input) {
            let other = self.function.reg_operand(inst, index).map_or(Reg::NONE, |other| other.reg);
            if !other.is_virtual() || !kills(self.function, inst, other) {
                continue;
            }
            let other_dies = self.other_input_dies(inst, other);
            let frees_register = other_dies && !tied_dies;
            if !frees_register && !self.is_better_tied(inst, result, tied, other) {
                continue;
            }
            if !self.hooks.prepare_commute(self.function, inst, index) {
                self.context.missed(inst, || "the target cannot swap the inputs in this form".into());
                continue;
            }
            self.swap(inst, tie.input, index);
            if let Some(origin) = self.hints.origin(other) {
                self.hints.set_origin(result, origin);
            }
            self.context.count("instructions commuted");
            self.context.add("instructions commuted on a heuristic", (!frees_register).into());
            self.context.remark(inst, || "commuted, so that the tied input is one that dies here".into());
            (tied, tied_dies, commuted) = (other, other_dies, true);
        }
        commuted
    }

    fn swap(&mut self, inst: Inst, first: usize, second: usize) {
        let operands = self.function.operands(inst);
        let (Some(one), Some(other)) = (operands[first].as_reg(), operands[second].as_reg()) else { return };
        let moved = |from: RegOperand, to: RegOperand| from.with_if(RegFlags::IMPLICIT, to.is_implicit());
        self.function.set_operand(inst, second, moved(one, other));
        self.function.set_operand(inst, first, moved(other, one));
    }

    /// Whether `other`, which is read for the last time, is the better one to tie although `tied` may do.
    fn is_better_tied(&mut self, inst: Inst, result: Reg, tied: Reg, other: Reg) -> bool {
        if let Some(destination) = self.hints.destination(result) {
            let tables = self.function.tables();
            // Coming from the destination beats coming from nowhere, which beats coming from elsewhere.
            let mut rank = |reg: Reg| {
                self.hints.origin(reg).map_or(1, |from| 2 * u8::from(tables.overlap(from, destination)))
            };
            let (tied_rank, other_rank) = (rank(tied), rank(other));
            if tied_rank != other_rank {
                return other_rank > tied_rank;
            }
        }
        // A register with earlier readers is less likely to coalesce.
        let of_other = self.trail.accesses(self.function, other);
        if of_other.was_read_since_write() {
            return false;
        }
        let of_tied = self.trail.accesses(self.function, tied);
        if of_tied.was_read_since_write() || self.is_copied_back(result, other) {
            return true;
        }
        if self.is_copied_back(result, tied) {
            return false;
        }
        self.hooks.prefers_commuted(self.function, inst).unwrap_or_else(|| {
            // The younger value has the shorter life.
            of_tied.last_write().is_some_and(|older| of_other.last_write() > Some(older))
        })
    }

    /// Whether a few copies in this block lead from `result` to `input`, as they do around a loop.
    fn is_copied_back(&self, result: Reg, input: Reg) -> bool {
        let source = |&reg: &Reg| {
            let writer = self.trail.writers(self.function, reg).only();
            let copy = writer.filter(|&writer| self.function.opcode(writer) == op::COPY)?;
            Some(as_copy(self.function, copy)?.1)
        };
        let limit = (self.options.copy_chain_limit as usize).min(self.function.inst_limit());
        std::iter::successors(source(&input), source).take(limit).any(|reg| reg == result)
    }

    /// Whether the value of the tied input ends at `inst`. One from a physical register is taken to.
    pub(super) fn tied_input_dies(&self, inst: Inst, reg: Reg) -> bool {
        self.survivor(inst, reg).is_none_or(|survivor| survivor.is_physical())
    }

    /// Whether the value of another input is sure to end at `inst`.
    fn other_input_dies(&mut self, inst: Inst, reg: Reg) -> bool {
        self.survivor(inst, reg).is_none_or(|survivor| {
            survivor.is_physical()
                && *self
                    .read_once
                    .entry(survivor)
                    .or_insert_with(|| self.function.single_use(survivor).is_some())
        })
    }

    /// The register that still holds the value of `reg` after `inst`: itself, or one that it was copied
    /// from and will be coalesced with.
    fn survivor(&self, mut inst: Inst, mut reg: Reg) -> Option<Reg> {
        // Copies in unreachable code can form a cycle.
        for _ in 0..=self.function.vregs().len() {
            if !kills(self.function, inst, reg) {
                return Some(reg);
            }
            inst = self.function.unique_def(reg)?;
            reg = as_copy(self.function, inst)?.1;
        }
        None
    }
}
