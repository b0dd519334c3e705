//! Branches, calls, returns and hardware loops.
//!
//! A loop pseudo means what LLVM's plain code for it does, but leaves the flags undefined. The element
//! count of a tail-predicated start has no effect while the loop still holds its VCTP.
//! A loop runs at least once, so a count of zero is taken not to reach its end.
//!
//! In a tail-predicated loop LR counts elements. Its end goes by a ghost counter of rounds, which says the same
//! as LR does, and which is what the loop counted before it was predicated.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, Operand};
use mi_core::semantics::{Expr, Machine, Transfer, Value};

use super::predication::{block_shape, counted_width, is_code, tail_predicated};
use super::step::{Step, condition};
use crate::condition::Condition;
use crate::op::*;
use crate::reg;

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
    LoopEnd,
    TailStart,
    TailEnd,
}

impl Control {
    pub fn of(opcode: Opcode) -> Option<Self> {
        Some(match opcode {
            t2LE | B | Bcc | tB | tBcc | t2B | t2Bcc => Self::Branch,
            BL | BL_pred | BLX | BLX_pred | BLX_noip | tBL | tBLXr | tBLXr_noip => Self::Call,
            TCRETURNdi | TCRETURNri | TCRETURNrinotr12 | TAILJMPd | TAILJMPr | tTAILJMPd | tTAILJMPdND
            | tTAILJMPr => Self::TailCall,
            BX_RET | tBX_RET => Self::Return,
            t2IT => Self::IfThen,
            t2LEUpdate => Self::LoopEnd,
            MVE_LETP => Self::TailEnd,
            MVE_DLSTP_8 | MVE_DLSTP_16 | MVE_DLSTP_32 | MVE_DLSTP_64 => Self::TailStart,
            MVE_WLSTP_8 | MVE_WLSTP_16 | MVE_WLSTP_32 | MVE_WLSTP_64 => Self::TailStart,
            t2DLS | t2DoLoopStart | t2DoLoopStartTP | t2WhileLoopSetup => Self::Start,
            t2LoopDec => Self::Decrement,
            t2WhileLoopStart | tCBZ => Self::Guard,
            t2LoopEnd | tCBNZ => Self::End,
            t2WLS | t2WhileLoopStartLR | t2WhileLoopStartTP => Self::GuardedStart,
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
        Control::LoopEnd => {
            let [counter] = step.values()?;
            let next = counter - counter.like(1);
            step.machine.assume(!counter.is_zero());
            repeat_if(step, !next.is_zero(), [counter, next])
        }
        Control::TailStart => {
            let ([elements], lanes) = (step.values()?, 128 / counted_width(step.function, step.inst)?);
            let one = elements.like(1);
            let rounds = (elements - one).lshr(lanes.ilog2()) + one;
            let is_guarded = step.inputs.len() > 1;
            step.machine.set_ghost(if is_guarded { rounds } else { elements.is_zero().select(one, rounds) });
            step.write([elements])?;
            if is_guarded { branch_if(step, elements.is_zero()) } else { Some(()) }
        }
        Control::TailEnd => {
            let ([elements], width) = (step.values()?, *tail_predicated(step.function).get(&step.inst)?);
            let (lanes, rounds) =
                (elements.like((128 / width).into()), step.machine.ghost() - elements.like(1));
            step.machine.invariant(rounds.is_zero() ^ lanes.is_below(elements));
            step.machine.set_ghost(rounds);
            repeat_if(step, !rounds.is_zero(), [elements, elements - lanes])
        }
        Control::DecrementingEnd => {
            let next = step.values().map(|[counter]| counter - counter.like(1))?;
            step.write([next])?;
            branch_if(step, !next.is_zero())
        }
    }
}

/// Each instruction carries its own condition, but the core goes by the `it` before it, so the two must agree.
fn describes_its_block(step: &Step) -> Option<bool> {
    let (function, operands) = (step.function, step.function.operands(step.inst));
    let (first, mask) = (Condition::of(*operands.first()?)?, operands.get(1)?.as_imm()?);
    let mut block = function.insts_after(step.inst).filter(|&inst| is_code(function, inst));
    Some(block_shape(mask).all(|is_else| {
        let wanted = if is_else { first.inverse() } else { Some(first) };
        block.next().is_some_and(|inst| condition(function, inst) == wanted)
    }))
}

/// The counter keeps its value when the loop ends.
fn repeat_if<'b>(step: &mut Step<'_, 'b>, condition: Expr<'b>, [now, next]: [Expr<'b>; 2]) -> Option<()> {
    let (target, counter) = (step.inputs.last()?.as_block()?, step.function.reg_operand(step.inst, 0)?);
    step.machine.transfer(Transfer::Repeat { condition, target, counter, next });
    step.write([now])
}

fn branch_if<'b>(step: &mut Step<'_, 'b>, taken: Expr<'b>) -> Option<()> {
    step.machine.transfer(Transfer::Branch(taken, step.inputs.last()?.as_block()?));
    Some(())
}

/// The entry that a jump through a table goes to. Where it has the entry's address too, the two must agree.
pub(super) fn jump_table_index<'b>(
    machine: &mut dyn Machine<Value = Expr<'b>>,
    function: &Function,
    inst: Inst,
) -> Option<Expr<'b>> {
    let opcode = function.opcode(inst);
    if !matches!(opcode, t2BR_JT | t2TBB_JT | t2TBH_JT) {
        return None;
    }
    let (base, index) = (function.reg_operand(inst, 0)?, machine.read(function.reg_operand(inst, 1)?));
    if base.reg == reg::PC {
        return Some(index);
    }
    let (address, table) = (machine.read(base), machine.symbol(*function.operands(inst).get(2)?, 32));
    let expected = if opcode == t2BR_JT { table + index.shl(2) } else { table };
    Some(
        address
            .equals(expected)
            .select(index, machine.uninterpreted("a jump beside its table", &[address, index], 32)),
    )
}
