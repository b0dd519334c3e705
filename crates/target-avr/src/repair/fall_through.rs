//! `avr-fall-through`: makes every way out of a naked function lead to its end.
//!
//! Start-up code runs through `.init3` and into the next section. With `if (reset) MCUSR = 0;` there, the
//! block that ends the function need not be laid out last, and would run into the one after it.

use mi_core::ir::{Block, Cursor, Function, Position, Probability};
use mi_core::pass::{Context, Error, Pass};

use crate::op;

/// Makes every way out of a naked function lead to its end.
pub const FALL_THROUGH: Pass =
    Pass::new("avr-fall-through", "Lead every way out of a naked function to its end", run)
        .only_for_attribute("naked")
        .unchecked();

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    let is_exit = |&block: &Block| function.edges(block).is_empty() && function.next_block(block).is_some();
    let exits: Vec<Block> =
        function.blocks().filter(|_| function.attributes.has("naked")).filter(is_exit).collect();
    let Some(end) = exits.first().map(|_| function.append_block()) else { return Ok(()) };
    for exit in exits {
        Cursor::at(function, Position::End(exit)).build(op::RJMPk).operand(end).finish();
        function.add_edge(exit, end, Probability::ALWAYS);
        context.count("jumps to the end added");
    }
    Ok(())
}
