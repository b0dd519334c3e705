//! Passes over the control flow of a function.
//!
//! From [`RELAX_BRANCHES`] on, they leave every branch in range.

mod compares;
mod hoist;
mod order;
mod relax;
mod skips;
mod tail_calls;
mod tails;
mod thread;

use mi_core::ir::{Function, Properties};
use mi_core::pass::{Context, Draft, Error, Pass};

use crate::body::{self, Body, Editor, Goal, body_pass};

/// Sends an edge past a test whose outcome it decides, as where a comparison became a 0 or a 1.
pub const THREAD_JUMPS: Pass =
    body_pass!("avr-thread-jumps", "Bypass tests whose outcome is known", |editor| {
        thread::run(editor);
        compares::run(editor);
    });

/// Shares tails and orders blocks in a naked function, which the other passes leave alone. A boot loader may be one.
pub const NAKED_LAYOUT: Pass =
    Pass::new("avr-naked-layout", "Share tails and order blocks in a naked function", lay_out_naked)
        .requiring(Properties::NO_VREGS)
        .only_for_attribute("naked")
        .unchecked();

fn lay_out_naked(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    if context.optimizes(function)
        && let Some(mut body) = Body::read(function, Goal::stated(function), context)
    {
        let mut editor = Editor::new(&mut body, function, context);
        editor.keep_branches_in_range();
        if editor.goal > Goal::Speed {
            tails::run(&mut editor);
        }
        order::run(&mut editor);
        editor.walk();
        body.write(function);
    }
    Ok(())
}

/// Makes every branch and jump reach its target, in functions that are not optimised too.
pub const RELAX_BRANCHES: Pass =
    Pass::on_draft("avr-relax-branches", "Make every branch reach its target", |function, draft, context| {
        body::edit(function, draft, context, |editor| editor.keep_branches_in_range())?;
        if draft.is_none() {
            relax::run(function, context)?;
        }
        Ok(())
    });

/// Keeps one copy of what several blocks end with, or both arms of a branch start with. For speed, it only runs a
/// short arm ahead of its test.
pub const MERGE_TAILS: Pass =
    body_pass!("avr-merge-tails", "Share the common ends and starts of blocks", |editor| {
        editor.keep_branches_in_range();
        if editor.goal > Goal::Speed {
            tails::run(editor);
            hoist::share_starts(editor);
        }
        hoist::run_arms_ahead(editor);
    });

/// Turns a call before a return into a jump.
pub const TAIL_CALLS: Pass =
    body_pass!("avr-tail-calls", "Turn a call and a return into a jump", tail_calls::run);

/// Orders blocks, forms skip instructions, and gives each branch its shortest form.
pub const LAYOUT: Pass =
    body_pass!("avr-layout", "Order blocks, form skips and shorten branches", |editor| {
        editor.keep_branches_in_range();
        skips::test_bits(editor);
        order::run(editor);
        skips::compare_bytes(editor);
    });
