//! What target-independent passes need to know about Arm instructions.

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Function, Inst, Operand, RegOperand};
use mi_core::target::{BranchKind, Hooks, Subtarget};

use crate::condition::Condition;
use crate::latencies::itinerary;
use crate::vector_predicate::is_masked;
use crate::{Arm, feature, op, reg};

const UNPREDICATED: [Operand; 2] =
    [Operand::Imm(Condition::Always as i64), Operand::Reg(RegOperand::read(Reg::NONE))];

/// The index and the value of the condition code, if `inst` depends on the flags.
fn condition(function: &Function, inst: Inst) -> Option<(usize, Condition)> {
    let index = match function.opcode(inst) {
        op::MOVCCr | op::t2MOVCCr => 3,
        _ => function.desc(inst).predicate_index()?,
    };
    let code =
        Condition::of(*function.operands(inst).get(index)?).filter(|&code| code != Condition::Always)?;
    (function.reg_operand(inst, index + 1)?.reg == reg::CPSR).then_some((index, code))
}

fn invert_condition(function: &mut Function, inst: Inst) -> bool {
    let inverse = condition(function, inst).and_then(|(index, code)| Some((index, code.inverse()?)));
    inverse.map(|(index, code)| function.set_operand(inst, index, code)).is_some()
}

/// Whether a load's index is unshifted or scaled by four, which the Cortex-A7 to A15 do a cycle sooner.
fn has_fast_index(function: &Function, inst: Inst) -> bool {
    /// The fields of an A32 shifted index: the amount, and `lsl` as the kind of shift.
    const AMOUNT: i64 = 0xfff;
    const KIND: i64 = 7 << 13;
    const LSL: i64 = 2 << 13;
    let shift = function.operands(inst).get(3).and_then(|operand| operand.as_imm());
    let is_fast = match (function.opcode(inst), shift) {
        (op::LDRrs | op::LDRBrs, Some(shift)) => shift & AMOUNT == 0 || shift & (AMOUNT | KIND) == LSL | 2,
        (op::t2LDRs | op::t2LDRBs | op::t2LDRHs | op::t2LDRSHs, Some(shift)) => matches!(shift, 0 | 2),
        _ => false,
    };
    is_fast
        && matches!(
            function.subtarget().cpu(),
            "cortex-a7" | "cortex-a8" | "cortex-a9" | "cortex-a15" | "krait"
        )
}

impl Hooks for Arm {
    fn jump(&self, subtarget: &Subtarget) -> Option<(Opcode, &'static [Operand])> {
        Some(match (subtarget.has(feature::THUMB_MODE), subtarget.has(feature::THUMB2)) {
            (false, _) => (op::B, &[]),
            (true, false) => (op::tB, &UNPREDICATED),
            (true, true) => (op::t2B, &UNPREDICATED),
        })
    }

    fn branch_kind(&self, function: &Function, inst: Inst) -> Option<BranchKind> {
        match function.opcode(inst) {
            op::B | op::tB | op::t2B if condition(function, inst).is_none() => Some(BranchKind::Jump),
            op::Bcc | op::tBcc | op::t2Bcc => Some(BranchKind::Conditional),
            op::t2LoopEnd if function.subtarget().has(feature::USE_MIPIPELINER) => {
                Some(BranchKind::Conditional)
            }
            _ => None,
        }
    }

    fn invert_branch(&self, function: &mut Function, inst: Inst) -> bool {
        invert_condition(function, inst)
    }

    fn prepare_commute(&self, function: &mut Function, inst: Inst, _: usize) -> bool {
        match function.opcode(inst) {
            op::MOVCCr | op::t2MOVCCr => invert_condition(function, inst),
            // Inactive lanes come from the tied input.
            op::MVE_VMAXNMAf16 | op::MVE_VMAXNMAf32 | op::MVE_VMINNMAf16 | op::MVE_VMINNMAf32 => {
                !is_masked(function, inst)
            }
            _ => true,
        }
    }

    fn latency(&self, function: &Function, inst: Inst) -> u32 {
        let itinerary = itinerary(function.subtarget().cpu());
        let opcode = function.opcode(inst);
        match itinerary.filter(|_| !opcode.is_shared()).map_or(1, |cycles| u32::from(cycles[opcode.index()]))
        {
            cycles @ 2.. if has_fast_index(function, inst) => cycles - 1,
            cycles => cycles,
        }
    }

    /// One Thumb-2 `it` covers a run of instructions on a condition and its opposite.
    fn keeps_together(&self, function: &Function, earlier: Inst, inst: Inst) -> bool {
        let test = |inst: Inst| condition(function, inst).map(|(_, code)| code);
        let subtarget = function.subtarget();
        subtarget.has(feature::THUMB_MODE)
            && subtarget.has(feature::THUMB2)
            && test(inst)
                .is_some_and(|condition| [Some(condition), condition.inverse()].contains(&test(earlier)))
            && !function.writes_reg(earlier, reg::CPSR)
    }

    fn tracks_lanes(&self, subtarget: &Subtarget) -> bool {
        subtarget.has(feature::MVE)
    }
}
