//! libgcc's multiplications, which passes write out or exchange, so that a call of one is no event to the checker.

use mi_core::ir::{Function, Inst, RegOperand};
use mi_core::semantics::{Machine, Transfer, Value};

use crate::isa::device::Device;
use crate::isa::routines::{self, Factor, LEFT, MULSI3, RIGHT};
use crate::isa::{Asm, Byte, Regs, X, Z, byte, flag, kept_by, pair, register};
use crate::{feature, reg};

/// Runs `inst` if it leads to a multiplication, on a core that has `mul`.
pub(super) fn execute<V: Value>(
    machine: &mut dyn Machine<Value = V>,
    function: &Function,
    inst: Inst,
) -> Option<()> {
    let routine = routines::called_by(function, inst).filter(|_| function.subtarget().has(feature::MUL))?;
    let [left, right] = routine.factors?.map(|Factor { first, bytes, is_signed }| {
        let factor = V::from_lanes(bytes.into(), |lane| {
            machine.read(RegOperand::read(register(first + lane as Byte)))
        });
        if is_signed { factor.sign_extend(32) } else { factor.zero_extend(32) }
    });
    let zero = machine.read(RegOperand::read(Device(function.subtarget()).zero()));
    let garbage = machine.uninterpreted("a product without a zero register", &[left, right, zero], 32);
    let product = zero.is_zero().select(left * right, garbage);
    // Only `__mulsi3` follows the calling convention, and there a mask may know better.
    let scratch = (Regs::range(RIGHT..=RIGHT + 3) | pair(Z)) - kept_by(function, inst).unwrap_or_default();
    for changed in ((scratch | pair(X)).only_if(routine.name == MULSI3) | byte(0)).bytes() {
        let value = machine.undefined(8);
        machine.write(RegOperand::def(register(changed)), value);
    }
    for lane in 0..4 {
        machine.write(RegOperand::def(register(LEFT + lane as Byte)), product.lane(8, lane));
    }
    for flag in 0..flag::I {
        let value = machine.undefined(1);
        machine.set_flag(flag, value);
    }
    // The call lists SP as a result, and leaves it as it was.
    let stack_pointer = machine.read(RegOperand::read(reg::SP));
    machine.write(RegOperand::def(reg::SP), stack_pointer);
    if Asm::decode(function.opcode(inst), function.operands(inst)).is_exit() {
        machine.transfer(Transfer::Return);
    }
    Some(())
}
