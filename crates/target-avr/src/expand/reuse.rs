//! A pseudo that equals an earlier one gets a copy of its expansion, unless that depended on its place.

use std::ops::Range;

use mi_core::ir::{Function, Inst, InstFlags, Position};

/// For each family of pseudos, the ids of the instructions that its first member became.
#[derive(Default)]
pub(super) struct Reuse(Vec<Option<Range<u32>>>);

impl Reuse {
    /// Notes that `pseudo` became the instructions from the id `first` on.
    pub fn remember(&mut self, function: &Function, pseudo: Inst, first: usize) {
        if let Some(family) = function.family(pseudo).map(|family| family.index()) {
            self.0.resize(self.0.len().max(family + 1), None);
            self.0[family] = Some(first as u32..function.inst_limit() as u32);
        }
    }

    /// Replaces `pseudo` if its expansion is known, and says whether it was.
    pub fn replace(&self, function: &mut Function, pseudo: Inst) -> bool {
        let info = *function.info(pseudo);
        let known = function.family(pseudo).and_then(|family| self.0.get(family.index())?.clone());
        let Some(expansion) = known.filter(|_| !info.flags.intersects(InstFlags::BUNDLED)) else {
            return false;
        };
        for original in expansion.map(Inst::from_u32) {
            function.insert_copy(Position::Before(pseudo), original, info.source_offset);
        }
        function.remove_inst(pseudo);
        true
    }
}
