//! Creating, changing and removing instructions, with use lists kept true.

use super::inst::{InstData, Run};
use super::layout::Neighbours;
use super::{Function, Inst, InstInfo, MemOperand, Operand, Position, Properties, RegFlags, RegOperand, Use};
use crate::desc::{Opcode, Reg};
use crate::op;

impl Function {
    /// Adds an instruction with exactly these operands, tied and early-clobber as its opcode demands.
    ///
    /// A [`Cursor`](super::Cursor) also adds the opcode's implicit operands and a debug location.
    pub fn insert_inst(&mut self, position: Position, opcode: Opcode, operands: &[Operand]) -> Inst {
        let (block, next) = self.resolve(position);
        let start = self.operands.len();
        let inst = self.insts.push(InstData {
            opcode,
            removed: false,
            retied: false,
            block,
            neighbours: Neighbours::default(),
            operands: Run { start: start as u32, len: operands.len() as u32 },
            memory: Run::default(),
            info: InstInfo::default(),
        });
        self.operands.extend_from_slice(operands);
        self.use_lists.extend(inst, operands);
        self.operands_are_verified = false;
        for (index, listed) in self.tables().desc(opcode).operands().enumerate() {
            if listed.is_constrained()
                && let Some(&Operand::Reg(operand)) = operands.get(index)
            {
                if listed.is_early_clobber() {
                    self.operands[start + index] = operand.with(RegFlags::EARLY_CLOBBER).into();
                }
                if let Some(def) = listed.tied_to().filter(|&def| def < index && !operand.is_implicit()) {
                    self.use_lists.set_tie(start + def, Some(index));
                    self.use_lists.set_tie(start + index, Some(def));
                }
            }
        }
        if opcode == op::PHI {
            self.properties -= Properties::NO_PHIS;
        }
        self.link_inst(inst, block, next);
        inst
    }

    /// Takes `inst` out of its block and out of the use lists. Removing it twice does nothing.
    pub fn remove_inst(&mut self, inst: Inst) {
        if !std::mem::replace(&mut self.insts[inst].removed, true) {
            for slot in self.insts[inst].operands.range() {
                self.use_lists.leave(slot, self.operands[slot]);
            }
            self.unlink_inst(inst);
        }
    }

    /// Changes the opcode. Operands and ties stay as they are.
    pub fn set_opcode(&mut self, inst: Inst, opcode: Opcode) {
        self.operands_are_verified = false;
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
        let old = std::mem::replace(&mut self.operands[slot], new);
        self.operands_are_verified = false;
        let list_of = |operand: Operand| operand.as_reg().map(|operand| (operand.reg, operand.is_def()));
        if list_of(old) != list_of(new) {
            self.use_lists.leave(slot, old);
            self.use_lists.join(slot, new);
        }
    }

    /// Makes an operand join its use list anew: a definition at the head, a use at the tail.
    #[inline]
    pub fn rejoin_use_list(&mut self, inst: Inst, index: usize) {
        let slot = self.slot(inst, index);
        self.use_lists.leave(slot, self.operands[slot]);
        self.use_lists.join(slot, self.operands[slot]);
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
        self.edit_reg_operand(inst, index, |operand| operand.with_if(flags, on));
    }

    /// Adds an operand at the end.
    pub fn push_operand(&mut self, inst: Inst, operand: impl Into<Operand>) {
        assert!(!self.is_removed(inst), "{inst} was removed");
        let run = self.insts[inst].operands;
        if run.range().end != self.operands.len() {
            self.insts[inst].operands.start = self.operands.len() as u32;
            for slot in run.range() {
                self.use_lists.relocate(slot, self.operands.len(), self.operands[slot]);
                self.operands.push(self.operands[slot]);
            }
        }
        let operand = operand.into();
        self.operands.push(operand);
        self.use_lists.extend(inst, &[operand]);
        self.insts[inst].operands.len += 1;
        self.operands_are_verified = false;
    }

    /// Removes an operand and its tie. Those behind it move up.
    pub fn remove_operand(&mut self, inst: Inst, index: usize) {
        let (removed, run) = (self.slot(inst, index), self.insts[inst].operands.range());
        self.untie(inst, index);
        self.use_lists.leave(removed, self.operands[removed]);
        for slot in removed + 1..run.end {
            self.use_lists.relocate(slot, slot - 1, self.operands[slot]);
            self.operands[slot - 1] = self.operands[slot];
        }
        self.insts[inst].operands.len -= 1;
        self.operands_are_verified = false;
        for slot in self.insts[inst].operands.range() {
            let partner = self.use_lists.tie(slot).map(|partner| partner - usize::from(partner > index));
            self.use_lists.set_tie(slot, partner);
        }
    }

    /// Demands that the definition at `def` and the use at `input` get the same register.
    pub fn tie(&mut self, inst: Inst, def: usize, input: usize) {
        self.insts[inst].retied = true;
        self.use_lists.set_tie(self.slot(inst, def), Some(input));
        self.use_lists.set_tie(self.slot(inst, input), Some(def));
    }

    /// Frees the operand at `index`, and its partner, from their tie.
    pub fn untie(&mut self, inst: Inst, index: usize) {
        if let Some(partner) = self.tied_operand(inst, index) {
            self.insts[inst].retied = true;
            self.use_lists.set_tie(self.slot(inst, index), None);
            self.use_lists.set_tie(self.slot(inst, partner), None);
        }
    }

    /// Replaces the memory operands of `inst`.
    pub fn set_memory(&mut self, inst: Inst, memory: &[MemOperand]) {
        self.insts[inst].memory = Run { start: self.memory.len() as u32, len: memory.len() as u32 };
        self.memory.extend_from_slice(memory);
    }

    /// Gives `inst` the memory operands of `source`.
    pub fn share_memory(&mut self, inst: Inst, source: Inst) {
        self.insts[inst].memory = self.insts[source].memory;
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
