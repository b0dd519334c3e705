//! Passes that see all functions of a module. They run last, and leave every branch in range.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

mod addresses;
mod frame;
mod helper;
mod outline;
mod prologues;
mod repeats;
mod short_calls;
mod text;

use mi_core::pass::{Context, Pass, RunOnUnit, Unit};

use self::short_calls::near_calls;
use crate::analysis::code_size;
use crate::branches::count_bytes;

/// Replaces the saving and restoring of registers by calls of one routine. For size only.
pub const SHARE_PROLOGUES: Pass =
    Pass::over_unit("avr-share-prologues", "Share one prologue and one epilogue", |unit, context| {
        measure(unit, context, prologues::run)
    });

/// Moves sequences that occur several times into functions of their own. For size only.
pub const OUTLINE: Pass =
    Pass::over_unit("avr-outline", "Turn repeated sequences into functions", |unit, context| {
        measure(unit, context, outline::run)
    })
    .with_options(&[outline::ROUNDS]);

/// Uses `rcall` and `rjmp` where the callee is certain to be near. Nothing may grow afterwards.
pub const SHORT_CALLS: Pass =
    Pass::over_unit("avr-short-calls", "Use relative calls where they reach", short_calls::run);

/// Runs a pass and counts its bytes, as they will be once calls to its helpers are shortened.
fn measure(unit: &mut Unit, context: &mut Context<'_>, run: RunOnUnit) {
    let bytes = |unit: &Unit, context: &Context<'_>| {
        let written: u32 = unit.members().iter().map(|member| code_size(&member.function)).sum();
        let near =
            if unit.members().len() > unit.originals() { near_calls(unit, context) } else { Vec::new() };
        written - 2 * near.iter().filter(|call| call.is_counted).count() as u32
    };
    let before = bytes(unit, context);
    run(unit, context);
    count_bytes(context, before, bytes(unit, context));
}
