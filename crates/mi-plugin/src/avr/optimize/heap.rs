//! `malloc`, `free` and `realloc` in a third of avr-libc's bytes.
//!
//! They pick the same chunks as avr-libc's, so the heap fragments and fills up as it does with avr-gcc. What they
//! lack are its variables, such as `__brkval` and `__malloc_margin`. A program that names one keeps the library's.

use target_avr::{Device, feature};

use crate::avr::facts::is_known;
use crate::bridge::ir::{Module, Value};

const ROUTINES: [&str; 3] = ["malloc", "free", "realloc"];

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    // Each core with a multiplier has `movw`, `adiw` and a stack pointer of two bytes.
    if !is_known("private-heap") || !device.0.has(feature::MUL) {
        return;
    }
    // The optimiser makes calls of `calloc`, which the linker has not seen yet.
    let uses_library = module.named_function("calloc").is_some_and(|calloc| !calloc.is_unused());
    let mut used: Vec<Value<'_>> = ROUTINES.iter().filter_map(|name| module.named_function(name)).collect();
    used.retain(|routine| !routine.is_unused());
    if uses_library || used.is_empty() {
        return;
    }
    let resizes = used.iter().any(|routine| routine.name() == "realloc");
    for routine in used {
        routine.rename(&format!("__mi_{}", routine.name()));
    }
    module.append_assembly(&format!(
        ".global __do_clear_bss\n.lcomm __mi_heap,4\n.pushsection .text.__mi_heap,\"ax\",@progbits\n{}{}.popsection\n",
        include_str!("heap.s"),
        if resizes { include_str!("heap_resize.s") } else { "" },
    ));
}
