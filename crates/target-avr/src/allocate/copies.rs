//! `avr-lower-copies`. The allocator writes moves, so a `COPY` can only come from a user's pass after it.

use mi_core::ir::{Cursor, Function, Properties};
use mi_core::pass::{Context, Error, Pass};

use crate::isa::{Regs, register};
use crate::{op, reg};

/// Turns each `COPY` of physical registers into moves.
pub const LOWER_COPIES: Pass = Pass::new("avr-lower-copies", "Turn copies of registers into moves", run)
    .requiring(Properties::NO_VREGS)
    .only_for_opcodes(&[op::COPY]);

fn run(function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
    for copy in function.find_insts(|opcode| opcode == op::COPY) {
        let [to, from] = [0, 1].map(|index| function.operands(copy)[index].reg_or_none());
        let [targets, sources] = [to, from].map(|reg| Vec::from_iter(Regs::of(reg).bytes()));
        let mut out = Cursor::before(function, copy);
        if from == reg::SP && targets.len() == 2 {
            out.build(op::SPREAD).def(to).read(from).finish();
        } else if to == reg::SP && sources.len() == 2 {
            out.build(op::SPWRITE).def(to).read(from).finish();
        } else if targets.is_empty() || targets.len() != sources.len() {
            return Err(Error::at(copy, "no instruction copies between these registers"));
        } else if to != from {
            let mut moves = Vec::from_iter(targets.iter().zip(&sources));
            // Where two pairs overlap, the shared byte is read before it is written.
            if targets > sources {
                moves.reverse();
            }
            for (&target, &source) in moves {
                out.build(op::MOVRdRr).def(register(target)).read(register(source)).finish();
            }
        }
        function.remove_inst(copy);
        context.count("copies lowered");
    }
    Ok(())
}
