//! The Rust half of the bridge to LLVM. The C++ half is in `bridge/`, beside `src/`.
//!
//! A function crosses as a few flat arrays of [`records`], the same in both directions. Blocks, instructions
//! and registers have the same ids on both sides, so C++ can compare what comes back with what it has and
//! touch only what changed. Everything that `mi-core` does not model is a payload with a handle, and stays
//! in LLVM's memory. The order of use lists and predecessor lists crosses too, since it steers later passes.

mod export;
mod frame;
mod handles;
pub mod host;
mod import;
#[cfg(feature = "avr")]
pub mod ir;
#[cfg(target_pointer_width = "64")]
mod layouts;
#[cfg_attr(not(feature = "avr"), allow(dead_code))]
pub mod metadata;
mod mirror;
mod names;
pub mod records;
pub mod unit;

#[cfg(feature = "avr")]
pub use host::is_built_in;
pub use host::{Machine, Subtargets, is_host_pass};
pub use mirror::{Mirror, Module};
pub use unit::UnitMirror;

/// Declares types that only C++ can look into.
macro_rules! foreign_types {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub struct $name {
            _private: [u8; 0],
            _not_send: std::marker::PhantomData<(*mut u8, std::marker::PhantomPinned)>,
        }
    )*};
}
use foreign_types;
