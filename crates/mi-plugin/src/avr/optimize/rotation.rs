//! Which loops are tested at their end where size is the goal.
//!
//! Rotation copies a loop's test to its entry. That is free only where the copy folds away, as in `for (i = 0; i < 8; i++)`.
//! Any other loop is entered by a jump to its one test.

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Block, Value};

/// The most instructions of a test, with the phis that it reads.
const LONGEST_TEST: usize = 16;

/// Whether all that `header` works out is a constant on the way from `entry`.
pub fn is_free<'m>(header: Block<'m>, entry: Block<'m>) -> bool {
    let code: Vec<Value<'m>> =
        header.instructions().into_iter().filter(|inst| !inst.has_opcode(LLVMPHI)).collect();
    let is_known = |operand: Value<'m>| match operand.opcode().filter(|_| operand.block() == header) {
        Some(LLVMPHI) => operand.incoming(entry).is_some_and(is_fixed),
        Some(_) => true,
        None => operand.as_block().is_some() || is_fixed(operand),
    };
    let folds = |inst: &Value<'m>| {
        !matches!(inst.opcode(), Some(LLVMLoad | LLVMStore | LLVMCall)) && inst.operands().all(is_known)
    };
    code.len() <= LONGEST_TEST && code.iter().all(folds)
}

/// Whether `value` is a constant, or a constant way into a local array.
fn is_fixed(value: Value<'_>) -> bool {
    value.is_constant()
        || value.ty().space().is_some() && value.base_and_offset().0.allocated_type().is_some()
}
