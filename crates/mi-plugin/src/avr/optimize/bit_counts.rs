//! Counts bits with libgcc's routines, as avr-gcc does. LLVM's formulas take 60 to 200 words, and no less time.

use target_avr::Device;

use super::cost::Goal;
use crate::bridge::ir::Opcode::LLVMAnd;
use crate::bridge::ir::{Builder, Module, Predicate, Value};

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    // Rust has routines of these names too, which may be what is being compiled.
    if !module.is_from_clang() {
        return;
    }
    for (intrinsic, stem) in [("llvm.ctlz.i", "clz"), ("llvm.cttz.i", "ctz"), ("llvm.ctpop.i", "popcount")] {
        for call in module.calls_of(intrinsic) {
            if stem != "popcount" || !is_better_in_place(call) {
                call_routine(call, stem, device);
            }
        }
    }
}

/// Whether a count of ones is quicker as a formula, or LLVM has a short cut, as for parity and powers of two.
fn is_better_in_place(call: Value<'_>) -> bool {
    let has_short_cut = |user: &Value<'_>| {
        user.predicate().is_some() && matches!(user.operand(1).number(), Some(1 | 2))
            || user.has_opcode(LLVMAnd) && user.operand(1).number() == Some(1)
    };
    call.ty().size() == 1
        || Goal::of(call.block().function()) == Goal::Speed
        || call.users().iter().all(has_short_cut)
}

fn call_routine(call: Value<'_>, stem: &str, device: Device<'_>) -> Option<()> {
    let (module, value, width) = (call.module(), call.operand(0), call.ty().bits()?);
    let (mode, full_width) = match width {
        8..=16 => ("hi", 16),
        17..=32 => ("si", 32),
        33..=64 if !device.is_reduced() => ("di", 64),
        _ => return None,
    };
    let name = format!("__{stem}{mode}2");
    if module.named_function(&name).is_some_and(|function| !function.is_declaration()) {
        return None;
    }
    let (out, byte) = (Builder::before(call), module.int(8));
    let mut count = out.call(&name, byte, &[out.convert(value, module.int(full_width))]);
    if stem == "clz" && width < full_width {
        count = out.sub(count, byte.number((full_width - width).into()));
    } else if stem == "ctz" && call.operand(1).is_null() {
        // The routine has no count for zero.
        let is_zero = out.compare(Predicate::LLVMIntEQ, value, value.ty().number(0));
        count = out.select(is_zero, byte.number(width.into()), count);
    }
    call.replace(out.convert(count, call.ty()));
    Some(())
}
