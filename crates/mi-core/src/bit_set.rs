//! Sets of small numbers that need no allocation.

/// A set of the numbers below `32 * WORDS`, laid out like the bit sets of the generated tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BitSet<const WORDS: usize>([u32; WORDS]);

impl<const WORDS: usize> Default for BitSet<WORDS> {
    fn default() -> Self {
        Self([0; WORDS])
    }
}

impl<const WORDS: usize> BitSet<WORDS> {
    pub fn words(&self) -> &[u32] {
        &self.0
    }

    pub fn contains(&self, number: usize) -> bool {
        contains(&self.0, number)
    }

    pub fn insert(&mut self, number: usize) {
        self.0[number / 32] |= 1 << (number % 32);
    }

    pub fn remove(&mut self, number: usize) {
        self.0[number / 32] &= !(1 << (number % 32));
    }

    pub fn insert_all(&mut self, other: &[u32]) {
        for (word, other) in self.0.iter_mut().zip(other) {
            *word |= other;
        }
    }

    pub fn remove_all(&mut self, other: &[u32]) {
        for (word, other) in self.0.iter_mut().zip(other) {
            *word &= !other;
        }
    }
}

#[inline]
pub(crate) fn contains(words: &[u32], number: usize) -> bool {
    words.get(number / 32).is_some_and(|word| word >> (number % 32) & 1 != 0)
}

/// The members of a set, in rising order.
pub(crate) fn members(words: impl IntoIterator<Item = u32>) -> impl Iterator<Item = usize> {
    words.into_iter().enumerate().flat_map(|(index, word)| {
        let nonzero = |word: u32| (word != 0).then_some(word);
        std::iter::successors(nonzero(word), move |word| nonzero(word & (word - 1)))
            .map(move |word| 32 * index + word.trailing_zeros() as usize)
    })
}
