//! Kill flags of registers whose values have to live longer than they did.
//!
//! They are mended once, at the end, so that many rewrites around one register stay linear.

use std::collections::BTreeSet;

use mi_core::desc::Reg;
use mi_core::ir::Function;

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

    pub fn mend(self, function: &mut Function) {
        for &reg in self.dropped.iter() {
            function.clear_kills(reg);
        }
        function.clear_stale_kills(&self.doubted);
    }
}
