//! Removes a compare that the only predecessor of its block has just made, as in a lowered `switch`.

use mi_core::ir::{Block, Function, Inst};
use mi_core::pass::Context;
use smallvec::SmallVec;

use super::code::essence;
use super::graph::Graph;
use crate::analysis::{Abi, Effects};
use crate::op::*;
use crate::semantics::Places;

/// The most instructions that are searched on either side of the edge.
const FURTHEST: usize = 8;

/// A compare and the `cpc`s that carry it on.
type Chain = SmallVec<[Inst; 4]>;

pub fn run(graph: &mut Graph<'_>, context: &mut Context<'_>) {
    let abi = Abi::of(graph.function);
    for block in graph.blocks() {
        let repeated =
            graph.only_predecessor(block).and_then(|from| repeated(graph.function, &abi, from, block));
        if let Some(chain) = repeated {
            chain.into_iter().for_each(|inst| graph.function.remove_inst(inst));
            context.count("repeated compares removed");
        }
    }
}

/// The chain that `block` starts with, if `from` ends with an equal one on the same values.
fn repeated(function: &Function, abi: &Abi, from: Block, block: Block) -> Option<Chain> {
    let starts_chain = |inst: Inst| matches!(function.opcode(inst), CPRdRr | CPIRdK);
    let mut later = function.code(block).take(FURTHEST);
    later.clone().find(|&inst| starts_chain(inst))?;

    // Backwards to the start of the earlier chain, whose inputs must still hold their values.
    let (mut earlier, mut written) = (Chain::new(), Places::NONE);
    for inst in function.code(from).rev().take(FURTHEST) {
        let effects = Effects::of(function, abi, inst);
        if starts_chain(inst) || function.opcode(inst) == CPCRdRr {
            earlier.push(Some(inst).filter(|_| !written.intersects(effects.reads & Places::REGISTERS))?);
            if starts_chain(inst) {
                break;
            }
        } else if effects.writes.intersects(Places::FLAGS) {
            return None;
        }
        written |= effects.writes;
    }
    earlier.last().filter(|&&first| starts_chain(first))?;

    let operands = |inst: Inst| function.explicit_operands(inst).iter().copied().map(essence);
    let mut written = Places::NONE;
    let twins = earlier.iter().rev().map(|&model| {
        let (twin, effects) = later.find_map(|inst| {
            let effects = Effects::of(function, abi, inst);
            written |= effects.writes;
            (effects.reads | effects.writes).intersects(Places::FLAGS).then_some((inst, effects))
        })?;
        let is_twin = function.opcode(twin) == function.opcode(model)
            && operands(twin).eq(operands(model))
            && operands(twin).all(|operand| operand.as_reg().is_some() || operand.as_imm().is_some());
        (is_twin && !written.intersects(effects.reads & Places::REGISTERS)).then_some(twin)
    });
    twins.collect()
}
