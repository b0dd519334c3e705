//! The loops of a function, reducible or not. A loop is the blocks that lead to an edge that goes back in
//! reverse postorder.

use crate::body::{BlockId, Body};
use crate::isa::Places;

/// What is known of each block.
pub struct Loops {
    depths: Vec<u8>,
    /// For a block that an edge leads back to: what may be written on the way from it back to itself.
    pub rewritten: Vec<Option<Places>>,
}

impl Loops {
    pub fn new(body: &Body) -> Self {
        let count = body.blocks.len();
        let mut loops = Self { depths: vec![0; count], rewritten: vec![None; count] };
        let mut ranks = vec![0; count];
        body.order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        let (mut written, mut seen_for, mut pending) =
            (vec![None; count], vec![None; count], Vec::<BlockId>::new());
        for &header in &body.order {
            pending.extend(
                body.blocks[header].predecessors.iter().filter(|&&from| ranks[from] >= ranks[header]),
            );
            while let Some(block) = pending.pop() {
                let (rewritten, own) = (loops.rewritten[header].get_or_insert_default(), &body.blocks[block]);
                if ranks[block] < ranks[header] {
                    // The loop has a second entry, on which anything may have happened.
                    *rewritten = Places::ALL;
                } else if seen_for[block].replace(header) != Some(header) {
                    *rewritten |= *written[block]
                        .get_or_insert_with(|| own.code().map(|item| item.effects.writes).collect());
                    loops.depths[block] = loops.depths[block].saturating_add(1);
                    pending.extend(own.predecessors.iter().filter(|_| block != header));
                }
            }
        }
        loops
    }

    /// How many loops `block` is in. One that is newer than the analysis is in none.
    pub fn depth(&self, block: BlockId) -> u8 {
        self.depths.get(block).copied().unwrap_or(0)
    }
}
