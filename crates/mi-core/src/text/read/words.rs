//! The names that the reader has met, in tables small enough to stay in the cache.
//!
//! A file uses a few dozen of a target's thousands of names, and each of them again and again.

use std::hint::select_unpredictable;

use super::scan::position_of_any;
use super::shapes::Verified;
use crate::desc::hash::slot;
use crate::desc::raw::Names;
use crate::desc::{Opcode, Reg, RegClass, SubReg, Tables};
use crate::text::spelling::INST_FLAGS;

/// What a word after the results of an instruction stands for.
#[derive(Clone, Copy)]
pub enum Word {
    /// An instruction's flag, by its bit.
    Flag(u8),
    Opcode(Opcode),
}

/// By hash: the bytes of the last name, followed by zeros, and its meaning.
type Recent<K, V, const N: usize> = [(K, Option<V>); N];

/// What one thread remembers from function to function.
pub struct Words {
    tables: &'static Tables,
    words: Recent<[u64; 2], Word, 256>,
    registers: Recent<u64, u16, 128>,
    parts: Recent<u64, u16, 32>,
    classes: Recent<u64, u16, 64>,
    pub verified: Verified,
}

/// The bytes of `word` before the first that is below `0` or is a colon, and their count; or all eight.
#[inline(always)]
fn cut(word: [u8; 8]) -> (u64, usize) {
    const ONES: u64 = u64::MAX / 255;
    let bytes = u64::from_le_bytes(word);
    let colons = (bytes ^ (ONES * u64::from(b':'))).wrapping_sub(ONES);
    let ends = (bytes.wrapping_sub(ONES * u64::from(b'0')) | colons) & !bytes & (ONES << 7);
    (bytes & ((ends & ends.wrapping_neg()) >> 7).wrapping_sub(1), ends.trailing_zeros() as usize / 8)
}

impl Words {
    pub fn new(tables: &'static Tables) -> Box<Self> {
        Box::new(Self {
            tables,
            words: [([0; 2], None); _],
            registers: [(0, None); _],
            parts: [(0, None); _],
            classes: [(0, None); _],
            verified: Verified::default(),
        })
    }

    /// The flag or the opcode that `text` starts with, and the text after it.
    #[inline(always)]
    pub fn word<'t>(&mut self, text: &'t [u8]) -> Option<(Word, &'t [u8])> {
        let &[first, second] = text.first_chunk::<16>()?.as_chunks().0 else { return None };
        let ((low, start), (high, more)) = (cut(first), cut(second));
        let (key, length) =
            ([low, high & select_unpredictable(start == 8, u64::MAX, 0)], start + start / 8 * more);
        if length == 16 || !matches!(text[length], b' ' | b'\n') {
            let (name, rest) = text.split_at(position_of_any(text, [b' ', b'\n']));
            return Some((find_word(self.tables, name)?, rest));
        }
        let entry = &mut self.words[slot::<256>(key[0] ^ key[1].rotate_left(5))];
        if (entry.0[0] ^ key[0]) | (entry.0[1] ^ key[1]) != 0 {
            *entry = (key, find_word(self.tables, &text[..length]));
        }
        Some((entry.1?, &text[length..]))
    }

    /// The same for a physical register, without its `$`.
    #[inline(always)]
    pub fn register<'t>(&mut self, text: &'t [u8]) -> Option<(Reg, &'t [u8])> {
        let (number, rest) = name(&mut self.registers, &self.tables.raw.register_names, text)?;
        Some((Reg::physical(number), rest))
    }

    /// The same for a sub-register index.
    #[inline(always)]
    pub fn part<'t>(&mut self, text: &'t [u8]) -> Option<(SubReg, &'t [u8])> {
        let (number, rest) = name(&mut self.parts, &self.tables.raw.sub_register_names, text)?;
        Some((SubReg::new(number), rest))
    }

    /// The same for a class.
    #[inline(always)]
    pub fn class<'t>(&mut self, text: &'t [u8]) -> Option<(RegClass, &'t [u8])> {
        let (number, rest) = name(&mut self.classes, &self.tables.raw.class_names, text)?;
        Some((RegClass::new(number), rest))
    }
}

#[inline(always)]
fn name<'t, const N: usize>(
    recent: &mut Recent<u64, u16, N>,
    names: &Names,
    text: &'t [u8],
) -> Option<(u16, &'t [u8])> {
    let (key, length @ ..8) = cut(*text.first_chunk()?) else { return names.take(text) };
    let entry = &mut recent[slot::<N>(key)];
    if entry.0 != key {
        *entry = (key, names.find_bytes(&text[..length]));
    }
    Some((entry.1?, &text[length..]))
}

#[inline(never)]
fn find_word(tables: &Tables, name: &[u8]) -> Option<Word> {
    let flag = || INST_FLAGS.iter().position(|flag| flag.as_bytes() == name && !name.is_empty());
    let opcode = tables.raw.opcode_names.find_bytes(name).map(|number| Word::Opcode(Opcode::new(number)));
    opcode.or_else(|| Some(Word::Flag(flag()? as u8)))
}
