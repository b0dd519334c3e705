//! The part of YAML that MIR headers use, read quickly.
//!
//! It has block and flow collections, plain, quoted and literal scalars, and comments. It has no anchors,
//! tags or folded scalars. It also takes llc's call sites, where a block list stands inside a flow map.

mod expected;
mod scalars;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use wide::u8x16;

use self::expected::Expected;
use super::documents::{Document, unindented_line};
use super::scan::{among, position, position_of_any, within};
use crate::desc::names::same;
use crate::text::error::{Error, Result};
use crate::text::header::Key;

const MAX_DEPTH: usize = 32;

#[derive(Debug)]
pub struct Node<'a> {
    /// Where it starts in the file; after the quote, if it has one.
    pub offset: usize,
    pub kind: Kind<'a>,
}

#[derive(Debug)]
pub enum Kind<'a> {
    /// A missing value is an empty plain scalar.
    Plain(&'a str),
    Quoted(Cow<'a, str>),
    /// The lines after a `|`, still indented.
    Literal(&'a str),
    List(Vec<Node<'a>>),
    /// The entries, and a bit for each key that was passed over, by its position among the expected ones.
    Map(Vec<Entry<'a>>, u64),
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
            Kind::List(_) | Kind::Map(..) => None,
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
            Kind::Map(entries, _) => Ok(entries),
            Kind::Plain("") => Ok(&[]),
            _ => Err(self.error("expected `key: value` pairs")),
        }
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries()
            .ok()?
            .iter()
            .find(|entry| same(entry.key.as_bytes(), key.as_bytes()))
            .map(|entry| &entry.value)
    }

    /// The expected keys that are given with their defaults and have no entries, each as the bit of its position.
    pub fn defaults(&self) -> u64 {
        if let Kind::Map(_, defaults) = self.kind { defaults } else { 0 }
    }

    /// Whether `key` is given. `keys` are the expected ones.
    pub fn has(&self, keys: &[Key], key: &str) -> bool {
        let position = keys.iter().position(|known| same(known.name.as_bytes(), key.as_bytes()));
        position.is_some_and(|position| self.defaults() >> position & 1 != 0) || self.get(key).is_some()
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

/// Given a top-level key and the offset after its colon, may read the value and say where it ends.
pub type Shortcut<'s> = &'s mut dyn FnMut(&str, usize) -> Option<usize>;

/// Reads one document of `text`, which is expected to have `keys`.
pub fn parse<'a>(
    text: &'a str,
    document: &Document,
    keys: &'static [Key],
    shortcut: Shortcut<'_>,
) -> Result<Node<'a>> {
    let (text, start, indented_from) =
        (&text[..document.range.end], document.range.start, document.indented_from);
    let mut parser = Parser { text, at: start, line_start: start, indented_from, depth: 0, shortcut };
    parser.skip_to_content();
    let root = parser.block(0, keys)?;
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
    indented_from: usize,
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

    #[inline(always)]
    fn skip_to_content(&mut self) {
        // The gaps that llc leaves between keys.
        let indent = match self.text.as_bytes()[self.at..] {
            [b'a'..=b'z' | b',', ..] => return,
            [b' ', b'a'..=b'z', ..] => return self.at += 1,
            [b'\n', b'a'..=b'z', ..] => 0,
            [b'\n', b' ', b' ', b'a'..=b'z', ..] => 2,
            _ => return self.skip_any_gap(),
        };
        self.line_start = self.at + 1;
        self.at = self.line_start + indent;
    }

    #[inline(never)]
    fn skip_any_gap(&mut self) {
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

    #[inline]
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
    fn block(&mut self, indent: usize, keys: &'static [Key]) -> Result<Node<'a>> {
        let (offset, column) = (self.at, self.at - self.line_start);
        if self.at_mark(b'-') {
            return Ok(Node {
                offset,
                kind: Kind::List(self.nested(|parser| parser.block_list(column, keys))?),
            });
        }
        let line_start = self.line_start;
        let is_key = !matches!(self.peek(), b'[' | b'{' | b'|') && {
            self.scalar(false)?;
            self.at_mark(b':')
        };
        (self.at, self.line_start) = (offset, line_start);
        if is_key {
            return Ok(Node { offset, kind: self.nested(|parser| parser.block_map(column, keys))? });
        }
        self.inline(indent, keys)
    }

    fn block_list(&mut self, column: usize, keys: &'static [Key]) -> Result<Vec<Node<'a>>> {
        let mut items = Vec::new();
        while self.next_column() == Some(column) && self.at_mark(b'-') {
            self.at += 1;
            let empty = Node { offset: self.at, kind: Kind::Plain("") };
            items.push(if self.next_column() > Some(column) { self.block(column + 1, keys)? } else { empty });
        }
        Ok(items)
    }

    fn block_map(&mut self, column: usize, keys: &'static [Key]) -> Result<Kind<'a>> {
        let (mut entries, mut expected) =
            (Vec::with_capacity(if column == 0 { 14 } else { 8 }), Expected::new(keys));
        while self.next_column() >= Some(column) {
            if self.at - self.line_start > column {
                return Err(self.error("this line is indented more than the keys around it"));
            }
            if let length @ 1.. = expected.default_lines(&self.text.as_bytes()[self.at..], column) {
                self.at += length;
                continue;
            }
            if let Some(entry) = self.plain_entry(b'\n') {
                expected.pass(&entry.key);
                entries.push(entry);
                continue;
            }
            let (key, offset) = self.key(false)?;
            let (mut value, inner) = (Node { offset: self.at, kind: Kind::Plain("") }, expected.pass(&key));
            if let Some(end) = (self.depth == 1).then(|| (self.shortcut)(&key, self.at)).flatten() {
                self.at = end;
            } else {
                self.skip_spaces();
                if !matches!(self.peek(), b'\n' | b'#') {
                    value = self.inline(column + 1, inner)?;
                } else if self.next_column() > Some(column)
                    || self.next_column() == Some(column) && self.at_mark(b'-')
                {
                    value = self.block(column + 1, inner)?;
                }
            }
            entries.push(Entry { key, offset, value });
        }
        Ok(Kind::Map(entries, expected.defaults))
    }

    /// A short cut for most entries, whose key is a word and whose value is a word, a simple string or empty.
    /// In a flow map, ` }` can stand for `separator`. That is not taken.
    #[inline(always)]
    fn plain_entry(&mut self, separator: u8) -> Option<Entry<'a>> {
        let bytes = self.text.as_bytes();
        let is_other = |bytes: u8x16| {
            !(within(bytes, b'0', b'9')
                | within(bytes | u8x16::splat(0x20), b'a', b'z')
                | among(bytes, [b'-']))
        };
        let (offset, colon) = (self.at, self.at + position(&bytes[self.at..], is_other));
        let gap = bytes[colon..].strip_prefix(b": ").filter(|_| bytes[offset].is_ascii_alphanumeric())?;
        let start = colon + 2 + position(gap, |bytes| !among(bytes, [b' ']));
        let (value, end) = match &bytes[start..] {
            [b'\'', inner @ ..] => {
                let close = start + 1 + position_of_any(inner, [b'\'', b'\n']);
                let kind = Kind::Quoted(self.text[start + 1..close].into());
                (Node { offset: start + 1, kind }, Some(close + 1).filter(|_| self.byte(close) == b'\'')?)
            }
            [b'[', b']', ..] => (Node { offset: start, kind: Kind::List(Vec::new()) }, start + 2),
            word @ ([b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z', ..] | [b'-', b'0'..=b'9', ..]) => {
                let end = start + position(word, is_other);
                (Node { offset: start, kind: Kind::Plain(&self.text[start..end]) }, end)
            }
            _ => return None,
        };
        (self.byte(end) == separator || separator == b',' && bytes[end..].starts_with(b" }")).then(|| {
            self.at = end;
            Entry { key: self.text[offset..colon].into(), offset, value }
        })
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
    fn inline(&mut self, indent: usize, keys: &'static [Key]) -> Result<Node<'a>> {
        let value = match self.peek() {
            b'|' => return Ok(self.literal(indent)),
            b'>' => return Err(self.error("folded text loses its line ends; write `|` for `>`")),
            b'[' | b'{' => self.flow(keys)?,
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
        let mut end = if indent == 1 && self.at >= self.indented_from { self.text.len() } else { offset };
        while end < self.text.len() {
            let first =
                (end..end + indent).map(|at| self.byte(at)).find(|byte| !matches!(byte, b' ' | b'\t'));
            if first.is_some_and(|byte| !matches!(byte, b'\n' | b'\r' | b'#')) {
                break;
            }
            end =
                if indent == 1 { unindented_line(self.text.as_bytes(), end) } else { self.line_end(end) + 1 };
            end = end.min(self.text.len());
        }
        (self.at, self.line_start) = (end, end);
        Node { offset, kind: Kind::Literal(&self.text[offset..end]) }
    }

    fn flow(&mut self, keys: &'static [Key]) -> Result<Node<'a>> {
        self.skip_to_content();
        let offset = self.at;
        let kind = match self.peek() {
            b'[' => Kind::List(self.flow_items(b']', |parser| parser.flow(&[]).map(Some))?),
            b'{' => {
                let mut expected = Expected::new(keys);
                let entries = self.flow_items(b'}', |parser| parser.flow_entry(&mut expected))?;
                Kind::Map(entries, expected.defaults)
            }
            b'-' if self.at_mark(b'-') => Kind::List(self.nested(Self::dashed_items)?),
            _ => return self.scalar(true),
        };
        Ok(Node { offset, kind })
    }

    /// An entry of a flow map, unless it is passed over.
    #[inline(always)]
    fn flow_entry(&mut self, expected: &mut Expected) -> Result<Option<Entry<'a>>> {
        if let Some(length) = expected.default_item(&self.text.as_bytes()[self.at..]) {
            self.at += length;
            return Ok(None);
        }
        let entry = match self.plain_entry(b',') {
            Some(entry) => entry,
            None => {
                let (key, offset) = self.key(true)?;
                Entry { key, offset, value: self.flow(&[])? }
            }
        };
        expected.pass(&entry.key);
        Ok(Some(entry))
    }

    fn dashed_items(&mut self) -> Result<Vec<Node<'a>>> {
        let mut items = Vec::new();
        while self.next_column().is_some() && self.at_mark(b'-') {
            self.at += 1;
            items.push(self.flow(&[])?);
        }
        Ok(items)
    }

    fn flow_items<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let open = self.at;
        self.at += 1;
        let mut items = Vec::with_capacity(6);
        while self.next_column().is_some() {
            if self.peek() == close {
                self.at += 1;
                return Ok(items);
            }
            items.extend(self.nested(&mut item)?);
            self.skip_to_content();
            match self.peek() {
                b',' => self.at += 1,
                byte if byte == close || byte == b'\n' => {}
                _ => return Err(self.error(&format!("expected `,` or `{}`", char::from(close)))),
            }
        }
        Err(Error::at(open, 1, format!("this has no closing `{}`", char::from(close))))
    }
}
