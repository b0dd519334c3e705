//! Creating and removing instructions, with use lists kept true.

use std::num::NonZeroU32;

use cranelift_entity::packed_option::ReservedValue;

use super::inst::{Family, InstData, Run, State, tie_to};
use super::layout::Neighbours;
use super::{Block, Function, Inst, InstFlags, InstInfo, Operand, Position, Properties, RegFlags};
use crate::desc::{InstDesc, Opcode};
use crate::op;

/// How far `ties` grows past the end of the pool of operands.
pub(super) const SPARE_TIES: usize = 128;

impl Function {
    /// Adds an instruction with exactly these operands, tied and early-clobber as its opcode demands.
    ///
    /// A [`Cursor`](super::Cursor) also adds the opcode's implicit operands and a debug location.
    pub fn insert_inst(&mut self, position: Position, opcode: Opcode, operands: &[Operand]) -> Inst {
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        self.insert_pooled(position, opcode, start, InstInfo::default())
    }

    /// The pool of operands, for a caller that puts those of the next instruction straight at its end.
    #[inline(always)]
    pub(crate) fn operand_pool(&mut self) -> &mut Vec<Operand> {
        &mut self.operands
    }

    /// Adds an instruction whose operands are those from `start` to the end of the pool.
    #[inline(always)]
    pub(crate) fn insert_pooled(
        &mut self,
        position: Position,
        opcode: Opcode,
        start: usize,
        info: InstInfo,
    ) -> Inst {
        let data = self.constrained(opcode, start, info);
        self.admit(position, data)
    }

    /// Makes of `inst` what [`Function::insert_inst`] would add. It keeps its id, its place, its debug location, its
    /// source offset and its memory operands.
    pub fn replace_inst(&mut self, inst: Inst, opcode: Opcode, operands: &[Operand]) {
        let InstInfo { location, source_offset, .. } = *self.info(inst);
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        let data =
            self.constrained(opcode, start, InstInfo { location, source_offset, ..InstInfo::default() });
        self.supplant(inst, data);
    }

    /// An instruction that has no place yet, tied and early-clobber as its opcode demands.
    #[inline(always)]
    fn constrained(&mut self, opcode: Opcode, start: usize, info: InstInfo) -> InstData {
        self.cover_with_ties();
        let desc = self.tables().desc(opcode);
        let mut state = State::empty();
        if desc.has_constraints() {
            self.constrain(desc, start);
            state = State::CONSTRAINED;
        }
        self.adopt(opcode, start, state, info)
    }

    /// Ties and marks the operands from `start` to the end of the pool as `desc` demands.
    #[inline(never)]
    fn constrain(&mut self, desc: InstDesc, start: usize) {
        let ties = &mut self.ties[start..];
        for (index, (listed, operand)) in desc.operands().zip(&mut self.operands[start..]).enumerate() {
            if listed.is_early_clobber()
                && let Operand::Reg(operand) = operand
            {
                operand.flags |= RegFlags::EARLY_CLOBBER;
            }
            if let Some(def) = listed.tied_to().filter(|&def| def < index)
                && operand.as_reg().is_some_and(|operand| !operand.is_implicit())
            {
                (ties[def], ties[index]) = (tie_to(index), tie_to(def));
            }
        }
    }

    /// Gives new slots of the pool their entries in `ties`, which grows by many at a time.
    #[inline(always)]
    pub(super) fn cover_with_ties(&mut self) {
        if self.ties.len() < self.operands.len() {
            self.ties.resize(self.operands.len() + SPARE_TIES, 0);
        }
    }

    /// Adds an instruction as a host has it, whatever its opcode demands. Each operand comes with the index
    /// of the one that it is tied to, which must name it in return.
    #[inline]
    pub fn insert_verbatim(
        &mut self,
        position: Position,
        opcode: Opcode,
        operands: &[(Operand, Option<u32>)],
    ) -> Inst {
        let start = self.operands.len();
        self.operands.extend(operands.iter().map(|&(operand, _)| operand));
        self.cover_with_ties();
        for (tie, (_, partner)) in self.ties[start..].iter_mut().zip(operands) {
            *tie = partner.map_or(0, |index| tie_to(index as usize));
        }
        let data = self.adopt(opcode, start, State::RETIED, InstInfo::default());
        self.admit(position, data)
    }

