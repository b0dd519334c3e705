//! Numbers as llc spells them, read several digits at a time.

use wide::{bytemuck, u8x16};

use super::scan::within;

/// A number of up to nine digits, and the text after it. Ten bytes must be left.
#[inline(always)]
pub fn number(text: &[u8]) -> Option<(u32, &[u8])> {
    const ONES: u32 = u32::MAX / 255;
    let start: &[u8; 10] = text.first_chunk()?;
    let digits = u32::from_le_bytes(*start.first_chunk()?) ^ (ONES * u32::from(b'0'));
    let others = (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES << 7);
    let mut length @ 1.. = (u64::from(others) | 1 << 39).trailing_zeros() as usize / 8 else { return None };
    // Each step joins neighbours: digits, then pairs of them.
    let pairs = (digits << (32 - 8 * length)).wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff;
    let mut value = pairs.wrapping_mul(100 << 16 | 1) >> 16;
    while start[length].is_ascii_digit() {
        if length == 9 {
            return None;
        }
        (value, length) = (10 * value + u32::from(start[length] - b'0'), length + 1);
    }
    Some((value, &text[length..]))
}

/// A number of exactly `N` hexadecimal digits, which are 8 or 16, and the text after it.
#[inline(always)]
pub fn hexadecimal<const N: usize>(text: &[u8]) -> Option<(u64, &[u8])> {
    let bytes = u8x16::from_array(*text.first_chunk()?);
    let letters = within(bytes | u8x16::splat(0x20), b'a', b'f');
    if ((letters | within(bytes, b'0', b'9')).to_bitmask().trailing_ones() as usize) < N {
        return None;
    }
    let values: [u64; 2] = bytemuck::cast((bytes & u8x16::splat(15)) + (letters & u8x16::splat(9)));
    // Each step joins neighbours: digits, then pairs of them, then fours.
    let [high, low] = values.map(u64::from_be).map(|digits| {
        let pairs = (digits | digits >> 4) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs | pairs >> 8) & 0x0000_ffff_0000_ffff;
        (fours | fours >> 16) & 0xffff_ffff
    });
    Some((if N == 8 { high } else { high << 32 | low }, &text[N..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn decimals_are_read_as_in_rust(digits in "[0-9]{0,11}", rest in "[^0-9].{10}") {
            let wanted = digits.parse().ok().filter(|_| digits.len() <= 9);
            let text = digits + &rest;
            prop_assert_eq!(number(text.as_bytes()), wanted.map(|value| (value, rest.as_bytes())));
        }

        #[test]
        fn hexadecimals_are_read_as_in_rust(text in "[0-9a-fA-F]{0,16}[/:@G`g0-9a-f][0-9A-F]{16}") {
            let wanted = |count: usize| Some((u64::from_str_radix(&text[..count], 16).ok()?, &text.as_bytes()[count..]));
            prop_assert_eq!(hexadecimal::<8>(text.as_bytes()), wanted(8));
            prop_assert_eq!(hexadecimal::<16>(text.as_bytes()), wanted(16));
        }
    }
}
