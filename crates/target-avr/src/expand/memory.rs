//! Loads and stores in data space.
//!
//! A 16-bit peripheral register latches one byte while the other is accessed, so the order of the bytes
//! matters when the access is volatile: reads start with the low byte, and writes as the core demands.

use super::arithmetic::{load_constant, subtract_constant};
use super::emit::Emit;
use super::operands::{Constant, Value, Word};
use crate::isa::device::{X, Y, Z};

/// Moves `pointer` by `before`, runs `body`, and moves it by `after`.
fn moving(out: &mut Emit, pointer: Word, (before, after): (i64, i64), body: impl FnOnce(&mut Emit)) {
    if (before, after) == (0, 0) {
        return body(out);
    }
    let add = |out: &mut Emit, amount: i64| {
        if amount != 0 {
            subtract_constant(out, pointer, Constant::Number(-amount));
        }
    };
    out.keeping_flags(|out| {
        add(out, before);
        body(out);
        add(out, after);
    });
}

/// Where an access must leave `pointer`, relative to its value on entry: there, unless it is killed.
fn unchanged(pointer: Word) -> Option<i64> {
    (!pointer.pair.is_killed()).then_some(0)
}

fn reaches_word(out: &Emit, pointer: Word, offset: i64) -> bool {
    out.device.reaches(pointer.pair.reg, offset) && out.device.reaches(pointer.pair.reg, offset + 1)
}

pub fn load(out: &mut Emit, dst: Word, pointer: Word, displacement: Option<i64>) {
    let (dst, offset) = (dst.plain(), displacement.unwrap_or(0));
    if reaches_word(out, pointer, offset) {
        return out.with_result(dst.lo, pointer.pair, |out, lo| {
            out.ld(lo, pointer.pair, displacement);
            out.ld(dst.hi, pointer.pair, Some(offset + 1));
        });
    }
    if !out.device.is_reduced() {
        out.correct("`ldd` does not reach the word");
    }
    if dst.pair.reg != pointer.pair.reg {
        return load_stepping(out, dst, pointer, offset, unchanged(pointer));
    }
    moving(out, pointer.plain(), (offset, 0), |out| {
        out.with_result(dst.lo, pointer.pair, |out, lo| {
            out.ld_up(lo, pointer.pair);
            out.ld(dst.hi, pointer.pair, None);
        });
    });
}

/// Walks `pointer` over the word at `offset`, and leaves it at `end` if that is given.
fn load_stepping(out: &mut Emit, dst: Word, pointer: Word, offset: i64, end: Option<i64>) {
    refuse_overlap(out, dst.pair, pointer);
    let walker = if end.is_some() { pointer.pair } else { pointer.pair.unwanted() };
    moving(out, pointer.plain(), (offset, end.map_or(0, |end| end - offset - 2)), |out| {
        out.ld_up(dst.lo, walker);
        out.ld_up(dst.hi, walker);
    });
}

/// A register cannot end up with both a result and the pointer.
pub fn refuse_overlap(out: &mut Emit, dst: Value, pointer: Word) {
    if dst.overlaps(pointer.pair) {
        out.refuse("cannot have its result in the pointer that it moves");
    }
}

pub fn load_incrementing(out: &mut Emit, dst: Word, pointer: Word) {
    load_stepping(out, dst, pointer.plain(), 0, Some(2));
}

pub fn load_decrementing(out: &mut Emit, dst: Word, pointer: Word) {
    if out.is_volatile() {
        out.correct("a volatile word is read low byte first");
        return load_stepping(out, dst, pointer.plain(), -2, Some(-2));
    }
    refuse_overlap(out, dst.pair, pointer);
    out.ld_down(dst.hi, pointer.pair.plain());
    out.ld_down(dst.lo, pointer.pair.plain());
}

/// Has `write` store each byte of `src` at its index, in the order that this core's peripherals need.
pub fn in_write_order(out: &mut Emit, src: Word, write: impl Fn(&mut Emit, u32, Value)) {
    let mut bytes = [(1, src.hi), (0, src.lo)];
    if out.device.writes_low_byte_first() {
        bytes.reverse();
    }
    for (index, byte) in bytes {
        write(out, index, byte);
    }
}

pub fn store(out: &mut Emit, pointer: Word, displacement: Option<i64>, src: Word) {
    let offset = displacement.unwrap_or(0);
    if !reaches_word(out, pointer, offset) {
        return store_stepping(out, pointer, offset, src, unchanged(pointer));
    }
    let base = if displacement.is_some() { pointer.pair } else { pointer.pair.plain().keeping_undef() };
    in_write_order(out, src, |out, index, byte| {
        out.st(base, if index == 0 { displacement } else { Some(offset + 1) }, byte);
    });
}

