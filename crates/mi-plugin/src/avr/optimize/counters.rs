//! LLVM's strength reduction lets a loop test a counter's value from before its step, which takes a copy in each round.
//!
//! Such a counter is often just another one after its step. If not, it steps at the top of the loop instead.

use target_avr::Device;

use crate::avr::loops::{Loop, loops};
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Block, Builder, Module, Value};

/// A phi that starts at a constant, and that each round adds a constant to.
#[derive(Clone, Copy)]
struct Counter<'m> {
    phi: Value<'m>,
    next: Value<'m>,
    start: i64,
    step: i64,
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.definitions().filter(|function| !function.has_attribute("optnone")) {
        for body in loops(function) {
            if let (&[entry], &[latch]) = (&body.entries[..], &body.latches[..]) {
                advance(&body, entry, latch);
            }
        }
    }
}

fn counter<'m>(phi: Value<'m>, entry: Block<'m>, latch: Block<'m>) -> Option<Counter<'m>> {
    let (start, next) = (phi.incoming(entry)?.number()?, phi.incoming(latch)?);
    let is_step = next.has_opcode(LLVMAdd) && next.operand(0) == phi && phi.operands().len() == 2;
    Some(Counter { phi, next, start, step: is_step.then(|| next.operand(1).number())?? })
}

/// `value` without an extension.
fn unextended(value: Value<'_>) -> Value<'_> {
    if matches!(value.opcode(), Some(LLVMZExt | LLVMSExt)) { value.operand(0) } else { value }
}

fn advance<'m>(body: &Loop<'m>, entry: Block<'m>, latch: Block<'m>) -> Option<()> {
    let counters: Vec<Counter<'m>> =
        body.header.instructions().into_iter().filter_map(|phi| counter(phi, entry, latch)).collect();
    let test = latch.terminator().operands().find(|operand| operand.predicate().is_some())?;
    let late = *counters.iter().find(|late| {
        late.next.users() == [late.phi] && test.operands().any(|operand| unextended(operand) == late.phi)
    })?;
    let (ty, start) = (late.phi.ty(), late.start.wrapping_sub(late.step));
    let is_twin = |twin: &&Counter<'m>| {
        let is_in_latch = |user: &Value<'m>| user.block() == latch && !user.has_opcode(LLVMPHI);
        (twin.phi.ty(), twin.start, twin.step) == (ty, start, late.step)
            && twin.next.users() == [twin.phi]
            && late.phi.users().iter().all(is_in_latch)
    };
    let (phi, out) = match counters.iter().find(is_twin) {
        Some(twin) => {
            let first_use = latch.instructions().into_iter().find(|inst| late.phi.users().contains(inst))?;
            (twin.phi, Builder::before(first_use))
        }
        None => {
            let phi = Builder::before(late.phi).phi(ty);
            phi.add_incoming(ty.number(start), entry);
            phi.add_incoming(phi, latch);
            (phi, Builder::after(late.phi))
        }
    };
    let (next, old_next) = (out.add(phi, ty.number(late.step)), phi.incoming(latch)?);
    phi.set_operand(phi.operands().position(|input| input == old_next)?, next);
    late.phi.replace(next);
    late.next.erase();
    Some(())
}
