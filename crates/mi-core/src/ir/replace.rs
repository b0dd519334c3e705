//! Putting one or more instructions in the place of another, the last of which takes over its id.

use std::ops::Range;

use super::inst::{InstData, Run, State};
use super::{Function, Inst, InstFlags, InstInfo, Operand, Position};
use crate::desc::Opcode;

/// One of the instructions that [`Function::expand_inst`] makes.
#[derive(Clone, Debug)]
pub struct Piece {
    /// Its opcode.
    pub opcode: Opcode,
    /// Where its operands are among those of all pieces.
    pub operands: Range<usize>,
    /// Whether it gets the memory operands of the instruction that it replaces.
    pub accesses_memory: bool,
}

impl InstData {
    /// Takes `info`, but for the source offset and the flags that tell of its place.
    #[inline(always)]
    fn take_info(&mut self, info: InstInfo) {
        let flags = (info.flags - InstFlags::BUNDLED) | (self.info.flags & InstFlags::BUNDLED);
        self.info = InstInfo { flags, source_offset: self.info.source_offset, ..info };
    }

    #[inline(always)]
    fn keep_memory_if(&mut self, keeps: bool) {
        self.memory = std::hint::select_unpredictable(keeps, self.memory, None.into());
    }
}

impl Function {
    /// Makes of `inst` what [`Function::insert_inst`] would add. It keeps its id, its place, its debug location, its
    /// source offset and its memory operands.
    pub fn replace_inst(&mut self, inst: Inst, opcode: Opcode, operands: &[Operand]) {
        let piece = Piece { opcode, operands: 0..operands.len(), accesses_memory: true };
        self.expand_inst(inst, &[piece], operands, InstFlags::empty());
    }

    /// Puts `pieces` in the place of `inst`, each as [`Function::insert_inst`] would add it. All get `flags`, and the debug
    /// location and the source offset of `inst`. The last one takes over its id.
    ///
    /// # Panics
    ///
    /// If the pieces do not take their runs of `operands` from left to right.
    #[inline(never)]
    pub fn expand_inst(&mut self, inst: Inst, pieces: &[Piece], operands: &[Operand], flags: InstFlags) {
        let Some((last, others)) = pieces.split_last() else { return self.remove_inst(inst) };
        self.vacate(inst);
        let reused = self.overwrite_operands(inst, &operands[..pieces[0].operands.end]);
        let (moved, mut taken) = (reused.len(), 0);
        let base = self.operands.len() - moved;
        self.operands.extend_from_slice(&operands[moved..]);
        self.cover_with_ties();
        self.expand(
            inst,
            others.iter(),
            last,
            #[inline(always)]
            |function, inst, piece| {
                let Range { start, end } = piece.operands;
                assert!(
                    taken <= start && start <= end && end <= operands.len(),
                    "each piece has operands of its own"
                );
                taken = end;
                let base = if end <= moved { reused.start } else { base };
                let run = Run { start: (base + start) as u32, len: (end - start) as u32 };
                let state = function.constrain(piece.opcode, run) | State::EDITED;
                let data = &mut function.insts[inst];
                (data.opcode, data.state, data.family, data.operands) = (piece.opcode, state, None, run);
                data.take_info(InstInfo { flags, location: data.info.location, ..InstInfo::default() });
                data.keep_memory_if(piece.accesses_memory);
            },
        );
    }

    /// Puts copies of `others` and `last`, in their [families](Function::family), in the place of `inst`. All get its source
    /// offset, and the last one takes over its id. Where an original has memory operands, its copy gets those of `inst`.
    #[inline(never)]
    pub fn expand_to_copies(&mut self, inst: Inst, others: impl Iterator<Item = Inst>, last: Inst) {
        self.vacate(inst);
        self.expand(
            inst,
            others,
            last,
            #[inline(always)]
            |function, inst, original| {
                let InstData { opcode, state, family, operands, memory, info, .. } =
                    function.copy_of(original);
                let data = &mut function.insts[inst];
                (data.opcode, data.state, data.family, data.operands) = (opcode, state, family, operands);
                data.take_info(info);
                data.keep_memory_if(memory.is_some());
            },
        );
    }

    /// Takes the old operands of `inst` out of the use lists.
    #[inline(always)]
    fn vacate(&mut self, inst: Inst) {
        assert!(!self.is_removed(inst), "{inst} was removed");
        self.lists_mut();
        self.leave_use_lists(inst);
    }

    /// Writes `operands` over those of `inst` if they fit and no copy has those, which spares fresh pages. Gives where
    /// they are in the pool, or else an empty range.
    #[inline(always)]
    fn overwrite_operands(&mut self, inst: Inst, operands: &[Operand]) -> Range<usize> {
        let InstData { operands: Run { start, len }, state, .. } = self.insts[inst];
        let fits = (operands.len() <= len as usize) & !state.contains(State::SHARES_OPERANDS);
        let run = start as usize..start as usize + operands.len() * usize::from(fits);
        self.operands[run.clone()].copy_from_slice(&operands[..run.len()]);
        self.ties[run.clone()].fill(0);
        run
    }

    /// Adds a twin of `inst` before it for each of `others`. Then `rewrite` gives each its contents, and `inst` those of `last`.
    #[inline(always)]
    fn expand<T>(
        &mut self,
        inst: Inst,
        others: impl Iterator<Item = T>,
        last: T,
        mut rewrite: impl FnMut(&mut Self, Inst, T),
    ) {
        for contents in others {
            let twin = self.insts.push(self.insts[inst].clone());
            self.link_inst(twin, Position::Before(inst)).apply_to(&mut self.insts[twin]);
            rewrite(self, twin, contents);
            self.relink(twin);
        }
        rewrite(self, inst, last);
        self.relink(inst);
    }

    /// Gives `inst` the next links, for its new operands.
    #[inline(always)]
    fn relink(&mut self, inst: Inst) {
        let data = &mut self.insts[inst];
        data.first_link = self.link_count;
        let (opcode, operands) = (data.opcode, data.operands);
        self.take_note_of(inst, opcode, operands);
    }
}
