//! Time and peak memory as a file grows: the functions of one example, repeated under new names.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::PREP;
use crate::tools::target_dir;

pub fn run(shell: &Shell, driver: &Path) -> Result<()> {
    let example = shell.read_file("docs/examples/loops.mir")?;
    let (_, functions) = example.split_once("...\n").context("the example has an IR section")?;
    let input = shell.create_dir(target_dir().join("bench"))?.join("large.mir");
    println!("| File, MB | Time, ms | Peak memory, MB |\n|--:|--:|--:|");
    for megabytes in [10, 100] {
        let copy = |number: usize| {
            functions.replace("\nname:            ", &format!("\nname:            n{number}_"))
        };
        shell
            .write_file(&input, (0..megabytes * 1_000_000 / functions.len()).map(copy).collect::<String>())?;
        let flags = ["-mtriple=thumbv8.1m.main", "-mcpu=cortex-m55", "-j1", "-o=/dev/null"];
        let start = Instant::now();
        let peak = cmd!(shell, "/usr/bin/time -f %M {driver} {flags...} -run-pass={PREP} {input}")
            .quiet()
            .read_stderr()?;
        println!("| {megabytes} | {} | {} |", start.elapsed().as_millis(), peak.parse::<u64>()? / 1024);
    }
    Ok(())
}
