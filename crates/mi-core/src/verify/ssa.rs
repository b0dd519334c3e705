//! The rules of SSA form.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::analysis::Dominators;
use crate::ir::{Block, Function, Inst, Operand, Properties};
use crate::op;
use crate::refusal::Error;

/// PHIs come first, and have one input for each predecessor.
pub fn phis(function: &Function, block: Block) -> Result<(), Error> {
    if function.is(Properties::NO_PHIS) {
        return Ok(());
    }
    let is_phi = |&inst: &Inst| function.opcode(inst) == op::PHI;
    if !function.is_as_read
        && let Some(late) = function.insts(block).skip_while(is_phi).find(is_phi)
    {
        return Err(Error::at(late, "a PHI must come before the other instructions of its block"));
    }
    let sorted = |blocks: &mut dyn Iterator<Item = Block>| {
        let mut blocks: SmallVec<[Block; 8]> = blocks.collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    };
    let mut predecessors = None;
    for phi in function.phis(block).filter(|&phi| !has_two_right_inputs(function, phi)) {
        let predecessors =
            predecessors.get_or_insert_with(|| sorted(&mut function.predecessors(block).iter().copied()));
        let inputs = sorted(&mut function.phi_inputs(phi).map(|(_, _, from)| from));
        let absent = |blocks: &[Block], others: &[Block]| {
            blocks
                .iter()
                .find(|block| others.binary_search(block).is_err())
                .map(|&block| function.block(block).number)
        };
        if let Some(number) = absent(&inputs, predecessors) {
            return Err(Error::at(
                phi,
                format!("this PHI has an input from bb.{number}, which is not a predecessor"),
            ));
        }
        if let Some(number) = absent(predecessors, &inputs) {
            return Err(Error::at(phi, format!("this PHI has no input from the predecessor bb.{number}")));
        }
    }
    Ok(())
}

/// Whether `phi` is of the commonest kind, with one input from each of two predecessors.
fn has_two_right_inputs(function: &Function, phi: Inst) -> bool {
    match (function.operands(phi), function.predecessors(function.block_of(phi))) {
        (&[_, Operand::Reg(_), Operand::Block(first), Operand::Reg(_), Operand::Block(second)], from) => {
            from == [first, second] || from == [second, first]
        }
        _ => false,
    }
}

pub fn single_definitions(function: &Function) -> Result<(), Error> {
    if !function.is(Properties::SSA) || function.is_as_read && function.has_single_definitions {
        return Ok(());
    }
    for reg in function.vregs() {
        let mut defs = function.defs(reg);
        if let (Some(newest), Some(_)) = (defs.next(), defs.next()) {
            return Err(Error::at(
                newest.inst,
                format!("{} is defined twice in SSA form", function.display_reg(reg)),
            ));
        }
    }
    Ok(())
}

/// Each read comes after the definition, if there is one, on every path.
pub fn dominance(function: &Function) -> Result<(), Error> {
    if !function.is(Properties::SSA) || function.is(Properties::NO_VREGS) {
        return Ok(());
    }
    let dominators = Dominators::new(function);
    let mut position: SecondaryMap<Inst, usize> = SecondaryMap::with_capacity(function.inst_limit());
    for (number, inst) in function.all_insts().enumerate() {
        position[inst] = number;
    }
    for inst in function.all_insts().filter(|&inst| !function.is_debug(inst)) {
        for (index, read) in function
            .reg_operands(inst)
            .filter(|(_, operand)| operand.is_use() && operand.reads() && operand.reg.is_virtual())
        {
            let fault = |complaint: &str| {
                Err(Error::at(inst, format!("{} {complaint}", function.display_reg(read.reg))))
            };
            let Some(def) = function.unique_def(read.reg) else { continue };
            let (home, block) = (function.block_of(def), function.block_of(inst));
            let from = function.operands(inst).get(index + 1).and_then(|from| from.as_block());
            let holds = match from.filter(|_| function.opcode(inst) == op::PHI) {
                Some(from) => dominators.dominates(home, from),
                None if home == block => position[def] < position[inst] || !dominators.is_reachable(block),
                None => dominators.dominates(home, block),
            };
            if !holds {
                return fault("is read where its definition does not dominate");
            }
        }
    }
    Ok(())
}
