//! Keeps computations and reloads out of timed sequences.
//!
//! A write that unlocks a register must be followed within four cycles by the write that changes it. So the
//! first write moves down past what only computes, and the values that the second one needs are in registers
//! before the first. No access moves past another. The passes after allocation never widen a window.

use mi_core::ir::Function;

use super::graph::{Addressing, Graph, Op, Port, Step, Value};
use crate::isa::device::port;

/// What is written to CCP to unlock I/O registers, `spm`, and the self-programming of the reduced core.
const SIGNATURES: [u8; 3] = [0xd8, 0x9d, 0xe7];
/// Writes that have more steps between them were never meant as a sequence, and may be the edges of a pulse.
const WIDEST: usize = 10;

/// Each write of a long row opens a window, and holds what the next one does. Registers limit how far that reaches.
const MOST_HELD: usize = 10;

/// Tightens each window of `graph`.
pub fn tighten(graph: &mut Graph, function: &Function) {
    for index in 0..graph.nodes.len() {
        let mut steps = std::mem::take(&mut graph.nodes[index].steps);
        for opener in (0..steps.len()).rev() {
            if let Some(closer) = closer_of(&steps, opener, function) {
                let opener = sink_opener(&mut steps, opener);
                if let Some(hold) = hold_inputs(graph, &steps[opener..=closer]) {
                    steps.insert(opener, hold);
                }
            }
        }
        graph.nodes[index].steps = steps;
    }
}

/// What `step` writes, with its pointer, if it is a volatile store that may reach a device's register.
fn device_write(step: &Step, function: &Function) -> Option<(Addressing, Option<[Value; 2]>)> {
    let Op::Store(addressing) = step.op else { return None };
    let pointer = match addressing {
        Addressing::Io(..port::SPL) | Addressing::Absolute(_) => None,
        Addressing::Pointer(_) => Some(step.inputs[0].values),
        _ => return None,
    };
    function.has_ordered_access(step.origin).then_some((addressing, pointer))
}

/// The write that the one at `opener` may unlock: the next, if it is to the same register or follows a signature.
fn closer_of(steps: &[Step], opener: usize, function: &Function) -> Option<usize> {
    let opened = device_write(&steps[opener], function)?;
    let has_effect = |step: &Step| matches!(step.op, Op::Store(_) | Op::Kept | Op::Push | Op::WriteStack);
    let closer = opener + 1 + steps[opener + 1..].iter().take(WIDEST).position(has_effect)?;
    let closed = device_write(&steps[closer], function)?;
    let written = steps[opener].inputs.last()?.value().number();
    (closed == opened || written.is_some_and(|number| SIGNATURES.contains(&number))).then_some(closer)
}

/// Moves the store at `opener` past the arithmetic after it. Returns its new index.
fn sink_opener(steps: &mut [Step], opener: usize) -> usize {
    let only_computes = |step: &&Step| !matches!(step.op, Op::Load(_) | Op::Store(_) | Op::Hold);
    let last = opener + steps[opener + 1..].iter().take_while(only_computes).count();
    (steps[opener].order, steps[opener].live_flags) = (steps[last].order, steps[last].live_flags);
    steps[opener..=last].rotate_left(1);
    last
}

/// The step that brings to registers what `window` reads and does not compute, if more than its opener needs that.
fn hold_inputs(graph: &Graph, window: &[Step]) -> Option<Step> {
    let is_made_inside = |value: Value| window.iter().flat_map(Step::written).any(|made| made == value);
    let mut hold = Step { op: Op::Hold, ..window[0].clone() };
    let openers_inputs = hold.inputs.len();
    for port in window[1..].iter().flat_map(|step| &step.inputs) {
        let is_pointer = |port: &Port| port.values().len() == 2;
        let is_held = hold.inputs.iter().any(|held| held.values() == port.values());
        // With a frame, only X and Z are left for pointers.
        let has_room = hold.inputs.len() < MOST_HELD
            && (!is_pointer(port) || hold.inputs.iter().filter(|held| is_pointer(held)).count() < 2);
        let is_needed = is_pointer(port) || graph.is_computed(port.value());
        if is_needed && has_room && !is_held && port.fixed().is_none() && !is_made_inside(port.value()) {
            hold.inputs.push(*port);
        }
    }
    (hold.inputs.len() > openers_inputs).then_some(hold)
}
