//! Mending kill flags after edits that made values live longer.

use std::collections::BTreeSet;

use super::VirtualLiveness;
use crate::desc::Reg;
use crate::ir::{Block, Function, Inst, RegFlags};

impl Function {
    /// Takes the kill flag off each read of the virtual registers `regs` that is no longer the last.
    ///
    /// It may analyse the whole function, so a pass should gather its registers and call it once.
    pub fn clear_stale_kills(&mut self, regs: &BTreeSet<Reg>) {
        let kills = regs.iter().flat_map(|&reg| self.uses(reg)).filter(|read| read.operand.is_kill());
        let blocks: BTreeSet<Block> = kills.map(|kill| self.block_of(kill.inst)).collect();
        if blocks.is_empty() {
            return;
        }
        let liveness = VirtualLiveness::new(self);
        let mut stale: Vec<(Inst, usize)> = Vec::new();
        for block in blocks {
            let mut read_later: BTreeSet<Reg> = BTreeSet::new();
            for inst in self.code(block).rev() {
                let named = self.reg_operands(inst).filter(|(_, operand)| regs.contains(&operand.reg));
                let lives_on = |reg: Reg| read_later.contains(&reg) || liveness.is_live_out(reg, block);
                let early = named.clone().filter(|(_, read)| read.is_kill() && lives_on(read.reg));
                stale.extend(early.map(|(index, _)| (inst, index)));
                read_later.extend(named.filter(|(_, read)| read.reads()).map(|(_, read)| read.reg));
            }
        }
        for (inst, index) in stale {
            self.set_reg_flags(inst, index, RegFlags::KILL, false);
        }
    }
}
