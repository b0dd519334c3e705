//! `i % 10` in a loop that counts `i` up becomes a second counter, which wraps round.

use target_avr::Device;

use crate::avr::loops::{Loop, loops};
use crate::bridge::ir::{Builder, Evolution, Module, Opcode, Predicate, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        if !function.instructions().into_iter().any(|inst| divisor(inst).is_some()) {
            continue;
        }
        let evolution = Evolution::of(function);
        for body in loops(function) {
            for inst in body.instructions().collect::<Vec<_>>() {
                if let Some(counter) = counter(inst, &body, &evolution) {
                    inst.replace(Builder::before(inst).convert(counter, inst.ty()));
                }
            }
        }
    }
}

/// The divisor of a remainder that fits a byte, and that a mask would not give.
fn divisor(inst: Value<'_>) -> Option<u64> {
    let is_remainder = inst.has_opcode(Opcode::LLVMURem) && inst.ty().bits() <= Some(32);
    let divisor = is_remainder.then(|| inst.operand(1).unsigned())??;
    Some(divisor).filter(|divisor| (3..0x100).contains(divisor) && !divisor.is_power_of_two())
}

/// A new byte that is the remainder `inst` in each round of `body`.
fn counter<'m>(inst: Value<'m>, body: &Loop<'m>, evolution: &Evolution<'m>) -> Option<Value<'m>> {
    let (divisor, dividend) = (divisor(inst)?, inst.operand(0));
    let (entry, latch) = body.edges()?;
    // A dividend that steps by one and never is all ones cannot wrap round itself.
    let is_counter = evolution.step(dividend, body.header) == Some(1)
        && evolution.maximum(dividend) < dividend.ty().number(-1).unsigned()?;
    if !is_counter {
        return None;
    }
    let (first, byte) = (body.first(dividend, entry)?.unsigned()?, inst.module().int(8));
    let counter = Builder::before(body.header.first()).phi(byte);
    // Before the loop's test, which the branch then still follows.
    let (branch, code) = (latch.terminator(), latch.instructions());
    let test = code.iter().rev().nth(1).copied().filter(|&test| test.predicate().is_some() && test != inst);
    let out = Builder::before(test.unwrap_or(branch));
    let next = out.add(counter, byte.number(1));
    let wraps = out.compare(Predicate::LLVMIntEQ, next, byte.number(divisor as i64));
    counter.add_incoming(byte.number((first % divisor) as i64), entry);
    counter.add_incoming(out.select(wraps, byte.number(0), next), latch);
    Some(counter)
}
