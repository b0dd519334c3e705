//! Bit vectors, and the operations on them.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Sub};

/// The width of the widest value.
pub const MAX_WIDTH: u32 = 128;

/// The number whose low `width` bits are set.
#[inline]
pub const fn mask(width: u32) -> u128 {
    if width >= MAX_WIDTH { u128::MAX } else { (1 << width) - 1 }
}

/// The operations that all others are made of. A condition is a value of one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `!a`.
    Not,
    /// `a & b`.
    And,
    /// `a ^ b`.
    Xor,
    /// `a + b + carry`.
    Add,
    /// The carry out of `a + b + carry`.
    Carry,
    /// The low half of `a * b`.
    Mul,
    /// `a / b` without signs; all ones when `b` is zero.
    Div,
    /// `a << b`; zero when `b` is the width or more.
    Shl,
    /// `a >> b` without a sign; zero when `b` is the width or more.
    Shr,
    /// `a == 0`.
    IsZero,
    /// Some bits of `a`.
    Extract {
        /// The lowest of them.
        low: u32,
        /// How many.
        width: u32,
    },
    /// `a` above `b`.
    Concat,
    /// `if a { b } else { c }`.
    Select,
}

impl Op {
    /// The width of the result, if inputs of these widths suit the operation.
    #[inline]
    pub fn width(self, inputs: &[u32]) -> Option<u32> {
        match (self, inputs) {
            (Self::Not, &[a]) => Some(a),
            (Self::And | Self::Xor | Self::Mul | Self::Div | Self::Shl | Self::Shr, &[a, b])
            | (Self::Add, &[a, b, 1])
            | (Self::Select, &[1, a, b]) => (a == b).then_some(a),
            (Self::Carry, &[a, b, 1]) => (a == b).then_some(1),
            (Self::IsZero, &[_]) => Some(1),
            (Self::Extract { low, width }, &[a]) => {
                (width > 0 && low.saturating_add(width) <= a).then_some(width)
            }
            (Self::Concat, &[a, b]) => (a + b <= MAX_WIDTH).then_some(a + b),
            _ => None,
        }
    }
}

/// The outcome of [`Value::add_with_carry`].
#[derive(Clone, Copy, Debug)]
pub struct Sum<V> {
    /// The sum, at the width of the inputs.
    pub value: V,
    /// Whether it overflowed as an unsigned number.
    pub carry: V,
    /// Whether it overflowed as a signed number.
    pub overflow: V,
}

