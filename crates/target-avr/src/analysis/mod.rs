//! What the passes behind pseudo expansion need to know about real AVR code.

mod cost;
mod effects;
mod liveness;
mod markers;
mod policy;

pub use cost::{code_size, cycles, size};
pub use effects::{Abi, Effects, is_skip};
pub use liveness::Liveness;
pub use markers::{Markers, refresh_markers};
pub use policy::Goal;
