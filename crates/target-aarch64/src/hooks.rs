//! What target-independent passes need to know about AArch64 instructions.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, Operand};
use mi_core::target::{BranchKind, Hooks, Subtarget};

use crate::{AArch64, op};

/// The first condition code that has no opposite: `al`.
const ALWAYS: i64 = 14;

/// How a conditional branch is turned around.
enum Inversion {
    Opcode(Opcode),
    /// A new condition code for the first operand.
    Condition(i64),
}

fn inversion(function: &Function, inst: Inst) -> Option<Inversion> {
    Some(Inversion::Opcode(match function.opcode(inst) {
        op::CBZW => op::CBNZW,
        op::CBNZW => op::CBZW,
        op::CBZX => op::CBNZX,
        op::CBNZX => op::CBZX,
        op::TBZW => op::TBNZW,
        op::TBNZW => op::TBZW,
        op::TBZX => op::TBNZX,
        op::TBNZX => op::TBZX,
        op::Bcc | op::CBWPri | op::CBXPri | op::CBWPrr | op::CBXPrr | op::CBBAssertExt | op::CBHAssertExt => {
            let condition = function.operands(inst).first()?.as_imm().filter(|&code| code < ALWAYS)?;
            return Some(Inversion::Condition(condition ^ 1));
        }
        _ => return None,
    }))
}

impl Hooks for AArch64 {
    fn jump(&self, _: &Subtarget) -> Option<(Opcode, &'static [Operand])> {
        Some((op::B, &[]))
    }

    fn branch_kind(&self, function: &Function, inst: Inst) -> Option<BranchKind> {
        match function.opcode(inst) {
            op::B => Some(BranchKind::Jump),
            _ => inversion(function, inst).map(|_| BranchKind::Conditional),
        }
    }

    fn invert_branch(&self, function: &mut Function, inst: Inst) -> bool {
        match inversion(function, inst) {
            Some(Inversion::Opcode(opcode)) => function.set_opcode(inst, opcode),
            Some(Inversion::Condition(condition)) => function.set_operand(inst, 0, condition),
            None => return false,
        }
        true
    }
}
