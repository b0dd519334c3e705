//! A function whose blocks have exits in place of jumps, so that they can be rewired and reordered freely.
//!
//! While it is open, the function's edges are true, and a block that branches ends in its test. Only the
//! block operand of that test may be stale.

use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Block, BlockFlags, Function, Inst, Position, Probability};
use smallvec::{SmallVec, smallvec};

use super::code::{at_end, index, lone_inst, real};
use crate::analysis::{is_skip, size};
use crate::feature;
use crate::op::*;

/// How control leaves a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exit {
    /// By a return or an indirect jump, or not at all.
    Leave,
    Goto(Block),
    /// To `taken` if the last instruction branches or skips, and otherwise to `other`.
    Branch {
        taken: Block,
        other: Block,
    },
}

impl Exit {
    pub fn targets(self) -> SmallVec<[Block; 2]> {
        match self {
            Self::Leave => SmallVec::new(),
            Self::Goto(target) => smallvec![target],
            Self::Branch { taken, other } => smallvec![taken, other],
        }
    }

    fn map(self, new: impl Fn(Block) -> Block) -> Self {
        match self {
            Self::Leave => self,
            Self::Goto(target) => Self::Goto(new(target)),
            Self::Branch { taken, other } => Self::Branch { taken: new(taken), other: new(other) },
        }
    }
}

/// The test with the opposite outcome. `cpse` has none.
pub fn opposite(test: Opcode) -> Option<Opcode> {
    let pairs = [
        (BREQk, BRNEk),
        (BRLOk, BRSHk),
        (BRLTk, BRGEk),
        (BRMIk, BRPLk),
        (SBRCRrB, SBRSRrB),
        (SBICAb, SBISAb),
    ];
    pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == test).map(|pair| pair.1)
}

/// The block that a direct jump or branch leads to.
pub fn target(function: &Function, inst: Inst) -> Option<Block> {
    let is_direct = matches!(
        function.opcode(inst),
        RJMPk | JMPk | BREQk | BRNEk | BRLOk | BRSHk | BRLTk | BRGEk | BRMIk | BRPLk
    );
    function.operands(inst).first().filter(|_| is_direct)?.as_block()
}

pub fn is_jump(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), RJMPk | JMPk)
}

pub struct Graph<'f> {
    pub function: &'f mut Function,
    exits: Vec<Exit>,
    /// By block id: whether control or an address can get there without an exit that we know.
    pinned: Vec<bool>,
}

impl<'f> Graph<'f> {
    /// Opens and [tidies](Self::tidy) a function, unless it has control flow that exits cannot describe.
    pub fn open(function: &'f mut Function) -> Option<Self> {
        let mut exits = vec![Exit::Leave; function.block_limit()];
        let mut pinned = vec![false; function.block_limit()];
        pinned[index(function.entry().filter(|_| function.jump_tables().len() == 0)?)] = true;
        for block in function.blocks() {
            let (info, exit) = (function.block(block), read_exit(function, block)?);
            exits[index(block)] = exit;
            pinned[index(block)] |= info.flags != BlockFlags::empty()
                || info.address_taken_as.is_some()
                || info.alignment > 2
                || function.insts(block).any(|inst| function.is_position(inst));
            if exit == Exit::Leave {
                function.successors(block).for_each(|target| pinned[index(target)] = true);
            }
        }
        let is_spare = |&inst: &Inst| {
            matches!(function.opcode(inst), KILL | IMPLICIT_DEF)
                || is_jump(function, inst) && target(function, inst).is_some()
        };
        let spare: Vec<Inst> = function.all_insts().filter(is_spare).collect();
        spare.into_iter().for_each(|inst| function.remove_inst(inst));
        let mut graph = Self { function, exits, pinned };
        graph.tidy();
        Some(graph)
    }

    pub fn blocks(&self) -> Vec<Block> {
        self.function.blocks().collect()
    }

    pub fn exit(&self, block: Block) -> Exit {
        self.exits[index(block)]
    }

    pub fn is_pinned(&self, block: Block) -> bool {
        self.pinned[index(block)]
    }

