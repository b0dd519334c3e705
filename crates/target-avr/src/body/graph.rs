//! Edits of the control flow.

use smallvec::SmallVec;

use super::{At, Block, BlockId, Body, Editor, Exit};
use crate::isa::Asm;

impl Body {
    /// Enters `block` among the predecessors of its successors.
    pub(super) fn link(&mut self, block: BlockId) {
        for successor in self.blocks[block].successors().collect::<SmallVec<[BlockId; 2]>>() {
            let predecessors = &mut self.blocks[successor].predecessors;
            if predecessors.last() != Some(&block) {
                predecessors.push(block);
            }
        }
    }

    fn unlink(&mut self, block: BlockId) {
        for successor in self.blocks[block].successors().collect::<SmallVec<[BlockId; 2]>>() {
            self.blocks[successor].predecessors.retain(|from| *from != block);
        }
    }

    fn set_exit(&mut self, block: BlockId, exit: Exit) {
        self.unlink(block);
        let current = &mut self.blocks[block];
        current.exit = match exit {
            // A test that decides nothing goes, unless it reads a port.
            Exit::Branch { taken, other } if taken == other => {
                current.items.pop_if(|test| !test.effects.is_barrier).map_or(exit, |_| Exit::Goto(taken))
            }
            _ => exit,
        };
        if !matches!(exit, Exit::Indirect { .. }) {
            current.labels.clear();
        }
        self.link(block);
    }

    fn redirect(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        let map = |target: BlockId| if target == old { new } else { target };
        let exit = match self.blocks[block].exit {
            Exit::Leave => Exit::Leave,
            Exit::Goto(target) => Exit::Goto(map(target)),
            Exit::Branch { taken, other } => Exit::Branch { taken: map(taken), other: map(other) },
            Exit::Indirect { next } => Exit::Indirect { next: next.map(map) },
        };
        self.set_exit(block, exit);
    }

    /// Sends the predecessors of `block` on to its successor, if it does nothing.
    fn bypass_if_empty(&mut self, block: BlockId) {
        let current = &self.blocks[block];
        if let Exit::Goto(target) = current.exit
            && target != block
            && !current.is_pinned
            && current.code().next().is_none()
        {
            if self.only_predecessor(target).is_some() {
                let notes = std::mem::take(&mut self.blocks[block].notes);
                self.blocks[target].notes.splice(..0, notes.into_iter().map(|note| note.at(0)));
            }
            for from in self.blocks[block].predecessors.clone() {
                self.redirect(from, block, target);
            }
            self.set_exit(block, Exit::Leave);
        }
    }

    /// Bypasses empty blocks, removes unreachable ones, joins each block with an only successor, and finds
    /// the [order](Self::order).
    pub(super) fn tidy(&mut self) {
        self.is_untidy = false;
        self.remove_unreachable();
        for block in self.layout().collect::<Vec<_>>().into_iter().rev() {
            if matches!(self.blocks[block].exit, Exit::Branch { taken, other } if taken == other) {
                self.set_exit(block, self.blocks[block].exit);
            }
            self.bypass_if_empty(block);
        }
        for block in self.layout().collect::<Vec<_>>() {
            while let Exit::Goto(next) = self.blocks[block].exit
                && self.only_predecessor(next).is_some()
            {
                self.unlink(next);
                let emptied = Block { next: self.blocks[next].next, ..Block::default() };
                let Block { items, notes, exit, labels, likelihood, .. } =
                    std::mem::replace(&mut self.blocks[next], emptied);
                let current = &mut self.blocks[block];
                current.notes.extend(notes.into_iter().map(|note| note.moved_on(current.items.len())));
                current.items.extend(items);
                (current.exit, current.labels, current.likelihood) = (exit, labels, likelihood);
                self.link(block);
            }
        }
        self.remove_unreachable();
    }

    fn remove_unreachable(&mut self) {
        let mut is_reached = vec![false; self.blocks.len()];
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        let mut path = Vec::new();
        for root in self.layout().filter(|&block| self.blocks[block].is_pinned) {
            let mut entered = Some(root).filter(|&root| !is_reached[root]);
            while entered.is_some() || !path.is_empty() {
                if let Some(block) = entered {
                    is_reached[block] = true;
                    path.push((block, self.blocks[block].successors()));
                }
                entered = path.last_mut().and_then(|(_, rest)| rest.find(|&next| !is_reached[next]));
                order.extend(path.pop_if(|_| entered.is_none()).map(|(block, _)| block));
            }
        }
        drop(path);
        order.reverse();
        self.order = order;
        let mut last = 0;
        while let Some(block) = self.blocks[last].next {
            if is_reached[block] {
                last = block;
            } else {
                self.unlink(block);
                self.blocks[last].next = std::mem::take(&mut self.blocks[block]).next;
            }
        }
    }

