//! Jump threading: an edge that decides the test of the block it leads to goes straight to the outcome.
//!
//! The edge takes along a copy of what the block does besides deciding, its residue. LLVM turns many a
//! comparison into a 0 or a 1 and tests that again, often several times; all of that goes away here.

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Block, Function, Inst, Position};
use mi_core::pass::Context;
use mi_core::semantics::{Bits, Transfer};
use smallvec::SmallVec;

use super::code::copy_inst;
use super::graph::{Exit, Graph};
use super::zero::{Zero, clears};
use crate::analysis::{EffectTable, Effects, Goal, Liveness, live_before, size};
use crate::op::*;
use crate::semantics::{KnownBits, Places, flag};

/// Each sweep gets an edge past at least one more test.
const SWEEPS: usize = 6;
/// The most instructions in a block that is bypassed.
const LONGEST_BLOCK: usize = 24;
/// The most instructions that are searched for the value of a register.
const LONGEST_SEARCH: usize = 48;
/// The most bytes that an edge takes along for the sake of speed.
const LARGEST_RESIDUE: u32 = 16;

type Insts = SmallVec<[Inst; 8]>;

pub fn run(graph: &mut Graph<'_>, context: &mut Context<'_>) {
    let (effects, for_speed) =
        (&EffectTable::new(graph.function), Goal::of(graph.function, context) == Some(Goal::Speed));
    let mut pending: Vec<Inst> = graph.function.blocks().filter_map(|block| graph.test(block)).collect();
    let zero = Zero::new(graph.function, &effects.abi);
    let mut threader = Threader { graph, effects, zero, liveness: None, for_speed };
    let mut changed = false;
    for _ in 0..SWEEPS {
        let mut next = Vec::new();
        for test in pending {
            let block = threader.graph.function.block_of(test);
            if threader.graph.test(block) == Some(test) {
                let targets = threader.graph.exit(block).targets();
                if threader.bypass(block, context) {
                    changed = true;
                    next.push(test);
                    next.extend(targets.into_iter().filter_map(|target| next_test(threader.graph, target)));
                }
            }
        }
        if next.is_empty() {
            break;
        }
        threader.graph.tidy();
        pending = next;
    }
    if changed {
        remove_dead_constants(graph, effects);
        graph.tidy();
    }
}

/// The first test that control meets from `block` on, if that is soon.
fn next_test(graph: &Graph<'_>, block: Block) -> Option<Inst> {
    let onward = |&block: &Block| if let Exit::Goto(next) = graph.exit(block) { Some(next) } else { None };
    std::iter::successors(Some(block), onward).take(3).find_map(|block| graph.test(block))
}

/// Removes the loads of 0 and 1, and the compares, that nothing tests any more.
fn remove_dead_constants(graph: &mut Graph<'_>, effects: &EffectTable) {
    let function = &*graph.function;
    let is_dead = |inst: Inst, live: Places| match function.opcode(inst) {
        LDIRdK | MOVRdRr => {
            function.reg_operand(inst, 0).is_some_and(|def| !live.intersects(Places::of(def.reg)))
        }
        CPIRdK | CPRdRr => !live.intersects(Places::FLAGS),
        _ => false,
    };
    let (liveness, mut dead) = (liveness(function, effects), Vec::new());
    for block in function.blocks() {
        let mut live = liveness.live_out(function, block);
        for inst in function.code(block).rev() {
            dead.extend(is_dead(inst, live).then_some(inst));
            live = live_before(function, inst, effects.of(function, inst), live);
        }
    }
    dead.into_iter().for_each(|inst| graph.function.remove_inst(inst));
}

fn liveness(function: &Function, effects: &EffectTable) -> Liveness {
    Liveness::given(function, effects.abi, |inst| effects.of(function, inst))
}

struct Threader<'g, 'f> {
    graph: &'g mut Graph<'f>,
    effects: &'g EffectTable,
    zero: Zero,
    /// Computed when the first edge is decided. Threading makes nothing newly live.
    liveness: Option<Liveness>,
    for_speed: bool,
}

