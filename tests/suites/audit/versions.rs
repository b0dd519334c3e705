//! Other versions of LLVM, and the tables that describe them.

use std::fs;

use mi_tests::{driver, llvm, run};
use rstest::rstest;

use crate::{audit, compiled, kernels};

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
