//! The x86-64 target: its tables, and the hooks of two-address lowering.

#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;
mod target;

pub use constants::{class, feature, op, reg, sub};
pub use mi_core;
pub use target::X86;
