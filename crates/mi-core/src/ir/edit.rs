//! Changing instructions, with use lists kept true.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;

use super::inst::{MemoryRun, Run, State, tie_to};
use super::{Function, Inst, MemOperand, Operand, RegFlags, RegOperand, Use};
use crate::desc::{Opcode, Reg};

impl Function {
    #[inline]
    fn note_edit(&mut self, inst: Inst) {
        self.is_as_read = false;
        self.insts[inst].edit();
    }

    /// Changes the opcode. Operands and ties stay as they are.
    pub fn set_opcode(&mut self, inst: Inst, opcode: Opcode) {
        self.note_edit(inst);
        self.insts[inst].opcode = opcode;
        self.insts[inst].state |= State::RETIED;
    }

    /// Where the operand at `index` is in the pool, for changing it.
    #[inline]
    fn slot(&mut self, inst: Inst, index: usize) -> usize {
        self.link(inst, index);
        self.own_operands(inst).start + index
    }

    #[inline]
    fn link(&self, inst: Inst, index: usize) -> usize {
        let data = &self.insts[inst];
        assert!(
            index < data.operands.len as usize && !self.is_removed(inst),
            "{inst} has no operand {index}"
        );
        data.first_link as usize + index
    }

    /// The run of the pool that holds the operands of `inst`, and those of no other instruction.
    #[inline]
    fn own_operands(&mut self, inst: Inst) -> Range<usize> {
        if self.insts[inst].state.contains(State::SHARES_OPERANDS) {
            self.copy_operands_to_end(inst);
        }
        self.insts[inst].operands.range()
    }

    #[inline(never)]
    fn copy_operands_to_end(&mut self, inst: Inst) {
        let (data, start) = (&mut self.insts[inst], self.operands.len());
        let run = data.operands.range();
        data.operands.start = start as u32;
        data.state -= State::SHARES_OPERANDS;
        self.operands.extend_from_within(run.clone());
        self.cover_with_ties();
        self.ties.copy_within(run, start);
    }

