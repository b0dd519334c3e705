//! Input files, with errors that point into them, and output that is written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use mi_core::ir::Function;
use mi_core::text::{Reader, Source};
use mi_core::{pass, text};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::failure::Failure;

/// The reader refuses anything this large, so there is no point in loading more.
const MAX_INPUT: u64 = 1 << 31;

const SOURCE_EXTENSIONS: [&str; 5] = ["c", "cc", "cpp", "cxx", "h"];
const TO_IR: &str = "`clang-22 -S -emit-llvm x.c -o x.ll` makes LLVM IR.";

/// A MIR file in memory.
pub struct Input {
    /// Its name in messages.
    pub name: String,
    pub text: String,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let name = if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() };
        let read = || {
            if path == Path::new("-") {
                return io::read_to_string(io::stdin().take(MAX_INPUT));
            }
            if fs::metadata(path)?.len() >= MAX_INPUT {
                return Err(io::Error::other("it is larger than the limit of 2 GiB"));
            }
            fs::read_to_string(path)
        };
        let text = read().map_err(|error| {
            let is_binary = error.kind() == ErrorKind::InvalidData;
            not_mir(&name, "")
                .filter(|_| is_binary)
                .unwrap_or_else(|| Failure::new(format!("cannot read {name}: {error}")))
        })?;
        Ok(Self { name, text })
    }

    /// Finds its target and its functions.
    pub fn open(&self, reader: &Reader) -> Result<Source<'_>, Failure> {
        not_mir(&self.name, &self.text)
            .map_or_else(|| reader.open(&self.text).map_err(|error| self.unreadable(&error)), Err)
    }

    /// The failure for an error of the reader.
    pub fn unreadable(&self, error: &text::Error) -> Failure {
        let failure = error.help().into_iter().fold(Failure::new(error.message()), Failure::with_help);
        error.span().into_iter().fold(failure, |failure, span| failure.at(&self.name, &self.text, span))
    }

    /// The failure for an error of a pass or of the verifier, in the function at `index`.
    pub fn refused(
        &self,
        source: &Source<'_>,
        index: usize,
        function: &Function,
        error: &pass::Error,
    ) -> Failure {
        let message = format!("in `{}`: {error}", function.name);
        match error.inst.map(|inst| function.info(inst).source_offset as usize) {
            None | Some(0) => self.failure_in(source, index, message),
            Some(offset) => Failure::new(message).at(&self.name, &self.text, offset..self.text.len()),
        }
    }

    /// A failure that points at the start of the function at `index`, if there is one.
    pub fn failure_in(&self, source: &Source<'_>, index: usize, message: String) -> Failure {
        let failure = Failure::new(message);
        if index < source.function_count() {
            failure.at(&self.name, &self.text, source.span(index))
        } else {
            failure
        }
    }
}

/// The failure for a file that is source code or LLVM IR.
fn not_mir(name: &str, text: &str) -> Option<Failure> {
    let starts = |words: &[&str]| {
        text.lines().any(|line| words.iter().any(|word| line.trim_start().starts_with(word)))
    };
    let extension = Path::new(name).extension().and_then(|extension| extension.to_str());
    let to_mir = "`llc-22 -stop-before=PASS x.ll -o x.mir` makes MIR of it, and `mi-driver audit x.ll` checks all of llc's passes.";
    let (kind, help) = match extension {
        _ if text.starts_with("---") || starts(&["name:", "---", "{ name:", "{name:"]) => return None,
        Some(extension) if SOURCE_EXTENSIONS.contains(&extension) => {
            ("source code", format!("{TO_IR} {to_mir}"))
        }
        Some("ll" | "bc") => ("LLVM IR", to_mir.to_owned()),
        _ if starts(&["; ModuleID", "target triple", "define "]) => ("LLVM IR", to_mir.to_owned()),
        _ => return None,
    };
    Some(Failure::new(format!("{name} is {kind}, not MIR")).with_help(&help))
}

/// Refuses a file whose name says that it is source code or MIR.
pub fn require_ir(path: &Path) -> Result<(), Failure> {
    let (kind, help) = match path.extension().and_then(|extension| extension.to_str()) {
        Some(extension) if SOURCE_EXTENSIONS.contains(&extension) => ("source code", TO_IR),
        Some("mir") => ("MIR", "`mi-driver check before.mir after.mir` compares two MIR files."),
        _ => return Ok(()),
    };
    Err(Failure::new(format!("{} is {kind}, not LLVM IR", path.display())).with_help(help))
}

/// Writes `text` to a file, or to standard output.
pub fn write(path: Option<&Path>, text: &[u8]) -> Result<(), Failure> {
    write_with(path, |out| out.write_all(text))
}

/// Lets `fill` write to a file, or to standard output. A reader that stops listening is no error.
pub fn write_with(
    path: Option<&Path>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    let path = path.filter(|&path| path != Path::new("-"));
    let emit = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 14, out);
        fill(&mut out)?;
        out.flush()
    };
    let outcome = match path {
        None => emit(&mut io::stdout().lock()),
        // A device or a pipe must not be replaced.
        Some(path) if path.exists() && !path.is_file() => {
            File::create(path).and_then(|mut file| emit(&mut file))
        }
        Some(path) => replace(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), emit),
    };
    outcome.or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Failure::new(format!(
            "cannot write {}: {error}",
            path.unwrap_or(Path::new("the output")).display()
        ))),
    })
}

/// Writes a new file beside `path`, and gives it that name once it is whole.
fn replace(path: &Path, emit: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    with_signals_held(|is_interrupted| {
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        emit(&mut file)?;
        old.into_iter().try_for_each(|old| file.as_file().set_permissions(old.permissions()))?;
        if is_interrupted() { Ok(()) } else { file.persist(path).map(drop).map_err(|error| error.error) }
    })
}

/// Lets `work` clean up before Ctrl-C or `kill` ends the process. It can ask whether one has come.
fn with_signals_held(work: impl FnOnce(&dyn Fn() -> bool) -> io::Result<()>) -> io::Result<()> {
    /// Whether a signal acts at once, and the number of one that has not.
    static STATE: LazyLock<(Arc<AtomicBool>, Arc<AtomicUsize>)> = LazyLock::new(|| {
        let state: (Arc<AtomicBool>, Arc<AtomicUsize>) = Default::default();
        for signal in [SIGINT, SIGTERM] {
            // Without the handlers the output is still right, so a failure is not worth stopping for.
            _ = flag::register_conditional_default(signal, state.0.clone());
            _ = flag::register_usize(signal, state.1.clone(), signal as usize);
        }
        state
    });
    let (acts_at_once, held) = &*STATE;
    acts_at_once.store(false, Ordering::SeqCst);
    let outcome = work(&|| held.load(Ordering::SeqCst) != 0);
    acts_at_once.store(true, Ordering::SeqCst);
    match held.load(Ordering::SeqCst) {
        0 => outcome,
        signal => signal_hook::low_level::emulate_default_handler(signal as i32),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    /// The signal ends the process, so the test runs a second copy of itself.
    #[test]
    fn an_interrupted_write_leaves_nothing() {
        if let Some(path) = std::env::var_os("INTERRUPTED_OUTPUT") {
            _ = write_with(Some(Path::new(&path)), |_| signal_hook::low_level::raise(SIGINT));
            return;
        }
        let folder = tempfile::tempdir().unwrap();
        let mut copy = Command::new(std::env::current_exe().unwrap());
        copy.arg("an_interrupted_write").env("INTERRUPTED_OUTPUT", folder.path().join("out.mir"));
        assert_eq!(copy.output().unwrap().status.signal(), Some(SIGINT));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
