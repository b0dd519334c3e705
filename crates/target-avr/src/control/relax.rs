//! Branch relaxation for a function without a body: one that is not optimised, or that no body can hold.
//!
//! A branch that may not reach gets there by a jump, and such an `rjmp` becomes a `jmp`. Code only
//! grows, so the rounds come to an end.

use mi_core::ir::{Block, Cursor, Function, Inst, Position, Probability};
use mi_core::pass::{Context, Error};
use mi_core::target::Hooks;

use crate::isa::device::Device;
use crate::isa::{Asm, BRANCH_RANGE, JUMP_RANGE, most_bytes, most_padding};
use crate::{Avr, op};

/// The most bytes of its block that may follow a branch. With more, the jump after that block might be out of range too.
const MOST_AFTER: u64 = 16;

pub fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    loop {
        let far = out_of_range(function);
        if far.is_empty() {
            return Ok(());
        }
        for (inst, target) in far {
            context.count("branches lengthened");
            if function.opcode(inst) == op::RJMPk {
                function.set_opcode(inst, op::JMPk);
            } else if function
                .insts_after(inst)
                .map(|after| u64::from(most_bytes(function, after)))
                .sum::<u64>()
                > MOST_AFTER
            {
                return Err(Error::at(inst, "a branch that is out of range must be at the end of its block"));
            } else {
                add_jump(function, inst, target);
            }
        }
    }
}

/// The branches and relative jumps that may not reach, with their targets.
fn out_of_range(function: &Function) -> Vec<(Inst, Block)> {
    let (mut starts, mut transfers, mut offset) = (vec![0; function.block_limit()], Vec::new(), 0);
    // Without `jmp`, flash is so small that `rjmp` wraps around it.
    let wraps = !Device(function.subtarget()).has_long_jumps();
    for block in function.blocks() {
        offset += i64::from(most_padding(function, block));
        starts[block.as_u32() as usize] = offset;
        for inst in function.insts(block) {
            offset += i64::from(most_bytes(function, inst));
            let (opcode, operands) = (function.opcode(inst), function.operands(inst));
            let Some(target) = operands.iter().find_map(|operand| operand.as_block()) else { continue };
            if opcode == op::RJMPk && !wraps {
                transfers.push((inst, target, offset, JUMP_RANGE));
            } else if let Asm::Branch(..) = Asm::decode(opcode, operands) {
                transfers.push((inst, target, offset, BRANCH_RANGE));
            }
        }
    }
    transfers.retain(|(_, target, end, range)| !range.contains(&(starts[target.as_u32() as usize] - end)));
    transfers.into_iter().map(|(inst, target, ..)| (inst, target)).collect()
}

// breq far; next:  =>  brne next; rjmp far; next:
// breq far; rjmp other  =>  breq near; rjmp other; near: rjmp far
fn add_jump(function: &mut Function, branch: Inst, far: Block) {
    let block = function.block_of(branch);
    let next = function.next_block(block).filter(|_| function.may_fall_through(block));
    let near = function.insert_block_after(block);
    function.block_mut(near).live_ins = function.block(far).live_ins.clone();
    let jump = |function: &mut Function, from: Block, to: Block| {
        Cursor::at(function, Position::End(from)).located_like(branch).build(op::RJMPk).operand(to).finish();
    };
    jump(function, near, far);
    let mut target = near;
    if let Some(next) = next {
        if function.code(block).next_back() == Some(branch) && Avr.invert_branch(function, branch) {
            target = next;
        } else {
            jump(function, block, next);
        }
    }
    let index = function.desc(branch).operands().len() - 1;
    function.set_operand(branch, index, target);
    if function.insts(block).any(|inst| function.operands(inst).contains(&far.into())) {
        function.add_edge(block, near, Probability::UNKNOWN);
        function.normalize_probabilities(block);
    } else {
        function.redirect_edge(block, far, near);
    }
    function.add_edge(near, far, Probability::ALWAYS);
}
