//! Where in LLVM's pipeline a pass runs, and how a library adds its own.

use std::sync::{Mutex, PoisonError};

use mi_core::pass::Pass;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Before,
    Instead,
    After,
}

/// A pass with its place in the pipeline.
///
/// The place is named after one of LLVM's passes, as `llc -debug-pass=Arguments` lists them, whether or not
/// the plug-in replaces that one. The pass runs wherever LLVM adds it, and not at all in a pipeline without
/// it. Passes with the same place run in the order in which they were registered, the plug-in's own first.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub(crate) pass: Pass,
    pub(crate) side: Side,
    pub(crate) anchor: &'static str,
    pub(crate) target: Option<&'static str>,
}

impl Placement {
    /// Runs `pass` in front of LLVM's pass `anchor`.
    pub const fn before(anchor: &'static str, pass: Pass) -> Self {
        Self { pass, side: Side::Before, anchor, target: None }
    }

    /// Runs `pass` behind LLVM's pass `anchor`.
    pub const fn after(anchor: &'static str, pass: Pass) -> Self {
        Self { pass, side: Side::After, anchor, target: None }
    }

    /// Runs `pass` in place of LLVM's pass `anchor`, and of any replacement that was registered earlier.
    pub const fn instead_of(anchor: &'static str, pass: Pass) -> Self {
        Self { pass, side: Side::Instead, anchor, target: None }
    }

    /// Limits it to one target: `aarch64`, `arm`, `avr` or `x86`.
    pub const fn on(self, target: &'static str) -> Self {
        Self { target: Some(target), ..self }
    }
}

static REGISTERED: Mutex<Vec<Placement>> = Mutex::new(Vec::new());

/// What [`register!`](crate::register) calls when the library is loaded.
pub fn add_placements(placements: &[Placement]) {
    REGISTERED.lock().unwrap_or_else(PoisonError::into_inner).extend(placements);
}

pub(crate) fn registered() -> Vec<Placement> {
    REGISTERED.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Adds [`Placement`]s to the plug-in that this `cdylib` becomes.
#[macro_export]
macro_rules! register {
    ($($placement:expr),+ $(,)?) => {
        $crate::on_load!($crate::add_placements(&[$($placement),+]));
    };
}

/// Evaluates an expression when the library is loaded. `llc -load` calls nothing else.
#[doc(hidden)]
#[macro_export]
macro_rules! on_load {
    ($action:expr) => {
        const _: () = {
            extern "C" fn on_load() {
                $action
            }
            #[used]
            #[allow(unsafe_code)]
            #[unsafe(link_section = ".init_array")]
            static ON_LOAD: extern "C" fn() = on_load;
        };
    };
}
