//! A call that only a return follows becomes a jump. A few `pop`s between the two move in front of it.
//!
//! Neither form has a frame to release, so the callee can take no argument on the stack.

use mi_core::desc::Opcode;
use mi_core::ir::{Block, Function, Inst, Operand, Position, Properties};
use mi_core::pass::Context;
use smallvec::SmallVec;

use super::code::{lone_inst, real};
use super::graph::{is_jump, target};
use crate::analysis::{Goal, is_skip, size};
use crate::op::*;
use crate::semantics::Places;

/// For size, a longer epilogue is better shared.
const MOST_POPS_FOR_SIZE: usize = 2;

/// The jump that goes where `call` goes.
pub fn as_jump(call: Opcode) -> Option<Opcode> {
    Some(match call {
        CALLk => JMPk,
        RCALLk => RJMPk,
        ICALL => IJMP,
        EICALL => EIJMP,
        _ => return None,
    })
}

/// Makes `inst` a jump out of the function.
pub fn set_jump_opcode(function: &mut Function, inst: Inst, jump: Opcode) {
    function.set_opcode(inst, jump);
    // LLVM's verifier takes the operand of every direct jump for a block.
    if matches!(jump, RJMPk | JMPk) {
        function.properties |= Properties::FAILS_VERIFICATION;
    }
}

/// Nothing becomes live that was not, so LLVM's record of liveness stays safe.
pub fn run(function: &mut Function, goal: Goal, context: &mut Context<'_>) {
    if function.attributes.get("disable-tail-calls") == Some("true") || function.exposes_returns_twice() {
        return;
    }
    let most_pops = if goal == Goal::Speed { usize::MAX } else { MOST_POPS_FOR_SIZE };
    for block in function.blocks().collect::<Vec<_>>() {
        if let Some(saved) = form(function, block, most_pops) {
            context.count("tail calls formed");
            context.add("bytes saved", saved.into());
        }
    }
}

/// Gives the bytes saved.
fn form(function: &mut Function, block: Block, most_pops: usize) -> Option<u32> {
    let mut code = real(function, block).rev().peekable();
    let last = code.next_if(|&inst| {
        function.opcode(inst) == RET || is_jump(function, inst) && target(function, inst).is_some()
    });
    let successor = match function.edges(block) {
        [] if last.is_some() => None,
        [edge] if lone_inst(function, edge.to).is_some_and(|ret| function.opcode(ret) == RET) => {
            Some(edge.to)
        }
        _ => return None,
    };
    let pops: SmallVec<[Inst; 4]> =
        std::iter::from_fn(|| code.next_if(|&inst| function.opcode(inst) == POPRd)).collect();
    let call = code.next()?;
    let jump = as_jump(function.opcode(call))?;
    let is_skipped = code.next().is_some_and(|previous| is_skip(function, previous));
    drop(code);

    let named = function.reg_operands(call).fold(Places::NONE, |all, (_, own)| all | Places::of(own.reg));
    // Only a saved register survives the call; any other `pop` drops an argument.
    let is_free = |&pop: &Inst| {
        function.reg_operand(pop, 0).is_some_and(|def| {
            !named.intersects(Places::of(def.reg))
                && function.operands(call).iter().any(|operand| match *operand {
                    Operand::RegMask(mask) => !function.clobbers(mask, def.reg),
                    _ => false,
                })
        })
    };
    let passes_on_stack = function.frame_info("maxCallFrameSize").is_some_and(|bytes| bytes > 0);
    if is_skipped
        || pops.len() > most_pops
        || !pops.iter().all(is_free)
        || !pops.is_empty() && passes_on_stack
    {
        return None;
    }
    pops.into_iter().rev().for_each(|pop| function.move_inst(pop, Position::Before(call)));
    function.insts_after(call).collect::<Vec<_>>().into_iter().for_each(|inst| function.remove_inst(inst));
    successor.into_iter().for_each(|successor| function.remove_edge(block, successor));
    set_jump_opcode(function, call, jump);
    Some(last.map_or(0, |last| size(function, last)))
}
