//! The constants that fit into one instruction, and those that fit into two.

mod logical;
mod split;

pub(crate) use logical::LogicalImmediate;
pub(crate) use split::{ArithmeticSplit, disjoint_masks, intersecting_masks};

/// The size of the general registers that an instruction works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    W = 32,
    X = 64,
}

impl Width {
    pub const fn bits(self) -> u32 {
        self as u32
    }

    /// The value with all bits set.
    pub const fn mask(self) -> u64 {
        ones(self.bits())
    }

    /// `narrow` for the 32-bit form, and `wide` for the 64-bit form.
    pub fn pick<T>(self, [narrow, wide]: [T; 2]) -> T {
        match self {
            Self::W => narrow,
            Self::X => wide,
        }
    }

    /// The 16-bit pieces of `value` that are not zero, each with its position. `MOVK` writes one.
    pub fn halfwords(self, value: u64) -> impl Iterator<Item = (u32, u16)> + Clone {
        (0..self.bits()).step_by(16).map(move |at| (at, (value >> at) as u16)).filter(|&(_, half)| half != 0)
    }

    /// Whether one `MOVZ`, `MOVN` or `ORR` makes `value`.
    pub fn is_one_move(self, value: u64) -> bool {
        self.halfwords(value).count() <= 1
            || self.halfwords(!value).count() <= 1
            || LogicalImmediate::new(value, self).is_some()
    }
}

/// The value whose lowest `count` bits are set.
pub(crate) const fn ones(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Width::{self, W, X};

    #[rstest]
    #[case::zero(W, 0, true)]
    #[case::movz(X, 0x1234_0000_0000, true)]
    #[case::movn(W, 0xffff_1234, true)]
    #[case::movn_needs_the_upper_half_set(X, 0xffff_1234, false)]
    #[case::orr(X, 0x00ff_00ff_00ff_00ff, true)]
    #[case::two_halfwords(W, 0x12_3456, false)]
    fn one_move(#[case] width: Width, #[case] value: u64, #[case] expected: bool) {
        assert_eq!(width.is_one_move(value), expected);
    }
}
