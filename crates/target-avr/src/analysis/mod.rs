//! What passes know about a [body](crate::body). The editor keeps what is marked on items and blocks fresh.

pub mod frequency;
pub mod liveness;
mod loops;
pub mod values;
mod windows;
mod zero;

pub use liveness::mark_liveness;
pub use loops::Loops;
pub use windows::mark_windows;
pub use zero::mark_zero;
