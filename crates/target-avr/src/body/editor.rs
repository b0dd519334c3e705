//! The one way to change a body. It keeps the promises, so that no pass can forget one.
//!
//! A method that returns `bool` may refuse, and then changes nothing.

use std::ops::{Deref, Range};

use mi_core::ir::{Function, InstFlags, Properties};
use mi_core::pass::Context;
use smallvec::SmallVec;

use super::{At, BlockId, Body, Item, Note};
use super::{liveness, windows, zero};
use crate::isa::{Asm, Regs, Y, pair};
use crate::semantics::Effects;
use crate::tables::TABLES;

/// A body, while one pass works on it.
pub struct Editor<'a, 's> {
    body: &'a mut Body,
    /// What the body was read from: its attributes, its frame and its symbols.
    pub function: &'a mut Function,
    pub context: &'a mut Context<'s>,
    is_edited: bool,
}

impl Deref for Editor<'_, '_> {
    type Target = Body;

    fn deref(&self) -> &Body {
        self.body
    }
}

impl<'a, 's> Editor<'a, 's> {
    pub fn new(body: &'a mut Body, function: &'a mut Function, context: &'a mut Context<'s>) -> Self {
        Self { body, function, context, is_edited: false }
    }

    /// Ends a pass, and counts the bytes that it saved.
    pub(super) fn finish(mut self) {
        if self.is_edited {
            self.refresh();
        }
        if self.is_edited && self.context.settings().counts {
            let is_assembly = |item: &&Item| matches!(item.asm, Asm::Assembly);
            let assembly = self.blocks.iter().flat_map(|block| &block.items).filter(is_assembly);
            let bytes = self.most_bytes() - assembly.map(|item| i64::from(item.bytes)).sum::<i64>();
            let saved = std::mem::replace(&mut self.body.bytes, bytes) - bytes;
            self.context.add(if saved > 0 { "bytes saved" } else { "bytes added" }, saved.unsigned_abs());
        }
    }

    pub(super) fn change(&mut self) -> &mut Body {
        (self.is_edited, self.body.is_changed, self.body.is_stale) = (true, true, true);
        self.body
    }

    /// Says that from now on every branch must reach its target.
    pub fn keep_branches_in_range(&mut self) {
        if !self.body.is_final {
            self.change().is_final = true;
        }
    }

    /// Starts a walk: gives the blocks in reverse postorder, with fresh analyses and no dead code.
    ///
    /// Positions hold until the next walk starts, unless items are added.
    pub fn walk(&mut self) -> Vec<BlockId> {
        self.refresh();
        self.order.clone()
    }

