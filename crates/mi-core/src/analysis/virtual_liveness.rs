//! Which virtual registers are live at the edges of blocks, in SSA form or out of it.
//!
//! The registers that cross an edge are taken in groups of 64, each a bit of one word. One scan finds what each
//! block does to each group. Each group is then followed upwards from the blocks that need it, so the time grows
//! with the size of the answer. A PHI reads its input at the end of the matching predecessor. Parts are not told apart.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::accesses::{Accesses, Kind};
use crate::bit_set;
use crate::desc::{Reg, VReg};
use crate::ir::{Block, Function, RegFlags};

/// A dense numbering of the registers, in which those that cross an edge come first, in rising order.
#[derive(Clone, Default)]
struct Ranks {
    by_register: Vec<u32>,
    crossing: Vec<Reg>,
}

impl Ranks {
    fn new(function: &Function, accesses: &Accesses) -> Self {
        const CROSSES: u32 = u32::MAX;
        // At first each entry is one more than the block that last wrote the register.
        let mut by_register: Vec<u32> = vec![0; function.vregs().len()];
        for (block, accesses) in accesses.by_block() {
            let here = block.as_u32() + 1;
            for access in accesses {
                let entry = &mut by_register[access.reg.index()];
                let crosses = (*entry == CROSSES) | access.reads() & (*entry != here);
                let written = if access.is_def() { here } else { *entry };
                *entry = if crosses { CROSSES } else { written };
            }
        }
        for (reg, _) in &accesses.phi_inputs {
            by_register[reg.index()] = CROSSES;
        }
        let (mut crossing, mut first_local) = (Vec::with_capacity(by_register.len()), by_register.len());
        for (index, entry) in by_register.iter_mut().enumerate() {
            if *entry == CROSSES {
                *entry = crossing.len() as u32;
                crossing.push(VReg::new(index).into());
            } else {
                first_local -= 1;
                *entry = first_local as u32;
            }
        }
        Self { by_register, crossing }
    }

    #[inline]
    fn crosses(&self, reg: Reg) -> bool {
        (self.by_register[reg.index()] as usize) < self.crossing.len()
    }

    /// The group of `reg`, and its bit there.
    #[inline]
    fn locate(&self, reg: Reg) -> (usize, u64) {
        let rank = self.by_register[reg.index()] as usize;
        (rank / 64, 1 << (rank % 64))
    }
}

/// The members of one group that are live at the edges of one block.
#[derive(Clone, Copy, Default)]
struct Live {
    group: u32,
    block: u32,
    on_entry: u64,
    into_successor: u64,
    into_phi: u64,
}

impl Live {
    fn on_exit(&self) -> u64 {
        self.into_successor | self.into_phi
    }

    fn is_empty(&self) -> bool {
        self.on_entry | self.on_exit() == 0
    }
}

/// The virtual registers that are live into and out of each block.
#[derive(Clone, Default)]
pub struct VirtualLiveness {
    ranks: Ranks,
    /// Each group at each block where it has a live member.
    found: Vec<Live>,
    /// The indices of `found`, by block and then by group.
    order: Vec<u32>,
    /// Where each block's part of `order` starts, and then where the last one ends.
    starts: Vec<u32>,
}

impl VirtualLiveness {
    /// The liveness in `function`. Debug instructions keep nothing alive.
    pub fn new(function: &Function) -> Self {
        Self::of(function, &Accesses::of(function))
    }

    /// The same, after setting and clearing the kill and dead flags of all virtual registers to match.
    pub fn with_flags(function: &mut Function) -> Self {
        let accesses = Accesses::of(function);
        let liveness = Self::of(function, &accesses);
        // A group's word counts while its entry names the block being walked, so nothing needs clearing.
        let mut live: Vec<(u32, u64)> = vec![(u32::MAX, 0); function.vregs().len().div_ceil(64)];
        for (block, accesses) in accesses.by_block() {
            let here = block.as_u32();
            for at in liveness.at(block).iter().map(|&index| &liveness.found[index as usize]) {
                live[at.group as usize] = (here, at.on_exit());
            }
            for access in accesses.iter().rev() {
                let (group, bit) = liveness.ranks.locate(access.reg);
                let entry = &mut live[group];
                let after = if entry.0 == here { entry.1 } else { 0 };
                let ended = if access.kind == Kind::Ending { bit } else { 0 };
                *entry = (here, after & !ended | if access.reads() { bit } else { 0 });
                let flag = if access.is_def() { RegFlags::DEAD } else { RegFlags::KILL };
                let is_last = (after & bit == 0) & (access.is_def() | access.reads());
                if (access.flags.contains(flag) != is_last) & (access.kind != Kind::Unflagged) {
                    function.set_reg_flags(access.inst, access.index.into(), flag, is_last);
                }
            }
        }
        liveness
    }

