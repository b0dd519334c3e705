//! Floating point, in the formats of IEEE 754 with 16, 32 and 64 bits.
//!
//! Signs and comparisons are defined bit by bit. Arithmetic is a [`Float`] operation, which a proof knows by its
//! name alone, and which a run works out where all CPUs agree on the result.

use super::{Machine, Value};

/// An operation that rounds to the nearest number, but for conversions to integers, which round towards zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`.
    Div,
    /// The square root of `a`.
    Sqrt,
    /// `a * b + c`, rounded once, where a fourth input of one bit negates the product. See [`multiply_add`].
    MulAdd,
    /// `a` in another format.
    Convert,
    /// The signed integer `a`.
    FromSigned,
    /// The unsigned integer `a`.
    FromUnsigned,
    /// `a` as a signed integer.
    ToSigned,
    /// `a` as an unsigned integer.
    ToUnsigned,
}

impl Float {
    /// Whether the first two inputs can change places. Which NaN comes out is left open, as in LLVM.
    pub fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::MulAdd)
    }

    /// The result, of `width` bits, for inputs of `input_width` bits.
    ///
    /// There is none where CPUs and their modes differ: with a NaN, a subnormal number, or
    /// an integer that is out of range.
    pub fn evaluate(self, inputs: &[u128], input_width: u32, width: u32) -> Option<u128> {
        let input = |index: usize| decode(*inputs.get(index)?, input_width);
        // A double holds enough bits that rounding twice gives the same single or half for these operations.
        let result = match self {
            Self::Add => input(0)? + input(1)?,
            Self::Sub => input(0)? - input(1)?,
            Self::Mul => input(0)? * input(1)?,
            Self::Div => input(0)? / input(1)?,
            Self::Sqrt => input(0)?.sqrt(),
            Self::Convert => input(0)?,
            Self::MulAdd => {
                let (a, b, c) =
                    (if *inputs.get(3)? == 0 { input(0)? } else { -input(0)? }, input(1)?, input(2)?);
                // With halves, the sum is exact in a double unless it is far from any tie between two halves.
                if width == 32 { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) }
            }
            Self::FromSigned | Self::FromUnsigned => {
                let spare = u128::BITS - input_width;
                let top = *inputs.first()? << spare;
                let integer = if self == Self::FromSigned {
                    top.cast_signed() >> spare
                } else {
                    (top >> spare).try_into().ok()?
                };
                if width == 32 { (integer as f32).into() } else { integer as f64 }
            }
            Self::ToSigned | Self::ToUnsigned => {
                // `exp2` would be the one reason to load the C library for mathematics.
                let (whole, span) = (input(0)?.trunc(), 2_f64.powi(width as i32));
                let least = if self == Self::ToSigned { -span / 2.0 } else { 0.0 };
                return (least..least + span)
                    .contains(&whole)
                    .then_some((whole as i128).cast_unsigned() & super::mask(width));
            }
        };
        let bits = match width {
            16 => narrow(result, HALF_FRACTION).into(),
            32 => (result as f32).to_bits().into(),
            _ => result.to_bits().into(),
        };
        decode(bits, width).map(|_| bits)
    }
}

/// The bits in the fraction of a half.
const HALF_FRACTION: u32 = 10;

/// The nearest float of 16 bits, of which so many are its `fraction`. A tie goes to the even one.
pub fn narrow(value: f64, fraction: u32) -> u16 {
    let (infinity, least) = (0x8000 - (1 << fraction), 2 - (1 << (14 - fraction)));
    if value.is_nan() {
        return infinity | 1 << (fraction - 1);
    }
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(least);
    // The leading one carries into the exponent, as does a significand that rounds up to two.
    let significand = (value.abs() / 2f64.powi(exponent - fraction as i32)).round_ties_even();
    let size = f64::from((exponent - least) << fraction) + significand;
    u16::from(value.is_sign_negative()) << 15 | (size as u16).min(infinity)
}

fn decode(bits: u128, width: u32) -> Option<f64> {
    let (value, is_subnormal) = match width {
        16 => {
            let (exponent, fraction) = ((bits >> HALF_FRACTION) as i32 & 31, f64::from(bits as u16 & 0x3ff));
            let size = match exponent {
                0 => 0.0,
                31 if fraction == 0.0 => f64::INFINITY,
                31 => f64::NAN,
                _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
            };
            (if bits >> 15 & 1 == 0 { size } else { -size }, exponent == 0 && fraction != 0.0)
        }
        32 => (f32::from_bits(bits as u32).into(), f32::from_bits(bits as u32).is_subnormal()),
        64 => (f64::from_bits(bits as u64), f64::from_bits(bits as u64).is_subnormal()),
        _ => return None,
    };
    (!value.is_nan() && !is_subnormal).then_some(value)
}

/// `a * b + addend`, rounded once, with the product negated if `is_negated`.
///
/// The signs of the factors are gathered, so that it does not matter which was negated.
pub fn multiply_add<M: Machine + ?Sized>(
    machine: &mut M,
    [a, b, addend]: [M::Value; 3],
    is_negated: bool,
) -> M::Value {
    let sign = a.sign() ^ b.sign() ^ a.constant(1, is_negated.into());
    machine.float(Float::MulAdd, &[absolute(a), absolute(b), addend, sign], a.width())
}

