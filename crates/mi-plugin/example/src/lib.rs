//! A plug-in that makes every AVR function feed the watchdog on entry.

use mi_plugin::Placement;
use mi_plugin::mi_core::ir::{Cursor, Function, Position};
use mi_plugin::mi_core::pass::{Context, Error, Pass};
use mi_plugin::target_avr::op;

const FEED_WATCHDOG: Pass = Pass::new("feed-watchdog", "Start each function with `wdr`", feed_watchdog);

fn feed_watchdog(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    if let Some(entry) = function.entry().filter(|_| !function.attributes.has("naked")) {
        Cursor::at(function, Position::Start(entry)).build(op::WDR).finish();
        context.count("watchdog resets added");
    }
    Ok(())
}

mi_plugin::register!(Placement::before("branch-relaxation", FEED_WATCHDOG).on("avr"));
