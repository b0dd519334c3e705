//! What the passes behind pseudo expansion need to know about real AVR code.

mod cost;
mod effects;
mod liveness;
mod markers;
mod policy;

pub use cost::{code_size, cycles, size};
pub use effects::{Abi, EffectTable, Effects, is_skip};
pub use liveness::{Liveness, live_before};
pub use markers::{StaleMarkers, refresh_markers, refresh_markers_in_time};
pub use policy::Goal;
