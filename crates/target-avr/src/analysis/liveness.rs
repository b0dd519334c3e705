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
        Self::given(function, abi, |inst| Effects::of(function, &abi, inst))
    }

    /// The same, for a caller that knows the `effects` already.
    pub fn given(function: &Function, abi: Abi, effects: impl Fn(Inst) -> Effects) -> Self {
        let live_in = solve(function, |block| {
            let mut summary = Summary { needs: Places::ALWAYS_LIVE, overwrites: Places::NONE };
            let mut may_be_skipped = follows_skip(function, block, None);
            for inst in function.code(block) {
                let Effects { reads, writes, .. } = effects(inst);
                summary.needs |= reads & !summary.overwrites;
                summary.overwrites |= if may_be_skipped { Places::NONE } else { writes };
                if is_code(function, inst) {
                    may_be_skipped = is_skip(function, inst);
                }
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
        live_before(function, inst, Effects::of(function, &self.abi, inst), after)
    }
}

/// What is live in front of `inst`, which has `effects`. If it may be skipped, it overwrites nothing for certain.
pub fn live_before(function: &Function, inst: Inst, effects: Effects, after: Places) -> Places {
    let may_be_skipped = follows_skip(function, function.block_of(inst), function.previous_inst(inst));
    effects.live_before(after) | if may_be_skipped { after } else { Places::NONE }
}

fn is_code(function: &Function, inst: Inst) -> bool {
    !function.opcode(inst).is_shared() || function.is_inline_asm(inst)
}

/// Whether the code of `block` up to `last`, or else the block in front, ends in a skip.
#[inline]
fn follows_skip(function: &Function, block: Block, last: Option<Inst>) -> bool {
    let code_up_to = |last: Option<Inst>| {
        std::iter::successors(last, |&inst| function.previous_inst(inst))
            .find(|&inst| is_code(function, inst))
    };
    let previous =
        code_up_to(last).or_else(|| code_up_to(function.last_inst(function.previous_block(block)?)));
    previous.is_some_and(|previous| is_skip(function, previous))
}
