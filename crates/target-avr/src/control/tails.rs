//! Cross-jumping: blocks with one exit keep one copy of the instructions that they all end with.
//!
//! No block gains a jump, so every shared instruction is a gain. Independent instructions may change places.
//! A timed window is shared whole or not at all.

use std::hash::Hash;

use hashbrown::HashMap;
use mi_core::ir::Operand;
use smallvec::SmallVec;

use crate::body::{At, BlockId, Editor, Exit, Item, encode};
use crate::isa::Asm;

/// How many instructions at the end or the start of a block are searched for a common one.
const FURTHEST: usize = 6;

/// Once blocks are one, the tests that led to them may be alike.
const ROUNDS: usize = 2;

/// What two instructions must agree in for one to stand for both.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness {
    asm: Asm,
    is_barrier: bool,
    /// The arguments and results of a call or a return.
    operands: Vec<Operand>,
}

impl Likeness {
    fn of(editor: &Editor, item: &Item) -> Option<Self> {
        Self::in_window(editor, item).filter(|_| !item.is_timed())
    }

    /// The same for an item that may be timed, and must then keep its neighbours.
    fn in_window(editor: &Editor, item: &Item) -> Option<Self> {
        let operands =
            if item.asm.is_complete() { Vec::new() } else { encode(editor.function, item).1.to_vec() };
        (!item.is_unique).then_some(Self { asm: item.asm, is_barrier: item.effects.is_barrier, operands })
    }
}

/// The likenesses of the timed window that `block` ends with, if it has all of one, and where that starts.
fn last_window(editor: &Editor, block: BlockId) -> Option<(Vec<Likeness>, At)> {
    let mut likenesses = Vec::new();
    for (at, item) in editor.items_from((block, 0)).rev() {
        if !item.is_timed() || likenesses.is_empty() && item.leads_into_window {
            return None;
        }
        likenesses.push(Likeness::in_window(editor, item)?);
        if item.window == 0 {
            return Some((likenesses, at));
        }
    }
    None
}

/// The first few of `items` that could change places with all before them, with their likenesses.
pub fn movable<'a>(editor: &Editor, items: impl Iterator<Item = (At, &'a Item)>) -> Vec<(Likeness, At)> {
    let mut passed: SmallVec<[&Item; FURTHEST]> = SmallVec::new();
    let free = items.take(FURTHEST).filter_map(|(at, item)| {
        let is_free = passed.iter().all(|other| other.effects.commutes_with(&item.effects));
        passed.push(item);
        Some((Likeness::of(editor, Some(item).filter(|_| is_free)?)?, at))
    });
    free.collect()
}

pub fn run(editor: &mut Editor) {
    for _ in 0..ROUNDS {
        editor.walk();
        let count = editor.blocks.len();
        share_endings(editor);
        let mut pending: Vec<BlockId> = editor.layout().collect();
        while let Some(join) = pending.pop() {
            pending.extend(std::iter::from_fn(|| share_tail(editor, join)));
        }
        if editor.blocks.len() == count {
            break;
        }
    }
}

/// The values of keys that come more than once, in the order in which the keys first appear.
fn groups<K: Hash + Eq, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<Vec<V>> {
    let (mut numbers, mut groups) = (HashMap::<K, usize>::new(), Vec::<Vec<V>>::new());
    for (key, value) in pairs {
        let number = *numbers.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].push(value);
    }
    groups.retain(|group| group.len() > 1);
    groups
}

/// Gives equal returns, and equal tests after equal instructions, one block that the others go to.
fn share_endings(editor: &mut Editor) {
    let ending = |block: BlockId| {
        let (exit, mut code) = (editor.blocks[block].exit, editor.blocks[block].code().rev());
        let last = Likeness::of(editor, code.next()?)?;
        let lead = match exit {
            Exit::Leave => None,
            Exit::Branch { .. } => Some(Likeness::of(editor, code.next()?)?),
            _ => return None,
        };
        Some(((exit, last, lead), block))
    };
    for mut blocks in groups(editor.layout().filter_map(ending)) {
        let falls_through = |&block: &BlockId| {
            editor.blocks[block].successors().any(|to| editor.blocks[block].next == Some(to))
        };
        let keeper = blocks.iter().position(falls_through).unwrap_or(blocks.len() - 1);
        blocks.swap(0, keeper);
        editor.share_ending(&blocks);
    }
}

/// Moves the instruction or the timed window that most predecessors of `join` can end with to a new block before it.
fn share_tail(editor: &mut Editor, join: BlockId) -> Option<BlockId> {
    let sources = editor.blocks[join].predecessors.iter().copied();
    let sources = sources.filter(|&from| editor.blocks[from].exit == Exit::Goto(join) && from != join);
    sources.clone().nth(1)?;
    let ends = sources.clone().flat_map(|from| movable(editor, editor.items_from((from, 0)).rev()));
    let distinct = groups(ends).into_iter().map(|mut copies| {
        copies.dedup_by_key(|&mut (block, _)| block);
        copies
    });
    let windows = groups(sources.filter_map(|from| last_window(editor, from)));
    let copies = distinct.chain(windows).filter(|copies| copies.len() > 1).rev().max_by_key(Vec::len)?;

    let falls_through = |&(block, _): &At| editor.blocks[block].next == Some(join);
    let (keeper, _) = copies.iter().copied().find(falls_through).unwrap_or(copies[0]);
    let shared = editor.add_block(keeper, join);
    for &(block, _) in copies.iter() {
        editor.redirect(block, join, shared);
    }
    if editor[copies[0]].is_timed() {
        editor.unify_windows(&copies, shared);
    } else {
        let is_shared = editor.unify(&copies, (shared, 0));
        debug_assert!(is_shared);
    }
    editor
        .context
        .add("instructions shared", (editor.blocks[shared].items.len() * (copies.len() - 1)) as u64);
    // An emptied block hands its predecessors on, so that their ends can be shared too.
    for &(block, _) in copies.iter() {
        editor.bypass_if_empty(block);
    }
    Some(shared)
}
