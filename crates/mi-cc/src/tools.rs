//! Finds and runs the programs that do the work.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// The plug-in's place in a toolchain's folder.
pub const PLUGIN: &str = "lib/libmi_plugin.so";

/// A tool has failed, and has printed why.
#[derive(Debug)]
pub struct Failed;

impl fmt::Display for Failed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a tool failed")
    }
}

impl std::error::Error for Failed {}

/// What one compilation works with.
pub struct Tools {
    /// The real avr-gcc.
    pub gcc: PathBuf,
    pub plugin: PathBuf,
    scratch: TempDir,
}

impl Tools {
    pub fn new(gcc: PathBuf) -> Result<Self> {
        let plugin =
            env::current_exe()?.ancestors().nth(2).context("this program is in no toolchain")?.join(PLUGIN);
        ensure!(
            plugin.exists(),
            "{} is missing; make the toolchain anew with `cargo xtask toolchain`",
            plugin.display()
        );
        Ok(Self { gcc, plugin, scratch: tempfile::tempdir().context("cannot make a temporary folder")? })
    }

    /// A path for a file that is removed at the end.
    pub fn temporary(&self, name: &str) -> String {
        self.scratch.path().join(name).display().to_string()
    }
}

/// A file of LLVM 22, by its path from the folder of its programs.
pub fn llvm(name: &str) -> Result<PathBuf> {
    let path =
        env::var_os("LLVM_BIN").map_or_else(|| "/usr/lib/llvm-22/bin".into(), PathBuf::from).join(name);
    ensure!(
        path.exists(),
        "{} is missing; install clang-22 and llvm-22, or set LLVM_BIN to their folder",
        path.display()
    );
    Ok(path)
}

/// The first program of this name on `PATH` that is not ours.
pub fn gnu(name: &str) -> Result<PathBuf> {
    let is_theirs = |path: &PathBuf| {
        path.canonicalize()
            .is_ok_and(|real| real.is_file() && !real.ends_with("mi-cc") && !real.ends_with("ccache"))
    };
    let found = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(is_theirs);
    found.with_context(|| {
        format!("the real {name} is not on PATH; install gcc-avr, binutils-avr and avr-libc")
    })
}

/// Whether the real compiler lists `option` among those that steer its optimiser.
pub fn only_tunes(gcc: &Path, option: &str) -> bool {
    let stem =
        option.trim_start_matches("-fno-").trim_start_matches("-f").split('=').next().unwrap_or_default();
    let lists = |line: &str| {
        line.trim_start()
            .strip_prefix("-f")
            .is_some_and(|rest| rest.split([' ', '=', '<']).next() == Some(stem))
    };
    option.starts_with("-f")
        && output(Command::new(gcc).arg("--help=optimizers")).is_ok_and(|(help, _)| help.lines().any(lists))
}

pub fn run(command: &mut Command, is_verbose: bool) -> Result<()> {
    if is_verbose {
        eprintln!("{command:?}");
    }
    let status =
        command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(status.code().is_some(), "{} ended with {status}", command.get_program().display());
    if status.success() { Ok(()) } else { Err(Failed.into()) }
}

/// What `command` prints to its standard output and error. Only a failure shows the latter to the user.
pub fn output(command: &mut Command) -> Result<(String, String)> {
    let output = command
        .env("LC_ALL", "C")
        .output()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let [out, err] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    if !output.status.success() {
        err.lines()
            .filter(|line| !command.get_args().any(|own| own == "-v") || line.contains("error"))
            .for_each(|line| eprintln!("{line}"));
        return Err(Failed.into());
    }
    Ok((out, err))
}
