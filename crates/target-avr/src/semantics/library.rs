//! The routine of the runtime library that a pass writes out, so that a call of it is no event to the checker.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::ir::{AddressBase, Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Machine, Transfer, Value};

use super::{byte_register, flag};
use crate::device::Device;
use crate::feature;
use crate::op::*;

/// The lowest bytes of the two factors. The product replaces the left one.
pub(crate) const LEFT: u8 = 22;
pub(crate) const RIGHT: u8 = 18;

/// Whether `inst` calls or jumps to `__mulsi3`, which multiplies 32-bit numbers.
pub(crate) fn leads_to_multiplication(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), CALLk | RCALLk | JMPk | RJMPk)
        && matches!(function.operands(inst).first(), Some(Operand::Address(callee))
            if matches!(callee.base(), AddressBase::External(name) if function.payload_text(name) == "&__mulsi3"))
}

/// Runs `inst` if it leads to the multiplication, on a core where that can be written out.
pub(super) fn execute<V: Value>(
    machine: &mut dyn Machine<Value = V>,
    function: &Function,
    inst: Inst,
) -> Option<()> {
    if !function.subtarget().has(feature::MUL) || !leads_to_multiplication(function, inst) {
        return None;
    }
    let [left, right] = [LEFT, RIGHT].map(|low| {
        V::from_lanes(4, |byte| machine.read(RegOperand::read(byte_register(u32::from(low) + byte))))
    });
    let zero = machine.read(RegOperand::read(Device(function.subtarget()).zero()));
    let spoilt = machine.uninterpreted("a product without a zero register", &[left, right, zero], 32);
    let product = zero.is_zero().select(left * right, spoilt);
    for number in [0, 18, 19, 20, 21, 26, 27, 30, 31] {
        let value = machine.undefined(8);
        machine.write(RegOperand::def(byte_register(number)), value);
    }
    (0..4).for_each(|byte| {
        machine.write(RegOperand::def(byte_register(u32::from(LEFT) + byte)), product.lane(8, byte))
    });
    for flag in 0..flag::I {
        let value = machine.undefined(1);
        machine.set_flag(flag, value);
    }
    // The call lists SP as a result, and leaves it as it was.
    let stack_pointer = machine.read(RegOperand::read(crate::reg::SP));
    machine.write(RegOperand::def(crate::reg::SP), stack_pointer);
    if matches!(function.opcode(inst), JMPk | RJMPk) {
        machine.transfer(Transfer::Return);
    }
    Some(())
}
