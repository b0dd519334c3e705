//! Last changes to a graph before it gets registers.

use hashbrown::HashMap;
use mi_core::ir::Function;

use super::build::Builder;
use super::frame::add_spill_slot;
use super::registers::{ANY, PRODUCT};
use super::ssa::{Graph, Op, Place, Port, Step, Value, flag};
use super::sweep::{live_before, written_flags};
use crate::op;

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

/// Works the address of a stack object out anew in each block and after each call, as that is cheaper than
/// to keep it.
pub fn repeat_addresses(graph: &mut Graph, function: &Function) {
    let steps =
        graph.nodes.iter().flat_map(|node| &node.steps).filter(|step| matches!(step.op, Op::Address(..)));
    let makers: HashMap<Value, Step> =
        steps.flat_map(|step| step.written().map(|value| (value, step.clone()))).collect();
    for index in (0..graph.nodes.len()).filter(|_| !makers.is_empty()) {
        let mut at_hand: HashMap<Value, Value> = HashMap::new();
        let mut steps: Vec<Step> = Vec::new();
        // Where a step that changes the flags can go.
        let mut gap = None;
        let fetch = |graph: &mut Graph,
                     steps: &mut Vec<Step>,
                     at_hand: &mut HashMap<Value, Value>,
                     gap: Option<usize>,
                     value: Value| {
            if let Some((maker, gap)) = makers.get(&value).zip(gap).filter(|_| !at_hand.contains_key(&value))
            {
                let beside = steps.get(gap).or(steps.last()).unwrap_or(maker);
                let mut copy =
                    Step { origin: beside.origin, order: beside.order, live_flags: 0, ..maker.clone() };
                for result in copy.outputs[0].values_mut() {
                    let fresh = graph.fresh();
                    at_hand.insert(std::mem::replace(result, fresh), fresh);
                }
                steps.insert(gap, copy);
            }
            at_hand.get(&value).copied().unwrap_or(value)
        };
        for mut step in std::mem::take(&mut graph.nodes[index].steps) {
            gap = (live_before(&step, function) == 0 && step.op != Op::Entry).then_some(steps.len()).or(gap);
            for value in step.inputs.iter_mut().flat_map(Port::values_mut) {
                *value = fetch(graph, &mut steps, &mut at_hand, gap, *value);
            }
            if step.clobbers & !PRODUCT != 0 {
                (gap, at_hand) = (None, HashMap::new());
            }
            gap = (step.live_flags == 0 && !graph.nodes[index].jumps_indirectly)
                .then_some(steps.len() + 1)
                .or(gap);
            steps.push(step);
        }
        gap = gap.or(Some(0).filter(|_| steps.is_empty() && graph.nodes[index].successors.len() == 1));
        for to in graph.nodes[index].successors.clone() {
            let edge = graph.nodes[to].predecessors.iter().position(|&from| from == index).expect("an edge");
            for phi in 0..graph.nodes[to].phis.len() {
                let input = graph.nodes[to].phis[phi].inputs[edge];
                graph.nodes[to].phis[phi].inputs[edge] = fetch(graph, &mut steps, &mut at_hand, gap, input);
            }
        }
        graph.nodes[index].steps = steps;
    }
}

/// Loads a variable's bytes only when they are needed, so that a wide sum takes fewer registers.
pub fn sink_loads(graph: &mut Graph, function: &Function) {
    for node in &mut graph.nodes {
        let mut waiting: Vec<Step> = Vec::new();
        for step in std::mem::take(&mut node.steps) {
            let is_ordered = || function.has_ordered_access(step.origin);
            if matches!(step.op, Op::Load(Place::Absolute(_) | Place::Frame(..))) && !is_ordered() {
                waiting.push(step);
                continue;
            }
            // A branch wants its comparison whole, and the last thing before it.
            let is_barrier =
                matches!(step.op, Op::Store(_) | Op::Kept | Op::WriteStack | Op::Compare(_) | Op::Test)
                    || matches!(step.op, Op::Load(_)) && is_ordered();
            let is_due =
                |load: &mut Step| is_barrier || step.read().any(|value| value == load.outputs[0].value());
            node.steps.extend(waiting.extract_if(.., is_due).map(|load| Step { order: step.order, ..load }));
            node.steps.push(step);
        }
        node.steps.append(&mut waiting);
    }
}

