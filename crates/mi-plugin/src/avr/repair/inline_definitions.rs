//! C's `inline` without `static` or `extern` defines no symbol, and firmware seldom has the definition elsewhere.
//!
//! It links wherever avr-gcc inlines every call, so the calls that we leave need a body too. C lets any call use the
//! one in sight.

use target_avr::Device;

use crate::bridge::ir::Module;

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    // In other hosts such a body may come from ThinLTO, and in C++ from a template that another file has.
    if !crate::bridge::is_built_in() {
        return;
    }
    for function in module.definitions() {
        let name = function.name();
        if function.is_only_for_inlining()
            && !name.starts_with("_Z")
            && !function.has_attribute("alwaysinline")
            && function.is_only_called()
        {
            // Its assembly may call the real one.
            function.rename(&format!("{name}.inline"));
            function.make_local();
        }
    }
}
