//! Lays out header values as LLVM's YAML writer does: its padding, its quotes and its line wrapping.

use super::Printer;
use crate::text::header::{Fields, Key, Missing, Shape, Value, padding};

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

/// What is printed for a key.
enum Shown<'v> {
    Value(&'v Value),
    Default(&'static str),
}

impl Printer<'_> {
    fn shown<'v>(&self, key: &Key, fields: &'v Fields) -> Option<Shown<'v>> {
        match (fields.get(key.name), key.missing) {
            (Some(value), _) => Some(Shown::Value(value)),
            (None, Missing::Default(yaml)) if !self.simplify => Some(Shown::Default(yaml)),
            (None, _) => None,
        }
    }

    /// `key:` and the padding before its value.
    #[inline]
    pub fn padded_key(&mut self, key: &str) {
        self.out.text(key).text(":").spaces(padding(key));
    }

    /// The line of one key of a map at `indent`, unless nothing is to be printed for it.
    pub fn map_entry(&mut self, key: &Key, fields: &Fields, indent: usize, on_this_line: bool) {
        let Some(shown) = self.shown(key, fields) else { return };
        if !on_this_line {
            self.out.new_line(indent);
        }
        match (&shown, key.shape) {
            (Shown::Default(_), _) => {
                self.out.prefix(&key.line.bytes, key.line.length);
                return;
            }
            (Shown::Value(_), Shape::List(_) | Shape::Map(_)) => _ = self.out.text(key.name).text(":"),
            _ => self.padded_key(key.name),
        }
        self.value_or_default(&shown, key.shape, indent + 2);
    }

    #[inline]
    fn value_or_default(&mut self, shown: &Shown<'_>, shape: Shape, indent: usize) {
        match *shown {
            Shown::Value(value) => self.value(value, shape, indent, false),
            Shown::Default(yaml) => _ = self.out.text(yaml),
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
                for (index, key) in keys.iter().enumerate() {
                    self.map_entry(key, fields, indent, after_dash && index == 0);
                }
            }
            (Value::Map(fields), Shape::Record(keys)) => self.record(fields, keys.iter(), indent),
            _ => unreachable!("the reader gives each value the shape of its key"),
        }
    }

    /// `{ key: value, ... }` for an item of a list at `indent`.
    pub fn record<'k>(&mut self, fields: &Fields, keys: impl Iterator<Item = &'k Key>, indent: usize) {
        let (column, mut first) = (self.out.column(), true);
        self.out.text("{ ");
        for key in keys {
            if let Some(shown) = self.shown(key, fields) {
                self.flow_separator(column, std::mem::take(&mut first));
                self.out.text(key.name).text(": ");
                self.value_or_default(&shown, key.shape, indent + 2);
            }
        }
        self.out.text(" }");
    }
}
