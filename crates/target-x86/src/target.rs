//! x86-64 as a [`Target`].

use mi_core::desc::{RegSet, Tables};
use mi_core::ir::Function;
use mi_core::semantics::Semantics;
use mi_core::target::{Dialect, Hooks, Target};

use crate::tables::TABLES;

static DIALECT: Dialect = Dialect::COMMON.function_info(&[("amxProgModel", "None")]);

/// The x86-64 family. 32-bit x86 is not covered: its pointer operands have other classes.
#[derive(Clone, Copy, Debug)]
pub struct X86;

impl Target for X86 {
    fn name(&self) -> &'static str {
        "x86"
    }

    fn tables(&self) -> &'static Tables {
        &TABLES
    }

    fn has_architecture(&self, architecture: &str) -> bool {
        matches!(architecture, "x86_64" | "x86_64h" | "amd64")
    }

    fn default_triple(&self) -> &'static str {
        "x86_64"
    }

    fn architecture_features(&self, _architecture: &str, _cpu: &str) -> String {
        "+64bit-mode,+sse2".to_owned()
    }

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn reserve_registers(&self, function: &Function, reserved: &mut RegSet) {
        crate::reserved::add(function, reserved);
    }

    fn semantics(&self) -> &dyn Semantics {
        &crate::semantics::Definitions
    }

    fn hooks(&self) -> &dyn Hooks {
        self
    }
}
