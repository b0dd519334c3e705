//! A short cut for the lines and operands that make up most of a file: registers, small numbers and blocks.
//!
//! It calls next to nothing, and has the batch as a parameter, so the compiler keeps its state in registers.

use super::families::Families;
use super::out::{Batch, DIGITS, Pen};
use super::spellings::Spellings;
use crate::desc::raw::Names;
use crate::desc::{Opcode, Reg, Traits};
use crate::ir::{Function, Inst, Operand, RegFlags, RegOperand};
use crate::op;
use crate::text::spelling;

/// So many operands, all flags and one short text fit a [`Pen`].
const MOST_OPERANDS: usize = 12;
const LONGEST_TEXT: usize = 256;

const NO_REGISTER: RegOperand = RegOperand::read(Reg::NONE);

/// The words before a register, for each set of flags, and their lengths.
static FLAG_WORDS: ([[u8; 64]; 256], [u8; 256]) = {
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
    let (mut texts, mut lengths, mut bits) = ([[0; 64]; 256], [0; 256], 0);
    while bits < texts.len() {
        let (mut flags, mut index) = (RegFlags::from_bits_retain(bits as u8), 0);
        while index < WORDS.len() {
            let ((flag, word), text, length) = (WORDS[index], &mut texts[bits], &mut lengths[bits]);
            if flags.contains(flag) {
                text.split_at_mut(*length as usize).1.split_at_mut(word.len()).0.copy_from_slice(word);
                (*length, flags) = (*length + word.len() as u8, flags.difference(flag));
            }
            index += 1;
        }
        bits += 1;
    }
    (texts, lengths)
};

/// What the spelling of operands depends on.
#[derive(Clone, Copy)]
pub struct Plain<'a> {
    pub function: &'a Function,
    pub spellings: &'a Spellings,
    /// The names in the comments after conditions.
    pub conditions: &'static [&'static str],
}

/// Where the short cut ends.
pub enum Stop {
    BlockEnd,
    Before(Inst),
    /// The line is written up to the operand at this index.
    Within(Inst, usize),
}

/// What is left of a line that is not plain.
enum Unwritten {
    Line,
    OperandsFrom(usize),
}

/// Whether no operand of such an instruction gets a name or a comment in place of its number.
#[inline(always)]
pub fn has_bare_operands(opcode: Opcode) -> bool {
    !opcode.is_shared() || matches!(opcode, op::COPY | op::PHI)
}