// dec n; adiw Z, 2; tst n; brne  =>  adiw Z, 2; dec n; tst n; brne
/// Works a counter out just before its test, which then need not be made.
pub fn sink_counters(graph: &mut Graph, function: &Function) {
    for node in graph.nodes.iter_mut().filter(|node| !node.branches.is_empty()) {
        let steps = &mut node.steps;
        // The steps round `index` that pass flags to each other.
        let chain = |steps: &[Step], index: usize| {
            let start = (0..=index).rfind(|&at| live_before(&steps[at], function) == 0)?;
            Some(
                start
                    ..(index..steps.len())
                        .find(|&at| steps[at].live_flags == 0)
                        .map_or(steps.len(), |at| at + 1),
            )
        };
        let Some(test) = steps.len().checked_sub(1).and_then(|last| chain(steps, last)) else { continue };
        let is_zero_test = |step: &Step| {
            step.op == Op::Test || matches!(step.op, Op::Compare(_)) && step.inputs[1].value() == Value::ZERO
        };
        let tested = steps[test.start].read().next().filter(|_| steps[test.clone()].iter().all(is_zero_test));
        let maker =
            steps[..test.start].iter().rposition(|step| step.written().any(|own| Some(own) == tested));
        let Some(sum) = maker.and_then(|at| chain(steps, at)).filter(|sum| sum.end < test.start) else {
            continue;
        };
        let is_movable = |step: &Step| {
            let is_read =
                |value| steps[sum.end..test.start].iter().flat_map(Step::read).any(|own| own == value);
            matches!(step.op, Op::Binary(_) | Op::Unary(_))
                && step.read().skip(1).all(|own| own.number().is_some())
                && !step.written().any(is_read)
        };
        if steps[sum.clone()].iter().all(is_movable) {
            let order = steps[test.start].order;
            steps[sum.clone()].iter_mut().for_each(|step| step.order = order);
            steps[sum.start..test.start].rotate_left(sum.len());
        }
    }
}

// ldd a, Z+2; ld b, Z  =>  ld b, Z; ldd a, Z+2
/// Orders neighbouring loads through one pointer by address, and likewise stores, so that the pointer can walk.
pub fn sort_accesses(graph: &mut Graph, function: &Function) {
    let place = |step: &Step| match step.op {
        Op::Load(Place::Pointer(offset)) | Op::Store(Place::Pointer(offset))
            if !function.has_ordered_access(step.origin) =>
        {
            Some((offset, (step.inputs[0].values, matches!(step.op, Op::Load(_)))))
        }
        _ => None,
    };
    let are_alike = |a: &Step, b: &Step| place(a).zip(place(b)).is_some_and(|((_, a), (_, b))| a == b);
    for run in graph.nodes.iter_mut().flat_map(|node| node.steps.chunk_by_mut(are_alike)) {
        if !run.is_sorted_by_key(place) {
            let order = run[0].order;
            run.sort_by_key(place);
            run.iter_mut().for_each(|step| step.order = order);
        }
    }
}

// lsl a; tst old a; brmi  =>  lsl a; brcs
pub fn branch_on_carry(graph: &mut Graph, function: &mut Function) {
    for node in &mut graph.nodes {
        let (Some(&branch), Some((test, rest))) = (node.branches.first(), node.steps.split_last()) else {
            continue;
        };
        let input = |step: &Step, index: usize| step.inputs.get(index).map(Port::value);
        let masked = || {
            let is_zero_test = test.op == Op::Test
                || test.op == Op::Compare(op::CPRdRr) && input(test, 1) == Some(Value::ZERO);
            let mask = rest.iter().rfind(|step| step.written().any(|value| Some(value) == input(test, 0)))?;
            (is_zero_test && mask.op == Op::Binary(op::ANDRdRr))
                .then_some((input(mask, 0)?, input(mask, 1)?.number()?))
        };
        let tested = match function.opcode(branch) {
            op::BRMIk | op::BRPLk if test.op == Op::Test => input(test, 0).zip(Some(0x80)),
            op::BRNEk | op::BREQk => masked(),
            _ => None,
        };
        let shifted = rest
            .iter()
            .rfind(|step| written_flags(step, function) & flag::CARRY != 0 || step.op == Op::Kept)
            .and_then(|step| match step.op {
                Op::Binary(op::ADDRdRr | op::ADCRdRr) if input(step, 0) == input(step, 1) => {
                    input(step, 0).zip(Some(0x80))
                }
                Op::Unary(op::LSRRd | op::ASRRd | op::RORRd) => input(step, 0).zip(Some(1)),
                _ => None,
            });
        if tested.is_some() && tested == shifted && test.live_flags.is_power_of_two() {
            let is_if_set = [op::BRMIk, op::BRNEk].contains(&function.opcode(branch));
            function.set_opcode(branch, if is_if_set { op::BRLOk } else { op::BRSHk });
            node.steps.pop();
        }
    }
}
