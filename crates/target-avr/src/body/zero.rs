//! Where the zero register is zero. A multiplication overwrites it, and an interrupt finds anything in it.
//!
//! Only `clr` counts: a product that is known to be zero may turn out not to be needed.

use super::{Block, BlockId};
use crate::isa::{Abi, Asm};

/// Sets [`has_zero`](crate::body::Item::has_zero) on each item.
pub fn mark_zero(blocks: &mut [Block], order: &[BlockId], abi: &Abi) {
    let mut on_entry = vec![true; blocks.len()];
    on_entry[0] = !abi.is_handler;
    let mut pending: Vec<BlockId> = order.iter().rev().copied().collect();
    while let Some(block) = pending.pop() {
        let mut has_zero = on_entry[block];
        for item in &mut blocks[block].items {
            item.has_zero = has_zero;
            if item.effects.writes.has(abi.zero) {
                has_zero = matches!(item.asm, Asm::Clr(_));
            }
        }
        if !has_zero {
            pending.extend(blocks[block].successors().filter(|&next| std::mem::take(&mut on_entry[next])));
        }
    }
}
