//! The command line of `mi-driver`, for a program that adds passes of its own.
//!
//! Such a pass gets `-run-pass`, its options, `--check`, `-print-changed`, `-stats` and the viewer.
//!
//! ```no_run
//! use mi_driver::mi_core::pass::Pass;
//!
//! static IDLE: Pass = Pass::new("idle", "Change nothing", |_function, _context| Ok(()));
//!
//! fn main() -> std::process::ExitCode {
//!     mi_driver::Driver::new().pass(&IDLE).run()
//! }
//! ```

mod assembly;
mod audit;
mod check;
mod checker;
mod cli;
mod excerpt;
mod failure;
mod files;
mod flags;
mod llc;
mod output;
mod parallel;
mod pipeline;
mod reduce;
mod registry;
mod run;
mod statistics;
mod tables;
mod targets;
mod trace;
mod verdicts;
mod versions;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

pub use mi_core;
use mi_core::pass::Pass;
use mi_core::target::Target;

use crate::cli::Invocation;
use crate::registry::Registry;

/// The driver, with the targets that its Cargo features build in.
#[derive(Default)]
pub struct Driver {
    registry: Registry,
}

impl Driver {
    /// A driver with the built-in passes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pass for all targets. It hides a built-in pass of the same name.
    pub fn pass(mut self, pass: &'static Pass) -> Self {
        self.registry.add(None, pass);
        self
    }

    /// Adds a pass that refuses files for any target but `target`.
    pub fn target_pass(mut self, target: &'static dyn Target, pass: &'static Pass) -> Self {
        self.registry.add(Some(target), pass);
        self
    }

    /// Does what the process's command line says. After `--help` or a mistake in it, the process exits.
    pub fn run(&self) -> ExitCode {
        _ = env_logger::try_init();
        reuse_large_blocks();
        self.run_with(std::env::args_os())
    }

    /// As [`Driver::run`], with these arguments, of which the first is the program's name.
    pub fn run_with(&self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        let registry = &self.registry;
        let outcome = match cli::parse(registry, arguments.into_iter().map(Into::into).collect()) {
            Invocation::Run(flags) => run::run(registry, &flags),
            Invocation::View(flags) => view::view(registry, &flags),
            Invocation::Completions(script) => output::write(None, &script),
            Invocation::Tables(flags) => tables::dump::run(&flags),
            Invocation::ListPasses => output::write(None, registry.listing().as_bytes()),
            Invocation::Check(flags) => return verdicts::exit_status(check::run(&flags)),
            Invocation::Audit(flags) => return verdicts::exit_status(audit::run(&flags)),
            Invocation::Reduce(flags) => return verdicts::exit_status(reduce::run(&flags)),
        };
        outcome.map_or_else(|failure| failure.report(ExitCode::FAILURE), |()| ExitCode::SUCCESS)
    }
}

/// glibc maps each large block afresh until it has seen one freed, and then serves blocks up to that size from its heap.
/// One analysis can so take over the pages of the last, and a fresh page costs as much as reading several instructions.
fn reuse_large_blocks() {
    const LARGEST_THRESHOLD: usize = 31 << 20;
    std::hint::black_box(Vec::<u8>::with_capacity(LARGEST_THRESHOLD));
}
