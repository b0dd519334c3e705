//! Names for the operands of the instructions that this crate understands.

use mi_core::desc::SubReg;
use mi_core::ir::{Function, Inst, Operand, RegOperand};

/// A kind of operand that a view can hold.
trait Field: Sized {
    fn new(operand: Operand) -> Option<Self>;
}

impl Field for RegOperand {
    fn new(operand: Operand) -> Option<Self> {
        operand.as_reg().filter(|operand| operand.reg.is_some())
    }
}

impl Field for i64 {
    fn new(operand: Operand) -> Option<Self> {
        operand.as_imm()
    }
}

impl Field for SubReg {
    fn new(operand: Operand) -> Option<Self> {
        operand.as_imm()?.try_into().ok().map(SubReg::new)
    }
}

macro_rules! views {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[allow(dead_code, reason = "a view names every operand, needed or not")]
        pub(crate) struct $name {
            $(pub $field: $kind),*
        }

        impl $name {
            /// The explicit operands of `inst`, if they have this shape. The opcode is the caller's to check.
            pub fn of(function: &Function, inst: Inst) -> Option<Self> {
                let &[$($field),*] = function.explicit_operands(inst) else { return None };
                Some(Self { $($field: Field::new($field)?),* })
            }
        }
    )*};
}

views! {
    /// `COPY`, `FMOVDr`.
    Unary { result: RegOperand, source: RegOperand }
    /// `ADDWrr`, `ANDXrr`.
    Binary { result: RegOperand, left: RegOperand, right: RegOperand }
    /// `ORRWrs`.
    Shifted { result: RegOperand, left: RegOperand, right: RegOperand, shift: i64 }
    /// `MOVi32imm`, `MOVID`.
    MoveImmediate { result: RegOperand, value: i64 }
    /// `UBFMXri`, `SBFMWri`: rotate right, and keep the source's bits up to `top`.
    Bitfield { result: RegOperand, source: RegOperand, rotation: i64, top: i64 }
    /// `CSELWr`, `CSINCXr`, `FCSELDrrr`.
    Select { result: RegOperand, if_true: RegOperand, if_false: RegOperand, condition: i64 }
    /// `INSERT_SUBREG`.
    InsertPart { result: RegOperand, base: RegOperand, part: RegOperand, index: SubReg }
    /// `SUBREG_TO_REG`: `part`, with the promise that the bits around it are `rest`.
    Widen { result: RegOperand, rest: i64, part: RegOperand, index: SubReg }
    /// `INSvi32gpr`.
    InsertGeneral { result: RegOperand, vector: RegOperand, lane: i64, source: RegOperand }
    /// `INSvi32lane`.
    InsertLane { result: RegOperand, vector: RegOperand, lane: i64, source: RegOperand, source_lane: i64 }
}
