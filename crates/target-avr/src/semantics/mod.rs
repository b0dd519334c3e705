//! What AVR instructions mean.
//!
//! Real instructions follow the AVR Instruction Set Manual. A pseudo is defined by what it is for, on whole
//! words; the flags that it makes no promise about are undefined.
//!
//! [`execute`] runs a definition on any machine. Two machines for passes come with it, and neither
//! allocates: [`Footprint`] tells which bytes and flags an instruction touches, and [`KnownBits`] steps over
//! an instruction.
//!
//! Not modelled: timing, and reaching the registers, SREG or SP through a data address.

mod alu;
mod cpu;
mod footprint;
mod known;
mod legal;
pub(crate) mod library;
mod memory;
mod pseudo;
mod real;
#[cfg(test)]
mod tests;

pub use footprint::{Footprint, Places};
pub use known::KnownBits;
use mi_core::desc::{Reg, RegSet};
use mi_core::ir::{Function, Inst, InstFlags};
use mi_core::semantics::{Convention, Expr, Machine, Semantics};

use crate::device::{Device, port};
use crate::{Avr, op, reg};

/// The positions of the flags in SREG.
pub mod flag {
    /// Carry.
    pub const C: u32 = 0;
    /// Zero.
    pub const Z: u32 = 1;
    /// Negative.
    pub const N: u32 = 2;
    /// Signed overflow.
    pub const V: u32 = 3;
    /// The sign that the result would have without overflow.
    pub const S: u32 = 4;
    /// Carry out of the low nibble.
    pub const H: u32 = 5;
    /// The bit that `bst` and `bld` move.
    pub const T: u32 = 6;
    /// Interrupts are enabled.
    pub const I: u32 = 7;
}

/// Runs `inst` on `machine`.
///
/// `None` means that there is no definition: for the opcodes that all targets share, such as `INLINEASM`,
/// for indirect jumps within the function and call frame markers, and for operands of the wrong kind.
#[inline]
pub fn execute<M: Machine + ?Sized>(machine: &mut M, function: &Function, inst: Inst) -> Option<()> {
    let mut cpu = cpu::Cpu::new(machine, function, inst);
    // LLVM numbers the pseudos first.
    if function.opcode(inst) < op::ADCRdRr { cpu.pseudo() } else { cpu.real() }
}

/// Whether `function` is an interrupt handler.
pub(crate) fn is_handler(function: &Function) -> bool {
    let mut last_insts = function.blocks().filter_map(|block| function.code(block).next_back());
    ["interrupt", "signal", "avr_intrcc", "avr_signalcc"].iter().any(|name| function.attributes.has(name))
        || last_insts.any(|inst| function.opcode(inst) == op::RETI)
}

/// The registers that `function` hands back as it got them.
pub(crate) fn preserved_registers(function: &Function, is_handler: bool) -> impl Iterator<Item = Reg> {
    let saved = match Device(function.subtarget()).is_reduced() {
        _ if is_handler => 0..32,
        true => 17..20,
        false => 1..18,
    };
    saved.map(byte_register).chain([reg::R29R28, reg::SP]).chain(is_handler.then_some(reg::SREG))
}

/// The register with the number `number`, below 32.
#[inline]
fn byte_register(number: u32) -> Reg {
    Reg::from_bits(reg::R0.bits() + number)
}

impl Semantics for Avr {
    fn execute<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<()> {
        if !legal::is_encodable(function, inst) {
            machine.event("an instruction that this device cannot encode", &[]);
        }
        // The tables list SREG as a result of `cpse`, which leaves it alone.
        if function.opcode(inst) == op::CPSE {
            let carry = machine.flag(flag::C);
            machine.set_flag(flag::C, carry);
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

    fn convention(&self, function: &Function) -> Convention {
        let is_handler = is_handler(function);
        let mut convention = Convention::default();
        convention.status = reg::SREG;
        convention.flags = &["C", "Z", "N", "V", "S", "H", "T", "I"];
        convention.interrupt_flag = Some(flag::I);
        convention.stack_pointer = reg::SP;
        convention.frame_origin = 3;
        convention.zero = Device(function.subtarget()).zero();
        convention.is_interrupt_handler = is_handler;
        convention.preserved = Some(preserved_registers(function, is_handler).collect::<RegSet>());
        describe_frame(function, &mut convention);
        convention
    }
}

fn describe_frame(function: &Function, convention: &mut Convention) {
    convention.is_frameless = true;
    for inst in function.all_insts() {
        let port = || function.operands(inst).first().and_then(|operand| operand.as_imm());
        let (pushed, sets_pointer) = match function.opcode(inst) {
            op::PUSHRr => (1, false),
            op::PUSHWRr => (2, false),
            // The prologue may also borrow a register for a moment.
            op::POPRd if function.info(inst).flags.contains(InstFlags::FRAME_SETUP) => {
                convention.saved_bytes = convention.saved_bytes.saturating_sub(1);
                continue;
            }
            op::OUTARr | op::OUTWARr => (0, port() == Some(port::SPL)),
            op::SPWRITE | op::ADJCALLSTACKDOWN => (0, true),
            _ => continue,
        };
        let is_saving = function.info(inst).flags.contains(InstFlags::FRAME_SETUP);
        convention.saved_bytes += if is_saving { pushed } else { 0 };
        convention.pushes_arguments |= pushed > 0 && !is_saving;
        convention.is_frameless &= !sets_pointer && !convention.pushes_arguments;
    }
}
