//! Vectors, and the integer operations that instruction sets apply to their lanes.

use super::Value;

/// The lanes of `vector`, lowest first.
pub fn split<V: Value>(vector: V, width: u32) -> impl DoubleEndedIterator<Item = V> + Clone {
    (0..vector.width() / width).map(move |index| vector.lane(width, index))
}

/// The vector of `lanes`, lowest first, unless there are none.
pub fn join<V: Value>(lanes: impl IntoIterator<Item = V>) -> Option<V> {
    lanes.into_iter().reduce(|low, high| high.concat(low))
}

/// `lane`, as often as fills `width` bits.
pub fn splat<V: Value>(lane: V, width: u32) -> V {
    V::from_lanes(width / lane.width(), |_| lane)
}

/// For each bit of `mask`, a lane of `active` if it is set, and else one of `inactive`.
pub fn blend<V: Value>(mask: V, active: V, inactive: V) -> V {
    let width = active.width() / mask.width();
    V::from_lanes(mask.width(), |index| {
        mask.bit(index).select(active.lane(width, index), inactive.lane(width, index))
    })
}

/// How the bits of an integer are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// In two's complement.
    Signed,
    /// As a natural number.
    Unsigned,
}

impl Sign {
    /// [`Sign::Signed`] if `is_signed`.
    pub fn of(is_signed: bool) -> Self {
        if is_signed { Self::Signed } else { Self::Unsigned }
    }

    /// The same number in `width` bits.
    pub fn extend<V: Value>(self, value: V, width: u32) -> V {
        if self == Self::Signed { value.sign_extend(width) } else { value.zero_extend(width) }
    }

    /// Whether `a < b`.
    pub fn is_less<V: Value>(self, a: V, b: V) -> V {
        if self == Self::Signed { a.is_less(b) } else { a.is_below(b) }
    }

    /// The lesser of the two.
    pub fn min<V: Value>(self, a: V, b: V) -> V {
        self.is_less(a, b).select(a, b)
    }

    /// The greater of the two.
    pub fn max<V: Value>(self, a: V, b: V) -> V {
        self.is_less(a, b).select(b, a)
    }

    /// `value` moved down by `count` bits.
    pub fn shift_right<V: Value>(self, value: V, count: u32) -> V {
        if self == Self::Signed { value.ashr(count) } else { value.lshr(count) }
    }

    /// `value` moved up by the low byte of `count`, or down if that is negative.
    pub fn shift_either_way<V: Value>(self, value: V, count: V) -> V {
        let count = count.bits(0, 8);
        let [up, down] = [count, -count].map(|count| count.zero_extend(value.width()));
        count.sign().select(
            if self == Self::Signed { value.ashr_by(down) } else { value.lshr_by(down) },
            value.shl_by(up),
        )
    }

    /// The product, at twice the width.
    pub fn long_product<V: Value>(self, a: V, b: V) -> V {
        self.extend(a, 2 * a.width()) * self.extend(b, 2 * a.width())
    }

    /// The number of `width` bits that is nearest to the wider, signed `value`.
    pub fn saturate<V: Value>(self, value: V, width: u32) -> V {
        let most = super::mask(width - u32::from(self == Self::Signed));
        let least = if self == Self::Signed { !most } else { 0 };
        Self::Signed.max(Self::Signed.min(value, value.like(most)), value.like(least)).bits(0, width)
    }

    /// Half of what `combine` makes of the two, worked out without overflow.
    pub fn halved<V: Value>(self, a: V, b: V, combine: fn(V, V) -> V) -> V {
        let width = a.width();
        combine(self.extend(a, width + 1), self.extend(b, width + 1)).bits(1, width)
    }

    /// The number that is nearest to the sum or the difference that `combine` makes.
    pub fn saturating<V: Value>(self, a: V, b: V, combine: fn(V, V) -> V) -> V {
        let wide = a.width() + 2;
        self.saturate(combine(self.extend(a, wide), self.extend(b, wide)), a.width())
    }

    /// The distance between the two.
    pub fn distance<V: Value>(self, a: V, b: V) -> V {
        self.is_less(a, b).select(b - a, a - b)
    }
}

/// A signed integer without its sign. The least one stays as it is.
pub fn absolute<V: Value>(value: V) -> V {
    value.sign().select(-value, value)
}
