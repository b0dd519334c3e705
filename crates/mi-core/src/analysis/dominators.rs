//! The dominator tree, by the Semi-NCA algorithm of Georgiadis and Tarjan.
//!
//! Work is done on depth-first numbers, without recursion, so deep graphs need no deep stack.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::order::{Visit, depth_first};
use crate::ir::{Block, Function, Inst};

#[derive(Clone, Default)]
struct Node {
    parent: Option<Block>,
    /// The positions of the block and its descendants in a preorder of the tree; empty if unreachable.
    span: Range<u32>,
}

/// Which blocks lie on every path from the entry to another.
#[derive(Clone)]
pub struct Dominators {
    nodes: SecondaryMap<Block, Node>,
    order: Vec<Block>,
    /// The [`postorder`](super::postorder) of the search that found the tree.
    pub(super) postorder: Vec<Block>,
}

impl Dominators {
    /// The dominators of `function`.
    pub fn new(function: &Function) -> Self {
        let mut number: Vec<Option<u32>> = vec![None; function.block_limit()];
        let [mut order, mut postorder] = [(); 2].map(|()| Vec::<Block>::with_capacity(number.len()));
        let mut parents: Vec<usize> = Vec::with_capacity(number.len());
        depth_first(function, |visit| match visit {
            Visit::Enter { block, parent } => {
                number[block.index()] = Some(order.len() as u32);
                parents.push(parent.and_then(|parent| number[parent.index()]).unwrap_or(0) as usize);
                order.push(block);
            }
            Visit::Leave(block) => postorder.push(block),
        });
        let number = &number;
        let predecessors = |node: usize| {
            function
                .predecessors(order[node])
                .iter()
                .filter_map(|&block| Some(number[block.index()]? as usize))
        };
        let parents = immediate_dominators(parents, predecessors);

        let mut sizes: Vec<u32> = vec![1; order.len()];
        for node in (1..order.len()).rev() {
            sizes[parents[node]] += sizes[node];
        }
        let mut nodes: SecondaryMap<Block, Node> = SecondaryMap::new();
        nodes.resize(function.block_limit());
        let mut next_free: Vec<u32> = vec![0; order.len()];
        for (node, &block) in order.iter().enumerate() {
            let start = next_free[parents[node]];
            next_free[parents[node]] += sizes[node];
            next_free[node] = start + 1;
            nodes[block] =
                Node { parent: (node > 0).then(|| order[parents[node]]), span: start..start + sizes[node] };
        }
        Self { nodes, order, postorder }
    }

    /// The reachable blocks, each after all of its dominators.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Whether the entry reaches `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        !self.nodes[block].span.is_empty()
    }

    /// The nearest other block that dominates `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// Whether every path from the entry to `second` passes `first`. A block dominates itself, and
    /// every block dominates an unreachable one.
    #[inline]
    pub fn dominates(&self, first: Block, second: Block) -> bool {
        !self.is_reachable(second) || self.nodes[first].span.contains(&self.nodes[second].span.start)
    }

    /// The same for instructions. Within one block this takes time in proportion to their distance.
    pub fn inst_dominates(&self, function: &Function, first: Inst, second: Inst) -> bool {
        let blocks = (function.block_of(first), function.block_of(second));
        if blocks.0 != blocks.1 {
            return self.dominates(blocks.0, blocks.1);
        }
        let (mut from_first, mut from_second) = (Some(first), Some(second));
        while from_first != Some(second) && from_second.is_some() {
            if from_first.is_none() || from_second == Some(first) {
                return false;
            }
            from_first = from_first.and_then(|inst| function.next_inst(inst));
            from_second = from_second.and_then(|inst| function.next_inst(inst));
        }
        true
    }
}

/// Turns the parents of the depth-first tree into those of the dominator tree.
fn immediate_dominators<I: Iterator<Item = usize>>(
    mut parents: Vec<usize>,
    predecessors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let count = parents.len();
    let mut semi: Vec<usize> = (0..count).collect();
    // The least semidominator on the compressed path from a node up to its `ancestors` entry.
    let mut least = semi.clone();
    let mut ancestors = parents.clone();
    let mut path: Vec<usize> = Vec::new();
    for node in (1..count).rev() {
        for predecessor in predecessors(node) {
            let mut top = predecessor;
            while top > node && ancestors[top] > node {
                path.push(top);
                top = ancestors[top];
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[ancestors[below]]);
                ancestors[below] = ancestors[top];
            }
            semi[node] = semi[node].min(least[predecessor]);
        }
        least[node] = semi[node];
    }
    for node in 1..count {
        while parents[node] > semi[node] {
            parents[node] = parents[parents[node]];
        }
    }
    parents
}
