//! How a library adds passes of its own.

use std::sync::{Mutex, PoisonError};

use mi_core::pass::Placement;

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
