//! Looking names up in the generated tables, without a branch on their length.

use super::hash::{name_hash, word_hash};
use super::raw::Names;

/// A name of fewer than sixteen bytes, as one number.
#[derive(Clone, Copy)]
struct Word {
    bytes: u128,
    /// The bits of `bytes` that the name fills.
    mask: u128,
    length: usize,
}

impl Word {
    /// What `text` has before its first byte below `0`.
    #[inline(always)]
    fn first_of(text: &[u8]) -> Option<Self> {
        const ONES: u128 = u128::MAX / 255;
        let bytes = u128::from_le_bytes(*text.first_chunk()?);
        let ends = bytes.wrapping_sub(ONES * u128::from(b'0')) & !bytes & (ONES << 7);
        let mask = (ends ^ ends.checked_sub(1)?) >> 8;
        Some(Self { bytes: bytes & mask, mask, length: ends.trailing_zeros() as usize / 8 })
    }
}

/// Compares names, the short ones without a call to `memcmp`.
#[inline(always)]
pub(crate) fn same(first: &[u8], second: &[u8]) -> bool {
    first.len() == second.len()
        && match first.len() {
            2..4 => first.first_chunk::<2>() == second.first_chunk() && first.last() == second.last(),
            4..=8 => {
                first.first_chunk::<4>() == second.first_chunk()
                    && first.last_chunk::<4>() == second.last_chunk()
            }
            9..=16 => {
                first.first_chunk::<8>() == second.first_chunk()
                    && first.last_chunk::<8>() == second.last_chunk()
            }
            17..=32 => {
                first.first_chunk::<16>() == second.first_chunk()
                    && first.last_chunk::<16>() == second.last_chunk()
            }
            _ => first == second,
        }
}

impl Names {
    #[inline]
    pub(crate) fn get(&self, index: usize) -> &'static str {
        &self.text[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }

    /// The bytes from the start of the name at `index` on, and the length of the name.
    #[inline(always)]
    pub(crate) fn chunk<const N: usize>(&self, index: usize) -> (&'static [u8; N], usize) {
        let (end, start) = (self.bounds[index + 1] as usize, self.bounds[index] as usize);
        (self.text.as_bytes()[start..start + N].try_into().expect("it has N bytes"), end - start)
    }

    #[inline(always)]
    fn probe(&self, mut slot: usize, is_wanted: impl Fn(usize) -> bool) -> Option<u16> {
        loop {
            let index = self.slots[slot & (self.slots.len() - 1)].checked_sub(1)?;
            if is_wanted(index.into()) {
                return Some(index);
            }
            slot += 1;
        }
    }

    pub(crate) fn find(&self, name: &str) -> Option<u16> {
        self.find_bytes(name.as_bytes())
    }

    #[inline(never)]
    pub(crate) fn find_bytes(&self, name: &[u8]) -> Option<u16> {
        self.probe(name_hash(name), |index| same(self.get(index).as_bytes(), name))
    }

    /// The name that `text` starts with, and the text after it. Any byte below `0` ends a name.
    #[inline(never)]
    pub(crate) fn take<'t>(&self, text: &'t [u8]) -> Option<(u16, &'t [u8])> {
        let Some(word) = Word::first_of(text) else { return self.take_long(text) };
        let index = self.probe(word_hash(word.bytes), |index| self.is(index, word))?;
        Some((index, &text[word.length..]))
    }

    #[inline(always)]
    fn is(&self, index: usize, word: Word) -> bool {
        let (chunk, length) = self.chunk(index);
        length == word.length && u128::from_le_bytes(*chunk) & word.mask == word.bytes
    }

    #[inline(never)]
    fn take_long<'t>(&self, text: &'t [u8]) -> Option<(u16, &'t [u8])> {
        let (name, rest) = text.split_at(text.iter().position(|&byte| byte < b'0')?);
        Some((self.find_bytes(name)?, rest))
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = &'static str> {
        (0..self.bounds.len() - 1).map(move |index| self.get(index))
    }
}
