//! A fast stand-in for `llc -run-pass`: reads MIR, runs machine passes on it and prints it.

mod check;
mod cli;
mod failure;
mod files;
mod pipeline;
mod run;
mod statistics;
mod targets;
mod trace;
mod view;

use std::process::ExitCode;

use cli::Invocation;

/// It backs memory with huge pages. With the system's allocator, page faults take a third of a run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    env_logger::init();
    let outcome = match cli::parse(std::env::args_os()) {
        Invocation::Run(flags) => run::run(&flags),
        Invocation::View(flags) => view::view(&flags),
        Invocation::Completions(script) => files::write(None, &script),
        Invocation::Check(flags) => return check::run(&flags),
        Invocation::ListPasses => files::write(None, pipeline::listing().as_bytes()),
    };
    outcome.map_or_else(|failure| failure.report(ExitCode::FAILURE), |()| ExitCode::SUCCESS)
}
