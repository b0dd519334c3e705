//! The AArch64 target: its tables and its machine passes.
//!
//! ```
//! use target_aarch64::mi_core::text::Reader;
//! use target_aarch64::{AArch64, PEEPHOLE};
//!
//! let text = "---
//! name: add
//! body: |
//!   bb.0:
//!     %0:gpr32 = COPY $w0
//!     %1:gpr32 = MOVi32imm 1193046
//!     $w0 = ADDWrr %0, %1
//! ";
//! let mut module = Reader::new(&AArch64).triple("aarch64").read(text)?;
//! PEEPHOLE.run(&mut module.functions[0])?;
//! assert!(module.to_string().contains("ADDWri %0, 291, 12"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
mod hooks;
mod immediate;
mod peephole;
mod reserved;
mod semantics;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;
mod target;
mod views;

pub use constants::{class, feature, op, reg, sub};
pub use mi_core;
pub use peephole::{EXTRA_PEEPHOLE, PEEPHOLE};
pub use target::AArch64;
