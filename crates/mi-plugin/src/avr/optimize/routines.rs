//! Quicker routines for libgcc's unsigned divisions, which its signed ones call too.
//!
//! They skip the bytes of the quotient that are zero. They have libgcc's names and registers and are weak, so
//! a program has one copy, or else its own.

use target_avr::Device;

use super::cost::Goal;
use super::division::is_by_multiplication;
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Module, Value};

const ROUTINES: [(u32, &str, &str); 2] =
    [(16, "__udivmodhi4", include_str!("divide16.s")), (32, "__udivmodsi4", include_str!("divide32.s"))];

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    // Rust has no libgcc, and its own routine for 32 bits takes four times the flash of ours.
    let is_rust = module.producers().iter().any(|producer| producer.starts_with("rustc"));
    let wants_routine = |inst: &Value<'_>| {
        let function = inst.block().function();
        matches!(inst.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem))
            && match Goal::of(function) {
                Goal::Speed => !function.has_attribute("optnone") && !is_by_multiplication(*inst, device),
                _ => is_rust && inst.ty().bits() == Some(32),
            }
    };
    let widths: Vec<u32> =
        module.instructions().filter(wants_routine).filter_map(|inst| inst.ty().bits()).collect();
    for (_, name, code) in ROUTINES.iter().filter(|(bits, ..)| widths.contains(bits) && device.has_movw()) {
        if module.functions().iter().all(|function| function.name() != *name) {
            define(module, name, code);
        }
    }
}

/// Adds a weak routine in assembly, of which the linker keeps one copy, unless the module has it already.
///
/// It asks for no alignment: GNU as would note that in `.avr.prop`, which then names a discarded section.
pub(super) fn define(module: &Module<'_>, name: &str, code: &str) {
    if !module.assembly().contains(&format!("{name}:")) {
        module.append_assembly(&format!(
            ".pushsection .text.{name},\"axG\",@progbits,{name},comdat\n.weak {name}\n\
             .type {name},@function\n{name}:\n{code}.size {name},.-{name}\n.popsection\n"
        ));
    }
}
