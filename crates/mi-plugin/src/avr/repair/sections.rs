//! `int boots __attribute__((section(".noinit")));` takes bytes in the object, and so a record in the hex file.
//!
//! Also gives each variable in program memory a section of its own, so that the linker can drop it.

use std::collections::BTreeSet;

use target_avr::Device;

use crate::bridge::ir::Module;

/// Where `progmem` and `__flash` put a variable.
pub const PROGRAM_MEMORY: &str = ".progmem.data";

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let mut empty: BTreeSet<String> = BTreeSet::new();
    for variable in module.variables().into_iter().filter(|own| !own.is_declaration()) {
        let section = variable.section();
        if section == PROGRAM_MEMORY {
            variable.set_section(&format!("{section}.{}", variable.name()));
        } else if section == ".noinit" || section.starts_with(".noinit.") {
            empty.insert(section);
        }
    }
    // The first mention of a section decides its type.
    empty.iter().for_each(|name| {
        module.append_assembly(&format!(".pushsection {name:?},\"aw\",@nobits\n.popsection\n"))
    });
}