/// An edge whose way through a block is known.
struct Shortcut {
    from: Block,
    to: Block,
    residue: Insts,
}

impl Threader<'_, '_> {
    /// Sends the edges that decide the test of `block` past it, and tells whether there are any.
    fn bypass(&mut self, block: Block, context: &mut Context<'_>) -> bool {
        let Some(test) = self.graph.test(block) else { return false };
        if let Some(outcome) = self.fixed_outcome(block) {
            self.graph.function.remove_inst(test);
            self.graph.set_exit(block, Exit::Goto(outcome));
            context.count("tests decided");
            return true;
        }
        let Some(inputs) = self.inputs(block) else { return false };
        let sources = self.graph.function.predecessors(block).to_vec();
        let mut shortcuts: Vec<Shortcut> =
            sources.iter().filter_map(|&from| self.shortcut(from, block, inputs)).collect();

        let function = &*self.graph.function;
        let bytes =
            |shortcut: &Shortcut| shortcut.residue.iter().map(|&inst| size(function, inst)).sum::<u32>();
        // Each edge also loses the load of its constant.
        let saved =
            function.code(block).map(|inst| size(function, inst)).sum::<u32>() + 2 * sources.len() as u32;
        let pays = shortcuts.len() == sources.len()
            && !self.graph.is_pinned(block)
            && shortcuts.iter().map(bytes).sum::<u32>() <= saved;
        let largest = if self.for_speed { LARGEST_RESIDUE } else { 0 };
        shortcuts.retain(|shortcut| pays || bytes(shortcut) <= largest);

        for Shortcut { from, to, residue } in &shortcuts {
            let mut holder = *from;
            if !residue.is_empty() && self.graph.exit(holder) != Exit::Goto(block) {
                holder = self.graph.add_block(holder, Exit::Goto(block));
                self.graph.redirect(*from, block, holder);
            }
            residue.iter().for_each(|&inst| _ = copy_inst(self.graph.function, inst, Position::End(holder)));
            self.graph.redirect(holder, block, *to);
            context.count("edges threaded");
            context.remark(test, || "an edge that decides this test now bypasses it".to_owned());
        }
        if pays {
            // What it led to may be left with one predecessor, whose constants then count.
            self.graph.function.remove_inst(test);
            self.graph.set_exit(block, Exit::Leave);
        }
        !shortcuts.is_empty()
    }

    /// Where `block` goes, if its own last instructions decide that.
    fn fixed_outcome(&self, block: Block) -> Option<Block> {
        let (function, zero) = (&*self.graph.function, Places::of(self.zero.reg));
        let (mut needed, mut deciding) = (Places::NONE, Insts::new());
        for inst in function.code(block).rev().take(LONGEST_BLOCK) {
            let effects = self.effects.of(function, inst);
            if deciding.is_empty() || effects.writes.intersects(needed) {
                needed = needed & !effects.writes | effects.reads;
                deciding.push(Some(inst).filter(|_| !effects.is_barrier && !effects.loads)?);
                if !needed.intersects(!zero) {
                    let mut known = KnownBits::default();
                    if self.zero.holds_before(function, inst) {
                        known.set(self.zero.reg, Bits::new(8, 0));
                    }
                    let transfer = deciding.iter().rev().fold(None, |_, &inst| known.step(function, inst));
                    return self.outcome(block, transfer?);
                }
            }
        }
        None
    }

    /// Where `block` goes if its test makes `transfer`.
    fn outcome(&self, block: Block, transfer: Transfer<Bits>) -> Option<Block> {
        let Exit::Branch { taken, other } = self.graph.exit(block) else { return None };
        let (Transfer::Branch(condition, _) | Transfer::Skip(condition)) = transfer else { return None };
        Some(if condition.value()? != 0 { taken } else { other })
    }

    /// The places on entry that the test of `block` depends on, if nothing else does and it can be copied.
    fn inputs(&self, block: Block) -> Option<Places> {
        let (function, mut needed) = (&*self.graph.function, Places::NONE);
        for (count, inst) in function.code(block).rev().enumerate() {
            let effects = self.effects.of(function, inst);
            let decides = count == 0 || effects.writes.intersects(needed);
            if count == LONGEST_BLOCK
                || effects.is_barrier
                || decides && effects.loads
                || size(function, inst) == 0
            {
                return None;
            }
            if decides {
                needed = needed & !effects.writes | effects.reads;
            }
        }
        Some(needed)
    }

