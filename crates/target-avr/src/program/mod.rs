//! Passes that see all functions of a module. They run last, and leave every branch in range.

mod addresses;
mod heat;
mod helper;
mod order;
mod outline;
mod prologues;
mod repeats;
mod short_calls;
mod text;

use mi_core::pass::{Context, Member, Pass, RunOnUnit, Section, Unit};

use self::addresses::{Extent, RELAXED_LINK};
use self::short_calls::near_calls;
use crate::body::{Body, Editor, Goal};
use crate::isa::device::Device;
use crate::isa::is_handler;

/// Puts functions in an order that keeps calls short.
pub const ORDER_FUNCTIONS: Pass =
    Pass::over_unit("avr-order-functions", "Order functions so that calls are short", order::run)
        .with_options(&[RELAXED_LINK]);

/// Replaces the saving and restoring of registers by calls of one routine. For size only.
pub const SHARE_PROLOGUES: Pass =
    Pass::over_unit("avr-share-prologues", "Share one prologue and one epilogue", |unit, context| {
        measure(unit, context, prologues::run)
    })
    .with_options(&[RELAXED_LINK]);

/// Moves sequences that occur several times into functions of their own. For size only.
pub const OUTLINE: Pass =
    Pass::over_unit("avr-outline", "Turn repeated sequences into functions", |unit, context| {
        measure(unit, context, outline::run)
    })
    .with_options(&[outline::ROUNDS, RELAXED_LINK]);

/// Uses `rcall` and `rjmp` where the callee is certain to be near. Nothing may grow afterwards.
pub const SHORT_CALLS: Pass =
    Pass::over_unit("avr-short-calls", "Use relative calls where they reach", short_calls::run);

/// The goal of `member`, if that is size and it may call helpers.
///
/// A boot loader has to run on its own, and a handler's time and stack are taken from whatever it interrupts.
fn size_goal(Member { function, linkage, .. }: &Member, context: &Context<'_>) -> Option<Goal> {
    let is_allocated = || function.virtual_register_user().is_none();
    // Without SRAM, the stack is three calls deep.
    let may_call = linkage.section != Section::Named && Device(function.subtarget()).has_stack();
    Goal::of(function, context)
        .filter(|&goal| goal > Goal::Speed && may_call && !is_handler(function) && is_allocated())
}

/// The body of the function at `index`, if it is optimised for size and may call helpers.
fn read_for_size(unit: &Unit, index: usize, context: &mut Context<'_>) -> Option<Body> {
    let member = &unit.members()[index];
    context.turn_to(index);
    Body::read(&member.function, size_goal(member, context)?, context)
}

/// The section for a helper of `callers`. Unless one of them is in the common one, it can be discarded with them.
fn shared_section(unit: &Unit, callers: impl IntoIterator<Item = usize>) -> Section {
    let is_common = callers.into_iter().any(|index| unit.members()[index].linkage.section == Section::Common);
    if is_common { Section::Common } else { Section::Unknown }
}

/// An editor for the function at `index`. The caller writes `body` back when it is done.
fn editor<'a, 's>(
    unit: &'a mut Unit,
    index: usize,
    body: &'a mut Body,
    context: &'a mut Context<'s>,
) -> Editor<'a, 's> {
    context.turn_to(index);
    let mut editor = Editor::new(body, unit.function_mut(index), context);
    editor.keep_branches_in_range();
    editor
}

/// Runs a pass for size and counts its bytes, as they will be once calls to its helpers are shortened.
fn measure(unit: &mut Unit, context: &mut Context<'_>, run: RunOnUnit) {
    if unit.members().iter().all(|member| size_goal(member, context).is_none()) {
        return;
    }
    if !context.settings().counts {
        return run(unit, context);
    }
    let bytes = |unit: &Unit, context: &Context<'_>| {
        let mut extents = Extent::of_each(unit);
        let written: i64 = extents.iter().map(|extent| extent.bytes).sum();
        let has_helpers = unit.members().len() > unit.originals();
        let near = if has_helpers { near_calls(unit, &mut extents, context) } else { Vec::new() };
        written - 2 * near.iter().filter(|call| call.is_counted).count() as i64
    };
    let before = bytes(unit, context);
    run(unit, context);
    let saved = before - bytes(unit, context);
    context.add(if saved > 0 { "bytes saved" } else { "bytes added" }, saved.unsigned_abs());
}
