//! Constants that two immediate operands make up.

use super::{LogicalImmediate, Width, ones};

/// Two patterns whose `AND` is `value`: ones from its lowest to its highest bit, then the holes in that span.
pub(crate) fn intersecting_masks(value: u64, width: Width) -> Option<[LogicalImmediate; 2]> {
    let span = ones(64 - value.leading_zeros()) & !ones(value.trailing_zeros());
    masks([span, (value | !span) & width.mask()], width)
}

/// Two patterns that share no bit and add up to `value`: its lowest run of ones, then the rest.
pub(crate) fn disjoint_masks(value: u64, width: Width) -> Option<[LogicalImmediate; 2]> {
    // Adding the lowest set bit carries through the lowest run, and so clears it.
    let rest = value & value.wrapping_add(value & value.wrapping_neg());
    masks([value ^ rest, rest], width)
}

fn masks([first, second]: [u64; 2], width: Width) -> Option<[LogicalImmediate; 2]> {
    Some([LogicalImmediate::new(first, width)?, LogicalImmediate::new(second, width)?])
}

/// A constant as `(high << 12) + low`, or as the negation of that. Both steps are 12 bits and not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ArithmeticSplit {
    pub negated: bool,
    pub high: i64,
    pub low: i64,
}

impl ArithmeticSplit {
    /// The steps for `value`, unless it has none or their sum takes only one move.
    pub fn new(value: u64, width: Width) -> Option<Self> {
        let negated = value > ones(24);
        let size = if negated { value.wrapping_neg() & width.mask() } else { value };
        let (high, low) = ((size >> 12) as i64, (size & 0xfff) as i64);
        ((1..=0xfff).contains(&high) && low != 0 && !width.is_one_move(size)).then_some(Self {
            negated,
            high,
            low,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use rstest::rstest;

    use super::Width::{W, X};
    use super::*;

    fn values(masks: [LogicalImmediate; 2], width: Width) -> [u64; 2] {
        masks.map(|mask| mask.value(width).unwrap())
    }

    /// Two runs of ones with a gap between them: the lower run, and the upper run.
    fn two_runs() -> impl Strategy<Value = (Width, u64, u64)> {
        prop_oneof![Just(W), Just(X)].prop_flat_map(|width| {
            proptest::sample::subsequence((0..=width.bits()).collect::<Vec<_>>(), 4)
                .prop_map(move |at| (width, ones(at[1]) ^ ones(at[0]), ones(at[3]) ^ ones(at[2])))
        })
    }

    /// Values with few runs, which often split, and their near misses.
    fn sparse_values() -> impl Strategy<Value = (Width, u64)> {
        (prop_oneof![Just(W), Just(X)], proptest::collection::vec(0..=64u32, 0..7)).prop_map(
            |(width, edges)| {
                (width, edges.into_iter().fold(0, |value, edge| value ^ ones(edge)) & width.mask())
            },
        )
    }

    proptest! {
        #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn masks_make_up_the_value((width, value) in sparse_values()) {
            if let Some([first, second]) = intersecting_masks(value, width).map(|masks| values(masks, width)) {
                prop_assert_eq!(first & second, value);
            }
            if let Some([first, second]) = disjoint_masks(value, width).map(|masks| values(masks, width)) {
                prop_assert_eq!((first | second, first & second), (value, 0));
            }
        }

        #[test]
        fn two_runs_always_split((width, lower, upper) in two_runs()) {
            let value = lower | upper;
            prop_assert_eq!(disjoint_masks(value, width).map(|masks| values(masks, width)), Some([lower, upper]));
            // Runs that touch both ends are one rotated run, which needs no split.
            let wraps = value & 1 == 1 && value >> (width.bits() - 1) == 1;
            prop_assert_eq!(intersecting_masks(value, width).is_some(), !wraps);
        }
    }

    #[rstest]
    fn steps_add_up_to_every_value_in_range(#[values(W, X)] width: Width) {
        for number in -0x100_1000..=0x100_1000i64 {
            let size = number.unsigned_abs();
            match ArithmeticSplit::new(number as u64 & width.mask(), width) {
                Some(ArithmeticSplit { negated, high, low }) => {
                    assert!(high < 4096 && low < 4096);
                    assert_eq!(((high << 12) + low) * if negated { -1 } else { 1 }, number);
                }
                None => assert!(size >= 1 << 24 || size.is_multiple_of(4096) || width.is_one_move(size)),
            }
        }
    }

    #[rstest]
    fn extreme_values_do_not_split(
        #[values(W, X)] width: Width,
        #[values(0, 1, 1 << 31, u64::MAX)] value: u64,
    ) {
        let value = value & width.mask();
        assert_eq!(intersecting_masks(value, width), None);
        assert_eq!(disjoint_masks(value, width), None);
        assert_eq!(ArithmeticSplit::new(value, width), None);
    }
}
