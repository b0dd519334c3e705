//! `cargo xtask soak`: builds random programs with the plug-in and with another compiler, and compares
//! what they print, or what they do to the device.

mod avr;
mod firmware;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, anyhow, ensure};
use mi_test_support::board::{Board, checked};
use mi_test_support::call_graph;
use xshell::Shell;

use crate::{plugin, toolchain};

/// Programs that fit an AVR's memory, and have no layout that depends on the compiler.
const CSMITH: &str =
    "--no-argc --no-bitfields --no-packed-struct --max-funcs 4 --max-array-dim 2 --max-array-len-per-dim 4";

/// Ends a program of [`call_graph`].
const MAIN: &str = "#if !defined PART || PART == 0\n#include <stdio.h>\n\
    int main(void) { printf(\"%lx\\n\", (unsigned long)checksum()); return 0; }\n#endif\n";

/// About one program in ten runs for ages. Ours gets longer, so that being slower is no failure.
const REFERENCE_SECONDS: u32 = 1;
const OUR_SECONDS: u32 = 10;

/// What to soak, and for how long.
#[derive(clap::Args)]
pub struct Options {
    /// Stop after this many programs [default: 100, unless --minutes is given].
    #[arg(long)]
    count: Option<u64>,
    /// Stop after this much time.
    #[arg(long)]
    minutes: Option<u32>,
    /// The seed of the first program. Odd seeds go to csmith, and even ones make call graphs.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Make AVR firmware for every kind of core instead, and compare it with avr-gcc's build by avr-compare.
    #[arg(long, conflicts_with = "targets")]
    firmware: bool,
    /// Build each program for these targets.
    #[arg(long, value_delimiter = ',', default_value = "avr,m55,aarch64,x86", value_parser = board_named)]
    targets: Vec<Board>,
    /// Build each program at these levels.
    #[arg(long, value_delimiter = ',', default_value = "O2", value_parser = ["O0", "O1", "O2", "O3", "Os", "Oz"])]
    levels: Vec<String>,
    /// How many programs to work on at once [default: one for each core].
    #[arg(long)]
    jobs: Option<std::num::NonZeroUsize>,
    /// Use this library instead of building one.
    #[arg(long, value_name = "LIBRARY")]
    plugin: Option<PathBuf>,
    /// Use the toolchain in this folder instead of building one.
    #[arg(long, value_name = "FOLDER", requires = "plugin")]
    toolchain: Option<PathBuf>,
    #[command(flatten)]
    build: plugin::Options,
}

fn board_named(name: &str) -> Result<Board, String> {
    let found = Board::ALL.into_iter().find(|board| board.name() == name);
    found.ok_or_else(|| format!("the targets are {}", Board::ALL.map(Board::name).join(", ")))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    /// The two objects are equal byte for byte, so neither was run.
    SameCode,
    SameOutput,
    /// The other build does not compile, link or finish.
    NoReference,
    Failed,
}

struct Soak<'a> {
    options: &'a Options,
    library: PathBuf,
    toolchain: PathBuf,
    folder: PathBuf,
    started: Instant,
    taken: AtomicU64,
    tally: Mutex<BTreeMap<(Board, &'a str), [u64; 4]>>,
}

/// Runs the soak test, and fails if any program does.
pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let library = match &options.plugin {
        Some(library) => library.canonicalize().map_err(|error| anyhow!("{}: {error}", library.display()))?,
        None => plugin::build(shell, &options.build)?,
    };
    let folder = shell.create_dir("target/soak")?;
    let toolchain = options.toolchain.clone().unwrap_or_else(|| folder.join("toolchain"));
    if options.toolchain.is_none() {
        toolchain::install(shell, &toolchain, true)?;
    }
    let soak = Soak {
        options,
        library,
        toolchain,
        folder,
        started: Instant::now(),
        taken: 0.into(),
        tally: Mutex::default(),
    };
    let jobs = options.jobs.map_or_else(thread::available_parallelism, Ok)?;
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.get())
            .map(|_| scope.spawn(|| if options.firmware { soak.work_on_firmware() } else { soak.work() }))
            .collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;

    let tally = soak.tally.into_inner().expect("no worker panicked");
    println!("target   level  same code  same output  no reference  failed");
    for ((board, level), [code, output, unknown, failed]) in &tally {
        println!("{board:8} -{level:5} {code:9} {output:12} {unknown:13} {failed:7}");
    }
    let total = |verdict: Verdict| tally.values().map(|counts| counts[verdict as usize]).sum::<u64>();
    ensure!(total(Verdict::Failed) == 0, "the programs that failed are in {}", soak.folder.display());
    ensure!(total(Verdict::SameCode) + total(Verdict::SameOutput) > 0, "no program could be compared");
    Ok(())
}

