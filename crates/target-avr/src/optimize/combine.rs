//! `avr-combine`: makes one instruction of several, once registers are final.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use super::asm::{Asm, Byte, Constant, Location, UPPER, WORDS, X, Y, Z, byte, pair};
use super::code::{At, Code, Item};
use super::offsets::{self, Step};
use super::simplify::{self, flags};
use super::values::{self, Id, Values};
use crate::op::*;
use crate::semantics::{Places, flag};

/// How far apart two instructions may be.
const WINDOW: usize = 12;

pub fn run(code: &mut Code) {
    code.sweep_dead_code();
    offsets::fold(code);
    code.sweep_dead_code();
    // Rules that overwrite a dead register must wait until the sweep no longer revives any.
    let mut compared = vec![None; code.function.inst_limit()];
    values::sweep(code, |code, values, at| {
        let bits = simplify::improve(code, values, at);
        if let Item { asm: Asm::Compare(_, _, right), inst, .. } = code[at] {
            compared.resize(code.function.inst_limit(), None);
            compared[inst.as_u32() as usize] = values.constant(right);
        }
        if copy_known_pair(code, values, at) { None } else { bits }
    });
    code.sweep_dead_code();
    code.for_each(|code, at| {
        compare_words(code, at, |item| compared.get(item.inst.as_u32() as usize).copied().flatten());
        add_words(code, at);
        add_in_place(code, at);
        shift_by_seven(code, at);
        multiply_low_bytes_first(code, at);
    });
    code.sweep_dead_code();
    code.for_each(|code, at| {
        [X, Y, Z].into_iter().for_each(|pointer| step_while_accessing(code, at, pointer))
    });
    code.sweep_dead_code();
    code.for_each(walk_with_x);
    code.for_each(pair_moves);
}

fn merge(code: &mut Code, kept: At, removed: At, asm: Asm, what: &'static str) {
    code.note(kept, what);
    code.remove(removed);
    code.replace(kept, asm);
}

/// Two adjacent instructions that fill a pair with what another pair holds become `movw`.
fn copy_known_pair(code: &mut Code, values: &mut Values, at: At) -> bool {
    let mut filling = |asm: Asm| -> Option<(Byte, Id)> {
        match asm {
            Asm::Ldi(target, constant) => Some((target, values.id_of(constant))),
            Asm::Mov(target, source) if source & !1 != target & !1 => Some((target, values.id(source))),
            _ => None,
        }
    };
    if let Some(first) = filling(code[at].asm)
        && let Some((next, item)) = code.following(at).next()
        && let Some(second) = filling(item.asm).filter(|second| second.0 == first.0 ^ 1)
        && let (low, high) = (first.min(second), first.max(second))
        && let Some(source) = values.pair_holder([low.1, high.1]).filter(|_| code.has_movw())
    {
        code.blocks[at.0].items[at.1].live = code[next].live;
        merge(code, at, next, Asm::Movw(low.0, source), "word moves formed");
        return true;
    }
    false
}

/// Two moves between the same pairs become `movw`, at the place of either.
fn pair_moves(code: &mut Code, at: At) {
    let Asm::Mov(target, source) = code[at].asm else { return };
    if (target ^ source) & 1 != 0 || !code.has_movw() {
        return;
    }
    let (mut reads, mut writes) = (Places::NONE, Places::NONE);
    let mut window = code.following(at).take(WINDOW).take_while(|(_, item)| !item.effects.is_barrier);
    let Some((other, _)) = window.find(|(_, item)| {
        let is_partner = item.asm == Asm::Mov(target ^ 1, source ^ 1);
        if !is_partner {
            (reads, writes) = (reads | item.effects.reads, writes | item.effects.writes);
        }
        is_partner
    }) else {
        return;
    };
    let can_cross = |target: Byte, source: Byte| {
        !(reads | writes).intersects(byte(target)) && !writes.intersects(byte(source))
    };
    let asm = Asm::Movw(target & !1, source & !1);
    if can_cross(target ^ 1, source ^ 1) {
        merge(code, at, other, asm, "word moves formed");
    } else if can_cross(target, source) {
        merge(code, other, at, asm, "word moves formed");
    }
}

