//! AArch64 as a [`Target`].

use mi_core::desc::{RegSet, Tables};
use mi_core::ir::Function;
use mi_core::pass::Pass;
use mi_core::semantics::Semantics;
use mi_core::target::{Dialect, Hooks, Target};

use crate::tables::TABLES;
use crate::{EXTRA_PEEPHOLE, PEEPHOLE};

static DIALECT: Dialect =
    Dialect::COMMON.call_frame_markers(&[crate::op::ADJCALLSTACKDOWN, crate::op::ADJCALLSTACKUP]);

/// The AArch64 family.
#[derive(Clone, Copy, Debug)]
pub struct AArch64;

impl Target for AArch64 {
    fn name(&self) -> &'static str {
        "aarch64"
    }

    fn tables(&self) -> &'static Tables {
        &TABLES
    }

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn has_architecture(&self, architecture: &str) -> bool {
        matches!(
            architecture,
            "aarch64" | "aarch64_be" | "aarch64_32" | "arm64" | "arm64e" | "arm64ec" | "arm64_32"
        )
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

    fn passes(&self) -> &'static [Pass] {
        &[PEEPHOLE, EXTRA_PEEPHOLE]
    }
}
