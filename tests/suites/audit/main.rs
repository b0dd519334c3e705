//! `mi-driver audit` and `reduce` on real runs of llc, and GlobalISel's MIR.

mod selection;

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
    let (rows, early): (Vec<Value>, Vec<Value>) =
        rows(&outcome).into_iter().partition(|row| row["stage"] == "machine");
    assert!(early.iter().any(|row| row["stage"] == "selection" && row["verdict"] == "proved"), "{early:#?}");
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
LLC "$@" 2> dump.$$ || exit
awk '/^\*\*\* IR Dump/ { if ($0 ~ /-isel\)/ && $0 !~ /finalize/) on = 0; if ($0 ~ /\(machine-scheduler\)/) on = 1 }
     on { sub(/EORWr/, "ORRWr") } 1' dump.$$ >&2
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
    assert_eq!(read("runs").lines().count(), 4);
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

const VECTOR_LOOP: &str =
    "void add(int *restrict d, const int *a, int n) { for (int i = 0; i < n; i++) d[i] = a[i] + 1; }";
const FLOAT_LOOP: &str = "void scale(float *restrict to, const float *from, float gain, int count) {
    for (int i = 0; i < count; i++) to[i] += from[i] * gain; }";
const OVERLAPPING_LOOP: &str =
    "void add(int *d, const int *a, const int *b, int n) { for (int i = 0; i < n; i++) d[i] = a[i] + b[i]; }";
const SIGNS: &str =
    "__attribute__((aarch64_vector_pcs)) float f(float a, float b) { return __builtin_copysignf(a, b); }";
const CLEANUP: &str = "struct Guard { ~Guard(); }; struct Shape { virtual int area(); };
    int measure(Shape *s) { Guard g; return s->area(); }";

fn audit_source(name: &str, source: &str, flags: &str) -> (TempDir, Outcome) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), source).unwrap();
    let mut command = driver();
    command.current_dir(&folder).args(["audit", name, "--llc"]).arg(llvm("llc").get_program());
    let outcome = run(command.args(flags.split_whitespace()), "");
    (folder, outcome)
}

