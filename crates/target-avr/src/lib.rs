//! The AVR target: its tables and its machine passes.

#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
mod device;
mod expand;
pub mod semantics;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;
mod target;

pub use constants::{class, feature, op, reg, sub};
pub use expand::EXPAND_PSEUDO;
pub use mi_core;
pub use target::Avr;
