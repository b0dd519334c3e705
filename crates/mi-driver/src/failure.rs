//! Errors as the user sees them: a message, the place in the file with its line, and a hint.

use std::io::{self, IsTerminal, Write};
use std::ops::Range;
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// A line of an input file, with the bytes of it that are at fault.
struct Excerpt {
    path: String,
    number: usize,
    line: String,
    span: Range<usize>,
}

/// Why a run cannot go on.
pub struct Failure {
    message: String,
    excerpt: Option<Box<Excerpt>>,
    help: Option<String>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), excerpt: None, help: None }
    }

    pub fn with_help(self, help: &str) -> Self {
        Self { help: Some(help.to_owned()), ..self }
    }

    /// Points at `span` of the file `path`, as far as it lies in one line.
    pub fn at(self, path: &str, text: &str, span: Range<usize>) -> Self {
        let at = text.floor_char_boundary(span.start);
        let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = text[start..].lines().next().unwrap_or_default().to_owned();
        let number = 1 + text[..start].bytes().filter(|&byte| byte == b'\n').count();
        let span = line.len().min(at - start)..line.ceil_char_boundary(span.end.max(at) - start);
        Self { excerpt: Some(Box::new(Excerpt { path: path.to_owned(), number, line, span })), ..self }
    }

    /// Prints it to standard error, and hands `status` back.
    pub fn report(&self, status: ExitCode) -> ExitCode {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(excerpt) = &self.excerpt {
            let snippet = Snippet::source(&excerpt.line).path(&excerpt.path).line_start(excerpt.number);
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(excerpt.span.clone())));
        }
        group = group.elements(self.help.iter().map(|help| Level::HELP.message(help)));
        let renderer = if is_coloured() { Renderer::styled() } else { Renderer::plain() };
        note(&(renderer.render(&[group]) + "\n"));
        status
    }
}

/// Whether standard error takes colours.
pub fn is_coloured() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

pub fn warn(text: &str) {
    note(&format!("warning: {text}\n"));
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn note(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}