#[rstest]
#[case::mve(
    "x.c",
    VECTOR_LOOP,
    "--target=arm-none-eabi -mcpu=cortex-m55 -mfloat-abi=hard",
    "arm-low-overhead-loops"
)]
#[case::mve_floats(
    "x.c",
    FLOAT_LOOP,
    "--target=arm-none-eabi -mcpu=cortex-m55 -mfloat-abi=hard -ffast-math",
    "arm-mve-vpt"
)]
#[case::avx2("x.c", VECTOR_LOOP, "--target=x86_64-linux-gnu -march=x86-64-v3", "x86-isel")]
#[case::neon("x.c", FLOAT_LOOP, "--target=aarch64-linux-gnu", "aarch64-isel")]
#[case::sve("x.c", FLOAT_LOOP, "--target=aarch64-linux-gnu -mcpu=neoverse-v1", "aarch64-expand-pseudo")]
#[case::overlap_test("x.c", OVERLAPPING_LOOP, "--target=aarch64-linux-gnu", "aarch64-isel")]
#[case::vector_convention("x.c", SIGNS, "--target=aarch64-linux-gnu", "aarch64-isel")]
#[case::avr("x.c", VECTOR_LOOP, "--target=avr -mmcu=atmega328p", "avr-isel")]
#[case::call_in_cleanup("x.cpp", CLEANUP, "--target=x86_64-linux-gnu", "peephole-opt")]
#[ignore = "needs clang, llc and z3"]
fn source_is_followed_through_every_machine_pass(
    #[case] name: &str,
    #[case] source: &str,
    #[case] flags: &str,
    #[case] pass: &str,
) {
    let (_, outcome) = audit_source(name, source, &format!("--format=json -- -O2 {flags}"));
    let is_proved = rows(&outcome).iter().any(|row| row["pass"] == pass && row["verdict"] == "proved");
    assert!(outcome.status == Some(0) && is_proved, "{}{}", outcome.out, outcome.err);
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

#[test]
#[ignore = "needs llc and z3"]
fn a_torn_atomic_store_is_found_before_selection() {
    let ir = "target triple = \"x86_64-linux-gnu\"
define void @pair(ptr %slot, float %gain, i32 %id) {
  %bits = bitcast float %gain to i32
  %low = zext i32 %bits to i64
  %wide = zext i32 %id to i64
  %high = shl i64 %wide, 32
  %both = or i64 %high, %low
  store atomic i64 %both, ptr %slot release, align 8
  ret void
}";
    let (folder, outcome) = audit_source("x.ll", ir, "--format=json");
    let first = &rows(&outcome)[0];
    assert!(
        first["stage"] == "ir" && first["pass"] == "codegenprepare" && first["verdict"] == "differs",
        "{first}"
    );
    let again = run(
        driver().current_dir(&folder).args([
            "check",
            "x.codegenprepare.before.mir",
            "x.codegenprepare.after.mir",
        ]),
        "",
    );
    assert_eq!([outcome.status, again.status], [Some(1); 2]);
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

/// The reduction keeps what LLVM gets wrong, since llc makes the second function at each step.
#[test]
#[ignore = "needs clang, llc and z3"]
fn a_fault_is_reduced_to_a_test_for_llc() {
    let source =
        "unsigned timer(volatile unsigned *r, unsigned v, unsigned w) { *r = v; return (v ^ w) + 3; }";
    let (folder, outcome) = audit_source("x.c", source, "--stage=machine -- --target=avr -mmcu=attiny10 -Os");
    let command = outcome.out.lines().last().unwrap().trim().replacen("mi-driver check", "reduce", 1);
    run(driver().current_dir(&folder).args(command.split(' ')), "").success();
    let test = fs::read_to_string(folder.path().join("reduced.mir")).unwrap();
    let flags = test.lines().next().unwrap().strip_prefix("# RUN: llc ").unwrap();
    assert!(
        flags.contains("-run-pass=avr-expand-pseudo") && test.contains("STWPtrRr") && !test.contains("EORW"),
        "{test}"
    );
    run(llvm("llc").current_dir(&folder).args(flags.replace("%s", "reduced.mir").split(' ')), "").success();
}

/// As LLVM 23 writes a function, with a key and an opcode that no version has.
#[test]
fn a_later_version_is_read_or_left_unknown() {
    let file = |sum: &str| {
        format!("---\nname: f\nnextBigThing: true\nframeInfo:\n  framePointerPolicy: none\nbody: |\n  bb.0:\n    %0:gpr32 = ADDWrr {sum}
    %1:gpr64 = SUBREG_TO_REG %0, %subreg.sub_32\n    INLINEASM &\"nop\", sideeffect attdialect, reguse:GPR64, %1
    RET_ReallyLR\n---\nname: g\nbody: |\n  bb.0:\n    $w0 = NEWWrr {sum}\n    RET_ReallyLR\n")
    };
    let before = tempfile::NamedTempFile::new().unwrap();
    fs::write(&before, file("$w0, $w1")).unwrap();
    for (sum, verdict) in [("$w1, $w0", "f: proved"), ("$w0, $w2", "f: differs")] {
        let outcome =
            run(driver().args(["check", "-mtriple=aarch64"]).arg(before.path()).arg("-"), &file(sum));
        assert!(
            outcome.out.starts_with(verdict)
                && outcome.out.contains("g: unknown")
                && outcome.err.contains("nextBigThing"),
            "{outcome:?}"
        );
    }
}

#[test]
#[ignore = "needs LLVM's headers, a C++ compiler, llc and z3"]
fn the_tables_of_llvm_22_are_ours() {
    let folder = compiled(&kernels(), "--target=x86_64-linux-gnu -O1");
    let mut dump = driver();
    dump.current_dir(&folder).args(["tables", "-o", "tables.json", "--llvm-config"]);
    run(dump.arg(llvm("llvm-config").get_program()), "").success();
    let mut command = driver();
    command.current_dir(&folder).env("RUST_LOG", "mi_driver::tables=info");
    command.args(["audit", "x.ll", "--tables=tables.json", "--pass=prologepilog", "--llc"]);
    let outcome = run(command.arg(llvm("llc").get_program()), "");
    assert!(outcome.status == Some(0) && outcome.err.is_empty(), "{outcome:?}");
    assert!(fs::read_to_string(folder.path().join("tables.json")).unwrap().contains("\"MVE_LETP\""));

    fs::write(folder.path().join("tables.json"), r#"{ "llvm": 24, "targets": {} }"#).unwrap();
    let outcome = audit(&folder, "--tables=tables.json");
    assert!(outcome.status == Some(2) && outcome.err.contains("is of LLVM 24"), "{outcome:?}");
}

/// This LLVM has a new sum and a new store, and its `SUBWrr` reads the flags.
#[rstest]
#[case("$w0 = NEWWrr $w0, $w1", "$w2 = ORRWrs $wzr, $w1, 0; $w0 = NEWWrr $w0, $w2", "proved")]
#[case("$w0 = NEWWrr $w0, $w1", "$w0 = NEWWrr $w1, $w0", "unknown")]
#[case("NEWSTR $w0, $w1", "", "unknown")]
#[case("$w0 = ADDWrr $w0, $w1", "$w0 = ADDWrr $w1, $w0", "proved")]
#[case("$w0 = SUBWrr $w0, $w0, implicit $nzcv", "$w0 = MOVZWi 0, 0", "unknown")]
fn loaded_tables_give_new_opcodes_their_effects(
    #[case] before: &str,
    #[case] after: &str,
    #[case] verdict: &str,
) {
    let opcode = |name: &str, defs: usize, traits: &[&str], uses: &[&str]| {
        let operands = vec![serde_json::json!({ "class": "gpr32" }); 2 + defs];
        serde_json::json!({ "name": name, "defs": defs, "traits": traits, "operands": operands, "implicit_defs": [], "implicit_uses": uses })
    };
    let opcodes = [
        opcode("NEWWrr", 1, &[], &[]),
        opcode("NEWSTR", 0, &["MAY_STORE"], &[]),
        opcode("ADDWrr", 1, &[], &[]),
        opcode("SUBWrr", 1, &[], &["nzcv"]),
    ];
    let folder = tempfile::tempdir().unwrap();
    let tables = serde_json::json!({ "llvm": 24, "targets": { "aarch64": opcodes } });
    fs::write(folder.path().join("tables.json"), tables.to_string()).unwrap();
    for (name, code) in [("before.mir", before), ("after.mir", after)] {
        let code = code.replace("; ", "\n    ");
        let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {code}\n    RET undef $lr, implicit $w0\n");
        fs::write(folder.path().join(name), text).unwrap();
    }
    let tool = |line: &str| run(driver().current_dir(&folder).args(line.split(' ')), "");
    let outcome = tool("check -mtriple=aarch64 --tables=tables.json before.mir after.mir");
    assert!(outcome.out.starts_with(&format!("f: {verdict}")), "{outcome:?}");
    assert!(
        tool("-run-pass=livevars --tables=tables.json before.mir").err.contains("cannot run with `--tables`")
    );
    let outcome = tool("check --tables=before.mir before.mir after.mir");
    assert!(outcome.status == Some(2) && outcome.err.contains("line 1"), "{outcome:?}");
}

#[rstest]
#[case::load_above_acquire(
    "int f(int *flag, int *p) { int a = p[1], ready = __atomic_load_n(flag, __ATOMIC_ACQUIRE); return ready ? a + p[0] : a - p[0]; }",
    "--target=thumbv8m.main-none-eabi -mcpu=cortex-m33",
    &["arm-prera-ldst-opt"]
)]
#[case::flags_of_a_sum_that_does_not_wrap(
    "void f(int a, int b, unsigned char *t) { if (a > b) __atomic_store_n(t, 0 < b + a ? 0 : b, __ATOMIC_SEQ_CST); }",
    "--target=aarch64-linux-gnu",
    &[]
)]
#[case::volatile_vector_split(
    "typedef char pair __attribute__((vector_size(2))); void f(volatile pair *p, pair *q) { *p = q[0] + q[1]; }",
    "--target=aarch64-linux-gnu",
    &[]
)]
#[ignore = "needs clang, llc and z3"]
fn only_real_faults_differ(#[case] source: &str, #[case] flags: &str, #[case] guilty: &[&str]) {
    let rows = rows(&audit_source("x.c", source, &format!("--format=json -- -O2 {flags}")).1);
    let found: Vec<&Value> =
        rows.iter().filter(|row| row["verdict"] == "differs").map(|row| &row["pass"]).collect();
    assert!(!rows.is_empty() && found == guilty, "{rows:#?}");
}

