//! The flags of virtual registers: one walk up each block, from what is live at its end.

use mi_core::analysis::VirtualLiveness;
use mi_core::ir::{Block, Function, Inst, RegFlags, RegOperand};
use mi_core::op;

/// Sets and clears the kill and dead flags of all virtual registers.
pub fn mark(function: &mut Function) -> VirtualLiveness {
    let edges = VirtualLiveness::new(function);
    // A register is live while its entry names the block being walked, so nothing needs clearing.
    let mut live: Vec<Option<Block>> = vec![None; function.vregs().len()];
    let mut wrong: Vec<(usize, RegOperand)> = Vec::new();
    let mut next = function.entry();
    while let Some(block) = next {
        edges.live_out(block).iter().for_each(|reg| live[reg.index()] = Some(block));
        let mut previous = function.last_inst(block);
        while let Some(inst) = previous {
            if !function.is_debug(inst) && !function.is_inside_bundle(inst) {
                step_back(function, inst, block, &mut live, &mut wrong);
                while let Some((index, operand)) = wrong.pop() {
                    function.set_operand(inst, index, operand);
                }
            }
            previous = function.previous_inst(inst);
        }
        next = function.next_block(block);
    }
    edges
}

/// Steps over `inst`, and leaves in `wrong` the operands whose flags were wrong, with the right ones.
fn step_back(
    function: &Function,
    inst: Inst,
    block: Block,
    live: &mut [Option<Block>],
    wrong: &mut Vec<(usize, RegOperand)>,
) {
    // The inputs of a PHI are read in the predecessors.
    let count = if function.opcode(inst) == op::PHI { 1 } else { usize::MAX };
    let operands = function.operands(inst).iter().take(count).enumerate();
    let virtuals = operands.filter_map(|(index, operand)| {
        Some((index, operand.as_reg().filter(|operand| operand.reg.is_virtual())?))
    });
    let defs = virtuals.clone().filter(|(_, operand)| operand.is_def());
    for (index, def) in defs.clone() {
        if def.is_dead() == (live[def.reg.index()] == Some(block)) {
            wrong.push((index, def.with_if(RegFlags::DEAD, !def.is_dead())));
        }
    }
    defs.for_each(|(_, def)| live[def.reg.index()] = def.reads().then_some(block));
    for (index, read) in virtuals.filter(|(_, operand)| operand.is_use()) {
        let is_last = read.reads() && live[read.reg.index()].replace(block) != Some(block);
        if is_last != read.is_kill() {
            wrong.push((index, read.with_if(RegFlags::KILL, is_last)));
        }
    }
    // The head of a bundle carries the flags for all of it.
    if function.is_bundle_head(inst) {
        for (_, operand) in function.bundle(inst).skip(1).flat_map(|inner| function.reg_operands(inner)) {
            if operand.reg.is_virtual() && operand.reads() {
                live[operand.reg.index()] = Some(block);
            }
        }
    }
}
