//! AVR as a [`Target`].

use mi_core::desc::{RegSet, Tables};
use mi_core::ir::Function;
use mi_core::pass::Pass;
use mi_core::semantics::Semantics;
use mi_core::target::{Dialect, Hooks, Target};

use crate::isa::device::Device;
use crate::isa::selector;
use crate::tables::TABLES;
use crate::{class, pipeline};

static DIALECT: Dialect = Dialect::COMMON.one_cpu_per_module().operand_flags(&[
    ("avr-lo", selector::LOW),
    ("avr-hi", selector::HIGH),
    ("avr-neg", selector::NEGATED),
]);

/// The AVR family.
#[derive(Clone, Copy, Debug)]
pub struct Avr;

impl Target for Avr {
    fn name(&self) -> &'static str {
        "avr"
    }

    fn tables(&self) -> &'static Tables {
        &TABLES
    }

    fn has_architecture(&self, architecture: &str) -> bool {
        architecture == "avr"
    }

    fn default_cpu(&self) -> &'static str {
        "avr2"
    }

    fn passes(&self) -> &'static [Pass] {
        &pipeline::PASSES
    }

    fn semantics(&self) -> &dyn Semantics {
        self
    }

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    /// The reduced core lacks r0 to r15, and keeps its temporary and its zero in r16 and r17.
    fn reserve_registers(&self, function: &Function, reserved: &mut RegSet) {
        if Device(function.subtarget()).is_reduced() {
            for byte in TABLES.members(class::GPR8).filter(|&byte| TABLES.encoding(byte) < 18) {
                reserved.insert(byte);
                reserved.extend(TABLES.super_registers(byte));
            }
        }
    }

    fn hooks(&self) -> &dyn Hooks {
        self
    }
}