    fn of(function: &Function, accesses: &Accesses) -> Self {
        let ranks = Ranks::new(function, accesses);
        let (events, mut flood) = (Events::of(function, accesses, &ranks), Flood::new(function));
        // Room that stays unused costs nothing, unlike growing.
        let mut found: Vec<Live> = Vec::with_capacity(events.latest.len().min(16) * function.block_limit());
        let mut starts: Vec<u32> = vec![0; function.block_limit() + 1];
        for group in 0..events.latest.len() {
            flood.follow(function, events.about(group), |block, live| {
                found.push(Live { group: group as u32, block: block.as_u32(), ..live });
                starts[block.index()] += 1;
            });
        }
        // A counting sort, which keeps the groups of a block in order.
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut order: Vec<u32> = vec![0; found.len()];
        for (index, live) in found.iter().enumerate().rev() {
            let start = &mut starts[live.block as usize];
            *start -= 1;
            order[*start as usize] = index as u32;
        }
        Self { ranks, found, order, starts }
    }

    /// The part of `order` for `block`. A block that is newer than the analysis has nothing live.
    #[inline]
    fn at(&self, block: Block) -> &[u32] {
        let bounds = self.starts.get(block.index()..block.index() + 2);
        bounds.map_or(&[], |bounds| &self.order[bounds[0] as usize..bounds[1] as usize])
    }

    fn list(&self, block: Block, word: fn(&Live) -> u64) -> impl Iterator<Item = Reg> {
        self.at(block).iter().flat_map(move |&index| {
            let live = &self.found[index as usize];
            let members = bit_set::members([word(live) as u32, (word(live) >> 32) as u32]);
            members.map(|member| self.ranks.crossing[64 * live.group as usize + member])
        })
    }

    #[inline]
    fn has(&self, reg: Reg, block: Block, word: fn(&Live) -> u64) -> bool {
        if !reg.is_virtual() || reg.index() >= self.ranks.by_register.len() {
            return false;
        }
        let (indices, (group, bit)) = (self.at(block), self.ranks.locate(reg));
        let place = indices.binary_search_by_key(&group, |&index| self.found[index as usize].group as usize);
        place.is_ok_and(|place| word(&self.found[indices[place] as usize]) & bit != 0)
    }

    /// The registers that are live on entry to `block`, in rising order. Its PHIs' results are not.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = Reg> {
        self.list(block, |live| live.on_entry)
    }

    /// The registers that are live at the end of `block`, in rising order.
    pub fn live_out(&self, block: Block) -> impl Iterator<Item = Reg> {
        self.list(block, Live::on_exit)
    }

    /// Whether `reg` is live on entry to `block`.
    pub fn is_live_in(&self, reg: Reg, block: Block) -> bool {
        self.has(reg, block, |live| live.on_entry)
    }

    /// Whether `reg` is live at the end of `block`.
    pub fn is_live_out(&self, reg: Reg, block: Block) -> bool {
        self.has(reg, block, Live::on_exit)
    }

    /// Whether `reg` is live on entry to a successor of `block`, and so needed by more than their PHIs.
    pub fn is_live_into_successor(&self, reg: Reg, block: Block) -> bool {
        self.has(reg, block, |live| live.into_successor)
    }
}

/// What a block does to the members of a group.
#[derive(Clone, Copy)]
struct Event {
    block: Block,
    /// The index of the event before this one for the same group.
    previous: u32,
    /// Those that it reads before any write.
    needs: u64,
    writes: u64,
    passes_to_phi: u64,
}

/// The events of all blocks, chained by group.
struct Events {
    all: Vec<Event>,
    /// For each group, the index of its latest event.
    latest: Vec<u32>,
}

impl Events {
    fn of(function: &Function, accesses: &Accesses, ranks: &Ranks) -> Self {
        let latest = vec![u32::MAX; ranks.crossing.len().div_ceil(64)];
        let mut events = Self { all: Vec::with_capacity(4 * function.block_limit()), latest };
        for (block, accesses) in accesses.by_block() {
            for access in accesses {
                let (group, bit) = ranks.locate(access.reg);
                if ranks.crosses(access.reg) {
                    let event = events.open(group, block);
                    event.needs |= if access.reads() { bit & !event.writes } else { 0 };
                    event.writes |= if access.is_def() { bit } else { 0 };
                }
            }
        }
        for &(reg, from) in &accesses.phi_inputs {
            let (group, bit) = ranks.locate(reg);
            events.open(group, from).passes_to_phi |= bit;
        }
        events
    }

