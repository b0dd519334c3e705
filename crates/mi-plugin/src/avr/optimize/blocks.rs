//! Fills and copies a known number of bytes with a loop in place.
//!
//! The loop is about as short as the call, and leaves most registers alone. For speed it is unrolled.

use target_avr::Device;

use super::cost::Goal;
use crate::bridge::ir::{Block, Builder, Module, Predicate, Value};

/// LLVM writes fewer bytes out by itself.
const FEWEST_BYTES: u64 = 9;
/// A byte counts so many rounds.
const MOST_ROUNDS: u64 = 256;
/// The bytes of one round, for speed.
const UNROLLED: u64 = 4;
/// A copy in place is two words longer than a call, so with more copies the routine pays.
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
    for (call, is_copy) in
        fills.iter().map(|&fill| (fill, false)).chain(copies.iter().map(|&copy| (copy, true)))
    {
        let (function, count) = (call.block().function(), call.operand(2).unsigned().unwrap_or(0));
        let step = if Goal::of(function) == Goal::Speed { UNROLLED } else { 1 };
        let is_short = count <= MOST_ROUNDS && (!is_copy || saves_routine);
        if (FEWEST_BYTES..0x8000).contains(&count)
            && (step > 1 || is_short)
            && call.operand(3).number() == Some(0)
            && !function.has_attribute("optnone")
        {
            expand(call, is_copy, count, step);
        }
    }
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

/// Writes a loop before `place` that moves `starts` over `count` bytes, `step` at a time, and gives where they end.
///
/// `each` writes the code for one byte, at an offset from the pointers. A constant count must not be zero.
pub fn walk<'m>(
    place: Value<'m>,
    starts: &[Value<'m>],
    count: Value<'m>,
    step: u64,
    each: impl Fn(&Builder<'m>, &[Value<'m>], u64),
) -> Vec<Value<'m>> {
    let (out, byte) = (Builder::before(place), place.module().int(8));
    let rounds = count.unsigned().map(|number| number / step).filter(|&number| number <= MOST_ROUNDS);
    let end = rounds.is_none().then(|| out.offset(starts[0], count));
    let (head, rest) = (place.block(), Block::split_before(place));
    let body = rest.insert_before();
    out.go_to(head);
    match count.unsigned() {
        Some(_) => out.jump(body),
        None => out.branch(out.compare(Predicate::LLVMIntEQ, count, count.ty().number(0)), rest, body),
    }
    out.go_to(body);
    let firsts: Vec<Value<'m>> =
        starts.iter().copied().chain(rounds.map(|rounds| byte.number(rounds as i64))).collect();
    let phis: Vec<Value<'m>> = firsts.iter().map(|first| out.phi(first.ty())).collect();
    let (pointers, counter) = phis.split_at(starts.len());
    for offset in 0..step {
        each(&out, pointers, offset);
    }
    let mut nexts: Vec<Value<'m>> =
        pointers.iter().map(|&pointer| out.offset(pointer, count.ty().number(step as i64))).collect();
    nexts.extend(counter.iter().map(|&left| out.add(left, byte.number(-1))));
    for ((phi, first), &next) in phis.iter().zip(firsts).zip(&nexts) {
        phi.add_incoming(first, head);
        phi.add_incoming(next, body);
    }
    let (tested, last) = end.map_or_else(|| (nexts[starts.len()], byte.number(0)), |end| (nexts[0], end));
    out.branch(out.compare(Predicate::LLVMIntEQ, tested, last), rest, body);
    nexts.truncate(starts.len());
    nexts
}
