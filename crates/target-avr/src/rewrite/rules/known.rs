//! Rules that use what registers, flags and memory are known to hold.

use crate::analysis::values::{Id, Values};
use crate::body::Item;
use crate::isa::Asm::{self, *};
use crate::isa::Constant::Number;
use crate::isa::{Byte, Location, Regs, UPPER, flag, flags, register};
use crate::rewrite::{Changes, Known, Site, ValueRule, changes};
use crate::semantics::KnownBits;

pub const RULES: &[ValueRule] = &[
    ("redundant instructions removed", unchanged_result),
    ("known results used", known_result),
    ("redundant comparisons removed", known_flags),
    ("redundant comparisons removed", known_word_flags),
    ("redundant comparisons removed", equal_high_bytes),
    ("redundant comparisons removed", shifted_bit),
    ("known inputs used", known_carry),
    ("known inputs used", constant_input),
    ("reloads removed", reload),
    ("redundant stores removed", redundant_store),
];

/// The flags that `item` writes, that are live, and that it may change.
fn changed_flags(item: &Item, values: &Values, after: &KnownBits) -> Regs {
    let needed = item.live_flags() & item.effects.writes;
    let is_changed = |&flag: &u32| {
        needed.intersects(Regs::flag(flag))
            && (values.flag(flag).is_none() || values.state.bits.flag(flag) != after.flag(flag))
    };
    if needed.is_empty() { needed } else { flags((0..flag::I).filter(is_changed)) }
}

/// The register that `item` writes and the value that it gets, if that is all that matters about it.
fn result(item: &Item, Known { values, after }: &Known<'_>) -> Option<(Byte, Id)> {
    let (target, after) = (item.asm.result()?, after.as_ref()?);
    let id = after.get(register(target)).value().map(|value| value as Id).or_else(|| values.copied(item))?;
    changed_flags(item, values, after).is_empty().then_some((target, id))
}

/// The cheapest way to put `id` into `target` without touching the flags.
fn load(item: &Item, values: &Values, target: Byte, id: Id) -> Option<Asm> {
    match u8::try_from(id) {
        _ if values.id(target) == id => Some(Removed),
        Ok(value) if target >= UPPER && (value != 0 || !item.has_zero) => Some(Ldi(target, Number(value))),
        _ => values.holder(id, Regs::BYTES).map(|source| Mov(target, source)),
    }
}

/// `andi r24, 15; andi r24, 31` => `andi r24, 15`
fn unchanged_result(site: &Site<'_>, known: &Known<'_>) -> Option<Changes> {
    let (target, id) = result(site.item, known)?;
    let is_held = known.values.id(target) == id && (target != site.body.abi.zero || site.item.has_zero);
    if is_held { site.becomes(Removed) } else { None }
}

/// `clr r25; or r25, r19` => `clr r25; mov r25, r19`
fn known_result(site: &Site<'_>, known: &Known<'_>) -> Option<Changes> {
    let (target, id) = result(site.item, known).filter(|&(target, _)| target != site.body.abi.zero)?;
    match load(site.item, known.values, target, id) {
        Some(Mov(..)) if matches!(site.item.asm, Ldi(..)) && id != 0 => None,
        Some(asm) => site.becomes(asm),
        None => {
            if id == 0 && site.item.live_flags().is_empty() {
                site.becomes(Clr(target))
            } else {
                None
            }
        }
    }
}

/// The flags that are already as a comparison of `bytes` with zero would leave them. `sign` is the highest.
fn settled_flags(values: &Values, bytes: [Id; 2], sign: Id) -> Regs {
    let (tested, has_no_overflow) = (values.state.tested, values.flag(flag::V) == Some(false));
    let of_sign = Regs::flag(flag::N) | Regs::flag(flag::S).only_if(has_no_overflow);
    Regs::flag(flag::Z).only_if(tested.zero == Some(bytes)) | of_sign.only_if(tested.sign == Some(sign))
}

/// `dec r24; cpi r24, 0` => `dec r24`
fn known_flags(site: &Site<'_>, Known { values, after }: &Known<'_>) -> Option<Changes> {
    let of_byte = |left: Byte| settled_flags(values, [values.id(left), 0], values.id(left));
    let settled = match site.item.asm {
        Tst(left) | Cpi(left, Number(0)) => of_byte(left),
        Cp(left, right) if values.id(right) == 0 => of_byte(left),
        // Equal high bytes leave the order of the low ones.
        Cpc(left, right) if values.id(left) == values.id(right) && values.state.tested.is_difference => {
            flags([flag::Z, flag::C])
        }
        Cp(..) | Cpc(..) | Cpi(..) => Regs::NONE,
        _ => return None,
    };
    if settled.contains(changed_flags(site.item, values, after.as_ref()?)) {
        site.becomes(Removed)
    } else {
        None
    }
}

