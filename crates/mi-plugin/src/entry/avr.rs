//! What `ir.cpp`, `debug.cpp` and `clang.cpp` call, for the work on AVR programs before they are machine code.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};

use crate::avr::byte_order::{self, Mention};
use crate::avr::convention::{self, Argument, Passing};
use crate::avr::dialect::{self, Meaning};
use crate::avr::{self, Point};
use crate::bridge::host::PassBuilder;
use crate::bridge::records::{Slice, Text};
use crate::bridge::{Machine, ir, is_built_in};
use crate::pipeline::catch_panic;

unsafe extern "C" {
    safe fn mi_builder_triple<'a>(builder: &'a PassBuilder, triple: &mut Text<'a>);
    safe fn mi_give_up() -> !;
    safe fn mi_add_ir_stages(builder: &PassBuilder);
    safe fn mi_install_dialect(attributes: Slice<'_, *const c_char>);
}

pub fn install() {
    mi_install_dialect(dialect::ATTRIBUTES.map(|(name, ..)| name.as_ptr())[..].into());
}

pub extern "C" fn register_ir_passes(builder: &PassBuilder) {
    let mut triple = Text::default();
    mi_builder_triple(builder, &mut triple);
    if avr::is_on(&triple.to_str()) {
        avr::prepare();
        mi_add_ir_stages(builder);
    }
}

/// Whether passes on IR come before LLVM's `pass`, and for which `point`.
#[unsafe(no_mangle)]
extern "C" fn mi_ir_point(triple: Text<'_>, pass: Text<'_>, point: &mut MaybeUninit<Point>) -> bool {
    let found = Point::before(&pass.to_str()).filter(|_| avr::is_on(&triple.to_str()));
    if found == Some(Point::Generation) {
        avr::prepare();
    }
    give(found, point)
}

/// Hands an `Option` to C++, which reads `out` if the result is true.
fn give<T>(value: Option<T>, out: &mut MaybeUninit<T>) -> bool {
    let Some(value) = value else { return false };
    out.write(value);
    true
}

#[unsafe(no_mangle)]
extern "C" fn mi_mends_debug_information(triple: Text<'_>) -> bool {
    avr::is_on(&triple.to_str()) && crate::switches::is_enabled(avr::DEBUG_INFORMATION.name())
}

#[unsafe(no_mangle)]
extern "C" fn mi_run_ir(point: Point, module: LLVMModuleRef, machine: &Machine, cpu: Text<'_>) {
    // SAFETY: a pass has its module to itself.
    let mut module = unsafe { ir::Module::new(module, machine) };
    if let Err(message) = catch_panic(|| avr::run(point, &mut module, &cpu.to_str())) {
        // The module may be half rewritten, which no later pass could take.
        eprintln!("error: mi-plugin: {message}");
        if is_built_in() { mi_give_up() } else { std::process::exit(1) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn mi_appraise(function: LLVMValueRef, module: LLVMModuleRef, machine: &Machine) {
    // SAFETY: only attributes of the function's calls change, which no analysis depends on.
    let module = unsafe { ir::Module::new(module, machine) };
    // SAFETY: C++ gives a function with its own module.
    if let Some(function) = unsafe { module.adopt(function) } {
        avr::appraise(function);
    }
}

#[unsafe(no_mangle)]
extern "C" fn mi_follow_pass(
    pass: Text<'_>,
    function: LLVMValueRef,
    module: LLVMModuleRef,
    machine: &Machine,
) {
    // SAFETY: only undefined operands change, and any value is one that analyses have allowed for.
    let module = unsafe { ir::Module::new(module, machine) };
    // SAFETY: C++ gives a function with its own module.
    if let Some(function) = unsafe { module.adopt(function) } {
        avr::follow(&pass.to_str(), function);
    }
}

#[unsafe(no_mangle)]
extern "C" fn mi_should_rotate(
    header: LLVMValueRef,
    entry: LLVMValueRef,
    module: LLVMModuleRef,
    machine: &Machine,
) -> bool {
    // SAFETY: nothing changes.
    let module = unsafe { ir::Module::new(module, machine) };
    // SAFETY: C++ gives two blocks with their own module.
    let [header, entry] =
        [header, entry].map(|raw| unsafe { module.adopt(raw) }.and_then(ir::Value::as_block));
    header.zip(entry).is_some_and(|(header, entry)| avr::should_rotate(header, entry))
}

#[unsafe(no_mangle)]
extern "C" fn mi_dialect_is_used(section: Text<'_>, keeps_order: bool) -> bool {
    avr::dialect::is_used(&section.to_str(), keeps_order)
}

#[unsafe(no_mangle)]
extern "C" fn mi_dialect_needs_attribute(source: Text<'_>) -> bool {
    avr::dialect::needs_attribute(&source.to_str())
}

#[unsafe(no_mangle)]
extern "C" fn mi_dialect_open(
    triple: Text<'_>,
    cpu: Text<'_>,
    prelude: &mut MaybeUninit<Text<'static>>,
) -> bool {
    let is_on = avr::is_on(&triple.to_str()) && crate::switches::is_enabled(dialect::NAME);
    give(is_on.then(|| dialect::prelude(&cpu.to_str()).leak().as_bytes().into()), prelude)
}

#[unsafe(no_mangle)]
extern "C" fn mi_dialect_attribute(
    name: Text<'_>,
    meaning: &mut MaybeUninit<Meaning>,
    detail: &mut Text<'static>,
) {
    let (found, text) = dialect::meaning(&name.to_str());
    meaning.write(found);
    *detail = text.as_bytes().into();
}

#[unsafe(no_mangle)]
extern "C" fn mi_dialect_calculate(
    function: Text<'_>,
    arguments: Slice<'_, f64>,
    result: &mut MaybeUninit<f64>,
) -> bool {
    give(avr::mathematics::calculate(&function.to_str(), arguments.get()), result)
}

#[unsafe(no_mangle)]
extern "C" fn mi_dialect_passing(argument: &Argument) -> Passing {
    convention::passing(*argument)
}

#[unsafe(no_mangle)]
extern "C" fn mi_dialect_sees_order(mentions: Slice<'_, Mention>, index: &mut MaybeUninit<usize>) -> bool {
    give(byte_order::first_seen(mentions.get()), index)
}
