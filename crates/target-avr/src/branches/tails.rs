//! Cross-jumping: blocks with one exit keep one copy of the instructions that they all end with.
//!
//! No block gains a jump, so every shared instruction is a gain. Independent instructions may change places.

use hashbrown::HashMap;
use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Address, Block, Function, Inst, InstFlags, MemFlags, Operand, Position, RegFlags};
use mi_core::pass::Context;
use smallvec::SmallVec;

use super::code::{commute, essence, forget_debug_value, in_loops, index};
use super::graph::{Exit, Graph, target};
use super::timing::Timing;
use crate::analysis::{Abi, Effects, Goal, size};

/// How many instructions at the end or the start of a block are searched for a common one.
const WINDOW: usize = 6;

/// What two instructions must agree in for one to stand for both.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Likeness(Opcode, SmallVec<[Operand; 4]>, Option<MemFlags>);

impl Likeness {
    pub fn of(function: &Function, timing: &Timing, inst: Inst) -> Option<Self> {
        let (info, operands) = (function.info(inst), function.operands(inst));
        let is_vague = |operand: &Operand| matches!(operand, Operand::Address(address) if address.flags & Address::UNKNOWN_FLAGS != 0);
        let is_unique = size(function, inst) == 0
            || timing.is_timed(inst)
            || info.attachments.is_some()
            || info.flags.contains(InstFlags::NO_MERGE)
            || operands.iter().any(is_vague);
        // The implicit operands of calls and returns are arguments and results.
        let operands = match function.desc(inst).traits().intersects(Traits::CALL | Traits::BARRIER) {
            true => operands,
            false if target(function, inst).is_some() => &[],
            false => function.explicit_operands(inst),
        };
        let access = function.memory(inst).iter().map(|access| access.flags).reduce(|all, one| all | one);
        (!is_unique)
            .then(|| Self(function.opcode(inst), operands.iter().copied().map(essence).collect(), access))
    }
}

/// The first few of `insts` that could change places with all in front of them, with their likenesses.
pub fn movable(
    function: &Function,
    abi: &Abi,
    timing: &Timing,
    insts: impl Iterator<Item = Inst>,
) -> SmallVec<[(Likeness, Inst); 2]> {
    let mut passed: SmallVec<[Effects; WINDOW]> = SmallVec::new();
    let free = insts.take(WINDOW).filter_map(|inst| {
        let effects = Effects::of(function, abi, inst);
        let is_free = passed.iter().all(|other| commute(other, &effects));
        passed.push(effects);
        Some((Likeness::of(function, timing, Some(inst).filter(|_| is_free)?)?, inst))
    });
    free.collect()
}

/// Moves the first of `copies` to `position` and removes the others.
pub fn unify(function: &mut Function, copies: &[Inst], position: Position) {
    let kept = copies[0];
    if copies.iter().any(|&copy| function.info(copy).location != function.info(kept).location) {
        function.info_mut(kept).location = None;
    }
    (0..function.operands(kept).len())
        .for_each(|at| function.set_reg_flags(kept, at, RegFlags::UNDEF, false));
    let mut accesses = copies.iter().flat_map(|&copy| function.memory(copy)).copied().collect::<Vec<_>>();
    // Their flags are equal, so a few say enough.
    accesses.truncate(8);
    function.set_memory(kept, &accesses);
    // What is said behind a copy that moves on would come too early.
    for &copy in copies.iter().filter(|_| matches!(position, Position::Start(_))) {
        let behind: SmallVec<[Inst; 4]> = function.insts_after(copy).take(4 * WINDOW).collect();
        behind.into_iter().for_each(|inst| forget_debug_value(function, inst));
    }
    copies[1..].iter().for_each(|&copy| function.remove_inst(copy));
    function.move_inst(kept, position);
}

pub fn run(graph: &mut Graph<'_>, timing: &Timing, context: &mut Context<'_>) {
    let spares_loops = Goal::of(graph.function, context) == Some(Goal::Size);
    let looping = if spares_loops { in_loops(graph.function) } else { Vec::new() };
    let mut merger = Merger { abi: Abi::of(graph.function), graph, timing, looping };
    merger.share_terminators();
    for block in merger.graph.blocks().into_iter().rev() {
        let mut pending = vec![block];
        while let Some(join) = pending.pop() {
            while let Some(shared) = merger.share_tail(join, context) {
                pending.push(shared);
            }
        }
    }
    graph.tidy();
}

