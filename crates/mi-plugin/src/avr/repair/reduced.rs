//! On the ATtiny40, `history[190]` becomes an `lds`, which the reduced core only has for 0x40 to 0xbf.
//!
//! Constants lie beyond that on every such part, in mapped flash. The allocator reaches a symbol through a
//! pointer unless this pass has listed it.

use target_avr::{DIRECT_VARIABLES, Device};

use crate::bridge::ir::{Module, Value};

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    if !device.is_reduced() || device.has_wide_stack() {
        return;
    }
    let is_in_ram = |variable: &Value<'_>| {
        let section = variable.section();
        let is_usual = [".data", ".bss", ".noinit"].iter().any(|start| section.starts_with(start));
        !variable.is_read_only() && variable.ty().space() == Some(0) && (section.is_empty() || is_usual)
    };
    let names: Vec<String> = module.variables().into_iter().filter(is_in_ram).map(Value::name).collect();
    for function in module.definitions() {
        function.set_attribute(DIRECT_VARIABLES, &names.join(","));
    }
}
