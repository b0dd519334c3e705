//! Input files, with errors that point into them, and output that is written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use mi_core::ir::Function;
use mi_core::text::Source;
use mi_core::{pass, text};

use crate::failure::Failure;

/// The reader refuses anything this large, so there is no point in loading more.
const MAX_INPUT: u64 = 1 << 31;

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
        let text = read().map_err(|error| Failure::new(format!("cannot read {name}: {error}")))?;
        Ok(Self { name, text })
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
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    emit(&mut file)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
