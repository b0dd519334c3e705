//! What AVR instructions mean.
//!
//! Real instructions follow the AVR Instruction Set Manual. A pseudo is defined by what it is for, on whole
//! words; the flags that it makes no promise about are undefined.
//!
//! [`execute`] runs a definition on any machine. Passes have two, and neither allocates: one tells which bytes
//! and flags an instruction touches, and [`KnownBits`] steps over an instruction.
//!
//! Not modelled: timing, and reaching the registers, SREG or SP through a data address.

mod alu;
mod cpu;
mod effects;
mod helpers;
mod known;
mod legal;
mod library;
mod memory;
mod pseudo;
mod real;
#[cfg(test)]
mod tests;

pub(crate) use effects::{Effects, flag_effects};
pub use known::KnownBits;
pub(crate) use known::unchanged_input;
pub(crate) use legal::is_encodable;
use mi_core::desc::{Opcode, RegSet};
use mi_core::ir::{Function, Inst, InstFlags, Operand, RegOperand};
use mi_core::semantics::{Convention, Expr, Machine, Semantics, Value};

use crate::isa::device::{Device, port};
use crate::isa::{Abi, PRIVATE, flag, is_handler, is_task, register, waived};
use crate::{Avr, op, reg};

/// Runs `inst` on `machine`.
///
/// `None` means that there is no definition: for the opcodes that all targets share, such as `INLINEASM`,
/// for indirect jumps within the function and call frame markers, and for operands of the wrong kind.
#[inline]
pub fn execute<M: Machine + ?Sized>(machine: &mut M, function: &Function, inst: Inst) -> Option<()> {
    let (opcode, operands) = (function.opcode(inst), function.operands(inst));
    let mut cpu = cpu::Cpu { machine, function, opcode, operands, inst: Some(inst) };
    // LLVM numbers the pseudos first.
    if opcode < op::ADCRdRr { cpu.pseudo() } else { cpu.real() }
}

/// The same for a real instruction that need not be in `function`.
#[inline]
pub(crate) fn execute_encoded<M: Machine>(
    machine: &mut M,
    function: &Function,
    opcode: Opcode,
    operands: &[Operand],
) -> Option<()> {
    cpu::Cpu { machine, function, opcode, operands, inst: None }.real()
}

impl Semantics for Avr {
    fn execute<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<()> {
        if !is_encodable(function, function.opcode(inst), function.explicit_operands(inst)) {
            machine.event("an instruction that this device cannot encode", &[]);
        }
        // The tables list SREG as a result of `cpse`, which leaves it alone.
        if function.opcode(inst) == op::CPSE {
            let carry = machine.flag(flag::C);
            machine.set_flag(flag::C, carry);
        }
        if makes_room(function, inst) {
            let pointer = machine.read(RegOperand::read(reg::SP));
            machine.write(RegOperand::def(reg::SP), pointer - pointer.like(1));
            return Some(());
        }
        library::execute(machine, function, inst).or_else(|| execute(machine, function, inst))
    }

    fn call_frame_change(&self, function: &Function, inst: Inst) -> Option<i64> {
        let size = || function.operands(inst).first()?.as_imm();
        match function.opcode(inst) {
            op::ADJCALLSTACKDOWN => size()?.checked_neg(),
            op::ADJCALLSTACKUP => size(),
            _ => None,
        }
    }

    fn follow_helpers(&self, function: &Function, helpers: &[&Function]) -> Result<Function, String> {
        helpers::follow_helpers(function, helpers)
    }

    fn convention(&self, function: &Function) -> Convention {
        let abi = Abi::of(function);
        let mut convention = Convention::default();
        convention.status = reg::SREG;
        convention.flags = &["C", "Z", "N", "V", "S", "H", "T", "I"];
        convention.interrupt_flag = Some(flag::I);
        convention.stack_pointer = reg::SP;
        convention.frame_origin = 3;
        convention.zero = register(abi.zero);
        convention.is_interrupt_handler = abi.is_handler;
        let unsaved = if is_task(function) {
            abi.callee_saved
        } else {
            waived(function).only_if(function.attributes.has(PRIVATE))
        };
        let preserved = abi.preserved - unsaved;
        convention.preserved = Some(preserved.registers().chain([reg::SP]).collect::<RegSet>());
        describe_frame(function, &mut convention);
        convention
    }
}

/// Whether `inst` is one of the pushes of zero that make a small frame. What they store counts for nothing.
fn makes_room(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == op::PUSHRr
        && function.info(inst).flags.contains(InstFlags::FRAME_SETUP)
        && function.reads_reg(inst, Device(function.subtarget()).zero())
        && !is_handler(function)
}

fn describe_frame(function: &Function, convention: &mut Convention) {
    convention.is_frameless = true;
    for inst in function.all_insts() {
        let port = || function.operands(inst).first().and_then(|operand| operand.as_imm());
        let (pushed, sets_pointer) = match function.opcode(inst) {
            // A shared prologue pushes more than it keeps.
            op::PUSHRr if function.info(inst).flags.contains(InstFlags::FRAME_DESTROY) => continue,
            op::PUSHRr if makes_room(function, inst) => (0, true),
            op::PUSHRr => (1, false),
            op::PUSHWRr => (2, false),
            // The prologue may also borrow a register for a moment.
            op::POPRd if function.info(inst).flags.contains(InstFlags::FRAME_SETUP) => {
                convention.saved_bytes = convention.saved_bytes.saturating_sub(1);
                continue;
            }
            op::OUTARr | op::OUTWARr => (0, port() == Some(port::SPL)),
            op::SPWRITE | op::ADJCALLSTACKDOWN => (0, true),
            op::COPY => (0, matches!(function.operands(inst)[0].reg_or_none(), reg::SP | reg::SPL)),
            _ => continue,
        };
        let is_saving = function.info(inst).flags.contains(InstFlags::FRAME_SETUP);
        convention.saved_bytes += if is_saving { pushed } else { 0 };
        convention.pushes_arguments |= pushed > 0 && !is_saving;
        convention.is_frameless &= !sets_pointer && !convention.pushes_arguments;
    }
}
