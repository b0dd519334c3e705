//! `mi-driver audit` and `reduce` on real runs of llc, and GlobalISel's MIR.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mi_tests::{Outcome, driver, llvm, run, workspace_root};
use rstest::rstest;
use serde_json::Value;
use tempfile::TempDir;

fn kernels() -> String {
    fs::read_to_string(workspace_root().join("tests/programs/kernels.c")).unwrap()
}

/// A folder with `source` compiled to `x.ll`.
fn compiled(source: &str, flags: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    run(
        llvm("clang")
            .current_dir(&folder)
            .args(flags.split(' '))
            .args("-w -S -emit-llvm -x c - -o x.ll".split(' ')),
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

#[rstest]
#[case::aarch64("--target=aarch64-linux-gnu -O2 -g", "-O2", "aarch64-ldst-opt")]
#[case::global_isel("--target=aarch64-linux-gnu -O1", "-O0", "legalizer")]
#[case::combiners("--target=aarch64-linux-gnu -O1", "-O2 -global-isel", "aarch64-prelegalizer-combiner")]
#[case::thumb2("--target=thumbv7em-none-eabi -O2", "-O2", "arm-ldst-opt")]
#[case::x86("--target=x86_64-linux-gnu -O1", "-O2", "twoaddressinstruction")]
#[case::avr("--target=avr -mmcu=atmega328p -Os", "-mcpu=atmega328p", "avr-expand-pseudo")]
#[ignore = "needs clang, llc and z3"]
fn a_sound_pipeline_is_mostly_proved(#[case] clang: &str, #[case] llc: &str, #[case] pass: &str) {
    let outcome = audit(&compiled(&kernels(), clang), &format!("--format=json -- {llc}"));
    let rows = rows(&outcome);
    let left: Vec<&Value> = rows.iter().filter(|row| row["verdict"] != "proved").collect();
    assert!(
        matches!(outcome.status, Some(0 | 3)) && left.len() * 10 <= rows.len(),
        "{left:#?}\n{}",
        outcome.err
    );
    for pass in [pass, "prologepilog"] {
        assert!(
            rows.iter().any(|row| row["pass"] == pass && row["verdict"] == "proved"),
            "{pass}: {left:#?}"
        );
    }
}

/// Stands for a build of LLVM whose scheduler turns each `eor` into an `orr`, and counts its runs.
const FAULTY_LLC: &str = r#"#!/bin/sh
echo run >> runs
LLC "$@" 2> dump || exit
awk '/^\*\*\* IR Dump/ { if ($0 ~ /-isel\)/ && $0 !~ /finalize/) on = 0; if ($0 ~ /\(machine-scheduler\)/) on = 1 }
     on { sub(/EORWr/, "ORRWr") } 1' dump >&2
"#;

#[test]
#[ignore = "needs clang, llc and z3"]
fn a_planted_fault_is_named_saved_and_reduced() {
    let folder = compiled(&kernels(), "--target=aarch64-linux-gnu -O1");
    let faulty = folder.path().join("faulty-llc");
    fs::write(&faulty, FAULTY_LLC.replace("LLC", llvm("llc").get_program().to_str().unwrap())).unwrap();
    fs::set_permissions(&faulty, fs::Permissions::from_mode(0o755)).unwrap();
    let outcome = audit_with(&faulty, &folder, "--function=crowd --view=page.html -- -O2");
    assert_eq!(outcome.status, Some(1), "{}{}", outcome.out, outcome.err);
    assert!(
        outcome.out.contains("The first pass that differs is machine-scheduler.\ncrowd: differs in $w0"),
        "{}",
        outcome.out
    );
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(read("runs").lines().count(), 3);
    assert!(read("page.html").contains(r#""verdict":"differs""#));
    assert!(!read("x.machine-scheduler.before.mir").contains("@window"));
    // Registers keep the numbers that llc gave them.
    let cited = outcome.out.split('`').nth(1).unwrap().split(' ').next_back().unwrap();
    let saved = read("x.machine-scheduler.before.mir");
    assert!(
        saved.lines().any(|line| line.contains("$w0 = ") && line.contains(&format!("{cited}:"))),
        "{cited}"
    );

    let tool = |line: &str| run(driver().current_dir(&folder).args(line.split_whitespace()), "");
    let command = outcome.out.lines().last().unwrap().trim().strip_prefix("mi-driver ").unwrap();
    assert_eq!(tool(command).status, Some(1));
    tool(&command.replacen("check", "reduce", 1)).success();
    assert_eq!(tool("check reduced.before.mir reduced.after.mir").status, Some(1));
    let [before, after] = ["before", "after"]
        .map(|side| read(&format!("reduced.{side}.mir")).split_once("body:").unwrap().1.to_owned());
    assert!(
        before.contains("EORWr")
            && after.contains("ORRWr")
            && after.matches(" = ").count() <= 8
            && after.matches("  bb.").count() <= 3,
        "{before}\n{after}"
    );
}

#[rstest]
#[case::pointer_overwritten(
    "void chase(void **p) { __asm volatile(\"\" : : \"z\"(*(void *volatile *)p)); }",
    "atmega328p"
)]
#[case::byte_order("void timer(volatile unsigned *r, unsigned v) { *r = v; }", "attiny10")]
#[case::pointer_stored_after_it_moved(
    "void self(void **p) { __asm volatile(\"\" : \"+z\"(p)); p[1] = p; }",
    "attiny10"
)]
#[ignore = "needs clang, llc and z3"]
fn faults_of_llvm_22_are_found(#[case] source: &str, #[case] cpu: &str) {
    let folder = compiled(source, &format!("--target=avr -mmcu={cpu} -Os"));
    let ir = fs::read_to_string(folder.path().join("x.ll")).unwrap();
    // clang calls a library for an atomic load of two bytes.
    fs::write(
        folder.path().join("x.ll"),
        ir.replace("load volatile ptr, ptr %0, align 1", "load atomic ptr, ptr %0 seq_cst, align 2"),
    )
    .unwrap();
    let outcome = audit(&folder, &format!("--format=json -- -mcpu={cpu}"));
    let rows = rows(&outcome);
    let guilty: Vec<&Value> =
        rows.iter().filter(|row| row["files"].is_array()).map(|row| &row["pass"]).collect();
    assert!(outcome.status == Some(1) && guilty == ["avr-expand-pseudo"], "{}{}", outcome.out, outcome.err);
}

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

