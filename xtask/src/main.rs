//! Development tasks. Run them as `cargo xtask TASK`.

mod audit;
mod bench;
mod fuzz;
mod install;
mod link_order;
mod plugin;
mod prove;
mod setup;
mod soak;
mod suites;
mod tables;
mod test_all;
mod toolchain;
mod tools;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Development tasks of the workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run all tests, and say which suites were left out for want of a tool.
    TestAll,
    /// Install the outside tools that tests and benchmarks use.
    Setup,
    /// Measure release builds of mi-driver and of the toolchain.
    Bench {
        /// The benchmark to run [default: all].
        only: Option<bench::Benchmark>,
    },
    /// Fuzz the reader or the passes with cargo-fuzz, starting from the file tests.
    Fuzz {
        #[arg(value_parser = ["reader", "passes"])]
        target: String,
        /// How long to run.
        #[arg(long, default_value_t = 20)]
        minutes: u32,
    },
    /// Test the ways to install the driver and the toolchain, and to depend on a crate, from the last commit.
    TestInstall,
    /// Dump the target tables from the installed LLVM 22 into `crates/*/src/generated`.
    GenTargets {
        /// Write nothing, and fail if a committed table is stale.
        #[arg(long)]
        check: bool,
    },
    /// List the functions that typical runs take, for the links of mi-cc and mi-driver.
    GenLinkOrder {
        /// The program to do it for [default: both].
        only: Option<link_order::Program>,
    },
    /// Build the plug-in for clang, llc, lld and rustc, and print how to use it.
    Plugin(plugin::Options),
    /// Build the commands that stand in for avr-gcc, in `target/toolchain/bin`.
    Toolchain(toolchain::Options),
    /// Install what the toolchain needs, build it, and build an example firmware with it.
    Example(toolchain::Options),
    /// Pack the toolchain into an archive that works wherever it is unpacked.
    Dist(toolchain::Options),
    /// Prove our rewrites right with the checker, for every pattern of operands.
    Prove(prove::Options),
    /// Audit llc on random functions with vectors, atomics and volatile accesses.
    Audit(audit::Options),
    /// Compare random programs built by us and by another compiler.
    Soak(soak::Options),
}

fn main() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(tools::workspace_root());
    match Task::parse() {
        Task::TestAll => test_all::run(&shell),
        Task::Fuzz { target, minutes } => fuzz::run(&shell, &target, minutes),
        Task::TestInstall => install::run(&shell),
        Task::Setup => setup::run(&shell),
        Task::Bench { only } => bench::run(&shell, only),
        Task::GenTargets { check } => tables::generate(&shell, check),
        Task::GenLinkOrder { only } => link_order::generate(&shell, only),
        Task::Plugin(options) => plugin::run(&shell, &options),
        Task::Toolchain(options) => toolchain::build(&shell, &options).map(drop),
        Task::Example(options) => toolchain::example(&shell, &options),
        Task::Dist(options) => toolchain::pack(&shell, &options).map(drop),
        Task::Prove(options) => prove::run(&shell, &options),
        Task::Audit(options) => audit::run(&shell, &options),
        Task::Soak(options) => soak::run(&shell, &options),
    }
}
