//! A loop that tests a counter's value from before its step takes a copy in each round. Such a counter steps at the top
//! of the loop instead.

use target_avr::Device;

use super::pointers::{moved, split_sums};
use crate::avr::loops::{Loop, loops};
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Builder, Module, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        for body in loops(function) {
            advance(&body);
        }
    }
}

/// The constant that `next` adds to `phi`.
fn step<'m>(phi: Value<'m>, next: Value<'m>) -> Option<i64> {
    match next.opcode()? {
        LLVMAdd if next.operand(0) == phi => next.operand(1).number(),
        LLVMGetElementPtr => Some(split_sums(next)).filter(|&(base, _)| base == phi).map(|(_, bytes)| bytes),
        _ => None,
    }
}

fn advance(body: &Loop<'_>) -> Option<()> {
    let (entry, latch) = body.edges()?;
    let test = latch.terminator().operands().find(|operand| operand.predicate().is_some())?;
    let tested = test.operands().map(|value| match value.opcode() {
        Some(LLVMZExt | LLVMSExt | LLVMTrunc | LLVMPtrToInt) => value.operand(0),
        _ => value,
    });
    let (late, old_next, step) =
        tested.filter(|phi| phi.has_opcode(LLVMPHI) && phi.block() == body.header).find_map(|phi| {
            let next = phi.incoming(latch).filter(|next| next.opcode().is_some() && next.users() == [phi])?;
            Some((phi, next, step(phi, next)?))
        })?;
    let phi = Builder::before(late).phi(late.ty());
    let next = moved(&Builder::after(late), phi, step);
    phi.add_incoming(
        moved(&Builder::before(entry.terminator()), late.incoming(entry)?, step.wrapping_neg()),
        entry,
    );
    phi.add_incoming(next, latch);
    late.replace(next);
    old_next.erase();
    Some(())
}
