//! Removes what is not needed, byte by byte, and notes which flags are read after each step.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::ir::{Function, Inst};

use super::build::factor_registers;
use super::ssa::flag::{ARITHMETIC, CARRY, NEGATIVE, RESULT, SIGN, TRANSFER, ZERO};
use super::ssa::{Flags, Graph, Op, Place, Step};
use crate::device::port;
use crate::op::*;
use crate::reg;

/// Returns whether anything was removed.
pub fn sweep(graph: &mut Graph, function: &Function) -> bool {
    let mut marks = Marks { needed: vec![false; graph.value_count()], grew: true };
    let mut on_entry: Vec<Flags> = vec![0; graph.nodes.len()];
    while std::mem::take(&mut marks.grew) {
        for (index, node) in graph.nodes.iter_mut().enumerate().rev() {
            let branches = node.branches.iter().map(|&branch| tested_flags(function, branch));
            let mut live =
                node.successors.iter().map(|&to| on_entry[to]).chain(branches).fold(0, |all, own| all | own);
            for step in node.steps.iter_mut().rev() {
                step.live_flags = live;
                if marks.keeps(step, function) {
                    step.read().for_each(|value| marks.mark(value.index()));
                    live = live_before(step, function);
                }
            }
            for phi in &node.phis {
                if marks.needed[phi.result.index()] {
                    phi.inputs.iter().for_each(|value| marks.mark(value.index()));
                }
            }
            marks.grew |= live & !on_entry[index] != 0;
            on_entry[index] |= live;
        }
    }
    let mut changed = false;
    for node in &mut graph.nodes {
        let count = node.steps.len();
        node.phis.retain(|phi| marks.needed[phi.result.index()]);
        node.steps.retain(|step| marks.keeps(step, function));
        changed |= node.steps.len() < count;
        node.steps.iter_mut().for_each(|step| drop_results(step, &marks.needed));
    }
    changed
}

struct Marks {
    needed: Vec<bool>,
    grew: bool,
}

impl Marks {
    fn mark(&mut self, value: usize) {
        self.grew |= !std::mem::replace(&mut self.needed[value], true);
    }

    fn keeps(&self, step: &Step, function: &Function) -> bool {
        let has_effect = match step.op {
            Op::Load(Place::Frame(..)) if function.memory(step.origin).is_empty() => false,
            Op::Load(_) => function.has_ordered_access(step.origin),
            Op::Entry | Op::Store(_) | Op::Push | Op::Release(_) | Op::WriteStack | Op::Kept => true,
            _ => false,
        };
        has_effect
            || step.live_flags & written_flags(step, function) != 0
            || step.written().any(|value| self.needed[value.index()])
    }
}

/// Takes the form of `step` that does not make what is not needed.
fn drop_results(step: &mut Step, needed: &[bool]) {
    let is_dead = |index: usize| !step.outputs[index].values().iter().any(|value| needed[value.index()]);
    step.op = match step.op {
        Op::Binary(SUBRdRr) if is_dead(0) => Op::Compare(CPRdRr),
        Op::Binary(SBCRdRr) if is_dead(0) => Op::Compare(CPCRdRr),
        Op::Binary(ANDRdRr | ORRdRr) if is_dead(0) && step.inputs[0].value() == step.inputs[1].value() => {
            step.inputs.pop();
            Op::Test
        }
        Op::Load(Place::Ascending) if is_dead(0) => Op::Load(Place::Pointer(0)),
        Op::Load(Place::FlashAscending) if is_dead(0) => Op::Load(Place::Flash),
        Op::Store(Place::Ascending) if is_dead(0) => Op::Store(Place::Pointer(0)),
        // The low byte of a product does not depend on signs.
        Op::Multiply(_) if is_dead(1) && step.live_flags & ARITHMETIC == 0 => {
            step.inputs.iter_mut().for_each(|port| port.regs = factor_registers(MULRdRr));
            return step.op = Op::Multiply(MULRdRr);
        }
        _ => return,
    };
    step.outputs.remove(0);
}

fn tested_flags(function: &Function, branch: Inst) -> Flags {
    match function.opcode(branch) {
        BREQk | BRNEk => ZERO,
        BRLOk | BRSHk => CARRY,
        BRLTk | BRGEk => SIGN,
        BRMIk | BRPLk => NEGATIVE,
        _ => 0,
    }
}

pub fn written_flags(step: &Step, function: &Function) -> Flags {
    match step.op {
        Op::Unary(SWAPRd) => 0,
        Op::Binary(ANDRdRr | ORRdRr | EORRdRr) | Op::Unary(INCRd | DECRd) | Op::Test => RESULT,
        Op::Immediate(ANDIRdK | ORIRdK, _) => RESULT,
        Op::Immediate(..) => ARITHMETIC,
        Op::Binary(_) | Op::Compare(_) | Op::Unary(_) | Op::Sign | Op::Borrow | Op::Multiply(_) => ARITHMETIC,
        Op::Address(..) | Op::Release(_) => ARITHMETIC,
        Op::StoreBit(_) => TRANSFER,
        Op::Kept if function.writes_reg(step.origin, reg::SREG) && function.opcode(step.origin) != BCLRs => {
            ARITHMETIC
        }
        _ => 0,
    }
}

/// The flags that are live before `step`.
pub fn live_before(step: &Step, function: &Function) -> Flags {
    let read = match step.op {
        Op::Binary(SBCRdRr) | Op::Compare(CPCRdRr) | Op::Borrow => CARRY | step.live_flags & ZERO,
        Op::Binary(ADCRdRr) | Op::Unary(RORRd) => CARRY,
        Op::LoadBit(_) => TRANSFER,
        Op::Load(Place::Io(port::SREG)) => ARITHMETIC,
        Op::Kept if function.reads_reg(step.origin, reg::SREG) => ARITHMETIC,
        _ => 0,
    };
    step.live_flags & !written_flags(step, function) | read
}
