//! `cargo xtask fuzz`: runs one of the fuzzers in `tests/fuzz`.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// An input that takes longer than this counts as a hang.
const SECONDS_AN_INPUT: &str = "10";

pub fn run(shell: &Shell, target: &str, minutes: u32) -> Result<()> {
    let (cargo, seconds) = (env!("CARGO"), (60 * minutes).to_string());
    let corpus = shell.create_dir(format!("target/fuzz/corpus/{target}"))?;
    // The fuzzer writes the seeds where this points.
    shell.set_var("MI_FUZZ_CORPUS", &corpus);
    // All the code under test is safe Rust, so a sanitizer would only slow it down and demand a nightly.
    let options =
        ["--sanitizer=none", "--fuzz-dir=tests/fuzz", "--target-dir=target/fuzz", "--codegen-units=4"];
    cmd!(shell, "{cargo} fuzz run {options...} {target} {corpus} --")
        .args([
            format!("-max_total_time={seconds}"),
            format!("-timeout={SECONDS_AN_INPUT}"),
            "-max_len=4096".to_owned(),
        ])
        .run()
        .context("the fuzzer found a fault, or cargo-fuzz is not installed")
}
