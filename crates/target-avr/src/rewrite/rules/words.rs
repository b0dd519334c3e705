//! Rules that make one instruction of several, mostly by working on a pair at once.

use super::FURTHEST;
use crate::body::Item;
use crate::isa::Asm::{self, *};
use crate::isa::Constant::Number;
use crate::isa::{Byte, Regs, UPPER, WORDS, byte, flag, flags, pair};
use crate::rewrite::{Changes, Known, Rule, Site, ValueRule, changes};

pub const KNOWN_PAIRS: &[ValueRule] = &[("word moves formed", copy_known_pair)];

pub const ARITHMETIC: &[Rule] = &[
    ("comparisons shortened", compare_equal_halves),
    ("comparisons shortened", compare_by_subtracting),
    ("comparisons shortened", compare_word),
    ("word additions formed", add_word),
    ("additions made in place", add_in_place),
    ("shifts shortened", shift_by_seven),
    ("products reordered", multiply_low_bytes_first),
];

pub const MOVES: &[Rule] = &[("word moves formed", pair_moves)];

/// `ldi r24, 1; ldi r25, 2` => `movw r24, r18`, where r19:r18 holds the same
fn copy_known_pair(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let filling = |asm: Asm| match asm {
        Ldi(target, constant) => Some((target, values.id_of(constant)?)),
        Mov(target, source) if source & !1 != target & !1 => Some((target, values.id(source))),
        _ => None,
    };
    let (first, [(next, item)]) = (filling(site.item.asm)?, site.next()?);
    let second =
        filling(item.asm).filter(|second| second.0 == first.0 ^ 1 && site.body.device().has_movw())?;
    let (low, high) = (first.min(second), first.max(second));
    changes([(site.at, Removed), (next, Movw(low.0, values.pair_holder([low.1, high.1])?))])
}

/// `mov r24, r22; ...; mov r25, r23` => `movw r24, r22`, in the place of either
fn pair_moves(site: &Site<'_>) -> Option<Changes> {
    let Mov(target, source) = site.item.asm else { return None };
    if (target ^ source) & 1 != 0 || !site.body.device().has_movw() {
        return None;
    }
    let near = site.following().take(FURTHEST).take_while(|(_, item)| !item.effects.is_barrier);
    let (other, partner) = near.clone().find(|(_, item)| item.asm == Mov(target ^ 1, source ^ 1))?;
    let between = near.take_while(|&(at, _)| at != other);
    let can_cross =
        |moved: &Item| between.clone().all(|(_, item)| item.effects.commutes_with(&moved.effects));
    let movw = Movw(target & !1, source & !1);
    if can_cross(partner) {
        changes([(site.at, movw), (other, Removed)])
    } else {
        if can_cross(site.item) { changes([(other, movw), (site.at, Removed)]) } else { None }
    }
}

/// The constant that the comparison at `site` has on its right, if it has it from r1 or from an `ldi` nearby.
fn compared_constant(site: &Site<'_>) -> Option<u8> {
    match site.item.asm {
        Cpi(_, Number(value)) => Some(value),
        Cp(_, right) | Cpc(_, right) if right == site.body.abi.zero => site.item.has_zero.then_some(0),
        Cp(_, right) | Cpc(_, right) => {
            match site
                .body
                .items_before(site.at)
                .take(FURTHEST)
                .find(|(_, item)| item.effects.writes.has(right))?
                .1
                .asm
            {
                Ldi(_, Number(value)) => Some(value),
                _ => None,
            }
        }
        _ => None,
    }
}

fn is_scratch(site: &Site<'_>, register: Byte) -> bool {
    !site.item.live.has(register) && register != site.body.abi.zero
}

/// `ldi r18, 3; cpc r23, r18` => `sbci r23, 3`, where both registers die
fn compare_by_subtracting(site: &Site<'_>) -> Option<Changes> {
    let Cpc(left @ UPPER.., right) = site.item.asm else { return None };
    let value = compared_constant(site).filter(|&value| value != 0)?;
    if is_scratch(site, left) && is_scratch(site, right) {
        site.becomes(Sbci(left, Number(value)))
    } else {
        None
    }
}

/// `cpi r24, 255; ldi r18, 255; cpc r25, r18; breq` => `cpi r24, 255; cpc r25, r24; breq`
fn compare_equal_halves(site: &Site<'_>) -> Option<Changes> {
    let Cpi(low, Number(value @ 1..)) = site.item.asm else { return None };
    let mut changes = Changes::new();
    for (at, item) in site.following().take(FURTHEST).take_while(|(_, item)| !item.effects.writes.has(low)) {
        match item.asm {
            Cpc(high, _) if compared_constant(&Site::new(site.body, at)) == Some(value) => {
                changes.push((at, Cpc(high, low)));
                if item.live_flags() == Regs::flag(flag::Z) {
                    return Some(changes);
                }
            }
            _ if item.touches(Regs::FLAGS) => break,
            _ => {}
        }
    }
    None
}

