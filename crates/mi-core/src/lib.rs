//! A small IR for LLVM Machine IR (MIR), with its reader, printer, analyses and verifier.
//!
//! This crate names no target and does no I/O. A target crate such as `target-avr` supplies the
//! tables and the passes. A function flows one way: [`text`] to [`ir::Function`], through each
//! [`pass::Pass`], and back to text.

pub mod analysis;
mod bit_set;
pub mod desc;
#[rustfmt::skip]
#[path = "generated/opcodes.rs"]
mod generated;
pub mod ir;
pub mod pass;
pub mod semantics;
mod suggest;
pub mod target;
pub mod text;
pub mod verify;

pub use generated::op;
pub use suggest::nearest_name;
