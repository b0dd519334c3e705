//! What the members of each family of instructions have in common, printed once.

use std::ops::Range;

use super::out::Batch;
use super::spellings::Spellings;
use super::{Printer, Style};
use crate::ir::{Family, Function, Inst};

/// Few lines are longer, without their memory operands.
const SHORT: usize = 128;

#[derive(Default)]
pub struct Families {
    batch: Option<Box<Batch>>,
    /// All heads, and then [`SHORT`] bytes more.
    text: Vec<u8>,
    /// By family: its part of `text`, or nothing.
    parts: Vec<Range<u32>>,
}

impl Families {
    /// The text of `member` up to its memory operands.
    pub fn head(
        &mut self,
        function: &Function,
        spellings: &Spellings,
        family: Family,
        member: Inst,
    ) -> &[u8] {
        if self.parts.get(family.index()).is_none_or(Range::is_empty) {
            let start = self.text.len().saturating_sub(SHORT);
            self.text.truncate(start);
            let batch = self.batch.get_or_insert_with(|| Box::new([0; _]));
            let mut sink = |text: &[u8]| self.text.extend_from_slice(text);
            let mut printer = Printer::new(function, batch, &mut sink, Style::Full, spellings);
            printer.head(member);
            printer.out.flush();
            self.parts.resize(self.parts.len().max(family.index() + 1), 0..0);
            self.parts[family.index()] = start as u32..self.text.len() as u32;
            self.text.extend_from_slice(&[0; SHORT]);
        }
        let Range { start, end } = self.parts[family.index()];
        &self.text[start as usize..end as usize]
    }

    /// The same as the first bytes of an array, with their count, if it is short and was asked for before.
    #[inline(always)]
    pub fn short_head(&self, family: Family) -> Option<(&[u8; SHORT], usize)> {
        let part = self.parts.get(family.index())?;
        let length @ 1..=SHORT = (part.end - part.start) as usize else { return None };
        Some((self.text.get(part.start as usize..)?.first_chunk()?, length))
    }
}
