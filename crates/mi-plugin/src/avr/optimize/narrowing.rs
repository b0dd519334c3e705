//! Says which upper bytes are zero, so that they are neither computed nor compared.

use hashbrown::{HashMap, HashSet};
use target_avr::Device;

use crate::avr::loops::loops;
use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Block, Builder, Evolution, Module, Type, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        let (counters, indices) = bounds_in_loops(function);
        for (inst, bits) in counters {
            mask(inst, bits);
        }
        for inst in function.instructions() {
            narrow_index(inst, indices.get(&inst).copied());
        }
    }
}

/// The phis, sums and products in loops whose upper bytes are zero, each with the bits of its other bytes.
/// Also the largest index of each element there.
fn bounds_in_loops(function: Value<'_>) -> (Vec<(Value<'_>, u32)>, HashMap<Value<'_>, u64>) {
    let (all, mut counters, mut indices) = (loops(function), Vec::new(), HashMap::new());
    let Some(evolution) = all.first().map(|_| Evolution::of(function)) else { return (counters, indices) };
    let blocks = function.blocks().into_iter().filter(|&block| all.iter().any(|other| other.contains(block)));
    // LLVM's analysis is slow, and finds no bound for most of what comes from memory.
    let mut unbounded: HashSet<Value<'_>> = HashSet::new();
    for inst in blocks.flat_map(Block::instructions) {
        let spreads =
            matches!(inst.opcode(), Some(LLVMPHI | LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMXor | LLVMOr));
        let is_loaded = |input: Value<'_>| input.has_opcode(LLVMLoad);
        if spreads && inst.operands().any(|input| is_loaded(input) || unbounded.contains(&input)) {
            unbounded.insert(inst);
        } else if inst.stride().is_some() && inst.operand(1).ty().bits() == Some(16) {
            indices.insert(inst, evolution.maximum(inst.operand(1)));
        } else if let Some(LLVMPHI | LLVMAdd | LLVMShl | LLVMMul) = inst.opcode()
            && let Some(width @ 9..=64) = inst.ty().bits()
            && let bits = (evolution.maximum(inst).max(1).ilog2() + 1).next_multiple_of(8)
            && bits < width
        {
            counters.push((inst, bits));
        }
    }
    (counters, indices)
}

/// Lets all that read `inst` read its low `bits` only.
fn mask(inst: Value<'_>, bits: u32) {
    let mask = inst.ty().number((1 << bits) - 1);
    let masked = Builder::after(inst).and(inst, mask);
    inst.replace_uses(masked);
    masked.set_operand(0, inst);
}

/// An index that is at most `largest`, or that is one into a small array, fits a byte. Its offset may too.
fn narrow_index(element: Value<'_>, largest: Option<u64>) -> Option<()> {
    let stride = element.stride().filter(|&bytes| bytes > 0 && !element.operand(1).is_constant())?;
    let (array, index) = (element.operand(0), element.operand(1));
    let is_single = |_: &u64| array.opcode().is_none() || array.operand(0).unsigned() == Some(1);
    // Code that walks a section of several arrays counts on more than one.
    let size = (array.certain_size().or(array.allocated_type().map(Type::size)))
        .filter(|&size| element.is_in_bounds() && size > stride && array.section().is_empty())
        .filter(is_single);
    let last =
        size.map(|size| size / stride).into_iter().chain(largest).min().filter(|&last| last < 0x100)?;
    let (out, byte) = (Builder::before(element), element.module().int(8));
    if stride > 1 && last * stride < 0x100 {
        let offset = out.mul(out.convert(index, byte), byte.number(stride as i64));
        element.replace(out.offset(array, out.convert(offset, index.ty())));
    } else if stride > 1 || index.has_opcode(LLVMSExt) {
        element.set_operand(1, out.and(index, index.ty().number(0xff)));
    }
    Some(())
}
