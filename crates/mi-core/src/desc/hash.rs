//! The hashes of the generated name tables, and of the reader's small ones.

/// The hash of a name of up to sixteen bytes, which `word` holds from its low end, followed by zeros.
#[inline(always)]
pub(crate) fn word_hash(word: u128) -> usize {
    let (low, high) = (word as u64 ^ 0x9e37_79b9_7f4a_7c15, (word >> 64) as u64 ^ 0xd6e8_feb8_6659_fd93);
    let product = u128::from(low) * u128::from(high);
    (((product >> 64) as u64 ^ product as u64) >> 32) as usize
}

/// The slot of `key` in a table of `N`, which is a power of two.
#[inline(always)]
pub(crate) fn slot<const N: usize>(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - N.ilog2())) as usize
}

/// The hash by which a name is filed in the generated tables.
pub fn name_hash(name: &[u8]) -> usize {
    let word = |part: &[u8]| {
        let mut bytes = [0; 16];
        bytes[..part.len()].copy_from_slice(part);
        u128::from_le_bytes(bytes)
    };
    word_hash(name.chunks(16).fold(0, |folded, part| folded.rotate_left(29) ^ word(part)))
}
