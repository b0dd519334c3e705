//! Searches of text that look at sixteen bytes at a time.

use wide::u8x16;

/// Which of `bytes` are among `marks`, as a byte of ones for each.
#[inline(always)]
pub fn among<const N: usize>(bytes: u8x16, marks: [u8; N]) -> u8x16 {
    marks.iter().fold(u8x16::splat(0), |found, &mark| found | bytes.simd_eq(u8x16::splat(mark)))
}

/// Which of `bytes` lie from `first` to `last`.
#[inline(always)]
pub fn within(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    (bytes - u8x16::splat(first)).simd_le(u8x16::splat(last - first))
}

/// The first `count` of `bytes`, followed by zeros.
#[inline(always)]
pub fn first(bytes: u8x16, count: usize) -> u8x16 {
    /// The masks of all lengths, as sixteen bytes from any offset.
    static MASKS: [[u8; 16]; 2] = [[u8::MAX; 16], [0; 16]];
    bytes & u8x16::from_array(*MASKS.as_flattened()[16 - count..].first_chunk().expect("16 bytes are left"))
}

/// Where the first byte of `text` is that `test` picks, or its length.
#[inline(always)]
pub fn position(text: &[u8], test: impl Fn(u8x16) -> u8x16) -> usize {
    let mut at = 0;
    while let Some(&chunk) = text[at..].first_chunk() {
        let hits = test(u8x16::from_array(chunk)).to_bitmask();
        if hits != 0 {
            return at + hits.trailing_zeros() as usize;
        }
        at += 16;
    }
    text.len().min(at + test(padded(&text[at..])).to_bitmask().trailing_zeros() as usize)
}

#[cold]
fn padded(tail: &[u8]) -> u8x16 {
    let mut chunk = [0; 16];
    chunk[..tail.len()].copy_from_slice(tail);
    u8x16::from_array(chunk)
}

/// Where the first of `marks` is in `text`, or its length.
#[inline(always)]
pub fn position_of_any<const N: usize>(text: &[u8], marks: [u8; N]) -> usize {
    position(text, |bytes| among(bytes, marks))
}
