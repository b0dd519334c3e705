//! Removes what is not needed, byte by byte, and notes which flags are read after each step.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::ir::Function;

use super::builder::factor_registers;
use super::flags::{self, ARITHMETIC};
use super::graph::{Addressing, Graph, Op, Step};
use crate::isa::Regs;
use crate::op::*;

/// Returns whether a step was removed.
pub fn remove(graph: &mut Graph, function: &Function) -> bool {
    let mut marks = Marks { is_needed: vec![false; graph.value_count()] };
    let (mut on_entry, mut is_stale) = (vec![Regs::NONE; graph.nodes.len()], true);
    // One walk sees each use before its definition, but for what goes round a loop.
    while std::mem::take(&mut is_stale) {
        for (index, node) in graph.nodes.iter_mut().enumerate().rev() {
            let tested = node.branches.iter().map(|&branch| flags::tested_by(function, branch));
            let mut live: Regs = node.successors.iter().map(|&to| on_entry[to]).chain(tested).collect();
            for step in node.steps.iter_mut().rev() {
                step.live_flags = live;
                if marks.keeps(step, function) {
                    for value in step.read() {
                        marks.is_needed[value.index()] = true;
                    }
                    live = flags::live_before(step, function);
                }
            }
            for phi in &node.phis {
                if marks.is_needed[phi.result.index()] {
                    for (value, &from) in phi.inputs.iter().zip(&node.predecessors) {
                        let was_needed = std::mem::replace(&mut marks.is_needed[value.index()], true);
                        is_stale |= !was_needed && from >= index;
                    }
                }
            }
            is_stale |=
                !on_entry[index].contains(live) && node.predecessors.iter().any(|&from| from >= index);
            on_entry[index] |= live;
        }
    }
    let mut has_removed = false;
    for node in &mut graph.nodes {
        let count = node.steps.len();
        node.phis.retain(|phi| marks.is_needed[phi.result.index()]);
        node.steps.retain_mut(|step| {
            let is_kept = marks.keeps(step, function);
            drop_results(step, &marks.is_needed);
            is_kept
        });
        has_removed |= node.steps.len() < count;
    }
    has_removed
}

struct Marks {
    /// By value.
    is_needed: Vec<bool>,
}

impl Marks {
    #[inline(always)]
    fn keeps(&self, step: &Step, function: &Function) -> bool {
        let has_effect = match step.op {
            Op::Load(Addressing::Frame(..)) if function.memory(step.origin).is_empty() => false,
            Op::Load(_) => function.has_ordered_access(step.origin),
            Op::Entry | Op::Store(_) | Op::Push | Op::Release(_) | Op::WriteStack | Op::Kept => true,
            _ => false,
        };
        has_effect
            || step.written().any(|value| self.is_needed[value.index()])
            || step.live_flags.intersects(flags::written(step, function))
    }
}

/// Takes the form of `step` that does not make what is not needed.
fn drop_results(step: &mut Step, is_needed: &[bool]) {
    let is_dead = |index: usize| !step.outputs[index].values().iter().any(|value| is_needed[value.index()]);
    step.op = match step.op {
        Op::Binary(SUBRdRr) if is_dead(0) => Op::Compare(CPRdRr),
        Op::Binary(SBCRdRr) if is_dead(0) => Op::Compare(CPCRdRr),
        Op::Binary(ANDRdRr | ORRdRr) if is_dead(0) && step.input(0) == step.input(1) => {
            step.inputs.pop();
            Op::Test
        }
        Op::Load(Addressing::Ascending) if is_dead(0) => Op::Load(Addressing::Pointer(0)),
        Op::Load(Addressing::FlashAscending) if is_dead(0) => Op::Load(Addressing::Flash),
        Op::Store(Addressing::Ascending) if is_dead(0) => Op::Store(Addressing::Pointer(0)),
        // The low byte of a product does not depend on signs.
        Op::Multiply(_) if is_dead(1) && !step.live_flags.intersects(ARITHMETIC) => {
            step.op = Op::Multiply(MULRdRr);
            for port in &mut step.inputs {
                port.regs = factor_registers(MULRdRr);
            }
            return;
        }
        _ => return,
    };
    step.outputs.remove(0);
}
