//! The normal form of memory: a list of stores on top of an older state.
//!
//! Stores that cannot overlap stand in one fixed order, and a load only sees the stores that it may overlap.
//! So it does not matter how a scheduler has shuffled accesses that have nothing to do with each other.

use mi_core::semantics::{Op, mask};

use super::bitwise::WORD;
use super::{Kind, Term, Terms};
use crate::names::{Atlas, Object, lies_within};
use crate::program::Space;
use crate::random::mix_wide;
use crate::regions::Region;
use crate::slots::TOKEN_WIDTH;

/// The most stores in one list.
const LONGEST_LIST: usize = 192;

/// The bytes of an access.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub address: Term,
    pub base: Term,
    pub offset: i64,
    pub bytes: u32,
    pub region: Region,
}

impl Span {
    /// Whether it stays inside an object of `size` bytes at its base.
    pub fn lies_within(self, size: u64) -> bool {
        lies_within(self.offset, self.offset.saturating_add(self.bytes.into()), size)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stored {
    span: Span,
    value: Term,
}

impl Terms {
    /// A base, and the constant that `address` adds to it.
    pub fn split_address(&mut self, address: Term) -> (Term, i64) {
        let width = self[address].width;
        let split = |terms: &mut Self, term: Term| match (terms.value(term), terms.as_op(Op::Add, term)) {
            (Some(value), _) => (terms.constant(terms[term].width, 0), value),
            (_, Some([base, offset, _])) if let Some(offset) = terms.value(offset) => (base, offset),
            _ => (term, 0),
        };
        let (base, offset) = if width == WORD {
            let [low, high] = self.bytes(address).map(|byte| split(self, byte));
            (self.concat(&[low.0, high.0]), high.1 << 8 | low.1)
        } else {
            split(self, address)
        };
        let signed = ((offset << (u128::BITS - width)) as i128 >> (u128::BITS - width)) as i64;
        if offset != 0 && self.plus(base, offset) != address || offset == 0 && base != address {
            (address, 0)
        } else {
            (base, signed)
        }
    }

    pub fn span(&mut self, address: Term, bytes: u32, region: Region) -> Span {
        let (base, offset) = self.split_address(address);
        Span { address, base, offset, bytes, region }
    }

    /// What `span` lies in, if its base is a symbol.
    pub fn object<'a>(&self, atlas: &'a Atlas, span: Span) -> Option<&'a Object> {
        if let Kind::Symbol(symbol) = self[span.base].kind {
            Some(&atlas.symbols[symbol].object)
        } else {
            None
        }
    }

    pub fn load(&mut self, atlas: &Atlas, space: Space, span: Span, memory: Term) -> Term {
        if self.splits_accesses && span.bytes > 1 {
            let bytes: Vec<Term> = (0..span.bytes)
                .map(|byte| {
                    let span = self.byte_of(span, byte);
                    self.load(atlas, space, span, memory)
                })
                .collect();
            return self.concat(&bytes);
        }
        let width = 8 * span.bytes;
        let object = self.object(atlas, span);
        if let Some(bytes) = object.and_then(|object| object.read(span.offset, span.bytes)) {
            if let Some(value) =
                bytes.iter().rev().try_fold(0, |high, &byte| Some(high << 8 | u128::from(byte?)))
            {
                return self.constant(width, value);
            }
            let pieces: Vec<Term> = bytes
                .iter()
                .map(|&byte| match byte {
                    Some(byte) => self.constant(8, byte.into()),
                    None => self.undefined(8),
                })
                .collect();
            return self.concat(&pieces);
        }
        if span.region == Region::INVARIANT || matches!(object, Some(Object::Constant(_))) {
            return self.make(Kind::Load(space), width, &[span.address]);
        }
        let (older, mut list) = self.stores(memory);
        let count = list.len();
        list.retain(|stored| !self.are_apart(atlas, stored.span, span));
        if let Some(last) = list.last()
            && let Some(skipped) = self.position_in(span, last.span)
        {
            return self.extract(last.value, 8 * skipped, width);
        }
        let seen = if list.len() == count { memory } else { self.sorted(atlas, older, list) };
        self.make(Kind::Load(space), width, &[span.address, seen])
    }

