//! Creating, changing and removing instructions, with use lists kept true.

use std::num::NonZeroU32;

use super::inst::{Family, InstData, Run};
use super::layout::Neighbours;
use super::{Function, Inst, InstInfo, MemOperand, Operand, Position, Properties, RegFlags, RegOperand, Use};
use crate::desc::{Opcode, Reg};
use crate::op;

impl Function {
    /// Adds an instruction with exactly these operands, tied and early-clobber as its opcode demands.
    ///
    /// A [`Cursor`](super::Cursor) also adds the opcode's implicit operands and a debug location.
    pub fn insert_inst(&mut self, position: Position, opcode: Opcode, operands: &[Operand]) -> Inst {
        let start = self.operands.len();
        self.operands.extend(operands.iter().copied());
        self.ties.extend(operands.iter().map(|_| 0));
        for (index, listed) in self.tables().desc(opcode).operands().enumerate() {
            if listed.is_constrained()
                && let Some(&Operand::Reg(operand)) = operands.get(index)
            {
                if listed.is_early_clobber() {
                    self.operands[start + index] = operand.with(RegFlags::EARLY_CLOBBER).into();
                }
                if let Some(def) = listed.tied_to().filter(|&def| def < index && !operand.is_implicit()) {
                    (self.ties[start + def], self.ties[start + index]) = (index as u32 + 1, def as u32 + 1);
                }
            }
        }
        self.adopt(position, opcode, start, false)
    }

    /// Adds an instruction as a host has it, whatever its opcode demands. Each operand comes with the index
    /// of the one that it is tied to, which must name it in return.
    #[doc(hidden)]
    #[inline]
    pub fn insert_verbatim(
        &mut self,
        position: Position,
        opcode: Opcode,
        operands: &[(Operand, Option<u32>)],
    ) -> Inst {
        let start = self.operands.len();
        self.operands.extend(operands.iter().map(|&(operand, _)| operand));
        self.ties.extend(operands.iter().map(|&(_, partner)| partner.map_or(0, |index| index + 1)));
        self.adopt(position, opcode, start, true)
    }

    /// Makes an instruction of the operands from `start` to the end of the pool.
    #[inline(always)]
    fn adopt(&mut self, position: Position, opcode: Opcode, start: usize, retied: bool) -> Inst {
        let (block, next) = self.resolve(position);
        let inst = self.insts.push(InstData {
            opcode,
            removed: false,
            retied,
            edited: true,
            family: None,
            block,
            neighbours: Neighbours::default(),
            operands: Run { start: start as u32, len: (self.operands.len() - start) as u32 },
            memory: Run::default(),
            info: InstInfo::default(),
        });
        if let Some(lists) = self.use_lists.get_mut() {
            lists.extend(inst, &self.operands[start..]);
        }
        self.operands_are_verified = false;
        if opcode == op::PHI {
            self.properties -= Properties::NO_PHIS;
        }
        self.link_inst(inst, block, next);
        inst
    }

    /// Adds a copy of `original`, in its [family](Function::family), with another source offset.
    #[doc(hidden)]
    #[inline]
    pub fn insert_copy(&mut self, position: Position, original: Inst, source_offset: u32) -> Inst {
        let (block, next) = self.resolve(position);
        self.insts[original].family.get_or_insert_with(|| {
            self.family_count += 1;
            Family(NonZeroU32::MIN.saturating_add(self.family_count - 1))
        });
        self.operands_are_verified = false;
        let mut data = self.insts[original].clone();
        let (source, start) = (data.operands.range(), self.operands.len());
        (data.removed, data.edited) = (false, true);
        (data.operands.start, data.info.source_offset) = (start as u32, source_offset);
        if data.opcode == op::PHI {
            self.properties -= Properties::NO_PHIS;
        }
        let inst = self.insts.push(data);
        self.operands.extend_from_within(source.clone());
        self.ties.extend_from_within(source);
        if let Some(lists) = self.use_lists.get_mut() {
            lists.extend(inst, &self.operands[start..]);
        }
        self.link_inst(inst, block, next);
        inst
    }

    /// Takes `inst` out of its block and out of the use lists. Removing it twice does nothing.
    pub fn remove_inst(&mut self, inst: Inst) {
        if !std::mem::replace(&mut self.insts[inst].removed, true) {
            if let Some(lists) = self.use_lists.get_mut() {
                self.insts[inst].operands.range().for_each(|slot| lists.leave(slot, self.operands[slot]));
            }
            self.unlink_inst(inst);
        }
    }

    #[inline]
    fn note_edit(&mut self, inst: Inst) {
        self.operands_are_verified = false;
        self.insts[inst].edit();
    }