    /// Walks over every item.
    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Self, At)) {
        for block in self.walk() {
            for index in 0..self.blocks[block].items.len() {
                visit(self, (block, index));
            }
        }
    }

    fn refresh(&mut self) {
        if !self.body.is_stale {
            return;
        }
        loop {
            if self.body.is_untidy {
                self.body.tidy();
            }
            liveness::mark_liveness(&mut self.body.blocks, &self.body.order);
            // What comes after a naked function may read any register.
            if !self.function.attributes.has("naked") {
                self.remove_dead_code();
            }
            if !self.body.is_untidy {
                break;
            }
        }
        zero::mark_zero(&mut self.body.blocks, &self.body.order, &self.body.abi);
        windows::mark_windows(&mut self.body.blocks);
        self.body.is_stale = false;
    }

    fn remove_dead_code(&mut self) {
        let has_notes = self.blocks.iter().any(|block| !block.notes.is_empty());
        let mut unwritten = Regs::NONE;
        for block in 0..self.blocks.len() {
            let mut has_gaps = false;
            // Backwards, since a note that falls back on the source of a copy may find that dead too.
            for index in (0..self.blocks[block].items.len()).rev() {
                let item = &self[(block, index)];
                let (asm, writes) = (item.asm, item.effects.writes);
                if item.effects.is_pure() && !item.live.intersects(writes) {
                    self.note((block, index), "dead instructions removed");
                    self.remove((block, index));
                    if has_notes {
                        unwritten |= self.body.blocks[block].mend_notes(index, asm, writes);
                    }
                }
                has_gaps |= self[(block, index)].is_removed();
            }
            if has_gaps {
                self.body.blocks[block].compact();
                self.body.is_untidy |= self.blocks[block].items.is_empty();
            }
        }
        if !unwritten.is_empty() {
            for block in &mut self.body.blocks {
                block.forget_inherited(unwritten);
            }
        }
    }

    /// Counts a rewrite at `at`, and remarks on it.
    pub fn note(&mut self, at: At, what: &'static str) {
        self.context.count(what);
        self.context.remark(self.body[at].origin, || what.to_owned());
    }

    /// A new item with the source line of the one at `at`, and its memory operands if both access memory.
    pub fn item_like(&self, at: At, asm: Asm) -> Item {
        assert!(asm.is_encodable(), "there is no instruction {asm:?}");
        let (model, encoding) = (&self[at], asm.encode(self.device()));
        let parts = (encoding.opcode, encoding.operands());
        Item {
            asm,
            effects: Effects::defined(self.function, &self.abi, asm, parts, model.effects.is_barrier),
            bytes: TABLES.desc(encoding.opcode).size() as u16,
            is_new: true,
            is_unique: false,
            ..*model
        }
    }

    /// A call of a helper that changes `writes` alone, or a jump to one, with the line of the item at `at`.
    ///
    /// `listed` is what a jump returns, or what a call saves.
    pub fn helper_like(&mut self, at: At, asm: Asm, [listed, writes]: [Regs; 2], flags: InstFlags) -> Item {
        // Not all that the helper reads is listed, and nothing after these passes needs liveness.
        self.function.properties -= Properties::TRACKS_LIVENESS;
        let writes = writes - (Regs::BYTES - self.abi.registers);
        Item {
            effects: Effects::of_helper(writes),
            listed: listed.0 as u32,
            flags,
            ..self.item_like(at, asm)
        }
    }

    fn put(&mut self, at: At, asm: Asm) {
        if asm == Asm::Removed {
            self.remove(at);
        } else if asm != self[at].asm {
            self.change().blocks[at.0].items[at.1] = self.item_like(at, asm);
        }
    }

    fn remove(&mut self, (block, index): At) {
        let item = &mut self.change().blocks[block].items[index];
        (item.asm, item.effects, item.bytes) = (Asm::Removed, Effects::default(), 0);
    }

    /// Replaces items of one block, all or none, and counts that as `what`.
    ///
    /// It refuses to change a fixed item, to drop a volatile access, and to widen a timed window.
    pub fn rewrite(&mut self, what: &'static str, changes: &[(At, Asm)]) -> bool {
        let Some(&(site @ (block, _), _)) = changes.first() else { return false };
        let is_allowed = |&(at, new): &(At, Asm)| {
            debug_assert!(at.0 == block && !self[at].is_removed());
            let old = &self[at];
            let keeps_access =
                old.asm.location().is_none() || !old.effects.is_barrier || new.location().is_some();
            let in_window = changes.iter().filter(|&&(other, _)| self[other].window == old.window);
            let delay = in_window.map(|&(other, new)| new.cycles() - self[other].asm.cycles());
            (!old.is_fixed || new == Asm::Removed)
                && keeps_access
                && (old.window == 0 || delay.sum::<i32>() <= 0)
        };
        if changes.iter().all(|&(at, new)| self[at].asm == new) || !changes.iter().all(is_allowed) {
            return false;
        }
        self.note(site, what);
        let indices = changes.iter().map(|&((_, index), _)| index);
        let (first, last) =
            indices.fold((site.1, site.1), |(first, last), index| (first.min(index), last.max(index)));
        let written = |body: &Body| changes.iter().map(|&(at, _)| body[at].effects.writes).collect::<Regs>();
        let (old, written_before) = (self[(block, last)].asm, written(self));
        for &(at, asm) in changes.iter() {
            self.put(at, asm);
        }
        self.update_liveness(block, first..last + 1);
        if !self.blocks[block].notes.is_empty() {
            let (written, live) = (written(self), self[(block, last)].live);
            let edited = &mut self.body.blocks[block];
            // Y is the frame's base even while it is moved to a far slot.
            edited.forget_between(first, last, (written_before | written) - pair(Y));
            edited.mend_notes(
                last,
                if changes.len() == 1 { old } else { Asm::Other },
                written_before - written - live,
            );
        }
        true
    }

    /// Works out what is live between the items in `range`.
    fn update_liveness(&mut self, block: BlockId, range: Range<usize>) {
        let items = &mut self.body.blocks[block].items[range];
        for index in (1..items.len()).rev() {
            items[index - 1].live = items[index].effects.live_before(items[index].live);
        }
    }

    /// Gives values other registers: `new` has each item with its new operands, and `relocate` mends each note.
    pub fn rename(
        &mut self,
        mut new: impl FnMut(At, Asm) -> Asm,
        mut relocate: impl FnMut(BlockId, usize, &mut Note),
    ) {
        for block in self.order.clone() {
            for at in (0..self.blocks[block].items.len()).map(|index| (block, index)) {
                match new(at, self[at].asm) {
                    Asm::Mov(target, source) | Asm::Movw(target, source) if target == source => {
                        self.note(at, "moves removed");
                        self.remove(at);
                    }
                    Asm::Removed => {}
                    asm => self.put(at, asm),
                }
            }
            let notes = self.body.blocks[block].notes.iter_mut();
            for (number, note) in notes.enumerate() {
                relocate(block, number, note);
            }
        }
    }

    /// Puts `items` in the place of those in `range`. If they are more, later positions move.
    ///
    /// It refuses if a timed window runs into the range or out of it.
    pub fn splice(&mut self, block: BlockId, range: Range<usize>, items: &[Item]) -> bool {
        let old = &self.blocks[block].items;
        let enters =
            old.get(range.start).map_or(self.blocks[block].ends_in_window(), |first| first.window != 0);
        if enters || old[range.clone()].last().is_some_and(|last| last.leads_into_window) {
            return false;
        }
        let edited = &mut self.change().blocks[block];
        // Notes come after all that is new, so what the rest of the old items wrote is no longer what they meant.
        for note in edited.notes.iter_mut().filter(|note| note.position > range.start) {
            let rest = edited.items.get(note.position..range.end).unwrap_or_default();
            note.forget(rest.iter().map(|item| item.effects.writes).collect());
            note.position = note.position.max(range.end) + items.len().saturating_sub(range.len());
        }
        for index in range.clone() {
            self.remove((block, index));
        }
        let replaced = range.start..range.end.min(range.start + items.len());
        let untimed = items.iter().map(|&item| Item { window: 0, leads_into_window: false, ..item });
        self.body.blocks[block].items.splice(replaced, untimed);
        true
    }

    /// Moves the item at `at` after the one at index `last`. Those between move up by one.
    ///
    /// It refuses unless the item commutes with all of them.
    pub fn sink(&mut self, at @ (block, index): At, last: usize) -> bool {
        let moved = self[at];
        if !self.blocks[block].items[index + 1..=last]
            .iter()
            .all(|item| item.effects.commutes_with(&moved.effects))
        {
            return false;
        }
        let edited = &mut self.change().blocks[block];
        let live = edited.items[last].live;
        edited.items[index..=last].rotate_left(1);
        edited.items[last].live = live;
        for note in edited.notes.iter_mut().filter(|note| (index + 1..=last).contains(&note.position)) {
            note.position = last + 1;
        }
        self.update_liveness(block, index..last + 1);
        true
    }

    /// The first of `copies`, without its source line unless they all have that.
    pub(super) fn one_for_all(&self, copies: &[At]) -> Item {
        let first = self[copies[0]];
        Item {
            location: first.location.filter(|_| copies.iter().all(|&at| self[at].location == first.location)),
            ..first
        }
    }

    /// Removes `copies`, which are alike, and puts one item for them all before `to`.
    ///
    /// It refuses if any of them is timed, or if `to` is in a timed window.
    pub fn unify(&mut self, copies: &[At], to: At) -> bool {
        let kept = self.one_for_all(copies);
        if copies.iter().any(|&at| self[at].is_timed()) || !self.splice(to.0, to.1..to.1, &[kept]) {
            return false;
        }
        for &at @ (block, index) in copies {
            debug_assert!(block != to.0);
            self.remove(at);
            // What is said after a copy that moves on would come too early.
            if self.blocks[block].successors().any(|successor| successor == to.0) {
                self.body.blocks[block].forget_between(index, usize::MAX, kept.effects.writes);
            }
        }
        true
    }

    /// Moves the timed windows that run from `starts` to the ends of their blocks, and are alike, to the empty block `to`.
    pub fn unify_windows(&mut self, starts: &[At], to: BlockId) {
        loop {
            let firsts = starts.iter().map(|&start| self.items_from(start).next().map(|(at, _)| at));
            let Some(copies) = firsts.collect::<Option<Vec<At>>>() else { return };
            let kept = self.one_for_all(&copies);
            self.change().blocks[to].items.push(kept);
            for at @ (block, index) in copies {
                self.remove(at);
                self.body.blocks[block].forget_between(index, usize::MAX, kept.effects.writes);
            }
        }
    }

    /// Adds copies of `items` to the end of `block`, in place of code that control no longer passes through.
    pub fn append(&mut self, block: BlockId, items: &[Item]) {
        debug_assert!(self.blocks[block].test().is_none() && items.iter().all(|item| !item.is_unique));
        self.change().blocks[block].items.extend(items);
    }

    /// Records that the prologue pushes `bytes` more, or fewer. Y stays as far from each variable as it was.
    pub fn grow_frame(&mut self, bytes: i64) {
        if let Some(size) = self.function.frame_info("stackSize").filter(|_| bytes != 0) {
            // LLVM does not count all that a handler pushes.
            let bytes = bytes.max(-size);
            let adjustment = self.function.frame_info("offsetAdjustment").unwrap_or(0);
            self.function.set_frame_info("stackSize", size + bytes);
            self.function.set_frame_info("offsetAdjustment", adjustment - bytes);
        }
    }

    /// Removes the items at `positions`, whose work is done elsewhere.
    pub fn remove_all(&mut self, what: &'static str, positions: impl IntoIterator<Item = At>) -> bool {
        let changes: SmallVec<[(At, Asm); 4]> = positions.into_iter().map(|at| (at, Asm::Removed)).collect();
        self.rewrite(what, &changes)
    }
}
