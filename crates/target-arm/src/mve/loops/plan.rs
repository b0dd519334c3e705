//! Deciding what becomes of a hardware loop, before anything is edited.
//!
//! A merged end is a terminator that writes the counter, so no spill can follow it. A loop is therefore
//! only merged if nothing else wants LR and nothing else reads the counter.

use std::collections::BTreeSet;

use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Block, BlockFlags, Function, Inst, Use};

use super::Graph;
use super::parts::{Parts, Readers, Shape, Start, origin};
use crate::mve::{Editor, MERGE_LOOP_ENDS, value};
use crate::{class, op};

/// Why a loop does not get the best form.
#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    NeedsLr(Inst),
    ReadsCounter(Inst),
    Step(u8),
    NotCarried,
    WrongClass,
    NoGuard,
    EarlyStart,
    SwitchedOff,
}

impl Obstacle {
    /// Remarks on `inst` that this obstacle led to `outcome`.
    pub fn report(self, editor: &mut Editor, inst: Inst, outcome: &str) {
        let function = &*editor.function;
        editor.context.missed(inst, || format!("{outcome}: {}", self.describe(function)));
    }

    fn describe(self, function: &Function) -> String {
        match self {
            Self::NeedsLr(inst) => format!("LR is needed by `{}`", function.display_inst(inst)),
            Self::ReadsCounter(inst) => {
                format!("the counter is also read by `{}`", function.display_inst(inst))
            }
            Self::Step(step) => format!("its step is {step}, and the hardware counts down by 1"),
            Self::NotCarried => "the next round does not get the decremented counter".into(),
            Self::WrongClass => "the counter's register class does not hold LR".into(),
            Self::NoGuard => "no `t2WhileLoopStart` guards it".into(),
            Self::EarlyStart => "its setup cannot move down to its guard".into(),
            Self::SwitchedOff => format!("`-{}` is off", MERGE_LOOP_ENDS.name),
        }
    }
}

/// What becomes of the loop as a whole.
pub(super) enum Fate {
    /// It gets a merged end, or has one. The copies of its counter go.
    Merge { copies: Vec<Inst> },
    /// It stays as it is, for LLVM to finish or revert after register allocation.
    Leave(Obstacle),
    /// It becomes plain code.
    Revert(Obstacle),
}

pub(super) struct Plan {
    /// The preheader where a while loop starts as a do loop instead, and why.
    pub restart: Option<(Block, Obstacle)>,
    pub fate: Fate,
}

impl Plan {
    pub fn new(function: &Function, graph: &Graph, shape: Shape, parts: &Parts, may_merge: bool) -> Self {
        let only = |fate: Fate| Self { restart: None, fate };
        let is_setup = function.opcode(parts.start.inst) == op::t2WhileLoopSetup;
        let fate = if parts.step != 1 {
            Fate::Revert(Obstacle::Step(parts.step))
        } else if !may_merge && is_setup {
            return only(Fate::Revert(Obstacle::SwitchedOff));
        } else if !may_merge && !parts.is_merged() {
            return only(Fate::Leave(Obstacle::SwitchedOff));
        } else if let Some(inst) = graph.loops.blocks(shape.id).iter().find_map(|&at| lr_user(function, at)) {
            Fate::Revert(Obstacle::NeedsLr(inst))
        } else {
            useless_copies(function, parts).map_or_else(Fate::Leave, |copies| Fate::Merge { copies })
        };
        match parts.start.guard.map(|guard| function.block_of(guard.inst)) {
            Some(guarding) if graph.dominators.dominates(guarding, shape.entering) => {
                Self::guarded(function, graph, shape, parts, guarding, fate)
            }
            None if !is_setup => only(fate),
            _ => only(Fate::Revert(Obstacle::NoGuard)),
        }
    }

