//! `arm-mve-vpt-opts`: prepares hardware loops and vector predicates for register allocation.
//!
//! A hardware loop keeps its counter in LR, and every predicate passes through the one register VPR.
//! [`loops`] shapes each loop so that its counter never has to leave LR, or makes it a plain loop.
//! [`predicates`] shortens the lives of predicates, so that fewer are spilled and VPT blocks grow longer.
//! Neither changes the control-flow graph.

mod editor;
mod loops;
mod predicates;
#[cfg(test)]
mod tests;

use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, Operand, Properties, RegOperand};
use mi_core::pass::{Context, Error, Pass, PassOption};

use self::editor::Editor;
use crate::{feature, op};

const MERGE_LOOP_ENDS: PassOption =
    PassOption::switch("arm-enable-merge-loopenddec", true, "Merge a hardware loop's decrement into its end");
const SET_LR_PREDICATE: PassOption = PassOption::switch(
    "arm-set-lr-predicate",
    true,
    "Make the vector instructions of a tail-predicated loop read its counter",
);

/// Prepares hardware loops and MVE predicates for register allocation, in SSA form.
///
/// It leaves a function alone unless its CPU has Thumb-2 and low-overhead branches.
pub const MVE_VPT_OPTS: Pass =
    Pass::new("arm-mve-vpt-opts", "Prepare hardware loops and MVE predicates for register allocation", run)
        .requiring(Properties::SSA)
        .with_options(&[MERGE_LOOP_ENDS, SET_LR_PREDICATE]);

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let needed = [feature::THUMB_MODE, feature::THUMB2, feature::LOB];
    if needed.into_iter().all(|feature| function.subtarget().has(feature)) {
        let mut editor = Editor::new(function, context);
        loops::rewrite(&mut editor);
        predicates::rewrite(&mut editor);
        editor.finish();
    }
    Ok(())
}

/// The first `N` operands of `inst`.
fn operands<const N: usize>(function: &Function, inst: Inst) -> Option<[Operand; N]> {
    function.operands(inst).first_chunk().copied()
}

/// The virtual register whose whole value `operand` reads or writes. Only such a value can be followed.
fn value(operand: impl Into<Operand>) -> Option<Reg> {
    let is_whole = |operand: &RegOperand| operand.reg.is_virtual() && !operand.sub.is_some();
    operand.into().as_reg().filter(|operand| is_whole(operand) && !operand.is_undef()).map(|whole| whole.reg)
}

/// The value that `inst` writes through its first operand.
fn result(function: &Function, inst: Inst) -> Option<Reg> {
    value(function.reg_operand(inst, 0).filter(|operand| operand.is_def())?)
}

/// The value that `inst` copies, if it is a COPY.
fn copied(function: &Function, inst: Inst) -> Option<Reg> {
    let [_, source] = operands(function, inst).filter(|_| function.opcode(inst) == op::COPY)?;
    value(source)
}

/// Whether `inst` makes the mask of the lanes that an element count leaves active.
fn is_vctp(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), op::MVE_VCTP8 | op::MVE_VCTP16 | op::MVE_VCTP32 | op::MVE_VCTP64)
}