/// A vector of 1 to [`MAX_WIDTH`] bits. Arithmetic wraps, and both sides of an operator have one width.
pub trait Value:
    Copy
    + Not<Output = Self>
    + Neg<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
{
    /// The number of bits.
    fn width(self) -> u32;

    /// The low `width` bits of `bits`, as a value of the same kind as `self`.
    fn constant(self, width: u32, bits: u128) -> Self;

    /// The result of `op`.
    fn apply(op: Op, inputs: &[Self]) -> Self;

    /// A constant as wide as `self`.
    #[inline]
    fn like(self, bits: u128) -> Self {
        self.constant(self.width(), bits)
    }

    /// The `width` bits from bit `low` up.
    #[inline]
    fn bits(self, low: u32, width: u32) -> Self {
        Self::apply(Op::Extract { low, width }, &[self])
    }

    /// One bit.
    #[inline]
    fn bit(self, index: u32) -> Self {
        self.bits(index, 1)
    }

    /// The top bit.
    #[inline]
    fn sign(self) -> Self {
        self.bit(self.width() - 1)
    }

    /// `self` above `low`.
    #[inline]
    fn concat(self, low: Self) -> Self {
        Self::apply(Op::Concat, &[self, low])
    }

    /// `self` with `part` in place of the bits from `low` up.
    #[inline]
    fn with_bits(self, low: u32, part: Self) -> Self {
        let end = low + part.width();
        let below = if low == 0 { part } else { part.concat(self.bits(0, low)) };
        if end == self.width() { below } else { self.bits(end, self.width().wrapping_sub(end)).concat(below) }
    }

    /// Lane `index`, among lanes of `width` bits.
    #[inline]
    fn lane(self, width: u32, index: u32) -> Self {
        self.bits(width.saturating_mul(index), width)
    }

    /// The vector of `count` lanes, at least one, where lane 0 is lowest.
    #[inline]
    fn from_lanes(count: u32, mut lane: impl FnMut(u32) -> Self) -> Self {
        let first = lane(0);
        (1..count).fold(first, |low, index| lane(index).concat(low))
    }

    /// `self` with zeros above it, or cut down, to `width` bits.
    #[inline]
    fn zero_extend(self, width: u32) -> Self {
        match width.saturating_sub(self.width()) {
            0 => self.bits(0, width),
            extra => self.constant(extra, 0).concat(self),
        }
    }

    /// `self` with copies of its sign above it, or cut down, to `width` bits.
    #[inline]
    fn sign_extend(self, width: u32) -> Self {
        match width.saturating_sub(self.width()) {
            0 => self.bits(0, width),
            extra => self.sign().fill(extra).concat(self),
        }
    }

    /// `width` copies of the condition `self`.
    #[inline]
    fn fill(self, width: u32) -> Self {
        self.select(self.constant(width, u128::MAX), self.constant(width, 0))
    }

    /// `yes` if the condition `self` holds, else `no`.
    #[inline]
    fn select(self, yes: Self, no: Self) -> Self {
        Self::apply(Op::Select, &[self, yes, no])
    }

    /// Whether no bit is set.
    #[inline]
    fn is_zero(self) -> Self {
        Self::apply(Op::IsZero, &[self])
    }

    /// Whether the two are the same.
    #[inline]
    fn equals(self, other: Self) -> Self {
        (self ^ other).is_zero()
    }

    /// Whether `self < other`, without signs.
    #[inline]
    fn is_below(self, other: Self) -> Self {
        !Self::apply(Op::Carry, &[self, !other, self.constant(1, 1)])
    }

    /// Whether `self < other`, with signs.
    #[inline]
    fn is_less(self, other: Self) -> Self {
        self.is_below(other) ^ self.sign() ^ other.sign()
    }

    /// `self + other + carry`. To subtract, add `!other` and a carry of 1.
    #[inline]
    fn add_with_carry(self, other: Self, carry: Self) -> Sum<Self> {
        let value = Self::apply(Op::Add, &[self, other, carry]);
        let overflow = (self.sign() ^ value.sign()) & (other.sign() ^ value.sign());
        Sum { value, carry: Self::apply(Op::Carry, &[self, other, carry]), overflow }
    }

    /// `self / other` without signs; all ones when `other` is zero.
    #[inline]
    fn divide(self, other: Self) -> Self {
        Self::apply(Op::Div, &[self, other])
    }

    /// `self / other` without signs; zero when `other` is zero.
    #[inline]
    fn divide_or_zero(self, other: Self) -> Self {
        other.is_zero().select(other, self.divide(other))
    }

    /// `self / other` with signs, rounded towards zero; zero when `other` is zero.
    #[inline]
    fn divide_signed_or_zero(self, other: Self) -> Self {
        let negated_if = |negative: Self, value: Self| negative.select(-value, value);
        let size = negated_if(self.sign(), self).divide_or_zero(negated_if(other.sign(), other));
        negated_if(self.sign() ^ other.sign(), size)
    }

    /// How many zeros stand above the highest one.
    #[inline]
    fn leading_zeros(self) -> Self {
        let width = self.width();
        (0..width).fold(self.like(width.into()), |count, bit| {
            self.bit(bit).select(self.like((width - 1 - bit).into()), count)
        })
    }

    /// `self` moved up by `count` bits.
    #[inline]
    fn shl(self, count: u32) -> Self {
        match self.width().saturating_sub(count) {
            0 => self.like(0),
            _ if count == 0 => self,
            kept => self.bits(0, kept).concat(self.constant(count, 0)),
        }
    }

    /// `self` moved down by `count` bits, with zeros coming in.
    #[inline]
    fn lshr(self, count: u32) -> Self {
        match self.width().saturating_sub(count) {
            0 => self.like(0),
            kept => self.bits(count, kept).zero_extend(self.width()),
        }
    }

    /// `self` moved down by `count` bits, with copies of the sign coming in.
    #[inline]
    fn ashr(self, count: u32) -> Self {
        let count = count.min(self.width() - 1);
        self.bits(count, self.width() - count).sign_extend(self.width())
    }

    /// `self` rotated down by `count` bits.
    #[inline]
    fn rotate_right(self, count: u32) -> Self {
        match count % self.width() {
            0 => self,
            count => self.bits(0, count).concat(self.bits(count, self.width() - count)),
        }
    }

    /// [`Value::shl`] by a count of the same width.
    #[inline]
    fn shl_by(self, count: Self) -> Self {
        Self::apply(Op::Shl, &[self, count])
    }

    /// [`Value::lshr`] by a count of the same width.
    #[inline]
    fn lshr_by(self, count: Self) -> Self {
        Self::apply(Op::Shr, &[self, count])
    }

    /// [`Value::ashr`] by a count of the same width.
    #[inline]
    fn ashr_by(self, count: Self) -> Self {
        let signs = self.sign().fill(self.width());
        (self ^ signs).lshr_by(count) ^ signs
    }
}

/// Implements the operators that [`Value`] requires of a type, through [`Value::apply`].
#[macro_export]
macro_rules! value_operators {
    ($type:ty) => {
        $crate::value_operators! { $type:
            Not not(a) Self::apply(Op::Not, &[a]);
            Neg neg(a) a.like(0) - a;
            BitAnd bitand(a, b) Self::apply(Op::And, &[a, b]);
            BitOr bitor(a, b) !(!a & !b);
            BitXor bitxor(a, b) Self::apply(Op::Xor, &[a, b]);
            Add add(a, b) Self::apply(Op::Add, &[a, b, a.constant(1, 0)]);
            Sub sub(a, b) Self::apply(Op::Add, &[a, !b, a.constant(1, 1)]);
            Mul mul(a, b) Self::apply(Op::Mul, &[a, b]);
        }
    };
    ($type:ty: $($operator:ident $method:ident($a:ident $(, $b:ident)?) $result:expr;)*) => {$(
        impl ::std::ops::$operator for $type {
            type Output = Self;

            #[inline]
            #[allow(unused_imports)]
            fn $method(self $(, $b: Self)?) -> Self {
                use $crate::semantics::{Op, Value};
                let $a = self;
                $result
            }
        }
    )*};
}
