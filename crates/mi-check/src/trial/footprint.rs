//! The memory that a run has used, and whether a real program could have made it.

use hashbrown::HashMap;
use mi_core::ir::Inst;
use smallvec::SmallVec;

use crate::program::Touch;
use crate::regions::{Region, Regions};

/// What the first side has done to one byte.
#[derive(Default)]
struct Use {
    is_stored: bool,
    is_invariant: bool,
    /// The regions of its accesses since the last call, and whether each was a store.
    recent: SmallVec<[(Region, bool); 2]>,
    calls: u32,
}

#[derive(Default)]
pub struct Footprint {
    first: HashMap<u128, Use>,
    /// The bytes that the second side has used ahead of the first, with the access.
    early: Vec<(u128, Touch)>,
    calls: u32,
}

impl Footprint {
    pub fn clear(&mut self) {
        self.first.clear();
        self.early.clear();
    }

    pub fn note_call(&mut self) {
        self.calls += 1;
    }

    /// Notes a byte of the first side. Gives `false` if a promise may have been broken.
    pub fn note_first(&mut self, regions: &Regions, address: u128, touch: Touch) -> bool {
        let known = self.first.entry(address).or_default();
        if std::mem::replace(&mut known.calls, self.calls) != self.calls {
            known.recent.clear();
        }
        let is_invariant = touch.region == Region::INVARIANT;
        let is_mixed = known.is_invariant != is_invariant && (known.is_invariant || known.is_stored);
        known.is_stored |= touch.is_store;
        known.is_invariant |= is_invariant;
        if !known.recent.contains(&(touch.region, touch.is_store)) {
            known.recent.push((touch.region, touch.is_store));
        }
        let clashes = |&(region, is_store): &(Region, bool)| {
            (is_store || touch.is_store) && regions.may_be_apart(region, touch.region)
        };
        !is_mixed && !known.recent.iter().any(clashes)
    }

    /// The bytes that the first side has used since the last call.
    pub fn recent(&self) -> impl Iterator<Item = u128> {
        self.first.iter().filter(|(_, known)| known.calls == self.calls).map(|(&address, _)| address)
    }

    pub fn note_second(&mut self, address: u128, touch: Touch) {
        if !self.allows(address, touch) {
            self.early.push((address, touch));
        }
    }

    pub fn is_invariant(&self, address: u128) -> bool {
        self.first.get(&address).is_some_and(|known| known.is_invariant)
    }

    fn allows(&self, address: u128, touch: Touch) -> bool {
        touch.is_safe && !touch.is_store
            || self.first.get(&address).is_some_and(|known| known.is_stored || !touch.is_store)
    }

    /// A byte that only the second side has loaded or stored, the instruction, and whether that is a store.
    pub fn first_excess(&self) -> Option<(u128, Inst, bool)> {
        let excess = self.early.iter().find(|&&(address, touch)| !self.allows(address, touch));
        excess.map(|&(address, touch)| (address, touch.inst, touch.is_store))
    }
}
