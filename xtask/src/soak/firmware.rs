//! Random firmware does to the device what avr-gcc's builds of it do, by `avr-compare`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mi_test_support::board::checked;
use mi_test_support::firmware::Compiler;
use mi_test_support::random_firmware::{self, DEVICES};

use super::Verdict;

/// One program in its folder.
pub struct Trial<'p> {
    folder: &'p Path,
    device: &'static str,
    files: Vec<PathBuf>,
    /// Decides the way that each level is built.
    turn: u64,
}

impl<'p> Trial<'p> {
    /// Writes the program of `seed` to `folder`.
    pub fn new(folder: &'p Path, seed: u64) -> std::io::Result<Self> {
        let device = DEVICES[(seed % DEVICES.len() as u64) as usize];
        let mut files = Vec::new();
        for source in random_firmware::generate(seed, device == "attiny40") {
            files.push(folder.join(&source.name));
            fs::write(folder.join(&source.name), source.text)?;
        }
        Ok(Self { folder, device, files, turn: seed / DEVICES.len() as u64 })
    }

    fn build(&self, compiler: Compiler<'_>, flags: &str, name: &str) -> Result<PathBuf, String> {
        let (mut command, image) = (compiler.command(self.device), self.folder.join(name));
        command.args("-w -g -std=gnu++11".split(' ')).args(flags.split(' '));
        checked(command.args(&self.files).arg("-o").arg(&image)).map(|_| image)
    }

    /// Builds it at `level`, by turns as a whole program and file by file.
    pub fn compare(&mut self, level: &str, toolchain: &Path) -> Result<Verdict, String> {
        self.turn += 1;
        // A whole program's constructors and sections are in another order, with avr-gcc too.
        let whole = if self.turn.is_multiple_of(2) { " -flto -mrelax" } else { "" };
        let levels: &[&str] = if level == "O0" { &["-O0"] } else { &["-Os", "-O2"] };
        let reference =
            |level: &&str| self.build(Compiler::Gcc, &format!("{level}{whole}"), &format!("gcc{level}.elf"));
        // avr-gcc may lack the device, or the program may not fit.
        let references: Vec<PathBuf> =
            levels.iter().map(reference).collect::<Result<_, _>>().unwrap_or_default();
        let Some((first, others)) = references.split_first() else { return Ok(Verdict::NoReference) };

        let flags = format!("-{level}{whole}");
        let blame = |why: String| format!("with `-mmcu={} {flags}`: {why}", self.device);
        let ours = self.build(Compiler::Toolchain(toolchain), &flags, "ours.elf").map_err(blame)?;
        let mut command = Command::new(toolchain.join("bin/avr-compare"));
        command.args(["--runs", "3", "--events", "4000"]).arg(first).arg(ours);
        for other in others {
            command.arg("--also").arg(other);
        }
        let output = command.output().map_err(|error| error.to_string())?;
        if output.status.success() {
            return Ok(Verdict::SameOutput);
        }
        Err(blame(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()))
    }
}
