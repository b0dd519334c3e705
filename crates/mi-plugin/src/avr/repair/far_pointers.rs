//! `__flashx` and `__memx`: pointers of 24 bits, which reach all of the flash. With bit 23, one of `__memx` reaches RAM.
//!
//! LLVM optimises them like any others, and selects them as numbers of 32 bits whose top byte is zero. What it cannot
//! do is written here: to read through one, to add to one, to compare or convert one, and to keep one in three bytes.

use target_avr::{Device, port};

use super::flash::FLASH;
use crate::bridge::ir::{Builder, Module, Opcode, Type, Value};

/// The address spaces, as in `builtins.h` and `bridge/avr/far_pointers.h`.
const FLASHX: u32 = 24;
const MEMX: u32 = 25;
const BITS: u32 = 24;
/// The third byte of an address in RAM.
const RAM: i64 = 0x80;
/// The linker puts this after the code, so that it takes none of the first 64 KiB from `PROGMEM`.
const SECTION: &str = ".progmemx.data";

fn is_far(ty: Type<'_>) -> bool {
    matches!(ty.space(), Some(FLASHX | MEMX))
}

/// Puts the variables in flash, and has the linker fill in the far addresses that initial values hold.
pub fn place(module: &mut Module<'_>, _: Device<'_>) {
    for variable in module.variables().into_iter().filter(|variable| is_far(variable.ty())) {
        if variable.section().is_empty() && !variable.is_declaration() {
            variable.set_section(&format!("{SECTION}.{}", variable.name()));
        }
        variable.move_to_space(0);
    }
    module.settle();
    for variable in module.variables().into_iter().filter(|variable| !variable.name().starts_with("llvm.")) {
        if let Some(value) = variable.initializer().and_then(|value| relocate(variable, 0, value)) {
            variable.set_initializer(value);
        }
    }
}

/// The part `value` of `variable` without its far addresses, if it has any. Each becomes a word and a relocated byte.
fn relocate<'m>(variable: Value<'m>, offset: u64, value: Value<'m>) -> Option<Value<'m>> {
    let (module, size, pointer) =
        (value.module(), value.ty().size(), value.converted_pointer().unwrap_or(value));
    if is_far(pointer.ty()) {
        let (target, addend) = Some(pointer.base_and_offset()).filter(|(target, _)| target.is_variable())?;
        let mut parts = vec![target.address_plus(addend, module.int(8 * size.min(2) as u32))];
        if size > 2 {
            let (place, target) = (symbol(variable), symbol(target));
            module.append_assembly(&format!(
                ".reloc {place}+{}, R_AVR_8_HLO8, {target}{addend:+}\n",
                offset + 2
            ));
            parts.extend((2..size).map(|_| module.int(8).number(0)));
        }
        return Some(module.record(&parts));
    }
    value.elements().next().filter(|_| value.operands().len() > 0)?;
    let (mut parts, mut offset, mut has_changed) = (Vec::new(), offset, false);
    for part in value.elements() {
        let relocated = relocate(variable, offset, part);
        has_changed |= relocated.is_some();
        parts.push(relocated.unwrap_or(part));
        offset += part.ty().size();
    }
    has_changed.then(|| module.record(&parts))
}

/// The name by which the module's assembly can rely on `variable`.
fn symbol(variable: Value<'_>) -> String {
    if variable.is_local() {
        // A private one would get a prefix.
        variable.make_local();
    }
    variable.keep();
    variable.name().trim_start_matches('\x01').to_owned()
}

pub fn lower(module: &mut Module<'_>, device: Device<'_>) {
    let is_user = |inst: &Value<'_>| is_far(inst.ty()) || inst.operands().any(has_far_part);
    if !module.instructions().any(|inst| is_user(&inst)) {
        return;
    }
    for inst in module.instructions().filter(is_user).collect::<Vec<_>>() {
        for expression in inst.operands().flat_map(far_expressions).collect::<Vec<_>>() {
            expression.instruction_users();
        }
    }
    let (users, number) = (module.instructions().filter(is_user).collect::<Vec<_>>(), module.int(BITS));
    for inst in users {
        let out = Builder::before(inst);
        match inst.opcode() {
            Some(Opcode::LLVMAddrSpaceCast) => {
                inst.replace(out.convert(address(&out, inst.operand(0), inst.ty()), inst.ty()));
            }
            Some(Opcode::LLVMGetElementPtr) if is_far(inst.ty()) => {
                let offset = inst.write_offset();
                inst.replace(out.convert(out.add(out.convert(inst.operand(0), number), offset), inst.ty()));
            }
            Some(Opcode::LLVMLoad) if is_far(inst.operand(0).ty()) => inst.replace(read(&out, inst, device)),
            Some(Opcode::LLVMLoad) if is_far(inst.ty()) => {
                let loaded = out.load(number, inst.operand(0)).volatile_if(inst.is_volatile());
                inst.replace(out.convert(loaded, inst.ty()));
            }
            Some(Opcode::LLVMStore) if is_far(inst.operand(1).ty()) => {
                inst.error("program memory cannot be written");
                inst.erase();
            }
            Some(Opcode::LLVMStore) if is_far(inst.operand(0).ty()) => {
                out.store(out.convert(inst.operand(0), number), inst.operand(1))
                    .volatile_if(inst.is_volatile());
                inst.erase();
            }
            Some(Opcode::LLVMICmp) => {
                let [left, right] = [0, 1].map(|index| out.convert(inst.operand(index), number));
                inst.replace(out.compare(inst.predicate().expect("a comparison"), left, right));
            }
            Some(Opcode::LLVMIntToPtr) if inst.operand(0).ty() != number => {
                inst.replace(out.convert(inst.operand(0), inst.ty()));
            }
            // avr-gcc's functions leave anything in the fourth register.
            Some(Opcode::LLVMCall) if is_far(inst.ty()) => {
                let out = Builder::after(inst);
                let bits = out.convert(inst, number);
                inst.replace_uses(out.convert(bits, inst.ty()));
                bits.set_operand(0, inst);
            }
            _ => {}
        }
    }
}

