//! `mi-driver audit` and `reduce` on real runs of llc.

mod command;
mod faults;
mod pipelines;
mod reduce;
mod selection;
mod versions;

use std::fs;
use std::path::Path;

use mi_tests::{Outcome, driver, llvm, run, workspace_root};
use serde_json::Value;
use tempfile::TempDir;

fn kernels() -> String {
    fs::read_to_string(workspace_root().join("tests/programs/kernels.c")).unwrap()
}

/// A folder with the C of `source` compiled to `x.ll`.
fn compiled(source: &str, flags: &str) -> TempDir {
    compiled_from("c", source, flags)
}

fn compiled_from(language: &str, source: &str, flags: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    run(
        llvm("clang")
            .current_dir(&folder)
            .args(flags.split(' '))
            .args(format!("-w -S -emit-llvm -x {language} - -o x.ll").split(' ')),
        source,
    )
    .success();
    folder
}

fn audit_with(llc: &Path, folder: &TempDir, flags: &str) -> Outcome {
    run(
        driver().current_dir(folder).args(["audit", "x.ll", "--llc"]).arg(llc).args(flags.split_whitespace()),
        "",
    )
}

fn audit(folder: &TempDir, flags: &str) -> Outcome {
    audit_with(Path::new(llvm("llc").get_program()), folder, flags)
}

fn rows(outcome: &Outcome) -> Vec<Value> {
    outcome.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn audit_source(name: &str, source: &str, flags: &str) -> (TempDir, Outcome) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), source).unwrap();
    let mut command = driver();
    command.current_dir(&folder).args(["audit", name, "--llc"]).arg(llvm("llc").get_program());
    let outcome = run(command.args(flags.split_whitespace()), "");
    (folder, outcome)
}
