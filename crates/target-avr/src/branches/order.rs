//! Orders blocks for size: as few jumps as possible, and as few branches out of range.
//!
//! This is hill climbing from the order that LLVM chose. For each exit that costs bytes it tries to move
//! the target, or the source, with the blocks that they fall into.

use std::ops::Range;

use mi_core::ir::Block;
use mi_core::pass::Context;
use smallvec::SmallVec;

use super::code::{in_loops, index};
use super::graph::{Exit, Graph};
use super::range::{BRANCH_RANGE, block_bytes};
use crate::analysis::is_skip;

/// The most orders that are tried, which keeps the time linear in the size of the function.
const TRIALS: usize = 400;
/// What a jump costs. One more in a loop breaks ties for speed.
const JUMP: i64 = 8;

#[derive(Clone, Copy)]
struct Node {
    bytes: i64,
    exit: Exit,
    /// A skip has no range to speak of.
    skips: bool,
    in_loop: bool,
}

struct Search {
    /// By block id.
    nodes: Vec<Node>,
    /// By block id: the offset in the order that was priced last.
    starts: Vec<i64>,
}

pub fn run(graph: &mut Graph<'_>, context: &mut Context<'_>) {
    let mut order = graph.blocks();
    if order.len() < 3 {
        return;
    }
    let (function, looping) = (&*graph.function, in_loops(graph.function));
    let blank = Node { bytes: 0, exit: Exit::Leave, skips: false, in_loop: false };
    let mut search = Search { nodes: vec![blank; looping.len()], starts: vec![0; looping.len()] };
    for &block in &order {
        search.nodes[index(block)] = Node {
            bytes: block_bytes(function, block),
            exit: graph.exit(block),
            skips: graph.test(block).is_some_and(|test| is_skip(function, test)),
            in_loop: looping[index(block)],
        };
    }

    let (mut best, mut trials, mut improved) = (search.price(&order), TRIALS, true);
    let mut trial = order.clone();
    while std::mem::take(&mut improved) {
        for source in 0..order.len() {
            if trials == 0 || search.exit_price(&order, source) == 0 {
                continue;
            }
            for (run, to) in search.moves(&order, source).into_iter().take(trials) {
                trials -= 1;
                trial.copy_from_slice(&order);
                match to < run.start {
                    true => trial[to..run.end].rotate_right(run.len()),
                    false => trial[run.start..to].rotate_left(run.len()),
                }
                let price = search.price(&trial);
                if price < best {
                    (best, improved) = (price, true);
                    order.copy_from_slice(&trial);
                    context.count("runs of blocks moved");
                    break;
                }
            }
            search.price(&order);
        }
    }
    order.windows(2).for_each(|pair| graph.function.move_block_after(pair[1], pair[0]));
}

impl Search {
    fn falls_through(&self, order: &[Block], position: usize) -> bool {
        let next = order.get(position + 1).copied();
        match self.nodes[index(order[position])].exit {
            Exit::Leave => false,
            Exit::Goto(target) => next == Some(target),
            Exit::Branch { taken, other } => next == Some(taken) || next == Some(other),
        }
    }

    fn price(&mut self, order: &[Block]) -> i64 {
        let mut offset = 0;
        for (position, &block) in order.iter().enumerate() {
            let node = self.nodes[index(block)];
            self.starts[index(block)] = offset;
            offset +=
                node.bytes + 2 * i64::from(node.exit != Exit::Leave && !self.falls_through(order, position));
        }
        (0..order.len()).map(|position| self.exit_price(order, position)).sum()
    }

    fn exit_price(&self, order: &[Block], position: usize) -> i64 {
        let (block, next) = (order[position], order.get(position + 1).copied());
        let node = self.nodes[index(block)];
        let end = self.starts[index(block)] + node.bytes;
        let is_far = |to: Block| !node.skips && !BRANCH_RANGE.contains(&(self.starts[index(to)] - end));
        let jumps = match node.exit {
            Exit::Leave => 0,
            Exit::Goto(target) => (next != Some(target)).into(),
            Exit::Branch { taken, other } if next == Some(other) => is_far(taken).into(),
            Exit::Branch { taken, other } if next == Some(taken) => is_far(other).into(),
            Exit::Branch { taken, other } => 1 + i64::from(is_far(taken) && is_far(other)),
        };
        jumps * (JUMP + i64::from(node.in_loop))
    }

    /// The blocks around `position` that fall into each other.
    fn chain(&self, order: &[Block], position: usize) -> Range<usize> {
        let start =
            (0..position).rfind(|&before| !self.falls_through(order, before)).map_or(0, |gap| gap + 1);
        let last = (position..order.len()).find(|&last| !self.falls_through(order, last));
        start..last.map_or(order.len(), |last| last + 1)
    }

    /// Runs of blocks, each with the position in front of which it might go.
    fn moves(&self, order: &[Block], source: usize) -> SmallVec<[(Range<usize>, usize); 16]> {
        let (own, mut moves) = (self.chain(order, source), SmallVec::<[(Range<usize>, usize); 16]>::new());
        for target in self.nodes[index(order[source])].exit.targets() {
            let Some(at) = order.iter().position(|&block| block == target).filter(|&at| at != source + 1)
            else {
                continue;
            };
            let theirs = self.chain(order, at);
            if own.end == source + 1 {
                moves.extend([(at..theirs.end, source + 1), (at..at + 1, source + 1), (own.clone(), at)]);
                moves.push((source..source + 1, at));
            } else {
                moves.extend([
                    (theirs.clone(), own.end),
                    (theirs.clone(), own.start),
                    (at..theirs.end, source + 1),
                ]);
                moves.extend([(own.clone(), theirs.start), (own.clone(), theirs.end)]);
            }
        }
        // The entry stays first.
        moves.retain(|(run, to)| run.start > 0 && *to > 0 && !(run.start..=run.end).contains(to));
        moves.dedup();
        moves
    }
}
