//! Opaque data that rides along with a function.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::Function;

/// Something that passes carry without understanding: its MIR text, its handle into LLVM, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Payload(NonZeroU32);

impl Payload {
    pub(super) fn from_u32(number: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(number))
    }

    pub(super) fn as_u32(self) -> u32 {
        self.0.get() - 1
    }
}

#[derive(Clone, Copy)]
struct Entry {
    start: u32,
    length: u32,
    handle: u64,
}

#[derive(Clone, Default)]
pub(super) struct Payloads {
    /// Copies, since reading a large file again when it is printed misses the cache each time.
    text: String,
    entries: Vec<Entry>,
    interned: HashTable<(Payload, u64)>,
    hasher: DefaultHashBuilder,
}

impl Payloads {
    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
        self.text.reserve(96 * count);
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.entries.clear();
        // Clearing a table takes time in proportion to its room.
        self.interned = HashTable::new();
    }
}

impl Function {
    /// Stores a payload that is never compared with another. `handle` is 0 outside LLVM.
    #[inline]
    pub fn add_payload(&mut self, text: &str, handle: u64) -> Payload {
        let pool = &mut self.payloads;
        pool.entries.push(Entry { start: pool.text.len() as u32, length: text.len() as u32, handle });
        pool.text.push_str(text);
        Payload::from_u32(pool.entries.len() as u32 - 1)
    }

    /// The one payload with this text and handle, so that operands that name the same thing are equal.
    pub fn intern(&mut self, text: &str, handle: u64) -> Payload {
        let hash = self.payloads.hasher.hash_one((text, handle));
        let same = |&(payload, _): &(Payload, u64)| {
            self.payload_text(payload) == text && self.payload_handle(payload) == handle
        };
        if let Some(&(payload, _)) = self.payloads.interned.find(hash, same) {
            return payload;
        }
        let payload = self.add_payload(text, handle);
        self.payloads.interned.insert_unique(hash, (payload, hash), |&(_, hash)| hash);
        payload
    }

    /// The MIR text of `payload`.
    #[inline]
    pub fn payload_text(&self, payload: Payload) -> &str {
        let Entry { start, length, .. } = self.payloads.entries[payload.as_u32() as usize];
        &self.payloads.text[start as usize..][..length as usize]
    }

    /// The handle that `payload` was stored with.
    #[inline]
    pub fn payload_handle(&self, payload: Payload) -> u64 {
        self.payloads.entries[payload.as_u32() as usize].handle
    }
}
