//! LLVM hoists every sum out of a loop, where it then takes the place of a variable. A pointer plus a constant is
//! cheaper to have where it is needed.

use hashbrown::HashSet;
use target_avr::Device;

use crate::avr::loops::{Loop, loops};
use crate::bridge::ir::Opcode::LLVMPHI;
use crate::bridge::ir::{Builder, Module, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        for body in loops(function) {
            sink_sums(&body);
        }
    }
}

/// `pointer` without the constants that are added to it, and their sum.
pub fn split_sums(pointer: Value<'_>) -> (Value<'_>, i64) {
    let bytes =
        pointer.stride().and_then(|stride| Some(pointer.operand(1).number()?.wrapping_mul(stride as i64)));
    bytes.map_or((pointer, 0), |bytes| {
        let (base, more) = split_sums(pointer.operand(0));
        (base, bytes.wrapping_add(more))
    })
}

/// A pointer or a number, plus a constant.
pub fn moved<'m>(out: &Builder<'m>, value: Value<'m>, amount: i64) -> Value<'m> {
    match value.ty().space() {
        _ if amount == 0 => value,
        Some(_) => out.offset(value, out.module.int(16).number(amount)),
        None => out.add(value, value.ty().number(amount)),
    }
}

/// Adds a constant to a pointer where that is needed, if the loop holds the pointer anyway.
fn sink_sums(body: &Loop<'_>) {
    let code: Vec<Value<'_>> = body.instructions().filter(|inst| !inst.has_opcode(LLVMPHI)).collect();
    let outer: HashSet<Value<'_>> =
        code.iter().flat_map(|inst| inst.operands()).filter(|&operand| !body.defines(operand)).collect();
    let bases: Vec<Value<'_>> = outer.iter().map(|&pointer| split_sums(pointer).0).collect();
    for user in code {
        for (index, sum) in user.operands().enumerate().filter(|(_, operand)| outer.contains(operand)) {
            let (base, offset) = split_sums(sum);
            if base != sum
                && sum.ty().space().is_some()
                && bases.iter().filter(|&&other| other == base).count() > 1
            {
                user.set_operand(index, moved(&Builder::before(user), base, offset));
            }
        }
    }
}
