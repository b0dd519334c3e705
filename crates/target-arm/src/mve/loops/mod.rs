//! Hardware loops: each is merged into the form that stays in LR, reverted to plain code, or left alone.

mod emit;
mod parts;
mod plan;
mod tail;

use mi_core::analysis::{Dominators, Loop, Loops, postorder};
use mi_core::desc::Reg;
use mi_core::ir::{Hint, Inst};

use self::parts::{Parts, Shape};
use self::plan::{Fate, Plan};
use super::{Editor, MERGE_LOOP_ENDS, operands, value};
use crate::op;

/// The wish to be allocated to LR. The kind is LLVM's `ARMRI::RegLR`.
pub(super) const LR_HINT: Hint = Hint { kind: 3, reg: Reg::NONE };

/// The analyses of the control-flow graph, which no rewrite outdates.
struct Graph {
    dominators: Dominators,
    loops: Loops,
}

pub(super) fn rewrite(editor: &mut Editor) {
    let function = &*editor.function;
    if function.all_insts().any(|inst| parts::is_end(function, inst)) {
        let dominators = Dominators::new(function);
        let graph = Graph { loops: Loops::new(function, &dominators), dominators };
        // Outer loops come first, since the start of an inner loop is what makes them give up LR.
        for block in postorder(function).into_iter().rev() {
            if let Some(id) = graph.loops.of(block).filter(|&id| graph.loops.header(id) == block) {
                rewrite_loop(editor, &graph, id);
            }
        }
    }
    hint_counts(editor);
}

fn rewrite_loop(editor: &mut Editor, graph: &Graph, id: Loop) {
    let (function, header) = (&*editor.function, graph.loops.header(id));
    let mut latches = function.predecessors(header).iter().filter(|&&block| graph.loops.contains(id, block));
    let Some(end) = latches.find_map(|&latch| parts::end_in(function, latch, header)) else { return };
    let shape = Shape::of(function, &graph.loops, id).ok_or("it has several ways in or round");
    match shape.and_then(|shape| Ok((shape, Parts::find(function, shape, end)?))) {
        Ok((shape, parts)) => {
            if let Some(merged) = lower(editor, graph, shape, parts) {
                tail::predicate(editor, graph, shape, merged);
            }
        }
        Err(reason) => editor.context.missed(end, || format!("hardware loop left alone: {reason}")),
    }
}

/// Carries out the plan for a loop. Returns its parts if it has a merged end now.
fn lower(editor: &mut Editor, graph: &Graph, shape: Shape, mut parts: Parts) -> Option<Parts> {
    let may_merge = editor.context.is_on(&MERGE_LOOP_ENDS);
    let Plan { restart, fate } = Plan::new(editor.function, graph, shape, &parts, may_merge);
    if let (Some((preheader, obstacle)), Some(guard)) = (restart, parts.start.guard) {
        obstacle.report(editor, guard.inst, "while loop started as a do loop");
        editor.context.count("while loops started as do loops");
        parts.start = emit::restart(editor, parts.start, guard, preheader);
    }
    match fate {
        Fate::Revert(obstacle) => {
            obstacle.report(editor, parts.end, "hardware loop reverted to plain code");
            editor.context.count("hardware loops reverted");
            emit::revert_start(editor, graph, parts.start);
            emit::revert_end(editor, shape, &parts);
            None
        }
        Fate::Leave(obstacle) => {
            obstacle.report(editor, parts.end, "hardware loop left alone");
            None
        }
        Fate::Merge { copies } => {
            if let Some(guard) = parts.start.guard.filter(|guard| guard.inst != parts.start.inst) {
                editor.report(guard.inst, "while-loop starts fused", "fused a while loop's setup and guard");
                parts.start = emit::fuse_start(editor, parts.start, guard);
            }
            if !parts.is_merged() {
                editor.report(parts.end, "loop ends merged", "merged the decrement into the loop's end");
                emit::merge_end(editor, shape, &parts, copies);
            }
            Some(parts)
        }
    }
}

/// A do-loop start is a move into LR, which disappears if the count is computed there.
fn hint_counts(editor: &mut Editor) {
    let function = &*editor.function;
    let starts = function.all_insts().filter(|&inst| function.opcode(inst) == op::t2DoLoopStart);
    let count = |start: Inst| operands(function, start).and_then(|[_, count]| value(count));
    for count in starts.filter_map(count).collect::<Vec<_>>() {
        editor.function.set_hint(count, LR_HINT);
        editor.context.count("loop counts hinted towards LR");
    }
}
