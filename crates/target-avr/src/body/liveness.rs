//! Which bytes and flags are still needed, by what instructions do and whatever their operands claim.
//!
//! Callee-saved registers are live wherever the function has not saved them, and so is every register and
//! flag of an interrupt handler: a place that is not live is free to use. What only dead instructions read
//! is not live.

use super::{Block, BlockId};
use crate::isa::Regs;

/// Blocks that liveness flows backwards through.
pub trait Flow {
    fn predecessors(&self, block: usize) -> impl Iterator<Item = usize>;
    /// Takes note that `live` is live at the end of `block`, and gives what is live at its start.
    fn step_back(&mut self, block: usize, live: Regs) -> Regs;
}

/// Steps through the blocks of `order`, which are numbered below `count`, until nothing more becomes live.
pub fn solve(flow: &mut (impl Flow + ?Sized), order: &[usize], count: usize) {
    let mut ends = vec![(Regs::ALWAYS_LIVE, true); count];
    let mut is_pending = true;
    while std::mem::take(&mut is_pending) {
        for &block in order.iter().rev() {
            if std::mem::take(&mut ends[block].1) {
                let live = flow.step_back(block, ends[block].0);
                for from in flow.predecessors(block) {
                    if !ends[from].0.contains(live) {
                        (ends[from], is_pending) = ((ends[from].0 | live, true), true);
                    }
                }
            }
        }
    }
}

impl Flow for [Block] {
    fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        self[block].predecessors.iter().copied()
    }

    fn step_back(&mut self, block: usize, mut live: Regs) -> Regs {
        self[block].live_out = live;
        for item in self[block].items.iter_mut().rev() {
            item.live = live;
            if live.intersects(item.effects.writes) || !item.effects.is_pure() {
                live = item.effects.live_before(live);
            }
        }
        self[block].live_in = live;
        live
    }
}

/// Marks what is live at the borders of blocks and after each item.
pub fn mark_liveness(blocks: &mut [Block], order: &[BlockId]) {
    solve(blocks, order, blocks.len());
}
