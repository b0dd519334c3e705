//! What target-independent passes need to know about AVR instructions.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, Operand};
use mi_core::target::{BranchKind, Hooks, Subtarget};

use crate::{Avr, op};

const OPPOSITE_BRANCHES: [(Opcode, Opcode); 4] =
    [(op::BREQk, op::BRNEk), (op::BRSHk, op::BRLOk), (op::BRGEk, op::BRLTk), (op::BRMIk, op::BRPLk)];

fn opposite(branch: Opcode) -> Option<Opcode> {
    let mut both_ways = OPPOSITE_BRANCHES.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]);
    both_ways.find(|&(one, _)| one == branch).map(|(_, other)| other)
}

impl Hooks for Avr {
    fn jump(&self, _: &Subtarget) -> Option<(Opcode, &'static [Operand])> {
        Some((op::RJMPk, &[]))
    }

    fn branch_kind(&self, function: &Function, inst: Inst) -> Option<BranchKind> {
        match function.opcode(inst) {
            op::RJMPk => Some(BranchKind::Jump),
            other => opposite(other).map(|_| BranchKind::Conditional),
        }
    }

    fn invert_branch(&self, function: &mut Function, inst: Inst) -> bool {
        opposite(function.opcode(inst)).map(|opcode| function.set_opcode(inst, opcode)).is_some()
    }

    /// `ldi` is one word and one cycle, like `mov`, although LLVM does not flag it as cheap.
    fn is_cheap_to_repeat(&self, function: &Function, inst: Inst) -> bool {
        function.opcode(inst) == op::LDIRdK
    }

    fn tracks_lanes(&self, _: &Subtarget) -> bool {
        true
    }
}
