//! Which virtual registers are live at the edges of blocks, in SSA form or out of it.
//!
//! The registers that cross an edge are taken in groups of 64, each a bit of one word. One scan finds what each
//! block does to each group. Each group is then followed upwards from the blocks that need it, so the time grows
//! with the size of the answer. A PHI reads its input at the end of the matching predecessor. Parts are not told apart.

use std::hint::select_unpredictable;
use std::ops::Range;

use cranelift_entity::EntityRef;

use super::touches::Touches;
use crate::bit_set;
use crate::desc::{Reg, VReg};
use crate::ir::{Block, Function, Inst};

/// A dense numbering of the registers that cross an edge, in rising order.
#[derive(Clone, Default)]
struct Ranks {
    by_register: Vec<u32>,
    crossing: Vec<Reg>,
}

impl Ranks {
    /// The rank of the other registers, which is in no group.
    const LOCAL: u32 = u32::MAX;

    fn new(function: &Function, touches: &Touches) -> Self {
        let mut by_register: Vec<u32> = vec![Self::LOCAL; function.vregs().len()];
        for touch in touches.all() {
            by_register[touch.reg.index()] &= if touch.needs { 0 } else { Self::LOCAL };
        }
        for (reg, _) in &touches.phi_inputs {
            by_register[reg.index()] = 0;
        }
        // A branch on each register would be a guess.
        let (mut crossing, mut count) = (vec![Reg::NONE; by_register.len()], 0);
        for (index, rank) in by_register.iter_mut().enumerate() {
            crossing[count] = VReg::new(index).into();
            *rank |= count as u32;
            count += usize::from(*rank != Self::LOCAL);
        }
        crossing.truncate(count);
        Self { by_register, crossing }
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
        Self::of(function, &Touches::of(function))
    }

    /// The same, after setting and clearing the kill and dead flags of all virtual registers to match.
    pub fn with_flags(function: &mut Function) -> Self {
        Self::with_flags_and_rest(function).0
    }

    /// As [`VirtualLiveness::with_flags`]. Also gives the instructions that it passes on its way and cannot speak for:
    /// those with a physical register or a mask. They come by block, each from its end up, without debug instructions.
    pub fn with_flags_and_rest(function: &mut Function) -> (Self, Vec<Inst>) {
        let touches = Touches::of(function);
        let liveness = Self::of(function, &touches);
        for site in &touches.wrong {
            site.mark(function, !site.is_marked());
        }
        // A group's word counts while its entry names the block being walked, so nothing needs clearing.
        // The last entry is for the registers in no group.
        let groups = liveness.ranks.crossing.len().div_ceil(64);
        let mut live: Vec<(u32, u64)> = vec![(u32::MAX, 0); groups + 1];
        for (block, touches) in touches.by_block() {
            let here = block.as_u32();
            for at in liveness.at(block).iter().map(|&index| &liveness.found[index as usize]) {
                live[at.group as usize] = (here, at.on_exit());
            }
            for touch in touches.iter().filter(|touch| touch.has_last) {
                let (group, bit) = liveness.ranks.locate(touch.reg);
                let (owner, word) = live[group.min(groups)];
                touch.last.mark(function, (owner != here) | (word & bit == 0));
            }
        }
        (liveness, touches.physical)
    }

    fn of(function: &Function, touches: &Touches) -> Self {
        let ranks = Ranks::new(function, touches);
        let (events, mut flood) = (Events::of(function, touches, &ranks), Flood::new(function));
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
    fn of(function: &Function, touches: &Touches, ranks: &Ranks) -> Self {
        let groups = ranks.crossing.len().div_ceil(64);
        let mut events =
            Self { all: Vec::with_capacity(4 * function.block_limit()), latest: vec![u32::MAX; groups] };
        // Whether a register crosses an edge, and in which group, is hard to guess. So the touches of a block gather
        // without a branch, and those of the registers in no group gather in one more entry.
        let (mut gathered, mut met) = (vec![[0_u64; 2]; groups + 1], vec![0_usize; groups + 2]);
        for (block, touches) in touches.by_block() {
            let mut count = 0;
            for touch in touches {
                let (group, bit) = ranks.locate(touch.reg);
                let [needs, writes] = &mut gathered[group.min(groups)];
                met[count] = group.min(groups);
                count += usize::from((*needs | *writes == 0) & (touch.needs | touch.writes));
                *needs |= bit * u64::from(touch.needs);
                *writes |= bit * u64::from(touch.writes);
            }
            for &group in &met[..count] {
                let [needs, writes] = std::mem::take(&mut gathered[group]);
                if group < groups {
                    let event = events.open(group, block);
                    (event.needs, event.writes) = (needs, writes);
                }
            }
        }
        for &(reg, from) in &touches.phi_inputs {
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
    /// Its first `reached_count` entries are the blocks with a live member.
    reached: Vec<Block>,
    reached_count: usize,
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

    /// It takes no branch on `wanted`.
    #[inline]
    fn push_if(&mut self, wanted: bool, position: usize) {
        let index = position / 64;
        self.words[index] |= u64::from(wanted) << (position % 64);
        let [start, end] = select_unpredictable(wanted, [index, index + 1], [usize::MAX, 0]);
        self.bounds = self.bounds.start.min(start)..self.bounds.end.max(end);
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
        Self { reached: vec![Block::new(0); states.len() + 1], reached_count: 0, states, queue, layout }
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
        for &block in &self.reached[..std::mem::take(&mut self.reached_count)] {
            report(block, std::mem::take(&mut self.states[block.index()].live));
        }
    }

    #[inline(always)]
    fn add(&mut self, block: Block, more: Live) {
        let state = &mut self.states[block.index()];
        self.reached[self.reached_count] = block;
        self.reached_count += usize::from(state.live.is_empty());
        state.live.into_successor |= more.into_successor;
        state.live.into_phi |= more.into_phi;
        let entering = (more.on_entry | more.on_exit() & !state.writes) & !state.live.on_entry;
        state.live.on_entry |= entering;
        self.queue.push_if(entering != 0, state.position as usize);
    }
}
