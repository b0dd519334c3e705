//! Decodes as much of an instruction as the stack's depth depends on, by the AVR instruction set manual.

use super::image::Image;

pub type Register = usize;

/// The second operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Register(Register),
    Number(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction {
    Push(Register),
    Pop(Register),
    /// `mov` or `ldi`.
    Move(Register, Source),
    MoveWord(Register, Register),
    /// `adiw` or `sbiw`.
    AddWord(Register, i32),
    /// `ld`, with its target, or `st`, that adds to its pointer.
    Access(Option<Register>, Register, i32),
    /// `add`, with a sign of 1, or `sub` or `subi` with -1. The flag is for their forms with a carry.
    Add(Register, Source, i32, bool),
    In(Register, u8),
    Out(u8, Register),
    /// Anything else that writes so many registers.
    Write(Register, usize),
    EnableInterrupts,
    Jump(u32),
    /// A conditional branch, or a skip.
    Branch(u32),
    Call(u32),
    JumpIndirectly,
    CallIndirectly,
    Return,
    Other,
}

/// The instruction at `address`, and the address after it.
pub fn decode(image: &Image<'_>, address: u32) -> Option<(Instruction, u32)> {
    use Instruction::*;
    let length = |word: u16| if word & 0xfc0f == 0x9000 || word & 0xfe0c == 0x940c { 4 } else { 2 };
    let word = image.word(address)?;
    let next = address + length(word);
    let bits = |from: u32, count: u32| usize::from(word >> from) & ((1 << count) - 1);
    let (target, upper) = (bits(4, 5), 16 + bits(4, 4));
    let source = Source::Register(bits(9, 1) << 4 | bits(0, 4));
    let number = Source::Number((bits(8, 4) << 4 | bits(0, 4)) as u8);
    let port = (bits(9, 2) << 4 | bits(0, 4)) as u8;
    let relative = |from: u32, count: u32| {
        next.wrapping_add_signed(2 * ((bits(from, count) as i32) << (32 - count) >> (32 - count)))
    };
    // On a device with 8 KiB, `rjmp` reaches round the end of the flash.
    let near =
        || Some(relative(0, 12)).filter(|&own| image.word(own).is_some()).unwrap_or(relative(0, 12) & 0x1fff);
    let far =
        || Some(2 * (((bits(4, 5) << 1 | bits(0, 1)) as u32) << 16 | u32::from(image.word(address + 2)?)));
    let skip = || Some(Branch(next + length(image.word(next)?)));
    let instruction = match word {
        0x0100..=0x01ff => MoveWord(2 * bits(4, 4), 2 * bits(0, 4)),
        0x0800..=0x0bff => Add(target, source, -1, true),
        0x0c00..=0x0fff => Add(target, source, 1, false),
        0x1000..=0x13ff => skip()?,
        0x1800..=0x1bff => Add(target, source, -1, false),
        0x1c00..=0x1fff => Add(target, source, 1, true),
        0x2400..=0x27ff if source == Source::Register(target) => Move(target, Source::Number(0)),
        0x2000..=0x2bff => Write(target, 1),
        0x2c00..=0x2fff => Move(target, source),
        0x4000..=0x4fff => Add(upper, number, -1, true),
        0x5000..=0x5fff => Add(upper, number, -1, false),
        0x6000..=0x7fff => Write(upper, 1),
        0x9478 => EnableInterrupts,
        0x9409 | 0x9419 => JumpIndirectly,
        0x9509 | 0x9519 => CallIndirectly,
        0x9508 | 0x9518 => Return,
        0x9000..=0x91ff if bits(0, 4) == 15 => Pop(target),
        0x9200..=0x93ff if bits(0, 4) == 15 => Push(target),
        0x9000..=0x93ff if matches!(bits(0, 4), 1 | 2 | 9 | 10 | 13 | 14) => Access(
            (bits(9, 1) == 0).then_some(target),
            [30, 30, 28, 26][bits(2, 2)],
            if bits(0, 1) == 1 { 1 } else { -1 },
        ),
        0x9400..=0x95ff if bits(1, 3) == 6 => Jump(far()?),
        0x9400..=0x95ff if bits(1, 3) == 7 => Call(far()?),
        0x9400..=0x95ff if bits(0, 4) < 8 || bits(0, 4) == 10 => Write(target, 1),
        0x9600..=0x97ff => AddWord(
            24 + 2 * bits(4, 2),
            (bits(6, 2) << 4 | bits(0, 4)) as i32 * if bits(8, 1) == 0 { 1 } else { -1 },
        ),
        0x9900..=0x99ff | 0x9b00..=0x9bff | 0xfc00..=0xffff => skip()?,
        0x0200..=0x03ff | 0x9c00..=0x9fff => Write(0, 2),
        0x8000..=0x91ff | 0xa000..=0xafff if bits(9, 1) == 0 => Write(target, 1),
        0xb000..=0xb7ff => In(target, port),
        0xb800..=0xbfff => Out(port, target),
        0xc000..=0xcfff => Jump(near()),
        0xd000..=0xdfff => Call(near()),
        0xe000..=0xefff => Move(upper, number),
        0xf000..=0xf7ff => Branch(relative(3, 7)),
        0xf800..=0xf9ff => Write(target, 1),
        _ => Other,
    };
    Some((instruction, next))
}
