//! `avr-reassign`: gives values other registers, so that moves and saves vanish.
//!
//! LLVM allocates whole pairs, and never Y. Once its pseudos are expanded and simplified, single bytes are
//! free for long stretches. No step here adds an instruction.

mod handlers;
mod saves;
mod webs;

use hashbrown::HashSet;
use mi_core::pass::Pass;

use self::saves::Saves;
use self::webs::{Node, Webs};
use crate::analysis::Loops;
use crate::body::{At, Editor, body_pass};
use crate::isa::Asm::*;
use crate::isa::{Byte, Constant, Places, X, Y, byte, pair};
use crate::rewrite::{self, Changes, Site, changes};

/// `avr-reassign`, which gives values other registers.
pub const REASSIGN: Pass =
    body_pass!("avr-reassign", "Reassign registers so that moves and saves vanish", run);

/// `avr-trim-saves`, which leaves out the saves that the final code does not need: in a handler, those of r0, r1 and SREG too.
pub const TRIM_SAVES: Pass = body_pass!("avr-trim-saves", "Save only what the code touches", |editor| {
    Saves::find(editor).release_unused(editor);
    handlers::run(editor);
});

/// The most groups that are moved out of the way for one copy.
const MOST_EVICTIONS: usize = 3;

fn run(editor: &mut Editor) {
    rewrite::apply(editor, &[("operands commuted", commute)]);
    for block in editor.walk() {
        (0..editor.blocks[block].items.len()).rev().for_each(|index| sink_constant(editor, (block, index)));
    }
    let loops = Loops::new(editor);
    Saves::find(editor).claim_y(editor, &loops);

    let (saves, mut webs) = (Saves::find(editor), Webs::new(editor));
    let mut copies = webs.copies().to_vec();
    copies.sort_by_key(|copy| std::cmp::Reverse(loops.depth(copy.block)));
    let mut tried = HashSet::new();
    for copy in copies {
        if tried.insert((webs.root(copy.target), webs.root(copy.source))) {
            coalesce(&mut webs, copy.target, copy.source);
        }
    }
    let mut vacated = Places::NONE;
    for saved in saves.removable().bytes() {
        vacated |= byte(saved).only_if(vacate(&mut webs, saved, vacated));
    }
    webs.apply(editor);
    Saves::find(editor).release_unused(editor);
}

/// `mov d, s; add d, x` => `add x, s; mov d, x`, where `x` dies and `s` does not, since that move can vanish
fn commute(site: &Site<'_>) -> Option<Changes> {
    if let Mov(target, source) = site.item.asm
        && let Some([(next, item)]) = site.next()
        && let Add(own, other) | Adc(own, other) | And(own, other) | Or(own, other) | Eor(own, other) =
            item.asm
        && own == target
        && !(item.live | byte(target) | byte(source) | site.body.abi.reserved()).has(other)
        && (source <= 1 || item.live.has(source))
    {
        let commuted = item.asm.renamed(|own| if own == target { other } else { source });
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
fn coalesce(webs: &mut Webs, target: Node, source: Node) {
    let ends = [(target, source), (source, target)];
    let _ = webs.join_if_alike(target, source)
        || !webs.has_fuel()
        || ends.iter().any(|&(own, other)| webs.try_join(own, webs.register(other)))
        || ends.iter().any(|&(own, other)| {
            webs.attempt(|webs| {
                evict_for(webs, own, webs.register(other), other) && webs.try_join(own, webs.register(other))
            })
        })
        || meet_elsewhere(webs, target, source);
}

/// Moves both ends to a register that both can use. That matters where one must be a pointer.
fn meet_elsewhere(webs: &mut Webs, target: Node, source: Node) -> bool {
    let common = (webs.allowed(target) & webs.allowed(source))
        - byte(webs.register(target))
        - byte(webs.register(source));
    let vacant = webs.vacant(source, common);
    let (free, pointer) = (webs.joinable(target, vacant), Y + webs.register(source) % 2);
    let candidate =
        preferred(free).or((common.has(pointer) && webs.register(target) >= X).then_some(pointer));
    candidate.is_some_and(|register| {
        webs.attempt(|webs| {
            evict_for(webs, source, register, target)
                && try_move(webs, source, byte(register))
                && webs.try_join(target, register)
        })
    })
}

/// Moves the groups that keep `own` from `register` elsewhere, but for that of `partner`.
fn evict_for(webs: &mut Webs, own: Node, register: Byte, partner: Node) -> bool {
    if !webs.allowed(own).has(register) {
        return false;
    }
    let Some(blockers) = webs.blockers(own, register, partner, MOST_EVICTIONS) else { return false };
    if blockers.is_empty() {
        return true;
    }
    webs.park(own);
    blockers.into_iter().all(|blocker| try_move(webs, blocker, !pair(register & !1)))
}

/// Moves a group to the best of `wanted` that is vacant.
fn try_move(webs: &mut Webs, node: Node, wanted: Places) -> bool {
    preferred(webs.vacant(node, wanted)).map(|register| webs.move_to(node, register)).is_some()
}

/// Moves everything out of the saved register `saved`, but into none of `banned`.
fn vacate(webs: &mut Webs, saved: Byte, banned: Places) -> bool {
    webs.attempt(|webs| {
        webs.nodes().all(|node| {
            webs.register(node) != saved || webs.allowed(node).is_empty() || try_move(webs, node, !banned)
        })
    })
}

/// Registers that need no saving come first, pointers last among them. Saved ones are taken from the top.
fn preferred(registers: Places) -> Option<Byte> {
    let (low, rest) = (registers & Places::range(0..=17), registers - Places::range(0..=17));
    (rest - pair(Y)).bytes().next().or_else(|| low.bytes().last()).or_else(|| rest.bytes().next())
}
