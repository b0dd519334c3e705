//! What a target crate gives `mi-core`: tables, passes and a few hooks.

mod hooks;
mod subtarget;

pub use hooks::{BranchKind, Hooks, OperandList};
pub use subtarget::{Subtarget, SubtargetError};

use crate::desc::{Opcode, RegSet, Tables};
use crate::ir::Function;
use crate::pass::Pass;
use crate::semantics::{Semantics, Uninterpreted};

/// A processor family.
pub trait Target: Sync {
    /// The family's name, which is also the Cargo feature that enables it in `mi-driver`.
    fn name(&self) -> &'static str;

    /// The generated tables.
    fn tables(&self) -> &'static Tables;

    /// Whether the first part of a triple, such as `thumbv7m`, belongs to this family.
    fn has_architecture(&self, architecture: &str) -> bool;

    /// The triple of a file that names none.
    fn default_triple(&self) -> &'static str {
        self.name()
    }

    /// The CPU that llc assumes when none is named.
    fn default_cpu(&self) -> &'static str {
        "generic"
    }

    /// Other names of CPUs, each with the name in the tables.
    fn cpu_aliases(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The features that an architecture adds to those of `cpu`, in the syntax of `-mattr`.
    fn architecture_features(&self, _architecture: &str, _cpu: &str) -> String {
        String::new()
    }

    /// The passes that belong to this target.
    fn passes(&self) -> &'static [Pass] {
        &[]
    }

    /// How this target's MIR text departs from the common form.
    fn dialect(&self) -> &'static Dialect {
        &Dialect::COMMON
    }

    /// Adds the registers that `function` reserves beyond those that every function does.
    fn reserve_registers(&self, _function: &Function, _reserved: &mut RegSet) {}

    /// What target-independent passes need to know about instructions beyond the tables.
    fn hooks(&self) -> &dyn Hooks {
        &hooks::TablesOnly
    }

    /// What the target's instructions mean.
    fn semantics(&self) -> &dyn Semantics {
        &Uninterpreted
    }
}

/// How a target's MIR text departs from the common form. Start from [`Dialect::COMMON`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Dialect {
    pub(crate) function_info: &'static [(&'static str, &'static str)],
    pub(crate) condition_comments: &'static [&'static str],
    pub(crate) operand_flags: &'static [(&'static str, u16)],
    pub(crate) one_cpu_per_module: bool,
    pub(crate) call_frame_markers: &'static [Opcode],
}

impl Dialect {
    /// No departures.
    pub const COMMON: Self = Self {
        function_info: &[],
        condition_comments: &[],
        operand_flags: &[],
        one_cpu_per_module: false,
        call_frame_markers: &[],
    };

    /// The keys of `machineFunctionInfo` that llc always prints, with their defaults.
    pub const fn function_info(self, function_info: &'static [(&'static str, &'static str)]) -> Self {
        Self { function_info, ..self }
    }

    /// The comment that follows each value of an instruction's first predicate operand.
    pub const fn condition_comments(self, condition_comments: &'static [&'static str]) -> Self {
        Self { condition_comments, ..self }
    }

    /// Names for the bits of `target-flags` that LLVM has no names for.
    pub const fn operand_flags(self, operand_flags: &'static [(&'static str, u16)]) -> Self {
        Self { operand_flags, ..self }
    }

    /// The instructions from whose first operand llc works out a `maxCallFrameSize` that is missing.
    pub const fn call_frame_markers(self, call_frame_markers: &'static [Opcode]) -> Self {
        Self { call_frame_markers, ..self }
    }

    /// `-mcpu` outranks a function's `target-cpu`, since llc ignores that attribute on this target.
    pub const fn one_cpu_per_module(self) -> Self {
        Self { one_cpu_per_module: true, ..self }
    }

    /// Whether llc goes by `-mcpu` alone.
    pub const fn has_one_cpu_per_module(&self) -> bool {
        self.one_cpu_per_module
    }
}
