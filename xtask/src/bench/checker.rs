//! Times the checker on every machine pass that llc runs on real code, and counts its verdicts.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::machines::{ALL, Machine};
use crate::tools::{llvm, target_dir};

pub fn run(shell: &Shell, driver: &Path) -> Result<()> {
    println!("| Library | CPU | Changes | Proved | Tested | Unknown | Differ | Seconds |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    for machine @ Machine { cpu, library, .. } in ALL {
        let (ir, llc, folder, start) =
            (machine.ir(shell)?, llvm("llc"), target_dir().join("bench"), Instant::now());
        let table = cmd!(shell, "{driver} audit {ir} --stage=machine --llc {llc} --save-to {folder}")
            .args(["--", "-O2", &format!("-mcpu={cpu}")])
            .quiet()
            .ignore_status()
            .read()?;
        let total =
            table.lines().find_map(|line| line.strip_prefix("total")).context("the audit has failed")?;
        let counts: Vec<&str> = total.split_whitespace().take(5).collect();
        println!("| stb_{library} | {cpu} | {} | {:.0} |", counts.join(" | "), start.elapsed().as_secs_f64());
    }
    Ok(())
}
