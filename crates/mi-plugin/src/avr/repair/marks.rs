//! `__attribute__((OS_main)) int main(void)`: clang has no way to hand such an attribute to the back end.
//!
//! The dialect turns it into an annotation, and this into an attribute of the function.

use target_avr::Device;

use crate::bridge::ir::{Module, Value};

/// Marks a naked function with C statements, until [`naked`](super::naked) takes it up.
pub const NAKED_WITH_C: &str = "avr-naked";

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let annotations = module.variable("llvm.global.annotations").and_then(Value::initializer);
    for entry in annotations.into_iter().flat_map(Value::operands) {
        let (function, text) = (entry.operand(0), entry.operand(1).initializer().and_then(Value::string));
        let function = function.operands().next().filter(|_| !function.is_function()).unwrap_or(function);
        match text.as_deref().filter(|_| function.is_function()) {
            Some(name @ ("OS_main" | "OS_task")) => function.set_attribute(name, ""),
            Some("naked") if !function.has_attribute("naked") => {
                function.set_attribute(NAKED_WITH_C, "");
                function.set_attribute("noinline", "");
            }
            _ => {}
        }
    }
    for handler in
        module.definitions().filter(|own| own.has_attribute("signal") || own.has_attribute("interrupt"))
    {
        let name = handler.name();
        if !name.contains("__vector") {
            handler.warning(&format!(
                "`{name}` appears to be a misspelled interrupt handler: no vector has that name"
            ));
        }
    }
}
