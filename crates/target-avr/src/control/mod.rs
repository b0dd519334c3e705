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

use mi_core::pass::Pass;

use crate::body::{self, Goal, body_pass};

/// Sends an edge past a test whose outcome it decides, as where a comparison became a 0 or a 1.
pub const THREAD_JUMPS: Pass =
    body_pass!("avr-thread-jumps", "Bypass tests whose outcome is known", |editor| {
        thread::run(editor);
        compares::run(editor);
    });

/// Makes every branch and jump reach its target, in functions that are not optimised too.
pub const RELAX_BRANCHES: Pass =
    Pass::on_draft("avr-relax-branches", "Make every branch reach its target", |function, draft, context| {
        body::edit(function, draft, context, |editor| editor.keep_branches_in_range())?;
        if draft.is_none() {
            relax::run(function, context);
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