impl Plain<'_> {
    /// Writes the lines from `first` on, into `batch` from `at` on. Gives where the text ends.
    #[inline(never)]
    pub fn lines(self, batch: &mut Batch, at: usize, first: Inst, families: &Families) -> (usize, Stop) {
        let (mut pen, mut inst) = (Pen::new(batch, at), first);
        loop {
            let start = pen.at;
            match self.line(&mut pen, inst, families) {
                Ok(()) => {}
                Err(Unwritten::Line) => return (start, Stop::Before(inst)),
                Err(Unwritten::OperandsFrom(index)) => return (pen.at, Stop::Within(inst, index)),
            }
            let Some(next) = self.function.next_inst(inst) else { return (pen.at, Stop::BlockEnd) };
            inst = next;
        }
    }

    #[inline(always)]
    fn line(self, pen: &mut Pen<'_>, inst: Inst, families: &Families) -> Result<(), Unwritten> {
        let function = self.function;
        let access = match function.memory(inst) {
            [] => "",
            [access] => function.payload_text(access.payload),
            _ => return Err(Unwritten::Line),
        };
        if pen.is_full() || access.len() > LONGEST_TEXT || function.is_bundled(inst) {
            return Err(Unwritten::Line);
        }
        pen.text(b"    ");
        if let Some(family) = function.family(inst) {
            let (text, length) = families.short_head(family).ok_or(Unwritten::Line)?;
            pen.prefix(text, length);
        } else {
            self.head(pen, inst)?;
        }
        if !access.is_empty() {
            pen.text(b" :: ").slice(access.as_bytes());
        }
        pen.text(b"\n");
        Ok(())
    }

    #[inline(always)]
    fn head(self, pen: &mut Pen<'_>, inst: Inst) -> Result<(), Unwritten> {
        let function = self.function;
        let (operands, opcode) = (function.operands(inst), function.opcode(inst));
        if operands.len() > MOST_OPERANDS || function.is_retied(inst) || !has_bare_operands(opcode) {
            return Err(Unwritten::Line);
        }
        let mut results = 0;
        while let Some(result) = operands.get(results).and_then(as_result) {
            self.result(pen, result).ok_or(Unwritten::Line)?;
            results += 1;
        }
        if results > 0 {
            pen.at -= ", ".len();
            pen.text(b" = ");
        }
        if !function.info(inst).flags.is_empty() {
            for name in spelling::names_of(function.info(inst).flags) {
                pen.slice(name.as_bytes()).text(b" ");
            }
        }
        name(pen, &function.tables().raw.opcode_names, opcode.index()).ok_or(Unwritten::Line)?.text(b" ");
        let done = self.write_operands(pen, operands, results, self.condition_index(inst));
        if done < operands.len() || function.info(inst).has_trailers() {
            return Err(Unwritten::OperandsFrom(done));
        }
        pen.at -= if results < operands.len() { ", ".len() } else { " ".len() };
        Ok(())
    }

    /// The index of the operand whose condition a comment names, or one that no operand has.
    #[inline(always)]
    pub fn condition_index(self, inst: Inst) -> usize {
        if self.conditions.is_empty() {
            return usize::MAX;
        }
        let desc = self.function.desc(inst);
        desc.predicate_index().filter(|_| desc.is(Traits::PREDICABLE)).unwrap_or(usize::MAX)
    }

    /// Writes some of `operands` from the index `from` on, into `batch` from `at` on. Gives where the text ends, and the
    /// index of the first that is left.
    #[inline(never)]
    pub fn operands(
        self,
        batch: &mut Batch,
        at: usize,
        operands: &[Operand],
        from: usize,
        condition: usize,
    ) -> (usize, usize) {
        let mut pen = Pen::new(batch, at);
        let done = self.write_operands(
            &mut pen,
            &operands[..operands.len().min(from + MOST_OPERANDS)],
            from,
            condition,
        );
        (pen.at, done)
    }

    /// Each operand gets a separator.
    #[inline(always)]
    fn write_operands(self, pen: &mut Pen<'_>, operands: &[Operand], from: usize, condition: usize) -> usize {
        let mut index = from;
        while let Some(operand) = operands.get(index) {
            // Nearly every Arm instruction has this predicate.
            if index == condition
                && let [Operand::Imm(14), Operand::Reg(NO_REGISTER), ..] = operands[index..]
                && self.conditions.get(14) == Some(&"CC::al")
            {
                pen.text(b"14 /* CC::al */, $noreg, ");
                index += 2;
                continue;
            }
            let start = pen.at;
            if self.operand(pen, operand, index == condition).is_none() {
                pen.at = start;
                break;
            }
            pen.text(b", ");
            index += 1;
        }
        index
    }

    #[inline(always)]
    fn operand(self, pen: &mut Pen<'_>, operand: &Operand, is_condition: bool) -> Option<()> {
        let digits = |number: u64| DIGITS.get(usize::try_from(number).ok()?);
        if let Operand::Reg(operand) = *operand {
            return self.register(pen, operand);
        }
        match *operand {
            Operand::Imm(value) => {
                let (digits, count) = digits(value.unsigned_abs())?;
                pen.prefix(b"-", usize::from(value < 0)).prefix(digits, usize::from(*count));
                if is_condition {
                    let name: &[u8; 6] = self.conditions.get(value as usize)?.as_bytes().try_into().ok()?;
                    pen.text(b" /* ").text(name).text(b" */");
                }
            }
            Operand::Block(block) => {
                let (digits, count) = digits(self.function.block(block).number.into())?;
                pen.text(b"%bb.").prefix(digits, usize::from(*count));
            }
            _ => return None,
        }
        Some(())
    }

    /// A result with its class and a separator.
    #[inline(always)]
    fn result(self, pen: &mut Pen<'_>, result: RegOperand) -> Option<()> {
        self.register(pen, result.without(RegFlags::DEF))?;
        if result.reg.is_virtual() {
            let class = self.function.class(result.reg)?;
            name(pen.text(b":"), &self.function.tables().raw.class_names, class.index())?;
        }
        pen.text(b", ");
        Some(())
    }

    #[inline(always)]
    fn register(self, pen: &mut Pen<'_>, RegOperand { reg, sub, flags }: RegOperand) -> Option<()> {
        let (words, length) = flag_words(flags);
        pen.prefix::<32>(words.first_chunk()?, length);
        let is_renamable = flags.contains(RegFlags::RENAMABLE);
        if reg.is_virtual() {
            let spelling = self.spellings.get(reg).filter(|_| !is_renamable)?;
            pen.prefix(&spelling.0, spelling.len());
        } else if reg.is_some() {
            name(pen.text(b"$"), &self.function.tables().raw.register_names, reg.index())?;
        } else if !is_renamable {
            pen.text(b"$noreg");
        } else {
            return None;
        }
        if length > 32 {
            return None;
        }
        if sub.is_some() {
            name(pen.text(b"."), &self.function.tables().raw.sub_register_names, sub.index())?;
        }
        Some(())
    }
}

/// The words before a register with these `flags`, and their length.
#[inline(always)]
pub fn flag_words(flags: RegFlags) -> (&'static [u8; 64], usize) {
    let bits = usize::from(flags.bits());
    (&FLAG_WORDS.0[bits], FLAG_WORDS.1[bits].into())
}

/// `operand`, if it is one that stands before the `=`.
#[inline(always)]
pub fn as_result(operand: &Operand) -> Option<RegOperand> {
    operand.as_reg().filter(|result| result.flags & (RegFlags::DEF | RegFlags::IMPLICIT) == RegFlags::DEF)
}

#[inline(always)]
fn name<'p, 'b>(pen: &'p mut Pen<'b>, names: &Names, index: usize) -> Option<&'p mut Pen<'b>> {
    let (chunk, length @ ..=32) = names.chunk::<32>(index) else { return None };
    Some(pen.prefix(chunk, length))
}
