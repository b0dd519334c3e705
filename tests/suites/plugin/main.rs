//! The plug-in inside real hosts, with the programs that it compiles running in simulators.

mod avr_cores;
mod avr_programs;
mod avr_promises;
mod avr_size;
mod bridge;
mod costs;
mod faults;
mod hosts;
mod ir_passes;
mod programs;
mod recipes;
mod settings;
mod toolchain;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use mi_tests::board::Board;
use mi_tests::{Outcome, run, workspace_root};
use tempfile::TempDir;

/// The libraries under test.
#[derive(Clone, Copy)]
enum Library {
    /// The plug-in as it ships, or the one that `MI_PLUGIN` names.
    Shipped,
    Example,
    /// With the passes of `tests/probe-plugin`.
    Probe,
}

/// Builds the libraries and mi-cc, and gives their folder.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("build --quiet -p mi-plugin -p mi-plugin-example -p mi-probe-plugin -p mi-cc".split(' '));
    run(cargo.current_dir(workspace_root()), "").success();
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug")
});

impl Library {
    fn path(self) -> String {
        let path = match self {
            Self::Shipped => env::var_os("MI_PLUGIN")
                .map_or_else(|| FOLDER.join("libmi_plugin.so"), |path| workspace_root().join(path)),
            Self::Example => FOLDER.join("libmi_plugin_example.so"),
            Self::Probe => FOLDER.join("libmi_probe_plugin.so"),
        };
        path.display().to_string()
    }
}

fn toolchain() -> &'static Path {
    static TOOLCHAIN: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("toolchain");
        run(Command::new(FOLDER.join("mi-cc")).arg(&folder), "").success();
        folder
    });
    &TOOLCHAIN
}

fn program(name: &str) -> PathBuf {
    workspace_root().join("tests/programs").join(name)
}

fn scratch() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// clang on one of `tests/programs`, with or without a plug-in.
fn clang(board: Board, library: impl Into<Option<Library>>, flags: &str, name: &str) -> Command {
    let mut clang = board.clang();
    clang.args(library.into().map(|library| format!("-fpass-plugin={}", library.path())));
    clang.args(flags.split_whitespace()).arg(program(name));
    clang
}

fn to_assembly(clang: &mut Command) -> Outcome {
    run(clang.args(["-S", "-o", "-"]), "")
}

fn assembly(clang: &mut Command) -> String {
    to_assembly(clang).success()
}

/// What the program that `clang` compiles prints.
#[track_caller]
fn output(board: Board, clang: &mut Command, folder: &TempDir) -> String {
    let object = folder.path().join("program.o");
    run(clang.args(["-c", "-o"]).arg(&object), "").success();
    let execution = board.link_and_run(&object, 10).unwrap_or_else(|error| panic!("{clang:?}: {error}"));
    assert_ne!(execution.output, "", "{clang:?}");
    execution.output
}

/// Checks the standard error of a run with `MI_STATS=1` for signs of our passes.
#[track_caller]
fn assert_our_passes_ran(outcome: &Outcome) {
    assert_eq!(outcome.status, Some(0), "{}", outcome.err);
    let counted = |pass: &str| outcome.err.contains(&format!(" {pass} - "));
    assert!(
        ["phi-node-elimination", "twoaddressinstruction", "avr-simplify"].into_iter().any(counted),
        "{}",
        outcome.err
    );
}

#[track_caller]
fn assert_fails_with(outcome: &Outcome, message: &str) {
    assert_eq!(outcome.status, Some(1), "{}", outcome.err);
    assert!(outcome.err.contains(message), "{}", outcome.err);
    assert!(!outcome.err.contains("Stack dump"), "{}", outcome.err);
}
