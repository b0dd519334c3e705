//! Shifts and rotations by constants. The CPU moves whole bytes for nothing, and else one bit at a time.

use target_avr::Device;

use super::cost::Goal;
use super::funnels;
use crate::bridge::ir::Opcode::{LLVMAShr, LLVMLShr, LLVMShl, LLVMTrunc};
use crate::bridge::ir::{Block, Builder, Module, Opcode, Predicate, Value};

/// `ldi`, `dec` and `brne`.
pub const LOOP_WORDS: u32 = 3;

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for (name, is_left) in [("llvm.fshl.i", true), ("llvm.fshr.i", false)] {
        for call in module.calls_of(name) {
            funnels::expand(call, is_left);
        }
    }
    for function in module.optimized() {
        for inst in function.instructions() {
            overshoot(inst).or_else(|| select_bit(inst));
        }
        for inst in function.instructions() {
            if let Some(opcode @ (LLVMShl | LLVMLShr | LLVMAShr)) = inst.opcode() {
                shift_bytes(inst, opcode);
            }
        }
    }
}

/// `x & 1 << n` against zero => `x >> n & 1`, which LLVM has made it of. It needs no second value, and tests one byte.
pub fn test_bits(module: &mut Module<'_>, _: Device<'_>) {
    for test in module.optimized().flat_map(Value::instructions) {
        test_bit(test);
    }
}

fn test_bit(test: Value<'_>) -> Option<()> {
    let predicate = test
        .predicate()
        .filter(|predicate| matches!(predicate, Predicate::LLVMIntEQ | Predicate::LLVMIntNE))?;
    let masked = test.operand(0);
    if !masked.has_opcode(Opcode::LLVMAnd) || !masked.has_one_use() || test.operand(1).number() != Some(0) {
        return None;
    }
    let is_mask = |mask: Value<'_>| {
        mask.has_opcode(LLVMShl)
            && mask.operand(0).number() == Some(1)
            && mask.has_one_use()
            && mask.block() == test.block()
    };
    let side = (0..2).find(|&side| is_mask(masked.operand(side)))?;
    let (mask, value) = (masked.operand(side), masked.operand(1 - side));
    if value.is_constant() || value.possible_ones() <= 0xff || mask.operand(1).possible_ones() < 8 {
        return None;
    }
    let (out, byte) = (Builder::before(test), test.module().int(8));
    // Frozen, or instruction selection would go back to the mask.
    let low = out.freeze(out.convert(out.binary(LLVMLShr, value, mask.operand(1)), byte));
    test.replace(out.compare(predicate, out.and(low, byte.number(1)), byte.number(0)));
    masked.erase();
    mask.erase();
    Some(())
}

/// `x >> 7` of a word => the upper bytes of `x << 1`, where LLVM would swap nibbles and then shift three times.
/// Likewise by 6, and to the left.
fn overshoot(inst: Value<'_>) -> Option<()> {
    let is_word = matches!(inst.opcode()?, LLVMShl | LLVMLShr) && inst.ty().bits() == Some(16);
    let count = is_word.then(|| inst.operand(1).unsigned())?.filter(|count| (6..8).contains(count))?;
    let (out, value, is_left) = (Builder::before(inst), inst.operand(0), inst.has_opcode(LLVMShl));
    let is_byte = match is_left {
        true => inst.possible_ones() <= 0xff || inst.users().iter().all(|user| user.has_opcode(LLVMTrunc)),
        false => value.possible_ones() <= 0xff,
    };
    if is_byte {
        return None;
    }
    let mut wide = out.shl(out.convert(value, inst.module().int(32)), if is_left { 8 } else { 0 });
    // Frozen, and doubled by sums, since LLVM would join two shifts again.
    for _ in count..8 {
        wide = out.freeze(wide);
        wide = if is_left { out.lshr(wide, 1) } else { out.add(wide, wide) };
    }
    inst.replace(out.convert(out.lshr(wide, if is_left { 0 } else { 8 }), inst.ty()));
    Some(())
}

