//! `mi-driver reduce`, with llc and without.

use std::fs;

use mi_tests::{driver, llvm, run};

use crate::{audit_source, audit_with, compiled, kernels, write_llc};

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
    let faulty = write_llc(&folder, &FAULTY_LLC.replace("LLC", llvm("llc").get_program().to_str().unwrap()));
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
