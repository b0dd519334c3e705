//! Times `mi-driver` and `llc -run-pass` on the same files, each pinned to one core.
//!
//! The files are Sean Barrett's stb libraries, from Debian's `libstb-dev`, compiled by clang and stopped in
//! front of each pass.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::{PREP, pass_milliseconds};
use crate::tools::{llvm, target_dir};

const ROUNDS: usize = 7;

/// A CPU, with the folder of its C headers and the library that is compiled for it.
struct Machine {
    triple: &'static str,
    cpu: &'static str,
    clang: &'static str,
    library: &'static str,
}

const AVR: Machine = Machine {
    triple: "avr",
    cpu: "atmega2560",
    clang: "-mmcu=atmega2560 -isystem /usr/lib/avr/include",
    library: "sprintf",
};
const ARM: Machine = Machine {
    triple: "thumbv8.1m.main-none-eabihf",
    cpu: "cortex-m55",
    clang: "-mcpu=cortex-m55 -isystem /usr/include/newlib",
    library: "truetype",
};
const AARCH64: Machine =
    Machine { triple: "aarch64-linux-gnu", cpu: "generic", clang: "-fno-pic", library: "image" };
const X86: Machine =
    Machine { triple: "x86_64-linux-gnu", cpu: "x86-64", clang: "-fno-pic", library: "image" };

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
    passes_ms: f64,
    peak_mb: f64,
}

pub fn run(shell: &Shell, driver: &Path) -> Result<()> {
    println!(
        "| Pass | CPU | MB | llc, ms | Ours, ms | Ratio | llc's passes, ms | Our passes, ms | llc, MB | Ours, MB |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (machine, passes) in ROWS {
        let input = input(shell, machine, passes)?;
        let mut flags = vec![format!("-mtriple={}", machine.triple), format!("-mcpu={}", machine.cpu)];
        flags.extend([format!("-run-pass={passes}"), input.display().to_string(), "-o=/dev/null".to_owned()]);
        let theirs = measure(shell, &llvm("llc"), &flags, llc_pass_milliseconds)?;
        let ours = measure(shell, driver, &flags, pass_milliseconds)?;
        println!(
            "| {} | {} | {:.1} | {:.0} | {:.1} | {:.1} | {:.1} | {:.1} | {:.0} | {:.0} |",
            if passes == PREP { "regalloc-prep" } else { passes },
            machine.cpu,
            input.metadata()?.len() as f64 / 1e6,
            theirs.process_ms,
            ours.process_ms,
            theirs.process_ms / ours.process_ms,
            theirs.passes_ms,
            ours.passes_ms,
            theirs.peak_mb,
            ours.peak_mb,
        );
    }
    Ok(())
}

/// The MIR before the first of `passes`, made once.
fn input(shell: &Shell, machine: &Machine, passes: &str) -> Result<PathBuf> {
    let Machine { triple, cpu, clang: flags, library } = machine;
    let first = passes.split(',').next().unwrap_or_default();
    let path = shell.create_dir(target_dir().join("bench"))?.join(format!("{cpu}.{first}.mir"));
    if !path.exists() {
        let (clang, llc, flags) = (llvm("clang"), llvm("llc"), flags.split(' '));
        let source =
            format!("#define STB_{}_IMPLEMENTATION\n#include <stb_{library}.h>\n", library.to_uppercase());
        let compile = cmd!(
            shell,
            "{clang} --target={triple} {flags...} -I/usr/include/stb -w -O2 -S -emit-llvm -x c - -o -"
        );
        let ir = compile
            .stdin(source)
            .quiet()
            .read()
            .context("the benchmark needs its tools: run `cargo xtask setup`")?;
        cmd!(shell, "{llc} -mcpu={cpu} -stop-before={first} -o {path}").stdin(ir).quiet().run()?;
    }
    Ok(path)
}

fn median(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut rounds: Vec<f64> = (0..ROUNDS).map(|_| measure()).collect::<Result<_>>()?;
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[ROUNDS / 2])
}

fn measure(shell: &Shell, tool: &Path, flags: &[String], pass_time: fn(&str) -> f64) -> Result<Figures> {
    let pinned = || cmd!(shell, "taskset -c 0 {tool} {flags...}").quiet();
    let process_ms = median(|| {
        let start = Instant::now();
        pinned().run()?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    })?;
    let passes_ms = median(|| Ok(pass_time(&pinned().arg("-time-passes").read_stderr()?)))?;
    let peak_kb: f64 =
        cmd!(shell, "/usr/bin/time -f %M taskset -c 0 {tool} {flags...}").quiet().read_stderr()?.parse()?;
    Ok(Figures { process_ms, passes_ms, peak_mb: peak_kb / 1024.0 })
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
