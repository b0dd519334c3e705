//! What is wrong with a MIR file, and where.

use std::fmt;
use std::ops::Range;

use crate::nearest_name;

pub(super) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Details {
    message: String,
    span: Option<Range<usize>>,
    line_and_column: Option<(usize, usize)>,
    help: Option<String>,
}

/// Why a MIR file cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

impl Error {
    /// An error that no place in the file is to blame for.
    #[cold]
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    #[cold]
    pub(super) fn at(offset: usize, length: usize, message: impl Into<String>) -> Self {
        Self::new(message).placed(offset..offset + length)
    }

    /// `name`, which stands at `offset`, is none of the `valid` names for a `kind`.
    #[cold]
    pub(super) fn unknown<'a>(
        offset: usize,
        kind: &str,
        name: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::at(offset, name.len(), format!("unknown {kind} `{name}`")).suggesting(nearest_name(name, valid))
    }

    pub(super) fn placed(mut self, span: Range<usize>) -> Self {
        self.0.span = Some(span);
        self
    }

    pub(super) fn suggesting(self, name: Option<&str>) -> Self {
        name.into_iter().fold(self, |error, name| error.with_help(format!("did you mean `{name}`?")))
    }

    pub(super) fn with_help(mut self, help: impl Into<String>) -> Self {
        let help = help.into();
        self.0.help =
            Some(self.0.help.take().map_or_else(|| help.clone(), |earlier| format!("{earlier} {help}")));
        self
    }

    /// Works out the line and column, and fits the span to whole characters of one line.
    pub(super) fn locate(mut self, source: &str) -> Self {
        if let Some(span) = &mut self.0.span {
            let start = source.floor_char_boundary(span.start);
            let line_end = source[start..].find(['\r', '\n']).map_or(source.len(), |length| start + length);
            *span = start..source.ceil_char_boundary(span.end.min(line_end));
            let line_start = source[..start].rfind('\n').map_or(0, |newline| newline + 1);
            let line = 1 + memchr::memchr_iter(b'\n', &source.as_bytes()[..start]).count();
            self.0.line_and_column = Some((line, 1 + source[line_start..start].chars().count()));
            let line = &source[line_start..line_end];
            if line.contains('\u{a0}') {
                return self.with_help("This line has a no-break space, which does not count as a space.");
            }
            if line.starts_with('\t') && self.message().contains("indented") {
                return self.with_help("A tab counts as one column; indent with spaces.");
            }
        }
        self
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The bytes of the file that are at fault, unless the fault is in the reader's settings.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }

    /// The line and the column where the span starts, both counted from 1.
    pub fn line_and_column(&self) -> Option<(usize, usize)> {
        self.0.line_and_column
    }

    /// What might mend it, such as the nearest valid name.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((line, column)) = self.line_and_column() {
            write!(out, "{line}:{column}: ")?;
        }
        out.write_str(self.message())?;
        self.help().map_or(Ok(()), |help| write!(out, "; {help}"))
    }
}

impl std::error::Error for Error {}
