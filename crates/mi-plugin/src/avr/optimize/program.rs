//! What can be done when the module is the whole program, as at mi-cc's link.

use target_avr::Device;

use super::virtuals::{VIRTUAL_LOAD, devirtualise};
use super::{constants, fields, results};
use crate::avr::facts::is_known;
use crate::avr::repair::constructors::take;
use crate::avr::repair::flash::FLASH;
use crate::bridge::ir::{Builder, Module, Opcode, Value};

/// Drops the virtual functions that nothing calls, and makes the other virtual calls plain ones.
pub fn open(module: &mut Module<'_>, device: Device<'_>) {
    if is_known("one-file") {
        hide(module);
    }
    if !is_known("linked") {
        return;
    }
    // A table of a class with virtual bases has offsets too, which plain loads read.
    let has_virtual_bases = module.variables().iter().any(|variable| variable.name().starts_with("_ZTT"));
    if is_known("all-classes") {
        devirtualise(module);
    }
    let is_in_flash =
        is_known("all-classes") && !has_virtual_bases && constants::move_virtual_tables(module, device);
    for call in module.calls_of(VIRTUAL_LOAD) {
        let out = Builder::before(call);
        let slot = out.offset(call.operand(0), out.convert(call.operand(1), module.int(16)));
        let slot = if is_in_flash { out.in_space(slot, FLASH) } else { slot };
        let parts = call.ty().parts();
        call.replace(out.tuple(call.ty(), &[out.load(parts[0], slot), parts[1].number(1)]));
    }
    for call in ["llvm.type.test", "llvm.public.type.test"].into_iter().flat_map(|name| module.calls_of(name))
    {
        call.replace(call.ty().number(1));
    }
    module.clear_flag("Virtual Function Elim");
    // The start-up code needs none of its registers back.
    if let Some(main) = entry(module) {
        main.set_attribute("OS_task", "");
    }
}

/// The arrays of what is marked as used.
fn lists_of_used<'m>(module: &'m Module<'_>) -> impl Iterator<Item = Value<'m>> {
    ["llvm.used", "llvm.compiler.used"].into_iter().filter_map(|name| module.variable(name)?.initializer())
}

/// `-fwhole-program` promises that other files need only `main`, and what is marked as used.
fn hide(module: &Module<'_>) {
    let used: Vec<Value<'_>> =
        lists_of_used(module).flat_map(Value::operands).map(Value::underlying_object).collect();
    for global in module.functions().into_iter().chain(module.variables()) {
        let name = global.name();
        if !global.is_declaration() && name != "main" && !name.starts_with("llvm.") && !used.contains(&global)
        {
            global.make_local();
        }
    }
}

/// Once the optimiser has worked out what constructors it can, makes `main` call the others.
pub fn close(module: &mut Module<'_>, _: Device<'_>) {
    if !is_known("linked") {
        return;
    }
    let is_alone = is_known("all-constructors")
        && !module.definitions().any(|function| function.section().starts_with(".init"))
        && !module.assembly().contains(".init");
    if let Some(main) = entry(module).filter(|_| is_alone) {
        // Interrupts are off, so the prologue need not turn them off.
        main.set_attribute("OS_main", "");
        let first = main.entry().instructions().into_iter().find(|inst| inst.allocated_type().is_none());
        for constructor in take(module, "ctors") {
            if let Some(first) = first {
                Builder::before(first).call_function(constructor);
            }
        }
    }
    // What was worked out may be constant now, which frees more.
    const TIDY: &str = "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg)";
    module.run_passes(&format!(
        "globalopt,ipsccp,deadargelim,{TIDY},cgscc(inline,argpromotion),globalopt,globaldce"
    ));
    if results::drop_unread(module) {
        module.run_passes(&format!(
            "function(adce,loop(loop-deletion)),deadargelim,{TIDY},cgscc(inline),globaldce"
        ));
    }
    if entry(module).filter(|_| is_alone).is_some_and(|main| fields::fold(module, main)) {
        module.run_passes(&format!("{TIDY},globalopt,globaldce"));
    }
}

/// `main`, if only the start-up code calls it.
fn entry<'m>(module: &'m Module<'_>) -> Option<Value<'m>> {
    let lists: Vec<Value<'m>> = lists_of_used(module).collect();
    let is_listed = |user: Value<'m>| {
        lists.contains(&user)
            || user.operation() == Some(Opcode::LLVMAddrSpaceCast)
                && user.users().iter().all(|list| lists.contains(list))
    };
    module
        .definitions()
        .find(|function| function.name() == "main" && function.users().into_iter().all(is_listed))
}

/// Marks the functions whose callers are all in sight, and may thus agree on a convention of their own.
pub fn mark_private(module: &mut Module<'_>, _: Device<'_>) {
    let is_plain = |call: &Value<'_>| call.has_opcode(Opcode::LLVMCall);
    for function in module
        .definitions()
        .filter(|function| function.is_local() && !module.assembly().contains(&function.name()))
    {
        if function.calls().into_iter().filter(is_plain).count() == function.users().len() {
            function.set_attribute(target_avr::PRIVATE, "");
        }
    }
}

/// Marks all functions of a program that has no handler and never enables interrupts. They move the stack unguarded.
pub fn mark_uninterrupted(module: &mut Module<'_>, _: Device<'_>) {
    let is_handler =
        |function: Value<'_>| function.has_attribute("signal") || function.has_attribute("interrupt");
    let enables = |inst: Value<'_>| {
        inst.callee().and_then(Value::assembly).is_some_and(|(text, ..)| text.to_lowercase().contains("sei"))
    };
    if is_known("no-handlers") && !module.definitions().any(is_handler) && !module.instructions().any(enables)
    {
        for function in module.definitions() {
            function.set_attribute("avr-interrupts", "0");
        }
    }
}
