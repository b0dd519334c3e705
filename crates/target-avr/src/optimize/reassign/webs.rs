//! The values of a function, which registers they are in, and where else they could be.
//!
//! A node is one byte's life from a write, or from the start of a block, to its last read in that block.
//! A group is the nodes that can only change registers together: those that flow into one another, those
//! that form a pair, and the ends of a copy that was coalesced. Registers are called colours here.
//!
//! Two nodes may share a colour unless one is written while the other is live. A copy between the two does
//! not count, since it then does nothing.

use std::ops::Range;

use smallvec::SmallVec;

use crate::optimize::asm::{Asm, Byte, Location, byte, number};
use crate::optimize::code::{Code, Item};
use crate::semantics::Places;

pub type Node = u32;
/// A set of colours.
pub type Colours = u64;

const NONE: Node = Node::MAX;
/// The first of two colours that are no registers, where a group waits while others make room for it.
const PARKING: Byte = 32;
/// How many points may be visited for each one that the function has, which keeps the time linear.
const FUEL_PER_POINT: i64 = 200;
/// A group that meets others more often than this is not worth making room for.
const MOST_SEARCHES: usize = 24;

#[derive(Clone, Copy)]
struct Life {
    /// The points at which it is live. There is one at the start of a block, and one behind each item.
    start: u32,
    end: u32,
    colour: Byte,
    is_written: bool,
    /// The node that it is a copy of.
    source: Node,
    /// The union-find link, and the next node in the ring of its group.
    parent: Node,
    next: Node,
    /// The lowest colour that the group's instructions can encode. This and the rest are kept in the root.
    lowest: Byte,
    is_pinned: bool,
    is_paired: bool,
}

impl Life {
    fn points(&self) -> Range<usize> {
        self.start as usize..self.end as usize + 1
    }

    fn work(&self) -> i64 {
        1 + i64::from(self.end - self.start) / 4
    }
}

#[derive(Clone, Copy)]
pub struct Copied {
    pub target: Node,
    pub source: Node,
    pub block: usize,
}

#[derive(Default)]
pub struct Webs {
    /// In the order of their starts.
    nodes: Vec<Life>,
    /// By point: the colours that are live or were just written.
    busy: Vec<Colours>,
    /// By point: the colours that something other than a copy just wrote.
    written: Vec<Colours>,
    /// Each byte that is copied, in the order of the points.
    copies: Vec<Copied>,
    /// By point: the index of the first copy at or behind it.
    first_copy: Vec<u32>,
    /// By point: the first node that starts at or behind it.
    first_node: Vec<Node>,
    /// By point: the nodes of the register operands of the item in front of it.
    operands: Vec<[Node; 2]>,
    usable: Colours,
    /// The moves of the current attempt: a node, and the colour that it had.
    journal: Vec<(Node, Byte)>,
    fuel: i64,
}

impl Webs {
    /// The webs of `code`, which has no dead instructions and fresh liveness.
    pub fn new(code: &Code) -> Self {
        let existing = if code.device().is_reduced() { 0xffff_0000 } else { Places::REGISTERS.0 };
        let mut webs =
            Self { usable: existing & !(byte(code.zero) | byte(code.temporary)).0, ..Self::default() };
        webs.reserve(code);
        let mut borders = Vec::with_capacity(code.blocks.len());
        for (block, run) in code.blocks.iter().enumerate() {
            let mut current = [NONE; 32];
            webs.add_point(run.live_in, [NONE; 2]);
            for colour in run.live_in.registers().map(number) {
                current[usize::from(colour)] = webs.add_node(colour, false, block == 0);
            }
            let entry = current;
            run.items.iter().for_each(|item| webs.add_item(block, item, &mut current));
            for colour in run.live_out.registers().map(number) {
                webs.nodes[current[usize::from(colour)] as usize].end = webs.busy.len() as u32 - 1;
            }
            borders.push((entry, current));
        }
        webs.first_copy.extend([webs.copies.len() as u32; 2]);
        webs.first_node.push(webs.nodes.len() as Node);
        for (run, (_, exit)) in code.blocks.iter().zip(&borders) {
            for &successor in &run.successors {
                for colour in code.blocks[successor].live_in.registers().map(|reg| usize::from(number(reg))) {
                    webs.unite(exit[colour], borders[successor].0[colour]);
                }
            }
        }
        webs.fuel = FUEL_PER_POINT * webs.busy.len() as i64;
        webs
    }

