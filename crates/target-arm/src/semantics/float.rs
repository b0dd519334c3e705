//! The order of half- and single-precision floats, as MVE sees it.

use mi_core::semantics::Value;
use mi_core::semantics::float::{absolute, infinity};

/// A float without its sign.
#[derive(Clone, Copy)]
struct Size<V> {
    bits: V,
    is_nan: V,
    is_signalling: V,
}

/// The NaN that every operation gives: infinity with the quiet bit below its exponent.
fn default_nan<V: Value>(float: V) -> V {
    infinity(float) | infinity(float).lshr(1)
}

impl<V: Value> Size<V> {
    /// MVE flushes single-precision subnormals to zero, and half-precision ones only if FPSCR.FZ16 is set.
    fn of(float: V) -> Self {
        let bits = absolute(float);
        let is_nan = infinity(float).is_below(bits);
        let is_flushed =
            if float.width() == 32 { (bits & infinity(float)).is_zero() } else { is_nan.like(0) };
        let is_signalling = is_nan & bits.is_below(default_nan(float));
        Self { bits: is_flushed.select(bits.like(0), bits), is_nan, is_signalling }
    }
}

/// Whether neither float is a NaN, and integers in the same order pass `test`.
pub(super) fn ordered<V: Value>(a: V, b: V, test: fn(V, V) -> V) -> V {
    let [(a_is_nan, a), (b_is_nan, b)] = [a, b].map(|float| {
        let Size { bits, is_nan, .. } = Size::of(float);
        (is_nan, float.sign().select(-bits, bits))
    });
    !a_is_nan & !b_is_nan & test(a, b)
}

/// The absolute value of `a` or `b`, whichever `wins`. A number wins over a quiet NaN.
pub(super) fn pick_size<V: Value>(a: V, b: V, wins: fn(V, V) -> V) -> V {
    let (nan, a, b) = (default_nan(a), Size::of(a), Size::of(b));
    let picked = (b.is_nan | !a.is_nan & wins(a.bits, b.bits)).select(a.bits, b.bits);
    (a.is_signalling | b.is_signalling | a.is_nan & b.is_nan).select(nan, picked)
}