    fn shortcut(&mut self, from: Block, block: Block, inputs: Places) -> Option<Shortcut> {
        if from == block || self.graph.exit(from) == Exit::Leave {
            return None;
        }
        let mut known = self.known_on_edge(from, block, inputs)?;
        let function = &*self.graph.function;
        // What each instruction does, and the registers that it leaves with the value that they had.
        let mut steps: SmallVec<[(Inst, Effects, Places); 8]> = SmallVec::new();
        let mut outcome = None;
        for inst in function.code(block) {
            let (before, effects) = (known, self.effects.of(function, inst));
            outcome = known.step(function, inst);
            let is_kept = |&reg: &Reg| before.get(reg).value().is_some() && before.get(reg) == known.get(reg);
            let kept = effects.writes.registers().filter(is_kept).map(Places::of);
            steps.push((inst, effects, kept.fold(Places::NONE, |all, one| all | one)));
        }
        let to = self.outcome(block, outcome?).filter(|&to| to != block)?;

        let liveness = self.liveness.get_or_insert_with(|| liveness(function, self.effects));
        let mut live = liveness.live_in(to) | Places::of(self.zero.reg);
        let mut residue = Insts::new();
        for (inst, effects, kept) in steps.into_iter().rev().skip(1) {
            if effects.stores || (effects.writes & !kept).intersects(live) {
                live = effects.live_before(live);
                residue.insert(0, inst);
            }
        }
        Some(Shortcut { from, to, residue })
    }

    /// What is known of `inputs` on the edge from `from` to `block`, if that is anything of interest.
    fn known_on_edge(&self, from: Block, block: Block, inputs: Places) -> Option<KnownBits> {
        let (mut known, mut is_useful) = (KnownBits::default(), false);
        for reg in inputs.registers() {
            if let Some(value) = self.constant(from, reg) {
                known.set(reg, Bits::new(8, value.into()));
                is_useful |= reg != self.zero.reg;
            }
        }
        if let (Exit::Branch { taken, other }, Some(test)) = (self.graph.exit(from), self.graph.test(from))
            && taken != other
            && let Some((flag, if_set)) = tested_flag(self.graph.function.opcode(test))
        {
            known.set_flag(flag, Bits::new(1, (if_set == (taken == block)).into()));
            is_useful |= inputs.intersects(Places::flag(flag));
        }
        is_useful.then_some(known)
    }

    /// The value of `reg` at the end of `block`, if the code on the only way there loads a constant.
    fn constant(&self, mut block: Block, mut reg: Reg) -> Option<u8> {
        let (function, mut budget) = (&*self.graph.function, LONGEST_SEARCH);
        loop {
            for inst in function.code(block).rev() {
                budget = budget.checked_sub(1)?;
                if !self.effects.of(function, inst).writes.intersects(Places::of(reg)) {
                    continue;
                }
                let source = function.operands(inst).get(1);
                match function.opcode(inst) {
                    LDIRdK => return source?.as_imm().map(|value| value as u8),
                    MOVRdRr => reg = source?.as_reg()?.reg,
                    _ => return clears(function, inst).then_some(0),
                }
            }
            if reg == self.zero.reg && self.zero.holds_on_entry(block) {
                return Some(0);
            }
            budget = budget.checked_sub(1)?;
            block = self.graph.only_predecessor(block)?;
        }
    }
}

/// The flag that a branch tests, and whether it is taken if that is set.
fn tested_flag(branch: Opcode) -> Option<(u32, bool)> {
    Some(match branch {
        BREQk | BRNEk => (flag::Z, branch == BREQk),
        BRLOk | BRSHk => (flag::C, branch == BRLOk),
        BRLTk | BRGEk => (flag::S, branch == BRLTk),
        BRMIk | BRPLk => (flag::N, branch == BRMIk),
        _ => return None,
    })
}
