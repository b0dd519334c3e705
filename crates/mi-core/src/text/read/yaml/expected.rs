//! Most entries of a header are the next key in llc's order, with its default. Those are passed over.

use wide::u8x16;

use crate::desc::names::same;
use crate::text::header::{Key, Line, Shape};

/// Follows the keys of one map.
pub struct Expected {
    keys: &'static [Key],
    next: usize,
    /// The keys that were passed over, each as the bit of its position.
    pub defaults: u64,
}

/// What follows `line` in `text`, if that starts with it.
#[inline(always)]
fn strip<'t>(text: &'t [u8], line: &Line) -> Option<&'t [u8]> {
    let chunks = text.first_chunk::<48>()?.as_chunks().0.iter().zip(line.bytes.as_chunks().0).rev();
    let equal = chunks.fold(0, |equal, (&own, &wanted)| {
        equal << 16 | u64::from(u8x16::from_array(own).simd_eq(u8x16::from_array(wanted)).to_bitmask())
    });
    text.get(line.length..).filter(|_| line.length > 0 && equal.trailing_ones() as usize >= line.length)
}

impl Expected {
    pub fn new(keys: &'static [Key]) -> Self {
        Self { keys, next: 0, defaults: 0 }
    }

    /// Passes over the lines of a block map that `text` starts with, as far as it can, but for the last line end.
    /// Gives their length.
    #[inline(always)]
    pub fn default_lines(&mut self, text: &[u8], indent: usize) -> usize {
        let (mut rest, mut length) = (text, 0);
        while let Some(end @ [b'\n', ..]) = self.keys.get(self.next).and_then(|key| strip(rest, &key.line)) {
            self.pass_default();
            length = text.len() - end.len();
            rest = match (indent, end) {
                (0, [_, rest @ ..]) | (2, [_, b' ', b' ', rest @ ..]) => rest,
                _ => break,
            };
        }
        length
    }

    /// Passes over the entry of a flow map that `text` starts with, if it can. Gives its length.
    #[inline(always)]
    pub fn default_item(&mut self, text: &[u8]) -> Option<usize> {
        let rest @ ([b',', ..] | [b' ', b'}', ..]) = strip(text, &self.keys.get(self.next)?.item)? else {
            return None;
        };
        self.pass_default();
        Some(text.len() - rest.len())
    }

    #[inline(always)]
    fn pass_default(&mut self) {
        self.defaults |= 1 << self.next;
        self.next += 1;
    }

    /// Notes that `name` has an entry. Gives the keys that are expected inside its value.
    #[inline]
    pub fn pass(&mut self, name: &str) -> &'static [Key] {
        let later = &self.keys[self.next..];
        let Some(index) = later.iter().position(|key| same(key.name.as_bytes(), name.as_bytes())) else {
            return &[];
        };
        self.next += index + 1;
        match later[index].shape {
            Shape::Map(keys) | Shape::List(&(Shape::Map(keys) | Shape::Record(keys))) => keys,
            _ => &[],
        }
    }
}
