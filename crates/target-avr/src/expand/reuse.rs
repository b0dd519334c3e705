//! A pseudo that equals an earlier one gets a copy of its expansion, unless that depended on its place.

use std::ops::Range;

use mi_core::ir::{Family, Function, Inst};

/// The instructions that a pseudo became.
#[derive(Clone)]
struct Expansion {
    /// The ids of all but the last.
    others: Range<u32>,
    /// It has the id of the pseudo.
    last: Inst,
}

/// By [`slot`], the last member of each family that was expanded afresh.
pub(super) struct Reuse(Vec<Option<Expansion>>);

/// The first slot stays empty. It saves a branch on whether there is a family, which is hard to guess.
fn slot(family: Option<Family>) -> usize {
    family.map_or(0, |family| family.index() + 1)
}

impl Reuse {
    pub fn new(function: &Function) -> Self {
        Self(vec![None; function.family_limit() + 1])
    }

    /// Notes that a pseudo of `family` became the instructions from the id `first` on, and then `last`.
    pub fn remember(&mut self, function: &Function, family: Family, first: usize, last: Inst) {
        if !function.is_removed(last) {
            self.0[slot(Some(family))] =
                Some(Expansion { others: first as u32..function.inst_limit() as u32, last });
        }
    }

    /// Replaces `pseudo` if the expansion of its `family` is known, and says whether it was.
    #[inline]
    pub fn replace(&self, function: &mut Function, pseudo: Inst, family: Option<Family>) -> bool {
        let Some(known) = &self.0[slot(family)] else { return false };
        function.expand_to_copies(pseudo, known.others.clone().map(Inst::from_u32), known.last);
        true
    }
}
