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

/// From the table of aliases in LLVM 22's `AArch64TargetParserDef.inc`.
const CPU_ALIASES: &[(&str, &str)] = &[
    ("apple-a18", "apple-m4"),
    ("apple-a19", "apple-m5"),
    ("apple-a8", "apple-a7"),
    ("apple-a9", "apple-a7"),
    ("apple-latest", "apple-m5"),
    ("apple-m1", "apple-a14"),
    ("apple-m2", "apple-a15"),
    ("apple-m3", "apple-a16"),
    ("apple-s10", "apple-a16"),
    ("apple-s4", "apple-a12"),
    ("apple-s5", "apple-a12"),
    ("apple-s6", "apple-a13"),
    ("apple-s7", "apple-a13"),
    ("apple-s8", "apple-a13"),
    ("apple-s9", "apple-a16"),
    ("cobalt-100", "neoverse-n2"),
    ("cyclone", "apple-a7"),
];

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

    fn cpu_aliases(&self) -> &'static [(&'static str, &'static str)] {
        CPU_ALIASES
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
