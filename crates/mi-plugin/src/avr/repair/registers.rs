//! `register char command asm("r3");` outside functions, and `-ffixed-r3`: LLVM's back end for AVR has neither.

use std::collections::BTreeSet;

use target_avr::Device;

use crate::avr::notes;
use crate::bridge::ir::{Builder, Module};

/// The attribute that lists the registers which the code of a function leaves alone.
const FIXED: &str = "avr-fixed-registers";
/// The others hold arguments or pointers, or are changed by the routines of libgcc.
const AVAILABLE: std::ops::RangeInclusive<u32> = 2..=17;

fn number(name: &str) -> Option<u32> {
    name.trim_start_matches(['r', 'R']).parse().ok()
}

/// Makes each access a statement of assembly. Two bytes move at once where they can, since a handler may change them.
pub fn access(module: &mut Module<'_>, device: Device<'_>) {
    for call in [module.calls_of("llvm.read_register."), module.calls_of("llvm.write_register.")].concat() {
        let Some(first) = number(&call.operand(0).metadata_text()) else { continue };
        let (out, written) = (Builder::before(call), call.arguments().get(1).copied());
        let ty = written.map_or(call.ty(), |value| value.ty());
        let is_paired = device.has_movw() && first % 2 == 0 && ty.size() % 2 == 0;
        let (step, mnemonic) = if is_paired { (2, "movw") } else { (1, "mov") };
        let (piece, mut whole) = (module.int(8 * step), ty.number(0));
        for byte in (0..ty.size() as u32).step_by(step as usize) {
            let register = first + byte;
            if let Some(value) = written {
                let part = out.convert(out.lshr(value, 8 * byte), piece);
                out.assembly((&format!("{mnemonic} r{register}, $0"), "r", true), module.tuple(&[]), &[part]);
            } else {
                let part = out.assembly((&format!("{mnemonic} $0, r{register}"), "=r", true), piece, &[]);
                whole = out.or(out.shl(out.convert(part, ty), 8 * byte), whole);
            }
        }
        if written.is_some() { call.erase() } else { call.replace(whole) }
    }
}

/// Keeps every function out of the registers that any part of the module has set aside.
pub fn reserve(module: &mut Module<'_>, _: Device<'_>) {
    let mut fixed: BTreeSet<u32> = BTreeSet::new();
    for (name, bytes) in notes::read(module, "fixed") {
        match number(&name)
            .filter(|&first| AVAILABLE.contains(&first) && AVAILABLE.contains(&(first + bytes - 1)))
        {
            Some(first) => fixed.extend(first..first + bytes),
            None => {
                if let Some(function) = module.definitions().next() {
                    function.error(&format!("`{name}` cannot be set aside; only r2 to r17 can"));
                }
            }
        }
    }
    let list = fixed.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    for function in module.definitions().filter(|_| !fixed.is_empty()) {
        function.set_attribute(FIXED, &list);
    }
}
