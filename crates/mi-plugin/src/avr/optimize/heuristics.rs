//! Switches off those of LLVM's transformations that assume wide and plentiful registers.
//!
//! These are options of the whole process, which compiles for one target only. `-mllvm` overrides them.

use target_avr::{Device, feature};

use super::cost::Goal;
use crate::avr::facts::is_known;
use crate::bridge::ir::{Module, set_default};

const ALWAYS: &[(&str, &str)] = &[
    // `promotion.rs` chooses.
    ("disable-licm-promotion", "true"),
    ("enable-load-pre", "false"),
    ("enable-pre", "false"),
    // `ldi` is as cheap as the move that would fetch a hoisted constant.
    ("disable-constant-hoisting", "true"),
    // A loop's final value in closed form takes a multiplication or a division.
    ("replexitval", "never"),
    // A value that is made later keeps its operands alive for longer, and those are often wider.
    ("instcombine-code-sinking", "false"),
    // A counter of one byte stays one. `avr-indices` adds a word where a pointer can come of it.
    ("indvars-widen-indvars", "false"),
    // A division by zero does not trap, so `rate = count / time; if (time == 0)` needs its test.
    ("dom-conditions-max-uses", "0"),
    // Any other order may put a computation between the two writes of a timed sequence.
    ("pre-RA-sched", "source"),
];

const FOR_SIZE: &[(&str, &str)] = &[
    // Each instruction that is copied to save a jump is several here.
    ("jump-threading-threshold", "1"),
    // A value that is kept for a second use takes more code than loading it again.
    ("enable-gvn-memdep", "false"),
    // `rotation.rs` chooses.
    ("rotation-max-header-size", "0"),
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
    for (option, value) in ALWAYS.iter().chain(if is_for_size { FOR_SIZE } else { &[] }) {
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

/// Marks a function that has lost `minsize` for the time being.
const SUSPENDED: &str = "avr-minsize";

/// At `-Oz` LLVM rotates no loop, and so misses what follows from that. mi-cc tries it both ways, and all as at `-Os`.
pub fn suspend_minsize(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.definitions() {
        if is_known("size-level") {
            function.remove_attribute("minsize");
        } else if is_known("rotate-loops") && function.has_attribute("minsize") {
            function.remove_attribute("minsize");
            function.set_attribute(SUSPENDED, "");
        }
    }
}

pub fn resume_minsize(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.definitions().filter(|function| function.has_attribute(SUSPENDED)) {
        function.remove_attribute(SUSPENDED);
        function.set_attribute("minsize", "");
    }
}
