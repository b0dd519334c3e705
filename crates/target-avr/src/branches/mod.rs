//! Passes over the control flow of real AVR code.
//!
//! Each opens the function as a [`Graph`](graph::Graph), where blocks have exits and no jumps, and closes
//! it again. All but [`THREAD_JUMPS`] leave every branch in range, so they may follow branch relaxation.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

mod code;
mod compares;
mod graph;
mod hoist;
mod order;
mod range;
mod skips;
mod tail_calls;
mod tails;
mod thread;
mod timing;
mod zero;

pub(crate) use code::{essence, forget_debug_value, goal, in_loops, real};
use graph::Graph;
use mi_core::ir::{Function, Properties};
use mi_core::pass::{Context, Error, Pass};
pub(crate) use range::{JUMP_RANGE, function_bytes, with_offsets};
pub(crate) use tail_calls::{as_jump, set_jump_opcode};
pub(crate) use timing::Timing;

use crate::analysis::{Goal, code_size, refresh_markers, refresh_markers_in_time};

/// Sends an edge past a test whose outcome it decides, as where a comparison became a 0 or a 1.
pub const THREAD_JUMPS: Pass =
    Pass::new("avr-thread-jumps", "Bypass tests whose outcome is known", |function, context| {
        rewrite(function, context, |function, _, context| {
            let mut graph = Graph::open(function)?;
            thread::run(&mut graph, context);
            compares::run(&mut graph, context);
            graph.close();
            Some(())
        })
    });

/// Keeps one copy of what several blocks end with, or both arms of a branch start with. For size only.
pub const MERGE_TAILS: Pass =
    Pass::new("avr-merge-tails", "Share the common ends and starts of blocks", |function, context| {
        if Goal::of(function, context) <= Some(Goal::Speed) {
            return Ok(());
        }
        rewrite(function, context, |function, _, context| {
            let mut graph = Graph::open(function)?;
            let timing = Timing::new(graph.function);
            tails::run(&mut graph, &timing, context);
            hoist::run(&mut graph, &timing, context);
            range::fit(graph.close(), !timing.spans_blocks);
            Some(())
        })
    });

/// Turns a call in front of a return into a jump.
pub const TAIL_CALLS: Pass =
    Pass::new("avr-tail-calls", "Turn a call and a return into a jump", |function, context| {
        goal(function, context).into_iter().for_each(|goal| tail_calls::run(function, goal, context));
        Ok(())
    });

/// Orders blocks, forms skip instructions, and gives each branch its shortest form.
pub const LAYOUT: Pass =
    Pass::new("avr-layout", "Order blocks, form skips and shorten branches", |function, context| {
        rewrite(function, context, |function, goal, context| {
            let mut graph = Graph::open(function)?;
            let for_size = goal > Goal::Speed && !Timing::new(graph.function).spans_blocks;
            let finder = &mut None;
            skips::test_bits(&mut graph, finder, context);
            if for_size {
                order::run(&mut graph, context);
            }
            skips::compare_bytes(&mut graph, finder, context);
            range::fit(graph.close(), for_size);
            Some(())
        })
    });

/// Runs `work` if the function may be optimised. It returns `None` if it has changed nothing.
fn rewrite(
    function: &mut Function,
    context: &mut Context<'_>,
    work: fn(&mut Function, Goal, &mut Context<'_>) -> Option<()>,
) -> Result<(), Error> {
    let Some(goal) = goal(function, context) else { return Ok(()) };
    let before = code_size(function);
    if work(function, goal, context).is_some() {
        count_bytes(context, before, code_size(function));
        if function.is(Properties::TRACKS_LIVENESS) {
            refresh_markers_in_time(function, context);
        }
    }
    Ok(())
}

/// Counts the change in size.
pub(crate) fn count_bytes(context: &mut Context<'_>, before: u32, after: u32) {
    context.add("bytes saved", before.saturating_sub(after).into());
    context.add("bytes added", after.saturating_sub(before).into());
}

/// Shortens the branches that have come into range, in a function that is optimised for size.
pub(crate) fn refit(function: &mut Function) {
    if let Some(graph) = Graph::open(function) {
        let shares_jumps = !Timing::new(graph.function).spans_blocks;
        range::fit(graph.close(), shares_jumps);
        if function.is(Properties::TRACKS_LIVENESS) {
            refresh_markers(function);
        }
    }
}
