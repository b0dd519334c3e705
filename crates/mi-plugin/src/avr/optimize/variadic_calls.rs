//! Calls of `printf` and its like push each argument and pop it again. For size, those with arguments of the same types
//! pass them in registers, to one function that does that for all.

use std::collections::BTreeMap;

use target_avr::Device;

use super::cost::Goal;
use crate::bridge::ir::{Builder, Module, Opcode, Value};

/// The bytes of arguments that fit the registers which any call overwrites.
const MOST_BYTES: u64 = 8;

/// What tells the types of arguments apart: the bits of an integer, the space of a pointer, and the size.
type Shape = (Option<u32>, Option<u32>, u64);

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    if device.is_reduced() {
        return;
    }
    for callee in module.functions().into_iter().filter(|&function| ignores_its_caller(function)) {
        let mut groups: BTreeMap<Vec<Shape>, Vec<Value<'_>>> = BTreeMap::new();
        for call in callee.calls().into_iter().filter(|&call| can_go_round(call, callee)) {
            let types = call.arguments().into_iter().map(Value::ty);
            groups
                .entry(types.map(|ty| (ty.bits(), ty.space(), ty.size())).collect())
                .or_default()
                .push(call);
        }
        for calls in groups.values().filter(|calls| calls.len() > 1) {
            share(callee, calls);
        }
    }
}

/// Whether `function` is variadic, and is known not to look at its return address.
fn ignores_its_caller(function: Value<'_>) -> bool {
    let looks = |inst: Value<'_>| {
        inst.callee().is_some_and(|callee| {
            ["returnaddress", "frameaddress"].iter().any(|word| callee.name().contains(word))
        })
    };
    function.signature().is_variadic()
        && !function.has_attribute("returns_twice")
        && match function.is_declaration() {
            true => {
                ["printf", "scanf"].iter().any(|word| function.name().trim_end_matches("_P").ends_with(word))
            }
            false => !function.instructions().into_iter().any(looks),
        }
}

fn can_go_round<'m>(call: Value<'m>, callee: Value<'m>) -> bool {
    let (caller, arguments) = (call.block().function(), call.arguments());
    let is_plain = |(index, argument): (usize, &Value<'_>)| {
        let ty = argument.ty();
        (ty.bits().or(ty.space()).is_some() || ty.is_float()) && ty.size() >= 2 && !call.passes_copy(index)
    };
    call.has_opcode(Opcode::LLVMCall)
        && call.has_signature(callee.signature())
        && Goal::of(caller) > Goal::Speed
        && caller.section().is_empty()
        && !["optnone", "signal", "interrupt"].iter().any(|name| caller.has_attribute(name))
        && arguments.iter().enumerate().all(is_plain)
        && (4..=MOST_BYTES)
            .contains(&arguments.iter().map(|argument| argument.ty().size().next_multiple_of(2)).sum())
}

fn share<'m>(callee: Value<'m>, calls: &[Value<'m>]) {
    let (model, caller) = (calls[0], calls[0].block().function());
    let types: Vec<_> = model.arguments().into_iter().map(Value::ty).collect();
    let name = format!("{}.shared", callee.name());
    let out = Builder::for_helper_of(caller, &name, model.ty().function(&types));
    let helper = out.function();
    out.leave(out.call_with(callee, &helper.parameters()));
    for &call in calls {
        call.replace(Builder::before(call).call_with(helper, &call.arguments()));
    }
}
