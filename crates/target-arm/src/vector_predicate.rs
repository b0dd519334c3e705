//! The operands that say which lanes an MVE instruction works on.

use mi_core::ir::{Function, Inst, RegOperand};

/// LLVM's operand types for a vector predicate: with an input for the inactive lanes, and without.
const OPERAND_TYPES: [u8; 2] = [13, 14];

/// The code of an instruction that works on all lanes.
pub(crate) const ALL_LANES: i64 = 0;
/// The code of an instruction that works on the lanes of its mask.
pub(crate) const THEN: i64 = 1;
/// The code of an instruction of a VPT block that works on the other lanes.
pub(crate) const ELSE: i64 = 2;

/// A code, a mask and the counter of a tail-predicated loop, which follow each other.
#[derive(Clone, Copy)]
pub(crate) struct VectorPredicate {
    index: usize,
    pub code: i64,
    pub mask: RegOperand,
    pub counter: RegOperand,
}

impl VectorPredicate {
    /// The vector predicate of `inst`, if it can have one.
    #[inline]
    pub fn of(function: &Function, inst: Inst) -> Option<Self> {
        let mut listed = function.desc(inst).operands();
        let index = listed.position(|operand| OPERAND_TYPES.contains(&operand.llvm_type()))?;
        let &[code, mask, counter] = function.operands(inst).get(index..)?.first_chunk()?;
        Some(Self { index, code: code.as_imm()?, mask: mask.as_reg()?, counter: counter.as_reg()? })
    }

    pub fn code_index(self) -> usize {
        self.index
    }

    pub fn mask_index(self) -> usize {
        self.index + 1
    }

    pub fn counter_index(self) -> usize {
        self.index + 2
    }
}

/// Whether a mask switches lanes of `inst` off.
pub(crate) fn is_masked(function: &Function, inst: Inst) -> bool {
    VectorPredicate::of(function, inst).is_some_and(|predicate| predicate.code != ALL_LANES)
}
