//! Depth-first orders of the blocks that the entry reaches. Successors are taken in list order.

use cranelift_entity::EntityRef;

use crate::ir::{Block, Function};

pub(super) enum Visit {
    Enter { block: Block, parent: Option<Block> },
    Leave(Block),
}

pub(super) fn depth_first(function: &Function, mut visit: impl FnMut(Visit)) {
    let Some(entry) = function.entry() else { return };
    let mut seen = vec![false; function.block_limit()];
    let mut stack = Vec::with_capacity(function.block_limit());
    stack.push((entry, function.successors(entry)));
    seen[entry.index()] = true;
    visit(Visit::Enter { block: entry, parent: None });
    while let Some((block, successors)) = stack.last_mut() {
        let block = *block;
        if let Some(next) =
            successors.find(|&successor| !std::mem::replace(&mut seen[successor.index()], true))
        {
            visit(Visit::Enter { block: next, parent: Some(block) });
            stack.push((next, function.successors(next)));
        } else {
            visit(Visit::Leave(block));
            stack.pop();
        }
    }
}

/// The reachable blocks, each before those that are first reached through it.
pub fn preorder(function: &Function) -> Vec<Block> {
    let mut order = Vec::with_capacity(function.block_limit());
    depth_first(function, |visit| {
        if let Visit::Enter { block, .. } = visit {
            order.push(block);
        }
    });
    order
}

/// The reachable blocks, each after its successors unless the edge closes a cycle.
pub fn postorder(function: &Function) -> Vec<Block> {
    let mut order = Vec::with_capacity(function.block_limit());
    depth_first(function, |visit| {
        if let Visit::Leave(block) = visit {
            order.push(block);
        }
    });
    order
}
