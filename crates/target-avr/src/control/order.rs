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

/// An order of the blocks, with what follows from it.
struct Search {
    /// By block.
    nodes: Vec<BlockShape>,
    order: Vec<BlockId>,
    /// By block: its position in the order, its offset, and the price of its exit.
    positions: Vec<usize>,
    starts: Vec<i64>,
    prices: Vec<i64>,
}

/// The order with the two runs between `borders` exchanged. The default exchanges nothing.
#[derive(Default)]
struct Exchange {
    borders: [usize; 3],
    /// The bytes by which the blocks move: those before the first run, in it, in the second and after that.
    shifts: [i64; 4],
}

impl Exchange {
    /// Where the block that comes to `position` is now.
    fn source(&self, position: usize) -> usize {
        let [start, middle, end] = self.borders;
        match position + (middle - start) {
            _ if !(start..end).contains(&position) => position,
            source if source < end => source,
            source => source - (end - start),
        }
    }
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
    let cycles = cycle_prices(editor);
    let nodes = editor.blocks.iter().enumerate().map(|(block, current)| BlockShape {
        bytes: i64::from(current.padding) + current.bytes(),
        exit: current.exit,
        skips: current.test().is_some_and(|test| test.asm.is_skip()),
        cycles: cycles[block],
        timed: None,
    });
    let count = editor.blocks.len();
    let mut search = Search {
        nodes: nodes.collect(),
        order: editor.layout().collect(),
        positions: vec![0; count],
        starts: vec![0; count],
        prices: vec![0; count],
    };
    search.place();
    for block in editor.layout().filter(|&block| editor.blocks[block].ends_in_window()) {
        search.nodes[block].timed = Some((editor.blocks[block].next, search.jumps(search.positions[block])));
    }
    // For size, branches in range count most, and the source's order has more of those.
    if editor.goal == Goal::Speed {
        search.try_chains();
    }
    editor.context.add("runs of blocks moved", search.climb());
    editor.lay_out(&search.order);
}

impl Search {
    /// Works out what follows from a new order.
    fn place(&mut self) {
        let mut offset = 0;
        for (position, &block) in self.order.iter().enumerate() {
            (self.positions[block], self.starts[block]) = (position, offset);
            offset += self.size(block, self.order.get(position + 1).copied());
        }
        for position in 0..self.order.len() {
            self.prices[self.order[position]] = self.exit_price(&Exchange::default(), position);
        }
    }

    fn price(&self) -> i64 {
        self.order.iter().map(|&block| self.prices[block]).sum()
    }

    /// The bytes of `block` before `next`, if all its branches are in range.
    fn size(&self, block: BlockId, next: Option<BlockId>) -> i64 {
        let BlockShape { bytes, exit, .. } = self.nodes[block];
        bytes + 2 * i64::from(exit != Exit::Leave && !next.is_some_and(|next| exit.leads_to(next)))
    }

    /// Whether the block at the position `from` would fall into the one at `to`.
    fn joins(&self, from: usize, to: usize) -> bool {
        self.order.get(to).is_some_and(|&to| self.nodes[self.order[from]].exit.leads_to(to))
    }

    /// Makes moves while they pay, and tells how many.
    fn climb(&mut self) -> u64 {
        // `settled` counts the exits in a row for which no move pays.
        let (mut trials, mut moved, mut settled) = (TRIALS, 0, 0);
        for source in (0..self.order.len()).cycle() {
            if trials == 0 || settled == self.order.len() {
                break;
            }
            settled += 1;
            if self.jumps(source) == 0 {
                continue;
            }
            for (run, to) in self.moves(source).into_iter().take(trials) {
                trials -= 1;
                let borders @ [start, middle, end] =
                    if to < run.start { [to, run.start, run.end] } else { [run.start, run.end, to] };
                if self.added_price(&self.exchange(borders)) < 0 {
                    self.order[start..end].rotate_left(middle - start);
                    self.place();
                    (settled, moved) = (0, moved + 1);
                    break;
                }
            }
        }
        moved
    }

    /// Takes the order of [`Self::chains`] if that is cheaper.
    fn try_chains(&mut self) {
        let (old_price, chains) = (self.price(), self.chains());
        let old = std::mem::replace(&mut self.order, chains);
        self.place();
        if self.price() >= old_price {
            self.order = old;
            self.place();
        }
    }

    /// The order of Pettis and Hansen: the edges that run most often, in turn, join blocks into chains.
    /// The chains, and edges that are alike, keep their turns in the present order.
    fn chains(&self) -> Vec<BlockId> {
        let order = &self.order;
        // Each with its price, and whether it is a fall-through now.
        let mut edges: Vec<(BlockId, BlockId, i64, bool)> = Vec::new();
        for (position, &from) in order.iter().enumerate() {
            let node = &self.nodes[from];
            for (to, cycles) in node.exit.targets().into_iter().zip(node.cycles) {
                edges.push((from, to, cycles, order.get(position + 1) == Some(&to)));
            }
        }
        edges.sort_by_key(|&(_, _, cycles, falls)| Reverse((cycles, falls)));
        // For a block at one end of its chain: the block at the other end.
        let mut other_end = Vec::from_iter(0..self.nodes.len());
        let (mut next, mut is_first) = (vec![None; self.nodes.len()], vec![true; self.nodes.len()]);
        for (from, to, ..) in edges {
            if next[from].is_none() && is_first[to] && to != 0 && other_end[from] != to {
                (next[from], is_first[to]) = (Some(to), false);
                let (first, last) = (other_end[from], other_end[to]);
                (other_end[first], other_end[last]) = (last, first);
            }
        }
        let firsts = order.iter().filter(|&&block| is_first[block]);
        firsts.flat_map(|&first| std::iter::successors(Some(first), |&block| next[block])).collect()
    }