/// `cp r24, r1; cpc r25, r1` => `or r24, r25` or `sbiw r24, 0`
fn compare_word(site: &Site<'_>) -> Option<Changes> {
    let (Cp(low, _) | Cpi(low, _)) = site.item.asm else { return None };
    // The first half may wait for the second while nothing touches its input or the flags.
    let (next, item) = site.following().take(FURTHEST).find(|(_, item)| {
        item.touches(Regs::FLAGS) || item.effects.writes.has(low) || item.effects.is_barrier
    })?;
    let second = Site::new(site.body, next);
    let (Cpc(high, _), Some(0)) = (item.asm, compared_constant(&second)) else { return None };
    let value = compared_constant(site)?;
    let is_equality = value == 0 && item.live_flags() == Regs::flag(flag::Z);
    let asm = if is_equality && is_scratch(&second, low) {
        Or(low, high)
    } else if is_equality && is_scratch(&second, high) {
        Or(high, low)
    } else if is_word(&second, low, high) && (value == 0 || value < 64 && !item.live.intersects(pair(low))) {
        Adiw(low, -(value as i8))
    } else {
        return None;
    };
    changes([(next, asm), (site.at, Removed)])
}

/// Whether `adiw` and `sbiw`, which leave H alone, can stand for an operation on these bytes that ends at `last`.
fn is_word(last: &Site<'_>, low: Byte, high: Byte) -> bool {
    low >= WORDS
        && low.is_multiple_of(2)
        && high == low + 1
        && !last.item.live.intersects(Regs::flag(flag::H))
        && last.body.device().has_word_immediates()
}

/// `subi r24, 254; sbci r25, 255` => `adiw r24, 2`
fn add_word(site: &Site<'_>) -> Option<Changes> {
    if let Subi(low, Number(first)) = site.item.asm
        && let Some([(next, second @ &Item { asm: Sbci(high, Number(last)), .. })]) = site.next()
        && let amount @ -63..=63 = i16::from_le_bytes([first, last]).wrapping_neg()
        && is_word(&Site::new(site.body, next), low, high)
        && (amount <= 0 || !second.live.intersects(Regs::flag(flag::C)))
    {
        return changes([(next, Adiw(low, amount as i8)), (site.at, Removed)]);
    }
    None
}

/// `movw r24, r16; adiw r24, 1; movw r16, r24` => `subi r16, 255; sbci r17, 255`
fn add_in_place(site: &Site<'_>) -> Option<Changes> {
    if let Movw(scratch, word @ UPPER..) = site.item.asm
        && let Some([(second, added), (third, back)]) = site.next()
        && let Adiw(target, amount) = added.asm
        && (target, back.asm) == (scratch, Movw(word, scratch))
        && !back.live.intersects(pair(scratch) | flags([flag::C, flag::H]))
    {
        let [low, high] = i16::from(-amount).to_le_bytes().map(Number);
        return changes([(second, Subi(word, low)), (third, Sbci(word + 1, high)), (site.at, Removed)]);
    }
    None
}

/// `mul a, d; mov r25, r0; mul a, c; mov r24, r0; add r25, r1` => `mul a, c; movw r24, r0; mul a, d; add r25, r0`
fn multiply_low_bytes_first(site: &Site<'_>) -> Option<Changes> {
    if let cross @ (Mul(left, right) | Muls(left, right)) = site.item.asm
        && let Some([(second, keep), (third, main), (fourth, one), (last, other)]) = site.next()
        && let (take, add) = if matches!(one.asm, Mov(..)) { (one, other) } else { (other, one) }
        && let (Mov(high, 0), Mul(..) | Muls(..), Mov(low, 0)) = (keep.asm, main.asm, take.asm)
        && (high, add.asm) == (low | 1, Add(high, 1))
        && low != high
        && !(pair(0) | pair(low)).intersects(byte(left) | byte(right))
        && !main.effects.reads.intersects(pair(0) | byte(high))
        && !other.live.intersects(pair(0))
        && site.body.device().has_movw()
    {
        return changes([
            (site.at, main.asm),
            (second, Movw(low, 0)),
            (third, cross),
            (fourth, Removed),
            (last, Add(high, 0)),
        ]);
    }
    None
}

/// `swap r24; andi r24, 0xf0; lsl r24; lsl r24; lsl r24` => `lsr r24; clr r24; ror r24`, and its mirror image
fn shift_by_seven(site: &Site<'_>) -> Option<Changes> {
    let Swap(value) = site.item.asm else { return None };
    let near = site.following().take(FURTHEST).take_while(|(_, item)| !item.effects.is_barrier);
    let mut users = near.filter(|(_, item)| item.touches(byte(value) | Regs::FLAGS));
    let (mask, shifts) = (users.next()?, [users.next()?, users.next()?, users.next()?]);
    let (shift, replacement) = match mask.1.asm {
        Andi(masked, Number(0xf0)) if masked == value => {
            (Add(value, value), [Lsr(value), Clr(value), Ror(value)])
        }
        Andi(masked, Number(0x0f)) if masked == value => {
            (Lsr(value), [Add(value, value), Clr(value), Adc(value, value)])
        }
        _ => return None,
    };
    let fits =
        shifts.iter().all(|(_, item)| item.asm == shift) && !shifts[2].1.live.intersects(flags(0..flag::T));
    let replaced = shifts.map(|(at, _)| at).into_iter().zip(replacement);
    if fits { changes([(site.at, Removed), (mask.0, Removed)].into_iter().chain(replaced)) } else { None }
}
