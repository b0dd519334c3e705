//! avr-gcc's calling convention.

use mi_core::ir::Function;

use super::{Byte, Places, Y, byte, pair};
use crate::chip::Chip;
use crate::device::Device;
use crate::op;

/// The registers that a function must hand back as it got them, besides the zero register.
pub fn callee_saved(device: Device<'_>) -> Places {
    pair(Y) | if device.is_reduced() { Places::range(18..=19) } else { Places::range(2..=17) }
}

/// Whether `function` is an interrupt handler.
pub fn is_handler(function: &Function) -> bool {
    let mut last_insts = function.blocks().filter_map(|block| function.code(block).next_back());
    ["interrupt", "signal", "avr_intrcc", "avr_signalcc"].iter().any(|name| function.attributes.has(name))
        || last_insts.any(|inst| function.opcode(inst) == op::RETI)
}

/// The registers that have a role in one function.
#[derive(Clone, Copy, Debug)]
pub struct Abi {
    /// The registers that the core has.
    pub registers: Places,
    /// The register that holds nothing across a call or inline assembly.
    pub temporary: Byte,
    /// The register that is zero at every call and return, and on entry unless this is a handler.
    pub zero: Byte,
    /// Whether the function is an interrupt handler. It may only touch registers and flags that it saves.
    pub is_handler: bool,
    /// What the caller sees besides the result: everything, if this is a handler.
    pub preserved: Places,
    /// The registers that hold global variables.
    pub fixed: Places,
}

impl Abi {
    /// The roles in `function`.
    pub fn of(function: &Function) -> Self {
        let (is_handler, device) = (is_handler(function), Device(function.subtarget()));
        let temporary = device.temporary_byte();
        let (registers, zero) = (Places::range(temporary..=31), temporary + 1);
        let preserved =
            if is_handler { registers | Places::FLAGS } else { callee_saved(device) | byte(zero) };
        let fixed = Chip(function).fixed_registers();
        Self {
            registers,
            temporary,
            zero,
            is_handler,
            preserved: (preserved - fixed) | Places::ALWAYS_LIVE,
            fixed,
        }
    }

    /// The two registers that are never allocated.
    pub fn reserved(&self) -> Places {
        byte(self.temporary) | byte(self.zero)
    }
}
