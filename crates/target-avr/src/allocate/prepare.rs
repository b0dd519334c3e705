//! Last changes to a graph before it gets registers.

use hashbrown::HashMap;
use mi_core::ir::Function;

use super::build::Builder;
use super::frame::add_spill_slot;
use super::registers::ANY;
use super::ssa::{Graph, Op, Place, Port, Step, Value};
use super::sweep::live_before;

/// Passes a phi through memory where an indirect jump leads to it, since no move fits on that way.
pub fn demote_phis(graph: &mut Graph, function: &mut Function) {
    for index in 0..graph.nodes.len() {
        let predecessors = graph.nodes[index].predecessors.clone();
        let jump = predecessors.iter().map(|&from| &graph.nodes[from]).find(|from| from.jumps_indirectly);
        let Some(origin) = jump.and_then(|from| Some(from.steps.last()?.origin)) else { continue };
        for phi in std::mem::take(&mut graph.nodes[index].phis) {
            let place = Place::Frame(add_spill_slot(function), 0);
            let mut out = Builder { graph, steps: Vec::new(), origin, order: 0 };
            phi.inputs.iter().for_each(|&input| out.store(place, None, input));
            out.step(Op::Load(place), &[], &[Port::new(&[phi.result], ANY)], 0);
            let mut steps = out.steps;
            graph.nodes[index].steps.splice(..0, steps.pop());
            for (store, &from) in steps.into_iter().zip(&predecessors) {
                let node = &mut graph.nodes[from];
                node.steps.insert(node.steps.len() - usize::from(node.jumps_indirectly), store);
            }
        }
    }
}

/// Works the address of a stack object out anew after each call, as that is cheaper than to keep it.
pub fn repeat_addresses(graph: &mut Graph, function: &Function) {
    let steps =
        graph.nodes.iter().flat_map(|node| &node.steps).filter(|step| matches!(step.op, Op::Address(..)));
    let makers: HashMap<Value, Step> =
        steps.flat_map(|step| step.written().map(|value| (value, step.clone()))).collect();
    for index in (0..graph.nodes.len()).filter(|_| !makers.is_empty()) {
        let mut at_hand: HashMap<Value, Value> = HashMap::new();
        let mut steps: Vec<Step> = Vec::new();
        for mut step in std::mem::take(&mut graph.nodes[index].steps) {
            let is_passed = matches!(step.op, Op::Kept | Op::Push) && live_before(&step, function) == 0;
            for value in step.inputs.iter_mut().flat_map(Port::values_mut) {
                if let Some(maker) = makers.get(value).filter(|_| is_passed && !at_hand.contains_key(value)) {
                    let mut copy = Step { origin: step.origin, order: step.order, ..maker.clone() };
                    for result in copy.outputs[0].values_mut() {
                        let fresh = graph.fresh();
                        at_hand.insert(std::mem::replace(result, fresh), fresh);
                    }
                    steps.push(copy);
                }
                *value = at_hand.get(value).copied().unwrap_or(*value);
            }
            if step.op == Op::Kept {
                at_hand.clear();
            }
            steps.push(step);
        }
        graph.nodes[index].steps = steps;
    }
}
