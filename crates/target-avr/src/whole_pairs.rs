//! `avr-whole-pairs`: spares LLVM's allocator the tracking of each byte of a register pair.
//!
//! That tracking can take a sixth of the compile time of a large function, and `avr-simplify` and
//! `avr-reassign` find nearly all of the bytes that it saves. MIR text cannot carry the choice, so the pass
//! only has an effect in the plug-in.

use mi_core::ir::{Function, Properties};
use mi_core::pass::{Context, Error, Pass};

/// Tells LLVM's allocator to take register pairs as wholes.
pub const WHOLE_PAIRS: Pass = Pass::new("avr-whole-pairs", "Allocate register pairs as wholes", run);

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    // At `-Oz` every byte counts, and an assembly statement may need more bytes than whole pairs leave.
    if context.optimizes(function)
        && !function.attributes.has("minsize")
        && !function.all_insts().any(|inst| function.is_inline_asm(inst))
    {
        function.properties |= Properties::WHOLE_REGISTERS;
        context.count("functions allocated by whole pairs");
    }
    Ok(())
}
