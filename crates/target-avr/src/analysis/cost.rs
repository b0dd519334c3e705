//! Bytes and cycles of real instructions.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst};

use crate::op::*;

/// The bytes that `inst` takes. Only the assembler knows those of inline assembly, which counts as none.
#[inline]
pub fn size(function: &Function, inst: Inst) -> u32 {
    function.desc(inst).size() as u32
}

/// The sum of [`size`] over the function.
pub fn code_size(function: &Function) -> u32 {
    function.all_insts().map(|inst| size(function, inst)).sum()
}

/// The cycles of an opcode on the classic core with a 16-bit program counter, when it neither branches
/// conditionally nor skips. A taken branch costs one more, and a skip one more for each word skipped.
pub fn cycles(opcode: Opcode) -> u32 {
    match opcode {
        _ if opcode.is_shared() => 0,
        CALLk | EICALL | RET | RETI => 4,
        RCALLk | ICALL | JMPk | LPM | LPMRdZ | LPMRdZPi | ELPM | ELPMRdZ | ELPMRdZPi => 3,
        ADIWRdK | SBIWRdK | MULRdRr | MULSRdRr | MULSURdRr | FMUL | FMULS | FMULSU => 2,
        RJMPk | IJMP | EIJMP | SBIAb | CBIAb | PUSHRr | POPRd | XCHZRd | LASZRd | LACZRd | LATZRd => 2,
        LDRdPtr | LDRdPtrPi | LDRdPtrPd | LDDRdPtrQ | LDSRdK => 2,
        STPtrRr | STPtrPiRr | STPtrPdRr | STDPtrQRr | STSKRr => 2,
        _ => 1,
    }
}
