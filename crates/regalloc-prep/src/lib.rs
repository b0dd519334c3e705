//! Takes SSA machine code to the form that a register allocator needs.

use mi_core::pass::Pass;

/// The passes of this crate, which work on every target.
pub static PASSES: &[Pass] = &[];
