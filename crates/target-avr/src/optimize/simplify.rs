//! `avr-simplify`: rewrites each instruction by what its inputs are known to hold.
//!
//! Most rules save nothing by themselves. They make an instruction read an older copy, a constant or the
//! zero register, so that whatever fed it becomes dead.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use super::asm::{Asm, Byte, Constant, Location, UPPER, WORDS, X, Y, Z, byte, pair};
use super::code::{At, Code, Item};
use super::values::{self, Id, Values};
use crate::op::*;
use crate::semantics::{KnownBits, Places, flag};

pub fn run(code: &mut Code) {
    code.sweep_dead_code();
    values::sweep(code, improve);
    code.sweep_dead_code();
}

/// A replacement, and the count that it goes under.
type Rewrite = Option<(Asm, &'static str)>;

/// Applies rules to the item at `at` until none fits, and gives the known bits behind it if it has them.
pub fn improve(code: &mut Code, values: &mut Values, at: At) -> Option<KnownBits> {
    // One rule prepares for another, but no chain is longer than this.
    for _ in 0..4 {
        let item = code[at];
        let (rewrite, bits) = match item.asm {
            Asm::Other | Asm::Removed => return None,
            Asm::Load(..) | Asm::Store(..) => {
                (known_memory(values, &item).or_else(|| older_pointer(code, values, &item)), None)
            }
            Asm::Movw(..) => (word_move(code, values, at), None),
            _ => {
                let bits = values.bits_after(code.function, &item);
                let rewrite = known_result(code, values, &item, &bits)
                    .or_else(|| known_flags(code, values, at, &bits))
                    .or_else(|| known_input(code, values, &item));
                (rewrite, Some(bits))
            }
        };
        match rewrite.filter(|&(asm, _)| asm != item.asm).or_else(|| older_copies(values, &item)) {
            Some((asm, what)) => {
                code.note(at, what);
                code.replace(at, asm);
            }
            None => return bits,
        }
    }
    None
}

/// The cheapest way to put `id` into `target` without touching the flags.
fn materialize(values: &Values, target: Byte, id: Id) -> Option<Asm> {
    match u8::try_from(id) {
        _ if values.id(target) == id => Some(Asm::Removed),
        Ok(value) if target >= UPPER && (value != 0 || !values.state.has_zero) => {
            Some(Asm::Ldi(target, Constant::Number(value)))
        }
        _ => values.holder(id, 0).map(|source| Asm::Mov(target, source)),
    }
}

/// The flags that `item` writes, that are live, and that it may change.
fn changed_flags(values: &Values, item: &Item, after: &KnownBits) -> Places {
    let needed = item.live_flags() & item.effects.writes;
    let is_changed = |&flag: &u32| {
        needed.intersects(Places::flag(flag))
            && (values.flag(flag).is_none() || values.state.bits.flag(flag) != after.flag(flag))
    };
    if needed == Places::NONE { needed } else { flags((0..flag::I).filter(is_changed)) }
}

pub fn flags(flags: impl IntoIterator<Item = u32>) -> Places {
    flags.into_iter().fold(Places::NONE, |places, flag| places | Places::flag(flag))
}

/// An instruction whose result is a constant, or is in a register already.
fn known_result(code: &Code, values: &mut Values, item: &Item, after: &KnownBits) -> Rewrite {
    let (Asm::Mov(target, _)
    | Asm::Ldi(target, _)
    | Asm::Clr(target)
    | Asm::Binary(_, target, _)
    | Asm::Immediate(_, target, _)
    | Asm::Unary(_, target)) = item.asm
    else {
        return None;
    };
    if changed_flags(values, item, after) != Places::NONE {
        return None;
    }
    let known = after.get(super::asm::register(target)).value().map(|value| value as Id);
    let id = known.or_else(|| values.copied(item))?;
    if target == code.zero {
        return (id == 0 && values.state.has_zero)
            .then_some((Asm::Removed, "redundant instructions removed"));
    }
    match materialize(values, target, id) {
        Some(Asm::Removed) => Some((Asm::Removed, "redundant instructions removed")),
        Some(Asm::Mov(..)) if matches!(item.asm, Asm::Ldi(..)) && id != 0 => None,
        Some(asm) => Some((asm, "known results used")),
        None => {
            (id == 0 && item.live_flags() == Places::NONE).then_some((Asm::Clr(target), "known results used"))
        }
    }
}

/// A comparison that tells what the flags say already.
fn known_flags(code: &mut Code, values: &Values, at: At, after: &KnownBits) -> Rewrite {
    const REMOVED: Rewrite = Some((Asm::Removed, "redundant comparisons removed"));
    let (item, tested) = (code[at], values.state.tested);
    // The flags that would be the same after a comparison of these bytes with zero.
    let settled = |bytes: [Id; 2], sign: Id| {
        let has_sign = tested.sign == Some(sign);
        let settled = [
            (flag::Z, tested.zero == Some(bytes)),
            (flag::N, has_sign),
            (flag::S, has_sign && values.flag(flag::V) == Some(false)),
        ];
        flags(settled.into_iter().filter(|&(_, is_settled)| is_settled).map(|(flag, _)| flag))
    };
    let settled = match item.asm {
        Asm::Tst(left) | Asm::Cpi(left, Constant::Number(0)) => {
            settled([values.id(left), 0], values.id(left))
        }
        Asm::Compare(CPRdRr, left, right) if values.id(right) == 0 => {
            if let Some((next, &Item { asm: Asm::Compare(CPCRdRr, high, zero), live, .. })) =
                code.following(at).next()
                && values.id(zero) == 0
                && !(live & Places::FLAGS)
                    .intersects(!settled([values.id(left), values.id(high)], values.id(high)))
            {
                code.remove(next);
                return REMOVED;
            }
            settled([values.id(left), 0], values.id(left))
        }
        // Equal high bytes leave the order of the low ones.
        Asm::Compare(CPCRdRr, left, right) if values.id(left) == values.id(right) && tested.is_difference => {
            if item.live_flags() == Places::flag(flag::S) && branch_unsigned(code, at) {
                return REMOVED;
            }
            flags([flag::Z, flag::C])
        }
        Asm::Compare(..) | Asm::Cpi(..) => Places::NONE,
        _ => return None,
    };
    if changed_flags(values, &item, after).intersects(!settled) { None } else { REMOVED }
}

/// Makes the only reader of S behind `at` a branch on C, if it is a branch and only moves come first.
fn branch_unsigned(code: &mut Code, at: At) -> bool {
    let Some((branch, item)) = code.following(at).take(8).find(|(_, item)| item.touches(Places::FLAGS))
    else {
        return false;
    };
    let opcode = match code.function.opcode(item.inst) {
        _ if item.live_flags() != Places::NONE => return false,
        BRLTk => BRLOk,
        BRGEk => BRSHk,
        _ => return false,
    };
    code.function.set_opcode(code[branch].inst, opcode);
    code.reread(branch);
    code.blocks[at.0].items[at.1..branch.1].iter_mut().for_each(|item| item.live |= Places::flag(flag::C));
    true
}

/// An instruction with a constant input, or with a carry that is known to be clear.
fn known_input(code: &Code, values: &Values, item: &Item) -> Rewrite {
    let no_carry = values.flag(flag::C) == Some(false);
    let starts_chain =
        no_carry && (values.flag(flag::Z) == Some(true) || !item.live.intersects(Places::flag(flag::Z)));
    let has_dead_flags = !item.live_flags().intersects(item.effects.writes);
    let immediate = |left: Byte, right: Byte| {
        values.constant(right).filter(|&value| left >= UPPER && (value != 0 || !values.state.has_zero))
    };
    let asm = match item.asm {
        Asm::Binary(ADCRdRr, left, right) if no_carry => Asm::Binary(ADDRdRr, left, right),
        Asm::Binary(SBCRdRr, left, right) if starts_chain => Asm::Binary(SUBRdRr, left, right),
        Asm::Immediate(SBCIRdK, left, k @ Constant::Number(_)) if starts_chain => {
            Asm::Immediate(SUBIRdK, left, k)
        }
        Asm::Compare(CPCRdRr, left, right) if starts_chain => Asm::Compare(CPRdRr, left, right),
        Asm::Unary(RORRd, target) if no_carry => Asm::Unary(LSRRd, target),
        Asm::Cpi(left, Constant::Number(0)) if values.state.has_zero => Asm::Compare(CPRdRr, left, code.zero),
        Asm::Compare(CPRdRr, left, right) => Asm::Cpi(left, Constant::Number(immediate(left, right)?)),
        Asm::Binary(ADDRdRr, target, right) if has_dead_flags && values.id(right) == 1 => {
            Asm::Unary(INCRd, target)
        }
        Asm::Binary(opcode, left, right) => {
            let value = immediate(left, right)?;
            let (opcode, value) = match opcode {
                ANDRdRr => (ANDIRdK, value),
                ORRdRr => (ORIRdK, value),
                SUBRdRr => (SUBIRdK, value),
                SBCRdRr => (SBCIRdK, value),
                ADDRdRr if has_dead_flags => (SUBIRdK, value.wrapping_neg()),
                EORRdRr if has_dead_flags && value == 0x80 => (SUBIRdK, value),
                _ => return None,
            };
            Asm::Immediate(opcode, left, Constant::Number(value))
        }
        _ => return None,
    };
    Some((asm, "known inputs used"))
}

/// Reads each byte from the register that has held it longest.
fn older_copies(values: &Values, item: &Item) -> Rewrite {
    let mut asm = item.asm;
    let stepped = match asm {
        Asm::Binary(_, left, right) if left == right => return None,
        Asm::Store(Location::PostIncrement(pointer) | Location::PreDecrement(pointer), _) => pair(pointer),
        _ => Places::NONE,
    };
    let mut is_changed = false;
    for (source, role) in
        asm.operands().into_iter().flatten().filter(|(_, role)| !role.is_written && !role.is_pair)
    {
        let holder = values.holder(values.id(*source), role.lowest);
        if let Some(older) = holder.filter(|&holder| holder != *source && !stepped.intersects(byte(holder))) {
            (*source, is_changed) = (older, true);
        }
    }
    is_changed.then_some((asm, "copies propagated"))
}

fn word_move(code: &mut Code, values: &Values, at: At) -> Rewrite {
    let Item { asm: Asm::Movw(target, source), live, .. } = code[at] else { return None };
    let is_needed = |half: Byte| {
        live.intersects(byte(target + half)) && values.id(target + half) != values.id(source + half)
    };
    let distance = values.word(source).minus(values.word(target));
    let asm = match (is_needed(0), is_needed(1)) {
        _ if distance == Some(0) => Asm::Removed,
        (false, false) => Asm::Removed,
        (true, false) => Asm::Mov(target, source),
        (false, true) => Asm::Mov(target + 1, source + 1),
        (true, true) => {
            // The target may be near the sum that it is about to get.
            if let Some((next, added)) = code.following(at).next()
                && let Asm::AddWord(own @ WORDS.., amount) = added.asm
                && own == target
                && added.live_flags() == Places::NONE
                && let Some(amount @ -63..=63) = distance.map(|distance| distance.wrapping_add(amount.into()))
            {
                code.replace(
                    next,
                    if amount == 0 { Asm::Removed } else { Asm::AddWord(target, amount as i8) },
                );
                return Some((Asm::Removed, "sums reused"));
            }
            let holder = values.pair_holder([values.id(source), values.id(source + 1)])?;
            return Some((Asm::Movw(target, holder), "copies propagated"));
        }
    };
    Some((asm, "word moves narrowed or removed"))
}

/// A load of what is in a register, or a store of what is there already.
fn known_memory(values: &mut Values, item: &Item) -> Rewrite {
    let location @ (Location::Displaced(..) | Location::Direct(_)) = item.asm.location()? else {
        return None;
    };
    let id = values.stored(location).filter(|_| !item.effects.is_barrier)?;
    match item.asm {
        Asm::Load(target, _) => Some((materialize(values, target, id)?, "reloads removed")),
        Asm::Store(_, source) if values.id(source) == id => Some((Asm::Removed, "redundant stores removed")),
        _ => None,
    }
}

/// Reaches the same address through Y, or else through the pointer that has been near it longest.
fn older_pointer(code: &Code, values: &Values, item: &Item) -> Rewrite {
    let Location::Displaced(own, offset) = item.asm.location()? else { return None };
    let address = values.word(own).plus(offset.into());
    let reaching = [Y, Z, X].into_iter().filter_map(|pointer| {
        let offset = address.minus(values.word(pointer))?;
        let limit = if pointer == X || code.device().is_reduced() { 0 } else { 63 };
        (0..=limit).contains(&offset).then_some((pointer, offset as u8))
    });
    let (pointer, offset) =
        reaching.min_by_key(|&(pointer, _)| (pointer != Y, values.pair_since(pointer)))?;
    Some((item.asm.at(Location::Displaced(pointer, offset)), "pointers propagated"))
}
