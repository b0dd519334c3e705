//! A compare that is the opposite of the one before it becomes a VPNOT.

use mi_core::desc::{Opcode, Reg, SubReg};
use mi_core::ir::{Block, Function, Inst, RegFlags, RegOperand};

use super::{invert_before, occupant};
use crate::condition::Condition;
use crate::mve::{Editor, operands, value};
use crate::vector_predicate::is_masked;
use crate::{op, reg};

/// Whether the inputs of a vector compare may change places, or `None` for other opcodes.
///
/// A scalar is always on the right. With a NaN, `a >= b` and `b > a` are both false.
fn is_symmetric(opcode: Opcode) -> Option<bool> {
    match opcode {
        op::MVE_VCMPi8 | op::MVE_VCMPi16 | op::MVE_VCMPi32 => Some(true),
        op::MVE_VCMPs8 | op::MVE_VCMPs16 | op::MVE_VCMPs32 => Some(true),
        op::MVE_VCMPu8 | op::MVE_VCMPu16 | op::MVE_VCMPu32 => Some(true),
        op::MVE_VCMPi8r | op::MVE_VCMPi16r | op::MVE_VCMPi32r => Some(false),
        op::MVE_VCMPs8r | op::MVE_VCMPs16r | op::MVE_VCMPs32r => Some(false),
        op::MVE_VCMPu8r | op::MVE_VCMPu16r | op::MVE_VCMPu32r => Some(false),
        op::MVE_VCMPf16 | op::MVE_VCMPf32 | op::MVE_VCMPf16r | op::MVE_VCMPf32r => Some(false),
        _ => None,
    }
}

/// An input that has the same value wherever it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Input {
    reg: Reg,
    sub: SubReg,
    is_undef: bool,
}

impl Input {
    fn of(operand: RegOperand) -> Option<Self> {
        let RegOperand { reg, sub, .. } = operand;
        (reg.is_virtual() || reg == reg::ZR).then_some(Self { reg, sub, is_undef: operand.is_undef() })
    }
}

#[derive(Clone, Copy)]
struct Compare {
    opcode: Opcode,
    result: RegOperand,
    inputs: [Input; 2],
    condition: Condition,
    is_symmetric: bool,
}

impl Compare {
    fn of(function: &Function, inst: Inst) -> Option<Self> {
        let opcode = function.opcode(inst);
        let is_symmetric = is_symmetric(opcode)?;
        let [result, left, right, condition] = operands(function, inst)?;
        let inputs = [Input::of(left.as_reg()?)?, Input::of(right.as_reg()?)?];
        Some(Self {
            opcode,
            result: result.as_reg()?,
            inputs,
            condition: Condition::of(condition)?,
            is_symmetric,
        })
    }

    fn is_opposite_of(self, other: Self) -> bool {
        let ([left, right], inverse) = (self.inputs, self.condition.inverse());
        let is_other = |inputs: [Input; 2], condition: Option<Condition>| {
            self.opcode == other.opcode && inputs == other.inputs && condition == Some(other.condition)
        };
        is_other([left, right], inverse)
            || self.is_symmetric && is_other([right, left], inverse.and_then(Condition::swapped))
    }
}

pub(super) fn invert(editor: &mut Editor, block: Block) {
    // The compare whose result is still in VPR.
    let mut previous: Option<Compare> = None;
    // The latest kill of such a result. LLVM clears it even if another compare has followed.
    let mut kill: Option<(Inst, usize)> = None;
    for inst in editor.function.code(block).collect::<Vec<_>>() {
        let function = &*editor.function;
        if let Some(Compare { result, .. }) = previous {
            let mut reads = function.reg_operands(inst).filter(|(_, read)| read.reg == result.reg);
            kill = reads.find(|(_, read)| read.is_kill()).map(|(index, _)| (inst, index)).or(kill);
        }
        if is_masked(function, inst) {
            continue;
        }
        match (previous, Compare::of(function, inst)) {
            (Some(first), Some(second)) if second.is_opposite_of(first) => {
                if let Some((inst, index)) = kill.take() {
                    editor.function.set_reg_flags(inst, index, RegFlags::KILL, false);
                }
                let inversion = invert_before(editor, inst, second.result, first.result.reg);
                editor.report(inst, "compares inverted", "made an opposite compare a VPNOT");
                editor.function.supersede(inst, inversion);
                previous = None;
            }
            (_, Some(compare)) => previous = value(compare.result).and(Some(compare)),
            (_, None) => previous = previous.filter(|_| occupant(function, inst).is_none()),
        }
    }
}
