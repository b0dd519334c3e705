//! Which critical edges are worth splitting.
//!
//! A copy at the end of a block with several successors runs on all paths. If the input also lives on
//! along another path, it interferes with the carrier and the copy cannot be coalesced.

use cranelift_entity::SecondaryMap;
use mi_core::EdgeSplitter;
use mi_core::analysis::{Dominators, Loops, VirtualLiveness};
use mi_core::desc::Reg;
use mi_core::ir::{Block, BlockFlags, Function, Inst, RegOperand};
use mi_core::pass::Context;

use super::readers::Readers;
use super::{LoopsRequested, NO_LIVE_OUT_EARLY_EXIT, SPLIT_ALL_EDGES};

struct Policy<'l> {
    live: &'l VirtualLiveness,
    splits_all: bool,
    considers_dying: bool,
    /// Found on the first question. Without `machine-loops` there are none.
    loops: Option<Loops>,
}

impl Policy<'_> {
    fn wants_split(
        &mut self,
        function: &Function,
        from: Block,
        join: Block,
        reg: Reg,
        lives_on: bool,
    ) -> bool {
        if !lives_on && !self.considers_dying {
            return false;
        }
        if self.splits_all {
            return true;
        }
        let loops = self.loops.get_or_insert_with(|| Loops::new(function, &Dominators::new(function)));
        // A block on a back edge would sit out of line in the loop.
        let is_back_edge = from == join || loops.of(from).is_some_and(|inner| loops.header(inner) == join);
        let leaves_loop = loops.of(from).is_some_and(|inner| !loops.contains(inner, join));
        let ends_interference = lives_on && !self.live.is_live_in(reg, join);
        !is_back_edge && (ends_interference || leaves_loop)
    }
}

/// Splits the edges into `joins` on which a copy would otherwise survive, or run inside a loop.
pub fn split_critical(
    function: &mut Function,
    context: &mut Context<'_>,
    joins: &[Block],
    live: &VirtualLiveness,
    readers: &mut Readers,
) {
    let mut policy = Policy {
        live,
        splits_all: context.is_on(&SPLIT_ALL_EDGES),
        considers_dying: context.is_on(&NO_LIVE_OUT_EARLY_EXIT),
        loops: context.take::<LoopsRequested>().is_none().then(Loops::default),
    };
    // For each predecessor: the join that its last split edge led to, and the new block on that edge.
    let mut detours: SecondaryMap<Block, Option<(Block, Block)>> =
        SecondaryMap::with_capacity(function.block_limit());
    let mut inputs: Vec<(Inst, usize, RegOperand, Block)> = Vec::new();
    let mut splitter = EdgeSplitter::default();
    for &join in joins {
        if function.block(join).flags.intersects(BlockFlags::LANDING_PAD | BlockFlags::ASM_GOTO_TARGET) {
            continue;
        }
        inputs.clear();
        let mut split: Vec<(Block, Block)> = Vec::new();
        for phi in function.phis(join) {
            let critical = function.phi_inputs(phi).filter(|&(_, _, from)| function.edges(from).len() > 1);
            inputs.extend(critical.map(|(index, input, from)| (phi, index, input, from)));
        }
        for &(phi, _, input, from) in &inputs {
            if detours[from].is_some_and(|(to, _)| to == join)
                || !policy.wants_split(function, from, join, input.reg, readers.lives_on(from, input.reg))
            {
                continue;
            }
            let number = function.block(from).number;
            if let Some(middle) = splitter.branch_through_new_block(function, from, join) {
                detours[from] = Some((join, middle));
                split.push((from, middle));
                context.count("critical edges split");
                context.remark(phi, || format!("split the edge from bb.{number}"));
            } else {
                context.missed(phi, || {
                    format!("the branch of bb.{number} cannot be redirected to split its edge")
                });
            }
        }
        if split.is_empty() {
            continue;
        }
        splitter.connect(function, &split, join);
        for &(phi, index, input, from) in &inputs {
            if let Some((_, middle)) = detours[from].filter(|&(to, _)| to == join) {
                function.set_operand(phi, index + 1, middle);
                readers.reroute(input, from, middle, live.is_live_in(input.reg, join));
            }
        }
        for &(_, middle) in &split {
            readers.settle(middle);
        }
    }
}
