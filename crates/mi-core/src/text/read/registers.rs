//! Reads the header's lists of virtual registers and of arguments.

use super::numbers::number;
use super::scope::Scope;
use super::words::Words;
use super::yaml::Node;
use crate::desc::{Reg, RegClass};
use crate::ir::Hint;
use crate::text::error::{Error, Result};
use crate::text::header::{ARGUMENT, REGISTER};

/// Reads a `registers:` list that has the exact form that llc gives to registers without names and hints.
///
/// Such lists are a third of a typical file, so they bypass the YAML parser. Returns where the list ends,
/// and the class of each register in turn.
#[inline(never)]
pub fn scan_plain(words: &mut Words, text: &str, start: usize) -> Option<(usize, Vec<Option<RegClass>>)> {
    let mut rest = &text.as_bytes()[start..];
    let mut classes = Vec::with_capacity(rest.len() / 96);
    while let Some(entry) = rest.strip_prefix(b"\n  - { id: ") {
        let (_, entry) = number(entry).filter(|&(id, _)| id as usize == classes.len())?;
        let entry = entry.strip_prefix(b", class: ")?;
        let (class, entry) = match entry {
            [b'_', entry @ ..] => (None, entry),
            _ => words.class(entry).map(|(class, entry)| (Some(class), entry))?,
        };
        classes.push(class);
        rest = match entry.strip_prefix(b", preferred-register: '', ") {
            Some(entry) => entry
                .strip_prefix(b"flags: [  ] }")
                .or_else(|| entry.strip_prefix(b"\n      flags: [  ] }"))?,
            None => entry.strip_prefix(b" }")?,
        };
    }
    let is_whole = !classes.is_empty() && matches!(rest, [b'\n', b'a'..=b'z', ..]);
    is_whole.then(|| (text.len() - rest.len(), classes))
}

impl Scope {
    fn declare_register(&mut self, id: u32, class: &str, offset: usize) -> Result<Reg> {
        let reg = self.vreg(id, offset);
        if !self.is_unclassed(reg) {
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
                self.declare_register(super::header::id(node)?, &class, node.place_of("class").offset)?;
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
            self.fields(node, ARGUMENT, |_| false)?;
            let physical = self.reference(node.place_of("reg"), |parser| parser.physical_register())?;
            let copy = node.get("virtual-reg").filter(|copy| copy.text() != Some(""));
            let copy =
                copy.map_or(Ok(Reg::NONE), |copy| self.reference(copy, |parser| parser.bare_register()))?;
            self.function.add_argument(physical, copy);
        }
        Ok(())
    }
}