    /// A while loop takes LR at its guard, and cannot be left half done.
    fn guarded(
        function: &Function,
        graph: &Graph,
        shape: Shape,
        parts: &Parts,
        guarding: Block,
        fate: Fate,
    ) -> Self {
        // Merging leaves the PHI as the only reader of the start.
        let merges = matches!(fate, Fate::Merge { .. }) && !parts.is_merged();
        let can_start_in = |block: Block| {
            merges && value(parts.start.count).is_some() || can_sink(function, graph, parts.start, block)
        };
        let restart = preheader(function, shape).and_then(|preheader| {
            Some((preheader, Obstacle::NeedsLr(lr_user_between(function, guarding, preheader)?)))
        });
        let obstacle = match (restart, fate) {
            (Some((preheader, _)), fate) if can_start_in(preheader) => return Self { restart, fate },
            (None, fate @ Fate::Merge { .. }) if can_start_in(guarding) => return Self { restart, fate },
            (Some((_, obstacle)), _) | (None, Fate::Leave(obstacle) | Fate::Revert(obstacle)) => obstacle,
            (None, Fate::Merge { .. }) => Obstacle::EarlyStart,
        };
        Self { restart: None, fate: Fate::Revert(obstacle) }
    }
}

/// Whether the result of a while loop's `start` may be written as late as the end of `block`.
pub(super) fn can_sink(function: &Function, graph: &Graph, start: Start, block: Block) -> bool {
    let Some(guard) = start.guard else { return false };
    let is_late_enough = |read: Use| match (function.opcode(read.inst), function.block_of(read.inst)) {
        (op::PHI, _) => {
            let from = function.operands(read.inst).get(read.index + 1).and_then(|from| from.as_block());
            from.is_some_and(|from| graph.dominators.dominates(block, from))
        }
        (_, reading) => {
            read.inst == guard.inst || reading != block && graph.dominators.dominates(block, reading)
        }
    };
    let is_there = guard.inst == start.inst && function.block_of(start.inst) == block;
    is_there || value(start.count).is_some() && function.uses(start.result).all(is_late_enough)
}

/// The copies that merging makes useless, if nothing but the loop's own parts reads the counter.
fn useless_copies(function: &Function, parts: &Parts) -> Result<Vec<Inst>, Obstacle> {
    let Parts { start, counter, decrement, end, .. } = *parts;
    if origin(function, counter.next.1) != Some(decrement) {
        return Err(Obstacle::NotCarried);
    }
    let guard = start.guard.map_or(counter.phi, |guard| guard.inst);
    let expected: [(Reg, [Inst; 2]); 3] = [
        (counter.result, [decrement, decrement]),
        (parts.decremented, [counter.phi, end]),
        (start.result, [counter.phi, guard]),
    ];
    // The start may become a terminator too, and LLVM allows the result of one a single reader.
    let mut readers =
        function.uses(start.result).filter(|read| start.guard.is_none_or(|_| read.inst != guard));
    if let Some(second) = readers.nth(1).filter(|_| parts.is_merged()) {
        return Err(Obstacle::ReadsCounter(second.inst));
    }
    let mut copies: Vec<Inst> = Vec::new();
    for (reg, allowed) in expected {
        if !function.fits_class(reg, class::GPRlr) {
            return Err(Obstacle::WrongClass);
        }
        if !parts.is_merged() {
            let readers = Readers::of(function, reg);
            if let Some(&other) = readers.others.iter().find(|reader| !allowed.contains(reader)) {
                return Err(Obstacle::ReadsCounter(other));
            }
            copies.extend(readers.copies);
        }
    }
    Ok(copies)
}

/// The first call or loop start in `block`.
fn lr_user(function: &Function, block: Block) -> Option<Inst> {
    function.insts(block).find(|&inst| match function.opcode(inst) {
        op::t2DoLoopStart | op::t2DoLoopStartTP => true,
        op::t2WhileLoopStart | op::t2WhileLoopStartLR | op::t2WhileLoopStartTP => true,
        _ => function.has_trait(inst, Traits::CALL),
    })
}

/// A call or loop start on a path from the end of `first` to the end of `last`.
fn lr_user_between(function: &Function, first: Block, last: Block) -> Option<Inst> {
    let (mut seen, mut work) = (BTreeSet::from([first]), vec![last]);
    while let Some(block) = work.pop() {
        if seen.insert(block) {
            if let Some(inst) = lr_user(function, block) {
                return Some(inst);
            }
            work.extend(function.predecessors(block));
        }
    }
    None
}

/// The entering block, if it leads nowhere else and code at its end is sure to run.
fn preheader(function: &Function, shape: Shape) -> Option<Block> {
    let entered_midway = BlockFlags::LANDING_PAD | BlockFlags::ASM_GOTO_TARGET;
    let is_plain = !function.block(shape.header).flags.intersects(entered_midway);
    (is_plain && function.edges(shape.entering).len() == 1).then_some(shape.entering)
}
