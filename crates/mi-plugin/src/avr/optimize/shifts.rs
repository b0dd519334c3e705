//! Shifts and rotations by constants. The CPU moves whole bytes for nothing, and else one bit at a time.

use target_avr::Device;

use super::cost::Goal;
use crate::bridge::ir::Opcode::{LLVMAShr, LLVMLShr, LLVMShl, LLVMTrunc};
use crate::bridge::ir::{Block, Builder, Module, Opcode, Predicate, Value};

/// `ldi`, `dec` and `brne`.
const LOOP_WORDS: u32 = 3;

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for (name, is_left) in [("llvm.fshl.i", true), ("llvm.fshr.i", false)] {
        for call in module.calls_of(name).into_iter().filter(|call| call.operand(0) == call.operand(1)) {
            if let (Some(bits @ (16 | 32 | 64)), Some(count)) = (call.ty().bits(), call.operand(2).unsigned())
            {
                let count = (count % u64::from(bits)) as u32;
                call.replace(rotate_left(call, if is_left { count } else { (bits - count) % bits }));
            }
        }
    }
    for function in module.optimized() {
        for inst in function.instructions() {
            overshoot(inst).or_else(|| select_bit(inst));
        }
        // The fewest words that are worth the cycles of a loop.
        let gain = match Goal::of(function) {
            Goal::Speed => continue,
            Goal::Size => 5,
            Goal::MinSize => 2,
        };
        for inst in function.instructions() {
            if let Some(opcode @ (LLVMShl | LLVMLShr | LLVMAShr)) = inst.opcode() {
                shift_in_loop(inst, opcode, gain);
            }
        }
    }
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

fn shift_in_loop(inst: Value<'_>, opcode: Opcode, gain: u32) -> Option<()> {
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

/// Moves whole bytes, and then up to four bits either way through the carry, which the IR cannot name.
fn rotate_left(call: Value<'_>, count: u32) -> Value<'_> {
    let (out, ty, byte) = (Builder::before(call), call.ty(), call.module().int(8));
    let (length, bytes) = (ty.size() as u32, (count + 3) / 8);
    let bits = count as i32 - 8 * bytes as i32;
    let mut parts = split(&out, call.operand(0));
    parts.rotate_right((bytes % length) as usize);
    if bits != 0 {
        let rotate = |mnemonic: &'static str| move |index: u32| format!("{mnemonic} ${index}\n\t");
        let once = match bits > 0 {
            true => format!(
                "lsl $0\n\t{}adc $0, __zero_reg__",
                (1..length).map(rotate("rol")).collect::<String>()
            ),
            false => format!(
                "bst $0, 0\n\t{}bld ${}, 7",
                (0..length).rev().map(rotate("ror")).collect::<String>(),
                length - 1
            ),
        };
        let loops = bits.abs() > 1 && Goal::of(call.block().function()) > Goal::Speed;
        let text = match loops {
            true => format!("ldi ${length}, {}\n1:\t{once}\n\tdec ${length}\n\tbrne 1b", bits.abs()),
            false => vec![once; bits.unsigned_abs() as usize].join("\n\t"),
        };
        let outputs = (0..length).map(|_| "=r".to_owned()).chain(loops.then(|| "=&d".to_owned()));
        let constraints: Vec<String> = outputs.chain((0..length).map(|index| index.to_string())).collect();
        let results = out.module.tuple(&vec![byte; length as usize + usize::from(loops)]);
        let rotated = out.assembly((&text, &constraints.join(","), false), results, &parts);
        parts = (0..parts.len()).map(|index| out.part(rotated, index)).collect();
    }
    join(&out, &parts)
}

/// The bytes of `value`, lowest first. Instruction selection takes halves apart much faster than single bytes.
fn split<'m>(out: &Builder<'m>, value: Value<'m>) -> Vec<Value<'m>> {
    let half = 4 * value.ty().size() as u32;
    if half < 8 {
        return vec![value];
    }
    [value, out.lshr(value, half)].map(|part| split(out, out.convert(part, out.module.int(half)))).concat()
}

/// The reverse of [`split`].
fn join<'m>(out: &Builder<'m>, bytes: &[Value<'m>]) -> Value<'m> {
    if let &[byte] = bytes {
        return byte;
    }
    let (bits, (low, high)) = (8 * bytes.len() as u32, bytes.split_at(bytes.len() / 2));
    let [low, high] = [low, high].map(|half| out.convert(join(out, half), out.module.int(bits)));
    out.or(low, out.shl(high, bits / 2))
}
