//! Reads memory operands. Their text is kept, and only the facts that passes need are taken from it.

use std::borrow::Cow;

use super::body::Parser;
use crate::ir::{Inst, MemFlags, MemOperand, StackSlot};
use crate::text::error::Result;
use crate::text::header::Value;

impl Parser<'_, '_> {
    /// The list after `::`.
    pub fn memory_operands(&mut self, inst: Inst) -> Result<()> {
        self.lexer.skip_spaces();
        let first = self.memory_operand()?;
        if self.lexer.peek() != b',' {
            self.scope.function.set_memory(inst, &[first]);
            return Ok(());
        }
        self.memory.clear();
        self.memory.push(first);
        while self.lexer.eat(b',') {
            let operand = self.memory_operand()?;
            self.memory.push(operand);
        }
        self.scope.function.set_memory(inst, &self.memory);
        Ok(())
    }

    #[inline(always)]
    fn memory_operand(&mut self) -> Result<MemOperand> {
        let start = self.lexer.at;
        if self.scope.from_llc
            && let Some(flags) = self.plain_access()
        {
            self.lexer.close_bracket(start, b'(', b')')?;
            let payload = self.scope.function.add_payload(self.lexer.since(start), 0);
            self.lexer.skip_spaces();
            return Ok(MemOperand::new(flags, payload));
        }
        self.any_memory_operand()
    }

    #[inline(never)]
    fn any_memory_operand(&mut self) -> Result<MemOperand> {
        let start = self.lexer.at;
        if self.lexer.peek() != b'(' {
            return Err(self.lexer.expected("a memory operand in parentheses"));
        }
        self.lexer.eat(b'(');
        let mut flags = self.access_flags()?;
        let size_at = self.lexer.at - start;
        if self.lexer.peek() == b'(' {
            self.lexer.skip_brackets(b'(', b')')?;
            self.lexer.skip_spaces();
        } else if self.lexer.word().is_empty() {
            return Err(self.lexer.expected("the size of the access, such as `(s32)`"));
        }
        let mut renamed: Option<(&str, String)> = None;
        if self.lexer.eat_word("from") || self.lexer.eat_word("into") || self.lexer.eat_word("on") {
            let base = self.lexer.at;
            if let Some(slot) = self.stack_reference()? {
                flags.set(MemFlags::CONSTANT, self.is_immutable(slot));
                let written = self.lexer.since(base);
                renamed =
                    (!self.is_name_of(written, slot)).then(|| (written, self.scope.function.slot_name(slot)));
            } else if ["constant-pool", "got", "jump-table"].iter().any(|place| self.lexer.eat_word(place)) {
                flags |= MemFlags::CONSTANT;
            }
        }
        self.lexer.close_bracket(start, b'(', b')')?;
        let mut text = Cow::Borrowed(self.lexer.since(start));
        if let Some((written, name)) = renamed {
            text = text.replacen(written, &name, 1).into();
        }
        if let Some(tidied) = (!self.scope.from_llc).then(|| tidy_size(&text, size_at)).flatten() {
            text = tidied.into();
        }
        self.lexer.skip_spaces();
        Ok(MemOperand::new(flags, self.scope.function.add_payload(&text, 0)))
    }

    /// The words before the size.
    fn access_flags(&mut self) -> Result<MemFlags> {
        let mut flags = MemFlags::empty();
        if self.lexer.eat_word("load") {
            flags = MemFlags::LOAD;
        } else if self.lexer.eat_word("store") {
            flags = MemFlags::STORE;
        }
        while !matches!(self.lexer.peek(), b'(' | b'0'..=b'9')
            && !self.lexer.rest().starts_with(b"unknown-size")
        {
            let before = self.lexer.clone();
            flags |= match self.lexer.symbol() {
                Ok("load") => MemFlags::LOAD,
                Ok("store") => MemFlags::STORE,
                Ok("volatile") => MemFlags::VOLATILE,
                Ok("dereferenceable") => MemFlags::DEREFERENCEABLE,
                Ok("invariant") => MemFlags::INVARIANT,
                Ok("unordered") => MemFlags::ATOMIC,
                Ok("monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst") => {
                    MemFlags::ATOMIC | MemFlags::ORDERED
                }
                Ok("syncscope") => {
                    self.lexer.skip_spaces();
                    let open = self.lexer.at;
                    self.lexer.expect(b'(')?;
                    self.lexer.close_bracket(open, b'(', b')').map(|()| MemFlags::empty())?
                }
                Ok(word) if word == "non-temporal" || word.starts_with('"') => MemFlags::empty(),
                _ => return Err(before.expected("`load`, `store`, a flag such as `volatile`, or a size")),
            };
            self.lexer.skip_spaces();
        }
        if flags.intersects(MemFlags::LOAD | MemFlags::STORE) {
            Ok(flags)
        } else {
            Err(self.lexer.expected("`load` or `store`"))
        }
    }

    /// Whether `written`, which refers to `slot`, has the number and the name that will be printed.
    fn is_name_of(&self, written: &str, slot: StackSlot) -> bool {
        let (function, mut parts) = (&self.scope.function, written.splitn(3, '.').skip(1));
        let object = function.stack_object(slot);
        parts.next().is_some_and(|digits| {
            digits.parse() == Ok(object.number) && (digits == "0" || !digits.starts_with('0'))
        }) && parts.next() == object.name.map(|name| function.payload_text(name))
    }

    fn is_immutable(&self, slot: StackSlot) -> bool {
        let function = &self.scope.function;
        let fields = function.stack_object(slot).entry.map(|entry| &function.header.stack[entry as usize]);
        fields.is_some_and(|fields| fields.get("isImmutable") == Some(&Value::Bool(true)))
    }
}

/// `text` as llc writes it, if that differs: a size in bytes becomes a type, and an alignment that equals
/// the size goes.
fn tidy_size(text: &str, size_at: usize) -> Option<String> {
    let (front, rest) = text.split_at_checked(size_at)?;
    let typed = rest.strip_prefix("(s");
    let (digits, back) = typed
        .map_or_else(|| rest.split_at_checked(rest.find([' ', ',', ')'])?), |rest| rest.split_once(')'))?;
    let bits = digits.parse::<u64>().ok()?.checked_mul(if typed.is_some() { 1 } else { 8 })?;
    let natural = format!(", align {}", bits.div_ceil(8));
    let back = match back.split_once(&natural) {
        Some((base, others))
            if others.starts_with([',', ')']) && !others.contains("basealign") && !base.contains(" + ") =>
        {
            [base, others].concat()
        }
        _ => back.to_owned(),
    };
    Some(format!("{front}(s{bits}){back}"))
}
