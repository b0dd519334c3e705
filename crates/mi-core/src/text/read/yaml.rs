//! The part of YAML that MIR headers use, read quickly.
//!
//! It has block and flow collections, plain, quoted and literal scalars, and comments. It has no anchors,
//! tags or folded scalars. It also takes llc's call sites, where a block list stands inside a flow map.

use std::borrow::Cow;

use crate::text::error::{Error, Result};

const MAX_DEPTH: usize = 32;

#[derive(Debug)]
pub struct Node<'a> {
    /// Where it starts in the file; behind the quote, if it has one.
    pub offset: usize,
    pub kind: Kind<'a>,
}

#[derive(Debug)]
pub enum Kind<'a> {
    /// A missing value is an empty plain scalar.
    Plain(&'a str),
    Quoted(Cow<'a, str>),
    /// The lines behind a `|`, still indented.
    Literal(&'a str),
    List(Vec<Node<'a>>),
    Map(Vec<Entry<'a>>),
}

#[derive(Debug)]
pub struct Entry<'a> {
    pub key: Cow<'a, str>,
    pub offset: usize,
    pub value: Node<'a>,
}

impl<'a> Node<'a> {
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Plain(text) | Kind::Literal(text) => Some(text),
            Kind::Quoted(text) => Some(text),
            Kind::List(_) | Kind::Map(_) => None,
        }
    }

    pub fn items(&self) -> Result<&[Node<'a>]> {
        match &self.kind {
            Kind::List(items) => Ok(items),
            Kind::Plain("") => Ok(&[]),
            _ => Err(self.error("expected a list")),
        }
    }

    pub fn entries(&self) -> Result<&[Entry<'a>]> {
        match &self.kind {
            Kind::Map(entries) => Ok(entries),
            Kind::Plain("") => Ok(&[]),
            _ => Err(self.error("expected `key: value` pairs")),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries().ok()?.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The value of `key`, or this node if it has none: the place to blame for that key.
    pub fn place_of(&self, key: &str) -> &Node<'a> {
        self.get(key).unwrap_or(self)
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.offset, self.text().map_or(1, str::len), message)
    }
}

/// Given a top-level key and the offset behind its colon, may read the value and say where it ends.
pub type Shortcut<'s> = &'s mut dyn FnMut(&str, usize) -> Option<usize>;

/// Reads the document that starts at `start` and runs to the end of `text`.
pub fn parse<'a>(text: &'a str, start: usize, shortcut: Shortcut<'_>) -> Result<Node<'a>> {
    let mut parser = Parser { text, at: start, line_start: start, depth: 0, shortcut };
    parser.skip_to_content();
    let root = parser.block(0)?;
    parser.skip_to_content();
    if parser.at < text.len() {
        Err(parser.error("this line is indented less than the first key"))
    } else {
        Ok(root)
    }
}

struct Parser<'a, 's> {
    text: &'a str,
    at: usize,
    line_start: usize,
    depth: usize,
    shortcut: Shortcut<'s>,
}

impl<'a> Parser<'a, '_> {
    /// The end of the text reads as a line end.
    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    #[inline]
    fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[cold]
    fn error(&self, message: &str) -> Error {
        Error::at(self.at, 1, message)
    }

    #[inline]
    fn skip_spaces(&mut self) {
        while matches!(self.peek(), b' ' | b'\t' | b'\r') {
            self.at += 1;
        }
    }

    fn line_end(&self, from: usize) -> usize {
        memchr::memchr(b'\n', &self.text.as_bytes()[from..]).map_or(self.text.len(), |length| from + length)
    }

    #[inline]
    fn skip_to_content(&mut self) {
        loop {
            self.skip_spaces();
            match self.peek() {
                b'#' => self.at = self.line_end(self.at),
                b'\n' if self.at < self.text.len() => {
                    self.at += 1;
                    self.line_start = self.at;
                }
                _ => return,
            }
        }
    }

    /// The column of the next content, if there is any.
    #[inline]
    fn next_column(&mut self) -> Option<usize> {
        self.skip_to_content();
        (self.at < self.text.len()).then(|| self.at - self.line_start)
    }

    /// Whether `mark` is next, followed by white space.
    #[inline]
    fn at_mark(&self, mark: u8) -> bool {
        self.peek() == mark && self.byte(self.at + 1).is_ascii_whitespace()
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(&format!("the header nests deeper than the limit of {MAX_DEPTH} levels")));
        }
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// A value that starts here and may be a block collection. `indent` is that of its parent, plus one.
    fn block(&mut self, indent: usize) -> Result<Node<'a>> {
        let (offset, column) = (self.at, self.at - self.line_start);
        if self.at_mark(b'-') {
            return Ok(Node { offset, kind: Kind::List(self.nested(|parser| parser.block_list(column))?) });
        }
        let line_start = self.line_start;
        let is_key = !matches!(self.peek(), b'[' | b'{' | b'|') && {
            self.scalar(false)?;
            self.at_mark(b':')
        };
        (self.at, self.line_start) = (offset, line_start);
        if is_key {
            return Ok(Node { offset, kind: Kind::Map(self.nested(|parser| parser.block_map(column))?) });
        }
        self.inline(indent)
    }

    fn block_list(&mut self, column: usize) -> Result<Vec<Node<'a>>> {
        let mut items = Vec::new();
        while self.next_column() == Some(column) && self.at_mark(b'-') {
            self.at += 1;
            let empty = Node { offset: self.at, kind: Kind::Plain("") };
            items.push(if self.next_column() > Some(column) { self.block(column + 1)? } else { empty });
        }
        Ok(items)
    }

    fn block_map(&mut self, column: usize) -> Result<Vec<Entry<'a>>> {
        let mut entries = Vec::with_capacity(16);
        while self.next_column() >= Some(column) {
            if self.at - self.line_start > column {
                return Err(self.error("this line is indented more than the keys around it"));
            }
            let (key, offset) = self.key(false)?;
            let mut value = Node { offset: self.at, kind: Kind::Plain("") };
            if let Some(end) = (self.depth == 1).then(|| (self.shortcut)(&key, self.at)).flatten() {
                self.at = end;
            } else {
                self.skip_spaces();
                if !matches!(self.peek(), b'\n' | b'#') {
                    value = self.inline(column + 1)?;
                } else if self.next_column() > Some(column)
                    || self.next_column() == Some(column) && self.at_mark(b'-')
                {
                    value = self.block(column + 1)?;
                }
            }
            entries.push(Entry { key, offset, value });
        }
        Ok(entries)
    }

    #[inline]
    fn key(&mut self, in_flow: bool) -> Result<(Cow<'a, str>, usize)> {
        let Node { offset, kind } = self.scalar(in_flow)?;
        match kind {
            Kind::Plain(key) if self.peek() == b':' => {
                self.at += 1;
                Ok((key.into(), offset))
            }
            Kind::Quoted(key) if self.peek() == b':' => {
                self.at += 1;
                Ok((key, offset))
            }
            _ => Err(Error::at(offset, self.at - offset, "expected `key: value`")),
        }
    }

    /// A value that is not a block collection, with the rest of its line.
    fn inline(&mut self, indent: usize) -> Result<Node<'a>> {
        let value = match self.peek() {
            b'|' => return Ok(self.literal(indent)),
            b'>' => return Err(self.error("folded text loses its line ends; write `|` for `>`")),
            b'[' | b'{' => self.flow()?,
            _ => self.scalar(false)?,
        };
        self.skip_spaces();
        if matches!(self.peek(), b'\n' | b'#') {
            Ok(value)
        } else {
            Err(self.error("expected the end of the line"))
        }
    }

    /// The lines that are indented by `indent` or more, with the blank lines and comments among them.
    fn literal(&mut self, indent: usize) -> Node<'a> {
        let offset = self.text.len().min(self.line_end(self.at) + 1);
        let mut end = offset;
        while end < self.text.len() {
            let first =
                (end..end + indent).map(|at| self.byte(at)).find(|byte| !matches!(byte, b' ' | b'\t'));
            if first.is_some_and(|byte| !matches!(byte, b'\n' | b'\r' | b'#')) {
                break;
            }
            end = self.text.len().min(self.line_end(end) + 1);
        }
        (self.at, self.line_start) = (end, end);
        Node { offset, kind: Kind::Literal(&self.text[offset..end]) }
    }

    fn flow(&mut self) -> Result<Node<'a>> {
        self.skip_to_content();
        let offset = self.at;
        let kind = match self.peek() {
            b'[' => Kind::List(self.flow_items(b']', Self::flow)?),
            b'{' => Kind::Map(self.flow_items(b'}', |parser| {
                let (key, offset) = parser.key(true)?;
                Ok(Entry { key, offset, value: parser.flow()? })
            })?),
            b'-' if self.at_mark(b'-') => Kind::List(self.nested(Self::dashed_items)?),
            _ => return self.scalar(true),
        };
        Ok(Node { offset, kind })
    }

    fn dashed_items(&mut self) -> Result<Vec<Node<'a>>> {
        let mut items = Vec::new();
        while self.next_column().is_some() && self.at_mark(b'-') {
            self.at += 1;
            items.push(self.flow()?);
        }
        Ok(items)
    }

    fn flow_items<T>(&mut self, close: u8, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let open = self.at;
        self.at += 1;
        let mut items = Vec::new();
        while self.next_column().is_some() {
            if self.peek() == close {
                self.at += 1;
                return Ok(items);
            }
            items.reserve(if items.is_empty() { 13 } else { 0 });
            items.push(self.nested(&item)?);
            self.skip_to_content();
            match self.peek() {
                b',' => self.at += 1,
                byte if byte == close || byte == b'\n' => {}
                _ => return Err(self.error(&format!("expected `,` or `{}`", char::from(close)))),
            }
        }
        Err(Error::at(open, 1, format!("this has no closing `{}`", char::from(close))))
    }

    /// A scalar, with the spaces behind it.
    #[inline]
    fn scalar(&mut self, in_flow: bool) -> Result<Node<'a>> {
        let offset = self.at;
        match self.peek() {
            b'\'' | b'"' => {
                let text = self.quoted()?;
                self.skip_spaces();
                return Ok(Node { offset: offset + 1, kind: Kind::Quoted(text) });
            }
            b'&' | b'*' => {
                return Err(self.error("YAML anchors are not supported; quote the text if it is one value"));
            }
            _ => {}
        }
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            self.at += rest.iter().position(|&byte| MAY_END_PLAIN[usize::from(byte)]).unwrap_or(rest.len());
            let ends = match self.peek() {
                b'\n' => true,
                b':' => {
                    self.at_mark(b':')
                        || in_flow && matches!(self.byte(self.at + 1), b'\'' | b'"' | b'[' | b'{')
                }
                b'#' => self.at > offset && self.byte(self.at - 1).is_ascii_whitespace(),
                _ => in_flow,
            };
            if ends {
                return Ok(Node { offset, kind: Kind::Plain(self.text[offset..self.at].trim_ascii_end()) });
            }
            self.at += 1;
        }
    }

    #[inline]
    fn quoted(&mut self) -> Result<Cow<'a, str>> {
        let (open, quote) = (self.at, self.peek());
        let mut verbatim = true;
        self.at += 1;
        while self.at < self.text.len() {
            let escape = if quote == b'"' {
                self.peek() == b'\\'
            } else {
                self.peek() == quote && self.byte(self.at + 1) == quote
            };
            if !escape && self.peek() == quote {
                let inner = &self.text[open + 1..self.at];
                self.at += 1;
                return if verbatim {
                    Ok(inner.into())
                } else {
                    unquote(inner, quote, open + 1).map(Cow::Owned)
                };
            }
            verbatim &= !escape && self.peek() != b'\n';
            self.at += 1 + usize::from(escape);
        }
        Err(Error::at(open, 1, "this quote is never closed"))
    }
}

