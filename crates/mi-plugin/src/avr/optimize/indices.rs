//! A byte that steps through a small array cannot wrap round, since the next access would lie outside the array.
//!
//! LLVM does not see that, and works out each address anew. A word in the byte's place lets a pointer walk the array.

use target_avr::Device;

use super::cost::Goal;
use crate::avr::loops::{Loop, loops};
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Builder, Module, Value};

/// The most elements that may be added to the byte and then to the address, and the most that the array may have.
/// A byte that has wrapped is then past the end.
const FARTHEST: u64 = 8;
const MOST_ELEMENTS: u64 = 255 - 2 * FARTHEST;

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let is_wanted = |function: &Value<'_>| function.is_optimized() && Goal::of(*function) < Goal::MinSize;
    for function in module.definitions().filter(is_wanted) {
        for body in loops(function) {
            for phi in body.header.instructions().into_iter().take_while(|inst| inst.has_opcode(LLVMPHI)) {
                widen(phi, &body);
            }
        }
    }
}

/// `value` without a constant that is added to it, and that constant.
fn split_sum(value: Value<'_>) -> (Value<'_>, i64) {
    let constant = value.has_opcode(LLVMAdd).then(|| value.operand(1).number()).flatten();
    constant.map_or((value, 0), |constant| (value.operand(0), constant))
}

/// The loads and stores that are at most `reach` bytes from `pointer`, if those are all that it is used for.
fn accesses(pointer: Value<'_>, reach: u64) -> Option<Vec<Value<'_>>> {
    let mut found: Vec<Value<'_>> = Vec::new();
    for user in pointer.users() {
        if user.has_opcode(LLVMLoad) || user.has_opcode(LLVMStore) && user.operand(0) != pointer {
            found.push(user);
        } else {
            let distance = user.stride()?.checked_mul(user.operand(1).number()?.unsigned_abs())?;
            found.extend(accesses(user, reach.checked_sub(distance)?)?);
        }
    }
    Some(found)
}

/// If each round accesses `element`, of a small array, at `byte` plus a constant, that constant.
fn offset_from<'m>(byte: Value<'m>, element: Value<'m>, body: &Loop<'m>) -> Option<i64> {
    let stride = element.stride().filter(|&bytes| bytes > 0)?;
    let (array, (index, offset)) = (element.operand(0), split_sum(element.operand(1)));
    // Code that walks a section of several arrays counts on more than one.
    let is_small = array.certain_size().is_some_and(|size| size > stride && size / stride <= MOST_ELEMENTS)
        && array.section().is_empty();
    let is_near = index.has_opcode(LLVMZExt)
        && index.operand(0) == byte
        && index.ty().bits() == Some(16)
        && offset.unsigned_abs() <= FARTHEST;
    let is_walked = || {
        let found = accesses(element, FARTHEST * stride).unwrap_or_default();
        found.iter().any(|&access| body.defines(access) && body.always_runs(access.block()))
    };
    (is_small && is_near && is_walked()).then_some(offset)
}

fn widen<'m>(byte: Value<'m>, body: &Loop<'m>) -> Option<()> {
    let (entry, latch) = body.edges()?;
    let (previous, step) = split_sum(byte.incoming(latch)?);
    if byte.ty().bits() != Some(8) || previous != byte || step.abs() != 1 {
        return None;
    }
    let elements: Vec<(Value<'m>, i64)> =
        body.instructions().filter_map(|inst| Some((inst, offset_from(byte, inst, body)?))).collect();
    if elements.is_empty() {
        return None;
    }
    let word = byte.module().int(16);
    let index = Builder::before(byte).phi(word);
    index.add_incoming(Builder::before(entry.terminator()).convert(byte.incoming(entry)?, word), entry);
    index.add_incoming(Builder::after(byte.incoming(latch)?).add(index, word.number(step)), latch);
    for (element, offset) in elements {
        element.set_operand(1, Builder::before(element).add(index, word.number(offset)));
    }
    Some(())
}
