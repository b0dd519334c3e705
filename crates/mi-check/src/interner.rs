//! A table that gives equal values one number.

use std::hash::Hash;
use std::ops::Index;

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashMap;

pub struct Interner<K: EntityRef, V> {
    values: PrimaryMap<K, V>,
    keys: HashMap<V, K>,
}

impl<K: EntityRef, V: Clone + Eq + Hash> Interner<K, V> {
    pub fn intern(&mut self, value: V) -> K {
        *self.keys.entry(value).or_insert_with_key(|value| self.values.push(value.clone()))
    }

    pub fn get(&self, index: usize) -> Option<&V> {
        self.values.values().as_slice().get(index)
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.values.iter()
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
