//! A file as a [`Unit`]: what its IR says about linking, and stubs for the functions that passes add.

use hashbrown::HashMap;

use super::ir_section::{defined_name, offset_in};
use super::{Source, print};
use crate::ir::Function;
use crate::pass::{Linkage, Section, Unit};
use crate::text::error::Result;

impl Source<'_> {
    /// The unit of all `functions` of the file, as llc links them with or without `-function-sections`.
    pub fn unit(&self, functions: Vec<Function>, function_sections: bool) -> Unit {
        let head = |function: &Function| self.ir.as_ref()?.head(&function.name);
        // llc emits functions in the order of the IR.
        let starts = functions.iter().map(|function| head(function).map(|head| offset_in(self.text, head)));
        let is_placed = starts.is_sorted() && !function_sections;
        let member = |function: Function| {
            let has = |name: &str| function.attributes.has(name);
            let mut words = head(&function).unwrap_or_default().split_ascii_whitespace();
            let linkage = Linkage {
                section: match () {
                    _ if has("section") => Section::Named,
                    _ if is_placed && !has("comdat") => Section::Common,
                    _ => Section::Unknown,
                },
                is_replaceable: words.any(|word| word.starts_with("weak") || word.starts_with("linkonce")),
                in_comdat: has("comdat"),
                padding: function.code_alignment().saturating_sub(1),
            };
            (function, linkage)
        };
        functions.into_iter().map(member).collect()
    }

    /// The document that goes before `unit`: the definitions in its order, with a stub for each added function.
    pub fn ir_section_of(&self, unit: &Unit) -> Result<String> {
        let originals = &unit.members()[..unit.originals()];
        let names: Vec<&str> = originals.iter().map(|member| member.function.name.as_str()).collect();
        let [start, lines, end] = self.ir_section(&names)?;
        let indices: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
        // Each piece is a definition with the comments before it, and all that follows up to the next.
        let (mut text, mut pieces) = (start.into_owned(), vec![String::new(); names.len()]);
        let (mut current, mut comments) = (None, String::new());
        for line in lines.split_inclusive('\n') {
            comments += line;
            if !line.trim_ascii_start().starts_with(';') {
                current = defined_name(line).and_then(|name| indices.get(&*name).copied()).or(current);
                current.map_or(&mut text, |index| &mut pieces[index]).extend(comments.drain(..));
            }
        }
        for &index in unit.order() {
            match pieces.get(index) {
                Some(piece) => text += piece,
                None => text += &print::local_stub(&unit.members()[index].function),
            }
        }
        Ok(text + &comments + &end)
    }
}
