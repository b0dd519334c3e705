//! Input files, with errors that point into them.

use std::borrow::Cow;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use filebuffer::FileBuffer;
use mi_core::ir::Function;
use mi_core::text::{Reader, Source};
use mi_core::{pass, text};

use crate::failure::Failure;

/// The reader refuses anything this large, so there is no point in loading more.
const MAX_INPUT: u64 = 1 << 31;
/// Copying a large file takes a sixth of a run. A pipe has no length, and is always read.
const SMALLEST_MAPPED: u64 = 1 << 16;

const SOURCE_EXTENSIONS: [&str; 5] = ["c", "cc", "cpp", "cxx", "h"];
const TO_IR: &str = "`clang-22 -S -emit-llvm x.c -o x.ll` makes LLVM IR.";

/// A MIR file in memory.
pub struct Input {
    /// Its name in messages.
    pub name: String,
    pub text: Cow<'static, str>,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let name = if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() };
        let read = || {
            if path == Path::new("-") {
                return io::read_to_string(io::stdin().take(MAX_INPUT)).map(Cow::Owned);
            }
            match fs::metadata(path)?.len() {
                MAX_INPUT.. => Err(io::Error::other("it is larger than the limit of 2 GiB")),
                SMALLEST_MAPPED.. => map(path).map(Cow::Borrowed),
                _ => fs::read_to_string(path).map(Cow::Owned),
            }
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
        if let Some(failure) = not_mir(&self.name, &self.text) {
            return Err(failure);
        }
        reader.open(&self.text).map_err(|error| self.unreadable(&error))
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

/// The text of a file, which stays mapped until the process ends.
fn map(path: &Path) -> io::Result<&'static str> {
    let bytes = Box::leak(Box::new(FileBuffer::open(path)?));
    simdutf8::compat::from_utf8(bytes).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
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
