//! Moves the constants that LLVM makes up out of RAM: the tables of a `switch` or a CRC, and what a local array
//! starts with.

use target_avr::{Device, feature};

use super::program::is_known;
use crate::avr::repair::flash::{FLASH, copy_bytes};
use crate::bridge::ir::{Builder, Module, Opcode, Value};

/// A copy of up to so many constant bytes becomes instructions, and needs no table.
const MOST_IMMEDIATES: u64 = 8;

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    // `lpm` reaches 64 KiB, and the boot loader of a larger part lies beyond that.
    if !device.0.has(feature::LPMX) || device.0.has(feature::ELPM) && !is_known("text-at-zero") {
        return;
    }
    for table in module.variables().into_iter().filter(|&own| is_made_up(own)) {
        table.instruction_users();
        // Code in a section of its own may be a boot loader, which runs while the rest of flash is rewritten.
        let is_ordinary = |reader: &Value<'_>| reader.block().function().section().is_empty();
        let Some(readers) = only_readers(table).filter(|all| all.iter().all(is_ordinary)) else { continue };
        // The linker puts these sections before the program's own data, which may be large.
        table.set_section(&format!(".progmem.gcc.{}", table.name()));
        for reader in readers {
            let out = Builder::before(reader);
            if reader.has_opcode(Opcode::LLVMLoad) {
                reader.replace(out.load(reader.ty(), out.in_space(reader.operand(0), FLASH)));
            } else {
                copy_bytes(reader, out.in_space(reader.operand(1), FLASH));
                reader.erase();
            }
        }
    }
}

fn is_made_up(variable: Value<'_>) -> bool {
    let name = variable.name();
    let is_initialiser = name.starts_with("__const.") && variable.certain_size() > Some(MOST_IMMEDIATES);
    (name.starts_with("switch.table.") || name.starts_with(".crctable") || is_initialiser)
        && variable.is_local()
        && variable.is_read_only()
        && variable.section().is_empty()
        && variable.ty().space() == Some(0)
}

/// The loads and copies through `address` and through those that are made from it, if they have no other use.
fn only_readers(address: Value<'_>) -> Option<Vec<Value<'_>>> {
    let copies = |call: Value<'_>| {
        call.callee().is_some_and(|own| own.name().starts_with("llvm.memcpy.")) && call.operand(0) != address
    };
    let readers = address.users().into_iter().map(|user| match user.opcode() {
        Some(Opcode::LLVMLoad) => Some(vec![user]),
        Some(Opcode::LLVMCall) if copies(user) => Some(vec![user]),
        Some(Opcode::LLVMGetElementPtr) => only_readers(user),
        // An expression that has become instructions is left without users.
        None if !user.is_variable() && !user.is_alias() => only_readers(user),
        _ => None,
    });
    Some(readers.collect::<Option<Vec<_>>>()?.concat())
}
