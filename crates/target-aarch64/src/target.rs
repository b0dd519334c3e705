//! AArch64 as a [`Target`].

use mi_core::desc::Tables;
use mi_core::target::{Dialect, Target};

use crate::tables::TABLES;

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
}
