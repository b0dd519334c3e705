//! The static description of a target: opcodes, registers, classes, masks, CPUs and features.
//!
//! Everything is a small number that equals LLVM's own, and [`Tables`] answers questions about the
//! numbers. Target crates have a named constant for each.

mod class;
mod foreign;
pub(crate) mod hash;
mod ids;
pub(crate) mod names;
mod opcode;
pub mod raw;
mod register;

pub use foreign::{ForeignOpcode, ForeignOperand};
pub use ids::{Feature, LaneMask, Opcode, Reg, RegClass, RegUnit, SubReg, VReg};
pub use opcode::{InstDesc, OperandDesc, Traits};
pub use register::RegSet;

/// The tables of one target, as dumped from LLVM.
pub struct Tables {
    pub(crate) raw: raw::RawTables,
    /// How many opcodes were generated.
    native_opcodes: usize,
}

impl Tables {
    /// The tables that `cargo xtask gen-targets` has generated.
    pub const fn new(raw: raw::RawTables) -> Self {
        Self { native_opcodes: raw.opcodes.len(), raw }
    }

    /// The names that `-mcpu` takes.
    pub fn cpu_names(&self) -> impl Iterator<Item = &'static str> {
        self.raw.cpu_names.iter()
    }

    /// The names that `-mattr` takes, in the order of their [`Feature`] numbers.
    pub fn feature_names(&self) -> impl Iterator<Item = &'static str> {
        self.raw.feature_names.iter()
    }

    #[inline]
    fn numbers(&self, list: raw::List) -> &'static [u16] {
        raw::slice(self.raw.numbers, list)
    }

    #[inline]
    pub(crate) fn words(&self, list: raw::List) -> &'static [u32] {
        raw::slice(self.raw.words, list)
    }

    #[inline]
    fn registers_in(
        &self,
        list: raw::List,
    ) -> impl ExactSizeIterator<Item = Reg> + DoubleEndedIterator + Clone + use<> {
        self.numbers(list).iter().map(|&number| Reg::physical(number))
    }
}