    fn byte_of(&mut self, span: Span, byte: u32) -> Span {
        let address = self.plus(span.address, byte.into());
        self.span(address, 1, span.region)
    }

    pub fn store(&mut self, atlas: &Atlas, span: Span, memory: Term, value: Term) -> Term {
        if self.splits_accesses && self.is_bytewise && span.bytes > 1 {
            return (0..span.bytes).fold(memory, |memory, byte| {
                let (span, value) = (self.byte_of(span, byte), self.extract(value, 8 * byte, 8));
                self.store(atlas, span, memory, value)
            });
        }
        let (mut older, mut list) = self.stores(memory);
        let count = list.len();
        list.retain(|stored| self.position_in(stored.span, span).is_none());
        let is_trimmed = self.splits_accesses && self.trim(&mut list, span);
        if list.len() < count || is_trimmed {
            list.push(Stored { span, value });
            return self.sorted(atlas, older, list);
        }
        if count >= LONGEST_LIST {
            (older, list) = (memory, Vec::new());
        }
        self.insert(atlas, &mut list, Stored { span, value });
        self.listed(older, list)
    }

    /// Cuts the bytes of `span` out of earlier stores, and gives whether there were any.
    ///
    /// Selection merges stores, and ends a copy with one that overlaps the one before.
    fn trim(&mut self, list: &mut Vec<Stored>, span: Span) -> bool {
        let mut has_changed = false;
        for stored @ Stored { span: old, value } in std::mem::take(list) {
            let start = i128::from(span.offset) - i128::from(old.offset);
            let [start, end] =
                [start, start + i128::from(span.bytes)].map(|at| at.clamp(0, old.bytes.into()) as u32);
            if old.base != span.base || start == end {
                list.push(stored);
                continue;
            }
            for kept in [0..start, end..old.bytes].into_iter().filter(|kept| !kept.is_empty()) {
                let span = Span { bytes: kept.len() as u32, ..self.byte_of(old, kept.start) };
                list.push(Stored { span, value: self.extract(value, 8 * kept.start, 8 * span.bytes) });
            }
            has_changed = true;
        }
        has_changed
    }

    /// `memory` without its last stores to the function's own frame.
    pub fn outside_frame(&mut self, atlas: &Atlas, memory: Term) -> Term {
        let (older, mut list) = self.stores(memory);
        list.retain(|&Stored { span, .. }| match self.object(atlas, span) {
            Some(&(Object::Local(size) | Object::Spill(size))) => !span.lies_within(size),
            Some(Object::Top) => span.offset.saturating_add(span.bytes.into()) > 0,
            _ => true,
        });
        self.sorted(atlas, older, list)
    }

    /// `memory` without its last stores to the variables that only the second function has.
    pub fn without_temporaries(&mut self, atlas: &Atlas, memory: Term) -> Term {
        let (older, mut list) = self.stores(memory);
        let count = list.len();
        list.retain(|&Stored { span, .. }| match self[span.base].kind {
            Kind::Symbol(symbol) => {
                atlas.symbols[symbol].temporary_size().is_none_or(|size| !span.lies_within(size))
            }
            _ => true,
        });
        if list.len() == count { memory } else { self.sorted(atlas, older, list) }
    }

    /// The same memory, with a store for each byte of its last stores.
    pub fn bytewise(&mut self, atlas: &Atlas, memory: Term) -> Term {
        let (older, list) = self.stores(memory);
        let mut bytes = Vec::new();
        for Stored { span, value } in list {
            for byte in 0..span.bytes {
                let span = self.byte_of(span, byte);
                bytes.retain(|earlier: &Stored| earlier.span.address != span.address);
                bytes.push(Stored { span, value: self.extract(value, 8 * byte, 8) });
            }
        }
        self.sorted(atlas, older, bytes)
    }