struct Merger<'a, 'f> {
    graph: &'a mut Graph<'f>,
    abi: Abi,
    timing: &'a Timing,
    /// By block id: whether it lies in a loop in which no cycle may be spent.
    looping: Vec<bool>,
}

/// The values of equal keys, in the order in which the keys first appear.
fn groups<K: std::hash::Hash + Eq, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<Vec<V>> {
    let (mut numbers, mut groups) = (HashMap::<K, usize>::new(), Vec::<Vec<V>>::new());
    for (key, value) in pairs {
        let number = *numbers.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].push(value);
    }
    groups.retain(|group| group.len() > 1);
    groups
}

impl Merger<'_, '_> {
    fn is_looping(&self, block: Block) -> bool {
        self.looping.get(index(block)).is_some_and(|&looping| looping)
    }

    /// Gives equal returns, and equal tests behind equal instructions, one block that the others go to.
    fn share_terminators(&mut self) {
        let (graph, function) = (&*self.graph, &*self.graph.function);
        let ending = |block: Block| {
            let (exit, mut code) = (graph.exit(block), function.code(block).rev());
            let last = code.next().filter(|_| !self.is_looping(block))?;
            let likeness = |inst| Likeness::of(function, self.timing, inst);
            let lead = match exit {
                Exit::Leave if function.edges(block).is_empty() => None,
                Exit::Branch { .. } => Some(likeness(code.next()?)?),
                _ => return None,
            };
            Some(((exit, likeness(last)?, lead), last))
        };
        for mut copies in groups(function.blocks().filter_map(ending)) {
            let function = &*self.graph.function;
            let falls_through = |&inst: &Inst| {
                let block = function.block_of(inst);
                function.successors(block).any(|to| function.next_block(block) == Some(to))
            };
            let keeper = copies.iter().position(falls_through).unwrap_or(copies.len() - 1);
            copies.swap(0, keeper);
            let blocks: Vec<Block> = copies.iter().map(|&inst| function.block_of(inst)).collect();
            let shared = self.graph.add_block(blocks[0], Exit::Leave);
            self.graph.move_exit(blocks[0], shared);
            unify(self.graph.function, &copies, Position::Start(shared));
            blocks.into_iter().for_each(|block| self.graph.set_exit(block, Exit::Goto(shared)));
        }
    }

    /// Moves the instruction that most predecessors of `join` can end with to a new block in front of it.
    fn share_tail(&mut self, join: Block, context: &mut Context<'_>) -> Option<Block> {
        let (graph, function) = (&*self.graph, &*self.graph.function);
        let sources = function.predecessors(join).iter().copied();
        let sources = sources.filter(|&from| graph.exit(from) == Exit::Goto(join) && from != join);
        sources.clone().nth(1)?;
        let ends =
            sources.flat_map(|from| movable(function, &self.abi, self.timing, function.code(from).rev()));
        let falls_through = |&inst: &Inst| function.next_block(function.block_of(inst)) == Some(join);
        // Unless one of them falls through, all but one take a second jump.
        let is_affordable = |copies: &Vec<Inst>| {
            copies.iter().any(falls_through)
                || !copies.iter().any(|&inst| self.is_looping(function.block_of(inst)))
        };
        let distinct = groups(ends).into_iter().map(|mut copies| {
            copies.dedup_by_key(|inst| function.block_of(*inst));
            copies
        });
        let copies =
            distinct.filter(|copies| copies.len() > 1 && is_affordable(copies)).rev().max_by_key(Vec::len)?;

        let keeper = copies.iter().copied().find(falls_through).unwrap_or(copies[0]);
        let blocks: Vec<Block> = copies.iter().map(|&inst| function.block_of(inst)).collect();
        let keeper = function.block_of(keeper);
        let shared = self.graph.add_block(keeper, Exit::Goto(join));
        context.add("instructions shared", copies.len() as u64 - 1);
        unify(self.graph.function, &copies, Position::Start(shared));
        for block in blocks {
            self.graph.redirect(block, join, shared);
            // An emptied block hands its predecessors on, so that their ends can be shared too.
            if self.graph.function.code(block).next().is_none() && !self.graph.is_pinned(block) {
                for from in self.graph.function.predecessors(block).to_vec() {
                    self.graph.redirect(from, block, shared);
                }
            }
        }
        Some(shared)
    }
}
