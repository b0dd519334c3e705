//! Most entries of a header are the next key in llc's order, with its default. Those are passed over.

use wide::u8x16;

use crate::desc::names::same;
use crate::text::header::{Key, Missing, Shape};

/// Follows the keys of one map.
pub struct Expected {
    keys: &'static [Key],
    next: usize,
    /// The keys that were passed over, each as the bit of its position.
    pub defaults: u64,
}

#[inline(always)]
fn strip<'t>(text: &'t [u8], start: &[u8]) -> Option<&'t [u8]> {
    text.split_at_checked(start.len()).filter(|(own, _)| same(own, start)).map(|(_, rest)| rest)
}

impl Expected {
    pub fn new(keys: &'static [Key]) -> Self {
        Self { keys, next: 0, defaults: 0 }
    }

    /// Passes over the entry of a block map that `text` starts with, if it can. Gives its length.
    #[inline(always)]
    pub fn default_line(&mut self, text: &[u8]) -> Option<usize> {
        let (line, start) = (&self.keys.get(self.next)?.line, text.first_chunk::<48>()?);
        let chunks = start.as_chunks().0.iter().zip(line.bytes.as_chunks().0).rev();
        let equal = chunks.fold(0, |equal, (&own, &wanted)| {
            equal << 16 | u64::from(u8x16::from_array(own).simd_eq(u8x16::from_array(wanted)).to_bitmask())
        });
        let is_line = line.length > 0 && equal.trailing_ones() as usize == line.length;
        (is_line && start.get(line.length) == Some(&b'\n')).then(|| self.pass_default(line.length))
    }

    /// The same in a flow map.
    #[inline(always)]
    pub fn default_item(&mut self, text: &[u8]) -> Option<usize> {
        let &Key { name, missing: Missing::Default(yaml), .. } = self.keys.get(self.next)? else {
            return None;
        };
        let rest = strip(strip(text, name.as_bytes())?.strip_prefix(b": ")?, yaml.as_bytes())?;
        (rest.starts_with(b",") || rest.starts_with(b" }"))
            .then(|| self.pass_default(text.len() - rest.len()))
    }

    #[inline(always)]
    fn pass_default(&mut self, length: usize) -> usize {
        self.defaults |= 1 << self.next;
        self.next += 1;
        length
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
