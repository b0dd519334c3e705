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
//!
//! # What the targets supply
//!
//! A target answers `mi_core::target::Hooks`. Every default is safe: an instruction without a hook gets the plain copy.
//!
//! | | AVR | Arm | AArch64 | x86-64 |
//! |---|---|---|---|---|
//! | Edges that can be split | plain branches | plain branches | plain branches, `CBZ`, `TBZ` | also the two-branch tests of floats, and jump tables |
//! | Commutes beyond swapping two inputs | | `MOVCCr` and `t2MOVCCr` invert their condition; predicated `VMAXNMA` and `VMINNMA` refuse | | `CMOV`, `SHLD`, `SHRD`, blends, shuffles, symmetric compares, FMA, `VPERMT2`, `VPTERNLOG` |
//! | Three addresses | | | | `ADD`, `SUB`, `INC`, `DEC` and `SHL` as `LEA`; masked moves as blends |
//! | Unfolding | | | | every tied instruction that LLVM unfolds |
//! | Latency | loads 2, others 1 | the CPU's itinerary, or 1 | loads 2, others 1 | loads 2, others 1 |
//!
//! x86's commute, unfold and blend tables, AVX-512 and APX included, and Arm's itineraries are probed from LLVM by
//! `cargo xtask gen-targets`. These instructions lack a hook that LLVM has:
//!
//! - An x86 `ADD` whose second input is a physical register does not become `LEA`.
//! - No commute puts a physical register in the tied position.
//! - Arm latencies leave out the corrections for unaligned `VLDn`, for the length of a register list, and for Swift's
//!   addressing modes. That can only change whether a last read is moved above a tie.
//!
//! # Time
//!
//! The time is linear in the instructions, the edges and the total size of the blocks' live sets. The exception is a switch:
//! splitting each of its edges scans its table. `cargo xtask bench scaling` times three kinds of huge function.

mod flags;
mod liveness;
mod phi;
mod two_address;

pub use liveness::{LIVE_INTERVALS, LIVE_VARIABLES, UNUSED_LIVE_INTERVALS};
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