    /// The test of a block that branches.
    pub fn test(&self, block: Block) -> Option<Inst> {
        self.function.code(block).next_back().filter(|_| matches!(self.exit(block), Exit::Branch { .. }))
    }

    /// The block from which alone control comes to `block`.
    pub fn only_predecessor(&self, block: Block) -> Option<Block> {
        match *self.function.predecessors(block) {
            [only] if only != block && !self.is_pinned(block) => Some(only),
            _ => None,
        }
    }

    /// Adds an empty block behind `previous`.
    pub fn add_block(&mut self, previous: Block, exit: Exit) -> Block {
        let block = self.function.insert_block_after(previous);
        self.exits.push(Exit::Leave);
        self.pinned.push(false);
        self.set_exit(block, exit);
        block
    }

    /// Sets the exit, and the edges with it. The test is the caller's to add or remove.
    pub fn set_exit(&mut self, block: Block, exit: Exit) {
        self.function.successors(block).collect::<SmallVec<[Block; 2]>>().into_iter().for_each(|old| {
            self.function.remove_edge(block, old);
        });
        let mut targets = exit.targets();
        targets.dedup();
        let share = Probability(Probability::ALWAYS.0 / targets.len().max(1) as u32);
        targets.into_iter().for_each(|target| self.function.add_edge(block, target, share));
        self.exits[index(block)] = exit;
    }

    /// Gives `to` the exit and the edges of `from`, which is left without.
    pub fn move_exit(&mut self, from: Block, to: Block) {
        self.set_exit(to, Exit::Leave);
        for edge in self.function.edges(from).to_vec() {
            self.function.add_edge(to, edge.to, edge.probability);
        }
        self.exits[index(to)] = self.exit(from);
        self.set_exit(from, Exit::Leave);
    }

    /// Records that the test of `block` has been replaced by one with the opposite outcome.
    pub fn swap_targets(&mut self, block: Block) {
        if let Exit::Branch { taken, other } = &mut self.exits[index(block)] {
            std::mem::swap(taken, other);
        }
    }

    /// Sends control to `new` where `block` sent it to `old`.
    pub fn redirect(&mut self, block: Block, old: Block, new: Block) {
        self.function.redirect_edge(block, old, new);
        self.exits[index(block)] = self.exit(block).map(|target| if target == old { new } else { target });
        self.drop_idle_test(block);
    }

    fn drop_idle_test(&mut self, block: Block) {
        if let Exit::Branch { taken, other } = self.exit(block)
            && taken == other
            && let Some(test) = self.test(block)
            && !matches!(self.function.opcode(test), SBICAb | SBISAb)
        {
            self.function.remove_inst(test);
            self.exits[index(block)] = Exit::Goto(taken);
        }
    }

    /// Bypasses empty blocks, removes unreachable ones, and joins each block with an only successor.
    pub fn tidy(&mut self) {
        let blocks = self.blocks();
        for &block in blocks.iter().rev() {
            self.drop_idle_test(block);
            if let Exit::Goto(target) = self.exit(block)
                && target != block
                && !self.is_pinned(block)
                && self.function.code(block).next().is_none()
            {
                for from in self.function.predecessors(block).to_vec() {
                    self.redirect(from, block, target);
                }
            }
        }
        let mut reached = self.pinned.clone();
        let mut pending: Vec<Block> = blocks.iter().copied().filter(|&block| self.is_pinned(block)).collect();
        while let Some(block) = pending.pop() {
            let targets = self.function.successors(block);
            pending.extend(targets.filter(|&target| !std::mem::replace(&mut reached[index(target)], true)));
        }
        blocks.iter().filter(|&&block| !reached[index(block)]).for_each(|&block| self.remove(block));
        for block in blocks {
            while let Exit::Goto(next) = self.exit(block)
                && self.only_predecessor(next).is_some()
            {
                while let Some(inst) = self.function.first_inst(next) {
                    self.function.move_inst(inst, Position::End(block));
                }
                self.move_exit(next, block);
                self.remove(next);
            }
        }
    }

    fn remove(&mut self, block: Block) {
        self.function.remove_block(block);
        self.exits[index(block)] = Exit::Leave;
    }

