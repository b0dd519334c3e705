//! Shifts and divisions of types that the CPU does not have.
//!
//! - `2 << v` on a vector shifts every lane by the first lane's count.
//! - `x << n` on `_BitInt(4)` becomes invalid IR.
//! - `v / (V){4, 4, 0, 0}` is dropped whole, where GCC only spoils the lanes that divide by zero.

use target_avr::Device;

use crate::bridge::ir::Opcode::{LLVMAShr, LLVMLShr, LLVMSDiv, LLVMSRem, LLVMShl, LLVMUDiv, LLVMURem};
use crate::bridge::ir::{Builder, Module, Opcode, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for inst in module.instructions() {
        let Some(opcode @ (LLVMShl | LLVMLShr | LLVMAShr | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem)) =
            inst.opcode()
        else {
            continue;
        };
        let (a, b) = (inst.operand(0), inst.operand(1));
        if inst.ty().is_vector() {
            let out = Builder::before(inst);
            inst.replace(out.lanes(a, b, |a, b| operate(&out, opcode, a, b)));
        } else if is_narrow_shift(opcode, b) {
            inst.replace(operate(&Builder::before(inst), opcode, a, b));
        }
    }
}

fn is_narrow_shift(opcode: Opcode, count: Value<'_>) -> bool {
    matches!(opcode, LLVMShl | LLVMLShr | LLVMAShr) && count.ty().bits() < Some(8) && !count.is_constant()
}

fn operate<'m>(out: &Builder<'m>, opcode: Opcode, a: Value<'m>, b: Value<'m>) -> Value<'m> {
    if !is_narrow_shift(opcode, b) {
        return out.binary(opcode, a, b);
    }
    let byte = out.module.int(8);
    let wide = if opcode == LLVMAShr { out.convert_signed(a, byte) } else { out.convert(a, byte) };
    out.convert(out.binary(opcode, wide, out.convert(b, byte)), a.ty())
}