#[rstest]
#[case("x.c", "x.c is source code, not LLVM IR")]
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

#[rstest]
#[ignore = "needs clang and llc"]
fn generic_mir_is_reprinted_exactly(
    #[values(
        "--target=aarch64-linux-gnu -O2 -g",
        "--target=x86_64-linux-gnu -O1",
        "--target=armv7a-none-eabi -O1"
    )]
    clang: &str,
    #[values("irtranslator", "legalizer", "regbankselect", "instruction-select")] pass: &str,
) {
    let folder = compiled(&kernels(), clang);
    let flags = format!("-O2 -global-isel -global-isel-abort=0 -stop-after={pass} x.ll -o -");
    let mir = run(llvm("llc").current_dir(&folder).args(flags.split(' ')), "").success();
    assert!(pass != "irtranslator" || mir.contains("G_ADD"));
    let reprinted = run(driver().arg("-run-pass=none"), &mir).success();
    assert!(reprinted == mir, "{}", similar::TextDiff::from_lines(&mir, &reprinted).unified_diff());
}

#[rstest]
#[ignore = "needs llc"]
fn every_cpu_of_llc_is_known(#[values("aarch64", "thumbv7m", "x86_64", "avr")] triple: &str) {
    let help = run(llvm("llc").args([&format!("-mtriple={triple}"), "-mcpu=help"]), "").err;
    let cpus: Vec<&str> = help
        .lines()
        .filter(|line| line.contains(" - Select the "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(cpus.len() > 50);
    let targets: [&dyn mi_core::target::Target; 4] =
        [&target_aarch64::AArch64, &target_arm::Arm, &target_avr::Avr, &target_x86::X86];
    let target = targets.into_iter().find(|target| target.has_architecture(triple)).unwrap();
    for cpu in cpus {
        mi_core::target::Subtarget::new(target, triple, cpu, "").unwrap();
    }
}
