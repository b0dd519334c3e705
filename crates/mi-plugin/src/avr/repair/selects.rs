//! `a >= (long long)0xf000000000000000 ? x : y` compares the halves apart, and gets the low half wrong.
//!
//! A branch compares all bytes in one go. The CPU has no select, so every select becomes a branch here, where
//! one branch can serve all bytes of several, and each side can do its own work only.

use target_avr::Device;

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::Predicate::{LLVMIntSGT, LLVMIntSLT, LLVMIntUGT, LLVMIntULT};
use crate::bridge::ir::{Block, Builder, Module, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for (sign, less, greater) in [('s', LLVMIntSLT, LLVMIntSGT), ('u', LLVMIntULT, LLVMIntUGT)] {
        for call in module.calls_of(&format!("llvm.{sign}min.i")) {
            let (out, a, b) = (Builder::before(call), call.operand(0), call.operand(1));
            call.replace(out.select(out.compare(less, a, rounder_bound(b)), a, b));
        }
        for call in module.calls_of(&format!("llvm.{sign}max.i")) {
            let (out, a, b) = (Builder::before(call), call.operand(0), call.operand(1));
            call.replace(match b.is_constant() {
                true => out.select(out.compare(less, a, rounder_bound(b)), b, a),
                false => out.select(out.compare(greater, a, b), a, b),
            });
        }
    }
    for call in module.calls_of("llvm.abs.i") {
        let (out, value, zero) = (Builder::before(call), call.operand(0), call.ty().number(0));
        call.replace(out.select(out.compare(LLVMIntSLT, value, zero), out.sub(zero, value), value));
    }
    for call in module.calls_of("llvm.usub.sat.i") {
        let (out, a, b) = (Builder::before(call), call.operand(0), call.operand(1));
        call.replace(out.select(out.compare(LLVMIntULT, a, b), call.ty().number(0), out.sub(a, b)));
    }
    for function in module.definitions() {
        for select in function.instructions().into_iter().filter(|&inst| is_choice(inst)) {
            join_next(select);
        }
        // From the last, so that a select in one side of another is moved there first.
        let mut rest = function.instructions();
        while let Some(last) = rest.pop() {
            if is_choice(last) {
                let joins = |select: &mut Value<'_>| {
                    is_choice(*select)
                        && select.operand(0) == last.operand(0)
                        && select.block() == last.block()
                };
                let mut group = vec![last];
                while let Some(earlier) = rest.pop_if(|earlier| {
                    joins(earlier) && earlier.next() == group.last().copied() && !feeds(*earlier, &group)
                }) {
                    group.push(earlier);
                }
                branch(&group);
            }
        }
    }
}

/// `bound`, or one more if that clears its low byte, which then need not be compared. Both give the same minimum.
fn rounder_bound(bound: Value<'_>) -> Value<'_> {
    match (bound.ty().bits(), bound.number()) {
        (Some(bits @ 9..=64), Some(number))
            if number & 0xff == 0xff && (0..i64::MAX >> (64 - bits)).contains(&number) =>
        {
            bound.ty().number(number + 1)
        }
        _ => bound,
    }
}

/// Selects of truth values are `&&` and `||`, which LLVM turns into branches itself.
fn is_choice(inst: Value<'_>) -> bool {
    inst.has_opcode(LLVMSelect) && inst.ty().bits() != Some(1) && !inst.operand(0).ty().is_vector()
}

/// Moves `select` to a later one with its condition, if that is near and nothing needs it before.
fn join_next(select: Value<'_>) {
    const FURTHEST: usize = 8;
    let following = std::iter::successors(select.next(), |inst| inst.next()).take(FURTHEST);
    let twin = following
        .take_while(|inst| inst.operands().all(|operand| operand != select))
        .find(|&inst| is_choice(inst) && inst.operand(0) == select.operand(0));
    if let Some(twin) = twin {
        Builder::before(twin).take(select);
    }
}

fn feeds<'m>(value: Value<'m>, selects: &[Value<'m>]) -> bool {
    selects.iter().any(|select| select.operands().any(|operand| operand == value))
}

/// Adds the instructions of `block` that only `value` needs to `work`, in their order.
fn gather<'m>(value: Value<'m>, block: Block<'m>, work: &mut Vec<Value<'m>>) {
    const MOST: usize = 64;
    let is_pure = matches!(
        value.opcode(),
        Some(
            LLVMAdd
                | LLVMSub
                | LLVMMul
                | LLVMAnd
                | LLVMOr
                | LLVMXor
                | LLVMShl
                | LLVMLShr
                | LLVMAShr
                | LLVMGetElementPtr
        )
    ) || matches!(
        value.opcode(),
        Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMICmp | LLVMFCmp | LLVMSelect)
    ) || matches!(
        value.opcode(),
        Some(LLVMFNeg | LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMTrunc | LLVMZExt | LLVMSExt)
    ) || matches!(value.opcode(), Some(LLVMFPToSI | LLVMFPToUI | LLVMSIToFP | LLVMUIToFP));
    if is_pure && work.len() < MOST && value.block() == block && value.has_one_use() {
        for operand in value.operands() {
            gather(operand, block, work);
        }
        work.push(value);
    }
}

/// Replaces selects in a row that have one condition. The last comes first.
fn branch(selects: &[Value<'_>]) {
    let first = selects[selects.len() - 1];
    let (out, head, condition) = (Builder::before(first), first.block(), first.operand(0));
    let [then, otherwise] = [1, 2].map(|side| {
        let mut work = Vec::new();
        for select in selects {
            gather(select.operand(side), head, &mut work);
        }
        work
    });
    let rest = Block::split_before(first);
    // One side may go straight on. That is the one with less to do, or else the one without a constant.
    let is_then_empty = then.is_empty() && (!otherwise.is_empty() || !first.operand(1).is_constant());
    let sides = [(then.as_slice(), is_then_empty), (&otherwise, otherwise.is_empty() && !is_then_empty)].map(
        |(work, is_empty)| {
            (!is_empty).then(|| {
                let side = rest.insert_before();
                out.go_to(side);
                for &inst in work {
                    out.take(inst);
                }
                out.jump(rest);
                side
            })
        },
    );
    out.go_to(head);
    out.branch(condition, sides[0].unwrap_or(rest), sides[1].unwrap_or(rest));
    for &select in selects {
        let phi = Builder::before(rest.first()).phi(select.ty());
        for (index, side) in (1..).zip(sides) {
            phi.add_incoming(select.operand(index), side.unwrap_or(head));
        }
        select.replace(phi);
    }
}
