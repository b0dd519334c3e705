//! Reads the header's lists of virtual registers and of arguments.

use super::lexer::Lexer;
use super::scope::Scope;
use super::yaml::Node;
use crate::desc::Reg;
use crate::ir::Hint;
use crate::text::error::{Error, Result};
use crate::text::header::REGISTER;

/// The id and the class of a register, with the class's offset.
pub type PlainRegister<'a> = (u32, &'a str, usize);

/// Reads a `registers:` list whose entries all have the exact form that llc gives a register without a hint.
///
/// Such lists are a third of a typical file, so they bypass the YAML parser. Returns where the list ends.
pub fn scan_plain<'a>(text: &'a str, start: usize, registers: &mut Vec<PlainRegister<'a>>) -> Option<usize> {
    let mut lexer = Lexer::new(text, start);
    let mut found = Vec::new();
    while lexer.eat_prefix("\n  - { id: ") {
        let id = lexer.index().ok()?;
        lexer.eat_prefix(", class: ").then_some(())?;
        let (offset, class) = (lexer.at, lexer.register_name());
        (lexer.eat_prefix(", preferred-register: '', flags: [  ] }")
            || lexer.eat_prefix(", preferred-register: '', \n      flags: [  ] }")
            || lexer.eat_prefix(" }"))
        .then_some(())?;
        found.reserve(if found.is_empty() { (text.len() - start) / 128 } else { 0 });
        found.push((id, class, offset));
    }
    let is_whole = !found.is_empty() && lexer.peek() == b'\n' && lexer.peek_at(1).is_ascii_alphabetic();
    is_whole.then(|| {
        *registers = found;
        lexer.at
    })
}

impl Scope {
    #[inline]
    pub fn declare_register(&mut self, (id, class, offset): PlainRegister<'_>) -> Result<Reg> {
        let reg = self.vreg(id, offset);
        if self.unclassed[reg.index()].is_none() {
            return Err(Error::at(offset, class.len(), format!("an earlier entry also has the id {id}")));
        }
        self.declare_class(reg, class, offset).map(|()| reg)
    }

    pub fn read_registers(&mut self, list: &Node<'_>) -> Result<()> {
        let mut hints = Vec::new();
        for node in list.items()? {
            let mut fields = self.fields(node, REGISTER, |_| true)?;
            let class = fields.take_text("class").unwrap_or_default();
            let reg =
                self.declare_register((super::header::id(node)?, &class, node.place_of("class").offset))?;
            hints
                .extend(fields.get("preferred-register").map(|_| (reg, node.place_of("preferred-register"))));
        }
        // A hint may name a later register, which must not take its number out of turn.
        for (reg, node) in hints {
            let wish = self.reference(node, |parser| parser.bare_register())?;
            self.function.set_hint(reg, Hint { kind: 0, reg: wish });
        }
        Ok(())
    }

    pub fn read_arguments(&mut self, list: &Node<'_>) -> Result<()> {
        for node in list.items()? {
            let physical = self.reference(node.place_of("reg"), |parser| parser.physical_register())?;
            let copy = node.get("virtual-reg").filter(|copy| copy.text() != Some(""));
            let copy =
                copy.map_or(Ok(Reg::NONE), |copy| self.reference(copy, |parser| parser.bare_register()))?;
            self.function.add_argument(physical, copy);
        }
        Ok(())
    }
}
