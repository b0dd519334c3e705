//! `cargo xtask bench`: measures release builds of `mi-driver`, the plug-in and the toolchain.

mod beside_llc;
mod checker;
mod file_size;
mod firmware;
mod long_sources;
mod machines;
mod memory;
mod overhead;
mod programs;
mod scaling;
mod tools;
mod usage;

use std::env;
use std::path::PathBuf;

use anyhow::Result;
pub use beside_llc::driver_commands;
use xshell::{Shell, cmd};

use crate::tools::target_dir;
use crate::{plugin, toolchain};

const PREP: &str = "livevars,machine-loops,phi-node-elimination,twoaddressinstruction";

/// What to measure.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Benchmark {
    /// Each pass beside llc on real code: the whole process, the passes alone, and peak memory.
    Llc,
    /// Liveness, PHI elimination and two-address lowering on huge functions, and on ten times their size.
    Scaling,
    /// Time and peak memory on a file of 10 MB and on one of 100 MB.
    FileSize,
    /// Flash, RAM, stack, cycles and build time of AVR programs, beside the avr-gcc on `PATH`.
    Firmware,
    /// The toolchain's time and memory on very long functions and chains of calls, beside that avr-gcc.
    LongSources,
    /// The toolchain, clang with the plug-in and `avr-compare` on a program, and on one ten times as large.
    Programs,
    /// llc's time with the plug-in, over its time without.
    Overhead,
    /// llc's memory for each function on AVR, with the plug-in and without.
    Memory,
    /// The checker on each pass of llc on real code: its verdicts and its time.
    Checker,
    /// `check`, `view`, `reduce` and `audit` on small input, and on ten times as much.
    Tools,
}

/// Runs one benchmark, or all.
pub fn run(shell: &Shell, only: Option<Benchmark>) -> Result<()> {
    let wanted = |benchmark: Benchmark| only.is_none_or(|only| only == benchmark);
    if wanted(Benchmark::Firmware) {
        firmware::run(shell, &toolchain::build(shell, &toolchain::Options::default())?)?;
    }
    if wanted(Benchmark::LongSources) {
        long_sources::run(shell, &toolchain::build(shell, &toolchain::Options::default())?)?;
    }
    if wanted(Benchmark::Programs) {
        programs::run(shell, &toolchain::build(shell, &toolchain::Options::default())?)?;
    }
    if wanted(Benchmark::Overhead) {
        overhead::run(shell, &plugin::build(shell, &plugin::Options::for_all_targets(false))?)?;
    }
    if wanted(Benchmark::Memory) {
        memory::run(shell, &plugin::build(shell, &plugin::Options::for_all_targets(false))?)?;
    }
    if matches!(
        only,
        Some(
            Benchmark::Firmware
                | Benchmark::LongSources
                | Benchmark::Programs
                | Benchmark::Overhead
                | Benchmark::Memory
        )
    ) {
        return Ok(());
    }
    let driver = release_driver(shell)?;
    if wanted(Benchmark::Llc) {
        beside_llc::run(shell, &driver)?;
    }
    if wanted(Benchmark::Scaling) {
        scaling::run(shell, &driver)?;
    }
    if wanted(Benchmark::FileSize) {
        file_size::run(shell, &driver)?;
    }
    if wanted(Benchmark::Checker) {
        checker::run(shell, &driver)?;
    }
    if wanted(Benchmark::Tools) {
        tools::run(shell, &driver)?;
    }
    Ok(())
}

/// The driver that `MI_DRIVER` names, or else a fresh release build.
pub fn release_driver(shell: &Shell) -> Result<PathBuf> {
    if let Some(path) = env::var_os("MI_DRIVER") {
        return Ok(path.into());
    }
    let cargo = env!("CARGO");
    cmd!(shell, "{cargo} build --release --package mi-driver").run()?;
    Ok(target_dir().join("release/mi-driver"))
}

/// The milliseconds that the output of `mi-driver -time-passes` gives to passes.
fn pass_milliseconds(report: &str) -> f64 {
    let steps = report.lines().filter_map(|line| line.trim().split_once(" ms  "));
    steps.filter(|(_, step)| !step.starts_with('(')).filter_map(|(time, _)| time.parse::<f64>().ok()).sum()
}
