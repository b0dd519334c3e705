//! The inputs, flags and summary of `mi-driver audit`.

use std::fs;

use mi_tests::{driver, run};
use rstest::rstest;

use crate::{audit, audit_source, compiled, kernels, rows};

#[rstest]
#[case("--function=missing", "x.ll defines no function `missing`")]
#[case("--pass=gredy", "did you mean `greedy`?")]
#[case("-- -no-such-flag", "llc failed")]
#[case("-- -stop-after=greedy", "llc cannot be given `-stop-after=greedy`")]
#[ignore = "needs clang and llc"]
fn a_mistake_has_status_2(#[case] flags: &str, #[case] message: &str) {
    let outcome = audit(&compiled("int f(int a) { return a + 1; }", "--target=aarch64 -O1"), flags);
    assert!(outcome.status == Some(2) && outcome.err.contains(message), "{outcome:?}");
}

#[test]
#[ignore = "needs clang and llc"]
fn an_error_among_the_dumps_is_shown() {
    let source = "void f(void) { __asm__(\"nonsense\"); } int g(int a) { return a + 1; }";
    let outcome = audit(&compiled(source, "--target=aarch64 -O1"), "");
    assert!(outcome.status == Some(2) && outcome.err.contains("unrecognized instruction"), "{outcome:?}");
    assert!(!outcome.err.contains("IR Dump"), "{outcome:?}");
}

#[rstest]
#[case("x.h", "x.h is source code, not LLVM IR")]
#[case("x.mir", "x.mir is MIR, not LLVM IR")]
fn only_ir_is_audited(#[case] name: &str, #[case] message: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), "").unwrap();
    let outcome = run(driver().current_dir(&folder).args(["audit", name]), "");
    assert!(outcome.status == Some(2) && outcome.err.contains(message), "{outcome:?}");
}

/// The code for llc's default CPU has instructions that the function's own CPU lacks.
#[test]
#[ignore = "needs clang, llc and z3"]
fn avr_code_is_read_for_the_cpu_that_llc_took() {
    let outcome = audit(
        &compiled("void f(char *p, char v) { p[3] = v; p[9] = v; }", "--target=avr -mmcu=attiny10 -Os"),
        "",
    );
    assert!(outcome.status == Some(0) && outcome.err.contains("llc compiles for avr2"), "{outcome:?}");
}

#[test]
#[ignore = "needs clang, llc and z3"]
fn a_filter_leaves_one_row() {
    let text = audit(&compiled(&kernels(), "--target=aarch64 -O1"), "--pass=prologepilog").success();
    let words: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().take(6).collect()).collect();
    assert_eq!(words[0], ["pass", "changed", "proved", "tested", "unknown", "differs"]);
    assert_eq!((words.len(), words[1][0], &words[1][3..]), (3, "prologepilog", &["0"; 3][..]));
}

#[test]
#[ignore = "needs clang, llc and z3"]
fn flags_come_from_a_compilation_database() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("x.c"), "int NAME(int a) { return a + 1; }").unwrap();
    let entry = serde_json::json!([{ "directory": folder.path(), "file": "x.c", "command": "cc --target=aarch64 '-DNAME=from_database' -O1 -c x.c -o x.o" }]);
    fs::write(folder.path().join("compile_commands.json"), entry.to_string()).unwrap();
    let outcome = run(
        driver().current_dir(&folder).args("audit x.c -p . --stage=selection --format=json".split(' ')),
        "",
    );
    let found: Vec<_> =
        rows(&outcome).iter().map(|row| format!("{} {}", row["function"], row["pass"])).collect();
    assert_eq!(found, [r#""from_database" "aarch64-isel""#], "{}", outcome.err);
    assert!(!folder.path().join("x.o").exists());
}

#[rstest]
#[case("", 0, "Not checked: 1 of 1 changes by instruction selection")]
#[case("--strict", 3, "`fp128` has no definition")]
#[case("--stage=machine", 0, "Not checked: instruction selection.")]
#[case("--time-limit=0", 3, "the time limit was reached")]
#[ignore = "needs llc and z3"]
fn the_summary_says_what_was_not_checked(#[case] flags: &str, #[case] status: i32, #[case] words: &str) {
    let ir = "target triple = \"aarch64\"\ndefine void @f(ptr %p, fp128 %x) {\n  store fp128 %x, ptr %p\n  ret void\n}";
    let (_, outcome) = audit_source("x.ll", ir, flags);
    assert!(outcome.status == Some(status) && outcome.out.contains(words), "{outcome:?}");
}
