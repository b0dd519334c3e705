//! Reads one instruction up to its memory operands: results, flags, opcode, operands and attachments.

use super::body::Parser;
use super::shapes::Shape;
use crate::desc::Opcode;
use crate::ir::{Block, Function, Inst, InstFlags, InstInfo, MAX_OPERANDS, Operand, Position, RegFlags};
use crate::text::error::{Error, Result};
use crate::text::spelling;
use crate::{op, verify};

/// The words that can follow the operands and that introduce something opaque.
const ATTACHMENTS: [&str; 7] = [
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
];

/// Makes the tie that is spelt out at `offset`.
#[inline(never)]
fn tie(function: &mut Function, inst: Inst, (def, input): (usize, usize), offset: usize) -> Result<()> {
    if input >= MAX_OPERANDS || def >= MAX_OPERANDS {
        return Err(Error::at(offset, 8, format!("this tie is past the limit of {MAX_OPERANDS} operands")));
    }
    let is_free = function.tied_operand(inst, def).is_none_or(|partner| partner == input);
    if !is_free || !function.reg_operand(inst, def).is_some_and(|def| def.is_def()) {
        return Err(Error::at(
            offset,
            8,
            format!("operand {def} is not a definition that is free to be tied"),
        ));
    }
    function.untie(inst, input);
    function.tie(inst, def, input);
    Ok(())
}

impl Parser<'_, '_> {
    /// Adds an operand to the instruction that is being read.
    #[inline(always)]
    pub fn push(&mut self, operand: impl Into<Operand>) {
        let operand = operand.into();
        self.shape.add(operand);
        self.scope.function.operand_pool().push(operand);
    }

    /// Its operands so far.
    #[inline(always)]
    pub fn operands(&mut self) -> &mut [Operand] {
        &mut self.scope.function.operand_pool()[self.first_operand..]
    }

    /// Takes back the last of them.
    #[cold]
    pub fn pop(&mut self) {
        self.shape = Shape::UNKNOWN;
        self.scope.function.operand_pool().pop();
    }

    #[inline(always)]
    pub fn instruction(&mut self, block: Block) -> Result<Inst> {
        let source_offset = self.lexer.at as u32;
        (self.first_operand, self.shape) = (self.scope.function.operand_pool().len(), Shape::EMPTY);
        let (opcode, flags) = match self.plain_start() {
            Some(start) => start,
            None => self.any_start()?,
        };
        let mut is_plain = self.scope.from_llc & !self.scope.is_old;
        while !self.plain_operands() && !matches!(self.lexer.peek(), b'\n' | b':' | b'{' | b'}') {
            is_plain = false;
            if !self.other_item(opcode)? {
                break;
            }
        }
        if !is_plain {
            self.tidy(opcode)?;
        }
        let (function, info) =
            (&mut self.scope.function, InstInfo { flags, source_offset, ..InstInfo::default() });
        let shape = self.shape.of_instruction(opcode, function.operand_pool().len() - self.first_operand);
        let inst = function.insert_pooled(Position::End(block), opcode, self.first_operand, info);
        if !is_plain {
            *function.info_mut(inst) = InstInfo { flags, source_offset, ..std::mem::take(&mut self.info) };
        }
        if opcode == op::PHI {
            let follows = function.previous_inst(inst).map(|previous| function.opcode(previous));
            self.scope.has_late_phi |= follows.is_some_and(|other| other != op::PHI);
        }
        if !self.ties.is_empty() || shape.is_none_or(|shape| *self.scope.words.verified.slot(shape) != shape)
        {
            self.tie_and_verify(inst, shape)?;
        }
        Ok(inst)
    }

    /// What an instruction needs before it is added, unless it is plain and from today's llc.
    #[inline(never)]
    fn tidy(&mut self, opcode: Opcode) -> Result<()> {
        if self.scope.is_old {
            self.upgrade(opcode, self.opcode_offset)?;
        }
        // As in llc, explicit operands go before implicit ones wherever they were written.
        if !self.scope.from_llc
            && self.ties.is_empty()
            && !matches!(opcode, op::INLINEASM | op::INLINEASM_BR)
            && !self.operands().is_sorted_by_key(|operand| operand.is_implicit())
        {
            self.operands().sort_by_key(|operand| operand.is_implicit());
            self.shape = Shape::UNKNOWN;
        }
        if !self.attachments.is_empty() {
            self.info.attachments =
                Some(self.scope.function.add_payload(&std::mem::take(&mut self.attachments), 0));
        }
        Ok(())
    }