/// LLVM merges the first three loads through a new base, which it puts in a register that is still needed.
#[test]
#[ignore = "needs llc and z3"]
fn a_reduction_keeps_the_guilty_instruction() {
    let load = |d: u32, base: u32, words: u32| {
        format!(
            "    $d{d} = VLDRD {}$r{base}, {words}, 14, $noreg :: (load (s64))\n",
            if words == 46 { "killed " } else { "" }
        )
    };
    let loads = [(17, 2, 34), (18, 2, 36), (19, 2, 38), (20, 1, 0), (21, 1, 2), (22, 1, 4), (23, 1, 6)];
    let more = [(17, 2, 42), (18, 2, 44), (19, 2, 46), (20, 1, 8), (21, 1, 10), (22, 1, 12)];
    let code: String = loads.into_iter().chain(more).map(|(d, base, words)| load(d, base, words)).collect();
    let text = format!(
        "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $r0, $r1, $r2, $d27\n    $d27 = VNEGD $d27, 14, $noreg\n{code}    VSTRD killed $d27, killed $r0, 40, 14, $noreg :: (store (s64))\n    BX_RET 14, $noreg\n"
    );
    let (folder, target) = (tempfile::tempdir().unwrap(), "-mtriple=armv7-linux-gnueabihf");
    let after = run(llvm("llc").args([target, "-x=mir", "-run-pass=arm-ldst-opt"]), &text).success();
    fs::write(folder.path().join("before.mir"), text).unwrap();
    let mut reduce = driver();
    reduce.current_dir(&folder).args(["reduce", target, "--pass=arm-ldst-opt", "before.mir", "-", "--llc"]);
    let report = run(reduce.arg(llvm("llc").get_program()), &after).success();
    assert!(report.contains("$r2 = ADDri") && !report.contains("VNEGD"), "{report}");
}

