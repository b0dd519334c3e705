//! The two runs of llc.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use crate::failure::Failure;
use crate::files;

/// What llc printed.
pub struct Printed {
    /// Each function, after each pass that changed it.
    pub dump: String,
    /// The module once its frames are laid out.
    pub mir: String,
}

/// Flags that would cut the pipeline short, or change what it prints.
const OWN_FLAGS: [&str; 6] =
    ["stop-before", "stop-after", "run-pass", "print-changed", "print-after", "print-before"];

pub fn run(
    llc: Option<&Path>,
    input: &Path,
    flags: &[OsString],
    function: Option<&str>,
) -> Result<Printed, Failure> {
    let mut words = flags
        .iter()
        .filter_map(|flag| flag.to_str()?.strip_prefix('-'))
        .map(|word| word.trim_start_matches('-'));
    if let Some(word) = words.find(|word| {
        OWN_FLAGS.iter().any(|own| word.starts_with(own)) || *word == "o" || word.starts_with("o=")
    }) {
        let help = "`audit` runs the whole pipeline, and discards its output. `--pass` chooses passes.";
        return Err(Failure::new(format!("llc cannot be given `-{word}` here")).with_help(help));
    }
    std::fs::File::open(input)
        .map_err(|error| Failure::new(format!("cannot read {}: {error}", input.display())))?;
    files::require_ir(input)?;
    let llc = find(llc)?;
    let start = |own: &[&str]| {
        let outcome =
            Command::new(llc).args(flags).args(own).arg("--").arg(input).stdin(Stdio::null()).output();
        outcome
            .map_err(|error| Failure::new(format!("cannot start {}: {error}", llc.display())))
            .and_then(succeeded)
    };
    // llc splits its filter at commas.
    let filter =
        function.filter(|name| !name.contains(',')).map(|name| format!("-filter-print-funcs={name}"));
    let dumping: Vec<&str> = ["-print-changed", "-print-regmask-num-regs=-1", "-o", "-"]
        .into_iter()
        .chain(filter.as_deref())
        .collect();
    let (mir, dump) = std::thread::scope(|scope| {
        let mir = scope.spawn(|| start(&["-stop-after=prologepilog", "-o", "-"]));
        let dump = start(&dumping);
        (mir.join().expect("it only waits for llc"), dump)
    });
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Ok(Printed { mir: text(mir?.stdout), dump: text(dump?.stderr) })
}

/// An llc of LLVM 22.
fn find(given: Option<&Path>) -> Result<&Path, Failure> {
    let help = "`--llc PATH` names the llc of a build of LLVM 22.";
    for llc in given.map_or_else(|| vec![Path::new("llc-22"), Path::new("llc")], |path| vec![path]) {
        match Command::new(llc).arg("--version").output() {
            Ok(output) if String::from_utf8_lossy(&output.stdout).contains("LLVM version 22.") => {
                return Ok(llc);
            }
            Ok(_) => {
                return Err(
                    Failure::new(format!("{} is not the llc of LLVM 22", llc.display())).with_help(help)
                );
            }
            Err(error) if error.kind() == ErrorKind::NotFound && given.is_none() => {}
            Err(error) => {
                return Err(Failure::new(format!("cannot start {}: {error}", llc.display())).with_help(help));
            }
        }
    }
    Err(Failure::new("neither llc-22 nor llc is on the PATH").with_help(help))
}

fn succeeded(output: Output) -> Result<Output, Failure> {
    if output.status.success() {
        return Ok(output);
    }
    let text = String::from_utf8_lossy(&output.stderr);
    let ends = ["no change ***\n", super::dump::END]
        .into_iter()
        .filter_map(|end| Some(text.rfind(end)? + end.len()));
    let complaint: Vec<&str> = text[ends.max().unwrap_or(0)..].trim().lines().take(12).collect();
    Err(Failure::new(format!("llc failed ({}):\n{}", output.status, complaint.join("\n"))))
}