const MAY_END_PLAIN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = matches!(byte, b'\n' | b':' | b'#' | b',' | b']' | b'}');
        byte += 1;
    }
    table
};

/// The text between quotes, with its lines folded and its escapes resolved.
#[cold]
fn unquote(inner: &str, quote: u8, offset: usize) -> Result<String> {
    let mut text = String::new();
    let mut rest = inner;
    while let Some(next) = rest.chars().next() {
        let at = offset + inner.len() - rest.len();
        rest = &rest[next.len_utf8()..];
        match next {
            '\'' if quote == b'\'' => {
                text.push(next);
                rest = &rest[1..];
            }
            '\\' if quote == b'"' && rest.starts_with(['\r', '\n']) => rest = rest.trim_start(),
            '\\' if quote == b'"' => {
                let (character, length) = escape(rest).ok_or_else(|| Error::at(at, 2, "unknown escape"))?;
                text.push(character);
                rest = &rest[length..];
            }
            '\r' | '\n' => {
                let gap = &inner[at - offset..inner.len() - rest.trim_start().len()];
                let blank_lines = gap.matches('\n').count().saturating_sub(1);
                text.truncate(text.trim_end_matches([' ', '\t']).len());
                text += &if blank_lines == 0 { " ".to_owned() } else { "\n".repeat(blank_lines) };
                rest = rest.trim_start();
            }
            _ => text.push(next),
        }
    }
    Ok(text)
}

/// The character for the escape that `rest` starts with, behind its backslash, and the escape's length.
fn escape(rest: &str) -> Option<(char, usize)> {
    let hex = |digits: usize| {
        Some((char::from_u32(u32::from_str_radix(rest.get(1..=digits)?, 16).ok()?)?, 1 + digits))
    };
    match rest.chars().next()? {
        'x' => hex(2),
        'u' => hex(4),
        'U' => hex(8),
        same @ ('"' | '\\' | '/' | ' ') => Some((same, 1)),
        letter => {
            crate::text::print::ESCAPES.iter().find(|escape| escape.1 == letter).map(|escape| (escape.0, 1))
        }
    }
}

#[cfg(test)]
mod tests;
