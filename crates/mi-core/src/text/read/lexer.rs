//! A cursor over the text of a function's body.

use super::scan::position_of_any;
use crate::text::error::{Error, Result};
use crate::text::spelling::is_name_byte;

/// Reads `text` from `at` to its end. Offsets are into `text`, which starts where the file does.
///
/// Every method that takes a token also takes the spaces and comments after it, but never a line end.
#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    pub at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Self { text, at }
    }

    /// The end of the text reads as a line end.
    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    #[inline]
    pub fn between(&self, start: usize, end: usize) -> &'a [u8] {
        &self.text.as_bytes()[start..end]
    }

    /// The rest of the line, which is not taken.
    #[inline]
    pub fn line(&self) -> &'a str {
        &self.text[self.at..self.at + position_of_any(self.rest(), [b'\n'])]
    }

    #[inline(always)]
    pub fn skip_spaces(&mut self) {
        let starts_gap = |byte: u8| matches!(byte, b' ' | b'\t' | b'\r' | b';' | b'#' | b'/');
        match *self.rest() {
            [b' ', next, ..] if !starts_gap(next) => self.at += 1,
            [next, ..] if !starts_gap(next) => {}
            _ => self.skip_spaces_and_comments(),
        }
    }

    #[inline(never)]
    fn skip_spaces_and_comments(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b';' | b'#' => self.at += self.line().len(),
                b'/' if self.peek_at(1) == b'*' => {
                    let mut pairs = self.rest().windows(2).skip(2).take_while(|pair| pair[0] != b'\n');
                    let Some(length) = pairs.position(|pair| pair == b"*/") else { return };
                    self.at += length + 4;
                }
                _ => return,
            }
        }
    }

    /// Goes to the next thing, on this line or a later one. Returns whether there is one.
    #[inline(always)]
    pub fn skip_lines(&mut self) -> bool {
        let rest = self.rest();
        let is_gap = |gap: &[u8]| matches!(rest.strip_prefix(gap), Some([b'$'..=b'%' | b'A'..=b'z', ..]));
        // The gaps that llc leaves, and none at all.
        self.at += match () {
            _ if is_gap(b"\n    ") => 5,
            _ if is_gap(b"") => 0,
            _ if is_gap(b"\n  \n  ") => 6,
            _ if is_gap(b"\n  \n    ") => 8,
            _ => return self.skip_any_lines(),
        };
        true
    }

    #[inline(never)]
    fn skip_any_lines(&mut self) -> bool {
        loop {
            self.at += self.rest().iter().take_while(|&&byte| byte == b' ' || byte == b'\n').count();
            self.skip_spaces();
            if self.peek() != b'\n' || self.at >= self.text.len() {
                return self.at < self.text.len();
            }
        }
    }

    #[inline]
    pub fn at_line_end(&self) -> bool {
        self.peek() == b'\n'
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.at += 1;
            self.skip_spaces();
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Error {
        self.expected(&format!("`{}`", char::from(byte)))
    }

    /// Moves on to `rest`, which is an end of the text.
    #[inline(always)]
    pub fn move_to(&mut self, rest: &[u8]) {
        self.at = self.offset_of(rest);
    }

    /// Where `rest`, which is an end of the text, starts.
    #[inline(always)]
    pub fn offset_of(&self, rest: &[u8]) -> usize {
        self.text.len() - rest.len()
    }

    /// Takes `prefix` if it is next, and nothing after it.
    #[inline]
    pub fn eat_prefix(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix.as_bytes());
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// Takes `word` if it is next as a whole.
    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes()) && !is_name_byte(self.peek_at(word.len()));
        if found {
            self.at += word.len();
            self.skip_spaces();
        }
        found
    }

    /// Takes bytes while they pass `test`, which must refuse those outside ASCII, and nothing after them.
    #[inline]
    pub fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a str {
        let (start, rest) = (self.at, self.rest());
        self.at += rest.iter().position(|&byte| !test(byte)).unwrap_or(rest.len());
        self.since(start)
    }

    /// A name, which may be empty.
    #[inline]
    pub fn word(&mut self) -> &'a str {
        let word = self.take_while(is_name_byte);
        self.skip_spaces();
        word
    }

    /// A name that ends at a dot, and nothing after it.
    #[inline]
    pub fn register_name(&mut self) -> &'a str {
        self.take_while(|byte| is_name_byte(byte) && byte != b'.')
    }

    /// A name, or a string with its quotes, and nothing after it.
    pub fn symbol(&mut self) -> Result<&'a str> {
        let start = self.at;
        if self.peek() == b'"' {
            self.skip_string()?;
        } else if self.take_while(is_name_byte).is_empty() {
            return Err(self.expected("a name"));
        }
        Ok(self.since(start))
    }

    fn skip_string(&mut self) -> Result<()> {
        let quote = self.peek();
        match memchr::memchr2(quote, b'\n', &self.rest()[1..]).map(|length| length + 1) {
            Some(close) if self.peek_at(close) == quote => self.at += close + 1,
            _ => return Err(Error::at(self.at, 1, "this quote is not closed on its line")),
        }
        Ok(())
    }

    /// Takes the bracket that is next with all that it holds, and nothing after it.
    pub fn skip_brackets(&mut self, open: u8, close: u8) -> Result<()> {
        self.at += 1;
        self.close_bracket(self.at - 1, open, close)
    }

    /// Takes all up to the end of the bracket that was opened at `start`, and nothing after it.
    #[inline]
    pub fn close_bracket(&mut self, start: usize, open: u8, close: u8) -> Result<()> {
        let mut depth: usize = 1;
        loop {
            self.at += position_of_any(self.rest(), [open, close, b'"', b'\n']);
            match self.peek() {
                b'"' => self.skip_string()?,
                b'\n' => return Err(Error::at(start, 1, "this bracket is not closed on its line")),
                bracket => {
                    self.at += 1;
                    depth = if bracket == open { depth + 1 } else { depth - 1 };
                    if depth == 0 {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Decimal digits, and nothing after them.
    #[inline]
    pub fn digits(&mut self) -> Result<u64> {
        let (start, mut value) = (self.at, 0_u64);
        while self.peek().is_ascii_digit() {
            value = value.wrapping_mul(10).wrapping_add(u64::from(self.peek() - b'0'));
            self.at += 1;
        }
        match self.at - start {
            0 => Err(self.expected("a number")),
            1..20 => Ok(value),
            length => self
                .since(start)
                .parse()
                .map_err(|_| Error::at(start, length, "this number does not fit 64 bits")),
        }
    }

    /// The number of a block, a register or the like, and nothing after it.
    #[inline]
    pub fn index(&mut self) -> Result<u32> {
        let start = self.at;
        let too_large = |end: usize| {
            Error::at(start, end - start, format!("this number is above the limit of {}", i32::MAX))
        };
        i32::try_from(self.digits()?).map(i32::unsigned_abs).map_err(|_| too_large(self.at))
    }

    /// A decimal number with an optional sign. One above `i64::MAX` wraps, as it does in llc.
    #[inline]
    pub fn integer(&mut self) -> Result<i64> {
        let (start, negative) = (self.at, self.eat_prefix("-"));
        let magnitude = self.digits()?;
        if negative && magnitude > i64::MIN.unsigned_abs() {
            return Err(Error::at(start, self.at - start, "this number does not fit 64 bits"));
        }
        self.skip_spaces();
        Ok(if negative { (magnitude as i64).wrapping_neg() } else { magnitude as i64 })
    }

    /// A decimal or hexadecimal number that fits `T`.
    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let start = self.at;
        let value = if self.eat_prefix("0x") { self.hex_digits() } else { Some(self.digits()?) };
        let length = self.at - start;
        self.skip_spaces();
        value
            .and_then(|value| value.try_into().ok())
            .ok_or_else(|| Error::at(start, length, "this number is out of range"))
    }

    fn hex_digits(&mut self) -> Option<u64> {
        let digits = self.rest().iter().map_while(|&byte| char::from(byte).to_digit(16));
        let (count, value, lost) = digits.fold((0, 0_u64, 0), |(count, value, lost), digit| {
            (count + 1, value << 4 | u64::from(digit), lost | value >> 60)
        });
        self.at += count;
        (count > 0 && lost == 0).then_some(value)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let line = self.line().trim_end();
        let length = line.bytes().take_while(|&byte| is_name_byte(byte)).count();
        match line.get(..line.ceil_char_boundary(length.max(1))).filter(|found| !found.is_empty()) {
            Some(found) => {
                Error::at(self.at, found.len(), format!("expected {what}, found `{}`", found.escape_debug()))
            }
            None => Error::at(self.at, 0, format!("expected {what}, found the end of the line")),
        }
    }
}
