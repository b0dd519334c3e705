//! Switches off those of LLVM's transformations that assume wide and plentiful registers.
//!
//! These are options of the whole process, which compiles for one target only. `-mllvm` overrides them.

use target_avr::{Device, feature};

use super::cost::Goal;
use crate::bridge::ir::{Module, set_default};

const ALWAYS: &[(&str, &str)] = &[
    // A variable that is kept in registers round a loop ends up in the frame, and in memory as well.
    ("disable-licm-promotion", "true"),
    ("enable-load-pre", "false"),
    ("enable-pre", "false"),
    // `ldi` is as cheap as the move that would fetch a hoisted constant.
    ("disable-constant-hoisting", "true"),
    ("disable-machine-licm", "true"),
    ("disable-machine-cse", "true"),
    // A loop's final value in closed form takes a multiplication or a division.
    ("replexitval", "never"),
    // LLVM counts a step of a pointer as an instruction, and a wide one as a single register.
    ("lsr-insns-cost", "false"),
    // Each instruction that is copied to save a jump is several here.
    ("jump-threading-threshold", "1"),
    // Any other order may put a computation between the two writes of a timed sequence.
    ("pre-RA-sched", "source"),
];

const FOR_SIZE: &[(&str, &str)] = &[
    ("enable-gvn-memdep", "false"),
    ("rotation-max-header-size", "5"),
    // A select becomes a branch again. For speed, LLVM needs selects to find the loops that work out a CRC.
    ("phi-node-folding-threshold", "1"),
    ("two-entry-phi-node-folding-threshold", "2"),
];

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    // The table that would replace a CRC's loop could not leave the RAM of these small parts.
    if !device.0.has(feature::LPMX) {
        set_default("disable-loop-idiom-hashrecognize", "true");
    }
    let is_for_size = module.definitions().any(|function| Goal::of(function) > Goal::Speed);
    for (option, value) in ALWAYS.iter().chain(FOR_SIZE.iter().filter(|_| is_for_size)) {
        set_default(option, value);
    }
}

/// Lets interrupt handlers keep what they have loaded, at the price of flash, since everything else waits for them.
pub fn hasten_handlers(module: &mut Module<'_>, _: Device<'_>) {
    let handlers = module.definitions().filter(|function| {
        (function.has_attribute("signal") || function.has_attribute("interrupt"))
            && Goal::of(*function) < Goal::MinSize
    });
    for name in handlers.map(|handler| handler.name()).collect::<Vec<_>>() {
        module.run_passes_on(Some(&name), "gvn<load-pre;memdep>");
    }
}
