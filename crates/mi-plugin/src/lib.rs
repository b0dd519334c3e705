//! Runs machine passes written in Rust inside stock clang, llc, lld and rustc.
//!
//! Built as a shared library, this crate is the plug-in: `clang -fpass-plugin=libmi_plugin.so`. As a
//! dependency of another `cdylib`, it gives that library the same passes and those that it [`register!`]s:
//!
//! ```ignore
//! mi_plugin::register!(Placement::before("branch-relaxation", FEED_WATCHDOG).on("avr"));
//! ```

// Unit tests are linked without LLVM, and so without the entry points that use everything else.
#![cfg_attr(test, allow(dead_code))]

#[cfg(feature = "avr")]
mod avr;
#[allow(unsafe_code)]
mod bridge;
mod config;
mod dump;
#[cfg(not(test))]
#[allow(unsafe_code)]
mod entry;
mod pipeline;
mod placement;
mod plan;
mod stock;
mod switches;

pub use mi_core;
pub use mi_core::pass::Placement;
pub use placement::add_placements;
#[cfg(feature = "aarch64")]
pub use target_aarch64;
#[cfg(feature = "arm")]
pub use target_arm;
#[cfg(feature = "avr")]
pub use target_avr;
#[cfg(feature = "x86")]
pub use target_x86;

/// Starts a line of a module's assembly that gives a symbol which the assembly in its functions names.
#[cfg(feature = "avr")]
pub const NAMED_SYMBOL: &str = "; names ";

/// A message for the user. It becomes an LLVM error.
type Result<T> = std::result::Result<T, String>;
