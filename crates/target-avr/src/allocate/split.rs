//! Splits live ranges where they enter loops.
//!
//! A value that is live across calls or through much of a function is best kept in memory, but a loop that uses
//! it wants it in a register. So the loop's header gets a phi for it, which is not coalesced with its input.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::live_ranges::LiveRanges;
use crate::bytes::{Graph, Node, Phi, Port, Step, Value};

/// A loop that needs more values from one round to the next spills them however they are split.
const MOST_CARRIED: usize = 26;

/// A value that is to have a live range of its own in a loop.
pub struct Split {
    /// The nodes of the loop, in their order. The first is its header.
    nodes: Rc<[usize]>,
    /// It is live into the header, or is a phi there.
    value: Value,
}

/// The splits of the values that `is_spilled` accepts, in each loop that reads them. Outer loops come first.
///
/// A loop with a call has few registers to offer, and little to gain.
pub fn candidates(graph: &Graph, ranges: &LiveRanges, is_spilled: impl Fn(Value) -> bool) -> Vec<Split> {
    let mut splits = Vec::new();
    for (header, node) in graph.nodes.iter().enumerate() {
        let Some(nodes) = loop_of(&graph.nodes, header) else { continue };
        let steps = || nodes.iter().flat_map(|&index| &graph.nodes[index].steps);
        let read: HashSet<Value> = steps().flat_map(Step::read).collect();
        let invariant = ranges.live_in[header].iter().copied().filter(|value| read.contains(value));
        let carried: Vec<Value> = invariant.chain(node.phis.iter().map(|phi| phi.result)).collect();
        if carried.len() <= MOST_CARRIED && !steps().any(Step::is_call_like) {
            let spilled = carried.into_iter().filter(|&value| is_spilled(value));
            splits.extend(spilled.map(|value| Split { nodes: Rc::clone(&nodes), value }));
        }
    }
    splits
}

/// The loop that `header` starts, if there is one, it has no other way in, and moves fit on the edges to its header.
fn loop_of(nodes: &[Node], header: usize) -> Option<Rc<[usize]>> {
    let predecessors = &nodes[header].predecessors;
    let mut pending: Vec<usize> = predecessors.iter().copied().filter(|&from| from >= header).collect();
    if pending.is_empty()
        || pending.len() == predecessors.len()
        || predecessors.iter().any(|&from| nodes[from].jumps_indirectly)
    {
        return None;
    }
    let mut members: HashSet<usize> = [header].into_iter().collect();
    while let Some(index) = pending.pop() {
        if index < header {
            return None;
        }
        if members.insert(index) {
            pending.extend(&nodes[index].predecessors);
        }
    }
    let mut members: Vec<usize> = members.into_iter().collect();
    members.sort_unstable();
    Some(members.into())
}

/// A copy of `graph` with the `splits` made, and for each the value that stands for it in its loop.
pub fn apply(graph: &Graph, splits: &[Split]) -> (Graph, Vec<Value>) {
    let (mut graph, mut inner_values) = (graph.clone(), Vec::new());
    // By header and original value: what the splits of the loops round it have made of the value.
    let mut outer: HashMap<(usize, Value), Value> = HashMap::new();
    for splits in splits.chunk_by(|a, b| a.nodes[0] == b.nodes[0]) {
        let (nodes, header) = (&splits[0].nodes, splits[0].nodes[0]);
        let mut renamed: HashMap<Value, Value> = HashMap::new();
        for split in splits {
            if let Some(phi) = graph.nodes[header].phis.iter_mut().find(|phi| phi.result == split.value) {
                phi.is_split = true;
                inner_values.push(split.value);
            } else {
                let inner = graph.fresh();
                renamed.insert(outer.get(&(header, split.value)).copied().unwrap_or(split.value), inner);
                outer.extend(nodes[1..].iter().map(|&index| ((index, split.value), inner)));
                inner_values.push(inner);
            }
        }
        rename_in_loop(&mut graph, nodes, &renamed);
    }
    (graph, inner_values)
}

/// Makes the loop of `nodes` read the values that `renamed` gives, and gives its header a phi for each.
fn rename_in_loop(graph: &mut Graph, nodes: &[usize], renamed: &HashMap<Value, Value>) {
    let rename = |value: &mut Value| *value = renamed.get(value).copied().unwrap_or(*value);
    for &index in nodes {
        let Node { steps, phis, predecessors, .. } = &mut graph.nodes[index];
        for value in steps.iter_mut().flat_map(|step| &mut step.inputs).flat_map(Port::values_mut) {
            rename(value);
        }
        for phi in phis {
            for (input, _) in phi.inputs.iter_mut().zip(&*predecessors).filter(|&(_, &from)| from >= nodes[0])
            {
                rename(input);
            }
        }
    }
    let mut phis: Vec<(Value, Value)> = renamed.iter().map(|(&outer, &inner)| (inner, outer)).collect();
    phis.sort_unstable();
    let header = &mut graph.nodes[nodes[0]];
    for (inner, outer) in phis {
        let inputs =
            header.predecessors.iter().map(|&from| if from < nodes[0] { outer } else { inner }).collect();
        header.phis.push(Phi { result: inner, inputs, is_split: true });
    }
    let words = graph.words.iter().filter_map(|[low, high]| Some([*renamed.get(low)?, *renamed.get(high)?]));
    let words: Vec<_> = words.collect();
    graph.words.extend(words);
}