    fn exchange(&self, borders @ [start, middle, end]: [usize; 3]) -> Exchange {
        let offset = |position: usize| self.starts[self.order[position]];
        // Where the block before the position `border` ends, if the one at `next` follows it.
        let end_before = |border: usize, next: usize| {
            offset(border - 1) + self.size(self.order[border - 1], self.order.get(next).copied())
        };
        let second = end_before(start, middle) - offset(middle);
        let first = end_before(end, start) + second - offset(start);
        let rest = end_before(middle, end) + first - end_before(end, end);
        Exchange { borders, shifts: [0, first, second, rest] }
    }

    /// The offset of `block` after `exchange`.
    fn start(&self, exchange: &Exchange, block: BlockId) -> i64 {
        let part = exchange.borders.iter().filter(|&&border| border <= self.positions[block]).count();
        self.starts[block] + exchange.shifts[part]
    }

    /// How much more the order costs after `exchange`.
    ///
    /// Only exits near its seams count: a branch from further off stays within its run, or is out of range in both orders.
    fn added_price(&self, exchange: &Exchange) -> i64 {
        // A jump at the seam may come or go.
        const NEAR: i64 = 4 - *BRANCH_RANGE.start();
        let block = |position: usize| self.order[exchange.source(position)];
        let end = |position: usize| self.start(exchange, block(position)) + self.nodes[block(position)].bytes;
        let change = |position: usize| self.exit_price(exchange, position) - self.prices[block(position)];
        let ([first, middle, last], mut sum, mut done) = (exchange.borders, 0, 0);
        for seam in [first, first + last - middle, last] {
            let offset = end(seam - 1);
            sum += (done..seam)
                .rev()
                .take_while(|&before| end(before) >= offset - NEAR)
                .map(change)
                .sum::<i64>();
            done = done.max(seam);
            while done < self.order.len() && end(done) <= offset + NEAR {
                sum += change(done);
                done += 1;
            }
        }
        debug_assert_eq!(sum, (0..self.order.len()).map(change).sum());
        sum
    }

    /// The jumps that the exit at `position` needs.
    fn jumps(&self, position: usize) -> i64 {
        self.exit_costs(&Exchange::default(), self.order[position], self.order.get(position + 1).copied()).0
    }

    /// The jumps that an exit needs, and the cycles that it takes to each target beyond those of falling through.
    #[inline(always)]
    fn exit_costs(&self, exchange: &Exchange, block: BlockId, next: Option<BlockId>) -> (i64, [i64; 2]) {
        let node = &self.nodes[block];
        let end = self.start(exchange, block) + node.bytes;
        let is_far = |to: BlockId| !node.skips && !BRANCH_RANGE.contains(&(self.start(exchange, to) - end));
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

    #[inline(always)]
    fn exit_price(&self, exchange: &Exchange, position: usize) -> i64 {
        let block = self.order[exchange.source(position)];
        let (node, next) = (&self.nodes[block], self.order.get(exchange.source(position + 1)).copied());
        let (jumps, [first, second]) = self.exit_costs(exchange, block, next);
        if node.timed.is_some_and(|(follower, most)| next != follower || jumps > most) {
            FORBIDDEN
        } else {
            jumps * JUMP + first * node.cycles[0] + second * node.cycles[1]
        }
    }

    /// The blocks around `position` that fall into each other.
    fn chain(&self, position: usize) -> Range<usize> {
        let is_last = |&position: &usize| !self.joins(position, position + 1);
        let start = (0..position).rfind(is_last).map_or(0, |gap| gap + 1);
        start..(position..self.order.len()).find(is_last).map_or(self.order.len(), |last| last + 1)
    }

    /// Runs of blocks, each with the position before which it might go.
    fn moves(&self, source: usize) -> SmallVec<[(Range<usize>, usize); 16]> {
        let (ours, mut moves) = (self.chain(source), SmallVec::<[(Range<usize>, usize); 16]>::new());
        for target in self.nodes[self.order[source]].exit.targets() {
            let at = self.positions[target];
            if at == source + 1 {
                continue;
            }
            let theirs = self.chain(at);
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
        let joins = |from: usize, to: usize| usize::from(self.joins(from, to));
        moves.retain(|&mut (Range { start, end }, to)| {
            joins(start - 1, end) + joins(to - 1, start) + joins(end - 1, to)
                >= joins(start - 1, start) + joins(end - 1, end) + joins(to - 1, to)
        });
        moves
    }
}
