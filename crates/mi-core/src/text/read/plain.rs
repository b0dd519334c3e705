//! A short cut for the operands that make up most of a file: registers and small numbers, spelt as llc
//! spells them. It never reports an error. Whatever it does not take is left for the general reader.

use super::body::Parser;
use super::lexer::{hex_value, position};
use crate::desc::names::same;
use crate::desc::{Opcode, Reg, SubReg};
use crate::ir::{Edge, InstFlags, MemFlags, Operand, Probability, RegFlags, RegOperand};
use crate::text::spelling::INST_FLAGS;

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

/// The instruction flag that `text` starts with, and the text after it and its space.
fn inst_flag(text: &[u8]) -> Option<(InstFlags, &[u8])> {
    let (word, rest) = text.split_at(position(text, |byte| byte <= b' '));
    let bit = INST_FLAGS.iter().position(|name| !name.is_empty() && same(name.as_bytes(), word))?;
    Some((InstFlags::from_bits_retain(1 << bit), rest.strip_prefix(b" ")?))
}

/// A number of up to seven digits, and the text after it. It takes no branch on their count.
#[inline(always)]
pub fn number(text: &[u8]) -> Option<(u32, &[u8])> {
    const ONES: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(*text.first_chunk()?) ^ (ONES * u64::from(b'0'));
    let others = (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES << 7);
    let length @ 1..8 = others.trailing_zeros() as usize / 8 else { return None };
    // Each step joins neighbours: digits, then pairs of them, then fours.
    let pairs = (digits << (64 - 8 * length)).wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, &text[length..]))
}

impl<'a> Parser<'a, '_> {
    /// Takes the results, the flags and the opcode of an instruction. If it cannot take all, the lexer stays.
    #[inline(always)]
    pub fn plain_start(&mut self) -> Option<(Opcode, InstFlags)> {
        let (mut text, mut awaits_result) = (self.lexer.rest(), false);
        while !text.first()?.is_ascii_uppercase()
            && let Some((result, rest)) = self.plain_register(text, RegFlags::DEF)
        {
            self.operands.push(result.into());
            if let Some(rest) = rest.strip_prefix(b" = ") {
                (text, awaits_result) = (rest, false);
                break;
            }
            (text, awaits_result) = (rest.strip_prefix(b", ")?, true);
        }
        if awaits_result { None } else { self.plain_opcode(text) }
    }

    /// Takes the flags and the opcode that `text` starts with.
    #[inline(always)]
    fn plain_opcode(&mut self, mut text: &'a [u8]) -> Option<(Opcode, InstFlags)> {
        self.opcode_offset = self.lexer.offset_of(text);
        let mut flags = InstFlags::empty();
        while matches!(text.first(), Some(b'a'..=b's'))
            && let Some((flag, rest)) = inst_flag(text)
        {
            (flags, text) = (flags | flag, rest);
        }
        let (number, rest) = self.tables.raw.opcode_names.take(text)?;
        self.lexer.move_to(rest.strip_prefix(b" ").or(rest.starts_with(b"\n").then_some(rest))?);
        Some((Opcode::new(number), flags))
    }

    /// Takes the end of a label whose one attribute is the number of its IR block, and gives that number.
    #[inline]
    pub fn plain_label_end(&mut self) -> Option<&'a str> {
        let digits = self.lexer.rest().strip_prefix(b" (%ir-block.")?;
        let (_, rest) = number(digits).filter(|(_, rest)| rest.starts_with(b"):\n"))?;
        self.lexer.move_to(rest);
        let name = self.lexer.since(self.lexer.offset_of(digits));
        self.lexer.at += "):".len();
        Some(name)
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

    /// Takes a register of a live-in list.
    #[inline]
    pub fn plain_live_in(&mut self) -> Option<Reg> {
        let text = self.lexer.rest().strip_prefix(b"$")?;
        let (number, rest) = self.tables.raw.register_names.take_short(text)?;
        let is_whole = matches!(rest, [b',' | b':' | b'\n', ..]);
        let reg = Some(Reg::physical(number)).filter(|reg| reg.is_some() && is_whole)?;
        self.lexer.move_to(rest);
        Some(reg)
    }

    /// Takes the start of a load or a store of a scalar, up to the IR value or the global that it is based on.
    #[inline]
    pub fn plain_access(&mut self) -> Option<MemFlags> {
        let text = self.lexer.rest();
        let (flags, rest) = match text.strip_prefix(b"(load (s") {
            Some(size) => (MemFlags::LOAD, number(size)?.1.strip_prefix(b") from ")?),
            None => (MemFlags::STORE, number(text.strip_prefix(b"(store (s")?)?.1.strip_prefix(b") into ")?),
        };
        matches!(rest, [b'@', ..] | [b'%', b'i', ..]).then(|| {
            self.lexer.move_to(rest);
            flags
        })
    }

    /// Takes plain operands with the commas after them.
    ///
    /// Tells whether the list has ended, with an operand that no comma follows.
    #[inline(always)]
    pub fn plain_operands(&mut self) -> bool {
        let mut text = self.lexer.rest();
        while let Some((operand, rest)) = self.plain_operand(text) {
            text = match rest {
                _ if let Some(rest) = rest.strip_prefix(b", ") => rest,
                [b'\n', ..] | [b' ', b':', ..] => {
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
    fn plain_operand(&mut self, text: &'a [u8]) -> Option<(Operand, &'a [u8])> {
        match text {
            [digit @ b'0'..=b'9', b',' | b'\n', ..] => {
                Some((Operand::Imm((digit - b'0').into()), &text[1..]))
            }
            [b'0'..=b'9', ..] => number(text).map(|(value, rest)| (Operand::Imm(value.into()), rest)),
            [b'-', digits @ ..] => {
                number(digits).map(|(value, rest)| (Operand::Imm(-i64::from(value)), rest))
            }
            [b'%', b'b', ..] => {
                let (number, rest) = number(text.strip_prefix(b"%bb.")?)?;
                Some((self.scope.block(number, self.lexer.offset_of(text)).into(), rest))
            }
            [b'%', b's', ..] => {
                self.part(text.strip_prefix(b"%subreg.")?).map(|(part, rest)| (part.into(), rest))
            }
            _ => self.plain_register(text, RegFlags::empty()).map(|(operand, rest)| (operand.into(), rest)),
        }
    }

    /// The same for a register, which has `flags` besides those before it.
    #[inline(always)]
    fn plain_register(&self, mut text: &'a [u8], mut flags: RegFlags) -> Option<(RegOperand, &'a [u8])> {
        let (reg, sub, rest) = loop {
            match text {
                [b'%', text @ ..] => break self.known_vreg(text)?,
                [b'$', text @ ..] if let Some(rest) = text.strip_prefix(b"noreg") => {
                    break (Reg::NONE, SubReg::NONE, rest);
                }
                [b'$', text @ ..] => {
                    let (number, rest) = self.tables.raw.register_names.take_short(text)?;
                    break (Reg::physical(number), SubReg::NONE, rest);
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
        Some((RegOperand { reg, sub, flags }, rest))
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
