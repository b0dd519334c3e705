//! Finds and runs the programs that do the work.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};

/// A tool has failed, and has printed why.
#[derive(Debug)]
pub struct Failed;

impl fmt::Display for Failed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a tool failed")
    }
}

impl std::error::Error for Failed {}

/// A temporary file. It is in no folder, so nothing is left however the program ends.
pub struct Scratch(pub File);

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempfile().context("cannot make a temporary file")?))
    }

    pub fn holding(bytes: &[u8]) -> Result<Self> {
        let scratch = Self::new()?;
        fs::write(scratch.path(), bytes).context("cannot write a temporary file")?;
        Ok(scratch)
    }

    /// The path by which other programs reach it while this one runs.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", process::id(), self.0.as_raw_fd())
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        fs::read(self.path()).context("cannot read a temporary file")
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read()?).into_owned())
    }
}

/// Writes a result to `path`, where `-` is the standard output.
pub fn deliver(path: &str, bytes: &[u8]) -> Result<()> {
    let written = if path == "-" { io::stdout().write_all(bytes) } else { fs::write(path, bytes) };
    written.with_context(|| format!("cannot write {path}"))
}

/// A file of the toolchain that this program is in.
pub fn installed(name: &str) -> Result<String> {
    let path = env::current_exe()?.ancestors().nth(2).context("this program is in no toolchain")?.join(name);
    ensure!(path.exists(), "{} is missing; make the toolchain anew with `mi-cc FOLDER`", path.display());
    Ok(path.display().to_string())
}

/// Whether `path` is a program that does not lead back to us.
pub fn is_theirs(path: &Path) -> bool {
    path.canonicalize()
        .is_ok_and(|real| real.is_file() && !real.ends_with("mi-cc") && !real.ends_with("ccache"))
}

/// The first program of this name on `PATH` that is not ours.
pub fn gnu(name: &str) -> Result<PathBuf> {
    let found = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| is_theirs(path));
    found.with_context(|| {
        format!("the real {name} is not on PATH; install gcc-avr, binutils-avr and avr-libc")
    })
}

/// Shows a command if `-v` asks for that.
pub fn show(command: &Command, is_verbose: bool) {
    if is_verbose {
        eprintln!("{command:?}");
    }
}

/// Runs `command` to its end, and says whether it has succeeded.
pub fn succeeds(command: &mut Command, is_verbose: bool) -> Result<bool> {
    show(command, is_verbose);
    let status = command.status();
    has_succeeded(command, status)
}

/// An error if `command` has not run or has been killed, since it cannot have said so itself.
pub fn has_succeeded(command: &Command, status: io::Result<ExitStatus>) -> Result<bool> {
    let program = command.get_program().display();
    let status = status.with_context(|| format!("cannot run {program}"))?;
    ensure!(status.code().is_some(), "{program} ended with {status}");
    Ok(status.success())
}

/// Makes a file under another name first, since a build may be running the old one.
pub fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let new = path.with_added_extension(process::id().to_string());
    let written = fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| make(&new))
        .and_then(|()| fs::rename(&new, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}
