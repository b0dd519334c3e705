//! `cargo xtask prove`: turns the checker on our own rewrites, and on LLVM's for the same inputs.

mod aarch64;
mod avr;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::tools::{Tool, llvm, target_dir};

/// How many functions that are not proved are shown.
const SHOWN: usize = 10;

/// What to prove.
#[derive(clap::Args)]
pub struct Options {
    /// Prove only these rewrites [default: all].
    only: Option<Subject>,
    /// Also run the inputs through llc, and list the kinds of fault that the checker finds there.
    #[arg(long)]
    llc: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Subject {
    /// The expansions of AVR pseudos.
    Avr,
    /// The immediate splits of the AArch64 peephole pass.
    Aarch64,
}

/// One line of `mi-driver check --format=json`.
#[derive(Deserialize)]
struct Row {
    verdict: String,
    /// What differs, or why the verdict is unknown.
    #[serde(default, alias = "reason")]
    subject: String,
}

/// Runs passes and the checker on generated MIR.
struct Prover<'s> {
    shell: &'s Shell,
    driver: PathBuf,
    folder: TempDir,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    ensure!(Tool::Program("z3").is_present(), "the proofs need z3; `cargo xtask setup` installs it");
    let cargo = env!("CARGO");
    cmd!(shell, "{cargo} build --quiet --package mi-driver").quiet().run()?;
    let prover = Prover { shell, driver: target_dir().join("debug/mi-driver"), folder: TempDir::new()? };
    let is_wanted = |subject: Subject| options.only.is_none_or(|only| only == subject);
    let mut unproved = 0;
    if is_wanted(Subject::Avr) {
        unproved += avr::prove(&prover)?;
        if options.llc {
            avr::list_faults_of_llc(&prover)?;
        }
    }
    if is_wanted(Subject::Aarch64) {
        unproved += aarch64::prove(&prover)?;
    }
    ensure!(unproved == 0, "{unproved} rewrites are not proved");
    Ok(())
}

impl Prover<'_> {
    /// Proves our `pass` on each function of `text`, and says how many failed. `describe` names one by position.
    fn prove(
        &self,
        title: &str,
        target: &[&str],
        pass: &str,
        text: &str,
        describe: impl Fn(usize) -> String,
    ) -> Result<usize> {
        let rows = self.verdicts(&self.driver, target, pass, text)?;
        let failed: Vec<(usize, &Row)> =
            rows.iter().enumerate().filter(|(_, row)| row.verdict != "proved").collect();
        println!("{title}: {} of {} proved", rows.len() - failed.len(), rows.len());
        for &(index, row) in failed.iter().take(SHOWN) {
            println!("  {}: {}: {}", describe(index), row.verdict, row.subject);
        }
        Ok(failed.len())
    }

    /// The verdicts on llc's `pass`, in the order of the functions of `text`.
    fn verdicts_on_llc(&self, target: &[&str], pass: &str, text: &str) -> Result<Vec<Row>> {
        self.verdicts(&llvm("llc"), target, pass, text)
    }

    fn verdicts(&self, rewriter: &Path, target: &[&str], pass: &str, text: &str) -> Result<Vec<Row>> {
        let (shell, driver) = (self.shell, &self.driver);
        let [before, after] = ["before.mir", "after.mir"].map(|name| self.folder.path().join(name));
        shell.write_file(&before, text)?;
        cmd!(shell, "{rewriter} {target...} -run-pass={pass} -simplify-mir {before} -o {after}")
            .quiet()
            .run()?;
        // Each rewrite must compute the same from whatever a register holds, even one that is marked `undef`.
        for file in [&before, &after] {
            shell.write_file(file, shell.read_file(file)?.replace("undef $", "$"))?;
        }
        let check = cmd!(shell, "{driver} check {target...} --format=json {before} {after}").ignore_status();
        let lines = check.read()?;
        ensure!(!lines.is_empty(), "the checker gave no verdicts");
        lines
            .lines()
            .map(|line| serde_json::from_str(line).context("the checker printed no verdict"))
            .collect()
    }
}
