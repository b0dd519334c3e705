//! Natural loops and their nesting. A cycle with two ways in is not a loop.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use super::Dominators;
use crate::ir::{Block, Function};

/// A natural loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// Its run of `Loops::blocks`, which holds the runs of the loops inside it.
    blocks: Range<usize>,
}

/// The loops of a function.
#[derive(Clone, Default)]
pub struct Loops {
    /// Inner loops come before the loops around them.
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
    blocks: Vec<Block>,
}

impl Loops {
    /// The loops of `function`.
    pub fn new(function: &Function, dominators: &Dominators) -> Self {
        let mut found = Self::default();
        found.innermost.resize(function.block_limit());
        // Each loop's outermost known ancestor, with paths halved as they are followed.
        let mut roots: Vec<Loop> = Vec::new();
        let mut work: Vec<Block> = Vec::with_capacity(32);
        for &header in dominators.order().iter().rev() {
            let reachable = |block: Block| {
                function.predecessors(block).iter().filter(|&&from| dominators.is_reachable(from))
            };
            work.extend(reachable(header).filter(|&&latch| dominators.dominates(header, latch)));
            if work.is_empty() {
                continue;
            }
            let current = found.loops.push(LoopData { header, parent: None, depth: 1, blocks: 0..0 });
            roots.push(current);
            found.innermost[header] = Some(current);
            while let Some(block) = work.pop() {
                let Some(mut inner) = found.innermost[block] else {
                    found.innermost[block] = Some(current);
                    work.extend(reachable(block));
                    continue;
                };
                while roots[inner.index()] != inner {
                    roots[inner.index()] = roots[roots[inner.index()].index()];
                    inner = roots[inner.index()];
                }
                if inner != current {
                    (found.loops[inner].parent, roots[inner.index()]) = (Some(current), current);
                    work.extend(reachable(found.loops[inner].header));
                }
            }
        }
        if !found.loops.is_empty() {
            found.gather_blocks(&dominators.postorder);
        }
        found
    }

    fn gather_blocks(&mut self, order: &[Block]) {
        let mut sizes: SecondaryMap<Loop, usize> = SecondaryMap::new();
        for id in order.iter().filter_map(|&block| self.innermost[block]) {
            sizes[id] += 1;
        }
        for (id, data) in self.loops.iter() {
            if let Some(parent) = data.parent {
                sizes[parent] += sizes[id];
            }
        }
        let (mut next_free, mut total): (SecondaryMap<Loop, usize>, usize) = (SecondaryMap::new(), 0);
        self.blocks = order.to_vec();
        for &block in order.iter().rev() {
            let Some(id) = self.innermost[block] else { continue };
            if block == self.header(id) {
                let parent = self.parent(id);
                let free = parent.map_or(&mut total, |parent| &mut next_free[parent]);
                let start = std::mem::replace(free, *free + sizes[id]);
                next_free[id] = start;
                self.loops[id].blocks = start..start + sizes[id];
                self.loops[id].depth += parent.map_or(0, |parent| self.depth(parent));
            }
            self.blocks[next_free[id]] = block;
            next_free[id] += 1;
        }
        self.blocks.truncate(total);
    }

    /// All loops, each before the loops inside it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys().rev()
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn of(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The block through which the loop is entered.
    pub fn header(&self, id: Loop) -> Block {
        self.loops[id].header
    }

    /// The loop around it.
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id].parent
    }

    /// How many loops hold its header: 1 for an outermost loop.
    pub fn depth(&self, id: Loop) -> u32 {
        self.loops[id].depth
    }

    /// Its blocks, those of inner loops included, with the header first.
    pub fn blocks(&self, id: Loop) -> &[Block] {
        &self.blocks[self.loops[id].blocks.clone()]
    }

    /// Whether `block` is in the loop or in one inside it.
    #[inline]
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        self.of(block).is_some_and(|inner| self.loops[id].blocks.contains(&self.loops[inner].blocks.start))
    }

    /// The block that branches back to the header, if only one does.
    pub fn latch(&self, function: &Function, id: Loop) -> Option<Block> {
        self.only_predecessor(function, id, true)
    }

    /// The block outside the loop that leads to the header, if only one does.
    pub fn entering_block(&self, function: &Function, id: Loop) -> Option<Block> {
        self.only_predecessor(function, id, false)
    }

    fn only_predecessor(&self, function: &Function, id: Loop, inside: bool) -> Option<Block> {
        let predecessors = function.predecessors(self.header(id)).iter().copied();
        let mut wanted = predecessors.filter(|&block| self.contains(id, block) == inside);
        wanted.next().filter(|&first| wanted.all(|other| other == first))
    }
}
