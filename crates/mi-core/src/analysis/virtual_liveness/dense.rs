//! Follows all groups at once, in a table with an entry for each group at each block.

use cranelift_entity::EntityRef;

use super::queue::Queue;
use super::touches::Touches;
use super::{Live, Ranks};
use crate::ir::{Block, Function};

/// The entries by block, and then by group.
pub fn solve(function: &Function, touches: &Touches, ranks: &Ranks) -> Vec<Live> {
    let groups = ranks.group_count();
    if groups == 0 {
        return Vec::new();
    }
    let row = |block: Block| groups * block.index()..groups * (block.index() + 1);
    let mut entries = vec![Live::default(); groups * function.block_limit()];
    let (mut writes, mut queue) = (vec![0_u64; entries.len()], Queue::new(function));
    for (block, touches) in touches.by_block() {
        let (entries, writes) = (&mut entries[row(block)], &mut writes[row(block)]);
        for touch in touches {
            // Whether a register crosses an edge is hard to guess, so the others add an empty set.
            let (group, bit) = ranks.locate(touch.reg);
            entries[group.min(groups - 1)].on_entry |= bit * u64::from(touch.needs);
            writes[group.min(groups - 1)] |= bit * u64::from(touch.writes & (group < groups));
        }
        queue.push_if(true, block);
    }
    for &(reg, from) in &touches.phi_inputs {
        let (group, bit) = ranks.locate(reg);
        let index = row(from).start + group;
        entries[index].add(Live { into_phi: bit, ..Live::default() }, writes[index]);
    }
    let mut needed = vec![0_u64; groups];
    while let Some(block) = queue.pop() {
        for (needed, live) in needed.iter_mut().zip(&entries[row(block)]) {
            *needed = live.on_entry;
        }
        for &from in function.predecessors(block) {
            let mut entering = 0;
            for ((live, &writes), &needed) in
                entries[row(from)].iter_mut().zip(&writes[row(from)]).zip(&needed)
            {
                entering |= live.add(Live { into_successor: needed, ..Live::default() }, writes);
            }
            queue.push_if(entering != 0, from);
        }
    }
    entries
}
