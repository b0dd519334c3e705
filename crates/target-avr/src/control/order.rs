//! Orders blocks: as few jumps and branches out of range as possible, and fewest where it counts.
//!
//! This is hill climbing from the source's order or, for speed, from chains of the likeliest edges. For each exit that
//! needs a jump it tries to move the target, or the source, with the blocks that they fall into.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use crate::body::{BlockId, Body, Editor, Exit, Goal};
use crate::frequency;
use crate::isa::BRANCH_RANGE;

/// The most orders that are tried, which keeps the time linear in the size of the function.
const TRIALS: usize = 400;
/// What the word of a jump costs.
const JUMP: i64 = 1024;
/// The price of an order that could widen a timed window, which no gain makes up for.
const FORBIDDEN: i64 = 1 << 44;

#[derive(Clone, Copy)]
struct BlockShape {
    bytes: i64,
    exit: Exit,
    /// A skip has no range to speak of.
    skips: bool,
    /// What a cycle costs on the way to each target of the exit.
    cycles: [i64; 2],
    /// If a timed window goes on past its end: the block after it and the jumps of its exit, as they were.
    timed: Option<(Option<BlockId>, i64)>,
}

struct Search {
    /// By block.
    nodes: Vec<BlockShape>,
    /// By block: the offset in the order that was placed last.
    starts: Vec<i64>,
    /// By block: the price of its exit in the order that was adopted last.
    prices: Vec<i64>,
}

/// By block: what a cycle costs on the way to each target of its exit.
fn cycle_prices(body: &Body) -> Vec<[i64; 2]> {
    let edges = |to: BlockId| {
        body.blocks[to].predecessors.iter().map(|&from| (from, body.blocks[from].chance_of(to))).collect()
    };
    let incoming: Vec<Vec<(BlockId, f32)>> = (0..body.blocks.len()).map(edges).collect();
    let frequencies = frequency::estimate(&incoming, &body.order);
    // What a cycle is worth in words, and the most that it can be worth in a loop.
    let (worth, most) = match body.goal {
        Goal::Speed => (2.0, 1e4),
        Goal::Size => (0.01, 0.2),
        Goal::MinSize => (0.001, 0.02),
    };
    let price = |block: BlockId, side: usize| {
        let current = &body.blocks[block];
        let chance = current.exit.targets().get(side).map_or(0.0, |&to| current.chance_of(to));
        ((frequencies[block] * worth).min(most) * chance * JUMP as f32) as i64
    };
    (0..body.blocks.len()).map(|block| [price(block, 0), price(block, 1)]).collect()
}

