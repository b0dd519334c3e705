//! What memory operands promise about where accesses go.
//!
//! A pass may reorder two accesses that its input says are apart. A proof may use what the first function
//! promises, and a run that breaks such a promise is one that no real program makes.

use std::cell::RefCell;

use cranelift_entity::entity_impl;
use hashbrown::HashMap;
use mi_core::ir::{Function, Inst};

use crate::interner::Interner;
use crate::ir::metadata::Tags;
use crate::ir::pointers::{Origin, Pointers};
use crate::ir::{Ir, names};

/// The promises of one instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Region(u32);
entity_impl!(Region);

impl Region {
    /// No promise.
    pub const ANYWHERE: Self = Self(0);
    /// Memory that never changes.
    pub const INVARIANT: Self = Self(1);
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Promise {
    Invariant,
    /// The arguments of a call, to which no value of the IR points.
    Outgoing,
    /// One of these objects, or any if there are none.
    Value(Vec<Origin>, Tags),
}

pub struct Regions {
    /// A promise for each memory operand.
    promises: Interner<Region, Vec<Promise>>,
    answers: RefCell<HashMap<(Region, Region), bool>>,
}

impl Default for Regions {
    fn default() -> Self {
        let mut promises = Interner::default();
        promises.intern(vec![Promise::Value(Vec::new(), Tags::default())]);
        promises.intern(vec![Promise::Invariant]);
        Self { promises, answers: RefCell::default() }
    }
}

impl Regions {
    /// Whether a store to one cannot touch the other.
    pub fn are_apart(&self, first: Region, second: Region) -> bool {
        let is_apart = |promise: &Promise, other: &Promise| promise.is_apart_from(other, false);
        first != Region::ANYWHERE
            && second != Region::ANYWHERE
            && *self.answers.borrow_mut().entry((first, second)).or_insert_with(|| {
                self.promises[first]
                    .iter()
                    .all(|promise| self.promises[second].iter().all(|other| is_apart(promise, other)))
            })
    }

    /// Whether `weaker` promises no more than `stronger`, as when a pass has merged two accesses.
    pub fn implies(&self, stronger: Region, weaker: Region) -> bool {
        self.promises[stronger].iter().all(|promise| self.promises[weaker].contains(promise))
    }

    /// Whether LLVM, whose analysis is finer than ours, may take the two to be apart.
    pub fn may_be_apart(&self, first: Region, second: Region) -> bool {
        first != second
            && self.promises[first]
                .iter()
                .any(|promise| self.promises[second].iter().any(|other| promise.is_apart_from(other, true)))
    }
}

impl Promise {
    fn is_apart_from(&self, other: &Self, perhaps: bool) -> bool {
        match (self, other) {
            (Self::Invariant, _) | (_, Self::Invariant) => true,
            (Self::Outgoing, Self::Outgoing) => false,
            (Self::Outgoing, Self::Value(origins, _)) | (Self::Value(origins, _), Self::Outgoing) => {
                !origins.is_empty()
            }
            (Self::Value(origins, own_tags), Self::Value(others, other_tags)) => {
                let mut pairs = origins
                    .iter()
                    .flat_map(|origin| others.iter().map(move |other| (origin, other)))
                    .peekable();
                own_tags.are_apart(other_tags)
                    || if perhaps {
                        pairs.any(|(origin, other)| origin.may_be_apart_from(other))
                    } else {
                        pairs.peek().is_some() && pairs.all(|(origin, other)| origin.is_apart_from(other))
                    }
            }
        }
    }
}

/// Reads the memory operands of one pair of functions.
pub struct RegionReader<'a> {
    ir: &'a Ir<'a>,
    pointers: Pointers<'a>,
    known: HashMap<&'a str, Promise>,
}

impl<'a> RegionReader<'a> {
    pub fn new(ir: &'a Ir<'a>, function: &Function) -> Self {
        Self { ir, pointers: Pointers::new(ir, &function.name), known: HashMap::new() }
    }

    pub fn region(&mut self, regions: &mut Regions, function: &'a Function, inst: Inst) -> Region {
        if function.is_invariant_load(inst) {
            return Region::INVARIANT;
        }
        let texts = function.memory(inst).iter().map(|access| function.payload_text(access.payload));
        let promises: Vec<Promise> = texts.map(|text| self.promise(text)).collect();
        if promises.is_empty() { Region::ANYWHERE } else { regions.promises.intern(promises) }
    }

    fn promise(&mut self, text: &'a str) -> Promise {
        let Self { ir, pointers, known } = self;
        let read = || {
            let place = [" from ", " into ", " on "]
                .iter()
                .find_map(|word| text.split_once(word))
                .map_or("", |(_, it)| it);
            let origins = match place.as_bytes() {
                [b'@' | b'`', ..] => names(place, '@').next().map(|name| pointers.origins(name)),
                _ if place.starts_with("stack") => return Promise::Outgoing,
                _ => place.strip_prefix("%ir.").map(|rest| pointers.local_origins(rest)),
            };
            Promise::Value(origins.unwrap_or_default(), Tags::of(ir, text))
        };
        known.entry(text).or_insert_with(read).clone()
    }
}
