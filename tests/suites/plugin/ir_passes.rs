//! What each pass on IR changes in a small program. `tests/ir/PASS.c` is the program, and `PASS.diff` the change.
//!
//! With `BLESS=1` the changes are written instead.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use mi_tests::firmware::Compiler;
use mi_tests::{run, workspace_root};
use similar::{ChangeTag, TextDiff};

use crate::{scratch, toolchain};

fn listing(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// The lines that the pass adds and removes, at each place where it runs.
fn changes(source: &Path, pass: &str) -> String {
    let (folder, text) = (scratch(), fs::read_to_string(source).unwrap());
    let options = text.lines().next().unwrap().strip_prefix("// options: ").unwrap();
    let mut command = Compiler::Toolchain(toolchain()).command("atmega328p");
    if options.contains("-mmcu") {
        command = std::process::Command::new(command.get_program());
    }
    command.args(options.split(' ')).args(["-w", "-o", "out"]).arg(source).current_dir(&folder);
    let outcome = run(
        command.envs([("MI_DUMP", "."), ("MI_VERIFY", "1"), ("MI_STATS", "1"), ("MI_FALLBACK", "0")]),
        "",
    );
    assert!(
        outcome.err.contains(&format!(" {pass} - lines of IR")),
        "{pass} has done nothing: {}",
        outcome.err
    );
    outcome.success();
    let mut changes = String::new();
    for before in listing(folder.path()) {
        let Some(stem) = before.to_str().unwrap().strip_suffix(&format!(".{pass}.before.ll")) else {
            continue;
        };
        // Attributes are numbered anew when one set changes, and routines in assembly have tests of their own.
        let read = |path: &Path| {
            let text = fs::read_to_string(path).unwrap();
            let is_kept = |line: &&str| {
                !line.starts_with(['!', ';'])
                    && !line.starts_with("module asm \"  ")
                    && !line.starts_with("module asm \"\\09")
            };
            text.split_inclusive('\n')
                .filter(is_kept)
                .filter(|line| !line.contains("llvm.metadata"))
                .collect::<String>()
        };
        let (old, new) = (read(&before), read(format!("{stem}.{pass}.after.ll").as_ref()));
        writeln!(changes, "@ {}", stem.rsplit('.').next().unwrap().split('-').next().unwrap()).unwrap();
        let difference = TextDiff::from_lines(&old, &new);
        let changed: Vec<_> =
            difference.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal).collect();
        // Of a long change, the functions and their calls say enough.
        let is_shown =
            |line: &str| changed.len() < 100 || line.starts_with("define") || line.contains("printf(");
        for change in changed.iter().filter(|change| is_shown(change.value())) {
            writeln!(changes, "{}{}", change.tag(), change.value().trim_end()).unwrap();
        }
    }
    changes
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn each_makes_the_change_that_is_on_file() {
    let table = fs::read_to_string(workspace_root().join("crates/mi-plugin/src/avr/mod.rs")).unwrap();
    let mut passes: Vec<&str> =
        table.lines().filter_map(|line| line.strip_prefix("    (\"")?.split('"').next()).collect();
    passes.sort_unstable();
    passes.dedup();
    assert!(passes.len() > 30);
    for pass in passes {
        let stem = workspace_root().join("tests/ir").join(pass);
        let source = ["c", "cpp"]
            .map(|extension| stem.with_extension(extension))
            .into_iter()
            .find(|path| path.exists());
        let (found, file) = (
            changes(&source.unwrap_or_else(|| panic!("{pass} has no program")), pass),
            stem.with_extension("diff"),
        );
        if std::env::var_os("BLESS").is_some() {
            fs::write(&file, &found).unwrap();
        }
        assert_eq!(found, fs::read_to_string(file).unwrap(), "{pass}");
    }
}
