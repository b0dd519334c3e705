//! The edits that all rewrites share, and the one place that mends kill and dead flags after them.

use std::collections::BTreeSet;

use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, RegFlags, Use};
use mi_core::pass::Context;

/// A function under the pass.
pub(super) struct Editor<'a, 's> {
    pub function: &'a mut Function,
    pub context: &'a mut Context<'s>,
    /// The registers whose reads have changed.
    disturbed: BTreeSet<Reg>,
}

impl<'a, 's> Editor<'a, 's> {
    pub fn new(function: &'a mut Function, context: &'a mut Context<'s>) -> Self {
        Self { function, context, disturbed: BTreeSet::new() }
    }

    /// Notes that `reg` may now be read later than before. Returns whether that is news.
    pub fn prolong(&mut self, reg: Reg) -> bool {
        reg.is_virtual() && self.disturbed.insert(reg)
    }

    /// Makes an operand read `reg`.
    pub fn set_input(&mut self, inst: Inst, index: usize, reg: Reg) {
        self.function.set_reg(inst, index, reg);
        self.prolong(reg);
    }

    /// Counts a rewrite, and remarks on it.
    pub fn report(&mut self, inst: Inst, counted: &'static str, remark: &str) {
        self.context.count(counted);
        self.context.remark(inst, || remark.to_owned());
    }

    /// Takes away the flags that the edits made untrue.
    pub fn finish(self) {
        let Self { function, disturbed, .. } = self;
        for &reg in &disturbed {
            let def = function.defs(reg).next().filter(|_| function.uses(reg).next().is_some());
            if let Some(Use { inst, index, .. }) = def {
                function.set_reg_flags(inst, index, RegFlags::DEAD, false);
            }
        }
        function.clear_stale_kills(&disturbed);
    }
}
