//! Arithmetic, logic, constants and extensions.

use mi_core::ir::RegFlags;

use super::emit::Emit;
use super::operands::{Constant, Value, Word};
use crate::isa::selector;

/// Has `body` combine `dst` with the bytes of `src`, low bytes first.
///
/// With an odd pair, the high byte of `src` can be the low byte of `dst`.
fn combine(out: &mut Emit, dst: Word, src: Word, body: impl FnOnce(&mut Emit, Value, Value)) {
    out.with_input(src.hi, dst.lo, |out, hi| body(out, src.lo, hi));
}

pub fn add(out: &mut Emit, dst: Word, src: Word) {
    combine(out, dst, src, |out, lo, hi| _ = out.add(dst.lo, lo).adc(dst.hi, hi));
}

pub fn add_with_carry(out: &mut Emit, dst: Word, src: Word) {
    combine(out, dst, src, |out, lo, hi| {
        out.adc(dst.lo, lo).unmarked();
        out.adc(dst.hi, hi);
    });
}

pub fn subtract(out: &mut Emit, dst: Word, src: Word) {
    combine(out, dst, src, |out, lo, hi| _ = out.sub(dst.lo, lo).sbc(dst.hi, hi));
}

pub fn subtract_with_carry(out: &mut Emit, dst: Word, src: Word) {
    combine(out, dst, src, |out, lo, hi| {
        out.sbc(dst.lo, lo).unmarked();
        out.sbc(dst.hi, hi);
    });
}

pub fn and(out: &mut Emit, dst: Word, src: Word) {
    combine(out, dst, src, |out, lo, hi| _ = out.and(dst.lo, lo).and(dst.hi, hi));
}

pub fn or(out: &mut Emit, dst: Word, src: Word) {
    combine(out, dst, src, |out, lo, hi| _ = out.or(dst.lo, lo).or(dst.hi, hi));
}

pub fn exclusive_or(out: &mut Emit, dst: Word, src: Word) {
    combine(out, dst, src, |out, lo, hi| _ = out.eor(dst.lo, lo).eor(dst.hi, hi));
}

/// An address is added instead: there is no `addi`, so the linker negates it.
pub fn subtract_constant(out: &mut Emit, dst: Word, constant: Constant) {
    let [lo, hi] = match constant {
        Constant::Symbol(address) => Constant::Symbol(address.with_flags(selector::NEGATED)).bytes(),
        Constant::Number(_) => constant.bytes(),
    };
    out.subi(dst.lo, lo).sbci(dst.hi, hi);
}

pub fn subtract_constant_with_carry(out: &mut Emit, dst: Word, number: i64) {
    let [lo, hi] = Constant::Number(number).bytes();
    out.sbci(dst.lo, lo).sbci(dst.hi, hi);
}

pub fn compare(out: &mut Emit, left: Word, right: Word) {
    out.cp(left.lo, right.lo).cpc(left.hi, right.hi);
}

pub fn compare_with_carry(out: &mut Emit, left: Word, right: Word) {
    out.cpc(left.lo, right.lo).cpc(left.hi, right.hi);
}

pub fn negate(out: &mut Emit, dst: Word, zero: Value) {
    out.with_input(zero.plain(), dst.pair, |out, zero| {
        out.neg(dst.hi.spent());
        out.neg(dst.lo);
        out.sbc(dst.hi, zero).marking_sreg(RegFlags::empty(), RegFlags::KILL);
    });
}

pub fn complement(out: &mut Emit, dst: Word) {
    out.com(dst.lo).com(dst.hi);
}

pub fn and_constant(out: &mut Emit, dst: Word, mask: i64) {
    apply_mask(out, dst, mask, 0xff, |out, byte, bits| _ = out.andi(byte, bits));
}

pub fn or_constant(out: &mut Emit, dst: Word, mask: i64) {
    apply_mask(out, dst, mask, 0, |out, byte, bits| _ = out.ori(byte, bits));
}

/// Skips a byte whose mask is `neutral`, and ignores the input of one whose mask is the opposite.
fn apply_mask(out: &mut Emit, dst: Word, mask: i64, neutral: i64, apply: impl Fn(&mut Emit, Value, i64)) {
    let (lo, hi) = (mask & 0xff, mask >> 8 & 0xff);
    let input = |byte: Value, bits: i64| if bits == neutral ^ 0xff { byte.ignored() } else { byte };
    if lo != neutral {
        apply(out, input(dst.lo, lo), lo);
    }
    if hi != neutral {
        apply(out, input(dst.hi, hi), hi);
    } else if out.check_flags_are_read() {
        out.correct("the flags of the high byte are read");
        apply(out, dst.hi, hi);
    }
}

pub fn load_constant(out: &mut Emit, dst: Word, constant: Constant) {
    let [lo, hi] = constant.bytes();
    out.ldi(dst.lo, lo);
    out.ldi(dst.hi, hi);
}

fn copy(out: &mut Emit, dst: Value, src: Value) {
    if dst.reg != src.reg {
        out.mov(dst, src);
    }
}

pub fn sign_extend(out: &mut Emit, dst: Word, src: Value) {
    copy(out, dst.lo, src);
    copy(out, dst.hi, src);
    out.lsl(dst.hi.spent());
    out.spread_carry(dst.hi.spent());
}

pub fn zero_extend(out: &mut Emit, dst: Word, src: Value) {
    copy(out, dst.lo, src);
    out.clr(dst.hi.spent().ignored());
}
