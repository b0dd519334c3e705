//! Readies a lifted program: drops what nothing observes, and finds where paths meet.
//!
//! Liveness starts from events, accesses, branches and returns and follows demand backwards, so the many flags that
//! nothing reads cost nothing later.

use cranelift_entity::{EntitySet, SecondaryMap};
use hashbrown::HashSet;
use mi_core::analysis::{Dominators, Loops};
use mi_core::ir::{Function, Inst};
use mi_core::semantics::Op;

use crate::program::{Action, Exit, Program, SegmentId, Step, StepId};
use crate::slots::Slot;

pub fn prune(program: &mut Program, function: &Function) {
    let order = ranked(program, function);
    for segment in program.segments.values_mut() {
        (segment.is_reached, segment.is_join) = (false, false);
        segment.live.clear();
    }
    let mut predecessors: SecondaryMap<SegmentId, Vec<SegmentId>> = SecondaryMap::new();
    for (rank, &id) in order.iter().enumerate() {
        let segment = &mut program.segments[id];
        (segment.rank, segment.is_reached) = (rank as u32, true);
        for &target in segment.exit.targets().iter() {
            predecessors[target].push(id);
        }
    }
    keep_observed(program, &order, &predecessors);
    mark_idle_loads(program);
    mark_endless(program, &order, &predecessors);
    let joins = order.iter().filter(|&&id| predecessors[id].len() > 1);
    for (join, is_soft) in
        joins.map(|&id| (first_work(program, id), program.segments[id].ends_guard)).collect::<Vec<_>>()
    {
        let join = &mut program.segments[join];
        join.ends_guard = is_soft && (join.ends_guard || !join.is_join);
        join.is_join = true;
    }
}

/// The reachable segments in reverse postorder. Loop exits are visited first, which puts them last.
fn ranked(program: &Program, function: &Function) -> Vec<SegmentId> {
    let loops = Loops::new(function, &Dominators::new(function));
    let depth = |id: SegmentId| {
        program.segments[id].block.and_then(|block| loops.of(block)).map(|it| loops.depth(it))
    };
    let (mut order, mut seen, mut stack) = (Vec::new(), EntitySet::new(), vec![Program::ENTRY]);
    seen.insert(Program::ENTRY);
    while let Some(&top) = stack.last() {
        let unseen = program.segments[top].exit.targets().iter().filter(|&&target| !seen.contains(target));
        match unseen.min_by_key(|&&target| depth(target)) {
            Some(&next) => {
                seen.insert(next);
                stack.push(next);
            }
            None => order.extend(stack.pop()),
        }
    }
    order.reverse();
    order
}

enum Demand {
    Step(StepId),
    /// A slot at the start of the segment.
    Entering(Slot),
    /// A slot at its end.
    Leaving(Slot),
}

fn keep_observed(
    program: &mut Program,
    order: &[SegmentId],
    predecessors: &SecondaryMap<SegmentId, Vec<SegmentId>>,
) {
    let mut demands = Vec::new();
    // The later ways out of an indirect branch use steps of the segment in which it began.
    let mut homes = vec![Program::ENTRY; program.steps.len()];
    for &id in order {
        let segment = &program.segments[id];
        for &step in segment.steps.iter() {
            homes[step as usize] = id;
        }
        let events = segment.steps.iter().filter(|&&step| {
            matches!(
                program.step(step).action,
                Action::Event(..) | Action::Touch(_) | Action::Assume | Action::Invariant | Action::Promise
            )
        });
        demands.extend(events.map(|&step| (id, Demand::Step(step))));
        match &segment.exit {
            Exit::Branch(condition, ..) => demands.push((id, Demand::Step(*condition))),
            Exit::Return(slots, _) => demands.extend(slots.iter().map(|&slot| (id, Demand::Leaving(slot)))),
            Exit::Jump(_) | Exit::Unreachable => {}
        }
    }
    let mut needed = vec![false; program.steps.len()];
    let (mut entering, mut assigned) = (HashSet::new(), HashSet::new());
    while let Some((id, demand)) = demands.pop() {
        let segment = &mut program.segments[id];
        match demand {
            Demand::Step(step) if !std::mem::replace(&mut needed[step as usize], true) => {
                let step = &program.steps[step as usize];
                demands.extend(step.inputs.iter().map(|&input| (homes[input as usize], Demand::Step(input))));
                if let Action::Read(slot) = step.action {
                    demands.push((id, Demand::Entering(slot)));
                }
            }
            Demand::Entering(slot) if entering.insert((id, slot)) => {
                segment.live.push(slot);
                demands.extend(predecessors[id].iter().map(|&earlier| (earlier, Demand::Leaving(slot))));
            }
            Demand::Leaving(slot) => match segment.assignments.binary_search_by_key(&slot, |it| it.slot) {
                Ok(index) => {
                    assigned.insert((id, slot));
                    demands.push((id, Demand::Step(segment.assignments[index].value)));
                }
                Err(_) => demands.push((id, Demand::Entering(slot))),
            },
            Demand::Step(_) | Demand::Entering(_) => {}
        }
    }
    for (id, segment) in program.segments.iter_mut() {
        segment.steps.retain(|&step| needed[step as usize]);
        segment.assignments.retain(|assignment| assigned.contains(&(id, assignment.slot)));
        segment.live.sort_unstable();
        segment.only_moves = segment.steps.iter().all(|&step| is_move(program.steps[step as usize].action));
    }
}

fn mark_idle_loads(program: &mut Program) {
    let loading = |step: &Step| if let Action::Load(_, inst) = step.action { Some(inst) } else { None };
    let used: HashSet<Inst> = program.live_steps().filter_map(loading).collect();
    let idle: HashSet<Inst> =
        program.steps.iter().filter_map(loading).filter(|it| !used.contains(it)).collect();
    for step in &mut program.steps {
        if let Action::Touch(touch) = &mut step.action {
            touch.is_idle = idle.contains(&touch.inst);
        }
    }
}

fn mark_endless(
    program: &mut Program,
    order: &[SegmentId],
    predecessors: &SecondaryMap<SegmentId, Vec<SegmentId>>,
) {
    for &id in order.iter() {
        program.segments[id].is_endless = true;
    }
    let mut ending: Vec<SegmentId> =
        order.iter().copied().filter(|&id| program.segments[id].exit.targets().is_empty()).collect();
    while let Some(id) = ending.pop() {
        if std::mem::take(&mut program.segments[id].is_endless) {
            ending.extend(&predecessors[id]);
        }
    }
}

/// Passes add and remove blocks that only move values. So paths are taken to meet after such blocks, at a
/// point that both sides have.
fn first_work(program: &Program, start: SegmentId) -> SegmentId {
    let mut id = start;
    loop {
        let segment = &program.segments[id];
        match segment.exit {
            // A jump backwards may close a loop of moves alone, which needs a join too.
            Exit::Jump(next) if segment.only_moves && program.segments[next].rank > segment.rank => id = next,
            _ => return id,
        }
    }
}

fn is_move(action: Action) -> bool {
    matches!(
        action,
        Action::Read(_)
            | Action::Undefined
            | Action::Constant(_)
            | Action::Op(Op::Extract { .. } | Op::Concat)
    )
}
