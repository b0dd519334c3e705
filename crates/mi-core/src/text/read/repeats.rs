//! After register allocation most lines of a long function repeat an earlier one, whose instruction is copied.
//!
//! Lines are matched up to their memory operands, which name IR values and so seldom repeat.

use crate::ir::{Function, Inst};

/// Below this many instructions, a table costs more than it saves.
const MIN_INSTRUCTIONS: usize = 100;
const MAX_SLOTS: usize = 4096;

/// An instruction, with the bytes of its line.
#[derive(Clone, Copy)]
pub struct Seen {
    pub inst: Inst,
    pub start: u32,
    /// The length of its [`head`].
    pub head: u32,
    pub end: u32,
}

/// The line that `text` starts with, up to and including a ` ::`, and whether it has one.
#[inline]
pub fn head(text: &[u8]) -> (&[u8], bool) {
    for at in memchr::memchr2_iter(b'\n', b':', text) {
        if text[at] == b'\n' {
            return (&text[..at], false);
        }
        if text[..at].ends_with(b" ") && text.get(at + 1) == Some(&b':') {
            return (&text[..at + 2], true);
        }
    }
    (text, false)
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
    pub fn slot(&mut self, hash: u64) -> &mut Option<Seen> {
        let mask = self.0.len() - 1;
        &mut self.0[hash as usize & mask]
    }
}
