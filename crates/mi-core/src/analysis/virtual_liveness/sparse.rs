//! Follows one group after another upwards from the blocks that need it, so the time grows with the size of the answer.

use cranelift_entity::EntityRef;

use super::queue::Queue;
use super::touches::Touches;
use super::{Live, Ranks};
use crate::ir::{Block, Function};

/// Where the entries of each block are, of which there is one for each group with a live member.
#[derive(Clone, Default)]
pub struct Directory {
    /// The group and the index of each entry, by block and then by group.
    order: Vec<(u32, u32)>,
    /// Where each block's part of `order` starts, and then where the last one ends.
    starts: Vec<u32>,
}

impl Directory {
    /// The part of `order` for `block`. A block that is newer than the analysis has none.
    #[inline]
    pub fn at(&self, block: Block) -> &[(u32, u32)] {
        let bounds = self.starts.get(block.index()..block.index() + 2);
        bounds.map_or(&[], |bounds| &self.order[bounds[0] as usize..bounds[1] as usize])
    }
}

pub fn solve(function: &Function, touches: &Touches, ranks: &Ranks) -> (Vec<Live>, Directory) {
    let (events, mut flood) = (Events::of(function, touches, ranks), Flood::new(function));
    // Room that stays unused costs nothing, unlike growing.
    let room = 4 * function.block_limit();
    let (mut entries, mut places): (Vec<Live>, Vec<(Block, u32)>) =
        (Vec::with_capacity(room), Vec::with_capacity(room));
    let mut starts: Vec<u32> = vec![0; function.block_limit() + 1];
    for group in 0..ranks.group_count() {
        flood.follow(function, events.about(group), |block, live| {
            entries.push(live);
            places.push((block, group as u32));
            starts[block.index()] += 1;
        });
    }
    // A counting sort, which keeps the groups of a block in order.
    for index in 1..starts.len() {
        starts[index] += starts[index - 1];
    }
    let mut order: Vec<(u32, u32)> = vec![(0, 0); entries.len()];
    for (index, &(block, group)) in places.iter().enumerate().rev() {
        let start = &mut starts[block.index()];
        *start -= 1;
        order[*start as usize] = (group, index as u32);
    }
    (entries, Directory { order, starts })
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
        let groups = ranks.group_count();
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
}

/// Follows one group after another.
struct Flood {
    states: Vec<State>,
    /// Its first `reached_count` entries are the blocks with a live member.
    reached: Vec<Block>,
    reached_count: usize,
    queue: Queue,
}

impl Flood {
    fn new(function: &Function) -> Self {
        let (states, queue) = (vec![State::default(); function.block_limit()], Queue::new(function));
        Self { reached: vec![Block::new(0); states.len() + 1], reached_count: 0, states, queue }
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
        while let Some(block) = self.queue.pop() {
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
        self.queue.push_if(state.live.add(more, state.writes) != 0, block);
    }
}