    #[inline(never)]
    fn tie_and_verify(&mut self, inst: Inst, shape: Option<Shape>) -> Result<()> {
        let function = &mut self.scope.function;
        for (def, input, offset) in self.ties.drain(..) {
            tie(function, inst, (def, input), offset)?;
        }
        let name_length = || function.tables().opcode_name(function.opcode(inst)).len();
        verify::operands(function, inst)
            .map_err(|fault| Error::at(self.opcode_offset, name_length(), fault.message))?;
        if let Some(shape) = shape {
            *self.scope.words.verified.slot(shape) = shape;
        }
        Ok(())
    }

    /// Reads an operand that is not plain, or what follows the operands. Tells whether a comma follows.
    #[inline(never)]
    fn other_item(&mut self, opcode: Opcode) -> Result<bool> {
        if !self.trailer()? {
            let operand = self.operand(opcode)?;
            self.push(operand);
        }
        Ok(self.lexer.eat(b','))
    }

    /// The results, the flags and the opcode, however they are spelt.
    #[inline(never)]
    fn any_start(&mut self) -> Result<(Opcode, InstFlags)> {
        self.scope.function.operand_pool().truncate(self.first_operand);
        self.shape = Shape::EMPTY;
        self.results()?;
        self.opcode_offset = self.lexer.at;
        self.flagged_opcode()
    }

    /// The registers before the `=`, if there are any.
    fn results(&mut self) -> Result<()> {
        loop {
            let flags = self.register_flags();
            if flags.is_none()
                && self.operands().is_empty()
                && !matches!(self.lexer.peek(), b'%' | b'$' | b'_')
            {
                return Ok(());
            }
            let result = self.register(flags.unwrap_or_default() | RegFlags::DEF)?;
            self.push(result);
            if !self.lexer.eat(b',') {
                break;
            }
        }
        self.lexer.expect(b'=')
    }

    fn flagged_opcode(&mut self) -> Result<(Opcode, InstFlags)> {
        let (tables, mut flags) = (self.tables, InstFlags::empty());
        loop {
            let (start, name) = (self.lexer.at, self.lexer.word());
            if let Some(opcode) = tables.find_opcode(name) {
                return Ok((opcode, flags));
            }
            let Some((_, flag)) = spelling::inst_flags().find(|(flag, _)| *flag == name) else {
                let kind = format!("{} opcode", self.scope.function.target().name());
                let valid =
                    tables.raw.opcode_names.iter().chain(spelling::inst_flags().map(|(flag, _)| flag));
                return Err(match name {
                    "" => self.lexer.expected("an instruction"),
                    "successors" | "liveins" => Error::at(
                        start,
                        name.len(),
                        format!("`{name}:` must come before the block's instructions"),
                    ),
                    _ => Error::unknown(start, &kind, name, valid),
                });
            };
            flags |= flag;
        }
    }

    /// Reads a debug location, a debug number or an attachment, if one is next.
    #[inline]
    fn trailer(&mut self) -> Result<bool> {
        if !matches!(self.lexer.peek(), b'c' | b'd' | b'h' | b'm' | b'p') {
            return Ok(false);
        }
        if self.lexer.eat_word("debug-location") {
            let location = self.opaque_value()?;
            self.info.location = Some(self.scope.function.add_payload(location, 0));
        } else if self.lexer.eat_word("debug-instr-number") {
            self.info.debug_number = self.lexer.unsigned()?;
            self.scope.function.reserve_debug_number(self.info.debug_number);
        } else if let Some(word) = ATTACHMENTS.iter().find(|word| self.lexer.eat_word(word)) {
            let (separator, value) =
                (if self.attachments.is_empty() { "" } else { ", " }, self.opaque_value()?);
            self.attachments.extend([separator, word, " ", value]);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Whether a comma is next, followed by something that is not an operand.
    pub fn at_trailer(&self) -> bool {
        let mut ahead = self.lexer.clone();
        ahead.eat(b',') && {
            let word = ahead.word();
            word.starts_with("debug-") || ATTACHMENTS.contains(&word)
        }
    }
}
