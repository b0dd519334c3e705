//! The facts about a device that LLVM's tables lack.
//!
//! A toolchain that knows the device states them as attributes of each function. Without those, they follow
//! from the name of the CPU.

use mi_core::ir::Function;

use crate::feature;
use crate::isa::device::Device;
use crate::isa::{Regs, byte};

/// The attribute that lists, with commas, the variables that the reduced core's `lds` and `sts` reach.
pub const DIRECT_VARIABLES: &str = "avr-direct-variables";

/// The device that a function is compiled for.
#[derive(Clone, Copy)]
pub struct Chip<'f>(pub &'f Function);

impl<'f> Chip<'f> {
    fn core(self) -> Device<'f> {
        Device(self.0.subtarget())
    }

    fn stated(self, attribute: &str) -> Option<bool> {
        self.0.attributes.get(attribute).map(|value| value != "0")
    }

    /// Whether the stack can lie above address 255, so that a new frame has to write SPH.
    pub fn has_wide_stack(self) -> bool {
        self.stated("avr-sph").unwrap_or_else(|| self.core().has_wide_stack())
    }

    /// Whether one `out` sets the stack pointer. Unless the toolchain says so, the code stays LLVM's.
    pub fn sets_stack_at_once(self) -> bool {
        self.stated("avr-sph") == Some(false)
    }

    /// Whether an interrupt can come and then return.
    pub fn has_interrupts(self) -> bool {
        self.stated("avr-interrupts").unwrap_or(true)
    }

    /// Whether SPH exists.
    pub fn has_sph(self) -> bool {
        self.stated("avr-sph").unwrap_or_else(|| self.core().has_sph())
    }

    /// Whether EIND exists, and with it `eicall` and `eijmp`.
    pub fn has_eind(self) -> bool {
        self.stated("avr-eind").unwrap_or_else(|| self.core().has_wide_program_counter())
    }

    /// Whether data accesses have banks: RAMPD for `lds` and `sts`, and RAMPX, RAMPY and RAMPZ for the pointers.
    pub fn has_rampd(self) -> bool {
        self.stated("avr-rampd").unwrap_or_else(|| self.core().has_rampd())
    }

    /// Whether RAMPZ exists.
    pub fn has_rampz(self) -> bool {
        self.stated("avr-rampz").unwrap_or_else(|| self.core().0.has(feature::ELPM) || self.has_rampd())
    }

    /// The registers that hold global variables. Compiled code never allocates, saves or restores them.
    pub fn fixed_registers(self) -> Regs {
        let Some(list) = self.0.attributes.get("avr-fixed-registers") else { return Regs::NONE };
        let numbers = list.split(',').filter_map(|number| number.trim().parse().ok());
        numbers.filter(|number| (self.core().temporary_byte() + 2..32).contains(number)).map(byte).collect()
    }

    /// Whether `lds` and `sts` reach all of the variable `name`.
    pub fn addresses_directly(self, name: &str) -> bool {
        let listed = self.0.attributes.get(DIRECT_VARIABLES).unwrap_or_default();
        !self.core().is_reduced() || listed.split(',').any(|variable| variable == name)
    }
}
