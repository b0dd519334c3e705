//! `__attribute__((OS_main)) int main(void)`: clang has no way to hand such an attribute to the back end.
//!
//! The dialect turns it into an annotation, and this into an attribute of the function or the variable.

use target_avr::Device;

use super::order;
use crate::avr::facts::is_known;
use crate::bridge::ir::{Module, Value};

/// Marks a naked function with C statements, until [`naked`](super::naked) takes it up.
pub const NAKED_WITH_C: &str = "avr-naked";

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    // At mi-cc's link, each file has had its turn.
    if is_known("linked") {
        return;
    }
    let annotations = module.variable("llvm.global.annotations");
    let mut numbered: Vec<Value<'_>> = Vec::new();
    let mut has_others = false;
    for entry in annotations.and_then(Value::initializer).into_iter().flat_map(Value::operands) {
        let (global, text) =
            (entry.operand(0).underlying_object(), entry.operand(1).initializer().and_then(Value::string));
        let text = text.unwrap_or_default();
        match text.split_once('=').unwrap_or((&text, "")) {
            (name @ ("OS_main" | "OS_task"), _) if global.is_function() => global.set_attribute(name, ""),
            ("naked", _) if !global.has_attribute("naked") => global.set_attribute(NAKED_WITH_C, ""),
            ("noblock", _) if global.is_function() => {
                global.remove_attribute("signal");
                global.set_attribute("interrupt", "");
            }
            ("vector", number) if global.is_function() => {
                let name = format!("__vector_{number}");
                if global.name() != name && !module.aliases().iter().any(|alias| alias.name() == name) {
                    global.add_alias(&name);
                }
                numbered.push(global);
            }
            ("order", number) if global.is_variable() => global.set_attribute(order::NUMBER, number),
            ("no_reorder", _) if global.is_variable() => global.set_attribute(order::KEPT, "1"),
            ("naked" | "no_reorder" | "address", _) => {}
            _ => has_others = true,
        }
    }
    // The list would keep all that it names from being dropped.
    if let Some(list) = annotations.filter(|_| !has_others) {
        list.erase();
    }
    for handler in module
        .definitions()
        .filter(|function| function.has_attribute("signal") || function.has_attribute("interrupt"))
    {
        let name = handler.name();
        if !name.contains("__vector") && !numbered.contains(&handler) {
            handler.warning(&format!(
                "`{name}` appears to be a misspelled interrupt handler: no vector has that name"
            ));
        }
    }
}
