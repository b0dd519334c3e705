//! `mi-driver audit` and `reduce` on real runs of llc.

mod command;
mod faults;
mod pipelines;
mod reduce;
mod selection;
mod versions;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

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

/// llc with a pass that emits one thing in place of another.
const FAULTY_PASS: &str = "#!/bin/sh\nLLC \"$@\" 2> dump.$$ || exit\nsed 's/RIGHT/WRONG/' dump.$$ >&2\n";

fn audit_with_fault(folder: &TempDir, right: &str, wrong: &str, flags: &str) -> Outcome {
    let script = FAULTY_PASS.replace("LLC", llvm("llc").get_program().to_str().unwrap());
    let faulty = write_llc(folder, &script.replace("RIGHT", right).replace("WRONG", wrong));
    audit_with(&faulty, folder, flags)
}

/// Makes `script` the program `llc` in `folder`.
fn write_llc(folder: &TempDir, script: &str) -> PathBuf {
    let path = folder.path().join("llc");
    fs::write(&path, script).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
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
