//! The `MI_*` variables.

use std::fs;

use mi_tests::board::Board;
use mi_tests::{driver, run};
use rstest::rstest;

use crate::{Library, assembly, assert_fails_with, clang, scratch, to_assembly};

#[rstest]
#[case(Board::Avr, "motor.c")]
#[case(Board::M55, "mve_kernels.c")]
#[case(Board::AArch64, "motor.c")]
#[case(Board::X86, "motor.c")]
#[ignore = "needs LLVM 22"]
fn the_replacements_alone_give_llvms_code(#[case] board: Board, #[case] name: &str) {
    let ours =
        assembly(clang(board, Library::Shipped, "-O2", name).env("MI_PASSES", "llvm").env("MI_VERIFY", "1"));
    assert_eq!(ours, assembly(&mut clang(board, None, "-O2", name)));
}

#[rstest]
#[case(Board::Avr, "avr-expand-pseudo")]
#[case(Board::M55, "arm-mve-vpt-opts")]
#[case(Board::AArch64, "aarch64-mi-peephole-opt")]
#[case(Board::X86, "twoaddressinstruction")]
#[ignore = "needs LLVM 22"]
fn the_driver_reads_dumps(#[case] board: Board, #[case] pass: &str) {
    let folder = scratch();
    let ours = || clang(board, Library::Shipped, "-Os -g", "motor.c");
    assert_eq!(assembly(ours().env("MI_DUMP", folder.path().join("new"))), assembly(&mut ours()));
    let files: Vec<_> =
        fs::read_dir(folder.path().join("new")).unwrap().map(|file| file.unwrap().path()).collect();
    for side in ["before", "after"] {
        let ending = format!(".{pass}.{side}.mir");
        assert!(files.iter().any(|file| file.to_str().unwrap().ends_with(&ending)), "{files:?}");
    }
    for file in files.iter().filter(|file| file.extension().unwrap() == "mir") {
        let read = run(driver().args(["-run-pass=none", "-o", "-"]).arg(file), "").success();
        assert!(read.contains("\nname:            crc8\n") && read.contains("\nname:            main\n"));
    }
}

#[rstest]
#[ignore = "needs LLVM 22"]
fn looking_on_changes_no_code(#[values("-O2", "-Oz -g")] flags: &str) {
    let folder = scratch();
    let ours = || clang(Board::Avr, Library::Shipped, flags, "shrinkable.c");
    let unobserved = assembly(&mut ours());
    assert_eq!(assembly(ours().env("MI_VERIFY", "1")), unobserved);
    assert_eq!(assembly(ours().env("MI_DUMP", folder.path())), unobserved);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_dump_keeps_the_bytes_of_addresses() {
    let folder = scratch();
    assembly(clang(Board::Avr, Library::Shipped, "-Os", "motor.c").env("MI_DUMP", folder.path()));
    let dumps: String = fs::read_dir(&folder)
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert!(
        dumps.contains("LDIRdK target-flags(avr-lo) @") && dumps.contains("LDIRdK target-flags(avr-hi) @")
    );
    assert!(!dumps.contains("<unknown>"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_failure_leaves_its_input_in_the_dump() {
    let folder = scratch();
    let mut failing = clang(Board::Avr, Library::Probe, "-Os", "motor.c");
    assert_fails_with(
        &to_assembly(failing.env("MI_OPTIONS", "panic").env("MI_DUMP", folder.path())),
        "on purpose",
    );
    let names = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.contains(".panic.")).count(), 1);
}

#[rstest]
#[case("MI_DISABLE", "avr-expand-psuedo", "did you mean `avr-expand-pseudo`?")]
#[case("MI_PASSES", "gcc", "MI_PASSES is `gcc`")]
#[case("MI_DUMP", "/dev/null/dumps", "MI_DUMP: cannot write to /dev/null/dumps")]
#[ignore = "needs LLVM 22"]
fn a_bad_setting_is_an_error(#[case] name: &str, #[case] value: &str, #[case] message: &str) {
    let mut clang = clang(Board::Avr, Library::Shipped, "-Os", "abi/asm.c");
    assert_fails_with(&to_assembly(clang.env(name, value)), message);
}

#[rstest]
#[case(Board::Avr, "motor.c")]
#[case(Board::M55, "mve_kernels.c")]
#[case(Board::AArch64, "a64_kernels.c")]
#[ignore = "needs LLVM 22"]
fn the_replacements_pass_the_checker(#[case] board: Board, #[case] name: &str) {
    let mut checked = clang(board, Library::Shipped, "-O2", name);
    let outcome = to_assembly(checked.env("MI_PASSES", "llvm").env("MI_CHECK", "1"));
    assert_eq!((outcome.status, outcome.err.as_str()), (Some(0), ""));
}

#[rstest]
#[ignore = "needs LLVM 22"]
fn our_avr_passes_pass_the_checker(#[values("-O2", "-Oz")] level: &str) {
    let outcome = to_assembly(clang(Board::Avr, Library::Shipped, level, "motor.c").env("MI_CHECK", "1"));
    assert_eq!(outcome.status, Some(0), "{}", outcome.err);
    // Each machine pass is proved. Passes on IR that reshape a loop or a switch are not, nor is selection after them.
    let early = [
        "counters",
        "induction",
        "isel",
        "loop-exits",
        "narrow",
        "pointers",
        "remainders",
        "selects",
        "shifts",
        "switches",
    ];
    let is_early =
        |line: &&str| early.iter().any(|pass| line.contains(&format!("`avr-{pass}` could not be checked")));
    let (early, others): (Vec<&str>, Vec<&str>) = outcome.err.lines().partition(is_early);
    assert_eq!(others, [""; 0]);
    assert!(
        early.iter().all(|line| !line.contains("in `ring_put`")
            && (!line.contains("in `crc8`") || line.contains("loop-exits"))),
        "{early:?}"
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_checker_stops_a_pass_that_miscompiles() {
    let mut wrong = clang(Board::Avr, Library::Probe, "-Os", "motor.c");
    let outcome = to_assembly(wrong.env("MI_OPTIONS", "miscompile").env("MI_CHECK", "1"));
    assert_fails_with(
        &outcome,
        "failed on function `crc8`: after `miscompile`, it differs in $r24 at the return",
    );
}
