//! The hash of the generated name tables. The table generator includes this file.

/// Hashes the length and up to three words of a name, which tells LLVM's names apart well enough.
#[inline(always)]
pub(crate) fn name_hash(name: &[u8]) -> usize {
    let length = name.len();
    let long = |at: usize| name[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    let short = |at: usize| name[at..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
    let (head, tail) = match length {
        0 => (0, 0),
        1..4 => (u64::from(name[0]) << 8 | u64::from(name[length / 2]), u64::from(name[length - 1])),
        4..8 => (u64::from(short(0)), u64::from(short(length - 4))),
        _ => (long(0), long(length - 8) ^ long((length - 8) / 2).rotate_left(29)),
    };
    let product =
        u128::from(head ^ 0x9e37_79b9_7f4a_7c15) * u128::from(tail ^ 0xd6e8_feb8_6659_fd93 ^ length as u64);
    ((product >> 64) as u32 ^ product as u32 ^ (product >> 32) as u32) as usize
}
