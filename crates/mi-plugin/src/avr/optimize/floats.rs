//! Quicker sums, products and quotients of `float`, where speed is the goal.
//!
//! avr-libc's routines are written for size. Ours take the usual case, in which both numbers and the result are
//! normal, and round to nearest as those do. They hand every other case to the library, so all bits are the same.

use target_avr::{Device, feature};

use super::cost::Goal;
use super::routines::define;
use crate::bridge::ir::Opcode::{LLVMFAdd, LLVMFDiv, LLVMFMul, LLVMFSub};
use crate::bridge::ir::{Builder, Module, Opcode, Value};

/// Each operation with the library's routine, ours, and its code.
const ROUTINES: [(Opcode, &str, &str, &str); 4] = [
    (LLVMFSub, "__subsf3", "__quick_subsf3", "\tsubi r21, 0x80\n\tjmp __quick_addsf3\n"),
    (LLVMFAdd, "__addsf3", "__quick_addsf3", include_str!("float_add.s")),
    (LLVMFMul, "__mulsf3", "__quick_mulsf3", include_str!("float_multiply.s")),
    (LLVMFDiv, "__divsf3", "__quick_divsf3", include_str!("float_divide.s")),
];
/// Multiplies by adding to the exponent.
const SCALE: &str = "__quick_scalesf3";

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    // Parts without `jmp` have no flash to spare.
    if !device.0.has(feature::MUL) || !device.has_long_jumps() {
        return;
    }
    let wants_speed = |inst: &Value<'_>| {
        let function = inst.block().function();
        inst.ty().is_float() && Goal::of(function) == Goal::Speed && function.is_optimized()
    };
    // The device has no fused operation, so LLVM would split this too.
    for call in module.calls_of("llvm.fmuladd.f32").into_iter().filter(wants_speed) {
        let out = Builder::before(call);
        call.replace(out.binary(
            LLVMFAdd,
            out.binary(LLVMFMul, call.operand(0), call.operand(1)),
            call.operand(2),
        ));
    }
    // A program may bring its own arithmetic.
    if module
        .definitions()
        .any(|function| ROUTINES.iter().any(|&(_, library, ..)| function.name() == library))
    {
        return;
    }
    let mut used: Vec<&str> = Vec::new();
    for inst in module.instructions() {
        if let Some(&(opcode, _, name, _)) = ROUTINES.iter().find(|&&(opcode, ..)| inst.has_opcode(opcode))
            && wants_speed(&inst)
        {
            let name = if opcode == LLVMFMul && is_scale(inst.operand(1)) { SCALE } else { name };
            inst.replace(Builder::before(inst).call(name, inst.ty(), &[inst.operand(0), inst.operand(1)]));
            used.push(name);
        }
    }
    for (opcode, _, name, code) in ROUTINES {
        if used.contains(&name) || opcode == LLVMFAdd && used.contains(&ROUTINES[0].2) {
            define(module, name, code);
        }
    }
    if used.contains(&SCALE) {
        define(module, SCALE, include_str!("float_scale.s"));
    }
}

/// Whether `factor` is a power of two that [`SCALE`] takes.
fn is_scale(factor: Value<'_>) -> bool {
    let bits = factor.float().map_or(0, |factor| factor.abs().to_bits());
    bits.trailing_zeros() >= 23 && (64..=190).contains(&(bits >> 23))
}
