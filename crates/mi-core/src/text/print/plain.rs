//! A short cut for the operands that make up most of a file: registers, small numbers and blocks.
//!
//! It calls nothing, so the compiler keeps all of its state in registers.

use super::out::{DIGITS, Room};
use super::spellings::Spellings;
use crate::ir::{Function, Operand, RegFlags};

/// No plain operand with its separator is longer.
const LONGEST: usize = 64;

/// The words before a register, for each set of flags, with their length.
pub static FLAG_WORDS: [([u8; 64], u8); 256] = {
    const WORDS: [(RegFlags, &[u8]); 9] = [
        (RegFlags::IMPLICIT.union(RegFlags::DEF), b"implicit-def "),
        (RegFlags::IMPLICIT, b"implicit "),
        (RegFlags::DEF, b"def "),
        (RegFlags::INTERNAL, b"internal "),
        (RegFlags::DEAD, b"dead "),
        (RegFlags::KILL, b"killed "),
        (RegFlags::UNDEF, b"undef "),
        (RegFlags::EARLY_CLOBBER, b"early-clobber "),
        (RegFlags::RENAMABLE, b"renamable "),
    ];
    let (mut table, mut bits) = ([([0; 64], 0); 256], 0);
    while bits < table.len() {
        let (mut flags, mut index) = (RegFlags::from_bits_retain(bits as u8), 0);
        while index < WORDS.len() {
            let ((flag, word), (text, length)) = (WORDS[index], &mut table[bits]);
            if flags.contains(flag) {
                text.split_at_mut(*length as usize).1.split_at_mut(word.len()).0.copy_from_slice(word);
                (*length, flags) = (*length + word.len() as u8, flags.difference(flag));
            }
            index += 1;
        }
        bits += 1;
    }
    table
};

/// Writes the first of `operands`, as long as they are plain, each with its separator. Gives their number and their length.
///
/// The one at `always` is an Arm predicate that always holds.
#[inline(never)]
pub fn operands(
    room: &mut Room,
    function: &Function,
    spellings: &Spellings,
    operands: &[Operand],
    always: usize,
) -> (usize, usize) {
    let mut at = 0;
    for (index, operand) in operands.iter().enumerate() {
        let piece = room.get_mut(at..).and_then(<[u8]>::first_chunk_mut::<LONGEST>);
        match piece.and_then(|piece| write(piece, function, spellings, operand, index == always)) {
            Some(length) => at += length,
            None => return (index, at),
        }
    }
    (operands.len(), at)
}

#[inline(always)]
fn write(
    piece: &mut [u8; LONGEST],
    function: &Function,
    spellings: &Spellings,
    operand: &Operand,
    is_always: bool,
) -> Option<usize> {
    let mut put = |at: usize, text: &[u8]| {
        piece[at..at + text.len()].copy_from_slice(text);
        at + text.len()
    };
    let end = if let Operand::Reg(operand) = *operand {
        let (words, length @ ..=32) = &FLAG_WORDS[usize::from(operand.flags.bits())] else { return None };
        if operand.flags.contains(RegFlags::RENAMABLE) && !operand.reg.is_physical() {
            return None;
        }
        let spelling = spellings.get(operand.reg)?;
        put(0, &words[..32]);
        put(usize::from(*length), &spelling.0);
        let end = usize::from(*length) + spelling.len() % 8;
        if operand.sub.is_some() {
            let (name, length @ ..=16) =
                function.tables().raw.sub_register_names.chunk::<16>(operand.sub.index())
            else {
                return None;
            };
            let start = put(end, b".");
            put(start, name);
            start + length
        } else {
            end
        }
    } else if is_always {
        put(0, b"14 /* CC::al */")
    } else {
        let (start, number) = match *operand {
            Operand::Imm(value) => (put(0, b"-") * usize::from(value < 0), value.unsigned_abs()),
            Operand::Block(block) => (put(0, b"%bb."), function.block(block).number.into()),
            _ => return None,
        };
        let (digits, count) = DIGITS.get(usize::try_from(number).ok()?)?;
        put(start, digits);
        start + usize::from(count % 8)
    };
    Some(put(end, b", "))
}
