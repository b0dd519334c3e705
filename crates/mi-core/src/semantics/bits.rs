//! Values of which some bits are known.

use std::fmt;

use super::{Op, Value, mask};

/// A value whose bits are each 0, 1 or unknown. With every bit known it is a plain number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bits {
    ones: u128,
    unknown: u128,
    width: u32,
}

impl Bits {
    /// The low `width` bits of `value`.
    #[inline]
    pub const fn new(width: u32, value: u128) -> Self {
        Self::partial(width, value, 0)
    }

    /// A value of which nothing is known.
    #[inline]
    pub const fn unknown(width: u32) -> Self {
        Self::partial(width, 0, u128::MAX)
    }

    /// `value`, less the bits that are set in `unknown`.
    #[inline]
    pub const fn partial(width: u32, value: u128, unknown: u128) -> Self {
        Self { ones: value & !unknown & mask(width), unknown: unknown & mask(width), width }
    }

    /// The bits that are known to be 1.
    #[inline]
    pub const fn ones(self) -> u128 {
        self.ones
    }

    /// The bits that are known to be 0.
    #[inline]
    pub const fn zeros(self) -> u128 {
        !self.highest() & mask(self.width)
    }

    /// The bits that are not known.
    #[inline]
    pub const fn unknown_bits(self) -> u128 {
        self.unknown
    }

    /// The number, if every bit is known.
    #[inline]
    pub const fn value(self) -> Option<u128> {
        if self.unknown == 0 { Some(self.ones) } else { None }
    }

    /// What is known of a value that may be either.
    #[inline]
    pub const fn either(self, other: Self) -> Self {
        Self::partial(self.width, self.ones, self.unknown | other.unknown | (self.ones ^ other.ones))
    }

    /// Whether `other` has every bit that is known here.
    #[inline]
    pub fn admits(self, other: Self) -> bool {
        self.width == other.width && self.either(other) == self
    }

    #[inline]
    const fn highest(self) -> u128 {
        self.ones | self.unknown
    }

    /// A bit of a sum is known when the least and the greatest inputs send the same carry into it.
    #[inline]
    fn sum(a: Self, b: Self, carry: Self) -> Self {
        let least = a.ones.wrapping_add(b.ones).wrapping_add(carry.ones);
        let greatest = a.highest().wrapping_add(b.highest()).wrapping_add(carry.highest());
        Self::partial(a.width, least, a.unknown | b.unknown | (least ^ greatest))
    }

    #[inline]
    fn carry(a: Self, b: Self, carry: Self) -> Self {
        let carries = |a_bits: u128, b_bits: u128, carry: u128| {
            let room = mask(a.width) - a_bits;
            Self::new(1, (b_bits > room || b_bits == room && carry != 0).into())
        };
        carries(a.ones, b.ones, carry.ones).either(carries(a.highest(), b.highest(), carry.highest()))
    }

    /// A product has the trailing zeros of both factors, and is no more than that of the greatest factors.
    /// Its low bits follow from theirs.
    #[inline]
    fn product(a: Self, b: Self) -> Self {
        if a.unknown | b.unknown == 0 {
            return Self::new(a.width, a.ones.wrapping_mul(b.ones));
        }
        let low = a.highest().trailing_zeros() + b.highest().trailing_zeros();
        let high = u128::BITS - a.highest().saturating_mul(b.highest()).leading_zeros();
        let known = mask((a.unknown | b.unknown).trailing_zeros());
        Self::partial(a.width, a.ones.wrapping_mul(b.ones) & known, mask(high) & !mask(low) & !known)
    }

    #[inline]
    fn shifted(self, count: Self, shift: fn(u128, u32) -> u128) -> Self {
        let Some(count) = count.value() else { return Self::unknown(self.width) };
        let count = u32::try_from(count).unwrap_or(u32::MAX);
        Self::partial(self.width, shift(self.ones, count), shift(self.unknown, count))
    }
}

impl Value for Bits {
    #[inline]
    fn width(self) -> u32 {
        self.width
    }

    #[inline]
    fn constant(self, width: u32, bits: u128) -> Self {
        Self::new(width, bits)
    }

