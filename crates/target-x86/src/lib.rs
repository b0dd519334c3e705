//! The x86-64 target: its tables, and the hooks of two-address lowering.

mod address;
mod branch;
mod commute;
#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
mod hooks;
mod reserved;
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
