//! The questions that target-independent passes ask about instructions.

/// Knowledge of a target's instructions that LLVM keeps in code, not in tables.
pub trait Hooks {}

/// The hooks of a target that has nothing to add to its tables.
pub(super) struct TablesOnly;

impl Hooks for TablesOnly {}
