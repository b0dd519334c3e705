//! Shifts and rotates.

use mi_core::ir::RegFlags;

use super::emit::Emit;
use super::operands::{Refusal, Value, Word};

const NO_SUCH_SHIFT: Refusal = "does not exist for this number of bits";

pub fn left(out: &mut Emit, dst: Word) {
    out.lsl(dst.lo).rol(dst.hi);
}

pub fn right(out: &mut Emit, dst: Word) {
    out.lsr(dst.hi).ror(dst.lo);
}

pub fn signed_right(out: &mut Emit, dst: Word) {
    out.asr(dst.hi).ror(dst.lo);
}

pub fn left_through_carry(out: &mut Emit, dst: Word) {
    out.rol(dst.lo).rol(dst.hi);
}

pub fn right_through_carry(out: &mut Emit, dst: Word) {
    out.ror(dst.hi).ror(dst.lo);
}

pub fn left_by(out: &mut Emit, dst: Word, bits: i64) {
    by_nibbles(out, dst, (dst.lo, dst.hi), 0xf0, bits);
}

pub fn right_by(out: &mut Emit, dst: Word, bits: i64) {
    by_nibbles(out, dst, (dst.hi, dst.lo), 0x0f, bits);
}

/// Shifts bits out of `from` and into `to`. `stays` selects the nibble of a swapped byte that stays in it.
fn by_nibbles(out: &mut Emit, dst: Word, (from, to): (Value, Value), stays: i64, bits: i64) {
    match bits {
        4 => {
            out.swap(dst.hi.spent());
            out.swap(dst.lo.spent());
            out.andi(to.spent(), stays);
            // The second `eor` takes back the nibble that stays in `from`.
            out.eor(to.spent(), from);
            out.andi(from, stays);
            out.eor(to, from);
        }
        8 => {
            out.mov(to, from);
            out.clr(from);
        }
        12 => {
            out.mov(to, from);
            out.swap(to.spent());
            out.andi(to, stays);
            out.clr(from);
        }
        _ => out.refuse(NO_SUCH_SHIFT),
    }
}

pub fn signed_right_by(out: &mut Emit, Word { lo, hi, .. }: Word, bits: i64) {
    match bits {
        7 => {
            out.lsl(lo.spent());
            out.mov(lo, hi);
            out.rol(lo).unmarked();
            out.spread_carry(hi);
        }
        8 => {
            out.mov(lo, hi);
            out.lsl(hi.spent());
            out.spread_carry(hi);
        }
        14 => {
            out.lsl(hi.spent());
            out.spread_carry(lo.spent()).unmarked();
            out.lsl(hi.spent());
            out.mov(hi, lo);
            out.rol(lo);
        }
        15 => {
            out.lsl(hi.spent());
            out.spread_carry(hi.spent());
            out.mov(lo, hi);
        }
        _ => out.refuse(NO_SUCH_SHIFT),
    }
}

pub fn byte_left_by(out: &mut Emit, dst: Value, bits: i64) {
    by_seven(out, dst, bits, Emit::ror);
}

pub fn byte_right_by(out: &mut Emit, dst: Value, bits: i64) {
    by_seven(out, dst, bits, Emit::rol);
}

/// Takes the one bit that survives the other way round, through the carry, which `clr` leaves alone.
fn by_seven<'a, 's>(
    out: &mut Emit<'a, 's>,
    dst: Value,
    bits: i64,
    rotate: for<'e> fn(&'e mut Emit<'a, 's>, Value) -> &'e mut Emit<'a, 's>,
) {
    if bits != 7 {
        return out.refuse(NO_SUCH_SHIFT);
    }
    rotate(out, dst.spent()).marking_sreg(RegFlags::empty(), RegFlags::UNDEF);
    out.clr(dst.spent());
    rotate(out, dst);
}

pub fn byte_signed_right_by(out: &mut Emit, dst: Value, bits: i64) {
    match bits {
        6 => {
            out.check_flags_are_read();
            out.bst(dst, 6).marking_sreg(RegFlags::UNDEF, RegFlags::empty());
            out.lsl(dst.spent());
            out.spread_carry(dst.spent()).unmarked();
            out.bld(dst, 0);
        }
        7 => {
            out.lsl(dst.spent());
            out.spread_carry(dst);
        }
        _ => out.refuse(NO_SUCH_SHIFT),
    }
}

pub fn rotate_byte_left(out: &mut Emit, dst: Value, zero: Value) {
    out.check_flags_are_read();
    out.lsl(dst.spent());
    out.adc(dst, zero);
}

pub fn rotate_byte_right(out: &mut Emit, dst: Value) {
    let dst = dst.plain();
    out.bst(dst, 0).unmarked();
    out.ror(dst).unmarked();
    out.bld(dst, 7).unmarked();
}
