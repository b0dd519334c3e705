//! Which blocks of a function are in a loop.

use std::collections::HashSet;

use crate::bridge::ir::{Block, Value};

pub fn successors(block: Block<'_>) -> impl Iterator<Item = Block<'_>> {
    block.terminator().operands().filter_map(Value::as_block)
}

/// Whether control can leave `block` and come back to it.
pub fn is_in_loop(block: Block<'_>) -> bool {
    let (mut seen, mut work) = (HashSet::new(), successors(block).collect::<Vec<_>>());
    while let Some(next) = work.pop() {
        if next == block {
            return true;
        }
        work.extend(seen.insert(next).then(|| successors(next)).into_iter().flatten());
    }
    false
}
