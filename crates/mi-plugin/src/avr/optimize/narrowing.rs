//! Says which upper bytes are zero, so that they are neither computed nor compared.

use target_avr::Device;

use crate::avr::loops::loops;
use crate::bridge::ir::{Block, Builder, Evolution, Module, Opcode, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.definitions().filter(|function| !function.has_attribute("optnone")) {
        for (inst, bits) in narrow_counters(function) {
            mask(inst, bits);
        }
        for inst in function.instructions() {
            narrow_index(inst);
        }
    }
}

/// The phis and sums in loops whose upper bytes are zero, each with the bits of its other bytes.
fn narrow_counters(function: Value<'_>) -> Vec<(Value<'_>, u32)> {
    let all = loops(function);
    let Some(evolution) = all.first().map(|_| Evolution::of(function)) else { return Vec::new() };
    let blocks = function.blocks().into_iter().filter(|&block| all.iter().any(|other| other.contains(block)));
    let counters = blocks
        .flat_map(Block::instructions)
        .filter(|inst| matches!(inst.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMAdd)));
    let narrow = counters.filter_map(|inst| {
        let width = inst.ty().bits().filter(|&bits| bits <= 64)?;
        Some((inst, (evolution.maximum(inst).max(1).ilog2() + 1).next_multiple_of(8)))
            .filter(|&(_, bits)| bits < width)
    });
    narrow.collect()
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
    let stride = element.stride().filter(|&bytes| bytes > 0 && element.is_in_bounds())?;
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
