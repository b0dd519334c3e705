//! PHI elimination.
//!
//! Each PHI gets a fresh register, its *carrier*. Every predecessor copies its input into the carrier, and
//! the PHI's block copies the carrier into the result. As carriers are fresh, the order of the copies never
//! matters and no edge has to be split. Splitting only spares the coalescer an interference.

mod edges;
mod lower;
mod readers;

use mi_core::ir::{Block, Function, Properties};
use mi_core::pass::{Context, Error, Pass, PassOption};

use crate::liveness::Liveness;
use readers::Readers;

/// Leaves all edges as they are.
pub const DISABLE_EDGE_SPLITTING: PassOption =
    PassOption::switch("disable-phi-elim-edge-splitting", false, "Split no critical edge for a PHI");

/// Also splits back edges, and edges on which the input is live anyway.
pub const SPLIT_ALL_EDGES: PassOption = PassOption::switch(
    "phi-elim-split-all-critical-edges",
    false,
    "Split every critical edge on which a PHI's input lives on",
);

/// Also considers edges on which the copy would be the input's last read.
pub const NO_LIVE_OUT_EARLY_EXIT: PassOption = PassOption::switch(
    "no-phi-elim-live-out-early-exit",
    false,
    "Also consider splitting an edge on which a PHI's input dies",
);

/// Replaces PHIs by copies. After a liveness pass it also splits critical edges and keeps kill flags true.
pub const PHI_ELIMINATION: Pass = Pass::new("phi-node-elimination", "Replace PHIs by copies", eliminate)
    .with_options(&[DISABLE_EDGE_SPLITTING, SPLIT_ALL_EDGES, NO_LIVE_OUT_EARLY_EXIT])
    .keeping_analyses();

/// Lets [`PHI_ELIMINATION`] see loops, so that it spares their back edges and keeps copies out of them.
pub const MACHINE_LOOPS: Pass = Pass::new("machine-loops", "Let PHI elimination see loops", request_loops)
    .with_aliases(&["require<machine-loops>"])
    .keeping_analyses();

/// Most functions never ask about loops, so they are found on the first question.
struct LoopsRequested;

fn request_loops(_: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    context.keep(LoopsRequested);
    Ok(())
}

fn eliminate(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let joins: Vec<Block> =
        function.blocks().filter(|&block| function.phis(block).next().is_some()).collect();
    if !joins.is_empty() {
        let mut liveness = Liveness::resume(function, context);
        let readers = liveness.as_mut().map(|liveness| {
            let live = liveness.take_edges(function);
            let mut readers = Readers::new(function, &joins, &live);
            if !context.is_on(&DISABLE_EDGE_SPLITTING) {
                edges::split_critical(function, context, &joins, &live, &mut readers);
            }
            readers
        });
        lower::lower(function, context, &joins, readers)?;
        if let Some(liveness) = liveness {
            liveness.suspend(function, context);
        }
    }
    function.properties = (function.properties - Properties::SSA) | Properties::NO_PHIS;
    Ok(())
}
