//! Branches and hardware loops.
//!
//! A loop pseudo means what LLVM's plain code for it does, but leaves the flags undefined. The element
//! count of a tail-predicated start has no effect while the loop still holds its VCTP.

use mi_core::desc::Opcode;
use mi_core::semantics::{Expr, Transfer, Value};

use super::step::Step;
use crate::condition::Condition;
use crate::op::*;

#[derive(Clone, Copy)]
pub(super) enum Control {
    Branch,
    Start,
    Decrement,
    Guard,
    End,
    GuardedStart,
    DecrementingEnd,
}

impl Control {
    pub fn of(opcode: Opcode) -> Option<Self> {
        Some(match opcode {
            B | Bcc | tB | tBcc | t2B | t2Bcc => Self::Branch,
            t2DoLoopStart | t2DoLoopStartTP | t2WhileLoopSetup => Self::Start,
            t2LoopDec => Self::Decrement,
            t2WhileLoopStart => Self::Guard,
            t2LoopEnd => Self::End,
            t2WhileLoopStartLR | t2WhileLoopStartTP => Self::GuardedStart,
            t2LoopEndDec => Self::DecrementingEnd,
            _ => return None,
        })
    }
}

pub(super) fn execute(step: &mut Step, control: Control) -> Option<()> {
    match control {
        Control::Branch if step.condition == Condition::Always => {
            step.machine.transfer(Transfer::Jump(step.inputs.last()?.as_block()?));
            Some(())
        }
        Control::Branch => {
            let taken = step.holds(step.condition);
            branch_if(step, taken)
        }
        Control::Start => step.values().and_then(|[count]| step.write([count])),
        Control::Decrement => step.values().and_then(|[counter, amount]| step.write([counter - amount])),
        Control::Guard => step.values().and_then(|[count]| branch_if(step, count.is_zero())),
        Control::End => step.values().and_then(|[counter]| branch_if(step, !counter.is_zero())),
        Control::GuardedStart => {
            let [count] = step.values()?;
            step.write([count])?;
            branch_if(step, count.is_zero())
        }
        Control::DecrementingEnd => {
            let next = step.values().map(|[counter]| counter - counter.like(1))?;
            step.write([next])?;
            branch_if(step, !next.is_zero())
        }
    }
}

fn branch_if<'b>(step: &mut Step<'_, 'b>, taken: Expr<'b>) -> Option<()> {
    step.machine.transfer(Transfer::Branch(taken, step.inputs.last()?.as_block()?));
    Some(())
}
