//! avr-gcc's calling convention, and what functions may agree on beyond it.

use mi_core::ir::Function;

use super::asm::Asm;
use super::operands::Constant;
use super::regs::{Byte, Regs, Y, byte, flag, pair};
use crate::isa::chip::Chip;
use crate::isa::device::{Device, port};
use crate::op;

/// The attribute of a function that only direct calls in its own module reach.
pub const PRIVATE: &str = "avr-private";

/// Whether `function` is an interrupt handler.
pub fn is_handler(function: &Function) -> bool {
    let mut last_insts = function.blocks().filter_map(|block| function.code(block).next_back());
    ["interrupt", "signal", "avr_intrcc", "avr_signalcc"].iter().any(|name| function.attributes.has(name))
        || last_insts.any(|inst| function.opcode(inst) == op::RETI)
}

/// Whether `function` has one of the attributes by which avr-gcc saves no registers for its caller.
pub fn is_task(function: &Function) -> bool {
    function.attributes.has("OS_main") || function.attributes.has("OS_task")
}

/// The callee-saved registers that the callers of `function` do not expect back. Its returns list them as results.
pub fn waived(function: &Function) -> Regs {
    let ret = function.all_insts().find(|&inst| function.opcode(inst) == op::RET);
    let results =
        ret.into_iter().flat_map(|ret| function.reg_operands(ret)).filter(|(_, operand)| operand.is_def());
    results.map(|(_, operand)| Regs::of(operand.reg)).collect()
}

/// The registers that have a role in one function.
#[derive(Clone, Copy, Debug)]
pub struct Abi {
    /// The registers that the core has.
    pub registers: Regs,
    /// The register that holds nothing across a call or inline assembly.
    pub temporary: Byte,
    /// The register that is zero at every call and return, and on entry unless this is a handler.
    pub zero: Byte,
    /// The registers that hold global variables.
    pub fixed: Regs,
    /// All others.
    pub allocatable: Regs,
    /// Those of them that a function hands back as it got them.
    pub callee_saved: Regs,
    /// Whether the function is an interrupt handler. It may only touch registers and flags that it saves.
    pub is_handler: bool,
    /// What the caller sees besides the result: everything, if this is a handler.
    pub preserved: Regs,
}

impl Abi {
    /// The roles in `function`.
    pub fn of(function: &Function) -> Self {
        let (is_handler, device) = (is_handler(function), Device(function.subtarget()));
        let (temporary, fixed) = (device.temporary_byte(), Chip(function).fixed_registers());
        let (registers, zero) = (Regs::range(temporary..=31), temporary + 1);
        let allocatable = registers - pair(temporary) - fixed;
        let callee_saved =
            (pair(Y) | Regs::range(if device.is_reduced() { 18..=19 } else { 2..=17 })) - fixed;
        let preserved =
            if is_handler { (registers - fixed) | Regs::FLAGS } else { callee_saved | byte(zero) };
        let preserved = preserved | Regs::ALWAYS_LIVE;
        Self { registers, temporary, zero, fixed, allocatable, callee_saved, is_handler, preserved }
    }

    /// The temporary and the zero register.
    pub fn reserved(&self) -> Regs {
        pair(self.temporary)
    }

    /// The allocatable registers that a call may change.
    pub fn caller_saved(&self) -> Regs {
        self.allocatable - self.callee_saved
    }
}

/// How a frame's code copies the stack pointer to Y and back.
pub struct StackPointerCopies {
    pub read: Vec<Asm>,
    /// No interrupt finds one byte of the stack pointer changed and the other not.
    pub write: Vec<Asm>,
}

impl StackPointerCopies {
    /// The code for the device of `function`.
    pub fn of(function: &Function) -> Self {
        let (chip, device) = (Chip(function), Device(function.subtarget()));
        let [spl, sph, sreg] = [port::SPL, port::SPH, port::SREG].map(|port| port as u8);
        let high = if chip.has_sph() { Asm::In(Y + 1, sph) } else { Asm::Ldi(Y + 1, Constant::Number(0)) };
        let write = if chip.sets_stack_at_once() {
            vec![Asm::Out(spl, Y)]
        } else if device.guards_stack_pointer() {
            vec![Asm::Out(spl, Y), Asm::Out(sph, Y + 1)]
        } else if !chip.has_interrupts() && chip.has_wide_stack() {
            vec![Asm::Out(sph, Y + 1), Asm::Out(spl, Y)]
        } else {
            let saved = device.temporary_byte();
            let mut code = vec![Asm::In(saved, sreg), Asm::Bclr(flag::I as u8)];
            if chip.has_wide_stack() {
                code.push(Asm::Out(sph, Y + 1));
            }
            code.extend([Asm::Out(sreg, saved), Asm::Out(spl, Y)]);
            code
        };
        Self { read: vec![Asm::In(Y, spl), high], write }
    }
}
