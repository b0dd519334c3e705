//! Addresses on the stack.
//!
//! - `char buffer[n];` starts at the stack pointer, whose byte the next push overwrites.
//! - `_Alignas(16) char page[5];` is not aligned, though LLVM computes with it as if it were.
//! - `__builtin_frame_address(0)` and `__builtin_return_address(0)` are not selected.

use target_avr::{Device, RETURN_ADDRESS};

use crate::bridge::ir::{Builder, Module, Type, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.definitions() {
        // The selector's own temporaries then get no alignment to rely on.
        function.set_attribute("no-realign-stack", "");
        for inst in function.instructions() {
            if let Some(element) = inst.allocated_type() {
                place(inst, element, inst.block() == function.entry());
            }
        }
    }
    for call in module.calls_of("llvm.frameaddress") {
        let entry = call.block().function().entry().first();
        let this_frame = || Builder::before(entry).alloca(module.int(8), module.int(16).number(1));
        answer(call, this_frame);
    }
    for call in module.calls_of("llvm.returnaddress") {
        // After a jump, it would find its caller's caller.
        for site in call.block().function().calls() {
            site.block().function().set_attribute("disable-tail-calls", "true");
        }
        // The compiler that inlines a function gives it its caller's address, so any time will do for this.
        let this_frame =
            || Builder::before(call).load(call.ty(), module.declare_variable(RETURN_ADDRESS, module.int(16)));
        answer(call, this_frame);
    }
}

/// clang passes the level as an `int`, which makes bitcode that cannot be read.
pub fn widen_levels(module: &mut Module<'_>, _: Device<'_>) {
    // LLVM would take a function that only returns its return address to give the same at each call.
    for call in module.calls_of("llvm.returnaddress") {
        Builder::before(call).call("llvm.sideeffect", module.tuple(&[]), &[]);
    }
    for call in ["llvm.frameaddress", "llvm.returnaddress"].into_iter().flat_map(|name| module.calls_of(name))
    {
        let (name, level) = (call.operand(1).name(), call.operand(0).number().unwrap_or(0));
        call.replace(Builder::before(call).call(&name, call.ty(), &[module.int(32).number(level)]));
    }
}

/// The same goes for the arguments of a prefetch, of which AVR has no need.
pub fn drop_prefetches(module: &mut Module<'_>, _: Device<'_>) {
    for call in module.calls_of("llvm.prefetch") {
        call.erase();
    }
}

/// Only a function's own frame can be found. GCC's manual allows null for the others.
fn answer<'m>(call: Value<'m>, this_frame: impl FnOnce() -> Value<'m>) {
    let value = if call.operand(0).number() == Some(0) { this_frame() } else { call.ty().number(0) };
    call.replace(Builder::before(call).convert(value, call.ty()));
}

fn place<'m>(alloca: Value<'m>, element: Type<'m>, is_in_entry: bool) {
    let is_dynamic = !is_in_entry || alloca.operand(0).number().is_none();
    let slack = i64::from(alloca.alignment()) - 1;
    if !is_dynamic && slack == 0 {
        return;
    }
    let (out, word) = (Builder::before(alloca), alloca.module().int(16));
    let bytes = out.mul(out.convert(alloca.operand(0), word), word.number(element.size() as i64));
    let room = out.alloca(alloca.module().int(8), out.add(bytes, word.number(slack)));
    let mut start = out.offset(room, word.number(is_dynamic.into()));
    if slack > 0 {
        start =
            out.offset(start, out.and(out.sub(word.number(0), out.convert(start, word)), word.number(slack)));
    }
    // These take only an `alloca` itself.
    let is_marker =
        |user: &Value<'m>| user.callee().is_some_and(|callee| callee.name().starts_with("llvm.lifetime."));
    for marker in alloca.users().into_iter().filter(is_marker) {
        marker.set_operand(0, room);
    }
    alloca.replace(start);
}
