//! Jump threading: an edge that decides the test of the block it leads to goes straight to the outcome.
//!
//! The edge takes along a copy of what the block does besides deciding. LLVM turns many a comparison into a
//! 0 or a 1 and tests that again, often several times; all of that goes away here.
//!
//! Threading makes nothing newly live, and changes no live value. So within a sweep, liveness stays safe, and
//! what was known at its start stays true of live places.

use mi_core::semantics::{Bits, Transfer};
use smallvec::SmallVec;

use crate::analysis::values;
use crate::body::{BlockId, Body, Editor, Exit, Goal, Item};
use crate::isa::{Asm, Regs, byte, register};
use crate::semantics::KnownBits;

/// Each sweep gets an edge past at least one more test.
const SWEEPS: usize = 6;
/// The most instructions in a block that is bypassed.
const LONGEST_BLOCK: usize = 24;
/// The most bytes that an edge takes along for the sake of speed.
const LARGEST_COPY: i64 = 16;

/// An edge whose way through a block is known.
struct Shortcut {
    from: BlockId,
    to: BlockId,
    /// What it has to do in place of the block.
    copied: SmallVec<[Item; 4]>,
    /// What is known after that.
    known: KnownBits,
}

impl Shortcut {
    fn bytes(&self) -> i64 {
        self.copied.iter().map(|item| i64::from(item.bytes)).sum()
    }
}

pub fn run(editor: &mut Editor) {
    for _ in 0..SWEEPS {
        if editor.blocks.iter().all(|block| block.test().is_none()) {
            break;
        }
        let mut known = values::sweep(editor, |_, _, _| None);
        if editor.order.clone().into_iter().filter(|&block| bypass(editor, &mut known, block)).count() == 0 {
            break;
        }
    }
}

/// Sends the edges that decide the test of `block` past it, and tells whether there are any.
///
/// `known` has what is known at the end of each block.
fn bypass(editor: &mut Editor, known: &mut Vec<KnownBits>, block: BlockId) -> bool {
    let Some(&test) = editor.blocks[block].test().filter(|test| !test.effects.is_barrier) else {
        return false;
    };
    if let Some(outcome) = outcome(editor, block, { known[block] }.step_over(editor.function, test.asm)) {
        editor.note(editor.end(block), "tests decided");
        editor.replace_ending(block, Exit::Goto(outcome));
        return true;
    }
    let Some(inputs) = inputs(editor, block) else { return false };
    let current = &editor.blocks[block];
    let edges = current
        .predecessors
        .iter()
        .filter_map(|&from| Some((from, known_on_edge(editor, known[from], from, block, inputs)?)));
    let mut shortcuts: Vec<Shortcut> =
        edges.filter_map(|(from, known)| shortcut(editor, known, from, block)).collect();

    // Each edge also loses the load of its constant.
    let saved = current.bytes() + 2 * shortcuts.len() as i64;
    let pays = shortcuts.len() == current.predecessors.len()
        && !current.is_pinned
        && shortcuts.iter().map(Shortcut::bytes).sum::<i64>() <= saved;
    let largest = if editor.goal == Goal::Speed { LARGEST_COPY } else { 0 };
    shortcuts.retain(|shortcut| pays || shortcut.bytes() <= largest);

    for shortcut @ &Shortcut { from, to, .. } in &shortcuts {
        editor.note(editor.end(block), "edges threaded");
        let mut holder = from;
        if !shortcut.copied.is_empty() {
            if editor.blocks[from].exit != Exit::Goto(block) {
                holder = editor.add_block(from, block);
                editor.redirect(from, block, holder);
                known.push(KnownBits::default());
            }
            editor.append(holder, &shortcut.copied);
            known[holder] = shortcut.known;
        }
        editor.redirect(holder, block, to);
    }
    if pays {
        // What it led to has one predecessor fewer that decides nothing.
        editor.replace_ending(block, Exit::Leave);
    }
    !shortcuts.is_empty()
}

/// Where `block` goes if its test makes `transfer`.
fn outcome(body: &Body, block: BlockId, transfer: Option<Transfer<Bits>>) -> Option<BlockId> {
    let Exit::Branch { taken, other } = body.blocks[block].exit else { return None };
    let (Transfer::Branch(condition, _) | Transfer::Skip(condition)) = transfer? else { return None };
    Some(if condition.value()? != 0 { taken } else { other })
}

/// The places on entry that the test of `block` depends on, if nothing else does and it can be copied.
fn inputs(body: &Body, block: BlockId) -> Option<Regs> {
    let mut needed = Regs::NONE;
    for (count, item) in body.blocks[block].code().rev().enumerate() {
        let decides = count == 0 || item.effects.writes.intersects(needed);
        if count == LONGEST_BLOCK
            || item.effects.is_barrier
            || item.is_unique
            || decides && item.effects.loads
        {
            return None;
        }
        if decides {
            needed = (needed - item.effects.writes) | item.effects.reads;
        }
    }
    Some(needed)
}

/// What is known on the edge from `from` to `block`, if that says anything about `inputs`.
fn known_on_edge(
    body: &Body,
    mut known: KnownBits,
    from: BlockId,
    block: BlockId,
    inputs: Regs,
) -> Option<KnownBits> {
    let zero = byte(body.abi.zero);
    match (body.blocks[from].exit, body.blocks[from].test().map(|test| test.asm)) {
        (Exit::Indirect { .. }, _) => return None,
        (Exit::Branch { taken, other }, Some(Asm::Branch(flag, value))) if taken != other => {
            known.set_flag(flag, Bits::new(1, (value == (taken == block)).into()));
        }
        _ => {}
    }
    known.forget(!(body.blocks[block].live_in | zero));
    (from != block && known.knows_any(inputs - zero)).then_some(known)
}

fn shortcut(editor: &Editor, mut known: KnownBits, from: BlockId, block: BlockId) -> Option<Shortcut> {
    // Each item, with the registers that it leaves with the value that they had.
    let mut steps: SmallVec<[(&Item, Regs); 8]> = SmallVec::new();
    let mut transfer = None;
    for item in editor.blocks[block].code() {
        let before = known;
        transfer = known.step_over(editor.function, item.asm);
        let value = |known: &KnownBits, number| known.get(register(number)).value();
        let kept =
            item.effects.writes.bytes().filter(|&number| {
                value(&before, number).is_some_and(|old| value(&known, number) == Some(old))
            });
        steps.push((item, kept.map(byte).collect()));
    }
    let to = outcome(editor, block, transfer).filter(|&to| to != block)?;

    let (mut live, mut copied) = (editor.blocks[to].live_in | byte(editor.abi.zero), SmallVec::new());
    for (item, kept) in steps.into_iter().rev().skip(1) {
        if item.effects.stores || (item.effects.writes - kept).intersects(live) {
            live = item.effects.live_before(live);
            copied.insert(0, *item);
        }
    }
    Some(Shortcut { from, to, copied, known })
}
