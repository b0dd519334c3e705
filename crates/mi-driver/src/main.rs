//! A fast stand-in for `llc -run-pass`, and a checker of machine passes.

use std::process::ExitCode;

/// It backs memory with huge pages. With the system's allocator, page faults take a third of a run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    mi_driver::Driver::new().run()
}
