//! Takes SSA machine code to the form that a register allocator needs.
//!
//! The usual order is [`LIVE_VARIABLES`], [`MACHINE_LOOPS`], [`PHI_ELIMINATION`], [`TWO_ADDRESS`], in one
//! [`Context`](mi_core::pass::Context). The last two also run alone, and then only do what is necessary.
//!
//! ```
//! let text = "name: f\nbody: |\n  bb.0:\n    %0:gr32 = COPY $edi\n    %1:gr32 = NOT32r %0\n    RET 0, %1";
//! let mut module = mi_core::text::Reader::new(&target_x86::X86).triple("x86_64").read(text)?;
//! let settings = mi_core::pass::Settings::default();
//! for function in &mut module.functions {
//!     let mut context = mi_core::pass::Context::new(&settings);
//!     for pass in [regalloc_prep::LIVE_VARIABLES, regalloc_prep::TWO_ADDRESS] {
//!         pass.run_in(function, &mut context)?;
//!     }
//! }
//! assert!(module.to_string().contains("%1:gr32 = COPY killed %0\n    %1:gr32 = NOT32r %1"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
