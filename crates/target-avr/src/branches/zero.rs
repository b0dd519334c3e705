//! Where the zero register is zero. A multiplication overwrites it, and an interrupt finds anything in it.

use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Inst};

use super::code::index;
use crate::analysis::Abi;
use crate::op;
use crate::semantics::Places;

pub struct Zero {
    pub reg: Reg,
    /// By block id: whether the register may hold something else on entry.
    spoilt: Vec<bool>,
}

impl Zero {
    pub fn new(function: &Function, abi: &Abi) -> Self {
        let mut zero = Self { reg: abi.zero, spoilt: vec![false; function.block_limit()] };
        let mut endings: Vec<Option<bool>> = vec![None; function.block_limit()];
        let mut pending: Vec<Block> = function.entry().filter(|_| abi.is_handler).into_iter().collect();
        for block in function.blocks() {
            endings[index(block)] = zero.last_write_clears(function, function.insts(block).rev());
            pending.extend(function.successors(block).filter(|_| endings[index(block)] == Some(false)));
        }
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut zero.spoilt[index(block)], true) && endings[index(block)].is_none() {
                pending.extend(function.successors(block));
            }
        }
        zero
    }

    /// Whether the register is zero in front of `inst`.
    pub fn holds_before(&self, function: &Function, inst: Inst) -> bool {
        self.last_write_clears(function, function.insts_before(inst))
            .unwrap_or_else(|| self.holds_on_entry(function.block_of(inst)))
    }

    /// Whether the register is zero on entry to `block`.
    pub fn holds_on_entry(&self, block: Block) -> bool {
        self.spoilt.get(index(block)).is_some_and(|&spoilt| !spoilt)
    }

    fn last_write_clears(
        &self,
        function: &Function,
        mut backwards: impl Iterator<Item = Inst>,
    ) -> Option<bool> {
        let own = Places::of(self.reg);
        let write = backwards.find(|&inst| {
            function.reg_operands(inst).any(|(_, def)| def.is_def() && Places::of(def.reg).intersects(own))
        })?;
        Some(clears(function, write))
    }
}

/// Whether `inst` is `clr`.
pub fn clears(function: &Function, inst: Inst) -> bool {
    let reg = |index| function.reg_operand(inst, index).map(|operand| operand.reg);
    function.opcode(inst) == op::EORRdRr && reg(1) == reg(2)
}