    /// Whether a skip at the end of `block` can reach `taken` by skipping all of `other`.
    pub fn skips_over(&self, block: Block, other: Block, taken: Block) -> bool {
        let function = &*self.function;
        // Some of the oldest cores go wrong if an interrupt meets the skip of a two-word instruction.
        let longest = if function.subtarget().has(feature::MOVW) { 4 } else { 2 };
        function.next_block(block) == Some(other)
            && function.next_block(other) == Some(taken)
            && [Exit::Goto(taken), Exit::Leave].contains(&self.exit(other))
            && [other, taken].iter().all(|&block| function.block(block).alignment <= 2)
            && lone_inst(function, other).is_some_and(|inst| (2..=longest).contains(&size(function, inst)))
    }

    /// Writes the jumps that the order of blocks calls for, all in their short forms.
    pub fn close(mut self) -> &'f mut Function {
        for block in self.blocks() {
            match (self.exit(block), self.test(block)) {
                (Exit::Goto(target), _) => self.jump(block, target),
                (Exit::Branch { taken, other }, Some(test)) => self.close_branch(block, test, taken, other),
                _ => {}
            }
        }
        self.function
    }

    fn close_branch(&mut self, block: Block, test: Inst, mut taken: Block, mut other: Block) {
        let (next, skips) = (self.function.next_block(block), is_skip(self.function, test));
        let prefers_opposite = if skips {
            !self.skips_over(block, other, taken)
                && (self.skips_over(block, taken, other) || next == Some(other))
        } else {
            next == Some(taken)
        };
        if let Some(opposite) = opposite(self.function.opcode(test)).filter(|_| prefers_opposite) {
            self.function.set_opcode(test, opposite);
            std::mem::swap(&mut taken, &mut other);
        }
        if !skips {
            self.function.set_operand(test, 0, taken);
            self.jump(block, other);
        } else if !self.skips_over(block, other, taken) {
            let skipped = self.add_block(block, Exit::Goto(other));
            let landing =
                if next == Some(taken) { taken } else { self.add_block(skipped, Exit::Goto(taken)) };
            self.set_exit(block, Exit::Branch { taken: landing, other: skipped });
            at_end(self.function, skipped).located_like(test).build(RJMPk).operand(other).finish();
            if landing != taken {
                self.jump(landing, taken);
            }
        }
    }

    fn jump(&mut self, block: Block, target: Block) {
        if self.function.next_block(block) != Some(target) {
            at_end(self.function, block).build(RJMPk).operand(target).finish();
        }
    }
}

/// The exit of a block whose terminators and edges agree, and whose other instructions name no block.
fn read_exit(function: &Function, block: Block) -> Option<Exit> {
    let mut rest = real(function, block).rev().peekable();
    let jump = rest.next_if(|&inst| is_jump(function, inst) && target(function, inst).is_some());
    let onward = jump.map_or(function.next_block(block), |jump| target(function, jump));
    let exit = match rest.next_if(|&inst| function.desc(inst).traits().contains(Traits::TERMINATOR)) {
        Some(last) if is_skip(function, last) => {
            let other = onward.filter(|_| jump.is_none())?;
            let skipped = lone_inst(function, other).filter(|&inst| size(function, inst) > 0);
            Exit::Branch { taken: function.next_block(other).filter(|_| skipped.is_some())?, other }
        }
        Some(last) => match target(function, last) {
            Some(taken) if !is_jump(function, last) => Exit::Branch { taken, other: onward? },
            None if jump.is_none() && !function.may_fall_through(block) => Exit::Leave,
            _ => return None,
        },
        None if jump.is_none() && function.edges(block).is_empty() => Exit::Leave,
        None => Exit::Goto(onward?),
    };
    let is_plain = |inst: Inst| {
        !function.desc(inst).traits().intersects(Traits::TERMINATOR | Traits::BRANCH)
            && function.operands(inst).iter().all(|operand| operand.as_block().is_none())
    };
    let mut targets = exit.targets();
    targets.dedup();
    let agrees = exit == Exit::Leave
        || function.edges(block).len() == targets.len()
            && targets.iter().all(|&target| function.successors(block).any(|to| to == target));
    (agrees && rest.all(is_plain)).then_some(exit)
}
