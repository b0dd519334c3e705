//! `__attribute__((naked, section(".init3"))) void early(void) { MCUSR = 0; }`: clang refuses the statement.
//!
//! Such a function is compiled as a plain one, and becomes naked before the optimiser starts. So it is never
//! inlined, and its callers learn nothing from its body: its assembly may take the arguments and give the result.

use target_avr::Device;

use super::marks::NAKED_WITH_C;
use crate::bridge::ir::{Builder, Module, Value};

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    let marked = module.definitions().filter(|function| function.has_attribute(NAKED_WITH_C));
    let marked: Vec<String> = marked.map(Value::name).collect();
    for name in &marked {
        // Even at -O0 its variables must be in registers, as it has no frame.
        if let Some(function) = module.named_function(name) {
            function.remove_attribute("optnone");
        }
        module.run_passes_on(Some(name), "sroa");
    }
    for function in module.definitions() {
        if function.has_attribute(NAKED_WITH_C) {
            read_parameters(function, device);
            function.remove_attribute(NAKED_WITH_C);
            function.remove_attribute("alwaysinline");
            function.set_attribute("naked", "");
            function.set_attribute("noinline", "");
        }
        // `flatten` marks the calls, which would count for more than the function's own `noinline`.
        for call in function.calls().into_iter().filter(|_| function.has_attribute("naked")) {
            call.remove_attribute("alwaysinline");
        }
    }
}

/// LLVM gives a naked function no parameters, so those that it uses are taken from their registers.
fn read_parameters(function: Value<'_>, device: Device<'_>) {
    let out = Builder::before(function.entry().first());
    let (mut first, lowest) = (26, if device.is_reduced() { 20 } else { 8 });
    let (mut used, mut constraints): (Vec<Value<'_>>, Vec<String>) = Default::default();
    for parameter in function.parameters() {
        first -= parameter.ty().size().next_multiple_of(2) as i64;
        if parameter.is_unused() {
            continue;
        }
        if first < lowest || parameter.ty().parts().len() > 1 {
            return function
                .error("a naked function can read a struct, or a parameter on the stack, only in assembly");
        }
        used.push(parameter);
        constraints.push(format!("={{r{first}}}"));
    }
    if !used.is_empty() {
        let types: Vec<_> = used.iter().map(|parameter| parameter.ty()).collect();
        let all = out.assembly(("", &constraints.join(","), true), function.module().tuple(&types), &[]);
        for (index, parameter) in used.into_iter().enumerate() {
            parameter.replace_uses(out.part(all, index));
        }
    }
}
