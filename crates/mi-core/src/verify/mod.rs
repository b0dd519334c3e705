//! The machine verifier.
//!
//! [`structure`] checks what passes rely on, and is cheap enough to run on every input. [`function`] adds
//! the rules that llc itself sometimes breaks, and is what `-verify-machineinstrs` runs.

mod classes;
mod flow;
mod liveness;
mod operands;
mod ssa;

pub(crate) use operands::operands;

use crate::ir::{Function, Properties};
use crate::refusal::Error;

/// Checks operand counts and kinds, single definitions in SSA form, the shape of PHIs, and that branches
/// go to successors.
pub fn structure(function: &Function) -> Result<(), Error> {
    for block in function.blocks() {
        if !function.is_as_read {
            function.insts(block).try_for_each(|inst| operands(function, inst))?;
        }
        flow::branch_targets(function, block)?;
        ssa::phis(function, block)?;
    }
    ssa::single_definitions(function)
}

/// Checks [`structure`], then register classes, ties, dominance in SSA form, the edges against the
/// terminators, and, if liveness is tracked, that no register is read when it is dead or undefined.
///
/// As in llc, a function that is marked `failsVerification` only has its structure checked. So has
/// one that is still generic.
pub fn function(function: &Function) -> Result<(), Error> {
    structure(function)?;
    if function.is(Properties::FAILS_VERIFICATION) || function.is_generic() {
        return Ok(());
    }
    classes::check(function)?;
    function.blocks().try_for_each(|block| flow::edges(function, block))?;
    ssa::dominance(function)?;
    if !function.is(Properties::TRACKS_LIVENESS) {
        return Ok(());
    }
    liveness::virtual_registers(function)?;
    liveness::physical_registers(function)
}
