//! The loops of a function, reducible or not. A loop is the blocks that lead to an edge that goes back in
//! reverse postorder.

use crate::body::{Block, BlockId, Body};
use crate::isa::{Asm, Regs};

/// What is known of each block.
pub struct Loops {
    depths: Vec<u8>,
    /// The positions in reverse postorder.
    ranks: Vec<usize>,
    /// For a block that an edge leads back to: what may be written on the way from it back to itself.
    pub rewritten: Vec<Option<Regs>>,
}

impl Loops {
    pub fn new(body: &Body) -> Self {
        let count = body.blocks.len();
        let mut loops = Self { depths: vec![0; count], ranks: Vec::new(), rewritten: vec![None; count] };
        let mut ranks = vec![0; count];
        for (rank, &block) in body.order.iter().enumerate() {
            ranks[block] = rank;
        }
        let (mut written, mut seen_for, mut pending) =
            (vec![None; count], vec![None; count], Vec::<BlockId>::new());
        for &header in &body.order {
            pending.extend(
                body.blocks[header].predecessors.iter().filter(|&&from| ranks[from] >= ranks[header]),
            );
            while let Some(block) = pending.pop() {
                let (rewritten, current) =
                    (loops.rewritten[header].get_or_insert_default(), &body.blocks[block]);
                if ranks[block] < ranks[header] {
                    // The loop has a second entry, on which anything may have happened.
                    *rewritten = Regs::ALL;
                } else if seen_for[block].replace(header) != Some(header) {
                    *rewritten |= *written[block]
                        .get_or_insert_with(|| current.code().map(|item| item.effects.writes).collect());
                    loops.depths[block] = loops.depths[block].saturating_add(1);
                    pending.extend(current.predecessors.iter().filter(|_| block != header));
                }
            }
        }
        Self { ranks, ..loops }
    }

    /// Whether an edge from `from` to `to` closes a loop.
    pub fn leads_back(&self, from: BlockId, to: BlockId) -> bool {
        self.ranks[from] >= self.ranks[to]
    }

    /// By block: whether a few more cycles there would be felt, as it is on a way round a loop that has no call.
    pub fn tight_blocks(&self, body: &Body) -> Vec<bool> {
        let has_call = |block: &Block| block.items.iter().any(|item| matches!(item.asm, Asm::Call(_)));
        let has_call: Vec<bool> = body.blocks.iter().map(has_call).collect();
        let (mut is_tight, mut leads_to) = (vec![false; has_call.len()], vec![None; has_call.len()]);
        for &header in body.order.iter().filter(|&&header| self.rewritten[header].is_some()) {
            // Backwards from the header, and then forwards through what that has found.
            let mut pending = body.blocks[header].predecessors.to_vec();
            while let Some(block) = pending.pop() {
                if self.leads_back(block, header)
                    && !has_call[block]
                    && leads_to[block].replace(header) != Some(header)
                {
                    pending.extend(&body.blocks[block].predecessors);
                }
            }
            pending.push(header);
            while let Some(block) = pending.pop() {
                if leads_to[block].take_if(|reached| *reached == header).is_some() {
                    is_tight[block] = true;
                    pending.extend(body.blocks[block].successors());
                }
            }
        }
        is_tight
    }

    /// How many loops `block` is in. One that is newer than the analysis is in none.
    pub fn depth(&self, block: BlockId) -> u8 {
        self.depths.get(block).copied().unwrap_or(0)
    }
}