/// Compares with a constant by `or`, `sbiw` or `sbci`. `constant` gives the right operand of `cp` or `cpc`.
fn compare_words(code: &mut Code, at: At, constant: impl Fn(&Item) -> Option<u8>) {
    let item = code[at];
    let is_scratch = |live: Places, own: Byte| !live.intersects(byte(own)) && own != code.zero;
    let (low, value) = match (item.asm, constant(&item)) {
        (Asm::Cpi(low, Constant::Number(value)), _) | (Asm::Compare(CPRdRr, low, _), Some(value)) => {
            (low, value)
        }
        (Asm::Compare(CPCRdRr, left @ UPPER.., right), Some(value @ 1..))
            if is_scratch(item.live, left) && is_scratch(item.live, right) =>
        {
            code.note(at, "comparisons shortened");
            return code.replace(at, Asm::Immediate(SBCIRdK, left, Constant::Number(value)));
        }
        _ => return,
    };
    // The first half may wait for the second while nothing touches its input or the flags.
    let mut window = code.following(at).take(WINDOW);
    let Some((next, &second)) = window.find(|(_, own)| {
        own.touches(Places::FLAGS) || own.effects.writes.intersects(byte(low)) || own.effects.is_barrier
    }) else {
        return;
    };
    let (Asm::Compare(CPCRdRr, high, _), Some(0)) = (second.asm, constant(&second)) else { return };
    let is_equality = value == 0 && second.live_flags() == Places::flag(flag::Z);
    let asm = if is_equality && is_scratch(second.live, low) {
        Asm::Binary(ORRdRr, low, high)
    } else if is_equality && is_scratch(second.live, high) {
        Asm::Binary(ORRdRr, high, low)
    } else if is_word(code, low, high, second.live)
        && (value == 0 || value < 64 && !second.live.intersects(pair(low)))
    {
        Asm::AddWord(low, -(value as i8))
    } else {
        return;
    };
    code.blocks[at.0].items[at.1..next.1].iter_mut().for_each(|item| item.live |= byte(low));
    merge(code, next, at, asm, "comparisons shortened");
}

/// Whether `adiw` and `sbiw`, which leave H alone, can stand for an operation on these bytes.
fn is_word(code: &Code, low: Byte, high: Byte, live: Places) -> bool {
    low >= WORDS
        && low.is_multiple_of(2)
        && high == low + 1
        && !live.intersects(Places::flag(flag::H))
        && code.device().has_word_immediates()
}

/// `subi` and `sbci` become `adiw` or `sbiw`.
fn add_words(code: &mut Code, at: At) {
    if let Asm::Immediate(SUBIRdK, low, Constant::Number(first)) = code[at].asm
        && let Some((next, second)) = code.following(at).next()
        && let Asm::Immediate(SBCIRdK, high, Constant::Number(last)) = second.asm
        && let amount @ -63..=63 = i16::from_le_bytes([first, last]).wrapping_neg()
        && is_word(code, low, high, second.live)
        && (amount <= 0 || !second.live.intersects(Places::flag(flag::C)))
    {
        merge(code, next, at, Asm::AddWord(low, amount as i8), "word additions formed");
    }
}

/// A pair that goes to another register for `adiw` and comes back is added to where it is.
fn add_in_place(code: &mut Code, at: At) {
    if let Asm::Movw(scratch, own @ UPPER..) = code[at].asm
        && let Some([(second, added), (third, back)]) = code.next_items(at)
        && let Asm::AddWord(target, amount) = added.asm
        && (target, back.asm) == (scratch, Asm::Movw(own, scratch))
        && !back.live.intersects(pair(scratch) | flags([flag::C, flag::H]))
    {
        let [low, high] = i16::from(-amount).to_le_bytes().map(Constant::Number);
        merge(code, second, at, Asm::Immediate(SUBIRdK, own, low), "additions made in place");
        code.replace(third, Asm::Immediate(SBCIRdK, own + 1, high));
    }
}

/// In a product of words, the product of the low bytes comes first, so that one `movw` can take it.
fn multiply_low_bytes_first(code: &mut Code, at: At) {
    if let cross @ Asm::Multiply(_, left, right) = code[at].asm
        && let Some([(second, keep), (third, main), (fourth, take), (last, add)]) = code.next_items(at)
        && let (Asm::Mov(high, 0), Asm::Multiply(..), Asm::Mov(low, 0)) = (keep.asm, main.asm, take.asm)
        && (high, add.asm) == (low | 1, Asm::Binary(ADDRdRr, high, 1))
        && low != high
        && !(pair(0) | pair(low)).intersects(byte(left) | byte(right))
        && !main.effects.reads.intersects(pair(0) | byte(high))
        && !add.live.intersects(pair(0))
        && code.has_movw()
    {
        code.replace(at, main.asm);
        merge(code, second, fourth, Asm::Movw(low, 0), "products reordered");
        code.replace(third, cross);
        code.replace(last, Asm::Binary(ADDRdRr, high, 0));
    }
}

