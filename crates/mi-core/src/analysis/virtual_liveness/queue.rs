//! The blocks whose predecessors have yet to hear of more live registers.

use std::hint::select_unpredictable;
use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::ir::{Block, Function};

/// A set of blocks that gives up the last in the layout first, so that registers travel together.
pub struct Queue {
    layout: Vec<Block>,
    /// Each block's place in the layout.
    positions: Vec<u32>,
    /// A bit for each position.
    words: Vec<u64>,
    /// The words outside this range are empty.
    bounds: Range<usize>,
}

impl Queue {
    const NO_WORDS: Range<usize> = Range { start: usize::MAX, end: 0 };

    pub fn new(function: &Function) -> Self {
        let (mut layout, mut positions) =
            (Vec::with_capacity(function.block_limit()), vec![0; function.block_limit()]);
        for block in function.blocks() {
            positions[block.index()] = layout.len() as u32;
            layout.push(block);
        }
        Self { words: vec![0; layout.len().div_ceil(64)], bounds: Self::NO_WORDS, layout, positions }
    }

    /// It takes no branch on `wanted`.
    #[inline]
    pub fn push_if(&mut self, wanted: bool, block: Block) {
        let position = self.positions[block.index()] as usize;
        let index = position / 64;
        self.words[index] |= u64::from(wanted) << (position % 64);
        let [start, end] = select_unpredictable(wanted, [index, index + 1], [usize::MAX, 0]);
        self.bounds = self.bounds.start.min(start)..self.bounds.end.max(end);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Block> {
        let Some(index) = self.bounds.clone().rfind(|&index| self.words[index] != 0) else {
            self.bounds = Self::NO_WORDS;
            return None;
        };
        let bit = self.words[index].ilog2() as usize;
        self.words[index] ^= 1 << bit;
        self.bounds.end = index + 1;
        Some(self.layout[64 * index + bit])
    }
}
