//! Orders the steps of a node, so that they need fewer registers, tests and moves of pointers.

use std::ops::Range;

use mi_core::ir::Function;

use super::flags::{self, CARRY};
use super::graph::{Addressing, Graph, Node, Op, Step, Value};
use crate::op;

/// Loads a variable's bytes only when they are needed, so that a wide sum takes fewer registers.
pub fn sink_loads(graph: &mut Graph, function: &Function) {
    /// More loads than there are registers gain nothing by waiting together.
    const MOST_WAITING: usize = 64;
    let loads_variable =
        |step: &Step| matches!(step.op, Op::Load(Addressing::Absolute(_) | Addressing::Frame(..)));
    if !graph.steps().any(loads_variable) {
        return;
    }
    let mut reads: Vec<u8> = vec![0; graph.value_count()];
    let merged = graph.nodes.iter().flat_map(|node| &node.phis).flat_map(|phi| phi.inputs.iter().copied());
    for value in graph.steps().flat_map(Step::read).chain(merged) {
        reads[value.index()] = reads[value.index()].saturating_add(1);
    }
    for node in &mut graph.nodes {
        if !node.steps.iter().any(loads_variable) {
            continue;
        }
        let (mut waiting, room) = (Vec::<Step>::new(), Vec::with_capacity(node.steps.len()));
        for step in std::mem::replace(&mut node.steps, room) {
            let is_ordered = matches!(step.op, Op::Load(_)) && function.has_ordered_access(step.origin);
            if loads_variable(&step) && !is_ordered {
                if waiting.len() == MOST_WAITING {
                    node.steps.push(Step { order: step.order, ..waiting.remove(0) });
                }
                waiting.push(step);
                continue;
            }
            // A branch wants its comparison whole, and the last thing before it.
            let is_barrier = is_ordered
                || matches!(step.op, Op::Store(_) | Op::Kept | Op::WriteStack | Op::Compare(_) | Op::Test);
            let is_read = |load: &Step| step.read().any(|value| value == load.outputs[0].value());
            // A word that has to be copied is loaded whole, for a `movw`.
            let copied =
                waiting.iter().find(|load| is_read(load) && reads[load.outputs[0].value().index()] > 1);
            let whole = copied.map(|load| load.origin);
            let is_due = |load: &mut Step| is_barrier || is_read(load) || Some(load.origin) == whole;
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
        if let Some((sum, test)) = counter_of(&node.steps, function) {
            let order = node.steps[test].order;
            for step in &mut node.steps[sum.clone()] {
                step.order = order;
            }
            node.steps[sum.start..test].rotate_left(sum.len());
        }
    }
}

/// The steps that add a constant to what `steps` test for zero at their end, if they can move, and the test's start.
fn counter_of(steps: &[Step], function: &Function) -> Option<(Range<usize>, usize)> {
    // The steps round `index` that pass flags to each other.
    let chain = |index: usize| {
        let start = (0..=index).rfind(|&at| flags::live_before(&steps[at], function).is_empty())?;
        let last = (index..steps.len()).find(|&at| steps[at].live_flags.is_empty());
        Some(start..last.map_or(steps.len(), |last| last + 1))
    };
    let test = chain(steps.len().checked_sub(1)?)?;
    if !steps[test.clone()].iter().all(tests_for_zero) {
        return None;
    }
    let tested = steps[test.start].input(0);
    let sum =
        chain(steps[..test.start].iter().rposition(|step| step.written().any(|value| value == tested))?)?;
    let between = steps.get(sum.end..test.start).filter(|between| !between.is_empty())?;
    let is_movable = |step: &Step| {
        matches!(step.op, Op::Binary(_) | Op::Unary(_))
            && step.read().skip(1).all(|value| value.number().is_some())
            && !step.written().any(|result| between.iter().flat_map(Step::read).any(|value| value == result))
    };
    steps[sum.clone()].iter().all(is_movable).then_some((sum, test.start))
}

fn tests_for_zero(step: &Step) -> bool {
    step.op == Op::Test || matches!(step.op, Op::Compare(_)) && step.input(1) == Value::ZERO
}

// ldd a, Z+2; ld b, Z  =>  ld b, Z; ldd a, Z+2
/// Orders neighbouring loads through one pointer by address, and likewise stores, so that the pointer can walk.
pub fn sort_accesses(graph: &mut Graph, function: &Function) {
    let kind = |step: &Step| {
        let is_free = step.displacement().is_some() && !function.has_ordered_access(step.origin);
        is_free.then(|| (step.inputs[0].values, matches!(step.op, Op::Load(_))))
    };
    let are_alike = |a: &Step, b: &Step| kind(a).is_some() && kind(a) == kind(b);
    for run in graph.nodes.iter_mut().flat_map(|node| node.steps.chunk_by_mut(are_alike)) {
        if !run.is_sorted_by_key(Step::displacement) {
            let order = run[0].order;
            run.sort_by_key(Step::displacement);
            for step in run {
                step.order = order;
            }
        }
    }
}

// lsl a; tst old a; brmi  =>  lsl a; brcs
pub fn branch_on_carry(graph: &mut Graph, function: &mut Function) {
    for node in &mut graph.nodes {
        if let Some(tested) = tested_bit(node, function)
            && shifted_bit(&node.steps[..node.steps.len() - 1], function) == Some(tested)
        {
            let is_if_set = [op::BRMIk, op::BRNEk].contains(&function.opcode(node.branches[0]));
            function.set_opcode(node.branches[0], if is_if_set { op::BRLOk } else { op::BRSHk });
            node.steps.pop();
        }
    }
}

/// The value and the mask that the last step of `node` tests for its branch alone.
fn tested_bit(node: &Node, function: &Function) -> Option<(Value, u8)> {
    let (test, rest) = node.steps.split_last()?;
    match function.opcode(*node.branches.first()?) {
        _ if test.live_flags.count() != 1 => None,
        op::BRMIk | op::BRPLk if test.op == Op::Test => Some((test.input(0), 0x80)),
        op::BRNEk | op::BREQk if tests_for_zero(test) && test.op != Op::Compare(op::CPCRdRr) => {
            let mask = rest.iter().rfind(|step| step.written().any(|value| value == test.input(0)))?;
            (mask.op == Op::Binary(op::ANDRdRr)).then_some((mask.input(0), mask.input(1).number()?))
        }
        _ => None,
    }
}

/// The value and the mask of the bit that a shift has left in the carry after `steps`.
fn shifted_bit(steps: &[Step], function: &Function) -> Option<(Value, u8)> {
    let step =
        steps.iter().rfind(|step| step.op == Op::Kept || flags::written(step, function).intersects(CARRY))?;
    match step.op {
        Op::Binary(op::ADDRdRr | op::ADCRdRr) if step.input(0) == step.input(1) => {
            Some((step.input(0), 0x80))
        }
        Op::Unary(op::LSRRd | op::ASRRd | op::RORRd) => Some((step.input(0), 1)),
        _ => None,
    }
}
