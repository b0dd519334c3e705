//! A short cut for the operands that make up most of a file: registers and small numbers, spelt as llc
//! spells them. It never reports an error. Whatever it does not take is left for the general reader.

use super::body::Parser;
use super::numbers::{hexadecimal, number};
use super::scan::position_of_any;
use super::words::Word;
use crate::desc::{LaneMask, Opcode, Reg, SubReg};
use crate::ir::{Edge, InstFlags, LiveIn, MemFlags, Operand, Probability, RegFlags, RegOperand};

/// An operand is only taken if so much text is left. That one test makes most others needless.
const AHEAD: usize = 48;

/// The flags before a register, added to `flags`, and the text from its sigil on.
#[inline(always)]
fn register_flags(mut text: &[u8], mut flags: RegFlags) -> Option<(RegFlags, &[u8])> {
    loop {
        let word = |word: &[u8], flag: RegFlags| Some((flags | flag, text.strip_prefix(word)?));
        let is_def = flags.contains(RegFlags::DEF);
        (flags, text) = match text.first_chunk::<AHEAD>()? {
            [b'%' | b'$', ..] => return Some((flags, text)),
            [b'i', ..] if flags.is_empty() => word(b"implicit-def ", RegFlags::IMPLICIT | RegFlags::DEF)
                .or_else(|| word(b"implicit ", RegFlags::IMPLICIT)),
            [b'd', ..] if is_def => word(b"dead ", RegFlags::DEAD),
            [b'd', ..] if flags.is_empty() => word(b"def ", RegFlags::DEF),
            [b'k', ..] if !is_def => word(b"killed ", RegFlags::KILL),
            [b'u', ..] => word(b"undef ", RegFlags::UNDEF),
            [b'e', ..] => word(b"early-clobber ", RegFlags::EARLY_CLOBBER),
            [b'r', ..] => word(b"renamable ", RegFlags::RENAMABLE),
            _ => None,
        }?;
    }
}

