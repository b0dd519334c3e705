//! `cargo xtask test-all`: the tests that need only Rust, then each suite whose tools are present.

use std::env;
use std::time::Instant;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::suites::{SUITES, Suite};
use crate::tools::target_dir;

/// Each feature of `mi-driver`, with a triple that needs it.
const FEATURES: [(&str, &str); 4] =
    [("avr", "avr"), ("arm", "thumbv7m"), ("aarch64", "aarch64"), ("x86", "x86_64")];

pub fn run(shell: &Shell) -> Result<()> {
    let (cargo, driver) = (env!("CARGO"), target_dir().join("debug/mi-driver"));
    let missing = |suite: &Suite| {
        let absent: Vec<String> =
            suite.needs.iter().filter(|tool| !tool.is_present()).map(|tool| tool.name()).collect();
        (!absent.is_empty()).then(|| format!("  {} (needs {})\n", suite.name, absent.join(", ")))
    };
    let left_out: String = SUITES.iter().filter_map(missing).collect();
    let is_ci = env::var("CI").is_ok_and(|value| value == "true");
    ensure!(!is_ci || left_out.is_empty(), "tools are missing; run `cargo xtask setup`:\n{left_out}");

    // The tests of mi-driver build this before any suite runs it.
    shell.set_var("MI_DRIVER", &driver);
    timed("tests that need only Rust", || Ok(cmd!(shell, "{cargo} test --no-fail-fast").run()?))?;
    for suite in SUITES.iter().filter(|suite| missing(suite).is_none()) {
        let arguments = suite.cargo.split_whitespace();
        timed(suite.name, || Ok(cmd!(shell, "{cargo} {arguments...}").run()?))?;
    }
    timed("each feature alone", || {
        FEATURES.iter().try_for_each(|(feature, _)| feature_alone(shell, feature))
    })?;

    if left_out.is_empty() {
        println!("All suites passed.");
    } else {
        print!(
            "The tests passed. These suites were left out; `cargo xtask setup` installs their tools:\n{left_out}"
        );
    }
    Ok(())
}

fn timed(name: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    work()?;
    println!("== {name}: passed in {:.0} s", start.elapsed().as_secs_f64());
    Ok(())
}

/// A driver with one feature reads that target, and names the feature that each other target needs.
fn feature_alone(shell: &Shell, enabled: &str) -> Result<()> {
    let cargo = env!("CARGO");
    for (feature, triple) in FEATURES {
        let build =
            cmd!(shell, "{cargo} run --quiet --package mi-driver --no-default-features --features {enabled}");
        let command = build.args(["--", "-run-pass=none", "-mtriple", triple]).stdin("name: f\n");
        let output = command.ignore_status().output()?;
        let message = String::from_utf8_lossy(&output.stderr);
        let holds = if feature == enabled {
            output.status.success()
        } else {
            message.contains(&format!("feature `{feature}`"))
        };
        ensure!(holds, "with the feature `{enabled}` alone, {triple} gives: {message}");
    }
    Ok(())
}
