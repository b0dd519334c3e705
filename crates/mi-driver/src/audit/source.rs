//! Turns C or C++ into the IR that llc would be given, with clang.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::failure::Failure;
use crate::llc::Llc;
use crate::versions;

/// An entry of `compile_commands.json`.
#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The IR of a source file, and the flag that gives llc clang's level of optimisation.
pub struct Compiled {
    pub ir: NamedTempFile,
    level: &'static str,
    /// AVR's back end takes its CPU from llc's flags alone.
    device: Option<String>,
}

impl Compiled {
    pub fn llc_flags(&self) -> Vec<OsString> {
        [self.level.into()]
            .into_iter()
            .chain(self.device.iter().map(|device| format!("-mcpu={device}").into()))
            .collect()
    }
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["c", "cc", "cpp", "cxx", "c++", "C", "i", "ii"].iter().any(|known| extension == *known)
    })
}

/// `flags` follow those that `database` has for the file.
pub fn compile(
    input: &Path,
    flags: &[OsString],
    database: Option<&Path>,
    clang: Option<&Path>,
    llc: &Llc,
) -> Result<Compiled, Failure> {
    let input = input
        .canonicalize()
        .map_err(|error| Failure::new(format!("cannot read {}: {error}", input.display())))?;
    let (directory, mut arguments) =
        database.map_or(Ok((".".into(), Vec::new())), |database| recorded(database, &input))?;
    arguments.extend_from_slice(flags);
    let level = match arguments.iter().rev().find_map(|flag| flag.to_str()?.strip_prefix("-O")) {
        None | Some("0") => "-O0",
        Some("" | "1" | "g") => "-O1",
        Some("3" | "4" | "fast") => "-O3",
        Some(_) => "-O2",
    };
    let device =
        arguments.iter().rev().find_map(|flag| Some(flag.to_str()?.strip_prefix("-mmcu=")?.to_owned()));
    let ir = tempfile::Builder::new()
        .suffix(".ll")
        .tempfile()
        .map_err(|error| Failure::new(format!("cannot make a file for the IR: {error}")))?;
    let beside_llc = llc.path.parent().filter(|folder| *folder != "").map(|folder| folder.join("clang"));
    // llc reads the IR of an older clang too.
    let numbered = |version: u32| PathBuf::from(format!("clang-{version}"));
    let older = (versions::OLDEST..llc.version).rev().map(numbered);
    let usual = beside_llc.into_iter().chain([numbered(llc.version), "clang".into()]).chain(older);
    for program in clang.map_or_else(|| usual.collect(), |path| vec![path.to_owned()]) {
        let mut command = Command::new(&program);
        command
            .current_dir(&directory)
            .args(&arguments)
            .args(["-S", "-emit-llvm", "-o"])
            .args([ir.path(), &input]);
        match command.stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(Compiled { ir, level, device }),
            Ok(output) => {
                return Err(Failure::new(format!(
                    "clang failed:\n{}",
                    String::from_utf8_lossy(&output.stderr).trim_end()
                )));
            }
            Err(error) if error.kind() == ErrorKind::NotFound && clang.is_none() => {}
            Err(error) => return Err(Failure::new(format!("cannot start {}: {error}", program.display()))),
        }
    }
    Err(Failure::new("no clang is on the PATH").with_help("`--clang PATH` names one."))
}

/// The folder in which `database` has `input` compiled, and the flags but for those that name files to write.
fn recorded(database: &Path, input: &Path) -> Result<(PathBuf, Vec<OsString>), Failure> {
    let path = if database.is_dir() { &database.join("compile_commands.json") } else { database };
    let unreadable =
        |error: &dyn std::fmt::Display| Failure::new(format!("cannot read {}: {error}", path.display()));
    let entries: Vec<Entry> =
        serde_json::from_slice(&std::fs::read(path).map_err(|error| unreadable(&error))?)
            .map_err(|error| unreadable(&error))?;
    let is_input =
        |folder: &Path, file: &Path| folder.join(file).canonicalize().is_ok_and(|found| found == input);
    let entry = entries.into_iter().find(|entry| is_input(&entry.directory, &entry.file));
    let entry = entry
        .ok_or_else(|| Failure::new(format!("{} has no entry for {}", path.display(), input.display())))?;
    let words = entry.arguments.or_else(|| shlex::split(entry.command.as_deref()?));
    let (mut words, mut flags) =
        (words.ok_or_else(|| unreadable(&"an entry has no command"))?.into_iter().skip(1), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "-o" | "-MF" | "-MT" | "-MQ" => _ = words.next(),
            "-c" | "-MD" | "-MMD" | "-MP" | "--" => {}
            _ if is_input(&entry.directory, Path::new(&word)) => {}
            _ => flags.push(word.into()),
        }
    }
    Ok((entry.directory, flags))
}
