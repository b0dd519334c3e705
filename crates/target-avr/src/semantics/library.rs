//! libgcc's multiplications, which passes write out or exchange, so that a call of one is no event to the checker.

use mi_core::ir::{AddressBase, Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Machine, Transfer, Value};

use crate::device::Device;
use crate::isa::{Asm, Byte, Callee, Places, X, Z, byte, flag, pair, register};
use crate::{feature, reg};

/// The lowest bytes of the two factors of `__mulsi3`. Every product replaces the left one.
pub(crate) const LEFT: Byte = 22;
pub(crate) const RIGHT: Byte = 18;

/// A factor: its lowest register, its bytes, and whether it is signed.
type Factor = (Byte, u32, bool);

/// Each routine with its factors. All products have 32 bits.
const ROUTINES: [(&str, [Factor; 2]); 6] = [
    ("&__mulsi3", [(LEFT, 4, false), (RIGHT, 4, false)]),
    ("&__umulhisi3", [(X, 2, false), (RIGHT, 2, false)]),
    ("&__mulhisi3", [(X, 2, true), (RIGHT, 2, true)]),
    ("&__usmulhisi3", [(X, 2, true), (RIGHT, 2, false)]),
    ("&__muluhisi3", [(X, 2, false), (RIGHT, 4, false)]),
    ("&__mulshisi3", [(X, 2, true), (RIGHT, 4, false)]),
];

/// The name of the routine that `inst` calls or jumps to.
fn routine(function: &Function, inst: Inst) -> Option<&str> {
    let Operand::Address(_) = function.operands(inst).first()? else { return None };
    let asm = Asm::decode(function.opcode(inst), function.operands(inst));
    let (Asm::Call(Callee::Direct(callee)) | Asm::Jump(Callee::Direct(callee))) = asm else { return None };
    let AddressBase::External(name) = callee.base() else { return None };
    Some(function.payload_text(name))
}

/// Whether `inst` calls or jumps to `__mulsi3`, which multiplies 32-bit numbers.
pub(crate) fn leads_to_multiplication(function: &Function, inst: Inst) -> bool {
    routine(function, inst) == Some(ROUTINES[0].0)
}

/// Runs `inst` if it leads to a multiplication, on a core that has `mul`.
pub(super) fn execute<V: Value>(
    machine: &mut dyn Machine<Value = V>,
    function: &Function,
    inst: Inst,
) -> Option<()> {
    let name = routine(function, inst).filter(|_| function.subtarget().has(feature::MUL))?;
    let (_, factors) = ROUTINES.iter().find(|(known, _)| *known == name)?;
    let [left, right] = factors.map(|(low, bytes, is_signed)| {
        let factor =
            V::from_lanes(bytes, |lane| machine.read(RegOperand::read(register(low + lane as Byte))));
        if is_signed { factor.sign_extend(32) } else { factor.zero_extend(32) }
    });
    let zero = machine.read(RegOperand::read(Device(function.subtarget()).zero()));
    let garbage = machine.uninterpreted("a product without a zero register", &[left, right, zero], 32);
    let product = zero.is_zero().select(left * right, garbage);
    // Only `__mulsi3` follows the calling convention, and there a mask may know better.
    let is_spared = |own: Byte| {
        function.operands(inst).iter().any(
            |operand| matches!(*operand, Operand::RegMask(mask) if !function.clobbers(mask, register(own))),
        )
    };
    let scratch = (Places::range(RIGHT..=RIGHT + 3) | pair(X) | pair(Z)).only_if(name == ROUTINES[0].0);
    for own in (scratch | byte(0)).bytes().filter(|&own| !is_spared(own) || matches!(own, 0 | X..=27)) {
        let value = machine.undefined(8);
        machine.write(RegOperand::def(register(own)), value);
    }
    (0..4).for_each(|lane| {
        machine.write(RegOperand::def(register(LEFT + lane as Byte)), product.lane(8, lane))
    });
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