    /// The sample of a list does not depend on the order or on the sizes of its stores.
    pub(super) fn sample_of_stores(&self, inputs: &[Term]) -> u128 {
        let bytes = inputs[1..].chunks(3).flat_map(|store| {
            let (address, value) = (&self[store[0]], &self[store[1]]);
            (0..value.width / 8).map(move |byte| {
                let place = address.sample.wrapping_add(byte.into()) & mask(address.width);
                mix_wide((value.sample >> (8 * byte)) as u64 & 0xff, place)
            })
        });
        bytes.fold(self[inputs[0]].sample as u64, u64::wrapping_add).into()
    }

    fn stores(&self, memory: Term) -> (Term, Vec<Stored>) {
        self.lists.get(&memory).map_or((memory, Vec::new()), |list| (self[memory].inputs[0], list.clone()))
    }

    fn listed(&mut self, older: Term, list: Vec<Stored>) -> Term {
        if list.is_empty() {
            return older;
        }
        let mut inputs = vec![older];
        for stored in &list {
            inputs.extend([
                stored.span.address,
                stored.value,
                self.constant(32, stored.span.region.as_u32().into()),
            ]);
        }
        let memory = self.make(Kind::Stores, TOKEN_WIDTH, &inputs);
        self.lists.entry(memory).or_insert(list);
        memory
    }

    fn sorted(&mut self, atlas: &Atlas, older: Term, stores: Vec<Stored>) -> Term {
        let mut list = Vec::with_capacity(stores.len());
        for stored in stores {
            self.insert(atlas, &mut list, stored);
        }
        self.listed(older, list)
    }

    /// Keeps `list` the least, by the samples of its addresses, of all orders that mean the same.
    fn insert(&self, atlas: &Atlas, list: &mut Vec<Stored>, new: Stored) {
        let earliest =
            list.iter().rposition(|old| !self.are_apart(atlas, old.span, new.span)).map_or(0, |at| at + 1);
        let key = |stored: &Stored| self[stored.span.address].sample;
        let lesser = list[earliest..].iter().take_while(|old| key(old) <= key(&new)).count();
        list.insert(earliest + lesser, new);
    }

    /// How many bytes of `outer` come before `inner`, if that lies within it.
    fn position_in(&self, inner: Span, outer: Span) -> Option<u32> {
        let skipped = u32::try_from(inner.offset.checked_sub(outer.offset)?).ok()?;
        (inner.base == outer.base && skipped.saturating_add(inner.bytes) <= outer.bytes).then_some(skipped)
    }

    fn are_apart(&self, atlas: &Atlas, first: Span, second: Span) -> bool {
        if first.base == second.base {
            return self.miss_each_other(first, second);
        }
        let is_object =
            |span: Span| self.object(atlas, span).is_some_and(|object| *object != Object::Unknown);
        if is_object(first) && is_object(second) || atlas.regions.are_apart(first.region, second.region) {
            return true;
        }
        let [first, second] = [first, second].map(|span| self.over_all_indices(span));
        first.base == second.base && self.miss_each_other(first, second)
    }

    fn miss_each_other(&self, first: Span, second: Span) -> bool {
        let distance = |from: Span, to: Span| {
            to.offset.wrapping_sub(from.offset) as u128 & mask(self[first.address].width)
        };
        distance(first, second) >= first.bytes.into() && distance(second, first) >= second.bytes.into()
    }

    /// If the base of `span` has a small index added to it: all the bytes that it may reach.
    fn over_all_indices(&self, span: Span) -> Span {
        let Some([a, b, carry]) = self.as_op(Op::Add, span.base) else { return span };
        let widened = [(a, b), (b, a)].into_iter().find_map(|(base, index)| {
            let most = u16::try_from(!self[index].known.zeros() & mask(self[index].width)).ok()?;
            Some(Span { base, bytes: span.bytes + u32::from(most), ..span })
        });
        widened.filter(|_| self.value(carry) == Some(0)).unwrap_or(span)
    }
}