/// Gives `body` the low and the high byte of `src`, in registers that stay put while `pointer` moves.
fn apart_from(out: &mut Emit, src: Word, pointer: Word, body: impl FnOnce(&mut Emit, Value, Value)) {
    out.with_input(src.lo, pointer.pair, |out, lo| {
        out.with_input(src.hi, pointer.pair, |out, hi| body(out, lo, hi));
    });
}

/// Walks `pointer` over the word at `offset`, and leaves it at `end` if that is given.
fn store_stepping(out: &mut Emit, pointer: Word, offset: i64, src: Word, end: Option<i64>) {
    let pointer = pointer.plain().spent();
    let back_from = |position: i64| end.map_or(0, |end| end - position);
    apart_from(out, src, pointer, |out, lo, hi| {
        if out.is_volatile() && !out.device.writes_low_byte_first() {
            out.correct("this core needs the high byte of a volatile word first");
            moving(out, pointer, (offset + 1, back_from(offset)), |out| {
                out.st(pointer.pair, None, hi);
                out.st_down(pointer.pair, lo, 0);
            });
        } else {
            moving(out, pointer, (offset, back_from(offset + 2)), |out| {
                out.st_up(pointer.pair, lo, 0);
                out.st_up(pointer.pair, hi, 0);
            });
        }
    });
}

pub fn store_incrementing(out: &mut Emit, pointer: Word, src: Word, tag: i64) {
    if out.is_volatile() && !out.device.writes_low_byte_first() {
        return store_stepping(out, pointer, 0, src, Some(2));
    }
    apart_from(out, src, pointer, |out, lo, hi| {
        out.st_up(pointer.pair, lo, (tag as u32).into());
        out.st_up(pointer.pair, hi, (tag as u32).into());
    });
}

pub fn store_decrementing(out: &mut Emit, pointer: Word, src: Word, tag: i64) {
    if out.is_volatile() && out.device.writes_low_byte_first() {
        out.correct("this core needs the low byte of a volatile word first");
        return store_stepping(out, pointer, -2, src, Some(-2));
    }
    apart_from(out, src, pointer, |out, lo, hi| {
        out.st_down(pointer.pair, hi, (tag as u32).into());
        out.st_down(pointer.pair, lo, (tag as u32).into());
    });
}

/// Nothing addresses memory through SP, but Y equals it wherever these pseudos are left.
fn frame_pointer() -> Word {
    Word::split(Value::new(Y))
}

pub fn store_argument(out: &mut Emit, offset: i64, src: Word) {
    store(out, frame_pointer(), Some(offset), src);
}

pub fn store_argument_byte(out: &mut Emit, offset: i64, src: Value) {
    let y = frame_pointer();
    if out.device.reaches(Y, offset) {
        out.st(y.pair, Some(offset), src.keeping_undef());
        out.keep_implicit_operands();
        return out.keep_inst_flags();
    }
    out.correct("`std` does not reach the byte");
    out.with_input(src, y.pair, |out, src| {
        moving(out, y, (offset, -offset), |out| out.st(y.pair, None, src))
    });
}

/// Whether `lds` and `sts` reach the word. For a symbol, the linker checks that.
fn is_direct(out: &mut Emit, address: Constant) -> bool {
    if out.device.is_reduced() {
        out.correct("the reduced core has its own `lds` and `sts`");
    }
    let Constant::Number(number) = address else { return true };
    out.device.addresses_directly(number) && out.device.addresses_directly(number.wrapping_add(1))
}

/// Lends `body` a pointer to `address` that does not overlap `data`.
fn pointing_at(out: &mut Emit, address: Constant, data: Word, body: impl FnOnce(&mut Emit, Word)) {
    let pointer = Word::split(Value::new(if data.pair.reg == Z { X } else { Z }));
    out.borrowing(pointer.lo, |out| {
        out.borrowing(pointer.hi, |out| {
            load_constant(out, pointer, address);
            body(out, pointer);
        });
    });
}

pub fn load_direct(out: &mut Emit, dst: Word, address: Constant) {
    if !is_direct(out, address) {
        return pointing_at(out, address, dst, |out, pointer| load_stepping(out, dst, pointer, 0, None));
    }
    out.lds(dst.lo, address.plus(0));
    out.lds(dst.hi, address.plus(1));
}

pub fn store_direct(out: &mut Emit, address: Constant, src: Word) {
    if !is_direct(out, address) {
        return pointing_at(out, address, src, |out, pointer| store_stepping(out, pointer, 0, src, None));
    }
    in_write_order(out, src, |out, index, byte| out.sts(address.plus(index), byte));
}
