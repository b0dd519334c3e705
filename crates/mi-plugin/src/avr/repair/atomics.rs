//! `__atomic_fetch_add(&wide, 1, 5)` calls `__sync_fetch_and_add_4`, which libgcc does not have.
//!
//! There is one core, so an operation is atomic if interrupts are off.

use target_avr::Device;

use crate::bridge::ir::{Builder, Module, Opcode, Predicate, Update, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for inst in module.instructions().filter(|&inst| needs_library(inst)) {
        let out = Builder::before(inst);
        let status = out.assembly(("in $0, 0x3f\n\tcli", "=r,~{memory}", true), module.int(8), &[]);
        let result = operate(&out, inst);
        out.assembly(("out 0x3f, $0", "r,~{memory}", true), module.tuple(&[]), &[status]);
        match result {
            Some(result) => inst.replace(result),
            None => {
                inst.error("this atomic operation is not supported on AVR");
                inst.erase();
            }
        }
    }
}

fn needs_library(inst: Value<'_>) -> bool {
    use Update::*;
    let is_wide = |value: Value<'_>| value.ty().size() > 2;
    match inst.update() {
        Some(LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub) => is_wide(inst),
        Some(LLVMAtomicRMWBinOpAnd | LLVMAtomicRMWBinOpOr | LLVMAtomicRMWBinOpXor) => is_wide(inst),
        Some(_) => true,
        None => {
            inst.has_opcode(Opcode::LLVMAtomicCmpXchg)
                || inst.is_atomic() && (is_wide(inst) || is_wide(inst.operand(0)))
        }
    }
}

fn operate<'m>(out: &Builder<'m>, inst: Value<'m>) -> Option<Value<'m>> {
    use Update::*;
    let pointer = inst.operand(0);
    match inst.opcode()? {
        Opcode::LLVMLoad => return Some(out.load(inst.ty(), pointer).volatile_if(true)),
        Opcode::LLVMStore => return Some(out.store(inst.operand(0), inst.operand(1)).volatile_if(true)),
        _ => {}
    }
    let operand = inst.operand(1);
    let old = out.load(operand.ty(), pointer).volatile_if(true);
    let keep_if = |predicate: Predicate| out.select(out.compare(predicate, old, operand), old, operand);
    let Some(update) = inst.update() else {
        let matches = out.compare(Predicate::LLVMIntEQ, old, operand);
        out.store(out.select(matches, inst.operand(2), old), pointer).volatile_if(true);
        return Some(out.tuple(inst.ty(), &[old, matches]));
    };
    let new = match update {
        LLVMAtomicRMWBinOpXchg => operand,
        LLVMAtomicRMWBinOpAdd => out.add(old, operand),
        LLVMAtomicRMWBinOpSub => out.sub(old, operand),
        LLVMAtomicRMWBinOpAnd => out.and(old, operand),
        LLVMAtomicRMWBinOpNand => out.xor(out.and(old, operand), old.ty().number(-1)),
        LLVMAtomicRMWBinOpOr => out.or(old, operand),
        LLVMAtomicRMWBinOpXor => out.xor(old, operand),
        LLVMAtomicRMWBinOpMax => keep_if(Predicate::LLVMIntSGT),
        LLVMAtomicRMWBinOpMin => keep_if(Predicate::LLVMIntSLT),
        LLVMAtomicRMWBinOpUMax => keep_if(Predicate::LLVMIntUGT),
        LLVMAtomicRMWBinOpUMin => keep_if(Predicate::LLVMIntULT),
        LLVMAtomicRMWBinOpFAdd => out.binary(Opcode::LLVMFAdd, old, operand),
        LLVMAtomicRMWBinOpFSub => out.binary(Opcode::LLVMFSub, old, operand),
        _ => return None,
    };
    out.store(new, pointer).volatile_if(true);
    Some(old)
}
