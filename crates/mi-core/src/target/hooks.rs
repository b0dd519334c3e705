//! The questions that target-independent passes ask about instructions.
//!
//! Every default is safe: a target that answers nothing keeps its edges unsplit and gets plain copies.

use smallvec::SmallVec;

use super::Subtarget;
use crate::desc::{Opcode, Traits};
use crate::ir::{Function, Inst, JumpTable, Operand};

/// A terminator whose one block operand may be pointed elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BranchKind {
    /// It is always taken.
    Jump,
    /// It is taken or falls through, and does nothing else.
    Conditional,
}

/// The indices of the operands of one instruction, in rising order.
pub type OperandList = SmallVec<[usize; 4]>;

/// Knowledge of a target's instructions that LLVM keeps in code, not in tables.
pub trait Hooks {
    /// The opcode of a jump, and the operands that follow its block.
    fn jump(&self, _subtarget: &Subtarget) -> Option<(Opcode, &'static [Operand])> {
        None
    }

    /// What kind of branch `inst` is, if it is a plain one.
    fn branch_kind(&self, _function: &Function, _inst: Inst) -> Option<BranchKind> {
        None
    }

    /// Whether two conditional branches in a row test one condition between them.
    fn tests_one_condition(&self, _function: &Function, _first: Inst, _second: Inst) -> bool {
        false
    }

    /// Makes a conditional branch be taken exactly when it was not. Returns whether it could.
    fn invert_branch(&self, _function: &mut Function, _inst: Inst) -> bool {
        false
    }

    /// The table from which the terminator `inst` takes its destination.
    fn jump_table(&self, _function: &Function, _inst: Inst) -> Option<JumpTable> {
        None
    }

    /// The registers of a commutable instruction of which any two may change places.
    fn commutable_operands(&self, function: &Function, inst: Inst) -> OperandList {
        let first = function.desc(inst).def_count();
        let pair = first..first + 2;
        if pair.clone().all(|index| function.reg_operand(inst, index).is_some()) {
            pair.collect()
        } else {
            OperandList::new()
        }
    }

    /// Changes the opcode or the numbers of `inst`, so that it means the same once the caller has swapped
    /// its tied input with the operand at `other`. Returns false, with nothing changed, to forbid the swap.
    fn prepare_commute(&self, _function: &mut Function, _inst: Inst, _other: usize) -> bool {
        true
    }

    /// Whether `inst` is better with its inputs swapped, where register allocation does not care.
    fn prefers_commuted(&self, _function: &Function, _inst: Inst) -> Option<bool> {
        None
    }

    /// Writes, before `inst`, code without ties that does the same. Returns the last new instruction,
    /// whose first operand is the result. The caller removes `inst`.
    fn write_three_address(&self, _function: &mut Function, _inst: Inst) -> Option<Inst> {
        None
    }

    /// Writes, before `inst`, a load and then the same operation on the loaded register, with the tie
    /// where it was. The caller removes either them or `inst`.
    fn write_unfolded(&self, _function: &mut Function, _inst: Inst) -> Option<[Inst; 2]> {
        None
    }

    /// The cycles until the result of `inst` is ready.
    fn latency(&self, function: &Function, inst: Inst) -> u32 {
        if function.has_trait(inst, Traits::MAY_LOAD) { 2 } else { 1 }
    }

    /// Whether running `inst` again costs no more than copying its result.
    fn is_cheap_to_repeat(&self, function: &Function, inst: Inst) -> bool {
        function.traits(inst).contains(Traits::REMATERIALIZABLE | Traits::CHEAP_AS_MOVE)
    }

    /// Whether a copy between `earlier` and `inst` would break up a group that is cheaper whole.
    fn keeps_together(&self, _function: &Function, _earlier: Inst, _inst: Inst) -> bool {
        false
    }

    /// Whether LLVM tracks the parts of a virtual register apart, so that each read part needs a definition.
    fn tracks_lanes(&self, _subtarget: &Subtarget) -> bool {
        false
    }
}

/// The hooks of a target that has nothing to add to its tables.
pub(super) struct TablesOnly;

impl Hooks for TablesOnly {}
