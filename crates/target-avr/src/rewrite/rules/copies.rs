//! Rules that read the oldest copy of a value. Most save nothing by themselves, but leave a move dead.

use crate::body::Item;
use crate::isa::Asm::*;
use crate::isa::{Byte, Location, Regs, X, Y, Z, pair};
use crate::rewrite::{Changes, Known, Site, ValueRule, changes};

pub const RULES: &[ValueRule] = &[
    ("word moves narrowed or removed", needless_halves),
    ("sums reused", nearby_sum),
    ("pointers propagated", older_pointer),
    ("copies propagated", older_copies),
];

/// `movw r24, r22` => `mov r24, r22`, where r25 is dead or holds its value already
fn needless_halves(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let Movw(target, source) = site.item.asm else { return None };
    let is_needed = |half: Byte| {
        site.item.live.has(target + half) && values.id(target + half) != values.id(source + half)
    };
    site.becomes(match (is_needed(0), is_needed(1)) {
        _ if values.word(source) == values.word(target) => Removed,
        (false, false) => Removed,
        (true, false) => Mov(target, source),
        (false, true) => Mov(target + 1, source + 1),
        (true, true) => return None,
    })
}

/// `movw Z, Y; adiw Z, 7` => `adiw Z, 2`, where Z is Y + 5
fn nearby_sum(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    if let Movw(target, source) = site.item.asm
        && let Some([(next, added @ &Item { asm: Adiw(stepped, amount), .. })]) = site.next()
        && stepped == target
        && added.live_flags().is_empty()
        && let amount @ -63..=63 = values.word(source).minus(values.word(target))?.wrapping_add(amount.into())
    {
        return changes([
            (site.at, Removed),
            (next, if amount == 0 { Removed } else { Adiw(target, amount as i8) }),
        ]);
    }
    None
}

/// `movw Z, Y; adiw Z, 7; std Z+1, r24` => `movw Z, Y; adiw Z, 7; std Y+8, r24`
fn older_pointer(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let Location::Displaced(base, offset) = site.item.asm.location()? else { return None };
    // Y is the first choice, and most accesses are to the frame.
    if base == Y && offset <= site.body.device().largest_displacement(Y) {
        return None;
    }
    let address = values.word(base).plus(offset.into());
    let reaching = [Y, Z, X].into_iter().filter_map(|pointer| {
        let offset = u8::try_from(address.minus(values.word(pointer))?).ok()?;
        (offset <= site.body.device().largest_displacement(pointer)).then_some((pointer, offset))
    });
    let (pointer, offset) =
        reaching.min_by_key(|&(pointer, _)| (pointer != Y, values.pair_since(pointer)))?;
    if pointer != base { site.becomes(site.item.asm.at(Location::Displaced(pointer, offset))) } else { None }
}

/// `mov r18, r24; add r22, r18` => `mov r18, r24; add r22, r24`
fn older_copies(site: &Site<'_>, Known { values, .. }: &Known<'_>) -> Option<Changes> {
    let mut asm = site.item.asm;
    // The manual leaves `st Z+, r30` undefined.
    let stepped = match asm {
        Movw(target, source) => {
            return site
                .becomes(Movw(target, values.pair_holder([values.id(source), values.id(source + 1)])?));
        }
        St(Location::PostIncrement(pointer) | Location::PreDecrement(pointer), _) => pair(pointer),
        _ if asm.has_equal_inputs() => return None,
        _ => Regs::NONE,
    };
    asm.for_each_register(|source, role| {
        if !role.is_written && !role.is_pair {
            *source = values.holder(values.id(*source), role.allowed - stepped).unwrap_or(*source);
        }
    });
    if asm != site.item.asm { site.becomes(asm) } else { None }
}
