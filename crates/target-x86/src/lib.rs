//! The x86-64 target: its tables, its semantics, and the hooks of two-address lowering.
//! That pass is in `regalloc-prep`.
//!
//! ```
//! let text = "name: f\nbody: |\n  bb.0:\n    %0:gr64 = COPY $rdi
//!     %1:gr64 = SHL64ri %0, 3, implicit-def dead $eflags\n    RET 0, %0, %1";
//! let mut module = target_x86::mi_core::text::Reader::new(&target_x86::X86).triple("x86_64").read(text)?;
//! for function in &mut module.functions {
//!     regalloc_prep::TWO_ADDRESS.run(function)?;
//! }
//! assert!(module.to_string().contains("%1:gr64 = LEA64r $noreg, 8, %0, 0, $noreg"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod branch;
mod commute;
#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
mod hooks;
mod reserved;
mod rows;
mod semantics;
#[rustfmt::skip]
#[path = "generated/rewrites.rs"]
mod rewrites;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;
mod target;
mod three_address;
mod unfold;

pub use constants::{class, feature, op, reg, sub};
pub use mi_core;
pub use target::X86;
