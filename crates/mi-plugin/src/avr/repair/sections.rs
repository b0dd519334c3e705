//! `int boots __attribute__((section(".noinit")));` takes bytes in the object, and so a record in the hex file.
//!
//! Also gives each variable in program memory a section of its own, so that the linker can drop it.

use std::collections::BTreeSet;

use target_avr::Device;

use crate::bridge::ir::Module;

/// Where `progmem` and `__flash` put a variable.
pub const PROGRAM_MEMORY: &str = ".progmem.data";

/// Where the reduced core sees its flash among the data.
const MAPPED_FLASH: i64 = 0x4000;

/// `section(".buffers,\"aw\",@nobits;")` gives a section its type, since avr-gcc prints the text as it is.
pub fn split_flags(module: &mut Module<'_>, _: Device<'_>) {
    for global in module.variables().into_iter().chain(module.definitions()) {
        if let Some((name, flags)) = global.section().split_once(',') {
            global.set_section(name.trim());
            if flags.contains("nobits") {
                declare_empty(module, name.trim());
            }
        }
    }
}

/// Says that a section takes no bytes in the object. Its first mention decides that.
fn declare_empty(module: &Module<'_>, name: &str) {
    module.append_assembly(&format!(".pushsection {name:?},\"aw\",@nobits\n.popsection\n"));
}

/// Keeps the optimiser from taking a variable in `.noinit`, or in any section of the user's, for its initial value.
pub fn distrust(module: &mut Module<'_>, _: Device<'_>) {
    for variable in module.variables() {
        let section = variable.section();
        let is_loaded = section.is_empty()
            || [".data", ".bss", ".progmem", "llvm."].iter().any(|start| section.starts_with(start));
        if !is_loaded && !variable.is_declaration() && !variable.is_read_only() {
            variable.forget_initial_value();
        }
    }
}

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    for variable in module.variables().into_iter().filter(|_| device.is_reduced()) {
        if variable.section().starts_with(PROGRAM_MEMORY) && variable.ty().space() == Some(0) {
            variable.offset_uses(MAPPED_FLASH);
        }
    }
    let mut empty: BTreeSet<String> = BTreeSet::new();
    for variable in module.variables().into_iter().filter(|variable| !variable.is_declaration()) {
        let section = variable.section();
        if section == PROGRAM_MEMORY {
            variable.set_section(&format!("{section}.{}", variable.name()));
        } else if section == ".noinit" || section.starts_with(".noinit.") {
            empty.insert(section);
        }
    }
    for name in &empty {
        declare_empty(module, name);
    }
}