/// A conversion to or from a number with `fraction` bits after its point, with a result of `width` bits.
///
/// It scales by a power of two, which is exact for singles and doubles. There is none for halves.
pub fn convert_fixed<M: Machine + ?Sized>(
    machine: &mut M,
    operation: Float,
    input: M::Value,
    width: u32,
    fraction: u32,
) -> Option<M::Value> {
    let gives_float = matches!(operation, Float::FromSigned | Float::FromUnsigned);
    let (float_width, fixed_width) =
        if gives_float { (width, input.width()) } else { (input.width(), width) };
    if float_width < 32 || !(1..=fixed_width).contains(&fraction) {
        return None;
    }
    let scale = 2f64.powi(if gives_float { -fraction.cast_signed() } else { fraction.cast_signed() });
    let bits = if float_width == 32 { (scale as f32).to_bits().into() } else { scale.to_bits().into() };
    let scale = machine.constant(float_width, bits);
    Some(if gives_float {
        let whole = machine.float(operation, &[input], width);
        machine.float(Float::Mul, &[whole, scale], width)
    } else {
        let scaled = machine.float(Float::Mul, &[input, scale], float_width);
        machine.float(operation, &[scaled], width)
    })
}

/// How two floats compare. With a NaN, only `is_unordered` holds.
#[derive(Clone, Copy, Debug)]
pub struct Comparison<V> {
    /// Whether the first is less.
    pub is_less: V,
    /// Whether they are equal, as the two zeros are.
    pub is_equal: V,
    /// Whether the first is greater.
    pub is_greater: V,
    /// Whether either is a NaN.
    pub is_unordered: V,
}

impl<V: Value> Comparison<V> {
    /// The flags N, Z, C and V that Arm's compares set, as four bits with N highest.
    pub fn arm_flags(self) -> V {
        self.is_less.concat(self.is_equal).concat(!self.is_less).concat(self.is_unordered)
    }
}

/// Compares two floats of one width.
pub fn compare<V: Value>(a: V, b: V) -> Comparison<V> {
    let is_unordered = is_nan(a) | is_nan(b);
    let [a, b] = [a, b].map(|float| float.sign().select(-absolute(float), absolute(float)));
    Comparison {
        is_less: !is_unordered & a.is_less(b),
        is_equal: !is_unordered & a.equals(b),
        is_greater: !is_unordered & b.is_less(a),
        is_unordered,
    }
}

/// Positive infinity, in the format of `float`.
pub fn infinity<V: Value>(float: V) -> V {
    float.like(match float.width() {
        16 => 0x7c00,
        32 => 0x7f80_0000,
        _ => 0x7ff << 52,
    })
}

/// Whether `float` is not a number.
pub fn is_nan<V: Value>(float: V) -> V {
    infinity(float).is_below(absolute(float))
}

/// `float` without its sign.
pub fn absolute<V: Value>(float: V) -> V {
    float.shl(1).lshr(1)
}

/// `float` with the other sign.
pub fn negate<V: Value>(float: V) -> V {
    float.with_bits(float.width() - 1, !float.sign())
}

/// The float of `width` bits that Arm's eight-bit immediates stand for: a sign, three bits of exponent and four more.
pub fn expand_immediate(byte: u32, width: u32) -> u128 {
    let exponent_bits = match width {
        16 => 5,
        32 => 8,
        _ => 11,
    };
    let (byte, middle) = (u128::from(byte), 1 << (exponent_bits - 1));
    let exponent = if byte & 0x40 == 0 { middle } else { middle - 4 } | byte >> 4 & 3;
    (byte >> 7) << (width - 1) | (exponent << 4 | byte & 15) << (width - exponent_bits - 5)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::semantics::Bits;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn singles_behave_as_in_rust(a in prop::num::f32::ANY, b in prop::num::f32::ANY) {
            let bits = [a, b].map(|float| u128::from(float.to_bits()));
            let order = compare(Bits::new(32, bits[0]), Bits::new(32, bits[1]));
            let got = [order.is_less, order.is_equal, order.is_greater].map(|bit| bit.ones() == 1);
            prop_assert_eq!(got, [a < b, a == b, a > b]);
            for (operation, result) in [(Float::Add, a + b), (Float::Mul, a * b), (Float::Div, a / b)] {
                let is_plain = [a, b, result].iter().all(|float| !float.is_nan() && !float.is_subnormal());
                prop_assert_eq!(operation.evaluate(&bits, 32, 32), is_plain.then_some(result.to_bits().into()));
            }
        }
    }

    #[test]
    fn halves_round_to_the_nearest_even() {
        for bits in 0..0x7bff_u16 {
            let Some((low, high)) = decode(bits.into(), 16).zip(decode((bits + 1).into(), 16)) else {
                continue;
            };
            let tie = low.midpoint(high);
            let rounded =
                [low, tie.next_down(), tie, tie.next_up(), -high].map(|it| narrow(it, HALF_FRACTION));
            assert_eq!(rounded, [bits, bits, bits + bits % 2, bits + 1, 0x8001 + bits]);
        }
        let edges = [1.0, 65519.0, 65520.0, 1e300, f64::INFINITY, 2f64.powi(-24), 1e-300];
        assert_eq!(edges.map(|it| narrow(it, HALF_FRACTION)), [0x3c00, 0x7bff, 0x7c00, 0x7c00, 0x7c00, 1, 0]);
    }

    #[test]
    fn immediates_expand() {
        assert_eq!(expand_immediate(0x70, 32), 1f32.to_bits().into());
        assert_eq!(expand_immediate(0x84, 64), (-2.5f64).to_bits().into());
    }
}
