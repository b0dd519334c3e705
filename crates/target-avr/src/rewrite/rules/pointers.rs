//! Rules that let accesses move their pointer.

use super::FURTHEST;
use super::offsets::PointerMove;
use crate::body::{At, Item};
use crate::isa::Asm::*;
use crate::isa::Location::{Displaced, PostIncrement, PreDecrement};
use crate::isa::{Byte, Regs, X, Y, Z, pair};
use crate::rewrite::{Changes, Rule, Site, changes};

pub const STEPS: &[Rule] = &[
    ("pointer steps merged into accesses", step_after),
    ("pointer steps merged into accesses", step_before),
    ("pointer steps merged into accesses", access_downwards),
];

pub const COPIES: &[Rule] = &[("pointer copies avoided", walk_with_x)];

/// The next items that touch `places`, up to a transfer of control.
fn users<'a>(site: &Site<'a>, places: Regs) -> impl Iterator<Item = (At, &'a Item)> + use<'a> {
    let near = site.following().take(FURTHEST).take_while(|(_, item)| !item.effects.transfers);
    near.filter(move |(_, item)| item.touches(places))
}

/// Whether `item` accesses `offset` from `pointer`, for a register outside it.
fn accesses(item: &Item, pointer: Byte, offset: u8) -> bool {
    matches!(item.asm, Ld(data, location) | St(location, data) if location == Displaced(pointer, offset) && data & !1 != pointer)
}

/// `ld r24, Z; ldd r25, Z+1; adiw Z, 2` => `ld r24, Z+; ld r25, Z+`
fn step_after(site: &Site<'_>) -> Option<Changes> {
    let Displaced(pointer, 0) = site.item.asm.location()? else { return None };
    let mut changes = Changes::new();
    for (offset, (at, item)) in
        (0..).zip([(site.at, site.item)].into_iter().chain(users(site, pair(pointer))))
    {
        if !accesses(item, pointer, offset) {
            let step = PointerMove::at(site.body, at, pointer).filter(|step| step.amount == offset.into())?;
            changes.extend(step.positions().map(|at| (at, Removed)));
            return Some(changes);
        }
        changes.push((at, item.asm.at(PostIncrement(pointer))));
    }
    None
}

/// `sbiw Z, 2; std Z+1, r25; st Z, r24` => `st -Z, r25; st -Z, r24`
fn step_before(site: &Site<'_>) -> Option<Changes> {
    let (Adiw(pointer @ (X | Y | Z), _) | Subi(pointer @ (X | Y | Z), _)) = site.item.asm else {
        return None;
    };
    let step @ PointerMove { amount: -8..0, .. } = PointerMove::at(site.body, site.at, pointer)? else {
        return None;
    };
    let mut changes: Changes = step.positions().map(|at| (at, Removed)).collect();
    let mut users = users(&Site::new(site.body, step.positions().last()?), pair(pointer));
    for offset in (0..-step.amount as u8).rev() {
        let (at, item) = users.next().filter(|(_, item)| accesses(item, pointer, offset))?;
        changes.push((at, item.asm.at(PreDecrement(pointer))));
    }
    Some(changes)
}

/// `st -X, r24; adiw X, 1; st X, r25` => `st X, r25; st -X, r24`, where X dies or moves back. Likewise with loads.
fn access_downwards(site: &Site<'_>) -> Option<Changes> {
    let PreDecrement(pointer) = site.item.asm.location()? else { return None };
    let [(step, sum), (at, item)] = site.next()?;
    let are_alike = match (site.item.asm, item.asm) {
        (St(..), St(..)) => true,
        (Ld(low, _), Ld(high, _)) => low != high,
        _ => false,
    };
    if !are_alike
        || sum.asm != Adiw(pointer, 1)
        || !accesses(item, pointer, 0)
        || site.item.effects.is_barrier
        || item.effects.is_barrier
        || !item.live_flags().is_empty()
    {
        return None;
    }
    let mut changes = changes([(site.at, item.asm), (step, Removed), (at, site.item.asm)])?;
    if item.live.intersects(pair(pointer)) {
        let back = PointerMove::at(site.body, Site::new(site.body, at).following().next()?.0, pointer);
        changes.extend(back.filter(|back| back.amount == -1)?.positions().map(|at| (at, Removed)));
    }
    Some(changes)
}

/// `movw Z, X; ld r24, Z; ldd r25, Z+1` => `ld r24, X+; ld r25, X`, where both pointers die
fn walk_with_x(site: &Site<'_>) -> Option<Changes> {
    let Movw(copy @ (Y | Z), X) = site.item.asm else { return None };
    let (both, mut changes) = (pair(X) | pair(copy), site.becomes(Removed)?);
    for (offset, (at, item)) in (0..).zip(users(site, both)) {
        let (Ld(data, location) | St(location, data)) = item.asm else { return None };
        if ![Displaced(copy, offset), Displaced(X, offset)].contains(&location) || both.has(data) {
            return None;
        }
        if !item.live.intersects(both) {
            changes.push((at, item.asm.at(Displaced(X, 0))));
            return Some(changes);
        }
        changes.push((at, item.asm.at(PostIncrement(X))));
    }
    None
}
