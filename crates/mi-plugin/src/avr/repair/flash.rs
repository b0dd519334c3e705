//! Data in `__flash`.
//!
//! - `*to = *from` with `const __flash struct s *from` becomes a `memcpy`, which reads RAM.
//! - `const __flash char *p = table;` stores half of the table's address, as if it were a function.

use target_avr::{Device, feature};

use super::sections::PROGRAM_MEMORY;
use crate::avr::loops::walk;
use crate::bridge::ir::{Builder, Module, Value};

/// The address space of functions and of `__flash`.
pub const FLASH: u32 = 1;
/// Up to so many bytes are copied without a loop.
const MOST_UNROLLED: u64 = 4;

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    for copy in ["llvm.memcpy.", "llvm.memmove."].into_iter().flat_map(|name| module.calls_of(name)) {
        match [0, 1].map(|index| copy.operand(index).ty().space() != Some(0)) {
            [true, _] => copy.error("program memory cannot be written"),
            [_, true] if !device.0.has(feature::LPM) => copy.error("this CPU cannot read `__flash`"),
            [_, true] => copy_bytes(copy, copy.operand(1)),
            _ => continue,
        }
        copy.erase();
    }
    for variable in module.variables().into_iter().filter(|variable| variable.ty().space() == Some(FLASH)) {
        if variable.section().is_empty() && !variable.is_declaration() {
            variable.set_section(PROGRAM_MEMORY);
        }
        if is_in_data(variable) {
            variable.move_to_space(0);
        }
    }
}

/// Whether a variable's initial value has `constant` in it.
pub fn is_in_data(constant: Value<'_>) -> bool {
    constant
        .users()
        .into_iter()
        .any(|user| user.is_variable() || user.is_constant() && !user.is_function() && is_in_data(user))
}

/// Does before `copy` what it does, from the address `from`.
pub fn copy_bytes<'m>(copy: Value<'m>, from: Value<'m>) {
    let (out, module) = (Builder::before(copy), copy.module());
    let (byte, word) = (module.int(8), module.int(16));
    let (to, count) = (copy.operand(0), out.convert(copy.operand(2), word));
    let is_volatile = copy.operand(3).number() != Some(0);
    let each = |out: &Builder<'m>, pointers: &[Value<'m>], offset: u64| {
        let [to, from] = [0, 1].map(|index| out.offset(pointers[index], word.number(offset as i64)));
        out.store(out.load(byte, from), to).volatile_if(is_volatile);
    };
    match count.unsigned() {
        Some(count @ ..=MOST_UNROLLED) => {
            for offset in 0..count {
                each(&out, &[to, from], offset);
            }
        }
        _ => _ = walk(copy, &[to, from], count, 1, each),
    }
}