/// `1 << (n & 7)` and `0x80 >> (n & 7)` => a step for each bit of `n`, which is as short as the loop and takes 7 cycles
fn select_bit<'m>(inst: Value<'m>) -> Option<()> {
    let (opcode, first) = [(LLVMShl, 1), (LLVMLShr, 0x80)]
        .into_iter()
        .find(|&(opcode, first)| inst.has_opcode(opcode) && inst.operand(0).unsigned() == Some(first))?;
    let count = inst.operand(1);
    if inst.ty().bits()? < 8 || count.is_constant() || !(4..=7).contains(&count.possible_ones()) {
        return None;
    }
    let (out, byte) = (Builder::before(inst), inst.module().int(8));
    let count = if count.has_opcode(Opcode::LLVMZExt) { count.operand(0) } else { count };
    let is_masked = count.has_opcode(Opcode::LLVMAnd) && count.operand(1).unsigned() == Some(7);
    let count = out.convert(if is_masked { count.operand(0) } else { count }, byte);
    let has = |bit: i64| out.compare(Predicate::LLVMIntNE, out.and(count, byte.number(bit)), byte.number(0));
    let by = |value: Value<'m>, bits: i64| out.binary(opcode, value, byte.number(bits));
    let first = byte.number(first as i64);
    let mask = out.select(has(2), by(first, 2), first);
    let mask = out.select(has(1), by(mask, 1), mask);
    let mask = out.select(has(4), out.or(out.shl(mask, 4), out.lshr(mask, 4)), mask);
    inst.replace(out.convert(mask, inst.ty()));
    Some(())
}

/// The words in which LLVM shifts `bytes` by fewer than 8 bits.
fn straight_words(opcode: Opcode, bytes: u32, bits: u32) -> u32 {
    match (bits, opcode) {
        (7, _) => bytes + 2,
        (6, _) if bytes > 2 => 2 * bytes + 3,
        (4.., LLVMShl | LLVMLShr) => 4 * bytes - 2 + (bits - 4) * bytes,
        _ => bits * bytes,
    }
}

/// Gives a shift in which several bytes take part a shorter form, if there is one.
fn shift_bytes(inst: Value<'_>, opcode: Opcode) -> Option<()> {
    let (ty, count) = (inst.ty(), u32::try_from(inst.operand(1).unsigned()?).ok()?);
    let width = ty.bits().filter(|bits| bits % 8 == 0 && count < *bits)?;
    let (value, whole, bits) = (inst.operand(0), count / 8 * 8, count % 8);
    // Only bytes that are neither zero nor thrown away take part.
    let read = inst
        .users()
        .into_iter()
        .map(|user| if user.has_opcode(LLVMTrunc) { user.ty().size() as u32 } else { width / 8 })
        .max()?;
    let given =
        if value.has_opcode(Opcode::LLVMZExt) { value.operand(0).ty().size() as u32 } else { width / 8 };
    let bytes = match opcode {
        LLVMShl => read.saturating_sub(whole / 8).min(given + 1),
        _ => given.saturating_sub(whole / 8).min(read + 1),
    };
    if width == 64 && bits != 0 && bytes > 4 && given == 8 {
        funnels::shift_wide(inst, opcode, count);
        return Some(());
    }
    // The fewest words that are worth the cycles of a loop.
    let gain = match Goal::of(inst.block().function()) {
        Goal::Speed => return None,
        Goal::Size => 5,
        Goal::MinSize => 2,
    };
    if bytes < 2 || straight_words(opcode, bytes, bits) < bytes + LOOP_WORDS + gain {
        return None;
    }
    let (out, byte) = (Builder::before(inst), inst.module().int(8));
    // The loop has a type that LLVM knows. A left shift drops the bytes above `bytes` by itself.
    let part = inst.module().int((8 * bytes).next_power_of_two());
    let start = out.convert(
        if opcode == LLVMShl { value } else { out.binary(opcode, value, ty.number(whole.into())) },
        part,
    );
    let is_signed = opcode == LLVMAShr && 8 * bytes + whole == width && given == width / 8;
    let spare = 8 * (part.size() as u32 - bytes);
    let start = if opcode == LLVMShl { start } else { out.shl(start, spare) };

    let (head, rest) = (inst.block(), Block::split_before(inst));
    let body = rest.insert_before();
    out.go_to(head);
    out.jump(body);
    out.go_to(body);
    let (current, left) = (out.phi(part), out.phi(byte));
    let step = if opcode == LLVMAShr && !is_signed { LLVMLShr } else { opcode };
    let (next, fewer) = (out.binary(step, current, part.number(1)), out.sub(left, byte.number(1)));
    out.branch(out.compare(Predicate::LLVMIntEQ, fewer, byte.number(0)), rest, body);
    for (phi, first, later) in [(current, start, next), (left, byte.number(bits.into()), fewer)] {
        phi.add_incoming(first, head);
        phi.add_incoming(later, body);
    }
    let out = Builder::before(inst);
    inst.replace(match step {
        LLVMShl => out.shl(out.convert(out.convert(next, inst.module().int(8 * bytes)), ty), whole),
        LLVMAShr => out.convert_signed(out.ashr(next, spare), ty),
        _ => out.convert(out.lshr(next, spare), ty),
    });
    Some(())
}
