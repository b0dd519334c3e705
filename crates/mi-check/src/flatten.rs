//! Turns branches around plain arithmetic into selects.
//!
//! Passes go both ways between the two forms, so a proof that fails is tried again with selects on both sides.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use mi_core::semantics::Op;

use crate::program::{Action, Assignment, Exit, Program, Segment, SegmentId, Step, StepId};
use crate::slots::{Slot, Slots};

/// What the slots hold at some point of a segment, where that is not what they came with.
type Values = BTreeMap<Slot, Assignment>;

/// Gives whether any branch has gone. The program must be pruned afterwards.
pub fn flatten(program: &mut Program, slots: &Slots) -> bool {
    let mut entries: SecondaryMap<SegmentId, usize> = SecondaryMap::new();
    let mut order: Vec<SegmentId> =
        program.segments.keys().filter(|&id| program.segments[id].is_reached).collect();
    order.sort_by_key(|&id| std::cmp::Reverse(program.segments[id].rank));
    for &id in &order {
        for &target in program.segments[id].exit.targets() {
            entries[target] += 1;
        }
    }
    let mut has_changed = false;
    for id in order {
        let Exit::Branch(condition, targets, _) = program.segments[id].exit else { continue };
        let [(first, join), (second, other_join)] = targets.map(|target| arm(program, &entries, target));
        if join != other_join || program.segments[join].rank <= program.segments[id].rank {
            continue;
        }
        let start: Values = program.segments[id].assignments.iter().map(|it| (it.slot, *it)).collect();
        let ends = [first, second]
            .map(|arm| arm.into_iter().fold(start.clone(), |values, part| absorb(program, id, part, values)));
        let mut merged = Vec::new();
        for slot in
            ends.iter().flat_map(|end| end.keys().copied()).collect::<std::collections::BTreeSet<Slot>>()
        {
            let width = slots[slot].width;
            let [yes, no] = ends.each_ref().map(|end| {
                end.get(&slot)
                    .map_or_else(|| program.append(id, Action::Read(slot), width, &[]), |it| it.value)
            });
            let value = if yes == no {
                yes
            } else {
                program.append(id, Action::Op(Op::Select), width, &[condition, yes, no])
            };
            merged.push(Assignment { slot, value, inst: None });
        }
        (program.segments[id].assignments, program.segments[id].exit) = (merged, Exit::Jump(join));
        entries[join] -= 1;
        has_changed = true;
    }
    has_changed
}

/// The segments from `start` on that only compute and that nothing else leads to, and the one after them.
fn arm(
    program: &Program,
    entries: &SecondaryMap<SegmentId, usize>,
    start: SegmentId,
) -> (Vec<SegmentId>, SegmentId) {
    let (mut parts, mut id) = (Vec::new(), start);
    while let Segment { exit: Exit::Jump(next), steps, .. } = &program.segments[id]
        && entries[id] == 1
        && steps.iter().all(|&step| only_computes(program.step(step).action))
    {
        parts.push(id);
        id = *next;
    }
    (parts, id)
}

fn only_computes(action: Action) -> bool {
    use Action::*;
    matches!(action, Constant(_) | Read(_) | Undefined | Symbol(_) | Op(_) | Lesser | Apply(..) | Assume)
}

/// Appends the steps of `part` to the segment `into`, where the slots hold `values`. Gives what they then hold.
fn absorb(program: &mut Program, into: SegmentId, part: SegmentId, mut values: Values) -> Values {
    let mut copies: HashMap<StepId, StepId> = HashMap::new();
    for id in program.segments[part].steps.clone() {
        let Step { action, width, inputs } = program.step(id).clone();
        let inputs: Vec<StepId> = inputs.iter().map(|input| *copies.get(input).unwrap_or(input)).collect();
        let copy = match action {
            // A promise only holds on its own path.
            Action::Assume => continue,
            Action::Read(slot) if let Some(held) = values.get(&slot) => held.value,
            _ => program.append(into, action, width, &inputs),
        };
        copies.insert(id, copy);
    }
    for &assignment in &program.segments[part].assignments {
        let value = *copies.get(&assignment.value).unwrap_or(&assignment.value);
        values.insert(assignment.slot, Assignment { value, ..assignment });
    }
    values
}
