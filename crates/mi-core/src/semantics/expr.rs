//! Values that stand for expressions.

use super::{Op, Value};

/// A store of expressions, each known by a number.
pub trait Builder {
    /// The constant `bits`, which fits `width`.
    fn constant(&self, width: u32, bits: u128) -> u32;

    /// The result of `op`, which is `width` bits wide.
    fn apply(&self, op: Op, inputs: &[u32], width: u32) -> u32;

    /// Notes that a definition combined values whose widths do not fit.
    fn reject(&self);
}

/// An expression in a [`Builder`].
#[derive(Clone, Copy)]
pub struct Expr<'b> {
    builder: &'b dyn Builder,
    id: u32,
    width: u32,
}

impl<'b> Expr<'b> {
    /// The expression that `builder` knows as `id`.
    pub fn new(builder: &'b dyn Builder, id: u32, width: u32) -> Self {
        Self { builder, id, width }
    }

    /// Its number in its builder.
    pub fn id(self) -> u32 {
        self.id
    }
}

impl Value for Expr<'_> {
    fn width(self) -> u32 {
        self.width
    }

    fn constant(self, width: u32, bits: u128) -> Self {
        if !(1..=super::MAX_WIDTH).contains(&width) {
            self.builder.reject();
            return self;
        }
        Self { id: self.builder.constant(width, bits & super::mask(width)), width, ..self }
    }

    fn apply(op: Op, inputs: &[Self]) -> Self {
        let (first, count) = (inputs[0], inputs.len());
        let padded = [0, 1, 2].map(|index| inputs[index.min(count - 1)]);
        let Some(width) = op.width(&padded.map(|input| input.width)[..count]) else {
            first.builder.reject();
            return first;
        };
        if width == first.width && matches!(op, Op::Extract { .. }) {
            return first;
        }
        Self { id: first.builder.apply(op, &padded.map(Self::id)[..count], width), width, ..first }
    }
}

crate::value_operators!(Expr<'_>);
