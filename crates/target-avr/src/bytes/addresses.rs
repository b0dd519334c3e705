//! Values that are cheaper to fetch from the frame, or to work out again, than to keep in registers.

use hashbrown::HashMap;
use mi_core::ir::Function;

use super::builder::Builder;
use super::flags::live_before;
use super::graph::{Addressing, Graph, Op, Port, Step, Value};
use crate::frame::add_spill_slot;

/// Passes a phi through memory where an indirect jump leads to it, since no move fits on that way.
pub fn demote_phis(graph: &mut Graph, function: &mut Function) {
    for index in 0..graph.nodes.len() {
        let predecessors = graph.nodes[index].predecessors.clone();
        let jump = predecessors.iter().map(|&from| &graph.nodes[from]).find(|from| from.jumps_indirectly);
        let Some(origin) = jump.and_then(|from| Some(from.steps.last()?.origin)) else { continue };
        for phi in std::mem::take(&mut graph.nodes[index].phis) {
            let slot = Addressing::Frame(add_spill_slot(function), 0);
            let mut out = Builder { graph, steps: Vec::new(), origin, order: 0 };
            for &input in &phi.inputs {
                out.store(slot, None, input);
            }
            out.step(Op::Load(slot), &[], &[Port::byte(phi.result)]);
            let mut steps = out.steps;
            graph.nodes[index].steps.splice(..0, steps.pop());
            for (store, &from) in steps.into_iter().zip(&predecessors) {
                let node = &mut graph.nodes[from];
                node.steps.insert(node.steps.len() - usize::from(node.jumps_indirectly), store);
            }
        }
    }
}

/// Works the address of a stack object out anew in each node and after each call.
pub fn repeat(graph: &mut Graph, function: &Function) {
    let addresses = graph.steps().filter(|step| matches!(step.op, Op::Address(..)));
    let makers: HashMap<Value, Step> =
        addresses.flat_map(|step| step.written().map(|value| (value, step.clone()))).collect();
    if makers.is_empty() {
        return;
    }
    for index in 0..graph.nodes.len() {
        let steps = Vec::with_capacity(graph.nodes[index].steps.len() * 9 / 8);
        let mut node = Repeater { makers: &makers, copies: HashMap::new(), steps, gap: None };
        for mut step in std::mem::take(&mut graph.nodes[index].steps) {
            if live_before(&step, function).is_empty() && step.op != Op::Entry {
                node.gap = Some(node.steps.len());
            }
            for value in step.inputs.iter_mut().flat_map(Port::values_mut) {
                *value = node.fetch(graph, *value);
            }
            if step.is_call_like() {
                node.gap = None;
                node.copies.clear();
            }
            if step.live_flags.is_empty() && !graph.nodes[index].jumps_indirectly {
                node.gap = Some(node.steps.len() + 1);
            }
            node.steps.push(step);
        }
        if node.steps.is_empty() && graph.nodes[index].successors.len() == 1 {
            node.gap = Some(0);
        }
        for to in graph.nodes[index].successors.clone() {
            let edge = graph.nodes[to].edge_from(index);
            for phi in 0..graph.nodes[to].phis.len() {
                let input = graph.nodes[to].phis[phi].inputs[edge];
                graph.nodes[to].phis[phi].inputs[edge] = node.fetch(graph, input);
            }
        }
        graph.nodes[index].steps = node.steps;
    }
}

/// One node, as it is written anew.
struct Repeater<'m> {
    /// The step that makes each byte of an address.
    makers: &'m HashMap<Value, Step>,
    /// The copies of those bytes that are at hand.
    copies: HashMap<Value, Value>,
    steps: Vec<Step>,
    /// Where a step that changes the flags can go.
    gap: Option<usize>,
}

impl Repeater<'_> {
    /// The copy of `value` that is at hand, once one has been made if it is an address.
    fn fetch(&mut self, graph: &mut Graph, value: Value) -> Value {
        if let (Some(maker), Some(gap)) = (self.makers.get(&value), self.gap)
            && !self.copies.contains_key(&value)
        {
            let beside = self.steps.get(gap).or(self.steps.last()).unwrap_or(maker);
            let mut copy = Step {
                origin: beside.origin,
                order: beside.order,
                live_flags: Default::default(),
                ..maker.clone()
            };
            for result in copy.outputs[0].values_mut() {
                let fresh = graph.fresh();
                self.copies.insert(*result, fresh);
                *result = fresh;
            }
            self.steps.insert(gap, copy);
        }
        self.copies.get(&value).copied().unwrap_or(value)
    }
}
