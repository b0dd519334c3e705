//! `static void *steps[] = {&&add, &&end};` holds byte addresses, but `ijmp` takes word addresses.
//!
//! No relocation mends that, nor `&&add - &&end`. So in such a function a label's value is a number, and
//! `goto *` is a switch.

use target_avr::Device;

use super::flash::is_in_data;
use crate::bridge::ir::{Block, Builder, Module, Opcode, Value};

/// `goto *(void *)0` restarts the program. LLVM takes a jump to what is no label of the function for unreachable.
pub fn leave_function(module: &mut Module<'_>, device: Device<'_>) {
    let text = if device.has_wide_program_counter() { "eijmp" } else { "ijmp" };
    for jump in module.instructions().filter(|inst| inst.has_opcode(Opcode::LLVMIndirectBr)) {
        let address = jump.operand(0);
        let leave = |before, target| {
            Builder::before(before).assembly((text, "z,~{memory}", true), module.tuple(&[]), &[target])
        };
        if jump.operands().len() == 1 {
            leave(jump, address);
            continue;
        }
        // clang sends each `goto *` of a function to one block.
        for block in
            jump.block().function().blocks().into_iter().filter(|_| address.has_opcode(Opcode::LLVMPHI))
        {
            let is_foreign = |target: &Value<'_>| {
                target.fixed_address().is_some() || target.underlying_object().is_function()
            };
            if let Some(target) = address.incoming(block).filter(is_foreign) {
                leave(block.terminator(), target);
            }
        }
    }
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let is_named = |block: &Block<'_>| block.has_address();
    for function in module.definitions() {
        let labels: Vec<Block<'_>> = function.blocks().into_iter().filter(is_named).collect();
        let is_computed = |label: &Block<'_>| {
            let users = label.address().users();
            is_in_data(label.address())
                || users.into_iter().any(|user| user.is_constant() && user.ty().bits().is_some())
        };
        if !labels.iter().any(is_computed) {
            continue;
        }
        for (number, label) in (1..).zip(&labels) {
            label.address().replace_uses(label.address().ty().number(number));
        }
        for jump in function.instructions().into_iter().filter(|inst| inst.has_opcode(Opcode::LLVMIndirectBr))
        {
            // Phis count edges, so one that repeats gets a number that no label has.
            let targets: Vec<Block<'_>> = jump.operands().filter_map(Value::as_block).collect();
            let number = |index: usize| {
                let known = labels
                    .iter()
                    .position(|label| *label == targets[index] && !targets[..index].contains(label));
                known.unwrap_or(labels.len() + index) as i64 + 1
            };
            let Some(&first) = targets.first() else { continue };
            let cases: Vec<(i64, Block<'_>)> =
                (1..targets.len()).map(|index| (number(index), targets[index])).collect();
            let out = Builder::before(jump);
            let width = if labels.len() + targets.len() < 0x100 { 8 } else { 16 };
            out.switch(out.convert(jump.operand(0), module.int(width)), first, &cases);
            jump.erase();
        }
    }
}
