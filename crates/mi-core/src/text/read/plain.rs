//! A short cut for the operands that make up most of a file: registers and small numbers, spelt as llc
//! spells them. It never reports an error. Whatever it does not take is left for the general reader.

use super::body::Parser;
use super::lexer::position_of_any;
use crate::desc::{Opcode, Reg, SubReg};
use crate::ir::{Operand, RegFlags, RegOperand};

/// One flag with its space, and the text behind it.
#[inline(always)]
fn flag(text: &[u8]) -> Option<(RegFlags, &[u8])> {
    let word = |word: &[u8], flags: RegFlags| Some((flags, text.strip_prefix(word)?));
    match text.first()? {
        b'k' => word(b"killed ", RegFlags::KILL),
        b'd' => word(b"dead ", RegFlags::DEAD),
        b'i' => word(b"implicit ", RegFlags::IMPLICIT)
            .or_else(|| word(b"implicit-def ", RegFlags::IMPLICIT | RegFlags::DEF)),
        b'u' => word(b"undef ", RegFlags::UNDEF),
        b'r' => word(b"renamable ", RegFlags::RENAMABLE),
        _ => None,
    }
}

/// A number of up to eight digits, and the text behind it.
#[inline(always)]
pub fn number(text: &[u8]) -> Option<(u32, &[u8])> {
    let digits: &[u8; 9] = text.first_chunk()?;
    let mut value: u32 = 0;
    for (length, digit) in digits.iter().map(|byte| byte.wrapping_sub(b'0')).enumerate() {
        if digit > 9 {
            return (length > 0).then(|| (value, &text[length..]));
        }
        value = 10 * value + u32::from(digit);
    }
    None
}

/// A name of up to seven bytes, and the text behind it. All that can end a name sorts below `0`.
#[inline(always)]
fn short_name(text: &[u8]) -> Option<(&[u8], &[u8])> {
    const ONES: u64 = u64::MAX / 255;
    let bytes = u64::from_le_bytes(*text.first_chunk()?);
    let ends = bytes.wrapping_sub(ONES * u64::from(b'0')) & !bytes & (ONES << 7);
    (ends != 0).then(|| text.split_at(ends.trailing_zeros() as usize / 8))
}

impl<'a> Parser<'a, '_> {
    /// Takes the opcode, if its name is next.
    #[inline(always)]
    pub fn plain_opcode(&mut self) -> Option<Opcode> {
        let text = self.lexer.rest();
        let (name, rest) = text.split_at(position_of_any(text, [b' ', b'\n']));
        let opcode = Opcode::new(self.tables.raw.opcode_names.find_bytes(name)?);
        self.lexer.move_to(rest);
        self.lexer.skip_spaces();
        Some(opcode)
    }

    /// Takes plain operands with the commas behind them. `role` is [`RegFlags::DEF`] in front of the `=`.
    ///
    /// Tells whether the list has ended, with an operand that no comma follows.
    #[inline(always)]
    pub fn plain_operands(&mut self, role: RegFlags) -> bool {
        let mut text = self.lexer.rest();
        while let Some((operand, rest)) = self.plain_operand(text, role) {
            match rest {
                [b',', b' ', b'$' | b'%' | b'0'..=b'9' | b'a'..=b'z', ..] => text = &rest[2..],
                [b'\n', ..] | [b' ', b'=' | b':', ..] => {
                    self.operands.push(operand);
                    self.lexer.move_to(&rest[usize::from(rest[0] == b' ')..]);
                    return true;
                }
                // Nearly every Arm instruction has this comment.
                _ if rest.starts_with(b" /* CC::al */, $") => text = &rest[" /* CC::al */, ".len()..],
                [b',', ..] | [b' ', b'/', ..] => {
                    self.lexer.move_to(rest);
                    self.lexer.skip_spaces();
                    if !self.lexer.eat(b',') {
                        self.operands.push(operand);
                        return true;
                    }
                    text = self.lexer.rest();
                }
                _ => break,
            }
            self.operands.push(operand);
        }
        self.lexer.move_to(text);
        false
    }

    /// The operand that `text` starts with, and the text behind it, which may show that it is not plain.
    #[inline(always)]
    fn plain_operand(&mut self, mut text: &'a [u8], role: RegFlags) -> Option<(Operand, &'a [u8])> {
        let mut flags = role;
        let (reg, sub, rest) = loop {
            match text {
                [b'%', b'b', b'b', b'.', digits @ ..] if flags.is_empty() => {
                    let ((number, rest), start) = (number(digits)?, self.lexer.offset_of(text));
                    return Some((self.scope.block(number, start).into(), rest));
                }
                [b'%', text @ ..] => break self.known_vreg(text)?,
                [b'$', text @ ..] if let Some(rest) = text.strip_prefix(b"noreg") => {
                    break (Reg::NONE, SubReg::NONE, rest);
                }
                [b'$', text @ ..] => {
                    let (name, rest) = short_name(text)?;
                    break (
                        Reg::physical(self.tables.raw.register_names.find_bytes(name)?),
                        SubReg::NONE,
                        rest,
                    );
                }
                [b'0'..=b'9', ..] if flags.is_empty() => {
                    return number(text).map(|(value, rest)| (Operand::Imm(value.into()), rest));
                }
                _ => (flags, text) = flag(text).map(|(flag, rest)| (flags | flag, rest))?,
            }
        };
        let is_sound =
            !flags.contains(if flags.contains(RegFlags::DEF) { RegFlags::KILL } else { RegFlags::DEAD });
        is_sound.then_some((RegOperand { reg, sub, flags }.into(), rest))
    }

    /// A register that was seen before, with its part, and with the class that it had then or with none.
    #[inline(always)]
    fn known_vreg(&self, text: &'a [u8]) -> Option<(Reg, SubReg, &'a [u8])> {
        let (number, mut rest) = number(text)?;
        let (reg, mut sub) = (self.scope.known_vreg(number)?, SubReg::NONE);
        if let [b'.', text @ ..] = rest {
            let name;
            (name, rest) = text.split_at(position_of_any(text, [b',', b'\n', b':']));
            sub = Some(SubReg::new(self.tables.raw.sub_register_names.find_bytes(name)?))
                .filter(|sub| sub.is_some())?;
        }
        if let [b':', written @ ..] = rest {
            rest = self.tables.raw.class_names.strip(self.scope.function.class(reg)?.index(), written)?;
        }
        Some((reg, sub, rest))
    }
}