    /// The latest event for `group`, which is made to be about `block`.
    #[inline]
    fn open(&mut self, group: usize, block: Block) -> &mut Event {
        let latest = &mut self.latest[group];
        if self.all.get(*latest as usize).is_none_or(|event| event.block != block) {
            let previous = std::mem::replace(latest, self.all.len() as u32);
            self.all.push(Event { block, previous, needs: 0, writes: 0, passes_to_phi: 0 });
        }
        &mut self.all[*latest as usize]
    }

    fn about(&self, group: usize) -> impl Iterator<Item = &Event> + Clone {
        let event = |index: u32| self.all.get(index as usize);
        std::iter::successors(event(self.latest[group]), move |later| event(later.previous))
    }
}

/// What is known of one block while a group is followed.
#[derive(Clone, Copy, Default)]
struct State {
    live: Live,
    writes: u64,
    /// Its place in the layout.
    position: u32,
}

/// Follows one group after another.
struct Flood {
    states: Vec<State>,
    /// The blocks with a live member.
    reached: Vec<Block>,
    /// The blocks whose predecessors have yet to hear. The last goes first, so that members travel together.
    queue: Queue,
    layout: Vec<Block>,
}

/// A set of positions that gives up its highest first.
struct Queue {
    words: Vec<u64>,
    /// The words outside this range are empty.
    bounds: Range<usize>,
}

impl Queue {
    const NO_WORDS: Range<usize> = Range { start: usize::MAX, end: 0 };

    #[inline]
    fn push(&mut self, position: usize) {
        let index = position / 64;
        self.words[index] |= 1 << (position % 64);
        self.bounds = self.bounds.start.min(index)..self.bounds.end.max(index + 1);
    }

    #[inline]
    fn pop(&mut self) -> Option<usize> {
        let Some(index) = self.bounds.clone().rfind(|&index| self.words[index] != 0) else {
            self.bounds = Self::NO_WORDS;
            return None;
        };
        let bit = self.words[index].ilog2() as usize;
        self.words[index] ^= 1 << bit;
        self.bounds.end = index + 1;
        Some(64 * index + bit)
    }
}

impl Flood {
    fn new(function: &Function) -> Self {
        let mut states = vec![State::default(); function.block_limit()];
        let layout: Vec<Block> = function.blocks().collect();
        for (position, block) in layout.iter().enumerate() {
            states[block.index()].position = position as u32;
        }
        let queue = Queue { words: vec![0; layout.len().div_ceil(64)], bounds: Queue::NO_WORDS };
        Self { reached: Vec::with_capacity(layout.len()), states, queue, layout }
    }

    /// Reports each block in which a member of the group with these `events` is live.
    fn follow<'e>(
        &mut self,
        function: &Function,
        events: impl Iterator<Item = &'e Event> + Clone,
        mut report: impl FnMut(Block, Live),
    ) {
        for event in events.clone() {
            self.states[event.block.index()].writes |= event.writes;
        }
        for event in events.clone().filter(|event| event.needs | event.passes_to_phi != 0) {
            self.add(
                event.block,
                Live { on_entry: event.needs, into_phi: event.passes_to_phi, ..Live::default() },
            );
        }
        while let Some(block) = self.queue.pop().map(|position| self.layout[position]) {
            let needed = Live { into_successor: self.states[block.index()].live.on_entry, ..Live::default() };
            for &from in function.predecessors(block).iter() {
                self.add(from, needed);
            }
        }
        for event in events {
            self.states[event.block.index()].writes = 0;
        }
        for block in self.reached.drain(..) {
            report(block, std::mem::take(&mut self.states[block.index()].live));
        }
    }

    #[inline(always)]
    fn add(&mut self, block: Block, more: Live) {
        let state = &mut self.states[block.index()];
        if state.live.is_empty() {
            self.reached.push(block);
        }
        state.live.into_successor |= more.into_successor;
        state.live.into_phi |= more.into_phi;
        let entering = (more.on_entry | more.on_exit() & !state.writes) & !state.live.on_entry;
        state.live.on_entry |= entering;
        if entering != 0 {
            self.queue.push(state.position as usize);
        }
    }
}
