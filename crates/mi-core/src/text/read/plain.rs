//! A short cut for the operands that make up most of a file: registers and small numbers, spelt as llc
//! spells them. It never reports an error. Whatever it does not take is left for the general reader.

use super::body::Parser;
use crate::desc::{Reg, SubReg};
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
fn number(text: &[u8]) -> Option<(u32, &[u8])> {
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

impl Parser<'_, '_> {
    /// Takes the next operand if it is a plain one. `role` is [`RegFlags::DEF`] in front of the `=`.
    #[inline(always)]
    pub fn plain_operand(&mut self, role: RegFlags) -> Option<Operand> {
        let whole = self.lexer.rest();
        let (mut flags, mut text) = (role, whole);
        while let Some((flag, rest)) = flag(text) {
            (flags, text) = (flags | flag, rest);
        }
        let (reg, rest) = match text {
            [b'$', b'n', b'o', b'r', b'e', b'g', rest @ ..] => (Reg::NONE, rest),
            [b'$', text @ ..] => {
                let (name, rest) = short_name(text)?;
                (Reg::physical(self.tables.raw.register_names.find_bytes(name)?), rest)
            }
            [b'%', b'b', b'b', b'.', text @ ..] if flags.is_empty() => {
                let ((number, rest), start) = (number(text)?, self.lexer.at);
                return self.finish_plain(whole, rest).then(|| self.scope.block(number, start).into());
            }
            [b'%', text @ ..] => self.known_vreg(text)?,
            _ if flags.is_empty() => {
                let (value, rest) = number(text)?;
                return self.finish_plain(whole, rest).then_some(Operand::Imm(value.into()));
            }
            _ => return None,
        };
        let is_sound =
            !flags.contains(if flags.contains(RegFlags::DEF) { RegFlags::KILL } else { RegFlags::DEAD });
        (is_sound && self.finish_plain(whole, rest))
            .then_some(RegOperand { reg, sub: SubReg::NONE, flags }.into())
    }

    /// A register that was seen before, with the class that it had then or with none.
    #[inline(always)]
    fn known_vreg<'t>(&mut self, text: &'t [u8]) -> Option<(Reg, &'t [u8])> {
        let (number, rest) = number(text)?;
        let reg = self.scope.known_vreg(number)?;
        let [b':', written @ ..] = rest else { return Some((reg, rest)) };
        let class = self.tables.raw.class_names.bytes(self.scope.function.class(reg)?.index());
        Some((reg, written.strip_prefix(class)?))
    }

    /// Moves on to `rest`, which is the end of `whole`, if the operand ends there.
    #[inline(always)]
    fn finish_plain(&mut self, whole: &[u8], rest: &[u8]) -> bool {
        let length = whole.len() - rest.len();
        match rest {
            [b',' | b'\n', ..] => self.lexer.at += length,
            [b' ', b'=' | b':', ..] => self.lexer.at += length + 1,
            [b' ', b'/', b'*', b' ', b'C', b'C', b':', b':', b'a', b'l', b' ', b'*', b'/', b',', ..] => {
                self.lexer.at += length + " /* CC::al */".len();
            }
            [b' ', b'/', ..] => {
                self.lexer.at += length;
                self.lexer.skip_spaces();
            }
            _ => return false,
        }
        true
    }
}
