//! The values of a function, which registers they are in, and where else they could be.
//!
//! A node is one byte's live range, from a write, or from the start of a block, to its last read in that block.
//! A group is the nodes that can only change registers together: those that flow into one another, those
//! that form a pair, and the ends of a copy that was coalesced.
//!
//! Two nodes may share a register unless one is written while the other is live. A copy between the two does
//! not count, since it then does nothing.

use std::ops::Range;

use smallvec::SmallVec;

use crate::body::{At, BlockId, Body, Editor, Item, Whereabouts};
use crate::isa::{Asm, Byte, Location, Places, byte};

pub type Node = u32;
/// Some registers, each with its node.
type Holders = SmallVec<[(Byte, Node); 2]>;

const NONE: Node = Node::MAX;
/// The low bytes of pairs.
const EVEN: Places = Places(0x5555_5555);
/// The first of two numbers past the registers, where a group waits while others make room for it.
const PARKING: Byte = 32;
/// How many points may be visited for each one that the function has, which keeps the time linear.
const FUEL_PER_POINT: i64 = 200;
/// A group that meets others more often than this is not worth making room for.
const MOST_SEARCHES: usize = 24;

#[derive(Clone, Copy)]
struct LiveRange {
    /// The points at which it is live. There is one at the start of a block, and one after each item.
    start: u32,
    end: u32,
    register: Byte,
    /// The register that it had at first.
    original: Byte,
    is_written: bool,
    /// The node that it is a copy of.
    source: Node,
    /// The union-find link, and the next node in the ring of its group.
    parent: Node,
    next: Node,
    /// The registers that the group's instructions can encode, which are none if it must stay where it is.
    /// This and the next are kept in the root.
    allowed: Places,
    is_paired: bool,
}

impl LiveRange {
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
    pub block: BlockId,
}

#[derive(Default)]
pub struct Webs {
    /// In the order of their starts.
    nodes: Vec<LiveRange>,
    /// By point: the registers that are live or were just written.
    busy: Vec<Places>,
    /// By point: the registers that something other than a copy just wrote.
    written: Vec<Places>,
    /// Each byte that is copied, in the order of the points.
    copies: Vec<Copied>,
    /// By point: the index of the first copy at or after it.
    first_copy: Vec<u32>,
    /// By point: the first node that starts at or after it.
    first_node: Vec<Node>,
    /// By point: the nodes of the register operands of the item before it.
    operands: Vec<[Node; 2]>,
    /// By block: its first point.
    first_point: Vec<usize>,
    /// By block and note: the node that each register had there last.
    described: Vec<Vec<Holders>>,
    usable: Places,
    /// The moves of the current attempt: a node, and the register that it had.
    journal: Vec<(Node, Byte)>,
    fuel: i64,
}

impl Webs {
    /// The webs of `body`, at the start of a walk.
    pub fn new(body: &Body) -> Self {
        let mut webs = Self {
            usable: body.abi.registers - body.abi.reserved(),
            first_point: vec![0; body.blocks.len()],
            described: vec![Vec::new(); body.blocks.len()],
            ..Self::default()
        };
        let mut borders = vec![[[NONE; 32]; 2]; body.blocks.len()];
        for &block in &body.order {
            let (own, mut current) = (&body.blocks[block], [NONE; 32]);
            webs.first_point[block] = webs.busy.len();
            webs.add_point(own.live_in);
            let is_entry = block == 0 || own.predecessors.is_empty();
            for live in own.live_in.bytes() {
                current[usize::from(live)] = webs.add_node(live, false, is_entry);
            }
            borders[block][0] = current;
            let mut notes = own.notes.iter().peekable();
            for index in 0..=own.items.len() {
                while let Some(note) = notes.next_if(|note| note.position.min(own.items.len()) == index) {
                    let nodes = note.registers().bytes().map(|held| (held, current[usize::from(held)]));
                    webs.described[block].push(nodes.collect());
                }
                own.items.get(index).into_iter().for_each(|item| webs.add_item(block, item, &mut current));
            }
            for live in own.live_out.bytes() {
                webs.nodes[current[usize::from(live)] as usize].end = webs.busy.len() as u32 - 1;
            }
            borders[block][1] = current;
        }
        webs.first_copy.extend([webs.copies.len() as u32; 2]);
        webs.first_node.push(webs.nodes.len() as Node);
        for &block in &body.order {
            for successor in body.blocks[block].successors() {
                for live in body.blocks[successor].live_in.bytes().map(usize::from) {
                    webs.unite(borders[block][1][live], borders[successor][0][live]);
                }
            }
        }
        webs.fuel = FUEL_PER_POINT * webs.busy.len() as i64;
        webs
    }