    /// Makes an instruction of the operands from `start` to the end of the pool.
    #[inline(always)]
    fn adopt(&self, opcode: Opcode, start: usize, state: State, info: InstInfo) -> InstData {
        InstData {
            opcode,
            state: state | State::EDITED,
            family: None,
            block: Block::reserved_value(),
            neighbours: Neighbours::default(),
            operands: Run { start: start as u32, len: (self.operands.len() - start) as u32 },
            first_link: self.link_count,
            memory: None.into(),
            info,
        }
    }

    #[inline(always)]
    fn admit(&mut self, position: Position, mut data: InstData) -> Inst {
        let (inst, opcode, operands) = (self.insts.next_key(), data.opcode, data.operands);
        self.link_inst(inst, position).apply_to(&mut data);
        self.insts.push(data);
        self.take_note_of(inst, opcode, operands);
        inst
    }

    /// Adds a copy of `original`, in its [family](Function::family), with another source offset.
    #[inline]
    pub fn insert_copy(&mut self, position: Position, original: Inst, source_offset: u32) -> Inst {
        let copy = self.copy_of(original, source_offset);
        self.admit(position, copy)
    }

    /// Makes `inst` a copy of `original`, in its [family](Function::family). It keeps its id, its place, its source
    /// offset and its memory operands.
    #[inline]
    pub fn replace_with_copy(&mut self, inst: Inst, original: Inst) {
        let copy = self.copy_of(original, self.info(inst).source_offset);
        self.supplant(inst, copy);
    }

    /// Puts `data`, which is to get the next links, in the place of `inst`, with its memory operands.
    #[inline(always)]
    fn supplant(&mut self, inst: Inst, mut data: InstData) {
        assert!(!self.is_removed(inst), "{inst} was removed");
        self.lists_mut();
        self.leave_use_lists(inst);
        let old = &self.insts[inst];
        (data.block, data.neighbours, data.memory) = (old.block, old.neighbours, old.memory);
        data.info.flags = (data.info.flags - InstFlags::BUNDLED) | (old.info.flags & InstFlags::BUNDLED);
        self.take_note_of(inst, data.opcode, data.operands);
        self.insts[inst] = data;
    }

    /// A copy of `original` that has no place yet, and is to get the next links.
    #[inline(always)]
    fn copy_of(&mut self, original: Inst, source_offset: u32) -> InstData {
        let original = &mut self.insts[original];
        original.state |= State::SHARES_OPERANDS;
        original.family.get_or_insert_with(|| {
            self.family_count += 1;
            Family(NonZeroU32::MIN.saturating_add(self.family_count - 1))
        });
        let info = InstInfo { source_offset, ..original.info };
        InstData {
            state: (original.state - State::REMOVED) | State::EDITED,
            first_link: self.link_count,
            info,
            ..*original
        }
    }

    /// Takes note of the new contents of `inst`.
    #[inline(always)]
    fn take_note_of(&mut self, inst: Inst, opcode: Opcode, operands: Run) {
        if opcode == op::PHI {
            self.properties -= Properties::NO_PHIS;
        }
        if let Some(lists) = self.use_lists.get_mut() {
            lists.extend(self.link_count as usize, inst, &self.operands[operands.range()]);
        }
        self.link_count += operands.len;
        self.is_as_read = false;
    }

    #[inline]
    fn leave_use_lists(&mut self, inst: Inst) {
        if let Some(lists) = self.use_lists.get_mut() {
            let data = &self.insts[inst];
            for (link, &operand) in data.links().zip(&self.operands[data.operands.range()]) {
                lists.leave(link, operand);
            }
        }
    }

    /// Takes `inst` out of its block and out of the use lists. Removing it twice does nothing.
    pub fn remove_inst(&mut self, inst: Inst) {
        if !self.is_removed(inst) {
            self.insts[inst].state |= State::REMOVED;
            self.leave_use_lists(inst);
            self.unlink_inst(inst);
        }
    }
}
