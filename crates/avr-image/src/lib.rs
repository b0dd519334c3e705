//! Linked AVR programs: a simulator, the stack's bound, and the comparison of two builds.
//!
//! All three read an [`Image`], and decode it with [`target_avr::machine_code`].

pub mod compare;
mod image;
pub mod simulator;
pub mod stack;

pub use image::Image;