/// To reach a far slot LLVM moves Y, and keeps SREG in r0 meanwhile.
#[rstest]
#[case("$r0", "f: differs")]
#[case("$r18", "f: proved")]
#[ignore = "needs llc and z3"]
fn a_far_spill_of_r0_is_refuted(#[case] spilled: &str, #[case] verdict: &str) {
    let text = format!(
        "---\nname: f\ntracksRegLiveness: true\nstack:\n  - {{ id: 0, type: spill-slot, size: 1 }}\n  - {{ id: 1, size: 100 }}
  - {{ id: 2, type: variable-sized }}
machineFunctionInfo: {{}}\nbody: |\n  bb.0:\n    liveins: $r24\n    {spilled} = MOVRdRr $r24
    STDPtrQRr %stack.0, 0, {spilled} :: (store (s8) into %stack.0)\n    STDPtrQRr %stack.1, 0, $r24 :: (store (s8) into %stack.1)
    $r24 = LDDRdPtrQ %stack.0, 0 :: (load (s8) from %stack.0)\n    RET implicit $r24\n"
    );
    let target = ["-mtriple=avr", "-mcpu=atmega2560"];
    let llc = |pass: &str| run(llvm("llc").args(target).args(["-x=mir", "-run-pass", pass]), &text).success();
    let before = tempfile::NamedTempFile::new().unwrap();
    fs::write(&before, llc("none")).unwrap();
    let after = llc("prologepilog");
    let outcome = run(driver().arg("check").args(target).arg(before.path()).arg("-"), &after);
    assert!(outcome.out.starts_with(verdict), "{outcome:?}\n{after}");
}

/// No step of the chain can simply go, since the next one reads it.
#[test]
fn a_long_chain_is_reduced_to_its_wrong_step() {
    let file = |first: &str| {
        let steps: String = (2..300)
            .map(|step| format!("    %{}:gpr32 = EXTRWrri %{step}, %{step}, 7\n", step + 1))
            .collect();
        format!(
            "---\nname: f\nbody: |\n  bb.0:\n    %0:gpr32 = COPY $w0\n    %1:gpr32 = COPY $w1\n    %2:gpr32 = {first} %0, %1\n{steps}    $w0 = COPY %300\n    RET_ReallyLR implicit $w0\n"
        )
    };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("before.mir"), file("EORWrr")).unwrap();
    let mut reduce = driver();
    reduce.current_dir(&folder).args(["reduce", "-mtriple=aarch64", "before.mir", "-"]);
    let report = run(&mut reduce, &file("ORRWrr")).success();
    assert!(report.contains("from 303 instructions to 5:") && report.contains("= ORRWrr"), "{report}");
}
