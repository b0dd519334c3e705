//! Orders blocks for size: as few jumps as possible, and as few branches out of range.
//!
//! This is hill climbing from the order that LLVM chose. For each exit that costs bytes it tries to move
//! the target, or the source, with the blocks that they fall into.

use std::ops::Range;

use smallvec::SmallVec;

use crate::analysis::Loops;
use crate::body::{BlockId, Editor, Exit};
use crate::isa::BRANCH_RANGE;

/// The most orders that are tried, which keeps the time linear in the size of the function.
const TRIALS: usize = 400;
/// What a jump costs. One more in a loop breaks ties for speed.
const JUMP: i64 = 8;
/// The price of an order that could widen a timed window, which no gain makes up for.
const FORBIDDEN: i64 = 1 << 32;

#[derive(Clone, Copy)]
struct Node {
    bytes: i64,
    exit: Exit,
    /// A skip has no range to speak of.
    skips: bool,
    in_loop: bool,
    /// If a timed window goes on past its end: the block after it and the price of its exit, as they were.
    timed: Option<(Option<BlockId>, i64)>,
}

struct Search {
    /// By block.
    nodes: Vec<Node>,
    /// By block: the offset in the order that was priced last.
    starts: Vec<i64>,
}

pub fn run(editor: &mut Editor) {
    if editor.walk().len() < 3 {
        return;
    }
    let (loops, mut order) = (Loops::new(editor), editor.layout().collect::<Vec<_>>());
    let nodes = editor.blocks.iter().enumerate().map(|(block, own)| Node {
        bytes: i64::from(own.padding) + own.bytes(),
        exit: own.exit,
        skips: own.test().is_some_and(|test| test.asm.is_skip()),
        in_loop: loops.depth(block) > 0,
        timed: None,
    });
    let mut search = Search { nodes: nodes.collect(), starts: vec![0; editor.blocks.len()] };
    search.price(&order);
    for (position, &block) in
        order.iter().enumerate().filter(|&(_, &block)| editor.blocks[block].ends_in_window())
    {
        search.nodes[block].timed = Some((editor.blocks[block].next, search.exit_price(&order, position)));
    }

    let (mut best, mut trials, mut improved) = (search.price(&order), TRIALS, true);
    let (mut trial, mut starts) = (order.clone(), search.starts.clone());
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
                    starts.copy_from_slice(&search.starts);
                    editor.context.count("runs of blocks moved");
                    break;
                }
            }
            search.starts.copy_from_slice(&starts);
        }
    }
    editor.lay_out(&order);
}

impl Search {
    fn falls_through(&self, order: &[BlockId], position: usize) -> bool {
        let next = order.get(position + 1).copied();
        next.is_some_and(|next| self.nodes[order[position]].exit.leads_to(next))
    }

    fn price(&mut self, order: &[BlockId]) -> i64 {
        let mut offset = 0;
        for (position, &block) in order.iter().enumerate() {
            let node = self.nodes[block];
            self.starts[block] = offset;
            offset +=
                node.bytes + 2 * i64::from(node.exit != Exit::Leave && !self.falls_through(order, position));
        }
        (0..order.len()).map(|position| self.exit_price(order, position)).sum()
    }

    #[inline]
    fn exit_price(&self, order: &[BlockId], position: usize) -> i64 {
        let (block, next) = (order[position], order.get(position + 1).copied());
        let node = self.nodes[block];
        let end = self.starts[block] + node.bytes;
        let is_far = |to: BlockId| !node.skips && !BRANCH_RANGE.contains(&(self.starts[to] - end));
        let jumps = match node.exit {
            Exit::Leave | Exit::Indirect { next: None } => 0,
            Exit::Goto(target) | Exit::Indirect { next: Some(target) } => (next != Some(target)).into(),
            Exit::Branch { taken, other } if next == Some(other) => is_far(taken).into(),
            Exit::Branch { taken, other } if next == Some(taken) => is_far(other).into(),
            Exit::Branch { taken, other } => 1 + i64::from(is_far(taken) && is_far(other)),
        };
        let price = jumps * (JUMP + i64::from(node.in_loop));
        if node.timed.is_some_and(|(follower, most)| next != follower || price > most) {
            FORBIDDEN
        } else {
            price
        }
    }

    /// The blocks around `position` that fall into each other.
    fn chain(&self, order: &[BlockId], position: usize) -> Range<usize> {
        let start =
            (0..position).rfind(|&before| !self.falls_through(order, before)).map_or(0, |gap| gap + 1);
        let last = (position..order.len()).find(|&last| !self.falls_through(order, last));
        start..last.map_or(order.len(), |last| last + 1)
    }

    /// Runs of blocks, each with the position before which it might go.
    fn moves(&self, order: &[BlockId], source: usize) -> SmallVec<[(Range<usize>, usize); 16]> {
        let (own, mut moves) = (self.chain(order, source), SmallVec::<[(Range<usize>, usize); 16]>::new());
        for target in self.nodes[order[source]].exit.targets() {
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
        // Few moves that add a jump make up for it in range, and pricing them would take most of the time.
        let joins = |from: usize, to: usize| {
            usize::from(order.get(to).is_some_and(|&to| self.nodes[order[from]].exit.leads_to(to)))
        };
        moves.retain(|&mut (Range { start, end }, to)| {
            joins(start - 1, end) + joins(to - 1, start) + joins(end - 1, to)
                >= joins(start - 1, start) + joins(end - 1, end) + joins(to - 1, to)
        });
        moves
    }
}
