//! Brings instructions that an older llc printed up to LLVM 22's tables.
//!
//! Opcodes and registers are written by name, so most need nothing. One that was renamed, or that gained an
//! explicit operand, is an error.

use super::body::Parser;
use super::lexer::Lexer;
use super::yaml::Node;
use crate::desc::{Opcode, Traits};
use crate::ir::{Operand, RegFlags, RegOperand, inline_asm};
use crate::op;
use crate::text::error::{Error, Result};

/// What LLVM 20 and older call `hasEHContTarget`.
pub const OLD_KEY: &str = "hasEHCatchret";

/// Whether the header shows that an older llc printed it. One from `-simplify-mir` never does.
pub fn is_old(header: &Node<'_>) -> bool {
    let save_point = header.get("frameInfo").and_then(|frame| frame.get("savePoint"));
    header.get(OLD_KEY).is_some() || save_point.is_some_and(|point| point.text().is_some())
}

impl Parser<'_, '_> {
    /// Upgrades the operands just read, whose text is from `start` to here.
    #[cold]
    pub fn upgrade(&mut self, opcode: Opcode, start: usize) -> Result<()> {
        if matches!(opcode, op::INLINEASM | op::INLINEASM_BR) {
            return self.renumber_classes(start);
        }
        let desc = self.tables.desc(opcode);
        // Calls and optional definitions go without their implicit operands in every version.
        let defs = desc.implicit_defs().filter(|_| !desc.is(Traits::OPTIONAL_DEF)).map(RegOperand::def);
        for wanted in
            defs.chain(desc.implicit_uses().map(RegOperand::read)).filter(|_| !desc.is(Traits::CALL))
        {
            let mut present = self.operands().iter().filter_map(|operand| operand.as_reg());
            if !present.any(|operand| operand.reg == wanted.reg && operand.is_def() == wanted.is_def()) {
                self.push(wanted.with(RegFlags::IMPLICIT));
            }
        }
        Ok(())
    }

    /// Inline assembly gives classes by number, which each version changes. The comments have the names.
    fn renumber_classes(&mut self, start: usize) -> Result<()> {
        let (text, names) = (self.lexer.since(start), self.tables.raw.class_source_names);
        for group in
            inline_asm::groups(self.operands()).filter(|group| group.class().is_some()).collect::<Vec<_>>()
        {
            let bits = self.operands()[group.index()].as_imm().unwrap_or_default();
            let comment =
                text.rsplit_once(&format!(", {bits} /* ")).and_then(|(_, comment)| comment.split_once(':'));
            let name = comment.map_or("", |(_, name)| Lexer::new(name, 0).word());
            let unknown =
                || Error::at(start, text.len(), format!("this names the unknown register class `{name}`"));
            let class = i64::from(names.find(name).ok_or_else(unknown)?);
            self.operands()[group.index()] = Operand::Imm(bits & !(0x3fff << 16) | (class + 1) << 16);
        }
        Ok(())
    }
}
