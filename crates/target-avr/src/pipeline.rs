//! The one list of this target's passes. `mi-driver` offers them, and the plug-in places them.

use mi_core::pass::{Pass, Placement};

use crate::{
    ALLOCATE, COMBINE, EXPAND_PSEUDO, FALL_THROUGH, FRAME, INDIRECT_CALLS, LABEL_ADDRESSES, LAYOUT,
    LOWER_COPIES, MERGE_TAILS, NAKED_LAYOUT, ORDER_FUNCTIONS, OUTLINE, REASSIGN, RELAX_BRANCHES,
    SHARE_ADDRESSES, SHARE_PROLOGUES, SHORT_CALLS, SIMPLIFY, TAIL_CALLS, THREAD_JUMPS, TRIM_SAVES,
    WIDE_BRANCHES,
};

/// One pass, with its place among LLVM's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Row {
    /// The pass and its place.
    pub placement: Placement,
    /// Whether it stands in for LLVM's code, and so also runs with `MI_PASSES=llvm`.
    pub stands_in: bool,
}

impl Row {
    const fn standing_in(self) -> Self {
        Self { stands_in: true, ..self }
    }
}

const fn row(placement: Placement) -> Row {
    Row { placement: placement.on("avr"), stands_in: false }
}

const EXPANSION: &str = "avr-expand-pseudo";
const RELAXATION: &str = "branch-relaxation";

/// What else LLVM runs to allocate registers and to tidy up round that, or would copy an indirect jump with.
const DISPLACED: &[&str] = &[
    "early-tailduplication",
    "dead-mi-elimination",
    "early-machinelicm",
    "machine-cse",
    "peephole-opt",
    "detect-dead-lanes",
    "init-undef",
    "register-coalescer",
    "rename-independent-subregs",
    "machine-scheduler",
    "virtregrewriter",
    "regallocscoringpass",
    "stack-slot-coloring",
    "machine-cp",
    "machinelicm",
    "removeredundantdebugvalues",
    "fixup-statepoint-caller-saved",
    "postra-machine-sink",
    "shrink-wrap",
    "machine-latecleanup",
    "branch-folder",
    "tailduplication",
    // These change nothing on AVR, but their analyses take time.
    "consthoist",
    "expand-memcmp",
    "mergeicmps",
    "partially-inline-libcalls",
    "post-RA-sched",
];

/// LLVM's passes that only add markers. They wait, so that one conversion of a function serves all of ours.
const POSTPONED: &[&str] = &["gc-analysis", "fentry-insert", "xray-instrumentation", "patchable-function"];

/// Every pass, in the order in which they run.
///
/// A row runs wherever LLVM adds the pass that it names, at `-O0` and on `optnone` functions too. It is the
/// optimising passes themselves that leave such functions alone.
pub const PIPELINE: &[Row] = &[
    row(Placement::before("finalize-isel", WIDE_BRANCHES)),
    row(Placement::before("finalize-isel", INDIRECT_CALLS)),
    // `-O0` has the first of these two, and every other level the second.
    row(Placement::instead_of("regallocfast", ALLOCATE)),
    row(Placement::instead_of("greedy", ALLOCATE).displacing(DISPLACED)),
    row(Placement::instead_of("prologepilog", FRAME)),
    row(Placement::instead_of("postrapseudos", LOWER_COPIES)),
    row(Placement::instead_of(EXPANSION, EXPAND_PSEUDO)).standing_in(),
    row(Placement::after(EXPANSION, LABEL_ADDRESSES)).standing_in(),
    row(Placement::after(EXPANSION, THREAD_JUMPS)),
    row(Placement::after(EXPANSION, SIMPLIFY)),
    row(Placement::after(EXPANSION, REASSIGN)),
    row(Placement::after(EXPANSION, COMBINE)),
    row(Placement::after(EXPANSION, SHARE_ADDRESSES)),
    row(Placement::after(EXPANSION, TRIM_SAVES)),
    row(Placement::before(RELAXATION, NAKED_LAYOUT)),
    row(Placement::before(RELAXATION, FALL_THROUGH)),
    row(Placement::instead_of(RELAXATION, RELAX_BRANCHES).postponing(POSTPONED)),
    row(Placement::after(RELAXATION, MERGE_TAILS)),
    row(Placement::after(RELAXATION, TAIL_CALLS)),
    row(Placement::after(RELAXATION, LAYOUT).displacing(&["block-placement"])),
    // A skip needs neither the register nor the flags of the test that it replaces.
    row(Placement::after(RELAXATION, TRIM_SAVES)),
    row(Placement::after(RELAXATION, ORDER_FUNCTIONS)),
    row(Placement::after(RELAXATION, SHARE_PROLOGUES)),
    row(Placement::after(RELAXATION, OUTLINE)),
    row(Placement::after(RELAXATION, SHORT_CALLS)),
];

/// The passes of [`PIPELINE`], of which one may have two places.
pub(crate) const PASSES: [Pass; PIPELINE.len()] = {
    let (mut passes, mut index) = ([EXPAND_PSEUDO; PIPELINE.len()], 0);
    while index < passes.len() {
        passes[index] = PIPELINE[index].placement.pass;
        index += 1;
    }
    passes
};

#[cfg(test)]
mod tests {
    use super::*;

    /// The first of each pair must run before the second, for the reason given.
    const ORDER: &[(Pass, Pass, &str)] = &[
        (ALLOCATE, FRAME, "spill slots and saved registers are part of the frame"),
        (FRAME, EXPAND_PSEUDO, "the stack pointer is read and written by pseudos"),
        (EXPAND_PSEUDO, LABEL_ADDRESSES, "only expansion makes an `ldi` of each byte"),
        (LABEL_ADDRESSES, SIMPLIFY, "a label's byte address must not be taken for a constant"),
        (SIMPLIFY, REASSIGN, "dead values would tie registers down"),
        (COMBINE, SHARE_ADDRESSES, "`sbi` and `cbi` are found in accesses with plain addresses"),
        (SHARE_ADDRESSES, TRIM_SAVES, "a handler's needs are known once no pass adds to them"),
        (NAKED_LAYOUT, FALL_THROUGH, "the end of a naked function must stay last"),
        (FALL_THROUGH, RELAX_BRANCHES, "the jumps that it adds must reach"),
        (TRIM_SAVES, MERGE_TAILS, "an epilogue is only recognised whole"),
        (MERGE_TAILS, TAIL_CALLS, "a shared epilogue is found while each still ends in `ret`"),
        (TAIL_CALLS, LAYOUT, "a tail call frees its block from the one that returns"),
        (ORDER_FUNCTIONS, SHARE_PROLOGUES, "helpers are placed and priced by their distance"),
        (LAYOUT, OUTLINE, "a skip cannot reach into a helper"),
        (SHARE_PROLOGUES, OUTLINE, "a prologue is only recognised whole"),
        (OUTLINE, SHORT_CALLS, "nothing may grow once calls are relative"),
    ];

    #[test]
    fn passes_run_in_the_order_that_they_need() {
        let position = |pass: &Pass| PASSES.iter().position(|listed| listed.name() == pass.name()).unwrap();
        for (first, second, reason) in ORDER {
            assert!(position(first) < position(second), "{first:?} must run before {second:?}: {reason}");
        }
    }
}
