//! Expressions that are worked out at once, for running the definitions of instructions on numbers.

use std::cell::RefCell;

use mi_core::semantics::{Bits, Builder, Expr, Float, Op, Value};

/// A [`Builder`] whose expressions are all plain numbers.
#[derive(Default)]
pub struct Numbers(RefCell<Vec<Bits>>);

impl Numbers {
    /// The low `width` bits of `bits`.
    pub fn expr(&self, width: u32, bits: u128) -> Expr<'_> {
        Expr::new(self, self.constant(width, bits), width)
    }

    /// The number that `value` stands for.
    pub fn get(&self, value: Expr<'_>) -> u128 {
        self.0.borrow()[value.id() as usize].ones()
    }

    /// The result of floating-point arithmetic, where all CPUs agree on it.
    pub fn float(&self, operation: Float, inputs: &[Expr<'_>], width: u32) -> Option<Expr<'_>> {
        let numbers: Vec<u128> = inputs.iter().map(|&input| self.get(input)).collect();
        Some(self.expr(width, operation.evaluate(&numbers, inputs[0].width(), width)?))
    }

    fn add(&self, bits: Bits) -> u32 {
        let mut all = self.0.borrow_mut();
        all.push(bits);
        all.len() as u32 - 1
    }
}

impl Builder for Numbers {
    fn constant(&self, width: u32, bits: u128) -> u32 {
        self.add(Bits::new(width, bits))
    }

    fn apply(&self, op: Op, inputs: &[u32], _width: u32) -> u32 {
        let inputs: Vec<Bits> = inputs.iter().map(|&id| self.0.borrow()[id as usize]).collect();
        self.add(Bits::apply(op, &inputs))
    }

    fn reject(&self) {
        panic!("the widths of a definition do not fit");
    }
}