    /// Changes the opcode. Operands and ties stay as they are.
    pub fn set_opcode(&mut self, inst: Inst, opcode: Opcode) {
        self.note_edit(inst);
        self.insts[inst].opcode = opcode;
        self.insts[inst].retied = true;
    }

    #[inline]
    fn slot(&self, inst: Inst, index: usize) -> usize {
        let data = &self.insts[inst];
        assert!(index < data.operands.len as usize && !data.removed, "{inst} has no operand {index}");
        data.operands.start as usize + index
    }

    /// Replaces an operand. Its tie stays, and so does its place in the use list if only flags change.
    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, operand: impl Into<Operand>) {
        let (slot, new) = (self.slot(inst, index), operand.into());
        let old = self.operands[slot];
        let list_of = |operand: Operand| operand.as_reg().map(|operand| (operand.reg, operand.is_def()));
        if list_of(old) != list_of(new) {
            let lists = self.lists_mut();
            lists.leave(slot, old);
            lists.join(slot, new);
        }
        self.operands[slot] = new;
        self.note_edit(inst);
    }

    /// Makes an operand join its use list anew: a definition at the head, a use at the tail.
    #[doc(hidden)]
    #[inline]
    pub fn rejoin_use_list(&mut self, inst: Inst, index: usize) {
        let slot = self.slot(inst, index);
        let operand = self.operands[slot];
        let lists = self.lists_mut();
        lists.leave(slot, operand);
        lists.join(slot, operand);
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
            self.edit_reg_operand(inst, index, |operand| operand.with_if(flags, on));
        } else if let Some(Operand::Reg(operand)) =
            self.operands[self.insts[inst].operands.range()].get_mut(index)
        {
            // Its place in the use list stays.
            operand.flags.set(flags, on);
            self.note_edit(inst);
        }
    }

    /// Adds an operand at the end.
    pub fn push_operand(&mut self, inst: Inst, operand: impl Into<Operand>) {
        assert!(!self.is_removed(inst), "{inst} was removed");
        let (run, operand) = (self.insts[inst].operands.range(), operand.into());
        self.lists_mut();
        if run.end != self.operands.len() {
            self.insts[inst].operands.start = self.operands.len() as u32;
            for slot in run {
                self.operands.push(self.operands[slot]);
                self.ties.push(0);
                self.move_operand(slot, self.operands.len() - 1);
            }
        }
        self.operands.push(operand);
        self.ties.push(0);
        self.lists_mut().extend(inst, &[operand]);
        self.insts[inst].operands.len += 1;
        self.note_edit(inst);
    }

    /// Removes an operand and its tie. Those behind it move up.
    pub fn remove_operand(&mut self, inst: Inst, index: usize) {
        let (removed, run) = (self.slot(inst, index), self.insts[inst].operands.range());
        self.untie(inst, index);
        let operand = self.operands[removed];
        self.lists_mut().leave(removed, operand);
        (removed + 1..run.end).for_each(|slot| self.move_operand(slot, slot - 1));
        self.insts[inst].operands.len -= 1;
        self.note_edit(inst);
        self.ties[run].iter_mut().filter(|tie| **tie as usize > index + 1).for_each(|tie| *tie -= 1);
    }

    fn move_operand(&mut self, from: usize, to: usize) {
        let operand = self.operands[from];
        self.lists_mut().relocate(from, to, operand);
        (self.operands[to], self.ties[to]) = (operand, self.ties[from]);
    }

    /// Demands that the definition at `def` and the use at `input` get the same register.
    pub fn tie(&mut self, inst: Inst, def: usize, input: usize) {
        self.insts[inst].edit().retied = true;
        let slots = (self.slot(inst, def), self.slot(inst, input));
        (self.ties[slots.0], self.ties[slots.1]) = (input as u32 + 1, def as u32 + 1);
    }

    /// Frees the operand at `index`, and its partner, from their tie.
    pub fn untie(&mut self, inst: Inst, index: usize) {
        if let Some(partner) = self.tied_operand(inst, index) {
            self.insts[inst].edit().retied = true;
            let slots = (self.slot(inst, index), self.slot(inst, partner));
            (self.ties[slots.0], self.ties[slots.1]) = (0, 0);
        }
    }

    /// Replaces the memory operands of `inst`.
    pub fn set_memory(&mut self, inst: Inst, memory: &[MemOperand]) {
        self.insts[inst].edit().memory = Run { start: self.memory.len() as u32, len: memory.len() as u32 };
        self.memory.extend_from_slice(memory);
    }

    /// Gives `inst` the memory operands of `source`.
    pub fn share_memory(&mut self, inst: Inst, source: Inst) {
        self.insts[inst].edit().memory = self.insts[source].memory;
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
