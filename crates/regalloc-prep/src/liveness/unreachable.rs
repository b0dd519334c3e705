//! Removing the blocks that control never reaches, as llc does before `livevars`.

use cranelift_entity::{EntityRef, EntitySet};
use mi_core::analysis::preorder;
use mi_core::ir::{Block, Cursor, Function, Inst, RegFlags, RegOperand};
use mi_core::pass::Context;

/// Removes unreachable blocks, and the PHIs that have one input left.
pub fn remove(function: &mut Function, context: &mut Context<'_>) {
    if is_plainly_tidy(function) {
        return;
    }
    let order = preorder(function);
    if order.len() < function.blocks().count() {
        let removed = remove_other_blocks(function, &order);
        context.add("unreachable blocks removed", removed);
    }
    for block in order {
        let trivial: Vec<Inst> =
            function.phis(block).filter(|&phi| function.operands(phi).len() == 3).collect();
        let Some(last_phi) = trivial.first().and_then(|_| function.phis(block).last()) else { continue };
        for phi in trivial {
            forward_input(function, phi, last_phi);
        }
    }
}

/// Whether each block but the entry has a predecessor before it, and none starts with a PHI that may have one input.
fn is_plainly_tidy(function: &Function) -> bool {
    let mut reached = vec![false; function.block_limit()];
    for block in function.blocks() {
        let predecessors = function.predecessors(block);
        let is_reached =
            Some(block) == function.entry() || predecessors.iter().any(|&from| reached[from.index()]);
        // A PHI has an input for each predecessor.
        let is_join = predecessors.windows(2).any(|pair| pair[0] != pair[1]);
        if !is_reached || !is_join && function.phis(block).next().is_some() {
            return false;
        }
        reached[block.index()] = true;
    }
    true
}

fn remove_other_blocks(function: &mut Function, kept: &[Block]) -> u64 {
    let mut reachable: EntitySet<Block> = EntitySet::new();
    reachable.extend(kept.iter().copied());
    let others: Vec<Block> = function.blocks().filter(|&block| !reachable.contains(block)).collect();
    for &block in others.iter() {
        function.remove_block(block);
    }
    for (number, block) in (0..).zip(function.blocks().collect::<Vec<Block>>()) {
        function.block_mut(block).number = number;
        for phi in function.phis(block).collect::<Vec<Inst>>() {
            let lost = function.phi_inputs(phi).filter(|&(_, _, from)| !reachable.contains(from));
            for index in lost.map(|(index, ..)| index).collect::<Vec<usize>>().into_iter().rev() {
                function.remove_operand(phi, index + 1);
                function.remove_operand(phi, index);
            }
        }
    }
    // Only a removed branch can have used such an entry, so any block will do.
    for table in function.jump_tables() {
        let entries = function.jump_table_mut(table).iter_mut();
        for entry in entries.filter(|entry| !reachable.contains(**entry)) {
            *entry = kept[0];
        }
    }
    others.len() as u64
}

/// Replaces a PHI by its only input, or by a copy of it after `last_phi`.
fn forward_input(function: &mut Function, phi: Inst, last_phi: Inst) {
    let (Some(result), Some(input)) = (function.reg_operand(phi, 0), function.reg_operand(phi, 1)) else {
        return;
    };
    if input.reg == result.reg {
        return;
    }
    let is_plain = input.reg.is_virtual() && !input.sub.is_some() && !input.is_undef();
    if is_plain && function.class(result.reg).is_some_and(|class| function.constrain_class(input.reg, class))
    {
        function.replace_reg(result.reg, input.reg);
    } else {
        let mut cursor = Cursor::after(function, last_phi).located_like(phi);
        cursor.copy(RegOperand::def(result.reg), input.without(RegFlags::KILL));
    }
    function.remove_inst(phi);
}