    // Inlining leaves one arm, often with constant widths.
    #[inline(always)]
    fn apply(op: Op, inputs: &[Self]) -> Self {
        let (a, b) = (inputs[0], inputs[1.min(inputs.len() - 1)]);
        match op {
            Op::Not => Self { ones: a.zeros(), ..a },
            Op::And => {
                let ones = a.ones & b.ones;
                Self { ones, unknown: a.highest() & b.highest() & !ones, ..a }
            }
            Op::Xor => Self::partial(a.width, a.ones ^ b.ones, a.unknown | b.unknown),
            Op::Add => Self::sum(a, b, inputs[2]),
            Op::Carry => Self::carry(a, b, inputs[2]),
            Op::Mul => Self::product(a, b),
            Op::Div => match (a.value(), b.value()) {
                (Some(x), Some(y)) => Self::new(a.width, x.checked_div(y).unwrap_or(u128::MAX)),
                _ => Self::unknown(a.width),
            },
            Op::Shl => a.shifted(b, u128::unbounded_shl),
            Op::Shr => a.shifted(b, u128::unbounded_shr),
            Op::IsZero if a.ones != 0 => Self::new(1, 0),
            Op::IsZero => Self::partial(1, 1, (a.unknown != 0).into()),
            Op::Extract { low, width } => {
                Self::partial(width, a.ones.unbounded_shr(low), a.unknown.unbounded_shr(low))
            }
            Op::Concat => Self {
                ones: a.ones.unbounded_shl(b.width) | b.ones,
                unknown: a.unknown.unbounded_shl(b.width) | b.unknown,
                width: a.width + b.width,
            },
            Op::Select => match a.value() {
                Some(0) => inputs[2],
                Some(_) => b,
                None => b.either(inputs[2]),
            },
        }
    }
}

crate::value_operators!(Bits);

/// Hexadecimal, with `?` for a digit that has an unknown bit. A single bit has no prefix.
impl fmt::Display for Bits {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.width > 1 { "0x" } else { "" })?;
        (0..self.width.div_ceil(4)).rev().try_for_each(|digit| match self.lane(4, digit).value() {
            Some(value) => write!(out, "{value:x}"),
            None => out.write_str("?"),
        })
    }
}

impl fmt::Debug for Bits {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self}:{}", self.width)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_low_bits_of_a_product_follow_from_those_of_its_factors() {
        let product = Bits::partial(16, 0x07, 0xff00) * Bits::partial(16, 0x31, 0xf000);
        assert_eq!((product.bits(0, 8).value(), product.bit(8).value()), (Some(0x57), None));
    }

    fn operations(a: Bits, b: Bits, c: Bits) -> Vec<Bits> {
        let sum = a.add_with_carry(b, c);
        let count = b & b.like(0x8f);
        let mut results = vec![!a, -a, a & b, a | b, a ^ b, a + b, a - b, a * b, a.divide(b), c.select(a, b)];
        results.extend([sum.value, sum.carry, sum.overflow, a.equals(b), a.is_below(b), a.is_less(b)]);
        results.extend([a.shl_by(count), a.lshr_by(count), a.ashr_by(count), a.shl(3), a.lshr(3), a.ashr(3)]);
        results.extend([a.rotate_right(3), a.bits(1, 4).sign_extend(8), a.with_bits(2, b.bits(0, 3))]);
        results.extend([a.divide_or_zero(b), a.divide_signed_or_zero(b), a.leading_zeros()]);
        results
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn numbers_behave_as_in_rust(a: u8, b: u8, c: bool) {
            let (sa, sb, count) = (a as i8, b as i8, u32::from(b & 0x8f));
            let signed = i16::from(sa) + i16::from(sb) + i16::from(c);
            let (sum, carry) = a.carrying_add(b, c);
            let expected = [
                !a, a.wrapping_neg(), a & b, a | b, a ^ b, a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b),
                a.checked_div(b).unwrap_or(255), if c { a } else { b },
                sum, carry.into(), i8::try_from(signed).is_err().into(), (a == b).into(), (a < b).into(),
                (sa < sb).into(), a.unbounded_shl(count), a.unbounded_shr(count), sa.unbounded_shr(count) as u8,
                a << 3, a >> 3, (sa >> 3) as u8, a.rotate_right(3), (sa << 3 >> 4) as u8, a & !0x1c | (b & 7) << 2,
                a.checked_div(b).unwrap_or(0), if b == 0 { 0 } else { sa.wrapping_div(sb) as u8 }, a.leading_zeros() as u8,
            ];
            let got = operations(Bits::new(8, a.into()), Bits::new(8, b.into()), Bits::new(1, c.into()));
            let got: Vec<_> = got.iter().map(|bits| bits.value().unwrap() as u8).collect();
            prop_assert_eq!(got, expected);
        }

        #[test]
        fn known_bits_hold_for_every_value(
            width in prop::sample::select(vec![8, 16, 64, 128]),
            values: [u128; 3],
            hidden: [[u128; 3]; 3],
        ) {
            let widths = [width, width, 1];
            let [a, b, c] = [0, 1, 2].map(|i| Bits::new(widths[i], values[i]));
            let [x, y, z] =
                [0, 1, 2].map(|i| Bits::partial(widths[i], values[i], hidden[i][0] & hidden[i][1] & hidden[i][2]));
            for (known, exact) in operations(x, y, z).into_iter().zip(operations(a, b, c)) {
                prop_assert!(known.admits(exact), "{known:?} excludes {exact:?}");
            }
        }
    }

    #[test]
    fn unknown_digits_print_as_question_marks() {
        assert_eq!(Bits::partial(16, 0x1234, 0x0100).to_string(), "0x1?34");
    }
}
