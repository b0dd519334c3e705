//! 32-bit Arm as a [`Target`].

use mi_core::desc::{RegSet, Tables};
use mi_core::ir::Function;
use mi_core::pass::Pass;
use mi_core::semantics::Semantics;
use mi_core::target::{Dialect, Hooks, Target};

use crate::MVE_VPT_OPTS;
use crate::tables::TABLES;

static DIALECT: Dialect = Dialect::COMMON.function_info(&[("isLRSpilled", "false")]).condition_comments(&[
    "CC::eq", "CC::ne", "CC::hs", "CC::lo", "CC::mi", "CC::pl", "CC::vs", "CC::vc", "CC::hi", "CC::ls",
    "CC::ge", "CC::lt", "CC::gt", "CC::le", "CC::al",
]);

/// The 32-bit Arm family, in A32 and in Thumb.
#[derive(Clone, Copy, Debug)]
pub struct Arm;

/// Whether an architecture such as `thumbebv7em` is Thumb, and its version: `v7em`.
fn split_architecture(architecture: &str) -> Option<(bool, &str)> {
    let thumb = architecture.strip_prefix("thumb");
    let rest = thumb.or_else(|| architecture.strip_prefix("arm"))?;
    let version = rest.trim_start_matches("eb").trim_end_matches("eb");
    (version.is_empty() || version.starts_with('v')).then_some((thumb.is_some(), version))
}

/// The feature that stands for a version, such as `armv7e-m` for `v7em`.
fn version_feature(version: &str) -> Option<&'static str> {
    let spelt_out = match version {
        "v5" => "v5t",
        "v5e" => "v5te",
        "v6sm" => "v6m",
        "v6z" | "v6zk" => "v6kz",
        "v7" | "v7l" | "v7hl" => "v7a",
        "v8" | "v8l" => "v8a",
        "v9" => "v9a",
        other => other,
    };
    let names = |feature: &str| {
        feature
            .strip_prefix("arm")
            .is_some_and(|known| known.split('-').flat_map(str::chars).eq(spelt_out.chars()))
    };
    TABLES.feature_names().find(|feature| names(feature))
}

impl Target for Arm {
    fn name(&self) -> &'static str {
        "arm"
    }

    fn tables(&self) -> &'static Tables {
        &TABLES
    }

    fn has_architecture(&self, architecture: &str) -> bool {
        split_architecture(architecture)
            .is_some_and(|(_, version)| version.is_empty() || version_feature(version).is_some())
    }

    /// The version only counts when no CPU is named. M-profile cores have nothing but Thumb.
    fn architecture_features(&self, architecture: &str, cpu: &str) -> String {
        let (thumb, version) = split_architecture(architecture).unwrap_or_default();
        let feature = version_feature(version).unwrap_or_default();
        let mode = if thumb || feature.contains("-m") { "+thumb-mode,+v4t" } else { "" };
        format!("{},{mode}", if cpu == "generic" { feature } else { "" })
    }

    fn passes(&self) -> &'static [Pass] {
        &[MVE_VPT_OPTS]
    }

    fn semantics(&self) -> &dyn Semantics {
        self
    }

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn reserve_registers(&self, function: &Function, reserved: &mut RegSet) {
        crate::reserved::add(function, reserved);
    }

    fn hooks(&self) -> &dyn Hooks {
        self
    }
}
