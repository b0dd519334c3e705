//! `rcall` and `rjmp` in place of `call` and `jmp`, within one section. They are shorter and faster.
//!
//! This only picks encodings, so it works on the code as it is written, where all distances are final.

use mi_core::ir::Inst;
use mi_core::pass::{Context, Unit};

use super::addresses::{Addresses, for_each_long_call};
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

pub fn near_calls(unit: &Unit, context: &Context<'_>) -> Vec<NearCall> {
    let (addresses, mut near) = (Addresses::new(unit), Vec::new());
    for (caller, member) in unit.members().iter().enumerate() {
        let function = &member.function;
        if caller >= unit.originals() || Goal::of(function, context).is_some() {
            for_each_long_call(function, addresses.spans[caller].start, |inst, address, offset| {
                if let Some(target) = addresses.near_target(caller, address, offset) {
                    near.push(NearCall {
                        caller,
                        inst,
                        is_counted: target.function >= Some(unit.originals()),
                    });
                }
            });
        }
    }
    near
}

pub fn run(unit: &mut Unit, context: &mut Context<'_>) {
    for round in 0..ROUNDS {
        let near = near_calls(unit, context);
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
