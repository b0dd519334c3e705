//! A pseudo that equals an earlier one gets a copy of its expansion, unless that depended on its place.

use std::ops::Range;

use mi_core::ir::{Function, Inst, InstFlags, Position};

/// A pseudo, with the ids of the instructions that it became.
#[derive(Clone)]
struct Expansion {
    pseudo: Inst,
    insts: Range<u32>,
}

/// For each family of pseudos, the last member that was expanded afresh.
#[derive(Default)]
pub(super) struct Reuse(Vec<Option<Expansion>>);

impl Reuse {
    /// Notes that `pseudo` became the instructions from the id `first` on.
    pub fn remember(&mut self, function: &Function, pseudo: Inst, first: usize) {
        if let Some(family) = function.family(pseudo).map(|family| family.index()) {
            self.0.resize(self.0.len().max(family + 1), None);
            self.0[family] = Some(Expansion { pseudo, insts: first as u32..function.inst_limit() as u32 });
        }
    }

    /// Replaces `pseudo` if its expansion is known, and says whether it was.
    pub fn replace(&self, function: &mut Function, pseudo: Inst) -> bool {
        let info = *function.info(pseudo);
        let Some(known) = function.family(pseudo).and_then(|family| self.0.get(family.index())?.as_ref())
        else {
            return false;
        };
        // Whether an access is volatile decides the order of its bytes.
        let kinds = |inst: Inst| function.memory(inst).iter().map(|access| access.flags);
        if info.flags.intersects(InstFlags::BUNDLED) || !kinds(pseudo).eq(kinds(known.pseudo)) {
            return false;
        }
        let mut originals = known.insts.clone().map(Inst::from_u32);
        let Some(last) = originals.next_back() else {
            function.remove_inst(pseudo);
            return true;
        };
        for original in originals {
            let copy = function.insert_copy(Position::Before(pseudo), original, info.source_offset);
            if !function.memory(original).is_empty() {
                function.share_memory(copy, pseudo);
            }
        }
        function.replace_with_copy(pseudo, last);
        if function.memory(last).is_empty() {
            function.share_memory(pseudo, last);
        }
        true
    }
}
