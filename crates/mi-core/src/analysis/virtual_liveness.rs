//! Which virtual registers are live at the edges of blocks, in SSA form or out of it.
//!
//! Each register is followed upwards from its reads, so the time is in proportion to the size of the
//! answer. A PHI reads its input at the end of the matching predecessor. Parts are not told apart.

use cranelift_entity::SecondaryMap;

use crate::desc::Reg;
use crate::ir::{Block, Function};
use crate::op;

/// The virtual registers that are live into and out of each block.
#[derive(Clone, Default)]
pub struct VirtualLiveness {
    live_in: SecondaryMap<Block, Vec<Reg>>,
    live_out: SecondaryMap<Block, Vec<Reg>>,
}

impl VirtualLiveness {
    /// The liveness in `function`. Debug instructions keep nothing alive.
    pub fn new(function: &Function) -> Self {
        let mut position: Vec<u32> = vec![0; function.inst_limit()];
        for (number, inst) in (0..).zip(function.all_insts()) {
            position[inst.as_u32() as usize] = number;
        }
        let mut liveness = Self::default();
        // The register being followed, with the position of its first write in the block.
        let mut first_def: SecondaryMap<Block, (Reg, u32)> = SecondaryMap::new();
        let mut leaving: Vec<Block> = Vec::new();
        for reg in function.vregs() {
            for def in function.defs(reg) {
                let (block, at) = (function.block_of(def.inst), position[def.inst.as_u32() as usize]);
                if first_def[block].0 != reg || at < first_def[block].1 {
                    first_def[block] = (reg, at);
                }
            }
            for read in
                function.references(reg).filter(|read| read.operand.reads() && !function.is_debug(read.inst))
            {
                let block = function.block_of(read.inst);
                if function.opcode(read.inst) == op::PHI {
                    leaving.extend(
                        function.operands(read.inst).get(read.index + 1).and_then(|from| from.as_block()),
                    );
                } else if (first_def[block].0 != reg
                    || position[read.inst.as_u32() as usize] <= first_def[block].1)
                    && add(&mut liveness.live_in[block], reg)
                {
                    leaving.extend(function.predecessors(block));
                }
            }
            while let Some(block) = leaving.pop() {
                if add(&mut liveness.live_out[block], reg)
                    && first_def[block].0 != reg
                    && add(&mut liveness.live_in[block], reg)
                {
                    leaving.extend(function.predecessors(block));
                }
            }
        }
        liveness
    }

    /// The registers that are live on entry to `block`, in rising order. Its PHIs' results are not.
    pub fn live_in(&self, block: Block) -> &[Reg] {
        &self.live_in[block]
    }

    /// The registers that are live at the end of `block`, in rising order.
    pub fn live_out(&self, block: Block) -> &[Reg] {
        &self.live_out[block]
    }

    /// Whether `reg` is live on entry to `block`.
    pub fn is_live_in(&self, reg: Reg, block: Block) -> bool {
        self.live_in(block).binary_search(&reg).is_ok()
    }

    /// Whether `reg` is live at the end of `block`.
    pub fn is_live_out(&self, reg: Reg, block: Block) -> bool {
        self.live_out(block).binary_search(&reg).is_ok()
    }
}

/// Registers are followed in rising order, so one that is in the list already is its last.
fn add(list: &mut Vec<Reg>, reg: Reg) -> bool {
    let new = list.last() != Some(&reg);
    if new {
        list.push(reg);
    }
    new
}
