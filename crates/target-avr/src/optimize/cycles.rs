//! The loops of a function, reducible or not.

use super::code::Run;
use crate::semantics::Places;

/// What is known of each block, by its position.
pub struct Cycles {
    /// How many loops it is in.
    pub depth: Vec<u8>,
    /// What may be written on the way from it back to itself, if an edge leads back to it.
    pub rewritten: Vec<Option<Places>>,
}

impl Cycles {
    /// `writes` gives what a block may change.
    pub fn new(blocks: &[Run], writes: impl Fn(&Run) -> Places) -> Self {
        let mut cycles = Self { depth: vec![0; blocks.len()], rewritten: vec![None; blocks.len()] };
        let (mut written, mut seen_for) = (vec![None; blocks.len()], vec![usize::MAX; blocks.len()]);
        let mut pending = Vec::new();
        for (header, run) in blocks.iter().enumerate() {
            pending.extend(run.predecessors.iter().copied().filter(|&from| from >= header));
            while let Some(block) = pending.pop() {
                let rewritten = cycles.rewritten[header].get_or_insert_default();
                if block < header {
                    // The loop has a second entry, on which anything may have happened.
                    *rewritten = !Places::NONE;
                } else if std::mem::replace(&mut seen_for[block], header) != header {
                    *rewritten |= *written[block].get_or_insert_with(|| writes(&blocks[block]));
                    cycles.depth[block] = cycles.depth[block].saturating_add(1);
                    pending.extend(blocks[block].predecessors.iter().filter(|_| block != header));
                }
            }
        }
        cycles
    }

    pub fn depths(blocks: &[Run]) -> Vec<u8> {
        Self::new(blocks, |_| Places::NONE).depth
    }
}
