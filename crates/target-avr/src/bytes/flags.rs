//! The flags that steps pass to each other. What an instruction does to them comes from its definition.

use mi_core::ir::{Function, Inst};

use super::graph::{Addressing, Op, Step};
use crate::isa::device::port;
use crate::isa::{Asm, Regs, flag};
use crate::op;
use crate::semantics::{Effects, flag_effects};

pub const CARRY: Regs = Regs::flag(flag::C);
pub const ZERO: Regs = Regs::flag(flag::Z);
pub const NEGATIVE: Regs = Regs::flag(flag::N);
pub const SIGN: Regs = Regs::flag(flag::S);
/// What a logical operation writes.
pub const RESULT: Regs = Regs(ZERO.0 | NEGATIVE.0 | SIGN.0 | Regs::flag(flag::V).0);
/// What a sum writes, but for H, which compiled code never reads.
pub const ARITHMETIC: Regs = Regs(CARRY.0 | RESULT.0);

/// The flag that the direct `branch` tests, if it is conditional.
pub fn tested_by(function: &Function, branch: Inst) -> Regs {
    match Asm::decode(function.opcode(branch), function.operands(branch)) {
        Asm::Branch(flag, _) => Regs::flag(flag),
        _ => Regs::NONE,
    }
}

/// The flags that `step` reads, and those that it writes.
#[inline(always)]
fn effects(step: &Step, function: &Function) -> (Regs, Regs) {
    match step.op {
        Op::Binary(opcode) | Op::Compare(opcode) | Op::Unary(opcode) | Op::Multiply(opcode) => {
            flag_effects(opcode)
        }
        Op::Immediate(opcode, _) => flag_effects(opcode),
        Op::Test => flag_effects(op::ANDRdRr),
        Op::Borrow => flag_effects(op::SBCRdRr),
        Op::StoreBit(_) => flag_effects(op::BST),
        Op::LoadBit(_) => flag_effects(op::BLD),
        Op::Sign | Op::Address(..) | Op::Release(_) => (Regs::NONE, ARITHMETIC),
        Op::Load(Addressing::Io(port::SREG)) => (ARITHMETIC, Regs::NONE),
        Op::Kept => listed_effects(function, step.origin),
        _ => (Regs::NONE, Regs::NONE),
    }
}

/// The same for an instruction that is kept, by its operands.
fn listed_effects(function: &Function, inst: Inst) -> (Regs, Regs) {
    let Effects { reads, writes, .. } = Effects::listed(function, inst);
    (reads & ARITHMETIC, (writes & ARITHMETIC).only_if(function.opcode(inst) != op::BCLRs))
}

/// The flags that `step` changes.
pub fn written(step: &Step, function: &Function) -> Regs {
    effects(step, function).1
}

/// The flags that are live before `step`.
#[inline]
pub fn live_before(step: &Step, function: &Function) -> Regs {
    let (mut reads, writes) = effects(step, function);
    // `sbc` and `cpc` read Z only to work out the next Z.
    if matches!(step.op, Op::Binary(_) | Op::Compare(_) | Op::Immediate(..) | Op::Borrow) {
        reads -= ZERO - step.live_flags;
    }
    (step.live_flags - writes) | reads
}
