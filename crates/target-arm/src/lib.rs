//! The 32-bit Arm target, A32 and Thumb: its tables and its machine passes.
//!
//! ```
//! let text = "---\nname: f\nbody: |\n  bb.0:
//!     %0:mqpr = COPY $q0
//!     %1:mqpr = COPY $q1
//!     %2:vccr = MVE_VCMPs32 %0, %1, 10, 0, $noreg, $noreg
//!     %3:vccr = MVE_VCMPs32 %0, %1, 11, 0, $noreg, $noreg\n...\n";
//! let reader = target_arm::mi_core::text::Reader::new(&target_arm::Arm).triple("thumbv8.1m.main").cpu("cortex-m55");
//! let mut module = reader.read(text)?;
//! target_arm::MVE_VPT_OPTS.run(&mut module.functions[0])?;
//! assert!(module.to_string().contains("%3:vccr = MVE_VPNOT %2"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod condition;
#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
mod hooks;
#[rustfmt::skip]
#[path = "generated/latencies.rs"]
mod latencies;
mod mve;
mod reserved;
mod semantics;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;
mod target;
mod vector_predicate;

pub use constants::{class, feature, op, reg, sub};
pub use mi_core;
pub use mve::MVE_VPT_OPTS;
pub use target::Arm;
