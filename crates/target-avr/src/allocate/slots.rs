//! Gives the spilled webs their stack slots. Those that are never live at once share one.

use hashbrown::HashMap;
use mi_core::ir::{Function, StackSlot};

use super::live_ranges::{LiveRanges, Spans};
use super::occupancy::in_chunks;
use super::webs::{Web, Webs};
use crate::bytes::Graph;
use crate::frame::add_spill_slot;

/// Adds the slots for the `spilled` webs to `function`.
pub fn assign(
    function: &mut Function,
    graph: &Graph,
    ranges: &LiveRanges,
    webs: &Webs,
    spilled: Vec<Web>,
) -> HashMap<Web, StackSlot> {
    let mut needs: HashMap<Web, Spans> = spilled.iter().map(|&web| (web, webs.spans[web].clone())).collect();
    // A phi's slot is written before the jump to its node.
    for node in &graph.nodes {
        for phi in &node.phis {
            if let Some(spans) = needs.get_mut(&webs.of(phi.result)) {
                spans.extend(node.predecessors.iter().map(|&from| ranges.end(from)..=ranges.end(from)));
            }
        }
    }
    // After `longjmp`, a slot must still hold what it held at `setjmp`.
    let may_share = !function.exposes_returns_twice();
    // Each slot, with a bit for each position at which it is in use.
    let (mut slots, mut assigned) =
        (Vec::<(StackSlot, Vec<u64>)>::new(), HashMap::with_capacity(spilled.len()));
    let mut pieces: Vec<(u32, u64)> = Vec::new();
    for web in spilled {
        pieces.clear();
        pieces.extend(needs[&web].iter().flat_map(in_chunks));
        let is_free =
            |busy: &[u64]| pieces.iter().all(|&(chunk, positions)| busy[chunk as usize] & positions == 0);
        let (slot, busy) = match slots.iter().position(|(_, busy)| may_share && is_free(busy)) {
            Some(index) => &mut slots[index],
            None => slots.push_mut((add_spill_slot(function), vec![0; ranges.length().div_ceil(64)])),
        };
        for &(chunk, positions) in &pieces {
            busy[chunk as usize] |= positions;
        }
        assigned.insert(web, *slot);
    }
    assigned
}
