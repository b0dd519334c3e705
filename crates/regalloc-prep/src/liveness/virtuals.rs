//! The flags of virtual registers: one walk up each block, from what is live at its end.

use mi_core::analysis::VirtualLiveness;
use mi_core::ir::{Block, Function, Inst, RegFlags, RegOperand};
use mi_core::op;

/// Sets and clears the kill and dead flags of all virtual registers.
pub fn mark(function: &mut Function) -> VirtualLiveness {
    let edges = VirtualLiveness::new(function);
    // A register is live while its entry names the block being walked, so nothing needs clearing.
    let mut live: Vec<Option<Block>> = vec![None; function.vregs().len()];
    let mut next = function.entry();
    while let Some(block) = next {
        edges.live_out(block).iter().for_each(|reg| live[reg.index()] = Some(block));
        let mut previous = function.last_inst(block);
        while let Some(inst) = previous {
            if !function.is_debug(inst) && !function.is_inside_bundle(inst) {
                step_back(function, inst, block, &mut live);
            }
            previous = function.previous_inst(inst);
        }
        next = function.next_block(block);
    }
    edges
}

fn step_back(function: &mut Function, inst: Inst, block: Block, live: &mut [Option<Block>]) {
    // The inputs of a PHI are read in the predecessors.
    let count = if function.opcode(inst) == op::PHI { 1 } else { function.operands(inst).len() };
    let virtual_at = |function: &Function, index: usize| {
        function.reg_operand(inst, index).filter(|operand| operand.reg.is_virtual())
    };
    let mut written: smallvec::SmallVec<[RegOperand; 4]> = smallvec::SmallVec::new();
    for index in 0..count {
        if let Some(def) = virtual_at(function, index).filter(|operand| operand.is_def()) {
            let dead = live[def.reg.index()] != Some(block);
            if dead != def.is_dead() {
                function.set_reg_flags(inst, index, RegFlags::DEAD, dead);
            }
            written.push(def);
        }
    }
    for def in written {
        live[def.reg.index()] = def.reads().then_some(block);
    }
    for index in 0..count {
        if let Some(read) = virtual_at(function, index).filter(|operand| operand.is_use()) {
            let last = read.reads() && live[read.reg.index()].replace(block) != Some(block);
            if last != read.is_kill() {
                function.set_reg_flags(inst, index, RegFlags::KILL, last);
            }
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
