//! Switches off those of LLVM's transformations that assume wide and plentiful registers.
//!
//! These are options of the whole process, which compiles for one target only. `-mllvm` overrides them.

use target_avr::Device;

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
];

const FOR_SIZE: &[(&str, &str)] = &[("enable-gvn-memdep", "false")];

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let is_for_size = module.definitions().any(|function| Goal::of(function) > Goal::Speed);
    ALWAYS
        .iter()
        .chain(FOR_SIZE.iter().filter(|_| is_for_size))
        .for_each(|(option, value)| set_default(option, value));
}
