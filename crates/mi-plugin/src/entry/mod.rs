//! The bridge's way in: what the host calls. Nothing here unwinds: a failure comes back as a message, which C++ reports.

#[cfg(feature = "avr")]
mod avr;

use std::ffi::c_char;

use crate::Result;
use crate::bridge::host::{HostFunction, PassBuilder};
use crate::bridge::records::{Slice, Text};
use crate::bridge::unit::HostUnit;
use crate::bridge::{Machine, Mirror, Module, UnitMirror, host};
use crate::pipeline::{Pipeline, catch_panic};
use crate::plan::Addition;

unsafe extern "C" {
    fn mi_install();
}

// A program that has LLVM linked in must construct LLVM's static objects first.
crate::on_load!(if !host::is_built_in() {
    if let Err(message) = host::check_build() {
        // Not even LLVM's error handling can be called.
        eprintln!("error: mi-plugin: {message}");
        std::process::exit(1)
    }
    mi_install_plugin();
});

#[unsafe(no_mangle)]
extern "C" fn mi_install_plugin() {
    // SAFETY: the host's classes have the layout of the headers.
    unsafe { mi_install() };
    #[cfg(feature = "avr")]
    avr::install();
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_ir_passes: extern "C" fn(&PassBuilder),
    before_code_generation: Option<extern "C" fn()>,
}

/// clang, lld and rustc only accept a library that has this function.
#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    #[cfg(feature = "avr")]
    use avr::register_ir_passes;
    #[cfg(not(feature = "avr"))]
    extern "C" fn register_ir_passes(_: &PassBuilder) {}
    PluginInfo {
        api_version: 2,
        name: c"mi-plugin".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register_ir_passes,
        before_code_generation: None,
    }
}

/// What C++ holds as an `mi::Pipeline`.
struct Held {
    pipeline: Pipeline,
    /// The answer of the last [`mi_pipeline_meet`].
    steps: Vec<u32>,
}

/// The message is never freed, because the compilation fails with it.
fn guard<T>(error: &mut Text<'static>, work: impl FnOnce() -> Result<T>) -> Option<T> {
    catch_panic(work)
        .map_err(|message| *error = format!("mi-plugin: {message}").leak().as_bytes().into())
        .ok()
}

#[unsafe(no_mangle)]
extern "C" fn mi_pipeline_open(
    machine: &Machine,
    triple: Text<'_>,
    opt_level: u8,
    error: &mut Text<'static>,
) -> Option<Box<Held>> {
    let pipeline = guard(error, || Pipeline::open(machine, &triple.to_str(), opt_level))??;
    Some(Box::new(Held { pipeline, steps: Vec::new() }))
}

#[unsafe(no_mangle)]
extern "C" fn mi_pipeline_meet<'a>(held: &'a mut Held, pass: Text<'_>, steps: &mut Slice<'a, u32>) {
    let planned = held.pipeline.plan.meet(&pass.to_str());
    let number = |step: Addition| match step {
        Addition::Host => u32::MAX,
        Addition::Stage(stage) => stage as u32 | u32::from(held.pipeline.plan.needs_unit(stage)) << 31,
    };
    held.steps = planned.into_iter().map(number).collect();
    *steps = held.steps[..].into();
}

#[unsafe(no_mangle)]
extern "C" fn mi_pipeline_run(
    held: &mut Held,
    stage: u32,
    function: &HostFunction,
    error: &mut Text<'static>,
) {
    guard(error, || held.pipeline.run(stage as usize, &mut Mirror::new(function)));
}

#[unsafe(no_mangle)]
extern "C" fn mi_pipeline_run_unit(held: &mut Held, stage: u32, unit: &HostUnit, error: &mut Text<'static>) {
    guard(error, || held.pipeline.run_on_unit(stage as usize, &mut UnitMirror::new(unit)));
}

#[unsafe(no_mangle)]
extern "C" fn mi_pipeline_finish(
    held: &mut Held,
    module: &Module,
    name: Text<'_>,
    error: &mut Text<'static>,
) {
    guard(error, || held.pipeline.finish(module, &name.to_str()));
}

#[unsafe(no_mangle)]
extern "C" fn mi_pipeline_close(_held: Box<Held>) {}
