//! Says which upper bytes are zero, so that they are neither computed nor compared.

use target_avr::Device;

use crate::bridge::ir::{Builder, Module, Opcode, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.definitions().filter(|own| !own.has_attribute("optnone")) {
        for (inst, bits) in function.ranges() {
            let (bits, width) = (bits.max(1).next_multiple_of(8), inst.ty().bits().unwrap_or(0));
            let is_counter = matches!(inst.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMAdd));
            if is_counter && bits < width && width <= 64 {
                mask(inst, bits);
            }
        }
        function.instructions().into_iter().for_each(|inst| _ = narrow_index(inst));
    }
}

/// Lets all that read `inst` read its low `bits` only.
fn mask(inst: Value<'_>, bits: u32) {
    let mask = inst.ty().number((1 << bits) - 1);
    let masked = Builder::after(inst).and(inst, mask);
    inst.replace_uses(masked);
    masked.set_operand(0, inst);
}

/// An index into a small array fits a byte, and its offset may too.
fn narrow_index(element: Value<'_>) -> Option<()> {
    let stride = element.stride().filter(|&own| own > 0 && element.operands().len() == 2)?;
    let (array, index) = (element.operand(0), element.operand(1));
    // Code that walks a section of several arrays counts on more than one.
    let size = array
        .certain_size()
        .filter(|&size| size / stride < 0x100 && size > stride && array.section().is_empty())?;
    let (out, byte) = (Builder::before(element), element.module().int(8));
    if stride > 1 && size < 0x100 {
        let offset = out.mul(out.convert(index, byte), byte.number(stride as i64));
        element.replace(out.offset(array, out.convert(offset, index.ty())));
    } else if stride > 1 || index.has_opcode(Opcode::LLVMSExt) {
        element.set_operand(1, out.and(index, index.ty().number(0xff)));
    }
    Some(())
}