/// X is not copied to another pointer for reading or writing consecutive bytes, if it may move instead.
fn walk_with_x(code: &mut Code, at: At) {
    let Asm::Movw(copy @ (Y | Z), X) = code[at].asm else { return };
    let window = code.following(at).take(WINDOW).take_while(|(_, item)| !item.effects.transfers);
    let mut accesses = Vec::new();
    for (offset, (next, &item)) in (0..).zip(window.filter(|(_, item)| item.touches(pair(X) | pair(copy)))) {
        let (Asm::Load(data, location) | Asm::Store(location, data)) = item.asm else { return };
        let is_next = [Location::Displaced(copy, offset), Location::Displaced(X, offset)].contains(&location);
        if !is_next || (pair(X) | pair(copy)).intersects(byte(data)) {
            return;
        }
        if !item.live.intersects(pair(X) | pair(copy)) {
            merge(code, next, at, item.asm.at(Location::Displaced(X, 0)), "pointer copies avoided");
            return accesses
                .into_iter()
                .for_each(|at| code.replace(at, code[at].asm.at(Location::PostIncrement(X))));
        }
        accesses.push(next);
    }
}

/// A shift by seven that was made of a shift by four and three single ones goes through the carry.
fn shift_by_seven(code: &mut Code, at: At) {
    let Asm::Unary(SWAPRd, own) = code[at].asm else { return };
    let (left, right) = (Asm::Binary(ADDRdRr, own, own), Asm::Unary(LSRRd, own));
    let window = code.following(at).take(WINDOW).take_while(|(_, item)| !item.effects.is_barrier);
    let mut users = window.filter(|(_, item)| item.touches(byte(own) | Places::FLAGS));
    let [Some(mask), Some(first), Some(second), Some(last)] = [(); 4].map(|()| users.next()) else { return };
    let (shift, replacement) = match mask.1.asm {
        Asm::Immediate(ANDIRdK, masked, Constant::Number(0xf0)) if masked == own => {
            (left, [right, Asm::Clr(own), Asm::Unary(RORRd, own)])
        }
        Asm::Immediate(ANDIRdK, masked, Constant::Number(0x0f)) if masked == own => {
            (right, [left, Asm::Clr(own), Asm::Binary(ADCRdRr, own, own)])
        }
        _ => return,
    };
    if [first, second, last].iter().all(|(_, item)| item.asm == shift)
        && !last.1.live.intersects(flags(0..flag::T))
    {
        let (mask, shifts) = (mask.0, [first.0, second.0, last.0]);
        code.note(at, "shifts shortened");
        code.remove(at);
        code.remove(mask);
        shifts.into_iter().zip(replacement).for_each(|(at, asm)| code.replace(at, asm));
    }
}

/// Accesses of consecutive bytes take over the step behind them as `+`, or the one in front as `-`.
fn step_while_accessing(code: &mut Code, at: At, pointer: Byte) {
    if !code[at].touches(pair(pointer)) {
        return;
    }
    let displacement = |item: &Item| match item.asm {
        Asm::Load(data, Location::Displaced(own, offset))
        | Asm::Store(Location::Displaced(own, offset), data) => {
            (own == pointer && data & !1 != pointer).then_some(i32::from(offset))
        }
        _ => None,
    };
    let users = |from: At| {
        let window = code.following(from).take(WINDOW).take_while(|(_, item)| !item.effects.transfers);
        window.filter(move |(_, item)| item.touches(pair(pointer)))
    };
    let (step_at, step, accesses, location): (At, Step, Vec<At>, _) = if displacement(&code[at]) == Some(0) {
        let count = (1..)
            .zip(users(at))
            .take_while(|&(offset, (_, item))| displacement(item) == Some(offset))
            .count();
        let Some((next, _)) = users(at).nth(count) else { return };
        let Some(step) = Step::at(code, next, pointer).filter(|step| step.amount == count as i32 + 1) else {
            return;
        };
        let accesses = std::iter::once(at).chain(users(at).take(count).map(|(at, _)| at)).collect();
        (next, step, accesses, Location::PostIncrement(pointer))
    } else if let Some(step @ Step { amount: -8..0, .. }) = Step::at(code, at, pointer) {
        let descending = (0..-step.amount).rev().zip(users((at.0, at.1 + step.length - 1)));
        let accesses: Vec<At> = descending
            .take_while(|&(offset, (_, item))| displacement(item) == Some(offset))
            .map(|(_, (at, _))| at)
            .collect();
        if accesses.len() as i32 != -step.amount {
            return;
        }
        (at, step, accesses, Location::PreDecrement(pointer))
    } else {
        return;
    };
    code.note(step_at, "pointer steps merged into accesses");
    accesses.into_iter().for_each(|at| code.replace(at, code[at].asm.at(location)));
    (0..step.length).for_each(|index| code.remove((step_at.0, step_at.1 + index)));
}
