//! The toolchain, used as avr-gcc is.

mod commands;
mod debugger;
mod dialect;
mod fallback;
mod heap;
mod layout;
mod loops;
mod memory;
mod ports;
mod stack;
mod whole;
mod wiring;

use std::fs;
use std::process::Command;

use mi_tests::board::simavr;
use mi_tests::firmware::path_with;
use mi_tests::{Outcome, run};
use tempfile::TempDir;

use crate::{program, scratch, toolchain};

/// A folder with `sum.c` and other files, in which `$CC` compiles for an ATmega328P.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = scratch();
        fs::copy(program("uno_sum.c"), folder.path().join("sum.c")).unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    /// Runs `script` with the toolchain first on `PATH`. `$REAL_PATH` is without it.
    fn shell(&self, script: &str) -> Outcome {
        let mut shell = Command::new("sh");
        shell.arg("-e").current_dir(&self.0).env("PATH", path_with(toolchain()));
        shell.env("REAL_PATH", std::env::var("PATH").unwrap()).env("MI_TOOLCHAIN", toolchain());
        run(shell.env("MI_FALLBACK", "0").env("CC", "avr-gcc -mmcu=atmega328p"), script)
    }

    /// What `a.elf` sends to its UART.
    fn simulate(&self) -> String {
        simavr("atmega328p", &self.0.path().join("a.elf"), 10).unwrap()
    }
}
