//! After register allocation most lines of a long function repeat an earlier one, whose instruction is copied.
//!
//! Lines are matched up to their memory operands, which name IR values and so seldom repeat.

use wide::{bytemuck, u8x16, u16x8};

use super::body::Parser;
use super::scan::{among, first};
use crate::desc::hash::word_hash;
use crate::ir::{Block, Function, Inst, Position};
use crate::op;
use crate::text::error::Result;

/// Below this many instructions, a table costs more than it saves.
const MIN_INSTRUCTIONS: usize = 100;
const MAX_SLOTS: usize = 4096;

/// An instruction, with the bytes of its line.
#[derive(Clone, Copy)]
struct Seen {
    inst: Inst,
    start: u32,
    /// The length of its [`Head`].
    head: u32,
    end: u32,
}

/// A line up to its end, or up to its memory operands.
struct Head {
    length: usize,
    hash: usize,
}

impl Head {
    /// That of the line which `text` starts with, unless that is the last of the text.
    #[inline(always)]
    fn of(text: &[u8]) -> Option<Self> {
        let (mut sums, mut at) = (u16x8::splat(0), 0);
        loop {
            let stretch: &[u8; 18] = text.get(at..)?.first_chunk()?;
            let [bytes, third] = [*stretch.first_chunk()?, *stretch.last_chunk()?].map(u8x16::from_array);
            // The second colon of `:: (`.
            let ends = (among(bytes, [b'\n']) | among(bytes, [b':']) & among(third, [b'('])).to_bitmask();
            if ends != 0 {
                let length = (ends as u16).trailing_zeros() as usize;
                let hash = word_hash(bytemuck::cast(sums + bytemuck::cast::<_, u16x8>(first(bytes, length))));
                let has_memory = stretch[length] == b':';
                return Some(Self { length: at + length + usize::from(has_memory), hash });
            }
            (sums, at) = ((sums + bytemuck::cast::<_, u16x8>(bytes)) * u16x8::splat(0x9e35), at + 16);
        }
    }
}

/// The last line with each hash.
pub struct Repeats(Vec<Option<Seen>>);

impl Repeats {
    /// A table for about `instructions` lines of `function`, if enough of them can be expected to repeat.
    pub fn new(function: &Function, instructions: usize) -> Option<Self> {
        let pays = function.vregs().len() == 0 && instructions >= MIN_INSTRUCTIONS;
        pays.then(|| Self(vec![None; instructions.next_power_of_two().min(MAX_SLOTS)]))
    }

    #[inline]
    fn slot(&mut self, hash: usize) -> &mut Option<Seen> {
        let mask = self.0.len() - 1;
        &mut self.0[hash & mask]
    }
}

impl Parser<'_, '_> {
    /// Reads an instruction with its memory operands, or copies an earlier one.
    #[inline(always)]
    pub fn instruction_or_repeat(&mut self, block: Block, repeats: &mut Repeats) -> Result<Inst> {
        let (start, text) = (self.lexer.at, self.lexer.rest());
        let Some(Head { length, hash }) = Head::of(text) else {
            return self.unrepeated_instruction(block, 0).map(|(inst, _)| inst);
        };
        let slot = repeats.slot(hash);
        // With the byte after it, a head shows whether memory operands follow.
        let is_same = |seen: &Seen| {
            seen.head as usize == length
                && self.lexer.between(seen.start as usize, seen.start as usize + length + 1)
                    == &text[..=length]
        };
        let (inst, is_repeatable) = match slot.filter(is_same) {
            Some(seen) => (self.repeat(block, seen)?, true),
            None => self.unrepeated_instruction(block, start + length)?,
        };
        // The latest line is the likeliest to be in the cache.
        if is_repeatable {
            *slot = Some(Seen { inst, start: start as u32, head: length as u32, end: self.lexer.at as u32 });
        }
        Ok(inst)
    }

    /// Also tells whether `head_end` is where its line ends, or its `::`. A comment may hide a `::`, and a brace of a
    /// bundle may be left on the line. A PHI never counts, as its place must be checked.
    #[inline(never)]
    fn unrepeated_instruction(&mut self, block: Block, head_end: usize) -> Result<(Inst, bool)> {
        let inst = self.instruction(block)?;
        let has_memory = self.lexer.eat_prefix("::");
        let is_repeatable = self.lexer.at == head_end
            && has_memory != self.lexer.at_line_end()
            && self.scope.function.opcode(inst) != op::PHI;
        if has_memory {
            self.memory_operands(inst)?;
        }
        Ok((inst, is_repeatable))
    }

    /// Reads a line that has the same head as `seen`.
    #[inline(always)]
    fn repeat(&mut self, block: Block, seen: Seen) -> Result<Inst> {
        let inst = self.scope.function.insert_copy(Position::End(block), seen.inst, self.lexer.at as u32);
        self.lexer.at += seen.head as usize;
        if !self.lexer.at_line_end() {
            let memory = self.lexer.between((seen.start + seen.head) as usize, seen.end as usize);
            match self.lexer.rest().strip_prefix(memory) {
                Some(rest @ [b'\n', ..]) => self.lexer.move_to(rest),
                _ => self.memory_operands(inst)?,
            }
        }
        Ok(inst)
    }
}
