//! The edits that all rewrites share, and the one place that mends kill and dead flags after them.

use std::collections::BTreeSet;

use mi_core::analysis::VirtualLiveness;
use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Inst, RegFlags, Use};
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

    /// Removes `old`, whose result `new` now writes.
    pub fn supersede(&mut self, old: Inst, new: Inst) {
        self.function.redirect_debug_references((old, 0), (new, 0));
        self.function.remove_inst(old);
    }

    /// Removes `inst`, whose result no code reads. Debug instructions lose the value.
    pub fn discard(&mut self, inst: Inst) {
        if let Some(result) = super::result(self.function, inst) {
            for Use { inst, index, .. } in self.function.debug_uses(result).collect::<Vec<_>>() {
                self.function.set_reg(inst, index, Reg::NONE);
            }
        }
        self.function.remove_inst(inst);
    }

    /// Counts a rewrite, and remarks on it.
    pub fn report(&mut self, inst: Inst, counted: &'static str, remark: &str) {
        self.context.count(counted);
        self.context.remark(inst, || remark.to_owned());
    }

    /// Takes away the flags that the edits made untrue.
    pub fn finish(self) {
        let Self { function, disturbed, .. } = self;
        let mut blocks_with_kills: BTreeSet<Block> = BTreeSet::new();
        for &reg in &disturbed {
            let kills = function.uses(reg).filter(|read| read.operand.is_kill());
            blocks_with_kills.extend(kills.map(|read| function.block_of(read.inst)));
            let def = function.defs(reg).next().filter(|_| function.uses(reg).next().is_some());
            if let Some(Use { inst, index, .. }) = def {
                function.set_reg_flags(inst, index, RegFlags::DEAD, false);
            }
        }
        if !blocks_with_kills.is_empty() {
            let liveness = VirtualLiveness::new(function);
            for block in blocks_with_kills {
                clear_early_kills(function, block, &disturbed, &liveness);
            }
        }
    }
}

fn clear_early_kills(
    function: &mut Function,
    block: Block,
    regs: &BTreeSet<Reg>,
    liveness: &VirtualLiveness,
) {
    let mut read_later: BTreeSet<Reg> = BTreeSet::new();
    let mut early: Vec<(Inst, usize)> = Vec::new();
    for inst in function.code(block).rev() {
        let reads = function.reg_operands(inst).filter(|(_, read)| read.reads() && regs.contains(&read.reg));
        for (index, read) in reads.clone() {
            if read.is_kill() && (read_later.contains(&read.reg) || liveness.is_live_out(read.reg, block)) {
                early.push((inst, index));
            }
        }
        read_later.extend(reads.map(|(_, read)| read.reg));
    }
    for (inst, index) in early {
        function.set_reg_flags(inst, index, RegFlags::KILL, false);
    }
}
