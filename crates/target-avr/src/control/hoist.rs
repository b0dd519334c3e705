//! Moves instructions from the arms of a branch to before its test.

use super::tails::movable;
use crate::body::{At, BlockId, Body, Editor, Exit, Goal};
use crate::isa::Asm;

pub fn share_starts(editor: &mut Editor) {
    for (block, arms) in forks(editor) {
        while common_start(editor, block, arms).is_some_and(|copies| editor.unify(&copies, editor.end(block)))
        {
            editor.context.count("instructions shared");
        }
    }
}

pub fn run_arms_ahead(editor: &mut Editor) {
    for (block, arms) in forks(editor) {
        let Some(arm) = harmless_arm(editor, block, arms) else { continue };
        if (0..editor.blocks[arm].items.len()).all(|index| editor.unify(&[(arm, index)], editor.end(block))) {
            editor.context.count("arms run ahead of their test");
        }
    }
}

/// Starts a walk over the blocks that branch, from the last, each with its arms.
fn forks(editor: &mut Editor) -> Vec<(BlockId, [BlockId; 2])> {
    let fork = |body: &Body, block: BlockId| match body.blocks[block].exit {
        Exit::Branch { taken, other } if taken != other => Some((block, [taken, other])),
        _ => None,
    };
    editor.walk().into_iter().rev().filter_map(|block| fork(editor, block)).collect()
}

/// An instruction that both arms can start with, and that the test does not depend on.
fn common_start(editor: &Editor, block: BlockId, arms: [BlockId; 2]) -> Option<[At; 2]> {
    let test = editor.blocks[block].test()?.effects;
    if test.is_barrier || arms.iter().any(|&arm| editor.only_predecessor(arm).is_none()) {
        return None;
    }
    let [first, second] = arms.map(|arm| movable(editor, editor.items_from((arm, 0))));
    first.iter().find_map(|&(ref likeness, at)| {
        let (_, twin) = second.iter().find(|(other, _)| other == likeness)?;
        let effects = editor[at].effects;
        (!effects.is_barrier && !effects.transfers && !effects.writes.intersects(test.reads))
            .then_some([at, *twin])
    })
}

/// The shorter of two arms that meet again, if it only sets registers that the test and the other arm ignore.
fn harmless_arm(body: &Body, block: BlockId, [first, second]: [BlockId; 2]) -> Option<BlockId> {
    // An arm of one instruction costs the other arm no more than the jump that it saves.
    let longest = if body.goal == Goal::MinSize { 4 } else { 2 };
    let (exit, test) = (body.blocks[first].exit, body.blocks[block].test()?.effects);
    let is_harmless = |&(arm, rival): &(BlockId, BlockId)| {
        let (items, observed) = (&body.blocks[arm].items, body.blocks[rival].live_in | test.reads);
        body.only_predecessor(arm).is_some()
            && items.len() <= longest
            && items.iter().all(|item| {
                matches!(item.asm, Asm::Ldi(..) | Asm::Mov(..) | Asm::Movw(..))
                    && !item.effects.writes.intersects(observed)
            })
    };
    let arms = [(first, second), (second, first)].into_iter();
    let arms = arms.filter(|_| matches!(exit, Exit::Goto(_)) && exit == body.blocks[second].exit);
    arms.filter(is_harmless).map(|(arm, _)| arm).min_by_key(|&arm| body.blocks[arm].items.len())
}
