//! Takes SSA machine code to the form that a register allocator needs.
//!
//! The usual order is [`LIVE_VARIABLES`], [`MACHINE_LOOPS`], [`PHI_ELIMINATION`], [`TWO_ADDRESS`], in one
//! [`Context`](mi_core::pass::Context). The last two also run alone, and then only do what is necessary.

mod flags;
mod liveness;
mod phi;
mod two_address;

pub use liveness::{LIVE_INTERVALS, LIVE_VARIABLES};
use mi_core::pass::Pass;
pub use phi::{
    DISABLE_EDGE_SPLITTING, MACHINE_LOOPS, NO_LIVE_OUT_EARLY_EXIT, PHI_ELIMINATION, SPLIT_ALL_EDGES,
};
pub use two_address::{
    COALESCE_SUBREGS, DATAFLOW_EDGE_LIMIT, REMAT, RENAME_SEQUENCE, RESCHEDULE, SCHEDULE_SOURCE, SINK,
    TWO_ADDRESS,
};

/// The passes of this crate, which work on every target.
pub static PASSES: &[Pass] = &[LIVE_VARIABLES, LIVE_INTERVALS, MACHINE_LOOPS, PHI_ELIMINATION, TWO_ADDRESS];
