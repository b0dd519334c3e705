//! The dataflow passes, which make real AVR code smaller and faster within a function.
//!
//! They run behind `avr-expand-pseudo`, and leave the control flow as it is. `docs/passes.md`
//! describes them. [`asm`] and [`code`] are the form that they all work on.

mod asm;
mod code;
mod combine;
mod cycles;
mod globals;
mod multiply;
mod offsets;
mod reassign;
mod simplify;
mod values;

use mi_core::pass::Pass;

/// All passes of this module.
pub(crate) static DATAFLOW_PASSES: [Pass; 6] =
    [INLINE_MULTIPLY, FOLD_OFFSETS, SIMPLIFY, REASSIGN, COMBINE, SHARE_ADDRESSES];

/// `avr-inline-multiply`, which writes out 32-bit multiplications in loops.
pub const INLINE_MULTIPLY: Pass =
    Pass::new("avr-inline-multiply", "Inline 32-bit multiplications in loops", |function, context| {
        code::edit(function, context, multiply::run)
    })
    .keeping_analyses();

/// `avr-fold-offsets`, which moves pointers less often, above all Y for far frame slots.
pub const FOLD_OFFSETS: Pass =
    Pass::new("avr-fold-offsets", "Fold pointer steps into displacements", |function, context| {
        code::edit(function, context, offsets::run)
    })
    .keeping_analyses();

/// `avr-simplify`, which uses known bits and equal values, and removes dead code.
pub const SIMPLIFY: Pass =
    Pass::new("avr-simplify", "Propagate constants and copies, and remove dead code", |function, context| {
        code::edit(function, context, simplify::run)
    })
    .keeping_analyses();

/// `avr-reassign`, which gives values other registers.
pub const REASSIGN: Pass =
    Pass::new("avr-reassign", "Reassign registers so that moves and saves vanish", |function, context| {
        code::edit(function, context, reassign::run)
    })
    .keeping_analyses();

/// `avr-combine`, which forms `movw`, `adiw`, `sbiw` and stepping accesses.
pub const COMBINE: Pass =
    Pass::new("avr-combine", "Combine byte instructions into word instructions", |function, context| {
        code::edit(function, context, combine::run)
    })
    .keeping_analyses();

/// `avr-share-addresses`, which reaches neighbouring bytes of a global through Z.
pub const SHARE_ADDRESSES: Pass =
    Pass::new("avr-share-addresses", "Reach neighbouring globals through a pointer", |function, context| {
        code::edit(function, context, globals::run)
    })
    .keeping_analyses();