    fn add_point(&mut self, busy: Places) {
        self.first_node.push(self.nodes.len() as Node);
        self.busy.push(busy & Places::REGISTERS);
        self.written.push(Places::NONE);
        self.operands.push([NONE; 2]);
        self.first_copy.push(self.copies.len() as u32);
    }

    fn add_node(&mut self, register: Byte, is_written: bool, is_pinned: bool) -> Node {
        let (node, start) = (self.nodes.len() as Node, self.busy.len() as u32 - 1);
        let allowed = self.usable.only_if(!is_pinned && self.usable.has(register));
        let (source, parent, next) = (NONE, node, node);
        self.nodes.push(LiveRange {
            start,
            end: start,
            register,
            original: register,
            allowed,
            is_written,
            source,
            parent,
            next,
            is_paired: false,
        });
        node
    }

    fn restrict(&mut self, node: Node, allowed: Places) {
        let root = self.root(node) as usize;
        self.nodes[root].allowed = self.nodes[root].allowed & allowed;
    }

    fn add_item(&mut self, block: BlockId, item: &Item, current: &mut [Node; 32]) {
        let (reads, writes, free) = (item.effects.reads, item.effects.writes, item.free_registers());
        self.add_point(item.live | writes);
        let (point, before) = (self.busy.len() - 1, *current);
        for read in reads.bytes() {
            let node = current[usize::from(read)];
            self.nodes[node as usize].end = self.nodes[node as usize].end.max(point as u32 - 1);
            if !free.has(read) {
                self.restrict(node, Places::NONE);
            }
        }
        for written in writes.bytes() {
            current[usize::from(written)] = self.add_node(written, true, !free.has(written));
        }
        let (mut asm, mut positions) = (item.asm, 0..);
        asm.for_each_register(|&mut low, role| {
            let (position, is_written) =
                (positions.next().unwrap_or(0), role.is_written || item.asm.has_equal_inputs());
            // `cp r, r` reads nothing.
            if !is_written && !reads.has(low) {
                return;
            }
            let nodes = if is_written { &*current } else { &before };
            let first = nodes[usize::from(low)];
            for half in low..=low + Byte::from(role.is_pair) {
                let node = nodes[usize::from(half)];
                if role.allowed != Places::REGISTERS {
                    self.restrict(node, role.allowed);
                }
                if is_written && role.is_read && reads.has(half) {
                    self.unite(node, before[usize::from(half)]);
                }
                if half != low {
                    let root = self.unite(first, node);
                    self.nodes[root as usize].is_paired = true;
                }
            }
            self.operands[point][position] = first;
        });
        let (target, source, count) = match item.asm {
            Asm::Mov(target, source) => (target, source, 1),
            Asm::Movw(target, source) => (target, source, 2),
            // The manual leaves `st Z+, r30` undefined, so the source outlives the write of the pointer.
            Asm::St(Location::PostIncrement(_) | Location::PreDecrement(_), source) => {
                self.nodes[before[usize::from(source)] as usize].end = point as u32;
                self.busy[point] |= byte(source);
                (0, 0, 0)
            }
            _ => (0, 0, 0),
        };
        self.written[point] = (writes & Places::REGISTERS).only_if(count == 0);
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
            let LiveRange { next, allowed, is_paired, .. } = self.nodes[other as usize];
            let kept = &mut self.nodes[root as usize];
            (kept.allowed, kept.is_paired) = (kept.allowed & allowed, kept.is_paired || is_paired);
            let after_root = std::mem::replace(&mut kept.next, next);
            (self.nodes[other as usize].next, self.nodes[other as usize].parent) = (after_root, root);
        }
        root
    }

    fn group(&self, first: Node) -> impl Iterator<Item = (Node, &LiveRange)> {
        let next = move |&node: &Node| Some(self.nodes[node as usize].next).filter(|&next| next != first);
        std::iter::successors(Some(first), next).map(|node| (node, &self.nodes[node as usize]))
    }

    pub fn copies(&self) -> &[Copied] {
        &self.copies
    }

    pub fn has_fuel(&self) -> bool {
        self.fuel > 0
    }

    pub fn register(&self, node: Node) -> Byte {
        self.nodes[node as usize].register
    }

    pub fn nodes(&self) -> Range<Node> {
        0..self.nodes.len() as Node
    }

    /// The registers for `node` that the instructions of its group can encode. A pinned group has none.
    pub fn allowed(&mut self, node: Node) -> Places {
        let root = self.root(node);
        let LiveRange { allowed, is_paired, .. } = self.nodes[root as usize];
        if is_paired { allowed & Places(EVEN.0 << (self.register(node) % 2)) } else { allowed }
    }

    /// The allowed registers among `wanted` for `node` that put no node of its group in one that is `taken`.
    fn without(&mut self, node: Node, wanted: Places, taken: impl Fn(&Self, &LiveRange) -> Places) -> Places {
        let (mut registers, mut work, own) = (wanted & self.allowed(node), 0, self.register(node));
        for (_, range) in self.group(node) {
            if registers.is_empty() {
                break;
            }
            registers -=
                Places(taken(self, range).0.rotate_left(u32::from(own.wrapping_sub(range.register)) % 64));
            work += range.work();
        }
        self.fuel -= work;
        registers
    }

    /// The allowed registers among `wanted` in which nothing else is live while the group is.
    pub fn vacant(&mut self, node: Node, wanted: Places) -> Places {
        self.without(node, wanted, |webs, range| union(&webs.busy[range.points()]))
    }

    /// The allowed registers among `wanted` in which only equal values are live while the group is.
    pub fn joinable(&mut self, node: Node, wanted: Places) -> Places {
        self.without(node, wanted, |webs, range| {
            let (start, end) = (range.start as usize, range.end as usize);
            let mut taken = union(&webs.written[start + 1..=end]);
            for copy in webs.copies_between(start + 1, end) {
                taken |=
                    byte(webs.register(copy.target)).only_if(webs.register(copy.source) != range.register);
            }
            if range.is_written {
                let equal =
                    if range.source == NONE { Places::NONE } else { byte(webs.register(range.source)) };
                taken |= webs.busy[start] - equal;
            }
            taken
        })
    }

    fn copies_between(&self, first: usize, last: usize) -> &[Copied] {
        &self.copies[self.first_copy[first] as usize..self.first_copy[last + 1] as usize]
    }

    /// A node of each group that is in the way of moving `node` to `register`, but for the group of `partner`.
    ///
    /// `None` means that there are more than `limit`, that one is pinned, or that the search is long.
    pub fn blockers(
        &mut self,
        node: Node,
        register: Byte,
        partner: Node,
        limit: usize,
    ) -> Option<SmallVec<[Node; 4]>> {
        let (shift, partner) = (register.wrapping_sub(self.register(node)), self.root(partner));
        let (mut found, mut member, mut searches) = (SmallVec::new(), node, 0..MOST_SEARCHES);
        loop {
            let range = self.nodes[member as usize];
            let wanted = range.register.wrapping_add(shift);
            let mut point = range.start;
            self.fuel -= range.work();
            while let Some(gap) =
                self.busy[point as usize..range.end as usize + 1].iter().position(|busy| busy.has(wanted))
            {
                searches.next()?;
                point += gap as u32;
                let after = self.first_node[point as usize + 1] as usize;
                let covers = |other: &LiveRange| other.register == wanted && other.end >= point;
                let blocker = self.nodes[..after].iter().rposition(covers)?;
                self.fuel -= (after - blocker) as i64;
                let root = self.root(blocker as Node);
                if root != partner && !found.contains(&root) {
                    if found.len() == limit || self.nodes[root as usize].allowed.is_empty() {
                        return None;
                    }
                    found.push(root);
                }
                point = self.nodes[blocker].end.min(range.end) + 1;
            }
            member = range.next;
            if member == node {
                return Some(found);
            }
        }
    }

    /// Moves the group of `node` so that `node` has `register`.
    fn paint(&mut self, node: Node, register: Byte) {
        let shift = register.wrapping_sub(self.register(node));
        let mut member = node;
        loop {
            let range = &mut self.nodes[member as usize];
            let old = byte(range.register);
            range.register = range.register.wrapping_add(shift);
            let new = byte(range.register);
            self.busy[range.points()].iter_mut().for_each(|busy| *busy = (*busy - old) | new);
            if range.is_written && range.source == NONE {
                let written = &mut self.written[range.start as usize];
                *written = (*written - old) | new;
            }
            self.fuel -= range.work();
            member = range.next;
            if member == node {
                break;
            }
        }
    }

    /// Frees the registers of a group, within an attempt that goes on to give it new ones.
    pub fn park(&mut self, node: Node) {
        self.move_to(node, PARKING + self.register(node) % 2);
    }

    /// Moves a group to a vacant register, within an attempt.
    pub fn move_to(&mut self, node: Node, register: Byte) {
        self.journal.push((node, self.register(node)));
        self.paint(node, register);
    }

    /// Moves a group to `register` if it can, and unites it with its copies there. This cannot be undone, so
    /// it comes last in an attempt.
    pub fn try_join(&mut self, node: Node, register: Byte) -> bool {
        if self.joinable(node, byte(register)).is_empty() {
            return false;
        }
        self.paint(node, register);
        let nearby = self
            .group(node)
            .flat_map(|(_, range)| self.copies_between(range.start as usize, range.end as usize + 1));
        let idle = nearby.filter(|copy| self.register(copy.target) == self.register(copy.source));
        for Copied { target, source, .. } in idle.copied().collect::<SmallVec<[Copied; 8]>>() {
            self.unite(target, source);
        }
        true
    }

    /// Unites the ends of a copy if they have one register already.
    pub fn join_if_alike(&mut self, target: Node, source: Node) -> bool {
        let is_alike = self.register(target) == self.register(source);
        if is_alike {
            self.unite(target, source);
        }
        is_alike
    }

    /// Runs `moves`, and takes them back unless it succeeds.
    pub fn attempt(&mut self, moves: impl FnOnce(&mut Self) -> bool) -> bool {
        self.journal.clear();
        let succeeded = moves(self);
        while let Some((node, register)) = self.journal.pop().filter(|_| !succeeded) {
            self.paint(node, register);
        }
        succeeded
    }

    /// Writes the registers into the body, which removes the copies that do nothing now.
    pub fn apply(&self, editor: &mut Editor) {
        let renamed = |(block, index): At, mut asm: Asm| {
            let mut nodes = self.operands[self.first_point[block] + 1 + index].into_iter();
            asm.for_each_register(|own, _| {
                *own = nodes.next().filter(|&node| node != NONE).map_or(*own, |node| self.register(node))
            });
            asm
        };
        let moved = |range: &LiveRange| {
            (byte(range.register) | byte(range.original)).only_if(range.register != range.original)
        };
        let moved: Places = self.nodes.iter().map(moved).collect();
        editor.rename(renamed, |block, number, note| {
            let point = self.first_point[block] + note.position;
            note.relocate(Places::REGISTERS, |own| {
                let node = self.described[block][number]
                    .iter()
                    .find(|&&(held, _)| held == own)
                    .map_or(NONE, |&(_, node)| node);
                let register =
                    if node == NONE { (!moved.has(own)).then_some(own) } else { self.holder(node, point) };
                register.map_or(Whereabouts::Lost, Whereabouts::Register)
            });
        });
    }

    /// The register of `node`, unless it has been given to another value by `point`.
    fn holder(&self, node: Node, point: usize) -> Option<Byte> {
        let (register, first) = (self.register(node), self.nodes[node as usize].end as usize + 1);
        let last = point.min(self.written.len() - 1);
        let is_overwritten = first <= last
            && (union(&self.written[first..=last]).has(register)
                || self.copies_between(first, last).iter().any(|copy| {
                    self.register(copy.target) == register && self.register(copy.source) != register
                }));
        (!is_overwritten).then_some(register)
    }
}

fn union(sets: &[Places]) -> Places {
    sets.iter().copied().collect()
}
