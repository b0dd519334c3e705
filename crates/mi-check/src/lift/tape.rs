//! Where definitions write their steps.

use std::cell::{Cell, RefCell};

use mi_core::semantics::{Builder, Expr, Op, Value};

use crate::program::{Action, Step, StepId};

#[derive(Default)]
pub struct Tape {
    pub steps: RefCell<Vec<Step>>,
    /// Set when a definition has gone wrong.
    pub rejected: Cell<bool>,
}

impl Tape {
    pub fn push(&self, action: Action, inputs: &[Expr<'_>], width: u32) -> Expr<'_> {
        let step = Step { action, width, inputs: inputs.iter().map(|input| input.id()).collect() };
        Expr::new(self, self.add(step), width)
    }

    pub fn len(&self) -> StepId {
        self.steps.borrow().len() as StepId
    }

    pub fn is_undefined(&self, value: Expr<'_>) -> bool {
        self.steps.borrow()[value.id() as usize].action == Action::Undefined
    }

    pub fn is_zero(&self, value: Expr<'_>) -> bool {
        self.steps.borrow()[value.id() as usize].action == Action::Constant([0; 2])
    }

    pub fn number(&self, width: u32, bits: u128) -> Expr<'_> {
        Expr::new(self, 0, 1).constant(width, bits)
    }

    fn add(&self, step: Step) -> StepId {
        let mut steps = self.steps.borrow_mut();
        steps.push(step);
        steps.len() as StepId - 1
    }
}

impl Builder for Tape {
    fn constant(&self, width: u32, bits: u128) -> u32 {
        self.add(Step {
            action: Action::Constant([bits as u64, (bits >> 64) as u64]),
            width,
            inputs: Default::default(),
        })
    }

    fn apply(&self, op: Op, inputs: &[u32], width: u32) -> u32 {
        match (op, inputs) {
            // That holds for an undefined value too, which a run would lose sight of.
            (Op::Xor, [first, second]) if first == second => Builder::constant(self, width, 0),
            _ => self.add(Step { action: Action::Op(op), width, inputs: inputs.into() }),
        }
    }

    fn reject(&self) {
        self.rejected.set(true);
    }
}
