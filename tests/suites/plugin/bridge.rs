//! What users' passes can do to LLVM's functions, and what happens when they go wrong.

use std::fs;
use std::process::Command;

use mi_tests::board::Board;
use mi_tests::run;
use rstest::rstest;

use crate::{Library, assembly, assert_fails_with, clang, output, scratch, to_assembly};

/// clang with one probe and none of the plug-in's own passes, so that any difference is the bridge's.
fn probed(board: Board, probe: &str, flags: &str, name: &str) -> Command {
    let mut clang = clang(board, Library::Probe, flags, name);
    clang.env("MI_PASSES", "none").env("MI_OPTIONS", probe);
    clang
}

#[rstest]
#[case(Board::Avr, "motor.c", "-Os -g")]
#[case(Board::Avr, "abi/switch.c", "-O0")]
#[case(Board::M55, "mve_kernels.c", "-O2")]
#[case(Board::M55, "abi/switch.c", "-O2")]
#[case(Board::AArch64, "exceptions.cpp", "-O2")]
#[case(Board::AArch64, "abi/floats.c", "-O0")]
#[case(Board::X86, "abi/asm.c", "-O2")]
#[case(Board::X86, "abi/asm_goto.c", "-O2")]
#[case(Board::X86, "abi/switch.c", "-O2 -fsanitize=kcfi -fexperimental-sanitize-metadata=atomics")]
#[case(Board::X86, "motor.c", "-O2 -g -gdwarf-4 -gstrict-dwarf")]
#[ignore = "needs LLVM 22"]
fn a_round_trip_loses_nothing(#[case] board: Board, #[case] name: &str, #[case] flags: &str) {
    let stock = assembly(&mut clang(board, None, flags, name));
    for options in ["idle", "retype"] {
        let outcome = to_assembly(probed(board, options, flags, name).env("MI_STATS", "1"));
        assert_eq!(outcome.err.contains("retype - instructions replaced"), options == "retype");
        assert_eq!(outcome.success(), stock, "with {options}");
    }
}

#[rstest]
#[ignore = "needs LLVM 22 and simavr"]
fn blocks_can_be_created_moved_and_removed(#[values("motor.c", "abi/switch.c")] name: &str) {
    let (board, folder) = (Board::Avr, scratch());
    let scattered = || probed(board, "scatter", "-O2", name);
    assert_ne!(assembly(&mut scattered()), assembly(&mut clang(board, None, "-O2", name)));
    assert_eq!(
        output(board, &mut scattered(), &folder),
        output(board, &mut clang(board, None, "-O2", name), &folder)
    );
}

#[test]
#[ignore = "needs LLVM 22 and simavr"]
fn passes_can_name_new_symbols() {
    let folder = scratch();
    let mut hooked = probed(Board::Avr, "hook", "-O1", "hooks.c");
    assert_eq!(output(Board::Avr, &mut hooked, &folder), "external global main\n");
}

#[test]
#[ignore = "needs LLVM 22"]
fn passes_see_attributes_and_the_level() {
    let outcome =
        to_assembly(&mut probed(Board::Avr, "describe", "-Os -Xclang -disable-llvm-passes", "attributes.ll"));
    assert_eq!(
        outcome.err,
        "small: -O2 atmega1284p optsize minsize, stack 0
plain: -O2 atmega1284p optnone, stack 7
bare: -O2 atmega1284p naked, stack 0
nested: -O2 atmega1284p interrupt, stack 0
handler: -O2 atmega1284p signal avr_signalcc, stack 0
"
    );
}

#[rstest]
#[case("panic", "motor.c", "mi-plugin: pass `panic` failed on function `crc8`: panicked: on purpose")]
#[case("dangle", "motor.c", "was removed, but is still referred to")]
#[case("forge", "motor.c", "`a location` has the handle 0x1230, which LLVM did not give out")]
#[case("hook", "abi/asm.c", "failed on function `main`: the module has no global `@global_hook`")]
#[ignore = "needs LLVM 22"]
fn a_faulty_pass_is_an_error(#[case] probe: &str, #[case] name: &str, #[case] message: &str) {
    let folder = scratch();
    let mut faulty = probed(Board::Avr, probe, "-Os -c", name);
    assert_fails_with(&run(faulty.current_dir(&folder), ""), message);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
#[ignore = "needs LLVM 22 and simavr"]
fn the_example_feeds_the_watchdog() {
    let (board, folder) = (Board::Avr, scratch());
    let example = || clang(board, Library::Example, "-O2", "motor.c");
    let code = assembly(&mut example());
    assert_eq!(code.matches("\twdr\n").count(), code.matches("-- Begin function").count());
    assert_eq!(
        output(board, &mut example(), &folder),
        output(board, &mut clang(board, None, "-O2", "motor.c"), &folder)
    );
}
