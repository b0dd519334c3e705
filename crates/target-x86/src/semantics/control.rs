//! Branches, calls, returns and the stack.

use mi_core::ir::RegOperand;
use mi_core::semantics::{Access, Transfer, Value};

use super::cpu::Cpu;
use crate::op::*;
use crate::reg;

pub(super) fn execute(cpu: &mut Cpu) -> Option<()> {
    let target = || cpu.function.operands(cpu.inst).first()?.as_block();
    let transfer = match cpu.opcode {
        JMP_1 => Transfer::Jump(target()?),
        JCC_1 => {
            let target = target()?;
            Transfer::Branch(cpu.condition()?, target)
        }
        CALL64pcrel32 | CALL64r | CALL64m => Transfer::Call(cpu.get(0, 64)?),
        TAILJMPd64 | TAILJMPr64 | TAILJMPm64 | TAILJMPd64_CC => Transfer::TailCall(cpu.get(0, 64)?),
        TCRETURNdi64 | TCRETURNri64 | TCRETURNmi64 | TCRETURNdi64cc if cpu.immediate(1) == Some(0) => {
            Transfer::TailCall(cpu.get(0, 64)?)
        }
        RET if cpu.immediate(0) == Some(0) => Transfer::Return,
        RET64 => Transfer::Return,
        PUSH64r | PUSH64rmm | PUSH64i8 | PUSH64i32 => {
            let (value, top) = (cpu.get(0, 64)?, cpu.stack_pointer() - cpu.number(64, 8));
            cpu.machine.store(Access::Quiet, top, value);
            cpu.machine.write(RegOperand::def(reg::RSP), top);
            return Some(());
        }
        POP64r => {
            let top = cpu.stack_pointer();
            let value = cpu.machine.load(Access::Quiet, top, 64);
            cpu.machine.write(RegOperand::def(reg::RSP), top + top.like(8));
            return cpu.put(value);
        }
        _ => return None,
    };
    cpu.machine.transfer(transfer);
    Some(())
}
