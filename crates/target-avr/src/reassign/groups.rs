//! The values of a function, which registers they are in, and where else they could be.
//!
//! A segment is one byte's live range, from a write, or from the start of a block, to its last read in that block.
//! A group is the segments that can only change registers together: those that flow into one another, those
//! that form a pair, and the ends of a copy that was coalesced.
//!
//! Two segments may share a register unless one is written while the other is live. A copy between the two does
//! not count, since it then does nothing.

use std::ops::Range;

use smallvec::SmallVec;

use crate::body::{At, BlockId, Body, Editor, Item, Whereabouts};
use crate::isa::{Asm, Byte, Location, Regs, byte};

pub type Segment = u32;
/// Some registers, each with its segment.
type Holders = SmallVec<[(Byte, Segment); 2]>;

const NONE: Segment = Segment::MAX;
/// The low bytes of pairs.
const EVEN: Regs = Regs(0x5555_5555);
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
    /// The segment that it is a copy of.
    source: Segment,
    /// The union-find link, and the next segment in the ring of its group.
    parent: Segment,
    next: Segment,
    /// The registers that the group's instructions can encode, which are none if it must stay where it is.
    /// This and the next are kept in the root.
    allowed: Regs,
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
    pub target: Segment,
    pub source: Segment,
    pub block: BlockId,
}

#[derive(Default)]
pub struct Groups {
    /// In the order of their starts.
    segments: Vec<LiveRange>,
    /// By point: the registers that are live or were just written.
    busy: Vec<Regs>,
    /// By point: the registers that something other than a copy just wrote.
    written: Vec<Regs>,
    /// Each byte that is copied, in the order of the points.
    copies: Vec<Copied>,
    /// By point: the index of the first copy at or after it.
    first_copy: Vec<u32>,
    /// By point: the first segment that starts at or after it.
    first_node: Vec<Segment>,
    /// By point: the segments of the register operands of the item before it.
    operands: Vec<[Segment; 2]>,
    /// By block: its first point.
    first_point: Vec<usize>,
    /// By block and note: the segment that each register had there last.
    described: Vec<Vec<Holders>>,
    usable: Regs,
    /// The moves of the current attempt: a segment, and the register that it had.
    journal: Vec<(Segment, Byte)>,
    fuel: i64,
}

impl Groups {
    /// The groups of `body`, at the start of a walk.
    pub fn new(body: &Body) -> Self {
        let points: usize = body.blocks.iter().map(|block| block.items.len() + 1).sum();
        let starts = body
            .blocks
            .iter()
            .flat_map(|block| block.items.iter().map(|item| item.effects.writes).chain([block.live_in]));
        let mut groups = Self {
            segments: Vec::with_capacity(starts.map(|regs| (regs & Regs::BYTES).count() as usize).sum()),
            busy: Vec::with_capacity(points),
            written: Vec::with_capacity(points),
            first_copy: Vec::with_capacity(points + 2),
            first_node: Vec::with_capacity(points + 1),
            operands: Vec::with_capacity(points),
            usable: body.abi.registers - body.abi.reserved(),
            first_point: vec![0; body.blocks.len()],
            described: vec![Vec::new(); body.blocks.len()],
            ..Self::default()
        };
        let mut borders = vec![[[NONE; 32]; 2]; body.blocks.len()];
        for &block in &body.order {
            let (visited, mut current) = (&body.blocks[block], [NONE; 32]);
            groups.first_point[block] = groups.busy.len();
            groups.add_point(visited.live_in);
            let is_entry = block == 0 || visited.predecessors.is_empty();
            for live in visited.live_in.bytes() {
                current[usize::from(live)] = groups.add_node(live, false, is_entry);
            }
            borders[block][0] = current;
            let mut notes = visited.notes.iter().peekable();
            for index in 0..=visited.items.len() {
                while let Some(note) = notes.next_if(|note| note.position.min(visited.items.len()) == index) {
                    let segments = note.registers().bytes().map(|held| (held, current[usize::from(held)]));
                    groups.described[block].push(segments.collect());
                }
                if let Some(item) = visited.items.get(index) {
                    groups.add_item(block, item, &mut current);
                }
            }
            for live in visited.live_out.bytes() {
                groups.segments[current[usize::from(live)] as usize].end = groups.busy.len() as u32 - 1;
            }
            borders[block][1] = current;
        }
        groups.first_copy.extend([groups.copies.len() as u32; 2]);
        groups.first_node.push(groups.segments.len() as Segment);
        for &block in &body.order {
            for successor in body.blocks[block].successors() {
                for live in body.blocks[successor].live_in.bytes().map(usize::from) {
                    groups.unite(borders[block][1][live], borders[successor][0][live]);
                }
            }
        }
        groups.fuel = FUEL_PER_POINT * groups.busy.len() as i64;
        groups
    }

