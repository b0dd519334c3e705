//! Makes a `va_list` the plain pointer that it is, so that it can live in registers.

use target_avr::Device;

use crate::bridge::ir::{Builder, Module, Opcode};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let word = module.int(16);
    for inst in module.instructions().filter(|inst| inst.has_opcode(Opcode::LLVMVAArg)).collect::<Vec<_>>() {
        let (out, list, size) = (Builder::before(inst), inst.operand(0), inst.ty().size());
        if matches!(size, 2 | 4 | 8) {
            let argument = out.load(list.ty(), list);
            out.store(out.offset(argument, word.number(size as i64)), list);
            inst.replace(out.load(inst.ty(), argument));
        }
    }
    for call in module.calls_of("llvm.va_copy") {
        let out = Builder::before(call);
        out.store(out.load(call.operand(1).ty(), call.operand(1)), call.operand(0));
        call.erase();
    }
    for call in module.calls_of("llvm.va_end") {
        call.erase();
    }
    // Only `va_start` needs memory, so it gets some of its own.
    for call in module.calls_of("llvm.va_start") {
        let (list, entry) = (call.operand(0), call.block().function().entry().first());
        let start = Builder::before(entry).alloca(list.ty(), word.number(1));
        call.set_operand(0, start);
        let out = Builder::after(call);
        out.store(out.load(list.ty(), start), list);
    }
}
