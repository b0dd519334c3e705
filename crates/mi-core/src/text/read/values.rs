//! Checks the YAML of a header against the tables of keys, and turns it into values.

use super::body::Parser;
use super::lexer::Lexer;
use super::scope::Scope;
use super::yaml::{Entry, Kind, Node};
use crate::desc::names::same;
use crate::text::error::{Error, Result};
use crate::text::header::{Fields, Key, Missing, Shape, Value};

impl Scope {
    /// The entries of a map that differ from their defaults. `wanted` picks the keys to convert.
    pub fn fields(
        &mut self,
        node: &Node<'_>,
        keys: &'static [Key],
        wanted: impl Fn(&Key) -> bool,
    ) -> Result<Fields> {
        let (mut fields, mut seen, mut next) =
            (Fields(Vec::with_capacity(keys.len() / 3)), node.defaults(), 0);
        for entry in node.entries()? {
            let index = find_key(entry, keys, next)?;
            if seen >> index & 1 != 0 {
                return Err(Error::at(
                    entry.offset,
                    entry.key.len(),
                    format!("`{}` is given twice", entry.key),
                ));
            }
            (seen, next) = (seen | 1 << index, index + 1);
            let key = &keys[index];
            if !is_default(&entry.value, key) && wanted(key) {
                fields.0.push((key.name, self.value(&entry.value, key.shape)?));
            }
        }
        let missing = keys
            .iter()
            .enumerate()
            .find(|&(index, key)| key.missing == Missing::Error && seen >> index & 1 == 0);
        missing.map_or(Ok(fields), |(_, key)| Err(node.error(format!("this needs the key `{}`", key.name))))
    }

    pub fn value(&mut self, node: &Node<'_>, shape: Shape) -> Result<Value> {
        Ok(match shape {
            Shape::Bool => Value::Bool(match node.text() {
                Some("true" | "True" | "TRUE" | "yes" | "on") => true,
                Some("false" | "False" | "FALSE" | "no" | "off") => false,
                _ => return Err(node.error("expected `true` or `false`")),
            }),
            Shape::Number => {
                Value::Number(node.text().and_then(number).ok_or_else(|| node.error("expected a number"))?)
            }
            Shape::Text | Shape::Special => {
                Value::Text(node.text().ok_or_else(|| node.error("expected text"))?.to_owned())
            }
            Shape::Block => Value::Block(self.reference(node, |parser| parser.block_reference())?),
            Shape::Slot => Value::Slot(self.reference(node, |parser| {
                parser
                    .stack_reference()?
                    .ok_or_else(|| parser.lexer.expected("a stack object such as `%stack.0`"))
            })?),
            // Before LLVM 22, a save point was a block and not a list of them.
            Shape::List(Shape::Map([point, ..])) if point.name == "point" && node.text().is_some() => {
                Value::List(vec![Value::Map(Fields(vec![(point.name, self.value(node, point.shape)?)]))])
            }
            Shape::Row(item) | Shape::List(item) => {
                Value::List(node.items()?.iter().map(|node| self.value(node, *item)).collect::<Result<_>>()?)
            }
            Shape::Map(keys) | Shape::Record(keys) => Value::Map(self.fields(node, keys, |_| true)?),
        })
    }

    /// Reads a scalar that holds a piece of body syntax, such as a register.
    pub fn reference<T>(
        &mut self,
        node: &Node<'_>,
        read: impl FnOnce(&mut Parser<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        let text = node.text().ok_or_else(|| node.error("expected text"))?;
        let mentions = (self.unlabelled.len(), self.unclassed.len());
        let mut parser = Parser::new(Lexer::new(text, 0), self);
        let value = read(&mut parser).and_then(|value| {
            if parser.lexer.skip_lines() { Err(parser.lexer.expected("nothing more")) } else { Ok(value) }
        });
        // The parser counts from the start of the scalar.
        for offset in
            self.unlabelled[mentions.0..].iter_mut().chain(&mut self.unclassed[mentions.1..]).flatten()
        {
            *offset = node.offset as u32;
        }
        value.map_err(|error| error.placed(node.offset..node.offset + text.len()))
    }
}

/// The position of the entry's key in `keys`, which is usually not before `expected`.
#[inline]
fn find_key(entry: &Entry<'_>, keys: &[Key], expected: usize) -> Result<usize> {
    if let Some(index) =
        keys[expected..].iter().position(|key| same(key.name.as_bytes(), entry.key.as_bytes()))
    {
        return Ok(expected + index);
    }
    let name = if entry.key == super::upgrade::OLD_KEY { "hasEHContTarget" } else { &entry.key };
    let unknown = || Error::unknown(entry.offset, "key", name, keys.iter().map(|key| key.name));
    keys.iter().position(|key| key.name == name).ok_or_else(unknown)
}

#[inline]
fn is_default(node: &Node<'_>, key: &Key) -> bool {
    let is_list = matches!(key.shape, Shape::List(_));
    match (&node.kind, key.missing) {
        (_, Missing::Error) => false,
        (Kind::Plain(text), Missing::Default(default)) => {
            same(text.as_bytes(), default.as_bytes()) || text.is_empty()
        }
        (Kind::Quoted(text), Missing::Default("''")) => text.is_empty(),
        (Kind::List(items), Missing::Default(_)) => {
            items.is_empty() && (is_list || matches!(key.shape, Shape::Row(_)))
        }
        (Kind::List(items), _) => items.is_empty() && is_list,
        _ => is_list && node.text() == Some(""),
    }
}

/// A number that fits 64 bits, signed or not.
fn number(text: &str) -> Option<i128> {
    let value = text
        .strip_prefix("0x")
        .map_or_else(|| text.parse().ok(), |hex| i128::from_str_radix(hex, 16).ok())?;
    (i64::MIN.into()..=u64::MAX.into()).contains(&value).then_some(value)
}
