//! Branches, calls, returns and hardware loops.
//!
//! A loop pseudo means what LLVM's plain code for it does, but leaves the flags undefined. The element
//! count of a tail-predicated start has no effect while the loop still holds its VCTP.

use mi_core::desc::{Opcode, Traits};
use mi_core::ir::Operand;
use mi_core::semantics::{Expr, Transfer, Value};

use super::step::{Step, condition};
use crate::condition::Condition;
use crate::op::*;

#[derive(Clone, Copy)]
pub(super) enum Control {
    Branch,
    Call,
    TailCall,
    Return,
    IfThen,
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
            BL | BL_pred | BLX | BLX_pred | BLX_noip | tBL | tBLXr | tBLXr_noip => Self::Call,
            TCRETURNdi | TCRETURNri | TCRETURNrinotr12 | TAILJMPd | TAILJMPr | tTAILJMPd | tTAILJMPdND
            | tTAILJMPr => Self::TailCall,
            BX_RET | tBX_RET => Self::Return,
            t2IT => Self::IfThen,
            t2DoLoopStart | t2DoLoopStartTP | t2WhileLoopSetup => Self::Start,
            t2LoopDec => Self::Decrement,
            t2WhileLoopStart | tCBZ => Self::Guard,
            t2LoopEnd | tCBNZ => Self::End,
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
        Control::Call | Control::TailCall => {
            let operands = step.function.explicit_operands(step.inst);
            let callee =
                step.read(*operands.get(if step.function.desc(step.inst).predicate_index() == Some(0) {
                    2
                } else {
                    0
                })?)?;
            // Such a tail call also moves the stack pointer.
            if matches!(step.inputs, [_, Operand::Imm(shift)] if *shift != 0) {
                return None;
            }
            let is_tail_call = matches!(control, Control::TailCall);
            step.machine.transfer(if is_tail_call {
                Transfer::TailCall(callee)
            } else {
                Transfer::Call(callee)
            });
            Some(())
        }
        Control::Return => {
            step.machine.transfer(Transfer::Return);
            Some(())
        }
        Control::IfThen => {
            if describes_its_block(step) != Some(true) {
                step.machine.event("an IT instruction that does not match its block", &[]);
            }
            Some(())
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

/// Each instruction carries its own condition, but the core goes by the `it` before it, so the two must agree.
/// LLVM's mask has a bit for each later instruction, which is set for an else, and then a closing one.
fn describes_its_block(step: &Step) -> Option<bool> {
    let (function, operands) = (step.function, step.function.operands(step.inst));
    let (first, mask) = (Condition::of(*operands.first()?)?, operands.get(1)?.as_imm()?);
    let mut block = function.insts_after(step.inst).filter(|&inst| !function.desc(inst).is(Traits::META));
    Some((mask.trailing_zeros() + 1..=4).rev().all(|bit| {
        let wanted = if mask >> bit & 1 == 0 { Some(first) } else { first.inverse() };
        block.next().is_some_and(|inst| condition(function, inst) == wanted)
    }))
}

fn branch_if<'b>(step: &mut Step<'_, 'b>, taken: Expr<'b>) -> Option<()> {
    step.machine.transfer(Transfer::Branch(taken, step.inputs.last()?.as_block()?));
    Some(())
}
