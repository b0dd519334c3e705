//! Times `mi-driver` and `llc -run-pass` on the same files, each pinned to one core.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::machines::{AARCH64, ARM, AVR, Machine, X86};
use super::usage::Usage;
use super::{PREP, pass_milliseconds};
use crate::tools::{llvm, target_dir};

const OUR_ROUNDS: usize = 20;
/// Each round runs a tool twice, and llc takes up to two seconds on a busy machine.
const LLC_ROUNDS: usize = 5;

const ROWS: [(&Machine, &str); 7] = [
    (&AVR, "avr-expand-pseudo"),
    (&ARM, "arm-mve-vpt-opts"),
    (&AARCH64, "aarch64-mi-peephole-opt"),
    (&AVR, PREP),
    (&ARM, PREP),
    (&AARCH64, PREP),
    (&X86, PREP),
];

/// One tool's figures on one file.
struct Figures {
    process_ms: f64,
    slowest_ms: f64,
    passes_ms: f64,
    peak_mb: u64,
}

pub fn run(shell: &Shell, driver: &Path) -> Result<()> {
    println!(
        "| Pass | CPU | MB | llc, ms | Ours, ms | Slowest, ms | Ratio | llc's passes, ms | Our passes, ms | llc, MB | Ours, MB |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (machine, passes) in ROWS {
        let input = input(shell, machine, passes)?;
        let flags = arguments(machine, passes, &input);
        let theirs = measure(shell, &llvm("llc"), &flags, LLC_ROUNDS, llc_pass_milliseconds)?;
        let ours = measure(shell, driver, &flags, OUR_ROUNDS, pass_milliseconds)?;
        println!(
            "| {} | {} | {:.1} | {:.0} | {:.1} | {:.1} | {:.1} | {:.1} | {:.2} | {} | {} |",
            if passes == PREP { "regalloc-prep" } else { passes },
            machine.cpu,
            input.metadata()?.len() as f64 / 1e6,
            theirs.process_ms,
            ours.process_ms,
            ours.slowest_ms,
            theirs.process_ms / ours.process_ms,
            theirs.passes_ms,
            ours.passes_ms,
            theirs.peak_mb,
            ours.peak_mb,
        );
    }
    Ok(())
}

/// The arguments of each row.
pub fn driver_commands(shell: &Shell) -> Result<Vec<Vec<String>>> {
    ROWS.into_iter()
        .map(|(machine, passes)| Ok(arguments(machine, passes, &input(shell, machine, passes)?)))
        .collect()
}

fn arguments(machine: &Machine, passes: &str, input: &Path) -> Vec<String> {
    let mut flags = vec![format!("-mtriple={}", machine.triple), format!("-mcpu={}", machine.cpu)];
    flags.extend([format!("-run-pass={passes}"), input.display().to_string(), "-o=/dev/null".to_owned()]);
    flags
}

/// The MIR before the first of `passes`, made once.
fn input(shell: &Shell, machine: &Machine, passes: &str) -> Result<PathBuf> {
    let cpu = machine.cpu;
    let first = passes.split(',').next().unwrap_or_default();
    let path = shell.create_dir(target_dir().join("bench"))?.join(format!("{cpu}.{first}.mir"));
    if !path.exists() {
        let (llc, ir) = (llvm("llc"), machine.ir(shell)?);
        cmd!(shell, "{llc} -mcpu={cpu} -stop-before={first} {ir} -o {path}").quiet().run()?;
    }
    Ok(path)
}

/// The median and the greatest of several measurements.
fn spread(count: usize, mut measure: impl FnMut() -> Result<f64>) -> Result<[f64; 2]> {
    let mut rounds: Vec<f64> = (0..count).map(|_| measure()).collect::<Result<_>>()?;
    rounds.sort_by(f64::total_cmp);
    Ok([rounds[count / 2], rounds[count - 1]])
}

fn measure(
    shell: &Shell,
    tool: &Path,
    flags: &[String],
    rounds: usize,
    pass_time: fn(&str) -> f64,
) -> Result<Figures> {
    let pinned = || cmd!(shell, "taskset -c 0 {tool} {flags...}").quiet();
    let [process_ms, slowest_ms] = spread(rounds, || {
        let start = Instant::now();
        pinned().run()?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    })?;
    let [passes_ms, _] = spread(rounds, || Ok(pass_time(&pinned().arg("-time-passes").read_stderr()?)))?;
    Ok(Figures { process_ms, slowest_ms, passes_ms, peak_mb: Usage::of(shell, pinned(), "")?.megabytes })
}

/// The wall time in the first table of `llc -time-passes`, less printing and other work that no pass asked for.
fn llc_pass_milliseconds(report: &str) -> f64 {
    let rows = report.lines().filter_map(|line| line.rsplit_once("%)"));
    let passes = rows.take_while(|(_, name)| name.trim() != "Total").filter(|(_, name)| {
        !["MIR", "Free MachineFunction", "Machine Module", "Verif"].iter().any(|other| name.contains(other))
    });
    passes
        .filter_map(|(times, _)| times.rsplit_once('(')?.0.split_whitespace().last()?.parse::<f64>().ok())
        .sum::<f64>()
        * 1e3
}
