//! `cargo xtask audit`: audits llc on random functions with vectors, atomics and volatile accesses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use mi_test_support::random_accesses;
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::tools::{llvm, target_dir};

/// Enough to make up for starting the tools.
const FUNCTIONS_PER_FILE: usize = 10;
const STAGES: [&str; 3] = ["ir", "selection", "machine"];

/// The CPUs take turns, each with its flags for clang.
const CPUS: [(&str, &str); 7] = [
    ("atmega2560", "--target=avr -mmcu=atmega2560"),
    ("cortex-m55", "--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55"),
    ("generic", "--target=aarch64-linux-gnu"),
    ("x86-64-v3", "--target=x86_64-linux-gnu -march=x86-64-v3"),
    ("cortex-m4", "--target=thumbv7em-none-eabihf -mcpu=cortex-m4"),
    ("neoverse-n1", "--target=aarch64-linux-gnu -mcpu=neoverse-n1"),
    ("x86-64", "--target=x86_64-linux-gnu"),
];

/// What to audit.
#[derive(clap::Args)]
pub struct Options {
    /// How many files of ten functions.
    #[arg(long, default_value_t = 70)]
    count: u64,
    /// The seed of the first file, which also picks its CPU.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The llc to audit [default: LLVM 22's].
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Use this mi-driver instead of building one.
    #[arg(long, value_name = "PATH")]
    driver: Option<PathBuf>,
}

/// One line of `mi-driver audit --format=json`.
#[derive(Deserialize)]
struct Row {
    function: String,
    pass: String,
    stage: String,
    verdict: String,
}

/// How many functions there were, how many were the same through each stage, and how many differed.
#[derive(Default)]
struct Tally {
    functions: usize,
    same: [usize; 3],
    differing: usize,
}

/// Prints each difference and then a table. The files that differ stay in `target/audit`.
pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    if options.driver.is_none() {
        let cargo = env!("CARGO");
        cmd!(shell, "{cargo} build --quiet --release --package mi-driver").quiet().run()?;
    }
    let driver = options.driver.clone().unwrap_or_else(|| target_dir().join("release/mi-driver"));
    let (llc, clang) = (options.llc.clone().unwrap_or_else(|| llvm("llc")), llvm("clang"));
    let (folder, mut tallies) =
        (shell.create_dir(target_dir().join("audit"))?, BTreeMap::<&str, Tally>::new());
    for seed in (options.seed..).take(options.count as usize) {
        let (cpu, flags) = CPUS[seed as usize % CPUS.len()];
        let [source, ir] = ["c", "ll"].map(|extension| folder.join(format!("{seed}.{extension}")));
        shell.write_file(
            &source,
            random_accesses::generate(seed, FUNCTIONS_PER_FILE, flags.contains("avr")),
        )?;
        let flags = flags.split(' ');
        cmd!(shell, "{clang} {flags...} -O2 -w -ffreestanding -fno-pic -S -emit-llvm {source} -o {ir}")
            .quiet()
            .run()?;
        let audit = cmd!(
            shell,
            "{driver} audit {ir} -j1 --format=json --llc {llc} --save-to {folder} -- -mcpu={cpu}"
        );
        let output = audit.quiet().ignore_status().output()?;
        if !matches!(output.status.code(), Some(0 | 1 | 3)) {
            println!(
                "{}: {}",
                source.display(),
                String::from_utf8_lossy(&output.stderr).lines().take(2).collect::<String>()
            );
            continue;
        }
        let rows: Vec<Row> =
            serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?;
        for row in rows.iter().filter(|row| row.verdict == "differs") {
            println!("{}: {} differs after {} on {cpu}", source.display(), row.function, row.pass);
        }
        tallies.entry(cpu).or_default().add(&rows);
        if output.status.code() != Some(1) {
            shell.remove_path(&source)?;
            shell.remove_path(&ir)?;
        }
    }
    println!("| CPU | Functions | The same: on IR | across selection | on machine code | Differ |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (cpu, Tally { functions, same: [ir, selection, machine], differing }) in &tallies {
        println!("| {cpu} | {functions} | {ir} | {selection} | {machine} | {differing} |");
    }
    ensure!(!tallies.is_empty(), "no file could be audited");
    ensure!(tallies.values().all(|tally| tally.differing == 0), "some functions differ");
    Ok(())
}

impl Tally {
    fn add(&mut self, rows: &[Row]) {
        let functions = |is_counted: &dyn Fn(&Row) -> bool| {
            rows.iter().filter(|row| is_counted(row)).map(|row| &row.function).collect::<BTreeSet<_>>().len()
        };
        let all = functions(&|_| true);
        self.functions += all;
        self.differing += functions(&|row| row.verdict == "differs");
        for (same, stage) in self.same.iter_mut().zip(STAGES) {
            *same += all
                - functions(&|row| {
                    row.stage == stage && !matches!(row.verdict.as_str(), "proved" | "tested")
                });
        }
    }
}
