//! A pseudo that equals an earlier one gets a copy of its expansion, unless that depended on its place.

use std::ops::Range;

use mi_core::ir::{Family, Function, Inst, InstFlags, Position};

/// What equal pseudos have in common.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Likeness {
    family: Family,
    has_memory: bool,
    /// This decides the order of the bytes.
    is_volatile: bool,
}

impl Likeness {
    /// That of `pseudo`, if another can have the same.
    #[inline]
    pub fn of(function: &Function, pseudo: Inst) -> Option<Self> {
        let family = function
            .family(pseudo)
            .filter(|_| !function.info(pseudo).flags.intersects(InstFlags::BUNDLED))?;
        let has_memory = !function.memory(pseudo).is_empty();
        Some(Self { family, has_memory, is_volatile: function.has_volatile_access(pseudo) })
    }
}

/// The instructions that a pseudo became.
#[derive(Clone)]
struct Expansion {
    likeness: Likeness,
    /// The ids of all but the last.
    others: Range<u32>,
    /// It has the id of the pseudo.
    last: Inst,
}

/// For each family of pseudos, the last member that was expanded afresh.
#[derive(Default)]
pub(super) struct Reuse(Vec<Option<Expansion>>);

impl Reuse {
    /// Notes that a pseudo became the instructions from the id `first` on, and then `last`.
    pub fn remember(&mut self, function: &Function, likeness: Likeness, first: usize, last: Inst) {
        if !function.is_removed(last) {
            let family = likeness.family.index();
            self.0.resize(self.0.len().max(family + 1), None);
            self.0[family] =
                Some(Expansion { likeness, others: first as u32..function.inst_limit() as u32, last });
        }
    }

    /// Replaces `pseudo` if its expansion is known, and says whether it was.
    #[inline]
    pub fn replace(&self, function: &mut Function, pseudo: Inst, likeness: Likeness) -> bool {
        let known = self.0.get(likeness.family.index()).and_then(Option::as_ref);
        let Some(known) = known.filter(|known| known.likeness == likeness) else { return false };
        let source_offset = function.info(pseudo).source_offset;
        for original in known.others.clone().map(Inst::from_u32) {
            let copy = function.insert_copy(Position::Before(pseudo), original, source_offset);
            if !function.memory(original).is_empty() {
                function.share_memory(copy, pseudo);
            }
        }
        function.replace_with_copy(pseudo, known.last);
        if function.memory(known.last).is_empty() {
            function.share_memory(pseudo, known.last);
        }
        true
    }
}