    /// Whether a skip at the end of `block` can reach `taken` by skipping all of `other`.
    pub fn skips_over(&self, block: BlockId, other: BlockId, taken: BlockId) -> bool {
        // Some of the oldest cores go wrong if an interrupt meets the skip of a two-word instruction.
        let longest = if self.device().has_movw() { 4 } else { 2 };
        // simavr skips two words for these, and firmware is tested there.
        let looks_long = |asm: Asm| matches!(asm, Asm::Adiw(_, amount) if amount.unsigned_abs() % 16 >= 12);
        let skipped = &self.blocks[other];
        self.blocks[block].next == Some(other)
            && skipped.next == Some(taken)
            && [Exit::Goto(taken), Exit::Leave].contains(&skipped.exit)
            && skipped.padding + self.blocks[taken].padding == 0
            && skipped.lone_item().is_some_and(|item| {
                item.asm != Asm::Assembly && !looks_long(item.asm) && (2..=longest).contains(&item.bytes)
            })
    }
}

impl Editor<'_, '_> {
    fn rewire(&mut self) -> &mut Body {
        let body = self.change();
        body.is_untidy = true;
        body
    }

    /// Adds an empty block that goes to `target`, and lays it out after `previous`.
    pub fn add_block(&mut self, previous: BlockId, target: BlockId) -> BlockId {
        let body = self.rewire();
        let (block, live) = (body.blocks.len(), body.blocks[target].live_in);
        let next = body.blocks[previous].next.replace(block);
        body.blocks.push(Block { next, live_in: live, live_out: live, ..Block::default() });
        body.set_exit(block, Exit::Goto(target));
        block
    }

    /// Removes the last item of `block`, which made its exit, and gives it an `exit` that needs none.
    pub fn replace_ending(&mut self, block: BlockId, exit: Exit) {
        debug_assert!(matches!(exit, Exit::Goto(_) | Exit::Leave) && !self[self.end(block)].is_removed());
        let body = self.rewire();
        body.blocks[block].items.pop();
        body.set_exit(block, exit);
    }

    /// Records that `block`, which ends in a jump out of the function now, goes nowhere.
    pub fn leave(&mut self, block: BlockId) {
        debug_assert!(self.blocks[block].code().next_back().is_some_and(|last| last.asm.is_exit()));
        self.rewire().set_exit(block, Exit::Leave);
    }

    /// Gives `blocks`, whose last items and exits are alike, one block for those, after the first of them.
    pub fn share_ending(&mut self, blocks: &[BlockId]) {
        let copies: Vec<At> = blocks.iter().map(|&block| self.end(block)).collect();
        debug_assert!(copies.iter().all(|&at| !self[at].is_timed()));
        let (last, Block { exit, likelihood, .. }) = (self.one_for_all(&copies), &self.blocks[blocks[0]]);
        let (exit, likelihood, shared) = (*exit, *likelihood, self.add_block(blocks[0], blocks[0]));
        for &block in blocks.iter() {
            self.replace_ending(block, Exit::Goto(shared));
        }
        let body = self.rewire();
        (body.blocks[shared].items, body.blocks[shared].likelihood) = (vec![last], likelihood);
        body.set_exit(shared, exit);
    }

    /// Sends control to `new` where `block` sent it to `old`.
    pub fn redirect(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        debug_assert!(!self.blocks[block].labels.contains(&old));
        self.rewire().redirect(block, old, new);
    }

    /// Sends the predecessors of `block` on to its successor, if it does nothing.
    pub fn bypass_if_empty(&mut self, block: BlockId) {
        self.rewire().bypass_if_empty(block);
    }

    /// Records that the test of `block` has been replaced by one with the opposite outcome.
    pub fn swap_targets(&mut self, block: BlockId) {
        let current = &mut self.change().blocks[block];
        if let Exit::Branch { taken, other } = &mut current.exit {
            std::mem::swap(taken, other);
            current.likelihood = current.likelihood.map(super::write::complement);
        }
    }

    /// Lays the blocks out in `layout`, which starts with the entry.
    pub fn lay_out(&mut self, layout: &[BlockId]) {
        debug_assert!(layout[0] == 0 && layout.len() == self.layout().count());
        let body = self.change();
        for (position, &block) in layout.iter().enumerate() {
            body.blocks[block].next = layout.get(position + 1).copied();
        }
    }
}
