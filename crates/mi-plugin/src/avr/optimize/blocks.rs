//! Fills and copies a known number of bytes with a loop in place.
//!
//! The loop is about as short as the call, and leaves most registers alone. For speed it is unrolled, and at `-Os` so is a long fill.

use target_avr::Device;

use super::cost::Goal;
use crate::avr::loops::{MOST_ROUNDS, walk};
use crate::bridge::ir::{Builder, Module, Value};

/// LLVM writes fewer bytes out by itself.
const FEWEST_BYTES: u64 = 9;
/// The bytes of one round, for speed.
const UNROLLED: u64 = 4;
/// A copy or an unrolled fill in place is two words longer than a call, so with more copies the routine pays.
const MOST_COPIES: usize = 3;

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let (fills, copies) = (module.calls_of("llvm.memset.p0"), module.calls_of("llvm.memcpy.p0.p0"));
    let long = || {
        copies
            .iter()
            .map(|copy| copy.operand(2).unsigned())
            .filter(|number| number.is_none_or(|number| number >= FEWEST_BYTES))
    };
    let saves_routine =
        long().count() <= MOST_COPIES && long().all(|bytes| bytes.is_some_and(|bytes| bytes <= MOST_ROUNDS));
    let long_fills = || {
        fills
            .iter()
            .map(|fill| fill.operand(2).unsigned())
            .filter(|bytes| bytes.is_none_or(|bytes| bytes > MOST_ROUNDS))
    };
    let saves_memset = long_fills().count() <= MOST_COPIES && long_fills().all(|bytes| bytes.is_some());
    for (call, is_copy) in
        fills.iter().map(|&fill| (fill, false)).chain(copies.iter().map(|&copy| (copy, true)))
    {
        let (function, count) = (call.block().function(), call.operand(2).unsigned().unwrap_or(0));
        let is_unrolled = match Goal::of(function) {
            Goal::Speed => true,
            Goal::Size => !is_copy && count > MOST_ROUNDS && saves_memset,
            Goal::MinSize => false,
        };
        let step = if is_unrolled { UNROLLED } else { 1 };
        let is_short = count <= MOST_ROUNDS && (!is_copy || saves_routine);
        if (FEWEST_BYTES..0x8000).contains(&count)
            && (step > 1 || is_short)
            && call.operand(3).number() == Some(0)
            && function.is_optimized()
        {
            expand(call, is_copy, count, step);
        }
    }
}

/// Turns each short copy of a constant into stores of its bytes, so that the constant takes no memory.
pub fn store_constants(module: &mut Module<'_>, _: Device<'_>) {
    for copy in module.calls_of("llvm.memcpy.p0.p0") {
        let source = copy.operand(1);
        let Some(bytes) = copied_constants(copy) else { continue };
        let out = Builder::before(copy);
        for (offset, byte) in (0..).zip(bytes) {
            out.store(byte, out.offset(copy.operand(0), module.int(16).number(offset)));
        }
        copy.erase();
        if source.is_local() && source.is_unused() {
            source.erase();
        }
    }
}

/// The bytes that `copy` reads, if they are few and known.
fn copied_constants(copy: Value<'_>) -> Option<Vec<Value<'_>>> {
    let (source, byte) = (copy.operand(1), copy.module().int(8));
    let count = copy.operand(2).unsigned().filter(|&count| count < FEWEST_BYTES)?;
    let is_plain = copy.operand(3).number() == Some(0) && copy.block().function().is_optimized();
    if !is_plain || !source.is_read_only() || !source.section().is_empty() || source.certain_size()? < count {
        return None;
    }
    (0..count as i64)
        .map(|at| source.initial_value(at, byte).filter(|byte| byte.number().is_some()))
        .collect()
}

fn expand<'m>(call: Value<'m>, is_copy: bool, count: u64, step: u64) {
    let (byte, word) = (call.module().int(8), call.module().int(16));
    let starts = [call.operand(0), call.operand(1)];
    let write = |out: &Builder<'m>, pointers: &[Value<'m>], offset: u64| {
        let at = |pointer| out.offset(pointer, word.number(offset as i64));
        out.store(pointers.get(1).map_or(starts[1], |&from| out.load(byte, at(from))), at(pointers[0]));
    };
    let pointers = &starts[..1 + usize::from(is_copy)];
    let ends = walk(call, pointers, word.number((count - count % step) as i64), step, write);
    for offset in 0..count % step {
        write(&Builder::before(call), &ends, offset);
    }
    call.erase();
}
