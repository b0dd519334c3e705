//! Branches, calls and returns.

use mi_core::desc::Opcode;
use mi_core::ir::Operand;
use mi_core::semantics::{Machine, Transfer, Value};

use super::by_width;
use super::cpu::{Cpu, field};
use crate::{op, reg};

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    opcode: Opcode,
    operands: &[Operand],
) -> Option<()> {
    let transfer = match (opcode, operands) {
        (op::B, &[Operand::Block(target)]) => Transfer::Jump(target),
        (op::BL | op::BLR | op::BLRNoIP, &[callee, ..]) => Transfer::Call(cpu.callee(callee)?),
        (op::TCRETURNdi | op::TCRETURNri, &[callee, Operand::Imm(0), ..]) => {
            Transfer::TailCall(cpu.callee(callee)?)
        }
        (op::RET_ReallyLR, _) => Transfer::Return,
        (op::RET, &[address]) if address.reg_or_none() == reg::LR => Transfer::Return,
        (op::Bcc, &[condition, Operand::Block(target)]) => {
            Transfer::Branch(cpu.condition(condition)?, target)
        }
        (_, &[tested, Operand::Block(target)]) => {
            let taken = by_width! { opcode, bits;
                CBZW CBZX => Some(cpu.get(tested, bits)?.is_zero()),
                CBNZW CBNZX => Some(!cpu.get(tested, bits)?.is_zero()),
            };
            Transfer::Branch(taken?, target)
        }
        (_, &[tested, bit, Operand::Block(target)]) => {
            // The top bit of the bit's number is what tells the two forms apart.
            let taken = by_width! { opcode, bits;
                TBZW TBZX => Some(!cpu.get(tested, bits)?.bit(field(bit, bits - 32..bits)?)),
                TBNZW TBNZX => Some(cpu.get(tested, bits)?.bit(field(bit, bits - 32..bits)?)),
            };
            Transfer::Branch(taken?, target)
        }
        _ => return None,
    };
    cpu.machine.transfer(transfer);
    Some(())
}
