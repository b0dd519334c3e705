//! Time and peak memory as a file grows: the functions of one example, repeated under new names.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::PREP;
use super::usage::Usage;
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
        let usage = Usage::of(shell, cmd!(shell, "{driver} {flags...} -run-pass={PREP} {input}"), "")?;
        println!("| {megabytes} | {usage} |");
    }
    Ok(())
}
