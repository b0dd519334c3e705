//! Finding llc, and running it.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::failure::{self, Failure};
use crate::{files, versions};

/// What follows each function in a dump of machine code.
pub const END_OF_FUNCTION: &str = "\n# End machine code for function ";

/// What llc printed.
pub struct Printed {
    /// Each function, after each pass that changed it.
    pub dump: String,
    /// Each function after each pass on IR, if that was asked for.
    pub ir_dump: String,
    /// The module once its frames are laid out, if llc has gone that far.
    pub mir: String,
    /// The module after selection, whose IR later passes have yet to touch, if that was asked for.
    pub selected: String,
}

const AFTER_SELECTION: &str = "-stop-before=finalize-isel";

/// Flags that would cut the pipeline short, or change what it prints.
const OWN_FLAGS: [&str; 6] =
    ["stop-before", "stop-after", "run-pass", "print-changed", "print-after", "print-before"];

/// An llc that starts.
pub struct Llc {
    pub path: PathBuf,
    /// The major version of its LLVM.
    pub version: u32,
}

impl Llc {
    pub fn find(given: Option<&Path>) -> Result<Self, Failure> {
        let help = "`--llc PATH` names the llc of a build of LLVM.";
        for path in given.map_or_else(|| vec![Path::new("llc-22"), Path::new("llc")], |path| vec![path]) {
            let output = match Command::new(path).arg("--version").stdin(Stdio::null()).output() {
                Ok(output) => output,
                Err(error) if error.kind() == ErrorKind::NotFound && given.is_none() => continue,
                Err(error) => {
                    return Err(
                        Failure::new(format!("cannot start {}: {error}", path.display())).with_help(help)
                    );
                }
            };
            let text = String::from_utf8_lossy(&output.stdout);
            let version =
                text.split_once("LLVM version ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
            let Some(version) = version.filter(|&version| version >= versions::OLDEST) else {
                return Err(Failure::new(format!(
                    "{} is not the llc of LLVM {} or later",
                    path.display(),
                    versions::OLDEST
                ))
                .with_help(help));
            };
            if !versions::KNOWN.contains(&version) {
                failure::warn(&format!(
                    "LLVM {version} is read as if it were the nearest of 19, 22 and 23; a function that does not fit is unknown"
                ));
            }
            return Ok(Self { path: path.to_owned(), version });
        }
        Err(Failure::new("neither llc-22 nor llc is on the PATH").with_help(help))
    }

    /// Runs it on `input`, and fails unless it succeeds.
    pub fn run(&self, flags: &[OsString], extra: &[&str], input: &Path) -> Result<Output, Failure> {
        let run = || {
            let mut product = tempfile::tempfile()?;
            let mut command = Command::new(&self.path);
            command.args(flags).args(extra).arg("--").arg(input).stdin(Stdio::null());
            let mut child = command.stdout(product.try_clone()?).stderr(Stdio::piped()).spawn()?;
            let stderr = read_in_gulps(child.stderr.take().expect("it is piped"));
            let mut output = Output { status: child.wait()?, stdout: Vec::new(), stderr: stderr? };
            product.rewind()?;
            product.read_to_end(&mut output.stdout)?;
            io::Result::Ok(output)
        };
        succeeded(
            run().map_err(|error| Failure::new(format!("cannot run {}: {error}", self.path.display())))?,
        )
    }

    /// The runs of `audit`. Unless it `wants_machine` passes, they end with selection.
    pub fn print(
        &self,
        input: &Path,
        flags: &[OsString],
        function: Option<&str>,
        wants_ir: bool,
        wants_machine: bool,
    ) -> Result<Printed, Failure> {
        let mut words = flags
            .iter()
            .filter_map(|flag| flag.to_str()?.strip_prefix('-'))
            .map(|word| word.trim_start_matches('-'));
        if let Some(word) = words.find(|word| {
            OWN_FLAGS.iter().any(|reserved| word.starts_with(reserved))
                || *word == "o"
                || word.starts_with("o=")
        }) {
            let help = "`audit` runs the whole pipeline, and discards its output. `--pass` chooses passes.";
            return Err(Failure::new(format!("llc cannot be given `-{word}` here")).with_help(help));
        }
        std::fs::File::open(input)
            .map_err(|error| Failure::new(format!("cannot read {}: {error}", input.display())))?;
        files::require_ir(input)?;
        // llc splits its filter at commas.
        let filter =
            function.filter(|name| !name.contains(',')).map(|name| format!("-filter-print-funcs={name}"));
        let dump = |printing: &[&str]| {
            let extra: Vec<&str> =
                printing.iter().copied().chain(["-o", "-"]).chain(filter.as_deref()).collect();
            self.run(flags, &extra, input)
        };
        let stop = format!("-stop-after={}", versions::pass_name(self.version, "prologepilog"));
        let on_ir = ["-print-after-all", "-print-before=pre-isel-intrinsic-lowering", AFTER_SELECTION];
        let mut on_machine_code = vec!["-print-changed", "-print-regmask-num-regs=-1"];
        on_machine_code.extend((!wants_machine).then_some(AFTER_SELECTION));
        let (mir, early, dump) = std::thread::scope(|scope| {
            let mir = scope
                .spawn(|| wants_machine.then(|| self.run(flags, &[&stop, "-o", "-"], input)).transpose());
            let early = scope.spawn(|| wants_ir.then(|| dump(&on_ir)).transpose());
            let dump = dump(&on_machine_code);
            (mir.join().expect("it only waits for llc"), early.join().expect("it only waits for llc"), dump)
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (mir, dump) = (mir?, dump?);
        let (mir, dump) = (text(&mir.as_ref().unwrap_or(&dump).stdout), text(&dump.stderr));
        let (selected, ir_dump) =
            early?.map(|output| (text(&output.stdout), text(&output.stderr))).unwrap_or_default();
        Ok(Printed { mir, dump, ir_dump, selected })
    }
}

/// All that comes through `pipe`, which is left to fill between reads.
///
/// llc writes its dumps a word at a time. Each word would wake a reader that waits, and takes three times as long to
/// reach a file as to reach a pipe.
fn read_in_gulps(mut pipe: impl Read) -> io::Result<Vec<u8>> {
    /// What a pipe holds on Linux, of which llc fills a small part in such a pause.
    const CAPACITY: usize = 1 << 16;
    const PAUSE: Duration = Duration::from_micros(500);
    let (mut all, mut gulp) = (Vec::new(), vec![0; CAPACITY]);
    loop {
        match pipe.read(&mut gulp) {
            Ok(0) => return Ok(all),
            Ok(count) => {
                all.extend_from_slice(&gulp[..count]);
                if count < CAPACITY / 4 {
                    std::thread::sleep(PAUSE);
                }
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

fn succeeded(output: Output) -> Result<Output, Failure> {
    if output.status.success() {
        return Ok(output);
    }
    let text = String::from_utf8_lossy(&output.stderr);
    let ends =
        ["no change ***\n", END_OF_FUNCTION].into_iter().filter_map(|end| Some(text.rfind(end)? + end.len()));
    // After an error in assembly, llc goes on to print the other functions.
    let error = ["\nerror: ", "\n<inline asm>:"].into_iter().filter_map(|start| text.find(start)).min();
    let lines = text[error.or(ends.max()).unwrap_or(0)..].trim().lines();
    let complaint: Vec<&str> = lines.take_while(|line| !line.starts_with("*** IR Dump")).take(12).collect();
    Err(Failure::new(format!("llc failed ({}):\n{}", output.status, complaint.join("\n"))))
}
