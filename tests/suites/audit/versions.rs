//! Other versions of LLVM, and the tables that describe them.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use mi_tests::{driver, llvm, run};
use rstest::rstest;

use crate::{audit, compiled, kernels, write_llc};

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

#[rstest]
#[case("t2CMNrr $r1, $r0", "f: proved")]
#[case("t2CMPrr $r0, $r1", "f: differs")]
fn a_renamed_opcode_keeps_its_definition(#[case] compare: &str, #[case] verdict: &str) {
    let file = |compare: &str| {
        format!(
            "---\nname: f\nbody: |\n  bb.0:\n    {compare}, 14, $noreg, implicit-def $cpsr
    $r0 = t2MOVi 1, 0, $cpsr, $noreg, implicit $r0\n    tBX_RET 14, $noreg, implicit $r0\n"
        )
    };
    let before = tempfile::NamedTempFile::new().unwrap();
    fs::write(&before, file("t2CMNrr $r0, $r1")).unwrap();
    let outcome =
        run(driver().args(["check", "-mtriple=thumbv7m"]).arg(before.path()).arg("-"), &file(compare));
    assert!(outcome.out.starts_with(verdict), "{outcome:?}");
}

/// `bfloat` must not be taken for `half`.
#[rstest]
#[case("f16", "G_FADD %1, %0", "f: proved")]
#[case("<4 x i16>", "G_SUB %0, %1", "f: differs")]
#[case("bf16", "G_FADD %1, %0", "f: unknown")]
fn generic_registers_may_say_what_they_hold(#[case] kind: &str, #[case] after: &str, #[case] verdict: &str) {
    let (bank, sum) = if kind.ends_with("f16") { ("h", "G_FADD") } else { ("d", "G_ADD") };
    let file = |result: &str| {
        format!(
            "---\nname: f\nframeInfo:\n  framePointerPolicy: none\nbody: |\n  bb.0:\n    %0:_({kind}) = COPY ${bank}0
    %1:_({kind}) = COPY ${bank}1\n    %2:_({kind}) = {result}\n    ${bank}0 = COPY %2({kind})\n    RET_ReallyLR implicit ${bank}0\n"
        )
    };
    let before = tempfile::NamedTempFile::new().unwrap();
    fs::write(&before, file(&format!("{sum} %0, %1"))).unwrap();
    let outcome = run(driver().args(["check", "-mtriple=aarch64"]).arg(before.path()).arg("-"), &file(after));
    assert!(outcome.out.starts_with(verdict), "{outcome:?}");
}

/// The RUN line of the reduced test must suit that llc too.
#[test]
#[ignore = "needs LLVM 19 and z3"]
fn a_fault_of_llvm_19_is_found_and_reduced_with_its_llc() {
    let folder = tempfile::tempdir().unwrap();
    let source = "unsigned timer(volatile unsigned *r, unsigned v) { *r = v; return v + 3; }";
    fs::write(folder.path().join("x.c"), source).unwrap();
    let tool = |line: &str| run(driver().current_dir(&folder).args(line.split(' ')), "");
    assert_eq!(tool("audit x.c --llc llc-19 -- --target=avr -mmcu=attiny10 -Os").status, Some(1));
    let pair = "-mcpu=attiny10 x.avr-expand-pseudo.before.mir x.avr-expand-pseudo.after.mir";
    tool(&format!("reduce --llc llc-19 {pair}")).success();
    let test = fs::read_to_string(folder.path().join("reduced.mir")).unwrap();
    let flags =
        test.lines().next().unwrap().strip_prefix("# RUN: llc ").unwrap().replace("%s", "reduced.mir");
    let expanded = run(Command::new("llc-19").current_dir(&folder).args(flags.split(' ')), "").success();
    assert!(test.contains("STWPtrRr") && !expanded.contains("STWPtrRr"), "{test}{expanded}");
}

/// A build of trunk often has llc alone.
#[test]
#[ignore = "needs clang, llc and z3"]
fn an_older_clang_serves_a_newer_llc() {
    let folder = tempfile::tempdir().unwrap();
    let real = llvm("llc").get_program().display().to_string();
    write_llc(
        &folder,
        &format!("#!/bin/sh\n[ $1 = --version ] && echo LLVM version 24.0.0 || exec {real} \"$@\"\n"),
    );
    symlink(llvm("clang").get_program(), folder.path().join("clang-22")).unwrap();
    fs::write(folder.path().join("x.c"), "int f(int a) { return a + 1; }").unwrap();
    let mut command = driver();
    command.current_dir(&folder).env("PATH", folder.path());
    let outcome = run(command.args("audit x.c --stage=selection -- --target=aarch64 -O1".split(' ')), "");
    assert!(outcome.status == Some(0) && outcome.out.contains("aarch64-isel"), "{outcome:?}");
    assert!(outcome.err.contains("LLVM 24 is read as if"), "{outcome:?}");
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
