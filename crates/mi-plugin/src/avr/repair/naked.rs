//! `__attribute__((naked, section(".init3"))) void early(void) { MCUSR = 0; }`: clang refuses the statement.
//!
//! Such a function is optimised as a plain one, and only then loses its prologue and its `ret`.

use target_avr::Device;

use super::marks::NAKED_WITH_C;
use crate::bridge::ir::{Module, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let is_marked = |function: &Value<'_>| function.has_attribute(NAKED_WITH_C);
    if !module.definitions().any(|function| is_marked(&function)) {
        return;
    }
    // Even at -O0 its variables must be in registers, as it has no frame.
    module.definitions().filter(is_marked).for_each(|function| function.remove_attribute("optnone"));
    module.run_passes("mem2reg");
    for function in module.definitions().filter(is_marked) {
        if function.parameters().into_iter().any(|parameter| !parameter.users().is_empty()) {
            function.error("a naked function can read its parameters only in assembly, from their registers");
        } else {
            function.set_attribute("naked", "");
        }
    }
}
