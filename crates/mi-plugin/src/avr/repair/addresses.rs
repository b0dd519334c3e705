//! `volatile char port __attribute__((io(0x25)));` is the register at that address, and takes no RAM.
//!
//! With `extern` and `io_low`, only the linker knows the address, but `sbi` and `cbi` are known to reach it.

use target_avr::Device;

use crate::avr::notes;
use crate::bridge::ir::Module;

/// The attribute of a variable that `sbi` and `cbi` reach.
pub const LOW_REGISTER: &str = "avr-io-low";

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for variable in notes::read(module, "io_low").iter().filter_map(|(name, _)| module.variable(name)) {
        variable.set_attribute(LOW_REGISTER, "1");
    }
    for (name, address) in notes::read(module, "address") {
        let Some(variable) = module.variable(&name) else { continue };
        if !variable.is_declaration() && !variable.is_local() {
            module.append_assembly(&format!(".globl {name}\n{name} = {address}\n"));
        }
        variable.replace(variable.ty().address(address));
    }
}
