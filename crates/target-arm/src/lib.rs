//! The 32-bit Arm target, A32 and Thumb: its tables and its machine passes.

#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
mod hooks;
#[rustfmt::skip]
#[path = "generated/latencies.rs"]
mod latencies;
mod reserved;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;
mod target;

pub use constants::{class, feature, op, reg, sub};
pub use mi_core;
pub use target::Arm;
