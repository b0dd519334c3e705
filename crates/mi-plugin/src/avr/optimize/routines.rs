//! Quicker routines for libgcc's wide products and unsigned divisions, which its signed ones call too.
//!
//! For speed, the divisions skip the bytes of the quotient that are zero. Without that they are shorter than libgcc's.
//! The products call no other routine. All have libgcc's names and registers and are weak, so a program has one copy, or else its own.

use target_avr::{Device, feature};

use super::cost::Goal;
use super::division::is_by_multiplication;
use crate::avr::facts::is_known;
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Module, Value};

const ROUTINES: [(u32, &str, &str); 2] =
    [(16, "__udivmodhi4", include_str!("divide16.s")), (32, "__udivmodsi4", include_str!("divide32.s"))];

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    add_divisions(module, device);
    if device.0.has(feature::MUL) {
        add_products(module);
    }
}

fn add_divisions(module: &Module<'_>, device: Device<'_>) {
    // Rust has no libgcc, and its own routine for 32 bits takes four times the flash of ours.
    let is_rust = module.producers().iter().any(|producer| producer.starts_with("rustc"));
    // The goal of a division that calls a routine, if ours suits it.
    let goal = |inst: &Value<'_>| {
        let function = inst.block().function();
        let is_division = matches!(inst.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem));
        if !is_division || !function.is_optimized() {
            return None;
        }
        match Goal::of(function) {
            Goal::Speed => (!is_by_multiplication(*inst, device)).then_some(Goal::Speed),
            _ if is_rust => (inst.ty().bits() == Some(32)).then_some(Goal::Speed),
            _ if inst.operand(1).unsigned().is_some_and(u64::is_power_of_two) => None,
            goal => is_known("linked").then_some(goal),
        }
    };
    let divisions: Vec<(Option<u32>, Goal)> =
        module.instructions().filter_map(|inst| Some((inst.ty().bits(), goal(&inst)?))).collect();
    for (bits, name, code) in ROUTINES {
        let goals = divisions.iter().filter(|&&(width, _)| width == Some(bits)).map(|&(_, goal)| goal);
        if let Some(goal) = goals.min().filter(|_| device.has_movw()) {
            define(module, name, &code.replace("QUICK", if goal == Goal::Speed { "1" } else { "0" }));
        }
    }
}

fn add_products(module: &Module<'_>) {
    let is_product = |inst: &Value<'_>| {
        inst.has_opcode(LLVMMul)
            && matches!(inst.ty().bits(), Some(32 | 64))
            && inst.block().function().is_optimized()
    };
    // Narrower factors have routines of their own.
    let is_full = |product: &Value<'_>| {
        let half = 4 * product.ty().size() as u32;
        product.operands().all(|factor| !factor.has_opcode(LLVMSExt) && factor.possible_ones() >> half != 0)
    };
    let products: Vec<Value<'_>> = module.instructions().filter(is_product).collect();
    let best_goal = |bits: u32| {
        let full = products.iter().filter(|product| product.ty().bits() == Some(bits) && is_full(product));
        full.map(|product| Goal::of(product.block().function())).min()
    };
    // Ours is shorter than libgcc's with the two routines that it calls, but other products may need those anyway.
    let pays = |goal: Goal| match goal {
        Goal::Speed => true,
        Goal::Size => is_known("linked"),
        Goal::MinSize => is_known("linked") && products.iter().all(is_full),
    };
    if best_goal(32).is_some_and(pays) {
        define(module, "__mulsi3", include_str!("multiply32.s"));
    }
    if best_goal(64) == Some(Goal::Speed) {
        define(module, "__muldi3", &multiply64());
    }
}

/// r25..r18 * r17..r10 => r25..r18. The columns go from the highest down, so each replaces a byte that is done with.
fn multiply64() -> String {
    // A column is summed in the first three of these. r31 is zero.
    const SUM: [u8; 8] = [26, 27, 30, 31, 31, 31, 31, 31];
    let mut lines: Vec<String> = vec!["clr r31".into()];
    for column in (0..8).rev() {
        let width = 8 - column;
        lines.extend([format!("mul r18, r{}", 10 + column), "movw r26, r0".into()]);
        if width > 2 {
            lines.push("clr r30".into());
        }
        for index in 1..=column {
            lines.push(format!("mul r{}, r{}", 18 + index, 10 + column - index));
            lines.extend(
                ["add r26, r0", "adc r27, r1", "adc r30, r31"].into_iter().take(width).map(String::from),
            );
        }
        for (index, part) in SUM.iter().enumerate().take(width) {
            lines.push(format!("{} r{}, r{part}", ["mov", "add", "adc"][index.min(2)], 18 + column + index));
        }
    }
    lines.extend(["clr r1", "ret"].map(String::from));
    format!("\t{}\n", lines.join("\n\t"))
}

/// Adds a weak routine in assembly, of which the linker keeps one copy, unless the module has one of that name.
///
/// It asks for no alignment: GNU as would note that in `.avr.prop`, which then names a discarded section.
pub(super) fn define(module: &Module<'_>, name: &str, code: &str) {
    let is_defined = module.named_function(name).is_some_and(|function| !function.is_declaration());
    if !is_defined && !module.assembly().contains(&format!("{name}:")) {
        module.append_assembly(&format!(
            ".pushsection .text.{name},\"axG\",@progbits,{name},comdat\n.weak {name}\n\
             .type {name},@function\n{name}:\n{code}.size {name},.-{name}\n.popsection\n"
        ));
    }
}
