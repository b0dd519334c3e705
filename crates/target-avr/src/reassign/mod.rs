//! `avr-reassign`: gives values other registers, so that moves and saves vanish.
//!
//! It finds the copies that the passes since allocation have made needless, and the registers that they have freed.
//! No step here adds an instruction.

mod groups;

use hashbrown::HashSet;
use mi_core::pass::Pass;

use self::groups::{Groups, Segment};
use crate::analysis::Loops;
use crate::body::{At, Editor, body_pass};
use crate::frame::Saves;
use crate::isa::Asm::*;
use crate::isa::{Byte, Constant, Regs, X, Y, byte, pair};
use crate::rewrite::{self, Changes, Site, changes};

/// `avr-reassign`, which gives values other registers.
pub const REASSIGN: Pass =
    body_pass!("avr-reassign", "Reassign registers so that moves and saves vanish", run);

/// The most groups that are moved out of the way for one copy.
const MOST_EVICTIONS: usize = 3;

fn run(editor: &mut Editor) {
    rewrite::apply(editor, &[("operands commuted", commute)]);
    for block in editor.walk() {
        for index in (0..editor.blocks[block].items.len()).rev() {
            sink_constant(editor, (block, index));
        }
    }
    let loops = Loops::new(editor);
    Saves::find(editor).claim_y(editor, &loops);

    let (saves, mut groups) = (Saves::find(editor), Groups::new(editor));
    let mut copies = groups.copies().to_vec();
    copies.sort_by_key(|copy| std::cmp::Reverse(loops.depth(copy.block)));
    let mut tried = HashSet::new();
    for copy in copies {
        if tried.insert((groups.root(copy.target), groups.root(copy.source))) {
            coalesce(&mut groups, copy.target, copy.source);
        }
    }
    let mut vacated = Regs::NONE;
    for saved in saves.removable().bytes() {
        vacated |= byte(saved).only_if(vacate(&mut groups, saved, vacated));
    }
    groups.apply(editor);
    Saves::find(editor).release_unused(editor);
}

/// `mov d, s; add d, x` => `add x, s; mov d, x`, where `x` dies and `s` does not, since that move can vanish
fn commute(site: &Site<'_>) -> Option<Changes> {
    if let Mov(target, source) = site.item.asm
        && let Some([(next, item)]) = site.next()
        && let Add(result, other)
        | Adc(result, other)
        | And(result, other)
        | Or(result, other)
        | Eor(result, other) = item.asm
        && result == target
        && !(item.live | byte(target) | byte(source) | site.body.abi.reserved()).has(other)
        && (source <= 1 || item.live.has(source))
    {
        let commuted = item.asm.renamed(|register| if register == target { other } else { source });
        return changes([(site.at, commuted), (next, Mov(target, other))]);
    }
    None
}

/// Moves the load of a constant after the comparison that follows it, whose inputs may want its register.
fn sink_constant(editor: &mut Editor, at: At) {
    let target = match editor[at].asm {
        Ldi(target, Constant::Number(_)) => target,
        Mov(target, source) if source == editor.abi.zero => target,
        _ => return,
    };
    let comparison = Site::new(editor, at).following().take(8).take_while(|(_, item)| {
        matches!(item.asm, Cp(..) | Cpc(..) | Cpi(..) | Tst(_)) && !item.touches(byte(target))
    });
    if let Some(((_, last), _)) = comparison.last() {
        editor.sink(at, last);
    }
}

/// Tries to give both ends of a copy one register: that of either, or a third.
fn coalesce(groups: &mut Groups, target: Segment, source: Segment) {
    let ends = [(target, source), (source, target)];
    if groups.join_if_alike(target, source) || !groups.has_fuel() {
        return;
    }
    for (moved, other) in ends {
        if groups.try_join(moved, groups.register(other)) {
            return;
        }
    }
    for (moved, other) in ends {
        if groups.attempt(|groups| {
            evict_for(groups, moved, groups.register(other), other)
                && groups.try_join(moved, groups.register(other))
        }) {
            return;
        }
    }
    meet_elsewhere(groups, target, source);
}

/// Moves both ends to a register that both can use. That matters where one must be a pointer.
fn meet_elsewhere(groups: &mut Groups, target: Segment, source: Segment) -> bool {
    let common = (groups.allowed(target) & groups.allowed(source))
        - byte(groups.register(target))
        - byte(groups.register(source));
    let vacant = groups.vacant(source, common);
    let (free, pointer) = (groups.joinable(target, vacant), Y + groups.register(source) % 2);
    let candidate =
        preferred(free).or((common.has(pointer) && groups.register(target) >= X).then_some(pointer));
    candidate.is_some_and(|register| {
        groups.attempt(|groups| {
            evict_for(groups, source, register, target)
                && try_move(groups, source, byte(register))
                && groups.try_join(target, register)
        })
    })
}

/// Moves the groups that keep `own` from `register` elsewhere, but for that of `partner`.
fn evict_for(groups: &mut Groups, segment: Segment, register: Byte, partner: Segment) -> bool {
    if !groups.allowed(segment).has(register) {
        return false;
    }
    let Some(blockers) = groups.blockers(segment, register, partner, MOST_EVICTIONS) else { return false };
    if blockers.is_empty() {
        return true;
    }
    groups.park(segment);
    blockers.into_iter().all(|blocker| try_move(groups, blocker, !pair(register & !1)))
}

/// Moves a group to the best of `wanted` that is vacant.
fn try_move(groups: &mut Groups, segment: Segment, wanted: Regs) -> bool {
    let Some(register) = preferred(groups.vacant(segment, wanted)) else { return false };
    groups.move_to(segment, register);
    true
}

/// Moves everything out of the saved register `saved`, but into none of `banned`.
fn vacate(groups: &mut Groups, saved: Byte, banned: Regs) -> bool {
    groups.attempt(|groups| {
        groups.segments().all(|segment| {
            groups.register(segment) != saved
                || groups.allowed(segment).is_empty()
                || try_move(groups, segment, !banned)
        })
    })
}

/// Registers that need no saving come first, pointers last among them. Saved ones are taken from the top.
fn preferred(registers: Regs) -> Option<Byte> {
    let (low, rest) = (registers & Regs::range(0..=17), registers - Regs::range(0..=17));
    (rest - pair(Y)).bytes().next().or_else(|| low.bytes().last()).or_else(|| rest.bytes().next())
}
