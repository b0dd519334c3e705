//! A fast stand-in for `llc -run-pass`, and a checker of machine passes.

use std::process::ExitCode;

fn main() -> ExitCode {
    mi_driver::Driver::new().run()
}
