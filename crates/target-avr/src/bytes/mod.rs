//! A function as operations on single bytes, in SSA form: what the allocator works on.
//!
//! LLVM selects instructions for pairs of registers, and much of their work is on bytes that are known or never
//! read. [`build`] splits them, and runs the [`PHASES`] that drop such work and order the rest for few registers.
//!
//! Every phase keeps what [`verify`] checks, and two rules of order: accesses that the outside world can see stay in
//! theirs, and nothing that changes a flag comes between a step that sets it and one that reads it.

mod addresses;
mod builder;
mod dead_code;
pub mod flags;
mod fold;
mod graph;
mod lower;
mod multiply;
mod nodes;
mod order;
mod pointers;
mod print;
mod scale;
mod shifts;
mod variables;
mod verify;
mod windows;

use mi_core::ir::Function;
use mi_core::pass::{Context, Error, PassOption};

pub use self::graph::{Addressing, DebugValue, Graph, Node, Op, Phi, Port, Step, Value};
pub use self::lower::RETURN_ADDRESS;
pub use self::nodes::{branch_target, split_edge};
pub use self::verify::verify;
use crate::body::Goal;

/// Prints the graph after each phase.
pub const PRINT: PassOption =
    PassOption::switch("avr-print-bytes", false, "Print the byte graph after each phase");
/// Checks the graph after each phase, as debug builds always do.
pub const VERIFY: PassOption =
    PassOption::switch("avr-verify-bytes", false, "Verify the byte graph after each phase");

/// A rewrite of the graph, with its name.
type Phase = (&'static str, fn(&mut Graph, &mut Function));

/// The phases, in their order. A phase that reads the steps' live flags follows one that removes dead code.
const PHASES: &[Phase] = &[
    ("lower", |_, _| {}),
    ("simplify", simplify),
    ("multiply", |graph, function| {
        if multiply::specialise(graph, function) {
            simplify(graph, function);
        }
    }),
    ("scale", |graph, function| {
        if scale::multiply(graph, function) {
            dead_code::remove(graph, function);
        }
    }),
    ("share-bases", |graph, _| pointers::share_bases(graph)),
    ("ascend-flash", |graph, _| pointers::ascend_flash(graph)),
    ("branch-on-carry", order::branch_on_carry),
    ("sink-loads", |graph, function| order::sink_loads(graph, function)),
    ("dead-code", |graph, function| _ = dead_code::remove(graph, function)),
    ("sink-counters", |graph, function| order::sink_counters(graph, function)),
    ("sort-accesses", |graph, function| order::sort_accesses(graph, function)),
    ("repeat-addresses", |graph, function| addresses::repeat(graph, function)),
    ("repeat-sums", |graph, function| pointers::repeat_sums(graph, function)),
    ("demote-phis", addresses::demote_phis),
    ("dead-code", |graph, function| _ = dead_code::remove(graph, function)),
    ("tighten-windows", |graph, function| windows::tighten(graph, function)),
];

/// The graph of `function`, ready for registers. The function keeps its instructions, which the steps refer to.
pub fn build(function: &mut Function, context: &Context<'_>) -> Result<Graph, Error> {
    let mut graph = lower::lower(function)?;
    graph.goal = Goal::of(function, context);
    for (name, run) in PHASES {
        run(&mut graph, function);
        if context.is_on(&PRINT) {
            eprint!("# {}, after {name}\n{}", function.name, print::Listing { graph: &graph, function });
        }
        if cfg!(debug_assertions) || context.is_on(&VERIFY) {
            verify(&graph, function)
                .map_err(|fault| Error::new(format!("after the phase `{name}`, {fault}")))?;
        }
    }
    Ok(graph)
}

fn simplify(graph: &mut Graph, function: &mut Function) {
    /// Folding rarely finds more after this many rounds.
    const ROUNDS: usize = 4;
    dead_code::remove(graph, function);
    for _ in 0..ROUNDS {
        let has_folded = fold::fold(graph, function);
        if !(dead_code::remove(graph, function) || has_folded) {
            break;
        }
    }
}
