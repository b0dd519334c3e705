//! The edges of the control-flow graph against the terminators.

use crate::desc::Traits;
use crate::ir::{Block, BlockFlags, Function, Inst};
use crate::op;
use crate::refusal::Error;

/// An error about `block`, at its last instruction.
fn block_error(function: &Function, block: Block, complaint: String) -> Error {
    let message = format!("bb.{} {complaint}", function.block(block).number);
    Error { message, inst: function.last_inst(block) }
}

fn terminators(function: &Function, block: Block) -> impl Iterator<Item = Inst> + Clone {
    std::iter::successors(function.first_terminator(block), |&inst| function.next_inst(inst))
}

/// Each block that a terminator names is a successor.
pub fn branch_targets(function: &Function, block: Block) -> Result<(), Error> {
    for inst in terminators(function, block).filter(|&inst| function.has_trait(inst, Traits::BRANCH)) {
        let mut targets = function.operands(inst).iter().filter_map(|operand| operand.as_block());
        if let Some(target) = targets.find(|&target| !function.successors(block).any(|to| to == target)) {
            let number = function.block(target).number;
            return Err(Error::at(
                inst,
                format!("this branches to bb.{number}, which is not among the block's successors"),
            ));
        }
    }
    Ok(())
}

/// Terminators come last, control cannot run into a block that is no successor, and each edge has a reason.
pub fn edges(function: &Function, block: Block) -> Result<(), Error> {
    let first = function.first_terminator(block);
    let mut body = function.insts(block).take_while(|&inst| Some(inst) != first);
    if let Some(inst) = body
        .find(|&inst| function.has_trait(inst, Traits::TERMINATOR) && !is_conditional_return(function, inst))
    {
        return Err(Error::at(inst, "this terminator is followed by an instruction that is not one"));
    }
    let mut successors: Vec<Block> = function.successors(block).collect();
    successors.sort_unstable();
    if let Some(pair) = successors.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(block_error(
            function,
            block,
            format!("lists bb.{} twice as a successor", function.block(pair[0]).number),
        ));
    }

    let branches = terminators(function, block).filter(|&inst| !function.is_debug(inst));
    let is_direct = |inst: Inst| {
        function.traits(inst) & (Traits::BRANCH | Traits::INDIRECT_BRANCH) == Traits::BRANCH
            && function.operands(inst).iter().any(|operand| operand.as_block().is_some())
    };
    if !branches.clone().all(is_direct) {
        return Ok(());
    }
    let next = function.next_block(block);
    let ends_in_condition = first.is_some() && function.may_fall_through(block);
    if ends_in_condition && !next.is_some_and(|next| successors.contains(&next)) {
        return Err(block_error(
            function,
            block,
            "can fall through, but the block after it is not a successor".to_owned(),
        ));
    }
    // A predicated branch has the traits of a plain one.
    let falls_through = function.may_fall_through(block)
        || branches.clone().any(|inst| function.has_trait(inst, Traits::PREDICABLE));
    let named: Vec<Block> =
        branches.flat_map(|inst| function.operands(inst)).filter_map(|operand| operand.as_block()).collect();
    let unseen = BlockFlags::LANDING_PAD | BlockFlags::ASM_GOTO_TARGET | BlockFlags::MACHINE_ADDRESS_TAKEN;
    let has_reason = |&to: &Block| {
        named.contains(&to)
            || falls_through && next == Some(to)
            || function.block(to).flags.intersects(unseen)
    };
    successors.iter().find(|to| !has_reason(to)).map_or(Ok(()), |&to| {
        let number = function.block(to).number;
        Err(block_error(
            function,
            block,
            format!("has the successor bb.{number}, but neither branches nor falls through to it"),
        ))
    })
}

/// If-conversion leaves a predicated return in the middle of a block.
fn is_conditional_return(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == op::BUNDLE || function.traits(inst).contains(Traits::RETURN | Traits::PREDICABLE)
}
