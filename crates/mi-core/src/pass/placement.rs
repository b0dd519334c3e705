//! Where in LLVM's pipeline a pass runs.

use super::Pass;

/// Where a pass stands relative to one of LLVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// It runs before LLVM's.
    Before,
    /// It runs in place of LLVM's.
    Instead,
    /// It runs after LLVM's.
    After,
}

/// A pass with its place in the pipeline.
///
/// The place is named after one of LLVM's passes, as `llc -debug-pass=Arguments` lists them, whether or not
/// the plug-in replaces that one. The pass runs wherever LLVM adds it, and not at all in a pipeline without
/// it. Passes with the same place run in the order in which they were registered, the plug-in's own first.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Placement {
    /// The pass.
    pub pass: Pass,
    /// Where it stands relative to `anchor`.
    pub side: Side,
    /// The name of LLVM's pass.
    pub anchor: &'static str,
    /// The one target that it runs for, if it does not run for all.
    pub target: Option<&'static str>,
    /// Further passes of LLVM that do not run if this one is on.
    pub displaced: &'static [&'static str],
    /// Earlier passes of LLVM that may as well run after this one.
    pub postponed: &'static [&'static str],
}

impl Placement {
    /// Runs `pass` before LLVM's pass `anchor`.
    pub const fn before(anchor: &'static str, pass: Pass) -> Self {
        Self { pass, side: Side::Before, anchor, target: None, displaced: &[], postponed: &[] }
    }

    /// Runs `pass` after LLVM's pass `anchor`.
    pub const fn after(anchor: &'static str, pass: Pass) -> Self {
        Self { pass, side: Side::After, anchor, target: None, displaced: &[], postponed: &[] }
    }

    /// Runs `pass` in place of LLVM's pass `anchor`, and of any replacement that was registered earlier.
    pub const fn instead_of(anchor: &'static str, pass: Pass) -> Self {
        Self { pass, side: Side::Instead, anchor, target: None, displaced: &[], postponed: &[] }
    }

    /// Also takes LLVM's passes `names` out, as it does their work. Other passes can still be placed at them.
    pub const fn displacing(self, names: &'static [&'static str]) -> Self {
        Self { displaced: names, ..self }
    }

    /// Lets LLVM's passes `names` wait until the passes around them have run, which saves a conversion.
    /// One at which a pass is placed keeps its turn.
    pub const fn postponing(self, names: &'static [&'static str]) -> Self {
        Self { postponed: names, ..self }
    }

    /// Limits it to one target: `aarch64`, `arm`, `avr` or `x86`.
    pub const fn on(self, target: &'static str) -> Self {
        Self { target: Some(target), ..self }
    }
}