    /// Replaces an operand. Its tie stays, and so does its place in the use list if only flags change.
    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, operand: impl Into<Operand>) {
        let (slot, new) = (self.slot(inst, index), operand.into());
        let old = self.operands[slot];
        let list_of = |operand: Operand| operand.as_reg().map(|operand| (operand.reg, operand.is_def()));
        if list_of(old) != list_of(new)
            && let (link, Some(lists)) = (self.link(inst, index), self.lists_mut())
        {
            lists.leave(link, old);
            lists.join(link, inst, new);
        }
        self.operands[slot] = new;
        self.note_edit(inst);
    }

    /// Makes an operand join its use list anew: a definition at the head, a use at the tail.
    #[inline]
    pub fn rejoin_use_list(&mut self, inst: Inst, index: usize) {
        let (link, operand) = (self.link(inst, index), self.operands(inst)[index]);
        if let Some(lists) = self.lists_mut() {
            lists.leave(link, operand);
            lists.join(link, inst, operand);
        }
    }

    /// Replaces the register operand at `index` by what `edit` makes of it. Other operands stay.
    #[inline]
    pub fn edit_reg_operand(
        &mut self,
        inst: Inst,
        index: usize,
        edit: impl FnOnce(RegOperand) -> RegOperand,
    ) {
        if let Some(operand) = self.reg_operand(inst, index) {
            self.set_operand(inst, index, edit(operand));
        }
    }

    /// Changes the register of an operand, and nothing else about it.
    #[inline]
    pub fn set_reg(&mut self, inst: Inst, index: usize, reg: Reg) {
        self.edit_reg_operand(inst, index, |operand| RegOperand { reg, ..operand });
    }

    /// Turns flags of a register operand on or off.
    #[inline]
    pub fn set_reg_flags(&mut self, inst: Inst, index: usize, flags: RegFlags, on: bool) {
        if flags.contains(RegFlags::DEF) {
            return self.edit_reg_operand(inst, index, |operand| operand.with_if(flags, on));
        }
        let run = self.own_operands(inst);
        if let Some(Operand::Reg(operand)) = self.operands[run].get_mut(index) {
            // Its place in the use list stays.
            operand.flags.set(flags, on);
            self.note_edit(inst);
        }
    }

    /// Sets or clears a kill or a dead flag. Unless that changes it, `inst` does not count as edited. As a change is hard to
    /// guess, this takes no branch on it.
    #[inline(always)]
    pub(crate) fn update_end_flag(&mut self, inst: Inst, index: usize, flag: RegFlags, on: bool) {
        let data = &mut self.insts[inst];
        let Operand::Reg(operand) = &mut self.operands[data.operands.start as usize + index] else { return };
        let changes = operand.flags.contains(flag) != on;
        if !data.state.contains(State::SHARES_OPERANDS) {
            data.state |= if changes { State::EDITED } else { State::empty() };
            operand.flags.set(flag, on);
        } else if changes {
            self.set_reg_flags(inst, index, flag, on);
        }
    }

    /// Adds an operand at the end.
    pub fn push_operand(&mut self, inst: Inst, operand: impl Into<Operand>) {
        assert!(!self.is_removed(inst), "{inst} was removed");
        let (links, end, operand) = (self.insts[inst].links(), self.link_count as usize, operand.into());
        self.lists_mut();
        if links.end != end {
            for index in 0..links.len() {
                self.move_link(inst, index, end + index);
            }
            self.insts[inst].first_link = end as u32;
            self.link_count += links.len() as u32;
        }
        if self.own_operands(inst).end != self.operands.len() {
            self.copy_operands_to_end(inst);
        }
        self.operands.push(operand);
        self.cover_with_ties();
        if let (link, Some(lists)) = (self.link_count as usize, self.lists_mut()) {
            lists.extend(link, inst, &[operand]);
        }
        self.link_count += 1;
        self.insts[inst].operands.len += 1;
        self.note_edit(inst);
    }

    /// Removes an operand and its tie. Those after it move up.
    pub fn remove_operand(&mut self, inst: Inst, index: usize) {
        let (slot, run) = (self.slot(inst, index), self.own_operands(inst));
        self.untie(inst, index);
        let (link, operand) = (self.link(inst, index), self.operands[slot]);
        if let Some(lists) = self.lists_mut() {
            lists.leave(link, operand);
        }
        for (later, to) in (index + 1..run.len()).zip(link..) {
            self.move_link(inst, later, to);
        }
        self.operands.copy_within(slot + 1..run.end, slot);
        self.ties.copy_within(slot + 1..run.end, slot);
        self.insts[inst].operands.len -= 1;
        self.note_edit(inst);
        for tie in self.ties[run].iter_mut().filter(|tie| **tie as usize > index + 1) {
            *tie -= 1;
        }
    }

    fn move_link(&mut self, inst: Inst, index: usize, to: usize) {
        let (from, operand) = (self.link(inst, index), self.operands(inst)[index]);
        if let Some(lists) = self.lists_mut() {
            lists.relocate(from, to, operand);
        }
    }

    /// Demands that the definition at `def` and the use at `input` get the same register.
    pub fn tie(&mut self, inst: Inst, def: usize, input: usize) {
        self.insts[inst].edit().state |= State::RETIED;
        let slots = (self.slot(inst, def), self.slot(inst, input));
        (self.ties[slots.0], self.ties[slots.1]) = (tie_to(input), tie_to(def));
    }

    /// Frees the operand at `index`, and its partner, from their tie.
    pub fn untie(&mut self, inst: Inst, index: usize) {
        if let Some(partner) = self.tied_operand(inst, index) {
            self.insts[inst].edit().state |= State::RETIED;
            let slots = (self.slot(inst, index), self.slot(inst, partner));
            (self.ties[slots.0], self.ties[slots.1]) = (0, 0);
        }
    }

    /// Replaces the memory operands of `inst`.
    #[inline]
    pub fn set_memory(&mut self, inst: Inst, memory: &[MemOperand]) {
        let run = Run { start: self.memory.len() as u32, len: memory.len() as u32 };
        let entry = (run.len > 0).then(|| self.memory_runs.push(run));
        self.point_to_memory(inst, entry.into());
        self.memory.extend_from_slice(memory);
    }

    /// Gives `inst` the memory operands of `source`.
    pub fn share_memory(&mut self, inst: Inst, source: Inst) {
        self.point_to_memory(inst, self.insts[source].memory);
    }

    /// This is the one edit after which `inst` stays in its family.
    #[inline]
    fn point_to_memory(&mut self, inst: Inst, run: PackedOption<MemoryRun>) {
        let data = &mut self.insts[inst];
        data.memory = run;
        data.state |= State::EDITED;
    }

    /// Renames `old` to `new` in every operand: definitions, uses and debug uses.
    pub fn replace_reg(&mut self, old: Reg, new: Reg) {
        for Use { inst, index, .. } in self.references(old).collect::<Vec<_>>() {
            self.set_reg(inst, index, new);
        }
    }

    /// Takes the kill flag off every read of `reg`, for when its value has to live longer.
    pub fn clear_kills(&mut self, reg: Reg) {
        let kills: Vec<Use> = self.references(reg).filter(|reference| reference.operand.is_kill()).collect();
        for Use { inst, index, .. } in kills {
            self.set_reg_flags(inst, index, RegFlags::KILL, false);
        }
    }
}