/// Whether `value` is a far pointer, or a constant that is made of one.
fn has_far_part(value: Value<'_>) -> bool {
    is_far(value.ty()) || is_expression(value) && value.operands().any(has_far_part)
}

fn is_expression(value: Value<'_>) -> bool {
    value.is_constant() && !value.is_variable() && !value.is_function() && !value.is_alias()
}

/// The conversions of far pointers, and the sums with them, within a constant.
fn far_expressions(value: Value<'_>) -> Vec<Value<'_>> {
    if !is_expression(value) {
        return Vec::new();
    }
    let mut found: Vec<Value<'_>> = value.operands().flat_map(far_expressions).collect();
    if matches!(value.operation(), Some(Opcode::LLVMAddrSpaceCast | Opcode::LLVMGetElementPtr))
        && has_far_part(value)
    {
        found.push(value);
    }
    found
}

/// The 24 bits of `pointer`, on its way to the type `to`.
fn address<'m>(out: &Builder<'m>, pointer: Value<'m>, to: Type<'m>) -> Value<'m> {
    let (module, object) = (out.module, pointer.underlying_object());
    let (byte, word, number) = (module.int(8), module.int(16), module.int(BITS));
    let bank = match pointer.ty().space() {
        _ if is_far(pointer.ty()) => 0,
        // Only the linker knows where a variable lies. It puts RAM at 0x800000 too.
        _ if object.is_variable() => {
            let text = "ldi $0, lo8($3)\nldi $1, hi8($3)\nldi $2, hh8($3)";
            let bytes = out.assembly((text, "=d,=d,=d,i", false), module.tuple(&[byte; 3]), &[object]);
            let offset = out.sub(out.convert(pointer, word), out.convert(object, word));
            let add_byte = |sum: Value<'m>, index: u32| {
                out.add(sum, out.shl(out.convert(out.part(bytes, index as usize), number), 8 * index))
            };
            return (0..3).fold(out.convert_signed(offset, number), add_byte);
        }
        Some(space @ FLASH..) => i64::from(space - FLASH),
        _ if to.space() == Some(MEMX) => RAM,
        _ => 0,
    };
    out.or(out.convert(pointer, number), number.number(bank << 16))
}

/// Does what `load` does, a byte at a time.
fn read<'m>(out: &Builder<'m>, load: Value<'m>, device: Device<'_>) -> Value<'m> {
    let (module, pointer, size) = (out.module, load.operand(0), load.ty().size() as u32);
    if !device.reads_flash(false) {
        load.error("this CPU cannot read `__flashx` or `__memx`");
        return load.ty().poison();
    }
    let (is_extended, reaches_ram) = (device.reads_flash(true), pointer.ty().space() == Some(MEMX));
    let (mnemonic, bank) = (if is_extended { "elpm" } else { "lpm" }, port::RAMPZ);
    let lines = [
        // The bit that marks RAM is a reserved one of RAMPZ.
        (is_extended && reaches_ram, "sbrc $2, 7\nrjmp 1f".to_owned()),
        (is_extended, format!("out {bank}, $2")),
        (device.reads_flash_anywhere(is_extended), format!("{mnemonic} $0, Z")),
        (!device.reads_flash_anywhere(is_extended), format!("{mnemonic}\nmov $0, __tmp_reg__")),
        (device.has_rampd(), format!("out {bank}, __zero_reg__")),
        (reaches_ram, "1: sbrc $2, 7\nld $0, Z".to_owned()),
    ];
    let text = lines.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, line)| line);
    let text = text.collect::<Vec<_>>().join("\n");
    let is_ordered = reaches_ram || load.is_volatile();
    let statement = (&*text, if is_ordered { "=&r,z,r,~{memory}" } else { "=&r,z,r" }, is_ordered);
    let (byte, whole, start) = (module.int(8), module.int(8 * size), out.convert(pointer, module.int(BITS)));
    let mut value = whole.number(0);
    for index in 0..size {
        let at = out.add(start, start.ty().number(index.into()));
        let halves = [out.convert(at, module.int(16)), out.convert(out.lshr(at, 16), byte)];
        value = out.or(out.shl(out.convert(out.assembly(statement, byte, &halves), whole), 8 * index), value);
    }
    out.convert(value, load.ty())
}
