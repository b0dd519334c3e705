//! Reaching neighbouring bytes of a global through Z, where Z is free.
//!
//! `ldd` and `std` are half the size of `lds` and `sts`, and as fast. Loading Z takes four bytes and two
//! cycles, so it pays from the third access on, and only where size is the goal.

use mi_core::ir::{Address, AddressBase, Operand};

use crate::analysis::Loops;
use crate::body::{At, Body, Editor, Goal, Item};
use crate::isa::{Asm, Constant, Location, Z, pair};
use crate::rewrite::Changes;
use crate::target::selector;

const LEAST_ACCESSES: usize = 3;
/// How many instructions may lie between two accesses.
const GAP: usize = 64;

/// `lds r24, g; lds r25, g+1; sts g+4, r22` => `ldi r30, lo8(g); ldi r31, hi8(g); ld r24, Z; ldd r25, Z+1; std Z+4, r22`
pub fn run(editor: &mut Editor) {
    if editor.goal == Goal::Speed || editor.device().is_reduced() {
        return;
    }
    let (order, loops) = (editor.walk(), Loops::new(editor));
    for block in order {
        let mut index = 0;
        while index < editor.blocks[block].items.len()
            && (loops.depth(block) == 0 || editor.goal == Goal::MinSize)
        {
            index = share(editor, (block, index)).unwrap_or(index) + 1;
        }
    }
}

fn global(item: &Item) -> Option<Address> {
    let Location::Direct(Operand::Address(address)) = item.asm.location()? else { return None };
    (address.flags == 0 && matches!(address.base(), AddressBase::Global(_)) && !item.is_fixed)
        .then_some(address)
}

/// The accesses from `at` on that one value of Z could serve.
fn gather(body: &Body, at: At, first: Address) -> Vec<(At, Address)> {
    let (mut accesses, mut lowest, mut highest, mut last) = (Vec::new(), first.offset, first.offset, at.1);
    for (next, item) in body.items_from(at).take_while(|(_, item)| !item.touches(pair(Z))) {
        match global(item).filter(|own| own.base() == first.base()) {
            Some(own) if highest.max(own.offset).abs_diff(lowest.min(own.offset)) < 64 => {
                (lowest, highest, last) = (lowest.min(own.offset), highest.max(own.offset), next.1);
                accesses.push((next, own));
            }
            _ if next.1 - last > GAP => break,
            _ => {}
        }
    }
    accesses
}

/// Shares Z among the accesses that start at `at`, and gives the index that the last of them has then.
fn share(editor: &mut Editor, at @ (block, _): At) -> Option<usize> {
    let first = global(&editor[at]).filter(|_| !editor[at].live.intersects(pair(Z)))?;
    let accesses = gather(editor, at, first);
    let (last, _) = *accesses.get(LEAST_ACCESSES - 1..)?.last()?;
    let base = accesses.iter().map(|&(_, address)| address).min_by_key(|address| address.offset)?;
    // Z is loaded before the timed window that the first access may lie in.
    let free = editor.items_before((block, at.1 + 1)).take_while(|(_, item)| !item.touches(pair(Z)));
    let ((_, start), _) = { free }.find(|(_, item)| item.window == 0)?;
    let loads = [(Z, selector::LOW), (Z + 1, selector::HIGH)].map(|(half, selector)| {
        editor.item_like(at, Asm::Ldi(half, Constant::Symbol(base.with_flags(selector))))
    });
    let through_z = |&(at, address): &(At, Address)| {
        (
            (block, at.1 + loads.len()),
            editor[at].asm.at(Location::Displaced(Z, (address.offset - base.offset) as u8)),
        )
    };
    let changes: Changes = accesses.iter().map(through_z).collect();
    let is_shared =
        editor.splice(block, start..start, &loads) && editor.rewrite("addresses shared through Z", &changes);
    is_shared.then_some(last.1 + loads.len())
}
