//! Lays out header values as LLVM's YAML writer does: its padding, its quotes and its line wrapping.

use super::Printer;
use crate::desc::names::same;
use crate::text::header::{FUNCTION, Fields, Key, Shape, Value, padding};

/// A flow collection goes on in a new line once it has passed this column.
pub const WRAP_COLUMN: usize = 70;

/// The control characters that have a letter for their escape.
pub const ESCAPES: [(char, char); 13] = [
    ('\0', '0'),
    ('\x07', 'a'),
    ('\x08', 'b'),
    ('\t', 't'),
    ('\n', 'n'),
    ('\x0b', 'v'),
    ('\x0c', 'f'),
    ('\r', 'r'),
    ('\x1b', 'e'),
    ('\u{85}', 'N'),
    ('\u{a0}', '_'),
    ('\u{2028}', 'L'),
    ('\u{2029}', 'P'),
];

fn is_plain(text: &str) -> bool {
    let is_safe =
        |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'^' | b'.' | b',' | b' ');
    let is_number = |text: &str| match text.split_at_checked(2) {
        Some(("0x", digits)) => u128::from_str_radix(digits, 16).is_ok(),
        _ => {
            text.starts_with(|first: char| first.is_ascii_digit() || first == '.')
                && text.parse::<f64>().is_ok()
        }
    };
    text.bytes().all(is_safe)
        && !text.starts_with([' ', '-', ','])
        && !text.ends_with(' ')
        && !matches!(
            text,
            "" | "null" | "Null" | "NULL" | "true" | "True" | "TRUE" | "false" | "False" | "FALSE"
        )
        && !is_number(text)
}

/// `text` as a YAML scalar.
pub fn yaml_scalar(text: &str) -> String {
    if is_plain(text) { text.to_owned() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return ["'", &text.replace('\'', "''"), "'"].concat();
    }
    let escape = |character: char| match ESCAPES.iter().find(|escape| escape.0 == character) {
        Some((_, letter)) => format!("\\{letter}"),
        None if character.is_control() && character != '\x7f' => format!("\\x{:02X}", u32::from(character)),
        None if matches!(character, '"' | '\\') => format!("\\{character}"),
        None => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// The value of each key of a map, by its position.
pub struct Row<'v> {
    keys: &'static [Key],
    values: [Option<&'v Value>; FUNCTION.len()],
    /// Values mostly come in the order of their keys, so a search starts at the last one.
    last: usize,
}

impl<'v> Row<'v> {
    #[inline]
    pub fn new(keys: &'static [Key]) -> Self {
        Self { keys, values: [None; _], last: 0 }
    }

    pub fn set(&mut self, name: &str, value: Option<&'v Value>) -> &mut Self {
        let is_named = |key: &Key| same(key.name.as_bytes(), name.as_bytes());
        let later = self.keys[self.last..].iter().position(is_named).map(|index| self.last + index);
        if let Some(index) = later.or_else(|| self.keys.iter().position(is_named)) {
            (self.values[index], self.last) = (value, index);
        }
        self
    }

    pub fn set_all(&mut self, fields: &'v Fields) -> &mut Self {
        for (name, value) in &fields.0 {
            self.set(name, Some(value));
        }
        self
    }

    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (&'static Key, Option<&'v Value>)> {
        self.keys.iter().zip(self.values.iter().copied())
    }
}

impl Printer<'_> {
    /// Whether `key` is printed if it has no value.
    #[inline]
    fn shows_default(&self, key: &Key) -> bool {
        key.line.length > 0 && !self.simplify
    }

    /// `key:` and the padding before its value.
    #[inline]
    pub fn padded_key(&mut self, key: &str) {
        self.out.text(key).text(":").spaces(padding(key));
    }

    /// The line of one key of a map at `indent`, unless nothing is to be printed for it.
    #[inline(always)]
    pub fn map_entry(&mut self, key: &Key, value: Option<&Value>, indent: usize, on_this_line: bool) {
        if value.is_none() && !self.shows_default(key) {
            return;
        }
        if !on_this_line {
            self.out.new_line(indent);
        }
        match value {
            None => _ = self.out.prefix(&key.line.bytes, key.line.length),
            Some(value) => self.keyed_value(key, value, indent + 2),
        }
    }

    fn keyed_value(&mut self, key: &Key, value: &Value, indent: usize) {
        match key.shape {
            Shape::List(_) | Shape::Map(_) => _ = self.out.text(key.name).text(":"),
            _ => self.padded_key(key.name),
        }
        self.value(value, key.shape, indent, false);
    }

    /// One key to a line.
    pub fn map(&mut self, row: &Row<'_>, indent: usize, after_dash: bool) {
        for (index, (key, value)) in row.entries().enumerate() {
            self.map_entry(key, value, indent, after_dash && index == 0);
        }
    }

    /// The comma before an item of the flow collection that opened at `column`.
    #[inline]
    pub fn flow_separator(&mut self, column: usize, first: bool) {
        if !first {
            self.out.text(", ");
        }
        if self.out.column() > WRAP_COLUMN {
            self.out.new_line(column + 2);
        }
    }

    fn value(&mut self, value: &Value, shape: Shape, indent: usize, after_dash: bool) {
        let column = self.out.column();
        match (value, shape) {
            (Value::Bool(on), _) => _ = self.out.text(if *on { "true" } else { "false" }),
            (Value::Number(number), _) => {
                self.out.text(if *number < 0 { "-" } else { "" }).unsigned(number.unsigned_abs() as u64);
            }
            // A comma would end a value in a flow collection.
            (Value::Text(text), _) if is_plain(text) && (indent <= 2 || !text.contains(',')) => {
                _ = self.out.text(text)
            }
            (Value::Text(text), _) => _ = self.out.text(&quoted(text)),
            (Value::Block(block), _) => {
                _ = self.out.text("'%bb.").unsigned(self.function.block(*block).number).text("'")
            }
            (Value::Slot(slot), _) => _ = self.out.text(&quoted(&self.function.slot_name(*slot))),
            (Value::List(items), Shape::Row(item)) => {
                self.out.text("[ ");
                for (index, value) in items.iter().enumerate() {
                    self.flow_separator(column, index == 0);
                    self.value(value, *item, indent + 2, false);
                }
                self.out.text(" ]");
            }
            (Value::List(items), Shape::List(item)) => {
                for value in items {
                    self.out.new_line(indent).text("- ");
                    self.value(value, *item, indent + 2, true);
                }
            }
            (Value::Map(fields), Shape::Map(keys)) => {
                self.map(Row::new(keys).set_all(fields), indent, after_dash)
            }
            (Value::Map(fields), Shape::Record(keys)) => {
                self.record(Row::new(keys).set_all(fields).entries(), indent)
            }
            _ => unreachable!("the reader gives each value the shape of its key"),
        }
    }

    /// `{ key: value, ... }` for an item of a list at `indent`.
    pub fn record<'v>(
        &mut self,
        entries: impl Iterator<Item = (&'static Key, Option<&'v Value>)>,
        indent: usize,
    ) {
        let (column, mut first) = (self.out.column(), true);
        self.out.text("{ ");
        for (key, value) in entries {
            if value.is_none() && !self.shows_default(key) {
                continue;
            }
            self.flow_separator(column, std::mem::take(&mut first));
            if let Some(value) = value {
                self.out.text(key.name).text(": ");
                self.value(value, key.shape, indent + 2, false);
            } else {
                self.out.prefix(&key.item.bytes, key.item.length);
            }
        }
        self.out.text(" }");
    }
}
