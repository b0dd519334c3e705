//! Reads one operand.

use super::body::Parser;
use crate::desc::{Opcode, Reg, SubReg};
use crate::ir::{Address, AddressBase, Operand, RegFlags, RegMask, RegOperand, StackSlot};
use crate::op;
use crate::text::error::{Error, Result};
use crate::text::spelling::is_name_byte;

const REGISTER_FLAGS: [&str; 10] = [
    "implicit",
    "implicit-def",
    "def",
    "dead",
    "killed",
    "undef",
    "internal",
    "early-clobber",
    "debug-use",
    "renamable",
];

/// Operands of the form `word(...)` that no pass looks into.
const OPAQUE_CALLS: [&str; 8] = [
    "dbg-instr-ref",
    "intrinsic",
    "floatpred",
    "intpred",
    "shufflemask",
    "target-index",
    "liveout",
    "lanemask",
];

const FLOAT_TYPES: [&str; 7] = ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"];

impl<'a> Parser<'a, '_> {
    #[inline]
    pub fn operand(&mut self, opcode: Opcode) -> Result<Operand> {
        match self.lexer.peek() {
            _ if opcode == op::CFI_INSTRUCTION => self.cfi_directive(),
            b'$' => Ok(self.register(RegFlags::empty())?.into()),
            b'%' if self.lexer.peek_at(1).is_ascii_digit() => Ok(self.register(RegFlags::empty())?.into()),
            b'-' | b'0'..=b'9' => Ok(self.lexer.integer()?.into()),
            _ => match self.register_flags() {
                Some(flags) => Ok(self.register(flags)?.into()),
                None => self.other_operand(),
            },
        }
    }

    /// The flags before a register, if there are any.
    #[inline]
    pub fn register_flags(&mut self) -> Option<RegFlags> {
        let mut flags = None;
        loop {
            let lexer = &mut self.lexer;
            let flag = match lexer.peek() {
                b'k' if lexer.eat_word("killed") => RegFlags::KILL,
                b'i' if lexer.eat_word("implicit") => RegFlags::IMPLICIT,
                b'i' if lexer.eat_word("implicit-def") => RegFlags::IMPLICIT | RegFlags::DEF,
                b'i' if lexer.eat_word("internal") => RegFlags::INTERNAL,
                b'd' if lexer.eat_word("dead") => RegFlags::DEAD,
                b'd' if lexer.eat_word("def") => RegFlags::DEF,
                b'd' if lexer.eat_word("debug-use") => RegFlags::empty(),
                b'u' if lexer.eat_word("undef") => RegFlags::UNDEF,
                b'r' if lexer.eat_word("renamable") => RegFlags::RENAMABLE,
                b'e' if lexer.eat_word("early-clobber") => RegFlags::EARLY_CLOBBER,
                _ => return flags,
            };
            flags = Some(flags.unwrap_or(flag) | flag);
        }
    }

    /// `$name`, and nothing after it.
    #[inline]
    pub fn physical_register(&mut self) -> Result<Reg> {
        if !self.lexer.eat_prefix("$") {
            return Err(self.lexer.expected("a physical register, which starts with `$`"));
        }
        let (start, name, tables) = (self.lexer.at, self.lexer.register_name(), self.scope.function.tables());
        tables
            .find_register(name)
            .ok_or_else(|| Error::unknown(start, "register", name, tables.raw.register_names.iter()))
    }

    /// `$name`, `%N`, `%name` or `_`, and nothing after it.
    #[inline]
    pub fn bare_register(&mut self) -> Result<Reg> {
        let start = self.lexer.at;
        match self.lexer.peek() {
            b'$' => self.physical_register(),
            b'%' if is_name_byte(self.lexer.peek_at(1)) => {
                self.lexer.at += 1;
                if self.lexer.peek().is_ascii_digit() {
                    Ok(self.scope.vreg(self.lexer.index()?, start))
                } else {
                    Ok(self.scope.named_vreg(self.lexer.register_name(), start))
                }
            }
            b'_' if self.lexer.eat_word("_") => Ok(Reg::NONE),
            _ => Err(self.lexer.expected("a register")),
        }
    }

    /// A register with its part, class and tie.
    #[inline]
    pub fn register(&mut self, flags: RegFlags) -> Result<RegOperand> {
        let start = self.lexer.at;
        let mut operand = RegOperand { reg: self.bare_register()?, sub: SubReg::NONE, flags };
        if operand.reg.is_virtual() {
            if self.lexer.eat_prefix(".") {
                operand.sub = self.sub_register()?;
            }
            if self.lexer.peek() == b':' && self.lexer.peek_at(1) != b':' {
                self.lexer.eat(b':');
                let (offset, class) = (self.lexer.at, self.lexer.word());
                self.scope.declare_class(operand.reg, class, offset)?;
            }
        }
        if flags.contains(if operand.is_def() { RegFlags::KILL } else { RegFlags::DEAD }) {
            let message = "only a read can be `killed`, and only a write can be `dead`";
            return Err(Error::at(start, self.lexer.at - start, message));
        }
        self.lexer.skip_spaces();
        while self.lexer.peek() == b'(' {
            self.tie_or_type(operand)?;
        }
        Ok(operand)
    }

    #[cold]
    fn tie_or_type(&mut self, operand: RegOperand) -> Result<()> {
        self.lexer.eat(b'(');
        let offset = self.lexer.at;
        if operand.is_def() || !self.lexer.eat_word("tied-def") {
            return self.register_type(operand.reg);
        }
        let input = self.operands().len();
        self.ties.push((self.lexer.unsigned()?, input, offset));
        self.lexer.expect(b')')
    }

    /// What follows the `(` after a register, if that is no tie.
    fn register_type(&mut self, reg: Reg) -> Result<()> {
        let (start, earlier) = (self.lexer.at, self.lexer.clone());
        let written = self.lexer.take_while(|byte| byte.is_ascii_alphanumeric() || b"<> ".contains(&byte));
        let name = written.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
        let is_number = |digits: &str| digits.parse::<u32>().is_ok();
        let vector = name
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix('>')?.trim_start_matches("vscale x ").split_once(" x "));
        let (lanes, scalar) = vector.unwrap_or(("1", &name));
        if !reg.is_virtual() || !is_number(lanes) || !scalar.strip_prefix(['s', 'p']).is_some_and(is_number) {
            return Err(earlier.expected("`tied-def` on a read, or a virtual register's type, such as `s32`"));
        }
        match self.scope.function.register_type(reg) {
            Some(known) if known != name => {
                return Err(Error::at(
                    start,
                    written.len(),
                    format!("this register already has the type `{known}`"),
                ));
            }
            Some(_) => {}
            None => self.scope.function.set_register_type(reg, &name),
        }
        self.lexer.expect(b')')
    }

    fn sub_register(&mut self) -> Result<SubReg> {
        let (start, name, names) =
            (self.lexer.at, self.lexer.word(), self.scope.function.tables().raw.sub_register_names);
        let index = names.find(name).filter(|&index| index != 0).map(SubReg::new);
        index.ok_or_else(|| Error::unknown(start, "sub-register index", name, names.iter()))
    }

    fn other_operand(&mut self) -> Result<Operand> {
        let (start, rest) = (self.lexer.at, self.lexer.rest());
        if rest.starts_with(b"%bb.") {
            return Ok(self.block_reference()?.into());
        }
        if self.lexer.eat_prefix("%subreg.") {
            return Ok(self.sub_register()?.into());
        }
        if let Some(slot) = self.stack_reference()? {
            self.lexer.skip_spaces();
            return Ok(Operand::Stack(slot));
        }
        if let Some(address) = self.address()? {
            return Ok(address.into());
        }
        let text = match self.lexer.peek() {
            b'%' => return Ok(self.register(RegFlags::empty())?.into()),
            b'_' if !is_name_byte(self.lexer.peek_at(1)) => {
                return Ok(self.register(RegFlags::empty())?.into());
            }
            b'!' | b'<' => self.opaque_value()?,
            _ if rest.starts_with(b"distinct ") => self.opaque_value()?,
            byte if byte.is_ascii_alphabetic() => match self.lexer.word() {
                "target-flags" => return self.flagged_operand(start),
                "CustomRegMask" => return self.custom_mask(),
                word => match self.scope.function.tables().raw.mask_names.find(word) {
                    Some(mask) => return Ok(Operand::RegMask(RegMask::from_u32(mask.into()))),
                    None => self.opaque_operand(word, start)?,
                },
            },
            _ => return Err(self.lexer.expected("an operand")),
        };
        Ok(Operand::Opaque(self.scope.function.intern(text, 0)))
    }

    /// The text of a typed constant or of `word(...)`, whose first word was read.
    fn opaque_operand(&mut self, word: &str, start: usize) -> Result<&'a str> {
        let is_integer_type = word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
        if OPAQUE_CALLS.contains(&word) && self.lexer.peek() == b'(' {
            self.lexer.skip_brackets(b'(', b')')?;
            let end = self.lexer.at;
            if self.offset()? == 0 {
                self.lexer.at = end;
            }
        } else if !is_integer_type && !FLOAT_TYPES.contains(&word) {
            let masks = self.scope.function.tables().raw.mask_names.iter();
            return Err(Error::unknown(
                start,
                "operand",
                word,
                masks.chain(REGISTER_FLAGS).chain(["debug-location"]),
            ));
        } else if self.lexer.take_while(|byte| is_name_byte(byte) || byte == b'+').is_empty() {
            return Err(self.lexer.expected("a constant"));
        }
        let text = self.lexer.since(start).trim_ascii_end();
        self.lexer.skip_spaces();
        Ok(text)
    }

    /// The text of a metadata node, a symbol or a number.
    pub fn opaque_value(&mut self) -> Result<&'a str> {
        let start = self.lexer.at;
        self.lexer.eat_word("distinct");
        if self.lexer.peek() == b'<' {
            self.lexer.skip_brackets(b'<', b'>')?;
        } else {
            if !self.lexer.eat_prefix("!") {
                self.lexer.eat_prefix("@");
            }
            if self.lexer.peek() == b'{' {
                self.lexer.skip_brackets(b'{', b'}')?;
            } else {
                self.lexer.symbol()?;
            }
            if self.lexer.peek() == b'(' {
                self.lexer.skip_brackets(b'(', b')')?;
            }
        }
        let text = self.lexer.since(start);
        self.lexer.skip_spaces();
        Ok(text)
    }

    /// A directive such as `offset $w30, -16`, which is one operand in spite of its commas.
    fn cfi_directive(&mut self) -> Result<Operand> {
        let mut text = String::new();
        loop {
            let is_part = |byte: u8| {
                byte.is_ascii() && !matches!(byte, b',' | b';' | b'#' | b'{' | b'}' | b'\r' | b'\n')
            };
            text += self.lexer.take_while(is_part).trim_ascii_end();
            self.lexer.skip_spaces();
            if self.at_trailer() || !self.lexer.eat(b',') {
                // llc ends every directive's name with a space, even where no operand follows.
                text += if text.contains(' ') { "" } else { " " };
                return Ok(Operand::Opaque(self.scope.function.intern(&text, 0)));
            }
            text += ", ";
        }
    }

    fn custom_mask(&mut self) -> Result<Operand> {
        let mut words: Vec<u32> = vec![0; self.scope.function.tables().register_count().div_ceil(32)];
        self.lexer.expect(b'(')?;
        while !self.lexer.eat(b')') {
            let reg = self.physical_register()?.index();
            words[reg / 32] |= 1 << (reg % 32);
            self.lexer.skip_spaces();
            self.lexer.eat(b',');
        }
        Ok(Operand::RegMask(self.scope.function.add_mask(&words)))
    }

    /// `%stack.N.name` or `%fixed-stack.N`, if one is next, and nothing after it.
    pub fn stack_reference(&mut self) -> Result<Option<StackSlot>> {
        let start = self.lexer.at;
        let (slots, list) = match self.lexer.peek_at(1) {
            b's' if self.lexer.eat_prefix("%stack.") => (&mut self.scope.stack, "stack"),
            b'f' if self.lexer.eat_prefix("%fixed-stack.") => (&mut self.scope.fixed_stack, "fixedStack"),
            _ => return Ok(None),
        };
        let slot = *slots.entry(self.lexer.index()?);
        let slot = slot.ok_or_else(|| self.undeclared(start, list))?;
        let function = &self.scope.function;
        let name = function.stack_object(slot).name.map_or("", |name| function.payload_text(name));
        if self.lexer.eat_prefix(".") {
            self.lexer.eat_prefix(name);
            self.lexer.take_while(is_name_byte);
        }
        Ok(Some(slot))
    }

    #[cold]
    fn undeclared(&self, start: usize, list: &str) -> Error {
        Error::at(start, self.lexer.at - start, format!("the header's `{list}:` has no entry with this id"))
    }

    /// A symbolic address with its offset, if one is next.
    fn address(&mut self) -> Result<Option<Address>> {
        let start = self.lexer.at;
        let named: fn(_) -> AddressBase = match self.lexer.peek() {
            sigil @ (b'@' | b'&') => {
                self.lexer.at += 1;
                self.lexer.symbol()?;
                if sigil == b'@' { AddressBase::Global } else { AddressBase::External }
            }
            b'b' if self.lexer.rest().starts_with(b"blockaddress(") => {
                self.lexer.eat_prefix("blockaddress");
                self.lexer.skip_brackets(b'(', b')')?;
                AddressBase::IrBlock
            }
            b'<' if self.lexer.rest().starts_with(b"<mcsymbol") => {
                self.lexer.skip_brackets(b'<', b'>')?;
                AddressBase::Symbol
            }
            b'%' if self.lexer.eat_prefix("%const.") => {
                let number = self.lexer.index()?;
                let known = *self.scope.constants.entry(number);
                known.ok_or_else(|| self.undeclared(start, "constants"))?;
                return self.with_offset(AddressBase::Constant(number));
            }
            b'%' if self.lexer.eat_prefix("%jump-table.") => {
                let table = *self.scope.jump_tables.entry(self.lexer.index()?);
                return self.with_offset(AddressBase::JumpTable(
                    table.ok_or_else(|| self.undeclared(start, "jumpTable"))?,
                ));
            }
            _ => return Ok(None),
        };
        let name = self.scope.function.intern(self.lexer.since(start), 0);
        self.with_offset(named(name))
    }

    fn with_offset(&mut self, base: AddressBase) -> Result<Option<Address>> {
        Ok(Some(Address::new(base).plus(self.offset()?)))
    }

    /// `+ N`, `- N`, or nothing.
    fn offset(&mut self) -> Result<i64> {
        self.lexer.skip_spaces();
        match self.lexer.peek() {
            b'+' if self.lexer.eat(b'+') => self.lexer.integer(),
            b'-' if self.lexer.eat(b'-') => self.lexer.integer().map(i64::wrapping_neg),
            _ => Ok(0),
        }
    }

    /// The operand after `target-flags`, which stands at `start`.
    fn flagged_operand(&mut self, start: usize) -> Result<Operand> {
        self.lexer.expect(b'(')?;
        let mut flags = self.target_flag()?;
        while self.lexer.eat(b',') {
            flags |= self.target_flag()?;
        }
        self.lexer.expect(b')')?;
        let address = match self.lexer.peek() {
            b'%' if self.lexer.peek_at(1) == b'b' => {
                Address::new(AddressBase::Block(self.block_reference()?))
            }
            b'-' | b'0'..=b'9' => {
                self.lexer.take_while(|byte| byte == b'-' || byte.is_ascii_digit());
                let text = self.scope.function.intern(self.lexer.since(start), 0);
                self.lexer.skip_spaces();
                return Ok(Operand::Opaque(text));
            }
            _ => self.address()?.ok_or_else(|| self.lexer.expected("an address"))?,
        };
        Ok(address.with_flags(flags).into())
    }

    fn target_flag(&mut self) -> Result<u16> {
        let (start, function) = (self.lexer.at, &self.scope.function);
        if self.lexer.rest().starts_with(b"<unknown") {
            self.lexer.skip_brackets(b'<', b'>')?;
            return Ok(Address::UNKNOWN_FLAGS);
        }
        let name = self.lexer.word();
        let flags = || function.direct_flag_names().chain(function.bit_flag_names());
        let found = flags().find(|&(flag, _)| flag == name).map(|(_, value)| value);
        found.ok_or_else(|| Error::unknown(start, "target flag", name, flags().map(|(name, _)| name)))
    }
}