impl<'a> Soak<'a> {
    fn next_seed(&self) -> Option<u64> {
        let Options { count, minutes, seed, .. } = *self.options;
        let taken = self.taken.fetch_add(1, Ordering::Relaxed);
        let in_count = taken < count.unwrap_or(if minutes.is_some() { u64::MAX } else { 100 });
        let in_time =
            minutes.is_none_or(|minutes| self.started.elapsed() < Duration::from_mins(minutes.into()));
        (in_count && in_time).then_some(seed.wrapping_add(taken))
    }

    fn count(&self, board: Board, level: &'a str, verdict: Verdict) {
        let mut tally = self.tally.lock().expect("no worker panicked");
        tally.entry((board, level)).or_default()[verdict as usize] += 1;
    }

    /// Each program has a folder, which stays if it fails.
    fn work_on_firmware(&self) -> Result<()> {
        while let Some(seed) = self.next_seed() {
            let folder = self.folder.join(format!("firmware-{seed}"));
            fs::create_dir_all(&folder)?;
            let (mut trial, mut has_failed) = (firmware::Trial::new(&folder, seed)?, false);
            for level in &self.options.levels {
                let verdict = trial.compare(level, &self.toolchain).unwrap_or_else(|why| {
                    println!("seed {seed} {}", why.trim_end());
                    Verdict::Failed
                });
                self.count(Board::Avr, level, verdict);
                has_failed = verdict == Verdict::Failed;
                if has_failed {
                    break;
                }
            }
            if !has_failed {
                fs::remove_dir_all(&folder)?;
            }
        }
        Ok(())
    }

    fn work(&self) -> Result<()> {
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let source = scratch.path().join("program.c");
        // A missing tool must not look like programs without a reference.
        fs::write(&source, "#include <csmith.h>\nint main(void) { return 0; }")?;
        for &board in &self.options.targets {
            let object = compile(board, "O1", &source, None).map_err(|error| anyhow!(error))?;
            board.link_and_run(&object, OUR_SECONDS).map_err(|error| anyhow!(error))?;
        }
        while let Some(seed) = self.next_seed() {
            if seed % 2 == 0 {
                fs::write(&source, call_graph::generate(seed) + MAIN)?;
            } else {
                let mut csmith = Command::new("csmith");
                csmith.current_dir(&scratch).args(CSMITH.split(' ')).args([
                    "--seed",
                    &seed.to_string(),
                    "-o",
                ]);
                checked(csmith.arg(&source)).map_err(|error| anyhow!(error))?;
            }
            for &board in &self.options.targets {
                let mut trial = (board == Board::Avr).then(|| avr::Trial::new(&source, seed));
                for level in &self.options.levels {
                    let verdict = match &mut trial {
                        Some(trial) => trial.compare(level, &self.library, &self.toolchain),
                        None => self.compare(board, level, &source),
                    };
                    let verdict = verdict.or_else(|why| {
                        println!("seed {seed} on {board} at -{level}: {}", why.trim_end());
                        fs::copy(&source, self.folder.join(format!("{seed}.c"))).map(|_| Verdict::Failed)
                    })?;
                    self.count(board, level, verdict);
                }
            }
        }
        Ok(())
    }

    fn compare(&self, board: Board, level: &str, source: &Path) -> Result<Verdict, String> {
        let Ok(stock) = compile(board, level, source, None) else { return Ok(Verdict::NoReference) };
        let ours = compile(board, level, source, Some(&self.library))?;
        let read = |object: &Path| fs::read(object).map_err(|error| error.to_string());
        if read(&stock)? == read(&ours)? {
            return Ok(Verdict::SameCode);
        }
        let Ok(wanted) = board.link_and_run(&stock, REFERENCE_SECONDS) else {
            return Ok(Verdict::NoReference);
        };
        let got = board.link_and_run(&ours, OUR_SECONDS)?;
        if got.output == wanted.output {
            return Ok(Verdict::SameOutput);
        }
        Err(format!("the stock build prints {:?}, ours {:?}", wanted.output, got.output))
    }
}

fn compile(board: Board, level: &str, source: &Path, plugin: Option<&Path>) -> Result<PathBuf, String> {
    let object = source.with_file_name(if plugin.is_some() { "ours.o" } else { "stock.o" });
    let mut clang = board.clang();
    clang.args(plugin.map(|library| format!("-fpass-plugin={}", library.display())));
    checked(
        clang.args([&format!("-{level}"), "-I/usr/include/csmith", "-c", "-o"]).arg(&object).arg(source),
    )?;
    Ok(object)
}
