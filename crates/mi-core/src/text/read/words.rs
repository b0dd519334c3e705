//! The names that the reader has met, in tables small enough to stay in the cache.
//!
//! A file uses a few dozen of a target's thousands of names, and each of them again and again.

use wide::{bytemuck, u8x16};

use super::scan::{among, first, position, within};
use super::shapes::Verified;
use crate::desc::hash::slot;
use crate::desc::raw::Names;
use crate::desc::{Opcode, Reg, RegClass, SubReg, Tables};
use crate::text::spelling::INST_FLAGS;

/// What a word after the results of an instruction stands for.
#[derive(Clone, Copy)]
pub enum Word {
    /// An instruction's flag, by its bit.
    Flag(u16),
    Opcode(Opcode),
}

/// By hash: the bytes of the last name, followed by zeros, and its meaning.
type Recent<V, const N: usize> = [([u64; 2], Option<V>); N];

/// What one thread remembers from function to function.
pub struct Words {
    tables: &'static Tables,
    words: Recent<Word, 256>,
    registers: Recent<u16, 128>,
    parts: Recent<u16, 32>,
    classes: Recent<u16, 64>,
    pub verified: Verified,
}

impl Words {
    pub fn new(tables: &'static Tables) -> Box<Self> {
        Box::new(Self {
            tables,
            words: [([0; 2], None); _],
            registers: [([0; 2], None); _],
            parts: [([0; 2], None); _],
            classes: [([0; 2], None); _],
            verified: Verified::default(),
        })
    }

    /// The flag or the opcode that `text` starts with, and the text after it.
    #[inline(always)]
    pub fn word<'t>(&mut self, text: &'t [u8]) -> Option<(Word, &'t [u8])> {
        look_up(
            &mut self.words,
            text,
            |bytes| among(bytes, [b' ', b'\n']),
            |name| find_word(self.tables, name),
        )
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

/// A colon ends such a name, and so does any byte below `0`.
#[inline(always)]
fn name<'t, const N: usize>(
    recent: &mut Recent<u16, N>,
    names: &Names,
    text: &'t [u8],
) -> Option<(u16, &'t [u8])> {
    look_up(
        recent,
        text,
        |bytes| within(bytes, 0, b'/') | among(bytes, [b':']),
        |name| names.find_bytes(name),
    )
}

/// The meaning of `text` up to the first byte that `ends` picks, and the text from there on.
#[inline(always)]
fn look_up<'t, V: Copy, const N: usize>(
    recent: &mut Recent<V, N>,
    text: &'t [u8],
    ends: impl Fn(u8x16) -> u8x16,
    find: impl FnOnce(&[u8]) -> Option<V>,
) -> Option<(V, &'t [u8])> {
    let bytes = u8x16::from_array(*text.first_chunk()?);
    let length @ ..16 = ends(bytes).to_bitmask().trailing_zeros() as usize else {
        std::hint::cold_path();
        let (name, rest) = text.split_at(position(text, ends));
        return Some((find(name)?, rest));
    };
    let name = first(bytes, length);
    let key: [u64; 2] = bytemuck::cast(name);
    let entry = &mut recent[slot::<N>(key[0] ^ key[1].rotate_left(5))];
    if (entry.0[0] ^ key[0]) | (entry.0[1] ^ key[1]) != 0 {
        std::hint::cold_path();
        *entry = (key, find(&text[..length]));
    }
    Some((entry.1?, &text[length..]))
}

#[inline(never)]
fn find_word(tables: &Tables, name: &[u8]) -> Option<Word> {
    let flag = || INST_FLAGS.iter().position(|flag| flag.as_bytes() == name && !name.is_empty());
    let opcode = tables.raw.opcode_names.find_bytes(name).map(|number| Word::Opcode(Opcode::new(number)));
    opcode.or_else(|| Some(Word::Flag(flag()? as u16)))
}