    fn add_point(&mut self, busy: Regs) {
        self.first_node.push(self.segments.len() as Segment);
        self.busy.push(busy & Regs::BYTES);
        self.written.push(Regs::NONE);
        self.operands.push([NONE; 2]);
        self.first_copy.push(self.copies.len() as u32);
    }

    fn add_node(&mut self, register: Byte, is_written: bool, is_pinned: bool) -> Segment {
        let (segment, start) = (self.segments.len() as Segment, self.busy.len() as u32 - 1);
        let allowed = self.usable.only_if(!is_pinned && self.usable.has(register));
        let (source, parent, next) = (NONE, segment, segment);
        self.segments.push(LiveRange {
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
        segment
    }

    fn restrict(&mut self, segment: Segment, allowed: Regs) {
        let root = self.root(segment) as usize;
        self.segments[root].allowed = self.segments[root].allowed & allowed;
    }

    fn add_item(&mut self, block: BlockId, item: &Item, current: &mut [Segment; 32]) {
        let (reads, writes, free) = (item.effects.reads, item.effects.writes, item.free_registers());
        self.add_point(item.live | writes);
        let (point, before) = (self.busy.len() - 1, *current);
        for read in reads.bytes() {
            let segment = current[usize::from(read)];
            self.segments[segment as usize].end = self.segments[segment as usize].end.max(point as u32 - 1);
            if !free.has(read) {
                self.restrict(segment, Regs::NONE);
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
            let segments = if is_written { &*current } else { &before };
            let first = segments[usize::from(low)];
            for half in low..=low + Byte::from(role.is_pair) {
                let segment = segments[usize::from(half)];
                if role.allowed != Regs::BYTES {
                    self.restrict(segment, role.allowed);
                }
                if is_written && role.is_read && reads.has(half) {
                    self.unite(segment, before[usize::from(half)]);
                }
                if half != low {
                    let root = self.unite(first, segment);
                    self.segments[root as usize].is_paired = true;
                }
            }
            self.operands[point][position] = first;
        });
        let (target, source, count) = match item.asm {
            Asm::Mov(target, source) => (target, source, 1),
            Asm::Movw(target, source) => (target, source, 2),
            // The manual leaves `st Z+, r30` undefined, so the source outlives the write of the pointer.
            Asm::St(Location::PostIncrement(_) | Location::PreDecrement(_), source) => {
                self.segments[before[usize::from(source)] as usize].end = point as u32;
                self.busy[point] |= byte(source);
                (0, 0, 0)
            }
            _ => (0, 0, 0),
        };
        self.written[point] = (writes & Regs::BYTES).only_if(count == 0);
        for half in 0..count {
            let (target, source) = (current[usize::from(target + half)], before[usize::from(source + half)]);
            self.segments[target as usize].source = source;
            self.copies.push(Copied { target, source, block });
        }
    }

    pub fn root(&mut self, mut segment: Segment) -> Segment {
        while self.segments[segment as usize].parent != segment {
            let above = self.segments[self.segments[segment as usize].parent as usize].parent;
            self.segments[segment as usize].parent = above;
            segment = above;
        }
        segment
    }

    fn unite(&mut self, a: Segment, b: Segment) -> Segment {
        let (a, b) = (self.root(a), self.root(b));
        let (root, other) = (a.min(b), a.max(b));
        if root != other {
            let LiveRange { next, allowed, is_paired, .. } = self.segments[other as usize];
            let kept = &mut self.segments[root as usize];
            (kept.allowed, kept.is_paired) = (kept.allowed & allowed, kept.is_paired || is_paired);
            let after_root = std::mem::replace(&mut kept.next, next);
            (self.segments[other as usize].next, self.segments[other as usize].parent) = (after_root, root);
        }
        root
    }

    fn group(&self, first: Segment) -> impl Iterator<Item = (Segment, &LiveRange)> {
        let next = move |&segment: &Segment| {
            Some(self.segments[segment as usize].next).filter(|&next| next != first)
        };
        std::iter::successors(Some(first), next).map(|segment| (segment, &self.segments[segment as usize]))
    }

    pub fn copies(&self) -> &[Copied] {
        &self.copies
    }

    pub fn has_fuel(&self) -> bool {
        self.fuel > 0
    }

    pub fn register(&self, segment: Segment) -> Byte {
        self.segments[segment as usize].register
    }

    /// The registers for `segment` that the instructions of its group can encode. A pinned group has none.
    pub fn allowed(&mut self, segment: Segment) -> Regs {
        let root = self.root(segment);
        let LiveRange { allowed, is_paired, .. } = self.segments[root as usize];
        if is_paired { allowed & Regs(EVEN.0 << (self.register(segment) % 2)) } else { allowed }
    }

    /// The allowed registers among `wanted` for `segment` that put no segment of its group in one that is `taken`.
    fn without(&mut self, segment: Segment, wanted: Regs, taken: impl Fn(&Self, &LiveRange) -> Regs) -> Regs {
        let (mut registers, mut work, present) = (wanted & self.allowed(segment), 0, self.register(segment));
        for (_, range) in self.group(segment) {
            if registers.is_empty() {
                break;
            }
            registers -=
                Regs(taken(self, range).0.rotate_left(u32::from(present.wrapping_sub(range.register)) % 64));
            work += range.work();
        }
        self.fuel -= work;
        registers
    }

    /// The allowed registers among `wanted` in which nothing else is live while the group is.
    pub fn vacant(&mut self, segment: Segment, wanted: Regs) -> Regs {
        self.without(segment, wanted, |groups, range| union(&groups.busy[range.points()]))
    }

    /// The allowed registers among `wanted` in which only equal values are live while the group is.
    pub fn joinable(&mut self, segment: Segment, wanted: Regs) -> Regs {
        self.without(segment, wanted, |groups, range| {
            let (start, end) = (range.start as usize, range.end as usize);
            let mut taken = union(&groups.written[start + 1..=end]);
            for copy in groups.copies_between(start + 1, end) {
                taken |= byte(groups.register(copy.target))
                    .only_if(groups.register(copy.source) != range.register);
            }
            if range.is_written {
                let equal =
                    if range.source == NONE { Regs::NONE } else { byte(groups.register(range.source)) };
                taken |= groups.busy[start] - equal;
            }
            taken
        })
    }

    fn copies_between(&self, first: usize, last: usize) -> &[Copied] {
        &self.copies[self.first_copy[first] as usize..self.first_copy[last + 1] as usize]
    }

    /// A segment of each group that is in the way of moving `segment` to `register`, but for the group of `partner`.
    ///
    /// `None` means that there are more than `limit`, that one is pinned, or that the search is long.
    pub fn blockers(
        &mut self,
        segment: Segment,
        register: Byte,
        partner: Segment,
        limit: usize,
    ) -> Option<SmallVec<[Segment; 4]>> {
        let (shift, partner) = (register.wrapping_sub(self.register(segment)), self.root(partner));
        let (mut found, mut member, mut searches) = (SmallVec::new(), segment, 0..MOST_SEARCHES);
        loop {
            let range = self.segments[member as usize];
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
                let blocker = self.segments[..after].iter().rposition(covers)?;
                self.fuel -= (after - blocker) as i64;
                let root = self.root(blocker as Segment);
                if root != partner && !found.contains(&root) {
                    if found.len() == limit || self.segments[root as usize].allowed.is_empty() {
                        return None;
                    }
                    found.push(root);
                }
                point = self.segments[blocker].end.min(range.end) + 1;
            }
            member = range.next;
            if member == segment {
                return Some(found);
            }
        }
    }

    /// Moves the group of `segment` so that `segment` has `register`.
    fn paint(&mut self, segment: Segment, register: Byte) {
        let shift = register.wrapping_sub(self.register(segment));
        let mut member = segment;
        loop {
            let range = &mut self.segments[member as usize];
            let old = byte(range.register);
            range.register = range.register.wrapping_add(shift);
            let new = byte(range.register);
            for busy in self.busy[range.points()].iter_mut() {
                *busy = (*busy - old) | new;
            }
            if range.is_written && range.source == NONE {
                let written = &mut self.written[range.start as usize];
                *written = (*written - old) | new;
            }
            self.fuel -= range.work();
            member = range.next;
            if member == segment {
                break;
            }
        }
    }

    /// Frees the registers of a group, within an attempt that goes on to give it new ones.
    pub fn park(&mut self, segment: Segment) {
        self.move_to(segment, PARKING + self.register(segment) % 2);
    }

    /// Moves a group to a vacant register, within an attempt.
    pub fn move_to(&mut self, segment: Segment, register: Byte) {
        self.journal.push((segment, self.register(segment)));
        self.paint(segment, register);
    }

    /// Moves a group to `register` if it can, and unites it with its copies there. This cannot be undone, so
    /// it comes last in an attempt.
    pub fn try_join(&mut self, segment: Segment, register: Byte) -> bool {
        if self.joinable(segment, byte(register)).is_empty() {
            return false;
        }
        self.paint(segment, register);
        let nearby = self
            .group(segment)
            .flat_map(|(_, range)| self.copies_between(range.start as usize, range.end as usize + 1));
        let idle = nearby.filter(|copy| self.register(copy.target) == self.register(copy.source));
        for Copied { target, source, .. } in idle.copied().collect::<SmallVec<[Copied; 8]>>() {
            self.unite(target, source);
        }
        true
    }

    /// Unites the ends of a copy if they have one register already.
    pub fn join_if_alike(&mut self, target: Segment, source: Segment) -> bool {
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
        while let Some((segment, register)) = self.journal.pop().filter(|_| !succeeded) {
            self.paint(segment, register);
        }
        succeeded
    }

    /// Writes the registers into the body, which removes the copies that do nothing now.
    pub fn apply(&self, editor: &mut Editor) {
        let renamed = |(block, index): At, mut asm: Asm| {
            let mut segments = self.operands[self.first_point[block] + 1 + index].into_iter();
            asm.for_each_register(|register, _| {
                *register = segments
                    .next()
                    .filter(|&segment| segment != NONE)
                    .map_or(*register, |segment| self.register(segment))
            });
            asm
        };
        let moved = |range: &LiveRange| {
            (byte(range.register) | byte(range.original)).only_if(range.register != range.original)
        };
        let moved: Regs = self.segments.iter().map(moved).collect();
        editor.rename(renamed, |block, number, note| {
            let point = self.first_point[block] + note.position;
            note.relocate(Regs::BYTES, |register| {
                let segment = self.described[block][number]
                    .iter()
                    .find(|&&(held, _)| held == register)
                    .map_or(NONE, |&(_, segment)| segment);
                let register = if segment == NONE {
                    (!moved.has(register)).then_some(register)
                } else {
                    self.holder(segment, point)
                };
                register.map_or(Whereabouts::Lost, Whereabouts::Register)
            });
        });
    }

    /// The register of `segment`, unless it has been given to another value by `point`.
    fn holder(&self, segment: Segment, point: usize) -> Option<Byte> {
        let (register, first) = (self.register(segment), self.segments[segment as usize].end as usize + 1);
        let last = point.min(self.written.len() - 1);
        let is_overwritten = first <= last
            && (union(&self.written[first..=last]).has(register)
                || self.copies_between(first, last).iter().any(|copy| {
                    self.register(copy.target) == register && self.register(copy.source) != register
                }));
        (!is_overwritten).then_some(register)
    }
}

fn union(sets: &[Regs]) -> Regs {
    sets.iter().copied().collect()
}
