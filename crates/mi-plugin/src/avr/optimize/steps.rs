//! In `a[i++] = x`, the step comes before the last use of the old value, which must then be copied. It moves after that.

use hashbrown::HashMap;
use target_avr::Device;

use crate::bridge::ir::Opcode::{LLVMAdd, LLVMPHI};
use crate::bridge::ir::{Builder, Module, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        for block in function.blocks() {
            let code: Vec<Value<'_>> = block.instructions();
            if !code.iter().copied().any(is_step) {
                continue;
            }
            // The first and the last position at which each value is read.
            let mut reads: HashMap<Value<'_>, [usize; 2]> = HashMap::with_capacity(code.len());
            for (position, inst) in code.iter().enumerate().filter(|(_, inst)| !inst.has_opcode(LLVMPHI)) {
                for operand in inst.operands().filter(|operand| !operand.is_constant()) {
                    reads.entry(operand).or_insert([position; 2])[1] = position;
                }
            }
            for (position, &step) in code.iter().enumerate().filter(|(_, inst)| is_step(**inst)) {
                let [_, last] = reads[&step.operand(0)];
                let is_in_time = reads.get(&step).is_none_or(|&[first, _]| first > last);
                if last > position && last + 1 < code.len() && is_in_time && !is_step(code[last]) {
                    Builder::after(code[last]).take(step);
                }
            }
        }
    }
}

/// Whether `inst` adds a constant to a variable.
fn is_step(inst: Value<'_>) -> bool {
    (inst.has_opcode(LLVMAdd) || inst.stride().is_some())
        && !inst.operand(0).is_constant()
        && inst.operand(1).number().is_some()
}
