//! The bit patterns that `AND`, `ORR` and `EOR` take as an operand.
//!
//! A pattern is an element of 2, 4, 8, 16, 32 or 64 bits, repeated to fill the register. The element is
//! one run of ones, rotated right. The field is `N:immr:imms`: `immr` is the rotation, and `N:imms` holds
//! the run's length less one, under a prefix that gives the element's size.

use super::{Width, ones};

/// The 13-bit field that stands for a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LogicalImmediate(pub i64);

impl LogicalImmediate {
    /// The field for `value`, if it has one.
    pub fn new(value: u64, width: Width) -> Option<Self> {
        if value == 0 || value >= width.mask() {
            return None;
        }
        let pattern = repeat(value, width.bits());
        let run_starts = pattern & !pattern.rotate_left(1);
        let (first_start, size) = (run_starts.trailing_zeros(), 64 / run_starts.count_ones());
        let length = pattern.rotate_right(first_start).trailing_ones();
        if !size.is_power_of_two() || repeat(ones(length), size).rotate_left(first_start) != pattern {
            return None;
        }
        let rotation = first_start.wrapping_neg() % size;
        let size_prefix = (2 * size).wrapping_neg() % 64;
        Some(Self((u32::from(size == 64) << 12 | rotation << 6 | size_prefix | (length - 1)).into()))
    }

    /// The pattern, unless the field is a reserved one.
    pub fn value(self, width: Width) -> Option<u64> {
        let field = u32::try_from(self.0).ok().filter(|&field| field < 1 << 13)?;
        let size = 1 << (field >> 12 << 6 | !field & 63).checked_ilog2()?;
        let (length, rotation) = (field % size + 1, (field >> 6) % size);
        (size <= width.bits() && length < size)
            .then(|| repeat(ones(length), size).rotate_right(rotation) & width.mask())
    }
}

/// Fills 64 bits with the low `size` bits of `element`.
fn repeat(element: u64, size: u32) -> u64 {
    (element & ones(size)) * (u64::MAX / ones(size))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rstest::rstest;

    use super::Width::{W, X};
    use super::*;

    /// Every pattern, built bit by bit from the architecture's definition.
    fn patterns(width: Width) -> BTreeSet<u64> {
        let mut all = BTreeSet::new();
        for size in [2, 4, 8, 16, 32, 64].into_iter().filter(|&size| size <= width.bits()) {
            for (length, rotation) in (1..size).flat_map(|length| (0..size).map(move |by| (length, by))) {
                all.insert(
                    (0..width.bits()).map(|bit| u64::from((bit + rotation) % size < length) << bit).sum(),
                );
            }
        }
        all
    }

    #[rstest]
    #[case(W, 1302)]
    #[case(X, 5334)]
    fn every_pattern_survives_encoding(#[case] width: Width, #[case] count: usize) {
        let patterns = patterns(width);
        assert_eq!(patterns.len(), count);
        for &value in &patterns {
            assert_eq!(LogicalImmediate::new(value, width).and_then(|field| field.value(width)), Some(value));
        }
        let decoded = (-1..=1 << 13).filter_map(|field| LogicalImmediate(field).value(width));
        assert_eq!(decoded.collect::<BTreeSet<_>>(), patterns);
    }

    #[rstest]
    fn near_misses_have_no_encoding(#[values(W, X)] width: Width) {
        let patterns = patterns(width);
        for value in patterns.iter().flat_map(|pattern| (0..64).map(move |bit| pattern ^ 1 << bit)) {
            assert_eq!(
                LogicalImmediate::new(value, width).is_some(),
                patterns.contains(&value),
                "{value:#x}"
            );
        }
    }

    /// The fields are bits 22 to 10 of what `llvm-mc` assembles.
    #[rstest]
    #[case(W, 1, 0)]
    #[case(X, 1, 0x1000)]
    #[case(W, 0xff00, 0x607)]
    #[case(W, 0x8000_0001, 0x041)]
    #[case(X, 0xaaaa_aaaa_aaaa_aaaa, 0x07c)]
    #[case(X, 0xff00_ff00_ff00_ff00, 0x227)]
    #[case(X, 0xffff_ffff_ffff_fffe, 0x1ffe)]
    fn fields_are_the_assemblers(#[case] width: Width, #[case] value: u64, #[case] field: i64) {
        assert_eq!(LogicalImmediate::new(value, width), Some(LogicalImmediate(field)));
    }
}
