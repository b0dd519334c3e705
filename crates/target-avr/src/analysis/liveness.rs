//! Which bytes and flags are still needed, by what instructions do and whatever their operands claim.

use mi_core::ir::{Block, Function, Inst};

use super::{Abi, Effects, is_skip};
use crate::semantics::Places;

/// What a block needs on entry, and what it overwrites.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub needs: Places,
    pub overwrites: Places,
}

impl Summary {
    /// Puts an instruction in front.
    pub fn prepend(&mut self, reads: Places, writes: Places) {
        self.needs = self.needs & !writes | reads;
        self.overwrites |= writes;
    }
}

/// The live places on entry to each block, by block id, if each block is as `summarize` says.
pub(super) fn solve(function: &Function, mut summarize: impl FnMut(Block) -> Summary) -> Vec<Places> {
    let mut summaries = vec![Summary::default(); function.block_limit()];
    let mut live_in = vec![Places::NONE; function.block_limit()];
    let mut pending: Vec<Block> = function.blocks().collect();
    for &block in &pending {
        summaries[index(block)] = summarize(block);
    }
    while let Some(block) = pending.pop() {
        let Summary { needs, overwrites } = summaries[index(block)];
        let live = live_out(function, &live_in, block) & !overwrites | needs;
        if std::mem::replace(&mut live_in[index(block)], live) != live {
            pending.extend(function.predecessors(block));
        }
    }
    live_in
}

pub(super) fn index(block: Block) -> usize {
    block.as_u32() as usize
}

pub(super) fn live_out(function: &Function, live_in: &[Places], block: Block) -> Places {
    function.successors(block).fold(Places::NONE, |live, successor| live | live_in[index(successor)])
}

/// The live places at the borders of blocks. Edits that make nothing newly live leave it safe to use.
///
/// Callee-saved registers are live wherever the function has not saved them, and so is every register and
/// flag of an interrupt handler: a place that is not live is free to use.
pub struct Liveness {
    pub abi: Abi,
    live_in: Vec<Places>,
}

impl Liveness {
    pub fn new(function: &Function) -> Self {
        let abi = Abi::of(function);
        let live_in = solve(function, |block| {
            let mut summary = Summary { needs: Places::ALWAYS_LIVE, overwrites: Places::NONE };
            for inst in function.code(block).rev() {
                let Effects { reads, writes, .. } = certain_effects(function, &abi, inst);
                summary.prepend(reads | Places::ALWAYS_LIVE, writes);
            }
            summary
        });
        Self { abi, live_in }
    }

    /// What is live on entry to `block`. For a block that is newer than the analysis: everything.
    pub fn live_in(&self, block: Block) -> Places {
        self.live_in.get(index(block)).copied().unwrap_or(!Places::NONE)
    }

    /// What is live at the end of `block`, by its present successors.
    pub fn live_out(&self, function: &Function, block: Block) -> Places {
        function.successors(block).fold(Places::ALWAYS_LIVE, |live, successor| live | self.live_in(successor))
    }

    /// What is live in front of `inst` if `after` is live behind it.
    pub fn step_back(&self, function: &Function, inst: Inst, after: Places) -> Places {
        certain_effects(function, &self.abi, inst).live_before(after)
    }

    /// The code of `block` from its end, each instruction with what is live behind it.
    pub fn backwards(&self, function: &Function, block: Block) -> impl Iterator<Item = (Inst, Places)> {
        function.code(block).rev().scan(self.live_out(function, block), move |live, inst| {
            Some((inst, std::mem::replace(live, self.step_back(function, inst, *live))))
        })
    }
}

/// An instruction that may be skipped overwrites nothing for certain.
fn certain_effects(function: &Function, abi: &Abi, inst: Inst) -> Effects {
    let effects = Effects::of(function, abi, inst);
    let is_code = |&inst: &Inst| !function.opcode(inst).is_shared() || function.is_inline_asm(inst);
    let previous = function
        .insts_before(inst)
        .find(is_code)
        .or_else(|| function.insts(function.previous_block(function.block_of(inst))?).rev().find(is_code));
    if previous.is_some_and(|previous| is_skip(function, previous)) {
        Effects { writes: Places::NONE, ..effects }
    } else {
        effects
    }
}
