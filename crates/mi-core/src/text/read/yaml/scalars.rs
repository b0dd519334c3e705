//! Plain and quoted scalars.

use std::borrow::Cow;

use super::{Kind, Node, Parser};
use crate::text::error::{Error, Result};

impl<'a> Parser<'a, '_> {
    /// A scalar, with the spaces after it.
    #[inline]
    pub(super) fn scalar(&mut self, in_flow: bool) -> Result<Node<'a>> {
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

/// The character for the escape that `rest` starts with, after its backslash, and the escape's length.
fn escape(rest: &str) -> Option<(char, usize)> {
    let hex = |digits: usize| {
        Some((char::from_u32(u32::from_str_radix(rest.get(1..=digits)?, 16).ok()?)?, 1 + digits))
    };
    match rest.chars().next()? {
        'x' => hex(2),
        'u' => hex(4),
        'U' => hex(8),
        same @ ('"' | '\\' | '/' | ' ' | '\t') => Some((same, 1)),
        letter => {
            crate::text::print::ESCAPES.iter().find(|escape| escape.1 == letter).map(|escape| (escape.0, 1))
        }
    }
}
