//! Development tasks. Run them as `cargo xtask TASK`.

mod plugin;
mod tables;
mod tools;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Development tasks of the workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Dump the target tables from the installed LLVM 22 into `crates/*/src/generated`.
    GenTargets {
        /// Write nothing, and fail if a committed table is stale.
        #[arg(long)]
        check: bool,
    },
    /// Build the plug-in for clang, llc, lld and rustc, and print how to use it.
    Plugin(plugin::Options),
}

fn main() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(tools::workspace_root());
    match Task::parse() {
        Task::GenTargets { check } => tables::generate(&shell, check),
        Task::Plugin(options) => plugin::run(&shell, &options),
    }
}
