//! What target-independent passes need to know about x86 instructions.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, JumpTable, Operand};
use mi_core::target::{BranchKind, Hooks, OperandList, Subtarget};

use crate::{X86, branch, commute, op, three_address, unfold};

impl Hooks for X86 {
    fn jump(&self, _: &Subtarget) -> Option<(Opcode, &'static [Operand])> {
        Some((op::JMP_1, &[]))
    }

    fn branch_kind(&self, function: &Function, inst: Inst) -> Option<BranchKind> {
        branch::kind(function, inst)
    }

    fn tests_one_condition(&self, function: &Function, first: Inst, second: Inst) -> bool {
        branch::tests_float_equality(function, first, second)
    }

    fn invert_branch(&self, function: &mut Function, inst: Inst) -> bool {
        branch::invert(function, inst)
    }

    fn jump_table(&self, function: &Function, inst: Inst) -> Option<JumpTable> {
        branch::jump_table(function, inst)
    }

    fn commutable_operands(&self, function: &Function, inst: Inst) -> OperandList {
        commute::operands(function, inst)
    }

    fn prepare_commute(&self, function: &mut Function, inst: Inst, other: usize) -> bool {
        commute::prepare(function, inst, other).is_some()
    }

    fn prefers_commuted(&self, function: &Function, inst: Inst) -> Option<bool> {
        commute::preference(function, inst)
    }

    fn write_three_address(&self, function: &mut Function, inst: Inst) -> Option<Inst> {
        three_address::write(function, inst)
    }

    fn write_unfolded(&self, function: &mut Function, inst: Inst) -> Option<[Inst; 2]> {
        unfold::write(function, inst)
    }
}
