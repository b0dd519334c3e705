//! `avr-share-addresses`: reaches neighbouring bytes of a global through Z, where Z is free.
//!
//! `ldd` and `std` are half the size of `lds` and `sts`, and as fast. Loading Z takes four bytes and two
//! cycles, so it pays from the third access on, and only where size is the goal.

use mi_core::ir::{Address, AddressBase, Operand};

use super::asm::{Asm, Constant, Location, Z, pair};
use super::code::{At, Code, Item};
use super::cycles::Cycles;
use crate::analysis::Goal;
use crate::target::selector;

const LEAST_ACCESSES: usize = 3;
/// How many instructions may lie between two accesses.
const GAP: usize = 64;

pub fn run(code: &mut Code) {
    if code.goal == Goal::Speed
        || code.device().is_reduced()
        || !code.items().any(|item| global(item).is_some())
    {
        return;
    }
    code.sweep_dead_code();
    let mut accesses = Vec::new();
    for (block, depth) in Cycles::depths(&code.blocks).into_iter().enumerate() {
        let mut index = 0;
        while index < code.blocks[block].items.len() && (depth == 0 || code.goal == Goal::MinSize) {
            gather(code, (block, index), &mut accesses);
            if accesses.len() >= LEAST_ACCESSES {
                share(code, &accesses);
                // Z is taken up to the last access, which the two loads have moved.
                index = accesses[accesses.len() - 1].0.1 + 2;
            }
            index += 1;
        }
    }
}

fn global(item: &Item) -> Option<Address> {
    let Location::Direct(Operand::Address(address)) = item.asm.location()? else { return None };
    (address.flags == 0 && matches!(address.base(), AddressBase::Global(_))).then_some(address)
}

/// The accesses from `at` on that one value of Z could serve.
fn gather(code: &Code, at: At, accesses: &mut Vec<(At, Address)>) {
    accesses.clear();
    let first = &code[at];
    let Some(address) = global(first) else { return };
    let is_timed = first.effects.is_barrier && at.1 > 0 && code[(at.0, at.1 - 1)].effects.is_barrier;
    if is_timed || first.touches(pair(Z)) || first.live.intersects(pair(Z)) {
        return;
    }
    accesses.push((at, address));
    let (mut lowest, mut highest, mut last) = (address.offset, address.offset, at.1);
    for (next, item) in code.following(at).take_while(|(_, item)| !item.touches(pair(Z))) {
        match global(item).filter(|own| own.base() == address.base()) {
            Some(own) if highest.max(own.offset).abs_diff(lowest.min(own.offset)) < 64 => {
                (lowest, highest, last) = (lowest.min(own.offset), highest.max(own.offset), next.1);
                accesses.push((next, own));
            }
            _ if next.1 - last > GAP => break,
            _ => {}
        }
    }
}

fn share(code: &mut Code, accesses: &[(At, Address)]) {
    let Some(base) = accesses.iter().map(|&(_, address)| address).min_by_key(|address| address.offset) else {
        return;
    };
    for &(at, address) in accesses {
        code.note(at, "accesses made through Z");
        code.replace(at, code[at].asm.at(Location::Displaced(Z, (address.offset - base.offset) as u8)));
    }
    let load = |byte, selector| Asm::Ldi(byte, Constant::Symbol(base.with_flags(selector)));
    code.insert(accesses[0].0, &[load(Z, selector::LOW), load(Z + 1, selector::HIGH)]);
}
