//! `avr-reassign`: gives values other registers, so that moves and saves vanish.
//!
//! LLVM allocates whole pairs, and never Y. Once its pseudos are expanded and simplified, single bytes are
//! free for long stretches. No step here adds an instruction.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

mod saves;
mod webs;

use hashbrown::HashSet;

use self::saves::Saves;
use self::webs::{Colours, Node, Webs};
use super::asm::{Asm, Byte, Constant, X, Y, Z, byte, number};
use super::code::{At, Code};
use super::cycles::Cycles;
use crate::op::*;
use crate::semantics::Places;

/// The most groups that are moved out of the way for one copy.
const MOST_EVICTIONS: usize = 3;

pub fn run(code: &mut Code) {
    code.sweep_dead_code();
    code.for_each(commute);
    for block in 0..code.blocks.len() {
        (0..code.blocks[block].items.len()).rev().for_each(|index| sink_constant(code, (block, index)));
    }
    let depths = Cycles::depths(&code.blocks);
    Saves::find(code).claim_y(code, &depths);
    code.sweep_dead_code();

    let saves = Saves::find(code);
    let mut webs = Webs::new(code);
    let mut copies = webs.copies().to_vec();
    copies.sort_by_key(|copy| std::cmp::Reverse(depths[copy.block]));
    let mut tried = HashSet::new();
    for copy in copies {
        if tried.insert((webs.root(copy.target), webs.root(copy.source))) {
            coalesce(&mut webs, copy.target, copy.source);
        }
    }
    let mut banned = 0;
    for saved in saves.removable().registers().map(number) {
        if vacate(&mut webs, saved, banned) {
            banned |= 1 << saved;
        }
    }
    webs.apply(code);
    Saves::find(code).release_unused(code);
    code.sweep_dead_code();
}

/// Turns `mov d, s; add d, x` into `add x, s; mov d, x` if `x` dies and `s` does not: that move can vanish.
fn commute(code: &mut Code, at: At) {
    if let Asm::Mov(target, source) = code[at].asm
        && let Some((next, item)) = code.following(at).next()
        && let Asm::Binary(opcode @ (ADDRdRr | ADCRdRr | ANDRdRr | ORRdRr | EORRdRr), own, other) = item.asm
        && own == target
        && ![target, source, code.zero, code.temporary].contains(&other)
        && !item.live.intersects(byte(other))
        && (source <= 1 || item.live.intersects(byte(source)))
    {
        code.replace(at, Asm::Binary(opcode, other, source));
        code.replace(next, Asm::Mov(target, other));
    }
}

/// Moves the load of a constant behind the comparison that follows it, whose inputs may want its register.
fn sink_constant(code: &mut Code, at: At) {
    let target = match code[at].asm {
        Asm::Ldi(target, Constant::Number(_)) => target,
        Asm::Mov(target, source) if source == code.zero => target,
        _ => return,
    };
    let comparison = code.following(at).take(8).take_while(|(_, item)| {
        matches!(item.asm, Asm::Compare(..) | Asm::Cpi(..) | Asm::Tst(_)) && !item.touches(byte(target))
    });
    if let Some((last, _)) = comparison.last() {
        code.sink(at, last);
    }
}

/// Tries to give both ends of a copy one register: that of either, or a third.
fn coalesce(webs: &mut Webs, target: Node, source: Node) {
    let ends = [(target, source), (source, target)];
    let _ = webs.join_if_alike(target, source)
        || !webs.has_fuel()
        || ends.iter().any(|&(own, other)| webs.try_join(own, webs.colour(other)))
        || ends.iter().any(|&(own, other)| {
            webs.attempt(|webs| {
                evict_for(webs, own, webs.colour(other), other) && webs.try_join(own, webs.colour(other))
            })
        })
        || meet_elsewhere(webs, target, source);
}

/// Moves both ends to a register that both can use. That matters where one must be a pointer.
fn meet_elsewhere(webs: &mut Webs, target: Node, source: Node) -> bool {
    let common =
        webs.allowed(target) & webs.allowed(source) & !(1 << webs.colour(target) | 1 << webs.colour(source));
    let vacant = webs.vacant(source, common);
    let free = webs.joinable(target, vacant);
    let pointer = Y + webs.colour(source) % 2;
    let candidate =
        preferred(free).or((common >> pointer & 1 != 0 && webs.colour(target) >= X).then_some(pointer));
    candidate.is_some_and(|colour| {
        webs.attempt(|webs| {
            evict_for(webs, source, colour, target)
                && try_move(webs, source, 1 << colour)
                && webs.try_join(target, colour)
        })
    })
}

/// Moves the groups that keep `own` from `colour` elsewhere, but for that of `partner`.
fn evict_for(webs: &mut Webs, own: Node, colour: Byte, partner: Node) -> bool {
    if webs.allowed(own) >> colour & 1 == 0 {
        return false;
    }
    let Some(blockers) = webs.blockers(own, colour, partner, MOST_EVICTIONS) else { return false };
    if blockers.is_empty() {
        return true;
    }
    webs.park(own);
    blockers.into_iter().all(|blocker| try_move(webs, blocker, !(3 << (colour & !1))))
}

/// Moves a group to the best of `wanted` that is vacant.
fn try_move(webs: &mut Webs, node: Node, wanted: Colours) -> bool {
    preferred(webs.vacant(node, wanted)).map(|colour| webs.move_to(node, colour)).is_some()
}

/// Moves everything out of the saved register `saved`, but into none of `banned`.
fn vacate(webs: &mut Webs, saved: Byte, banned: Colours) -> bool {
    webs.attempt(|webs| {
        webs.nodes().all(|node| {
            webs.colour(node) != saved || webs.allowed(node) == 0 || try_move(webs, node, !banned)
        })
    })
}

/// Registers that need no saving come first, pointers last among them. Saved ones are taken from the top.
fn preferred(colours: Colours) -> Option<Byte> {
    let among = |mask: Colours| Places(colours & mask).registers().map(number);
    among(0x03fc_0000 | 3 << X | 3 << Z)
        .next()
        .or_else(|| among(0x0003_ffff).last())
        .or_else(|| among(3 << Y).next())
}