    fn reserve(&mut self, code: &Code) {
        let points = code.blocks.iter().map(|run| 1 + run.items.len()).sum::<usize>() + 2;
        self.nodes.reserve(32 * code.blocks.len() + 4 * points);
        self.busy.reserve(points);
        self.written.reserve(points);
        self.operands.reserve(points);
        self.first_copy.reserve(points);
        self.first_node.reserve(points);
    }

    fn add_point(&mut self, busy: Places, operands: [Node; 2]) {
        self.first_node.push(self.nodes.len() as Node);
        self.busy.push((busy & Places::REGISTERS).0);
        self.written.push(0);
        self.operands.push(operands);
        self.first_copy.push(self.copies.len() as u32);
    }

    fn add_node(&mut self, colour: Byte, is_written: bool, is_pinned: bool) -> Node {
        let (node, start) = (self.nodes.len() as Node, self.busy.len() as u32 - 1);
        let is_pinned = is_pinned || self.usable >> colour & 1 == 0;
        let (source, parent, next) = (NONE, node, node);
        self.nodes.push(Life {
            start,
            end: start,
            colour,
            lowest: 0,
            is_written,
            source,
            parent,
            next,
            is_pinned,
            is_paired: false,
        });
        node
    }

    fn add_item(&mut self, block: usize, item: &Item, current: &mut [Node; 32]) {
        let (reads, writes, is_opaque) =
            (item.effects.reads, item.effects.writes, matches!(item.asm, Asm::Other));
        self.add_point(item.live | writes, [NONE; 2]);
        let point = self.busy.len() - 1;
        for colour in reads.registers().map(number) {
            let node = current[usize::from(colour)];
            self.nodes[node as usize].end = self.nodes[node as usize].end.max(point as u32 - 1);
            if is_opaque {
                let root = self.root(node);
                self.nodes[root as usize].is_pinned = true;
            }
        }
        let before = *current;
        for colour in writes.registers().map(number) {
            current[usize::from(colour)] = self.add_node(colour, true, is_opaque);
        }
        let mut asm = item.asm;
        let repeats_operand = matches!(asm, Asm::Binary(_, left, right) if left == right);
        for (position, operand) in asm.operands().into_iter().enumerate() {
            let Some((&mut low, role)) = operand else { continue };
            let is_written = role.is_written || repeats_operand;
            // `cp r, r` reads nothing.
            if !is_written && !reads.intersects(byte(low)) {
                continue;
            }
            let nodes = if is_written { &*current } else { &before };
            let first = nodes[usize::from(low)];
            for colour in low..=low + Byte::from(role.is_pair) {
                let node = nodes[usize::from(colour)];
                if role.lowest > 0 {
                    let root = self.root(node) as usize;
                    self.nodes[root].lowest = self.nodes[root].lowest.max(role.lowest);
                }
                if is_written && role.is_read && reads.intersects(byte(colour)) {
                    self.unite(node, before[usize::from(colour)]);
                }
                if colour != low {
                    let root = self.unite(first, node);
                    self.nodes[root as usize].is_paired = true;
                }
            }
            self.operands[point][position] = first;
        }
        let (target, source, count) = match asm {
            Asm::Mov(target, source) => (target, source, 1),
            Asm::Movw(target, source) => (target, source, 2),
            // The manual leaves `st Z+, r30` undefined, so the source outlives the write of the pointer.
            Asm::Store(Location::PostIncrement(_) | Location::PreDecrement(_), source) => {
                self.nodes[before[usize::from(source)] as usize].end = point as u32;
                self.busy[point] |= byte(source).0;
                (0, 0, 0)
            }
            _ => (0, 0, 0),
        };
        if count == 0 {
            self.written[point] = (writes & Places::REGISTERS).0;
        }
        for half in 0..count {
            let (target, source) = (current[usize::from(target + half)], before[usize::from(source + half)]);
            self.nodes[target as usize].source = source;
            self.copies.push(Copied { target, source, block });
        }
    }

    pub fn root(&mut self, mut node: Node) -> Node {
        while self.nodes[node as usize].parent != node {
            let above = self.nodes[self.nodes[node as usize].parent as usize].parent;
            self.nodes[node as usize].parent = above;
            node = above;
        }
        node
    }

