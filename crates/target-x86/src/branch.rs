//! Recognising and inverting branches, and finding the table of a switch.

use mi_core::ir::{AddressBase, Block, Function, Inst, JumpTable, Operand};
use mi_core::target::BranchKind;

use crate::address::MemoryReference;
use crate::op;

/// Condition codes, as they are encoded. Each has its opposite in the lowest bit.
const EQUAL: i64 = 4;
const NOT_EQUAL: i64 = 5;
const PARITY: i64 = 10;
const NO_PARITY: i64 = 11;
const CONDITION_INDEX: usize = 1;

/// The destination and the condition code of a conditional branch.
fn conditional(function: &Function, inst: Inst) -> Option<(Block, i64)> {
    match (function.opcode(inst), function.operands(inst)) {
        (op::JCC_1, &[Operand::Block(to), Operand::Imm(code), Operand::Reg(flags), ..])
            if !flags.is_undef() =>
        {
            Some((to, code))
        }
        _ => None,
    }
}

pub fn kind(function: &Function, inst: Inst) -> Option<BranchKind> {
    match function.opcode(inst) {
        op::JMP_1 => Some(BranchKind::Jump),
        _ => conditional(function, inst).map(|_| BranchKind::Conditional),
    }
}

/// Comparing floats for equality takes two branches, since an unordered result shows in the parity flag.
pub fn tests_float_equality(function: &Function, first: Inst, second: Inst) -> bool {
    match (conditional(function, first), conditional(function, second)) {
        (Some((one, NOT_EQUAL)), Some((other, PARITY))) | (Some((one, PARITY)), Some((other, NOT_EQUAL))) => {
            one == other
        }
        (Some((one, NOT_EQUAL)), Some((other, NO_PARITY))) | (Some((one, PARITY)), Some((other, EQUAL))) => {
            one != other
        }
        _ => false,
    }
}

pub fn invert(function: &mut Function, inst: Inst) -> bool {
    conditional(function, inst)
        .map(|(_, code)| function.set_operand(inst, CONDITION_INDEX, code ^ 1))
        .is_some()
}

pub fn jump_table(function: &Function, inst: Inst) -> Option<JumpTable> {
    let table_at = |inst: Inst, first: usize| match MemoryReference::at(function, inst, first)?.displacement {
        Operand::Address(address) if let AddressBase::JumpTable(table) = address.base() => Some(table),
        _ => None,
    };
    let def_of = |inst: Inst, index: usize| function.unique_def(function.reg_operand(inst, index)?.reg);
    match function.opcode(inst) {
        op::JMP64m => table_at(inst, 0),
        // Position-independent code adds the entry to the table's own address.
        op::JMP64r => {
            let sum = def_of(inst, 0).filter(|&sum| function.opcode(sum) == op::ADD64rr)?;
            let terms = [1, 2].into_iter().filter_map(|index| def_of(sum, index));
            terms.filter(|&term| function.opcode(term) == op::LEA64r).find_map(|term| table_at(term, 1))
        }
        _ => None,
    }
}
