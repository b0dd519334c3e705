//! `volatile char port __attribute__((io(0x25)));` is the register at that address, and takes no RAM.

use target_avr::Device;

use crate::avr::notes;
use crate::bridge::ir::Module;

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for (name, address) in notes::read(module, "address") {
        let Some(variable) = module.variable(&name) else { continue };
        if !variable.is_declaration() && !variable.is_local() {
            module.append_assembly(&format!(".globl {name}\n{name} = {address}\n"));
        }
        variable.replace(variable.ty().address(address));
    }
}