    fn unite(&mut self, a: Node, b: Node) -> Node {
        let (a, b) = (self.root(a), self.root(b));
        let (root, other) = (a.min(b), a.max(b));
        if root != other {
            let Life { next, lowest, is_pinned, is_paired, .. } = self.nodes[other as usize];
            let kept = &mut self.nodes[root as usize];
            (kept.is_pinned, kept.is_paired) = (kept.is_pinned || is_pinned, kept.is_paired || is_paired);
            kept.lowest = kept.lowest.max(lowest);
            let after_root = std::mem::replace(&mut kept.next, next);
            (self.nodes[other as usize].next, self.nodes[other as usize].parent) = (after_root, root);
        }
        root
    }

    fn group(&self, first: Node) -> impl Iterator<Item = (Node, &Life)> {
        let next = move |&node: &Node| Some(self.nodes[node as usize].next).filter(|&next| next != first);
        std::iter::successors(Some(first), next).map(|node| (node, &self.nodes[node as usize]))
    }

    pub fn copies(&self) -> &[Copied] {
        &self.copies
    }

    pub fn has_fuel(&self) -> bool {
        self.fuel > 0
    }

    pub fn colour(&self, node: Node) -> Byte {
        self.nodes[node as usize].colour
    }

    pub fn nodes(&self) -> Range<Node> {
        0..self.nodes.len() as Node
    }

    /// The colours for `node` that the instructions of its group can encode. A pinned group has none.
    pub fn allowed(&mut self, node: Node) -> Colours {
        let root = self.root(node);
        let Life { lowest, is_pinned, is_paired, .. } = self.nodes[root as usize];
        let fitting = if is_paired { 0x5555_5555 << (self.colour(node) % 2) } else { Colours::MAX };
        if is_pinned { 0 } else { self.usable & fitting & Colours::MAX << lowest }
    }

    /// The allowed colours among `wanted` for `node` that put no node of its group in one that is `taken`.
    fn without(&mut self, node: Node, wanted: Colours, taken: impl Fn(&Self, &Life) -> Colours) -> Colours {
        let (mut colours, mut work, own) = (wanted & self.allowed(node), 0, self.colour(node));
        for (_, life) in self.group(node) {
            if colours == 0 {
                break;
            }
            colours &= !taken(self, life).rotate_left(u32::from(own.wrapping_sub(life.colour)) % 64);
            work += life.work();
        }
        self.fuel -= work;
        colours
    }

    /// The allowed colours among `wanted` in which nothing else is live while the group is.
    pub fn vacant(&mut self, node: Node, wanted: Colours) -> Colours {
        self.without(node, wanted, |webs, life| union(&webs.busy[life.points()]))
    }

    /// The allowed colours among `wanted` in which only equal values are live while the group is.
    pub fn joinable(&mut self, node: Node, wanted: Colours) -> Colours {
        self.without(node, wanted, |webs, life| {
            let (start, end) = (life.start as usize, life.end as usize);
            let mut taken = union(&webs.written[start + 1..=end]);
            for copy in webs.copies_between(start + 1, end) {
                taken |= Colours::from(webs.colour(copy.source) != life.colour) << webs.colour(copy.target);
            }
            if life.is_written {
                let equal = if life.source == NONE { 0 } else { 1 << webs.colour(life.source) };
                taken |= webs.busy[start] & !equal;
            }
            taken
        })
    }

    fn copies_between(&self, first: usize, last: usize) -> &[Copied] {
        &self.copies[self.first_copy[first] as usize..self.first_copy[last + 1] as usize]
    }

    /// A node of each group that is in the way of moving `node` to `colour`, but for the group of `partner`.
    ///
    /// `None` means that there are more than `limit`, that one is pinned, or that the search is long.
    pub fn blockers(
        &mut self,
        node: Node,
        colour: Byte,
        partner: Node,
        limit: usize,
    ) -> Option<SmallVec<[Node; 4]>> {
        let (shift, partner) = (colour.wrapping_sub(self.colour(node)), self.root(partner));
        let (mut found, mut member, mut searches) = (SmallVec::new(), node, 0..MOST_SEARCHES);
        loop {
            let life = self.nodes[member as usize];
            let wanted = life.colour.wrapping_add(shift);
            let mut point = life.start;
            self.fuel -= life.work();
            while let Some(gap) = self.busy[point as usize..life.end as usize + 1]
                .iter()
                .position(|busy| busy >> wanted & 1 != 0)
            {
                searches.next()?;
                point += gap as u32;
                let behind = self.first_node[point as usize + 1] as usize;
                let covers = |other: &Life| other.colour == wanted && other.end >= point;
                let blocker = self.nodes[..behind].iter().rposition(covers)?;
                self.fuel -= (behind - blocker) as i64;
                let root = self.root(blocker as Node);
                if root != partner && !found.contains(&root) {
                    if found.len() == limit || self.nodes[root as usize].is_pinned {
                        return None;
                    }
                    found.push(root);
                }
                point = self.nodes[blocker].end.min(life.end) + 1;
            }
            member = life.next;
            if member == node {
                return Some(found);
            }
        }
    }

