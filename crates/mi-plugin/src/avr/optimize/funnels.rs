//! Rotations, shifts that take their new bits from a second value, and shifts of 64 bits.
//!
//! Each moves whole bytes, and then up to four bits either way through the carry, which the IR cannot name.

use super::cost::Goal;
use super::shifts::LOOP_WORDS;
use crate::bridge::ir::Opcode::{LLVMAShr, LLVMShl};
use crate::bridge::ir::{Builder, Opcode, Value};

/// For more bits than this, LLVM's two shifts are as short as a funnel shift, as they swap nibbles.
const MOST_BITS: i32 = 2;

/// What becomes of the bits that leave a row of bytes at one end, and what enters at the other.
#[derive(Clone, Copy, PartialEq)]
enum Ends {
    Joined,
    Zero,
    Sign,
}

/// A count of bits as whole bytes, and at most four bits more or three fewer.
fn bytes_and_bits(count: u32) -> (usize, i32) {
    let bytes = (count + 3) / 8;
    (bytes as usize, count as i32 - 8 * bytes as i32)
}

/// Replaces a call of `llvm.fshl` or `llvm.fshr` by a constant.
pub fn expand(call: Value<'_>, is_left: bool) -> Option<()> {
    let (width, is_rotation) = (call.ty().bits()?, call.operand(0) == call.operand(1));
    let count = Some((call.operand(2).unsigned()? % u64::from(width)) as u32).filter(|&count| count != 0)?;
    let (length, (bytes, bits)) =
        (width as usize / 8, bytes_and_bits(if is_left { count } else { width - count }));
    if !matches!(width, 8 | 16 | 32 | 64) || if is_rotation { width == 8 } else { bits.abs() > MOST_BITS } {
        return None;
    }
    let (out, goal) = (Builder::before(call), Goal::of(call.block().function()));
    let high = out.split(call.operand(0));
    let all = [if is_rotation { high.clone() } else { out.split(call.operand(1)) }, high].concat();
    let (start, end) = (length - bytes, 2 * length - bytes);
    let parts = match bits {
        _ if is_rotation || bits == 0 => through_carry(&out, &all[start..end], bits, Ends::Joined, goal),
        1.. => through_carry(&out, &all[start - 1..end], bits, Ends::Zero, goal)[1..].to_vec(),
        _ => through_carry(&out, &all[start..=end], bits, Ends::Zero, goal)[..length].to_vec(),
    };
    call.replace(out.join(&parts));
    Some(())
}

/// Replaces a shift of 64 bits by `count`, which is less. LLVM would shift the halves apart, and pass bits between them.
pub fn shift_wide(inst: Value<'_>, opcode: Opcode, count: u32) {
    let (out, goal, (bytes, bits)) =
        (Builder::before(inst), Goal::of(inst.block().function()), bytes_and_bits(count));
    let (given, zero) = (out.split(inst.operand(0)), inst.module().int(8).number(0));
    // A shift that goes a byte too far and then comes back needs one byte more.
    let spare = usize::from(bits < 0);
    let mut parts: Vec<Value<'_>>;
    if opcode == LLVMShl {
        parts = vec![zero; bytes - spare];
        let moving = [&[zero][..spare], &given[..8 - bytes + spare]].concat();
        parts.extend(through_carry(&out, &moving, bits, Ends::Zero, goal));
    } else {
        let (fill, ends) =
            if opcode == LLVMAShr { (out.ashr(given[7], 7), Ends::Sign) } else { (zero, Ends::Zero) };
        let moving = [&given[bytes - spare..], &[fill][..spare]].concat();
        parts = through_carry(&out, &moving, -bits, ends, goal).split_off(spare);
        parts.resize(8, fill);
    }
    inst.replace(out.join(&parts[..8]));
}

/// Shifts `bytes` left by `bits`, or right if that is negative.
fn through_carry<'m>(
    out: &Builder<'m>,
    bytes: &[Value<'m>],
    bits: i32,
    ends: Ends,
    goal: Goal,
) -> Vec<Value<'m>> {
    if bits == 0 {
        return bytes.to_vec();
    }
    let (length, last) = (bytes.len(), bytes.len() - 1);
    let rol = (1..length).map(|index| format!("\n\trol ${index}")).collect::<String>();
    let ror = (0..last).rev().map(|index| format!("\n\tror ${index}")).collect::<String>();
    let once = match (bits > 0, ends) {
        (true, Ends::Zero | Ends::Sign) => format!("lsl $0{rol}"),
        (true, Ends::Joined) => format!("lsl $0{rol}\n\tadc $0, __zero_reg__"),
        (false, Ends::Zero) => format!("lsr ${last}{ror}"),
        (false, Ends::Sign) => format!("asr ${last}{ror}"),
        (false, Ends::Joined) => format!("bst $0, 0\n\tror ${last}{ror}\n\tbld ${last}, 7"),
    };
    let loops = bits.abs() > 1 && goal > Goal::Speed && (ends == Ends::Joined || length as u32 > LOOP_WORDS);
    let text = match loops {
        true => format!("ldi ${length}, {}\n1:\t{once}\n\tdec ${length}\n\tbrne 1b", bits.abs()),
        false => vec![once; bits.unsigned_abs() as usize].join("\n\t"),
    };
    let outputs = (0..length).map(|_| "=r".to_owned()).chain(loops.then(|| "=&d".to_owned()));
    let constraints: Vec<String> = outputs.chain((0..length).map(|index| index.to_string())).collect();
    let results = out.module.tuple(&vec![out.module.int(8); length + usize::from(loops)]);
    let shifted = out.assembly((&text, &constraints.join(","), false), results, bytes);
    (0..length).map(|index| out.part(shifted, index)).collect()
}
