//! Builds and runs programs for any AVR device, with any of the compilers.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::board::{Execution, checked, read_uart, simavr};
use super::workspace_root;

/// What compiles a program.
#[derive(Clone, Copy, Debug)]
pub enum Compiler<'p> {
    /// The avr-gcc that is installed.
    Gcc,
    /// clang with this plug-in.
    Plugin(&'p Path),
    /// Our toolchain in this folder.
    Toolchain(&'p Path),
}

/// `PATH` with the commands of a toolchain first.
pub fn path_with(toolchain: &Path) -> String {
    format!("{}:{}", toolchain.join("bin").display(), env::var("PATH").unwrap_or_default())
}

impl Compiler<'_> {
    /// A command that compiles for `device`.
    pub fn command(self, device: &str) -> Command {
        let mut command = match self {
            Self::Gcc => Command::new("avr-gcc"),
            Self::Plugin(_) => super::board::Board::Avr.clang(),
            Self::Toolchain(folder) => Command::new(folder.join("bin/avr-gcc")),
        };
        command.env("MI_FALLBACK", "0");
        if let Self::Plugin(library) = self {
            command.arg(format!("-fpass-plugin={}", library.display()));
        }
        command.arg(format!("-mmcu={device}"));
        command
    }

    /// Compiles `source` to `object`.
    pub fn compile(self, device: &str, flags: &str, source: &Path, object: &Path) -> Result<PathBuf, String> {
        let mut command = self.command(device);
        command
            .args(["-w", "-I"])
            .arg(workspace_root().join("tests/runtime/include"))
            .args(flags.split_whitespace());
        checked(command.arg("-c").arg(source).arg("-o").arg(object)).map(|_| object.to_owned())
    }

    /// Links `objects` with the start-up code that prints and counts, to an image beside the first.
    pub fn link(self, device: &str, flags: &str, objects: &[PathBuf]) -> Result<PathBuf, String> {
        let (start, image) =
            (objects[0].with_file_name(format!("start.{device}.o")), objects[0].with_extension("elf"));
        if !start.exists() {
            Self::Gcc.compile(device, "-Os", &workspace_root().join("tests/runtime/avr.c"), &start)?;
        }
        let mut linker = if matches!(self, Self::Toolchain(_)) { self } else { Self::Gcc }.command(device);
        linker.args(flags.split_whitespace()).arg("-Wl,--wrap=exit,--wrap=abort").args(objects).arg(start);
        checked(linker.args(["-lm", "-o"]).arg(&image)).map(|_| image)
    }
}

/// Runs an image that [`Compiler::link`] has made. It fails unless it exits with 0.
pub fn run(device: &str, image: &Path, seconds: u32) -> Result<Execution, String> {
    read_uart(&simavr(device, image, seconds)?)
}
