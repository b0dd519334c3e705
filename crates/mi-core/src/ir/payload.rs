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

/// Marks the start of a text that is in the lasting file.
const IN_FILE: u32 = 1 << 31;

#[derive(Clone, Copy)]
struct Entry {
    start: u32,
    length: u32,
    handle: u64,
}

#[derive(Clone, Default)]
pub(super) struct Payloads {
    text: String,
    /// The file that the function was read from, if it is never freed. Text from there is not copied.
    lasting_file: &'static str,
    entries: Vec<Entry>,
    interned: HashTable<(Payload, u64)>,
    hasher: DefaultHashBuilder,
}

impl Payloads {
    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
        if self.lasting_file.is_empty() {
            self.text.reserve(96 * count);
        }
    }
}

impl Function {
    /// Lets payloads point into `file`, which is below 2 GiB. There must be none yet.
    pub(crate) fn borrow_payloads_from(&mut self, file: &'static str) {
        self.payloads.lasting_file = file;
    }

    /// Stores a payload that is never compared with another. `handle` is 0 outside LLVM.
    #[inline]
    pub fn add_payload(&mut self, text: &str, handle: u64) -> Payload {
        let pool = &mut self.payloads;
        let offset = text.as_ptr().addr().wrapping_sub(pool.lasting_file.as_ptr().addr());
        let start = if offset < pool.lasting_file.len()
            && text.len() <= pool.lasting_file.len() - offset
            && !text.is_empty()
        {
            offset as u32 | IN_FILE
        } else {
            pool.text.push_str(text);
            (pool.text.len() - text.len()) as u32
        };
        pool.entries.push(Entry { start, length: text.len() as u32, handle });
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
        let pool = if start & IN_FILE == 0 { &self.payloads.text } else { self.payloads.lasting_file };
        let start = (start & !IN_FILE) as usize;
        &pool[start..start + length as usize]
    }

    /// The handle that `payload` was stored with.
    #[inline]
    pub fn payload_handle(&self, payload: Payload) -> u64 {
        self.payloads.entries[payload.as_u32() as usize].handle
    }
}
