//! On the reduced core, `a / b` on `long` hands `__divmodsi4` its operands in memory, and libgcc's takes registers.

use target_avr::Device;

use crate::bridge::ir::Opcode::{LLVMSDiv, LLVMSRem, LLVMUDiv, LLVMURem};
use crate::bridge::ir::{Builder, Module};

/// The quotient replaces the divisor, and the remainder the dividend.
const CONSTRAINTS: &str = "={r18},={r22},{r22},{r18},~{r26},~{r27},~{r30},~{r31}";

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    for inst in
        module.instructions().filter(|inst| device.is_reduced() && matches!(inst.ty().bits(), Some(17..=32)))
    {
        let Some(opcode @ (LLVMSDiv | LLVMSRem | LLVMUDiv | LLVMURem)) = inst.opcode() else { continue };
        let (out, long, is_signed) =
            (Builder::before(inst), module.int(32), matches!(opcode, LLVMSDiv | LLVMSRem));
        let widen = if is_signed { Builder::convert_signed } else { Builder::convert };
        let operands = [0, 1].map(|index| widen(&out, inst.operand(index), long));
        let text = if is_signed { "rcall __divmodsi4" } else { "rcall __udivmodsi4" };
        let both = out.assembly((text, CONSTRAINTS, false), module.tuple(&[long, long]), &operands);
        inst.replace(out.convert(out.part(both, matches!(opcode, LLVMSRem | LLVMURem).into()), inst.ty()));
    }
}