    /// Moves the group of `node` so that `node` has `colour`.
    fn paint(&mut self, node: Node, colour: Byte) {
        let shift = colour.wrapping_sub(self.colour(node));
        let mut member = node;
        loop {
            let life = &mut self.nodes[member as usize];
            let old = 1 << life.colour;
            life.colour = life.colour.wrapping_add(shift);
            let new = 1 << life.colour;
            self.busy[life.points()].iter_mut().for_each(|busy| *busy = *busy & !old | new);
            if life.is_written && life.source == NONE {
                let written = &mut self.written[life.start as usize];
                *written = *written & !old | new;
            }
            self.fuel -= life.work();
            member = life.next;
            if member == node {
                break;
            }
        }
    }

    /// Frees the colours of a group, within an attempt that goes on to give it new ones.
    pub fn park(&mut self, node: Node) {
        self.move_to(node, PARKING + self.colour(node) % 2);
    }

    /// Moves a group to a vacant colour, within an attempt.
    pub fn move_to(&mut self, node: Node, colour: Byte) {
        self.journal.push((node, self.colour(node)));
        self.paint(node, colour);
    }

    /// Moves a group to `colour` if it can, and unites it with its copies there. This cannot be undone, so
    /// it comes last in an attempt.
    pub fn try_join(&mut self, node: Node, colour: Byte) -> bool {
        if self.joinable(node, 1 << colour) == 0 {
            return false;
        }
        self.paint(node, colour);
        let nearby = self
            .group(node)
            .flat_map(|(_, life)| self.copies_between(life.start as usize, life.end as usize + 1));
        let idle = nearby.filter(|copy| self.colour(copy.target) == self.colour(copy.source));
        for Copied { target, source, .. } in idle.copied().collect::<SmallVec<[Copied; 8]>>() {
            self.unite(target, source);
        }
        true
    }

    /// Unites the ends of a copy if they have one colour already.
    pub fn join_if_alike(&mut self, target: Node, source: Node) -> bool {
        let is_alike = self.colour(target) == self.colour(source);
        if is_alike {
            self.unite(target, source);
        }
        is_alike
    }

    /// Runs `moves`, and takes them back unless it succeeds.
    pub fn attempt(&mut self, moves: impl FnOnce(&mut Self) -> bool) -> bool {
        self.journal.clear();
        let succeeded = moves(self);
        while let Some((node, colour)) = self.journal.pop().filter(|_| !succeeded) {
            self.paint(node, colour);
        }
        succeeded
    }

    /// Writes the colours into `code`, and removes the copies that do nothing now.
    pub fn apply(&self, code: &mut Code) {
        let mut renamed = Places::NONE;
        code.for_each({
            let mut points = self.operands.iter();
            let mut block = usize::MAX;
            let renamed = &mut renamed;
            move |code, at| {
                // Each block has a point in front of its items, even if it has none.
                let skipped = at.0.wrapping_sub(std::mem::replace(&mut block, at.0));
                let Some(nodes) = points.nth(skipped) else { return };
                let (mut asm, mut is_changed) = (code[at].asm, false);
                for (operand, &node) in
                    asm.operands().into_iter().zip(nodes).filter(|&(_, &node)| node != NONE)
                {
                    if let Some((own, role)) = operand.filter(|(own, _)| **own != self.colour(node)) {
                        let bytes = if role.is_pair { 3 } else { 1 };
                        *renamed |= Places(bytes << *own | bytes << self.colour(node));
                        (*own, is_changed) = (self.colour(node), true);
                    }
                }
                if matches!(asm, Asm::Mov(target, source) | Asm::Movw(target, source) if target == source) {
                    code.note(at, "moves removed");
                    code.remove(at);
                } else if is_changed {
                    code.replace(at, asm);
                }
            }
        });
        code.forget_locations(renamed);
    }
}

fn union(sets: &[Colours]) -> Colours {
    sets.iter().fold(0, |all, set| all | set)
}