impl<'a> Parser<'a, '_> {
    /// Takes the results, the flags and the opcode of an instruction. If it cannot take all, the lexer stays.
    #[inline(always)]
    pub fn plain_start(&mut self) -> Option<(Opcode, InstFlags)> {
        let mut text = self.lexer.rest();
        let first = match text.first_chunk::<AHEAD>()? {
            [b'%', ..] => Some((RegFlags::DEF, text)),
            [b'A'..=b'Z' | b't', ..] => None,
            _ => register_flags(text, RegFlags::DEF),
        };
        if let Some((flags, rest)) = first {
            text = self.plain_register(rest, flags)?;
            text = match text.strip_prefix(b" = ") {
                Some(rest) => rest,
                None => self.more_results(text)?,
            };
        }
        self.opcode_offset = self.lexer.offset_of(text);
        let mut flags = InstFlags::empty();
        loop {
            match self.scope.words.word(text)? {
                (Word::Opcode(opcode), [b' ', rest @ ..] | rest) => {
                    self.lexer.move_to(rest);
                    return Some((opcode, flags));
                }
                (Word::Flag(bit), [b' ', rest @ ..]) => {
                    (flags, text) = (flags | InstFlags::from_bits_retain(1 << bit), rest)
                }
                _ => return None,
            }
        }
    }

    /// Takes the results after the first, and gives the text after the `=`.
    #[inline(never)]
    fn more_results(&mut self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        while let Some(rest) = text.strip_prefix(b", ") {
            let (flags, rest) = register_flags(rest, RegFlags::DEF)?;
            text = self.plain_register(rest, flags)?;
        }
        text.strip_prefix(b" = ")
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

    /// Takes the line of successors that follows a label, each with its probability. Says whether it did.
    #[inline]
    pub fn plain_successors(&mut self, edges: &mut Vec<Edge>) -> bool {
        let (count, mut text) = (edges.len(), self.lexer.rest().strip_prefix(b"\n    successors: "));
        while let Some((edge, rest)) = text.and_then(|text| self.plain_edge(text)) {
            edges.push(edge);
            if rest.starts_with(b"\n") {
                self.lexer.move_to(rest);
                return true;
            }
            text = rest.strip_prefix(b", ");
        }
        edges.truncate(count);
        false
    }

    #[inline(always)]
    fn plain_edge(&mut self, text: &'a [u8]) -> Option<(Edge, &'a [u8])> {
        let (number, rest) = number(text.strip_prefix(b"%bb.")?)?;
        let (probability, rest) = hexadecimal::<8>(rest.strip_prefix(b"(0x")?)?;
        let rest = rest.strip_prefix(b")")?;
        let to = self.scope.block(number, self.lexer.offset_of(text));
        Some((Edge { to, probability: Probability(probability as u32) }, rest))
    }

    /// Takes an item of a live-in list.
    #[inline]
    pub fn plain_live_in(&mut self) -> Option<LiveIn> {
        let (reg, rest) = self.scope.words.register(self.lexer.rest().strip_prefix(b"$")?)?;
        let (lanes, rest) = match rest.strip_prefix(b":0x") {
            Some(digits) => hexadecimal::<16>(digits)?,
            None => (LaneMask::MAX, rest),
        };
        (reg.is_some() && matches!(rest, [b',' | b'\n', ..])).then(|| {
            self.lexer.move_to(rest);
            LiveIn { reg, lanes }
        })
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
        while let Some(rest) = self.plain_operand(text) {
            text = match rest {
                _ if let Some(rest) = rest.strip_prefix(b", ") => rest,
                [b'\n', ..] => {
                    self.lexer.move_to(rest);
                    return true;
                }
                [b' ', b':', ..] => {
                    self.lexer.move_to(&rest[1..]);
                    return true;
                }
                _ if let Some(rest) = self.after_comment(rest) => rest,
                _ => {
                    self.pop();
                    break;
                }
            };
        }
        self.lexer.move_to(text);
        self.lexer.skip_spaces();
        false
    }

    /// The text after a comment such as ` /* CC::eq */` and the comma that follows it.
    #[inline(always)]
    fn after_comment(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let comment = text.strip_prefix(b" /* ")?;
        comment[position_of_any(comment, [b'*', b'\n'])..].strip_prefix(b"*/, ")
    }

    /// Adds the operand that `text` starts with. Gives the text after it, which may show that it is not plain.
    #[inline(always)]
    fn plain_operand(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let start = text.first_chunk::<AHEAD>()?;
        if start[0] == b'%' {
            if let Some(digits) = text.strip_prefix(b"%bb.") {
                let (number, rest) = number(digits)?;
                let block = self.scope.block(number, self.lexer.offset_of(text));
                self.push(block);
                return Some(rest);
            }
            if let Some(name) = text.strip_prefix(b"%subreg.") {
                let (part, rest) = self.part(name)?;
                self.push(part);
                return Some(rest);
            }
            return self.known_vreg(&text[1..], RegFlags::empty());
        }
        if start[0] >= b'a' {
            if let Some(digits) = text.strip_prefix(b"killed %") {
                return self.known_vreg(digits, RegFlags::KILL);
            }
            let (flags, rest) = register_flags(text, RegFlags::empty())?;
            return self.plain_register(rest, flags);
        }
        if start[0] == b'$' {
            if let Some(rest) = text.strip_prefix(b"$noreg") {
                self.push(RegOperand::read(Reg::NONE));
                return Some(rest);
            }
            return self.plain_register(text, RegFlags::empty());
        }
        // Nearly every Arm instruction has this predicate.
        if let Some(rest @ ([b',', b' ', ..] | [b'\n', ..] | [b' ', b':', ..])) =
            text.strip_prefix(b"14 /* CC::al */, $noreg")
        {
            self.push(Operand::Imm(14));
            self.push(RegOperand::read(Reg::NONE));
            return Some(rest);
        }
        let (value, rest) = match start {
            [digit @ b'0'..=b'9', b',' | b'\n', ..] => ((digit - b'0').into(), &text[1..]),
            [b'-', ..] => number(&text[1..]).map(|(value, rest)| (-i64::from(value), rest))?,
            _ => number(text).map(|(value, rest)| (value.into(), rest))?,
        };
        self.push(Operand::Imm(value));
        Some(rest)
    }

    /// The same for a register from its sigil on.
    #[inline(always)]
    fn plain_register(&mut self, text: &'a [u8], flags: RegFlags) -> Option<&'a [u8]> {
        if text.first_chunk::<AHEAD>()?[0] == b'%' {
            return self.known_vreg(&text[1..], flags);
        }
        let (reg, rest) = self.scope.words.register(&text[1..])?;
        self.push(RegOperand { reg, sub: SubReg::NONE, flags });
        Some(rest)
    }

    /// A sub-register index, and the text after it.
    #[inline(always)]
    fn part(&mut self, text: &'a [u8]) -> Option<(SubReg, &'a [u8])> {
        self.scope.words.part(text).filter(|(part, _)| part.is_some())
    }

    /// Adds a register that was seen before, with its part. A result may have the class that it had then.
    #[inline(always)]
    fn known_vreg(&mut self, text: &'a [u8], flags: RegFlags) -> Option<&'a [u8]> {
        let (number, mut rest) = number(text)?;
        let (reg, mut sub) = (self.scope.known_vreg(number)?, SubReg::NONE);
        if let [b'.', text @ ..] = rest {
            (sub, rest) = self.part(text)?;
        }
        if flags.contains(RegFlags::DEF)
            && let [b':', written @ ..] = rest
        {
            let class;
            (class, rest) = self.scope.words.class(written)?;
            if self.scope.function.class(reg) != Some(class) {
                return None;
            }
        }
        self.push(RegOperand { reg, sub, flags });
        Some(rest)
    }
}