/// `sbiw r24, 1; cp r24, r1; cpc r25, r1` => `sbiw r24, 1`
fn known_word_flags(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    if let Cp(low, zero) = site.item.asm
        && let Some([(next, second @ &Item { asm: Cpc(high, also_zero), .. })]) = site.next()
        && [values.id(zero), values.id(also_zero)] == [0, 0]
        && settled_flags(values, [values.id(low), values.id(high)], values.id(high))
            .contains(second.live_flags())
    {
        return changes([(site.at, Removed), (next, Removed)]);
    }
    None
}

/// `cp r24, r22; cpc r1, r1; brlt` => `cp r24, r22; brlo`
fn equal_high_bytes(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    if let Cpc(left, right) = site.item.asm
        && values.id(left) == values.id(right)
        && values.state.tested.is_difference
        && site.item.live_flags() == Regs::flag(flag::S)
        && let Some((branch, item)) = site.following().take(8).find(|(_, item)| item.touches(Regs::FLAGS))
        && let Branch(flag::S, value) = item.asm
        && item.live_flags().is_empty()
    {
        return changes([(site.at, Removed), (branch, Branch(flag::C, value))]);
    }
    None
}

/// `mov r18, r24; lsl r18; tst r24; brmi` => `mov r18, r24; lsl r18; brcs`, and the same with `lsr` and `andi 1`
fn shifted_bit(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let (tested, bit, deciding) = match site.item.asm {
        Tst(tested) => (tested, 7, flags([flag::N, flag::S])),
        Cp(tested, zero) if values.id(zero) == 0 => (tested, 7, flags([flag::N, flag::S])),
        Andi(tested, Number(1)) if !site.item.live.has(tested) => (tested, 0, Regs::flag(flag::Z)),
        _ => return None,
    };
    if values.state.tested.shifted == Some((values.id(tested), bit))
        && let Some((branch, item)) = site.following().take(8).find(|(_, item)| item.touches(Regs::FLAGS))
        && let Branch(flag, value) = item.asm
        && deciding.contains(site.item.live_flags() | Regs::flag(flag))
        && item.live_flags().is_empty()
    {
        return changes([(site.at, Removed), (branch, Branch(flag::C, value != (flag == flag::Z)))]);
    }
    None
}

/// `adc r25, r23` => `add r25, r23`, where the carry is clear
fn known_carry(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let keeps_zero = || values.flag(flag::Z) == Some(true) || !site.item.live.intersects(Regs::flag(flag::Z));
    let asm = match site.item.asm {
        Adc(d, r) => Add(d, r),
        Ror(d) => Lsr(d),
        Sbc(d, r) if keeps_zero() => Sub(d, r),
        Sbci(d, k @ Number(_)) if keeps_zero() => Subi(d, k),
        Cpc(a, b) if keeps_zero() => Cp(a, b),
        _ => return None,
    };
    if values.flag(flag::C) == Some(false) { site.becomes(asm) } else { None }
}

/// `ldi r18, 7; and r24, r18` => `andi r24, 7`
fn constant_input(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let item = site.item;
    let has_dead_flags = !item.live_flags().intersects(item.effects.writes);
    let constant = |left: Byte, right: Byte| {
        values.constant(right).filter(|&value| left >= UPPER && (value != 0 || !item.has_zero))
    };
    site.becomes(match item.asm {
        Cpi(a, Number(0)) if item.has_zero => Cp(a, site.body.abi.zero),
        Cp(a, b) => Cpi(a, Number(constant(a, b)?)),
        And(d, r) => Andi(d, Number(constant(d, r)?)),
        Or(d, r) => Ori(d, Number(constant(d, r)?)),
        Sub(d, r) => Subi(d, Number(constant(d, r)?)),
        Sbc(d, r) => Sbci(d, Number(constant(d, r)?)),
        Add(d, r) if has_dead_flags && values.id(r) == 1 => Inc(d),
        Add(d, r) if has_dead_flags => Subi(d, Number(constant(d, r)?.wrapping_neg())),
        Eor(d, r) if has_dead_flags && constant(d, r)? == 0x80 => Subi(d, Number(0x80)),
        _ => return None,
    })
}

/// What memory holds where `item` accesses it, if the access does nothing else and nobody sees it.
fn stored(item: &Item, values: &Values) -> Option<Id> {
    let location @ (Location::Displaced(..) | Location::Direct(_)) = item.asm.location()? else {
        return None;
    };
    values.stored(location).filter(|_| !item.effects.is_barrier)
}

/// `std Y+1, r24; ldd r22, Y+1` => `std Y+1, r24; mov r22, r24`
fn reload(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let Ld(target, _) = site.item.asm else { return None };
    site.becomes(load(site.item, values, target, stored(site.item, values)?)?)
}

/// `ldd r24, Y+1; std Y+1, r24` => `ldd r24, Y+1`
fn redundant_store(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let St(_, source) = site.item.asm else { return None };
    if stored(site.item, values)? == values.id(source) { site.becomes(Removed) } else { None }
}
