//! `RTC32.CNT = x` writes the bytes in the order 2, 3, 0, 1, though the write of the last starts the transfer.
//!
//! avr-gcc reads every byte of a volatile value from the lowest up. It writes them in that order too, except
//! for a word on the classic cores, whose registers latch the high byte. So each such access becomes accesses
//! of single bytes, which LLVM keeps in their order. A read of a fixed address becomes reads of words, as those are in
//! order too, and quicker for LLVM to select.

use target_avr::Device;

use crate::avr::loops::walk;
use crate::bridge::ir::{Builder, Module, Opcode, Value};

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    for access in module.instructions() {
        if !access.is_volatile() || access.is_atomic() {
            continue;
        }
        let is_store = access.has_opcode(Opcode::LLVMStore);
        let (pointer, ty) = if is_store {
            (access.operand(1), access.operand(0).ty())
        } else {
            (access.operand(0), access.ty())
        };
        let is_scalar = ty.bits().is_some() || ty.space().is_some() || ty.is_float() || ty.is_double();
        let bytes = ty.bits().map_or(ty.size() as u32, |bits| bits.div_ceil(8));
        // A word at a fixed address is in order. Through a pointer it follows the direction of a loop.
        let is_fixed = pointer.is_constant() || pointer.allocated_type().is_some();
        let is_in_order = bytes < 2 || bytes == 2 && is_fixed;
        if !is_scalar || is_in_order || pointer.ty().space() != Some(0) {
            continue;
        }
        if is_store {
            store_bytes(access, bytes, bytes == 2 && !device.writes_low_byte_first());
        } else {
            load_pieces(access, bytes, if is_fixed && bytes % 2 == 0 { 2 } else { 1 });
        }
    }
}

/// A volatile struct of more than a word is copied from its first byte to its last. LLVM would choose the pieces and their order.
pub fn copy_in_order(module: &mut Module<'_>, _: Device<'_>) {
    for copy in module.calls_of("llvm.memcpy.p0.p0") {
        let (target, source, count) = (copy.operand(0), copy.operand(1), copy.operand(2));
        let Some(bytes @ 3..) = count.unsigned().filter(|_| !copy.operand(3).is_null()) else { continue };
        if bytes <= 8 {
            copy_as(&Builder::before(copy), target, source, 8 * bytes as u32);
        } else {
            walk(copy, &[target, source], count, 1, |out, pointers, _| {
                copy_as(out, pointers[0], pointers[1], 8)
            });
        }
        copy.erase();
    }
}

fn copy_as<'m>(out: &Builder<'m>, target: Value<'m>, source: Value<'m>, bits: u32) {
    out.store(out.load(out.module.int(bits), source).volatile_if(true), target).volatile_if(true);
}

fn byte_address<'m>(out: &Builder<'m>, pointer: Value<'m>, index: u32) -> Value<'m> {
    if index == 0 { pointer } else { out.offset(pointer, out.module.int(16).number(index.into())) }
}

fn store_bytes(store: Value<'_>, bytes: u32, is_descending: bool) {
    let (out, module) = (Builder::before(store), store.module());
    let pieces = out.split(out.convert(store.operand(0), module.int(8 * bytes)));
    for step in 0..bytes {
        let index = if is_descending { bytes - 1 - step } else { step };
        out.store(pieces[index as usize], byte_address(&out, store.operand(1), index)).volatile_if(true);
    }
    store.erase();
}

/// Reads `step` bytes at a time.
fn load_pieces(load: Value<'_>, bytes: u32, step: u32) {
    let (out, module) = (Builder::before(load), load.module());
    let read = |index: u32| {
        out.load(module.int(8 * step), byte_address(&out, load.operand(0), index)).volatile_if(true)
    };
    let whole = out.join(&(0..bytes).step_by(step as usize).map(read).collect::<Vec<_>>());
    load.replace(out.convert(whole, load.ty()));
}
