//! Creating and removing instructions, with use lists kept true.

use std::num::NonZeroU32;

use cranelift_entity::packed_option::ReservedValue;

use super::inst::{Family, InstData, Run, State, tie_to};
use super::layout::Neighbours;
use super::{Block, Function, Inst, InstInfo, Operand, Position, Properties, RegFlags};
use crate::desc::raw::OTHER_CONSTRAINTS;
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
        self.cover_with_ties();
        let operands = self.pooled_from(start);
        let state = self.constrain(opcode, operands);
        let data = self.adopt(opcode, operands, state, info);
        self.admit(position, data)
    }

    /// The operands from `start` to the end of the pool.
    #[inline(always)]
    fn pooled_from(&self, start: usize) -> Run {
        Run { start: start as u32, len: (self.operands.len() - start) as u32 }
    }

    /// Ties and marks `operands` as `opcode` demands. Gives the state that says so.
    #[inline(always)]
    pub(super) fn constrain(&mut self, opcode: Opcode, operands: Run) -> State {
        let desc = self.tables().desc(opcode);
        match desc.constraints() {
            0 => return State::empty(),
            OTHER_CONSTRAINTS => self.constrain_each(desc, operands),
            input => self.tie_if_explicit(operands, 0, input.into()),
        }
        State::CONSTRAINED
    }

    #[inline(never)]
    fn constrain_each(&mut self, desc: InstDesc, operands: Run) {
        for (index, listed) in desc.operands().take(operands.len as usize).enumerate() {
            if listed.is_early_clobber()
                && let Operand::Reg(operand) = &mut self.operands[operands.start as usize + index]
            {
                operand.flags |= RegFlags::EARLY_CLOBBER;
            }
            if let Some(def) = listed.tied_to().filter(|&def| def < index) {
                self.tie_if_explicit(operands, def, index);
            }
        }
    }

    /// Ties `input` to the earlier `def`, if `operands` has an explicit register there.
    #[inline(always)]
    fn tie_if_explicit(&mut self, operands: Run, def: usize, input: usize) {
        let start = operands.start as usize;
        if input < operands.len as usize
            && self.operands[start + input].as_reg().is_some_and(|it| !it.is_implicit())
        {
            (self.ties[start + def], self.ties[start + input]) = (tie_to(input), tie_to(def));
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
        let data = self.adopt(opcode, self.pooled_from(start), State::RETIED, InstInfo::default());
        self.admit(position, data)
    }

    /// Makes an instruction of `operands`.
    #[inline(always)]
    fn adopt(&self, opcode: Opcode, operands: Run, state: State, info: InstInfo) -> InstData {
        InstData {
            opcode,
            state: state | State::EDITED,
            family: None,
            block: Block::reserved_value(),
            neighbours: Neighbours::default(),
            operands,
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
        let mut copy = self.copy_of(original);
        (copy.first_link, copy.info.source_offset) = (self.link_count, source_offset);
        self.admit(position, copy)
    }

    /// A copy that has yet to get its own place and links. It shares the family and the operands of `original`.
    #[inline(always)]
    pub(super) fn copy_of(&mut self, original: Inst) -> InstData {
        let original = &mut self.insts[original];
        original.state |= State::SHARES_OPERANDS;
        original.family.get_or_insert_with(|| {
            self.family_count += 1;
            Family(NonZeroU32::MIN.saturating_add(self.family_count - 1))
        });
        InstData { state: (original.state - State::REMOVED) | State::EDITED, ..*original }
    }

    /// Takes note of the new contents of `inst`.
    #[inline(always)]
    pub(super) fn take_note_of(&mut self, inst: Inst, opcode: Opcode, operands: Run) {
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
    pub(super) fn leave_use_lists(&mut self, inst: Inst) {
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
