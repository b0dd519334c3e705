//! Kill flags of registers whose values have to live longer than they did.
//!
//! They are mended once, at the end, so that many rewrites around one register stay linear.

use std::collections::BTreeSet;

use mi_core::analysis::VirtualLiveness;
use mi_core::desc::Reg;
use mi_core::ir::{Function, RegFlags};

#[derive(Default)]
pub(super) struct Kills {
    dropped: BTreeSet<Reg>,
    doubted: BTreeSet<Reg>,
}

impl Kills {
    /// No read of `reg` keeps its kill flag. This is for the rewrites in which LLVM does the same.
    pub fn drop_all(&mut self, reg: Reg) {
        self.dropped.insert(reg);
    }

    /// Only the reads of `reg` that are still its last keep their kill flags.
    pub fn drop_stale(&mut self, reg: Reg) {
        self.doubted.insert(reg);
    }

    /// `new` has taken over the reads of `old`.
    pub fn rename(&mut self, old: Reg, new: Reg) {
        for set in [&mut self.dropped, &mut self.doubted] {
            if set.remove(&old) {
                set.insert(new);
            }
        }
    }

    pub fn mend(mut self, function: &mut Function) {
        self.dropped.iter().for_each(|&reg| function.clear_kills(reg));
        self.doubted.retain(|&reg| function.uses(reg).any(|read| read.operand.is_kill()));
        if self.doubted.is_empty() {
            return;
        }
        let liveness = VirtualLiveness::new(function);
        let mut stale = Vec::new();
        for block in function.blocks() {
            let mut read_later = BTreeSet::new();
            for inst in function.code(block).rev() {
                let reads = function
                    .reg_operands(inst)
                    .filter(|(_, operand)| operand.is_use() && self.doubted.contains(&operand.reg));
                let lives_on = |reg: Reg| read_later.contains(&reg) || liveness.is_live_out(reg, block);
                stale.extend(
                    reads.clone().filter(|(_, read)| lives_on(read.reg)).map(|(index, _)| (inst, index)),
                );
                read_later.extend(reads.map(|(_, read)| read.reg));
            }
        }
        for (inst, index) in stale {
            function.set_reg_flags(inst, index, RegFlags::KILL, false);
        }
    }
}
