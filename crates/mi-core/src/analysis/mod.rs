//! Facts derived from a function. Each is a snapshot: compute it again after an edit that outdates it.

mod dominators;
mod kills;
mod loops;
mod order;
mod unit_liveness;
mod virtual_liveness;

pub use dominators::Dominators;
pub use loops::{Loop, Loops};
pub use order::{postorder, preorder};
pub use unit_liveness::{LiveUnits, UnitLiveness};
pub use virtual_liveness::VirtualLiveness;
