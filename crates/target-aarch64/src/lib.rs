//! The AArch64 target: its tables and its machine passes.

#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
mod hooks;
mod reserved;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;
mod target;

pub use constants::{class, feature, op, reg, sub};
pub use mi_core;
pub use target::AArch64;
