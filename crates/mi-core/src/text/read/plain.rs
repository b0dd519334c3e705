//! A short cut for the operands that make up most of a file: registers and small numbers, spelt as llc
//! spells them. It never reports an error. Whatever it does not take is left for the general reader.

use super::body::Parser;
use super::lexer::hex_value;
use crate::desc::{Opcode, Reg, SubReg};
use crate::ir::{Edge, InstFlags, Operand, Probability, RegFlags, RegOperand};

/// One flag with its space, and the text after it.
#[inline(always)]
fn flag(text: &[u8]) -> Option<(RegFlags, &[u8])> {
    let word = |word: &[u8], flags: RegFlags| Some((flags, text.strip_prefix(word)?));
    match text.first()? {
        b'k' => word(b"killed ", RegFlags::KILL),
        b'd' => word(b"dead ", RegFlags::DEAD),
        b'i' => word(b"implicit ", RegFlags::IMPLICIT)
            .or_else(|| word(b"implicit-def ", RegFlags::IMPLICIT | RegFlags::DEF)),
        b'u' => word(b"undef ", RegFlags::UNDEF),
        b'e' => word(b"early-clobber ", RegFlags::EARLY_CLOBBER),
        b'r' => word(b"renamable ", RegFlags::RENAMABLE),
        _ => None,
    }
}

/// A number of up to eight digits, and the text after it.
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

impl<'a> Parser<'a, '_> {
    /// Takes the opcode, if its name is next or follows the commonest flag.
    #[inline(always)]
    pub fn plain_opcode(&mut self, flags: &mut InstFlags) -> Option<Opcode> {
        let names = &self.tables.raw.opcode_names;
        let (number, rest) = match self.lexer.rest().strip_prefix(b"nofpexcept ") {
            Some(text) => names.take(text).inspect(|_| *flags |= InstFlags::NO_FP_EXCEPTION)?,
            None => names.take(self.lexer.rest())?,
        };
        self.lexer.move_to(rest.strip_prefix(b" ").or(rest.starts_with(b"\n").then_some(rest))?);
        Some(Opcode::new(number))
    }

    /// Takes a successor with its probability.
    #[inline]
    pub fn plain_edge(&mut self) -> Option<Edge> {
        let (number, rest) = number(self.lexer.rest().strip_prefix(b"%bb.")?)?;
        let (digits, rest) = rest.strip_prefix(b"(0x")?.split_first_chunk::<8>()?;
        let rest = rest.strip_prefix(b")")?;
        let (value, all) = digits
            .iter()
            .map(|&byte| hex_value(byte))
            .fold((0, 0), |(value, all), digit| (value << 4 | u32::from(digit), all | digit));
        (all < 16).then(|| {
            let to = self.scope.block(number, self.lexer.at);
            self.lexer.move_to(rest);
            self.lexer.skip_spaces();
            Edge { to, probability: Probability(value) }
        })
    }

    /// Takes a register of a live-in list, if it has no lanes.
    #[inline]
    pub fn plain_live_in(&mut self) -> Option<Reg> {
        let (number, rest) = self.tables.raw.register_names.take(self.lexer.rest().strip_prefix(b"$")?)?;
        let reg =
            Some(Reg::physical(number)).filter(|reg| reg.is_some() && matches!(rest, [b',' | b'\n', ..]))?;
        self.lexer.move_to(rest);
        Some(reg)
    }

    /// Takes plain operands with the commas after them. `role` is [`RegFlags::DEF`] before the `=`.
    ///
    /// Tells whether the list has ended, with an operand that no comma follows.
    #[inline(always)]
    pub fn plain_operands(&mut self, role: RegFlags) -> bool {
        let mut text = self.lexer.rest();
        while let Some((operand, rest)) = self.plain_operand(text, role) {
            text = match rest {
                [b',', b' ', rest @ ..] => rest,
                [b'\n', ..] | [b' ', b'=' | b':', ..] => {
                    self.operands.push(operand);
                    self.lexer.move_to(&rest[usize::from(rest[0] == b' ')..]);
                    return true;
                }
                // Nearly every Arm instruction has this comment.
                _ if let Some(rest) = rest.strip_prefix(b" /* CC::al */, ") => rest,
                [b',', ..] | [b' ', b'/', ..] => {
                    self.lexer.move_to(rest);
                    self.lexer.skip_spaces();
                    if !self.lexer.eat(b',') {
                        self.operands.push(operand);
                        return true;
                    }
                    self.lexer.rest()
                }
                _ => break,
            };
            self.operands.push(operand);
        }
        self.lexer.move_to(text);
        self.lexer.skip_spaces();
        false
    }

    /// The operand that `text` starts with, and the text after it, which may show that it is not plain.
    #[inline(always)]
    fn plain_operand(&mut self, mut text: &'a [u8], role: RegFlags) -> Option<(Operand, &'a [u8])> {
        let mut flags = role;
        let (reg, sub, rest) = loop {
            match text {
                [b'%', b'b', b'b', b'.', digits @ ..] if flags.is_empty() => {
                    let ((number, rest), start) = (number(digits)?, self.lexer.offset_of(text));
                    return Some((self.scope.block(number, start).into(), rest));
                }
                [b'%', b's', ..] if flags.is_empty() => {
                    let (part, rest) = self.part(text.strip_prefix(b"%subreg.")?)?;
                    return Some((part.into(), rest));
                }
                [b'%', text @ ..] => break self.known_vreg(text)?,
                [b'$', text @ ..] if let Some(rest) = text.strip_prefix(b"noreg") => {
                    break (Reg::NONE, SubReg::NONE, rest);
                }
                [b'$', text @ ..] => {
                    let (number, rest) = self.tables.raw.register_names.take(text)?;
                    break (Reg::physical(number), SubReg::NONE, rest);
                }
                [b'0'..=b'9', ..] if flags.is_empty() => {
                    return number(text).map(|(value, rest)| (Operand::Imm(value.into()), rest));
                }
                _ => {
                    (flags, text) = flag(text).map(|(flag, rest)| (flags | flag, rest))?;
                    let misfit = if flags.contains(RegFlags::DEF) { RegFlags::KILL } else { RegFlags::DEAD };
                    if flags.contains(misfit) {
                        return None;
                    }
                }
            }
        };
        Some((RegOperand { reg, sub, flags }.into(), rest))
    }

    /// A sub-register index, and the text after it.
    #[inline(always)]
    fn part(&self, text: &'a [u8]) -> Option<(SubReg, &'a [u8])> {
        let (number, rest) = self.tables.raw.sub_register_names.take(text)?;
        Some((SubReg::new(number), rest)).filter(|(part, _)| part.is_some())
    }

    /// A register that was seen before, with its part, and with the class that it had then or with none.
    #[inline(always)]
    fn known_vreg(&self, text: &'a [u8]) -> Option<(Reg, SubReg, &'a [u8])> {
        let (number, mut rest) = number(text)?;
        let (reg, mut sub) = (self.scope.known_vreg(number)?, SubReg::NONE);
        if let [b'.', text @ ..] = rest {
            (sub, rest) = self.part(text)?;
        }
        if let [b':', written @ ..] = rest {
            rest = self.tables.raw.class_names.strip(self.scope.function.class(reg)?.index(), written)?;
        }
        Some((reg, sub, rest))
    }
}
