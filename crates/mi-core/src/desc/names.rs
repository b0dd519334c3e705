//! Looking names up in the generated tables.

use super::hash::name_hash;
use super::raw::Names;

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

    pub(crate) fn find(&self, name: &str) -> Option<u16> {
        self.find_bytes(name.as_bytes())
    }

    #[inline(never)]
    pub(crate) fn find_bytes(&self, name: &[u8]) -> Option<u16> {
        let mut slot = name_hash(name);
        loop {
            let index = self.slots[slot & (self.slots.len() - 1)].checked_sub(1)?;
            if same(self.get(index.into()).as_bytes(), name) {
                return Some(index);
            }
            slot += 1;
        }
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = &'static str> {
        (0..self.bounds.len() - 1).map(move |index| self.get(index))
    }
}
