//! `avr-reassign`: coalesces the copies that are left once pseudos are expanded and the code is simplified.
//!
//! The allocator's homes hold for whole webs. This pass sees the real instructions, and may move any stretch of a value.
//! No step here adds an instruction.

mod groups;

use hashbrown::HashSet;
use mi_core::pass::Pass;

use self::groups::{Groups, Segment};
use crate::analysis::Loops;
use crate::body::{At, Editor, body_pass};
use crate::frame::Saves;
use crate::isa::Asm::*;
use crate::isa::{Byte, Constant, Regs, X, Y, Z, byte, pair};
use crate::rewrite::Site;

/// `avr-reassign`, which gives values other registers.
pub const REASSIGN: Pass =
    body_pass!("avr-reassign", "Reassign registers so that moves and saves vanish", run);

/// The most groups that are moved out of the way for one copy.
const MOST_EVICTIONS: usize = 3;

fn run(editor: &mut Editor) {
    for block in editor.walk() {
        for index in (0..editor.blocks[block].items.len()).rev() {
            sink_constant(editor, (block, index));
        }
    }
    let loops = Loops::new(editor);
    editor.walk();
    let mut groups = Groups::new(editor);
    let mut copies = groups.copies().to_vec();
    copies.sort_by_key(|copy| std::cmp::Reverse(loops.depth(copy.block)));
    let mut tried = HashSet::new();
    for copy in copies {
        if tried.insert((groups.root(copy.target), groups.root(copy.source))) {
            coalesce(&mut groups, copy.target, copy.source);
        }
    }
    groups.apply(editor);
    // `avr-share-addresses` may yet want a pointer.
    Saves::find(editor).release_unused(editor, pair(Y) | pair(Z));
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

/// Moves the groups that keep `segment` from `register` elsewhere, but for that of `partner`.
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

/// Registers that need no saving come first, pointers last among them. Saved ones are taken from the top.
fn preferred(registers: Regs) -> Option<Byte> {
    let (low, rest) = (registers & Regs::range(0..=17), registers - Regs::range(0..=17));
    (rest - pair(Y)).bytes().next().or_else(|| low.bytes().last()).or_else(|| rest.bytes().next())
}
