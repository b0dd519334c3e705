//! Numbers for the symbols, functions and events that the two sides share by name.

use std::hash::Hash;
use std::ops::Index;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use hashbrown::HashMap;
use mi_core::desc::Opcode;

use crate::slots::Slot;

/// An address that only the linker or the frame layout knows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol);

/// An uninterpreted function or a kind of event.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);
entity_impl!(Name);

/// What an input of an event is, for reports.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Label {
    Slot(Slot),
    Operand(usize),
    Role(&'static str),
}

/// All that two applications or events must share to be of one kind.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub text: String,
    pub inputs: Vec<Label>,
    /// The registers that a call preserves.
    pub preserved: Vec<u32>,
    /// The instruction that this stands for, because it has no definition.
    pub opcode: Option<Opcode>,
    /// Whether the tables let inputs change places, in a way that the target does not spell out.
    pub may_commute: bool,
}

impl Signature {
    pub fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

pub struct Interner<K: EntityRef, V> {
    values: PrimaryMap<K, V>,
    keys: HashMap<V, K>,
}

impl<K: EntityRef, V: Clone + Eq + Hash> Interner<K, V> {
    pub fn intern(&mut self, value: V) -> K {
        *self.keys.entry(value).or_insert_with_key(|value| self.values.push(value.clone()))
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }
}

impl<K: EntityRef, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self { values: PrimaryMap::new(), keys: HashMap::new() }
    }
}

impl<K: EntityRef, V> Index<K> for Interner<K, V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        &self.values[key]
    }
}
