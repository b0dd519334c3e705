//! A fast stand-in for `llc -run-pass`, and a checker of machine passes.

use std::process::ExitCode;

/// It is built without huge pages. On a virtual machine their first touch can take longer than the whole run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    mi_driver::Driver::new().run()
}
