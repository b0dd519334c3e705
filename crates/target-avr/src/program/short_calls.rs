//! `rcall` and `rjmp` in place of `call` and `jmp`, within one section. They are shorter and faster.
//!
//! This only picks encodings, so it works on the code as it is written, where all distances are final.

use mi_core::ir::Inst;
use mi_core::pass::{Context, Unit};

use super::addresses::{Addresses, Extent, LongCall};
use crate::body::Goal;
use crate::op::{CALLk, RCALLk, RJMPk};

/// Each round brings a few more callees into range.
const ROUNDS: usize = 3;

/// A `call` or a `jmp` that could be relative.
pub struct NearCall {
    caller: usize,
    inst: Inst,
    /// Whether a pass added the callee, and has counted these bytes as saved already.
    pub is_counted: bool,
}

/// The calls that are near while the functions have these `extents`, which are then those with the calls shortened.
pub fn near_calls(unit: &Unit, extents: &mut [Extent], context: &Context<'_>) -> Vec<NearCall> {
    let (addresses, mut near) = (Addresses::new(unit, extents), Vec::new());
    for (caller, (member, extent)) in unit.members().iter().zip(extents).enumerate() {
        if extent.calls.is_empty()
            || caller < unit.originals() && Goal::of(&member.function, context).is_none()
        {
            continue;
        }
        let mut saved = 0;
        extent.calls.retain_mut(|LongCall { inst, callee, offset }| {
            let target = addresses.near_target(caller, *callee, addresses.spans[caller].start + *offset);
            *offset -= saved;
            if let Some(target) = target {
                near.push(NearCall {
                    caller,
                    inst: *inst,
                    is_counted: target.function >= Some(unit.originals()),
                });
                saved += 2;
            }
            target.is_none()
        });
        extent.bytes -= saved;
    }
    near
}

pub fn run(unit: &mut Unit, context: &mut Context<'_>) {
    let mut extents = Extent::of_each(unit);
    for round in 0..ROUNDS {
        let near = near_calls(unit, &mut extents, context);
        for &NearCall { caller, inst, is_counted } in &near {
            let function = unit.function_mut(caller);
            function.set_opcode(inst, if function.opcode(inst) == CALLk { RCALLk } else { RJMPk });
            context.count("calls shortened");
            context.add("bytes saved", if is_counted && round == 0 { 0 } else { 2 });
        }
        if near.is_empty() {
            break;
        }
    }
}