pub fn run(editor: &mut Editor) {
    if editor.walk().len() < 3 {
        return;
    }
    let mut order: Vec<BlockId> = editor.layout().collect();
    let cycles = cycle_prices(editor);
    let nodes = editor.blocks.iter().enumerate().map(|(block, current)| BlockShape {
        bytes: i64::from(current.padding) + current.bytes(),
        exit: current.exit,
        skips: current.test().is_some_and(|test| test.asm.is_skip()),
        cycles: cycles[block],
        timed: None,
    });
    let zeros = vec![0; editor.blocks.len()];
    let mut search = Search { nodes: nodes.collect(), starts: zeros.clone(), prices: zeros };
    search.place(&order);
    for (position, &block) in
        order.iter().enumerate().filter(|&(_, &block)| editor.blocks[block].ends_in_window())
    {
        search.nodes[block].timed = Some((editor.blocks[block].next, search.exit_costs(&order, position).0));
    }

    // For size, branches in range count most, and the source's order has more of those.
    if editor.goal == Goal::Speed
        && let chained = search.chains(&order)
        && search.price(&chained) < search.price(&order)
    {
        order = chained;
    }
    search.place(&order);
    search.adopt(&order);
    let (mut trials, mut improved) = (TRIALS, true);
    let (mut trial, mut starts) = (order.clone(), search.starts.clone());
    while std::mem::take(&mut improved) {
        for source in 0..order.len() {
            if trials == 0 || search.exit_costs(&order, source).0 == 0 {
                continue;
            }
            for (run, to) in search.moves(&order, source).into_iter().take(trials) {
                trials -= 1;
                trial.copy_from_slice(&order);
                let (start, end) = (run.start.min(to), run.end.max(to));
                let first_part = if to < run.start { run.start - to } else { run.len() };
                trial[start..end].rotate_left(first_part);
                search.place(&trial);
                if search.added_price(&trial, [start, end - first_part, end]) < 0 {
                    improved = true;
                    search.adopt(&trial);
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

    fn place(&mut self, order: &[BlockId]) {
        let mut offset = 0;
        for (position, &block) in order.iter().enumerate() {
            let node = &self.nodes[block];
            self.starts[block] = offset;
            offset +=
                node.bytes + 2 * i64::from(node.exit != Exit::Leave && !self.falls_through(order, position));
        }
    }

    fn price(&mut self, order: &[BlockId]) -> i64 {
        self.place(order);
        (0..order.len()).map(|position| self.exit_price(order, position)).sum()
    }

    /// The order of Pettis and Hansen: the edges that run most often, in turn, join blocks into chains.
    /// The chains, and edges that are alike, keep their turns in `order`.
    fn chains(&self, order: &[BlockId]) -> Vec<BlockId> {
        let mut edges: Vec<(Reverse<(i64, bool)>, BlockId, BlockId)> = Vec::new();
        for (position, &from) in order.iter().enumerate() {
            let node = &self.nodes[from];
            for (to, cycles) in node.exit.targets().into_iter().zip(node.cycles) {
                edges.push((Reverse((cycles, order.get(position + 1) == Some(&to))), from, to));
            }
        }
        edges.sort_by_key(|&(rank, ..)| rank);
        // For a block at one end of its chain: the block at the other end.
        let mut other_end = Vec::from_iter(0..self.nodes.len());
        let (mut next, mut is_first) = (vec![None; self.nodes.len()], vec![true; self.nodes.len()]);
        for (_, from, to) in edges {
            if next[from].is_none() && is_first[to] && to != 0 && other_end[from] != to {
                (next[from], is_first[to]) = (Some(to), false);
                let (first, last) = (other_end[from], other_end[to]);
                (other_end[first], other_end[last]) = (last, first);
            }
        }
        let firsts = order.iter().filter(|&&block| is_first[block]);
        firsts.flat_map(|&first| std::iter::successors(Some(first), |&block| next[block])).collect()
    }

    /// Makes the placed `order` the one that others are compared with.
    fn adopt(&mut self, order: &[BlockId]) {
        for (position, &block) in order.iter().enumerate() {
            self.prices[block] = self.exit_price(order, position);
        }
    }

    /// How much more the placed `order` costs than the adopted one, whose runs it joins anew before the positions `seams`.
    ///
    /// Only exits near those count: a branch from further off stays within its run, or is out of range in both orders.
    fn added_price(&self, order: &[BlockId], seams: [usize; 3]) -> i64 {
        // A jump at the seam may come or go.
        const NEAR: i64 = 4 - *BRANCH_RANGE.start();
        let end = |block: BlockId| self.starts[block] + self.nodes[block].bytes;
        let change = |position: usize| self.exit_price(order, position) - self.prices[order[position]];
        let (mut sum, mut done) = (0, 0);
        for seam in seams {
            let offset = end(order[seam - 1]);
            let first = order.partition_point(|&block| end(block) < offset - NEAR).max(done);
            done = order.partition_point(|&block| end(block) <= offset + NEAR);
            sum += (first..done).map(change).sum::<i64>();
        }
        debug_assert_eq!(sum, (0..order.len()).map(change).sum());
        sum
    }

    /// The jumps that an exit needs, and the cycles that it takes to each target beyond those of falling through.
    #[inline]
    fn exit_costs(&self, order: &[BlockId], position: usize) -> (i64, [i64; 2]) {
        let (block, next) = (order[position], order.get(position + 1).copied());
        let node = &self.nodes[block];
        let end = self.starts[block] + node.bytes;
        let is_far = |to: BlockId| !node.skips && !BRANCH_RANGE.contains(&(self.starts[to] - end));
        // A skip over a jump takes as long as a branch over one.
        let is_slow = |to: BlockId| node.skips || is_far(to);
        match node.exit {
            Exit::Leave | Exit::Indirect { next: None } => (0, [0, 0]),
            Exit::Goto(target) | Exit::Indirect { next: Some(target) } if next == Some(target) => (0, [0, 0]),
            Exit::Goto(_) | Exit::Indirect { .. } => (1, [2, 0]),
            Exit::Branch { taken, other } if next == Some(other) => {
                (is_far(taken).into(), if is_slow(taken) { [2, 1] } else { [1, 0] })
            }
            Exit::Branch { taken, other } if next == Some(taken) => {
                (is_far(other).into(), if is_slow(other) { [1, 2] } else { [0, 1] })
            }
            Exit::Branch { taken, .. } if !is_slow(taken) => (1, [1, 2]),
            Exit::Branch { other, .. } if !is_slow(other) => (1, [2, 1]),
            Exit::Branch { .. } => (if node.skips { 1 } else { 2 }, [2, 3]),
        }
    }

    #[inline]
    fn exit_price(&self, order: &[BlockId], position: usize) -> i64 {
        let (node, next) = (&self.nodes[order[position]], order.get(position + 1).copied());
        let (jumps, [first, second]) = self.exit_costs(order, position);
        if node.timed.is_some_and(|(follower, most)| next != follower || jumps > most) {
            FORBIDDEN
        } else {
            jumps * JUMP + first * node.cycles[0] + second * node.cycles[1]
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
        let (ours, mut moves) = (self.chain(order, source), SmallVec::<[(Range<usize>, usize); 16]>::new());
        for target in self.nodes[order[source]].exit.targets() {
            let Some(at) = order.iter().position(|&block| block == target).filter(|&at| at != source + 1)
            else {
                continue;
            };
            let theirs = self.chain(order, at);
            if ours.end == source + 1 {
                moves.extend([(at..theirs.end, source + 1), (at..at + 1, source + 1), (ours.clone(), at)]);
                moves.push((source..source + 1, at));
            } else {
                moves.extend([
                    (theirs.clone(), ours.end),
                    (theirs.clone(), ours.start),
                    (at..theirs.end, source + 1),
                ]);
                moves.extend([(ours.clone(), theirs.start), (ours.clone(), theirs.end)]);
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
