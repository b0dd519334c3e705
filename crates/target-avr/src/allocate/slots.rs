//! Gives the spilled webs their stack slots. Those that are never live at once share one.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use mi_core::ir::{Function, StackSlot};

use super::live_ranges::{LiveRanges, Spans};
use super::webs::{Web, Webs};
use crate::bytes::Graph;
use crate::frame::add_spill_slot;

/// The positions at which a slot is in use: the last of each span, by its first.
#[derive(Default)]
struct Occupancy(BTreeMap<u32, u32>);

impl Occupancy {
    fn is_free(&self, spans: &Spans) -> bool {
        spans
            .iter()
            .all(|span| self.0.range(..=*span.end()).next_back().is_none_or(|(_, last)| last < span.start()))
    }

    fn take(&mut self, spans: &Spans) {
        for span in spans {
            // The position of an edge may lie within one of the same web's spans.
            if self.0.range(..=*span.start()).next_back().is_none_or(|(_, last)| last < span.start()) {
                self.0.insert(*span.start(), *span.end());
            }
        }
    }
}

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
    let (mut slots, mut assigned) = (Vec::<(StackSlot, Occupancy)>::new(), HashMap::new());
    for web in spilled {
        let free = slots.iter().position(|(_, occupancy)| may_share && occupancy.is_free(&needs[&web]));
        let (slot, occupancy) = match free {
            Some(index) => &mut slots[index],
            None => slots.push_mut((add_spill_slot(function), Occupancy::default())),
        };
        occupancy.take(&needs[&web]);
        assigned.insert(web, *slot);
    }
    assigned
}
