//! Pieces of generated Rust: wrapped arrays, shared pools and name tables.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;

use mi_core::desc::raw::index_names;

const WIDTH: usize = 110;

/// `&[a,b,c]`, wrapped.
pub fn array<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let (mut text, mut column) = (String::from("&["), WIDTH);
    for item in items {
        let item = format!("{item},");
        if column + item.len() > WIDTH {
            text.push('\n');
            column = 0;
        }
        column += item.len();
        text += &item;
    }
    text + "]"
}

/// Lists laid end to end, each distinct list once.
#[derive(Default)]
pub struct Pool<T> {
    pub items: Vec<T>,
    starts: HashMap<Vec<T>, usize>,
}

impl<T: Clone + Eq + Hash> Pool<T> {
    /// The list's start and length in one number, as `mi_core::desc::raw::List` holds them.
    pub fn add(&mut self, list: &[T]) -> usize {
        let start = *self.starts.entry(list.to_vec()).or_insert_with(|| {
            self.items.extend_from_slice(list);
            self.items.len() - list.len()
        });
        assert!(list.len() < 1 << 10 && start < 1 << 22, "a pool outgrew its offsets");
        start << 10 | list.len()
    }
}

/// A `mi_core::desc::raw::Names`: the names end to end, and an open-addressed index into them.
pub fn names<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<T> = names.into_iter().collect();
    let (text, bounds, slots) = index_names(&names);
    let lines: Vec<_> = text.as_bytes().chunks(WIDTH).map(String::from_utf8_lossy).collect();
    format!(
        "Names {{ text: \"\\\n{}\", bounds: {}, slots: {} }}",
        lines.join("\\\n"),
        array(bounds),
        array(slots)
    )
}
