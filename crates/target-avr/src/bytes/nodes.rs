//! The blocks of a function as the nodes of a [`Graph`](super::graph::Graph), without their code.

use mi_core::analysis::postorder;
use mi_core::ir::{Block, Cursor, Edge, Function, Inst, Operand, Position, Probability};

use super::graph::{Neighbours, Node};
use crate::frequency;
use crate::op;

/// The nodes in reverse postorder, and by block the number of its node. Blocks that cannot be reached are emptied.
pub fn nodes(function: &mut Function) -> (Vec<Node>, Vec<Option<usize>>) {
    for jump in function.find_insts(|opcode| opcode == op::INLINEASM_BR) {
        end_block_after(function, jump);
    }

    for block in function.blocks().collect::<Vec<_>>() {
        weigh_shift_loop(function, block);
    }

    let order: Vec<Block> = postorder(function).into_iter().rev().collect();
    let mut numbers = vec![None; function.block_limit()];
    for (number, block) in order.iter().enumerate() {
        numbers[block.as_u32() as usize] = Some(number);
    }
    let number = |block: Block| numbers[block.as_u32() as usize];
    for block in function.blocks().filter(|&block| number(block).is_none()).collect::<Vec<_>>() {
        while let Some(inst) = function.last_inst(block) {
            function.remove_inst(inst);
        }
        for to in function.successors(block).collect::<Vec<_>>() {
            function.remove_edge(block, to);
        }
    }
    let distinct = |blocks: &mut dyn Iterator<Item = Block>| {
        let mut numbers: Neighbours = blocks.filter_map(number).collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    };
    let node = |&block: &Block| Node {
        block,
        predecessors: distinct(&mut function.predecessors(block).iter().copied()),
        successors: distinct(&mut function.successors(block)),
        phis: Vec::new(),
        steps: Vec::new(),
        debug_values: Vec::new(),
        branches: function.insts(block).filter(|&inst| branch_target(function, inst).is_some()).collect(),
        jumps_indirectly: (function.insts(block))
            .any(|inst| [op::INLINEASM_BR, op::IJMP, op::EIJMP].contains(&function.opcode(inst))),
        frequency: 0.0,
    };
    let mut nodes: Vec<Node> = order.iter().map(node).collect();
    estimate_frequencies(function, &mut nodes);
    (nodes, numbers)
}

/// Where `inst` leads, if it is a direct branch.
pub fn branch_target(function: &Function, inst: Inst) -> Option<Block> {
    function.operands(inst).first()?.as_block()
}

/// Gives what follows an `asm goto` a block of its own, since it runs on one of the ways out only.
fn end_block_after(function: &mut Function, jump: Inst) {
    let block = function.block_of(jump);
    let labels: Vec<Block> = function.operands(jump).iter().copied().filter_map(Operand::as_block).collect();
    let next = function.next_block(block).filter(|_| function.may_fall_through(block));
    let rest = function.insert_block_after(block);
    for inst in function.insts_after(jump).collect::<Vec<_>>() {
        function.move_inst(inst, Position::End(rest));
    }
    let onward: Vec<Block> =
        function.insts(rest).filter_map(|inst| branch_target(function, inst)).chain(next).collect();
    for to in function.successors(block).collect::<Vec<_>>() {
        if onward.contains(&to) {
            function.add_edge(rest, to, Probability::UNKNOWN);
            repeat_phi_inputs(function, to, block, rest);
        }
        if !labels.contains(&to) {
            function.remove_edge(block, to);
        }
    }
    function.add_edge(block, rest, Probability::ALWAYS);
}

/// Gives the phis of `block` the same inputs from `new` as from `old`. Lowering ignores those that have no edge.
fn repeat_phi_inputs(function: &mut Function, block: Block, old: Block, new: Block) {
    for phi in function.insts(block).take_while(|&inst| function.opcode(inst) == op::PHI).collect::<Vec<_>>()
    {
        let mut inputs = function.operands(phi)[1..].chunks_exact(2);
        if let Some(&[input, _]) = inputs.find(|incoming| incoming[1] == old.into()) {
            function.push_operand(phi, input);
            function.push_operand(phi, new);
        }
    }
}

/// If `block` ends the loop of a shift by a variable, makes that go round three times. LLVM has no guess for it.
fn weigh_shift_loop(function: &mut Function, block: Block) -> Option<()> {
    let &[first, second] = function.edges(block) else { return None };
    let branch = function.insts(block).rev().take(2).find(|&inst| function.opcode(inst) == op::BRPLk)?;
    let body = branch_target(function, branch)?;
    if first.probability == second.probability && function.successors(body).eq([block]) {
        for Edge { to, .. } in [first, second] {
            function.remove_edge(block, to);
            function.add_edge(
                block,
                to,
                Probability(Probability::ALWAYS.0 / 4 * if to == body { 3 } else { 1 }),
            );
        }
    }
    Some(())
}

/// Puts a new block on the edge from `from` to `to`.
pub fn split_edge(function: &mut Function, from: Block, to: Block) -> Block {
    let is_named = function.insts(from).any(|inst| branch_target(function, inst) == Some(to));
    let falls = function.may_fall_through(from) && function.next_block(from) == Some(to);
    let between =
        if falls || !is_named { function.insert_block_after(from) } else { function.append_block() };
    for inst in function.insts(from).collect::<Vec<_>>() {
        if branch_target(function, inst) == Some(to) {
            function.set_operand(inst, 0, between);
        }
    }
    function.redirect_edge(from, to, between);
    function.add_edge(between, to, Probability::ALWAYS);
    Cursor::at(function, Position::End(between)).build(op::RJMPk).operand(to).finish();
    between
}

fn estimate_frequencies(function: &Function, nodes: &mut [Node]) {
    let mut incoming: Vec<Vec<(usize, f32)>> = vec![Vec::new(); nodes.len()];
    for (from, node) in nodes.iter().enumerate() {
        for &to in &node.successors {
            let edge = function.edges(node.block).iter().find(|edge| edge.to == nodes[to].block);
            incoming[to]
                .push((from, frequency::chance(edge.map(|edge| edge.probability), node.successors.len())));
        }
    }
    let frequencies = frequency::estimate(&incoming, &Vec::from_iter(0..nodes.len()));
    for (node, frequency) in nodes.iter_mut().zip(frequencies) {
        node.frequency = frequency;
    }
}
