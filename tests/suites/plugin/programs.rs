//! Programs print what the stock build prints. On AVR that is often wrong, so `avr_programs.rs` does not ask it.

use mi_tests::board::Board;
use mi_tests::{llvm, run};
use rstest::rstest;

use crate::{Library, clang, output, scratch};

fn behaves_as_stock(board: Board, name: &str, levels: &[&str]) {
    let folder = scratch();
    let expected = output(board, &mut clang(board, None, "-O1", name), &folder);
    for level in levels {
        let mut ours = clang(board, Library::Shipped, level, name);
        ours.args(["-mllvm", "-verify-machineinstrs"]);
        assert_eq!(output(board, &mut ours, &folder), expected, "{name} on {board} at {level}");
    }
}

#[rstest]
#[ignore = "needs LLVM 22 and the simulators"]
fn runs_everywhere(
    #[values(Board::M55, Board::AArch64, Board::X86)] board: Board,
    #[values(
        "abi/asm.c",
        "abi/asm_goto.c",
        "abi/byval.c",
        "abi/floats.c",
        "abi/loops.c",
        "abi/stack_arguments.c",
        "abi/struct_return.c",
        "abi/switch.c",
        "abi/varargs.c",
        "interrupts.c",
        "motor.c"
    )]
    name: &str,
) {
    behaves_as_stock(board, name, &["-O0", "-O2"]);
}

#[rstest]
#[case(Board::M55, "abi/alloca.c")]
#[case(Board::AArch64, "abi/alloca.c")]
#[case(Board::X86, "abi/alloca.c")]
#[case(Board::AArch64, "exceptions.cpp")]
#[case(Board::X86, "exceptions.cpp")]
#[case(Board::M55, "mve_kernels.c")]
#[case(Board::AArch64, "a64_kernels.c")]
#[ignore = "needs LLVM 22 and the simulators"]
fn runs_on(#[case] board: Board, #[case] name: &str) {
    behaves_as_stock(board, name, &["-O0", "-O2"]);
}

#[rstest]
#[ignore = "needs LLVM 22"]
fn debug_information_is_valid_and_changes_no_code(
    #[values(Board::Avr, Board::M55, Board::AArch64, Board::X86)] board: Board,
) {
    let folder = scratch();
    let object = folder.path().join("motor.o");
    let code = |flags: &str| {
        run(clang(board, Library::Shipped, flags, "motor.c").args(["-c", "-o"]).arg(&object), "").success();
        run(llvm("llvm-objdump").args(["--full-contents", "--section=.text"]).arg(&object), "").success()
    };
    assert_eq!(code("-Os"), code("-Os -g"));
    let dwarfdump = |flag: &str| run(llvm("llvm-dwarfdump").arg(flag).arg(&object), "").success();
    assert!(dwarfdump("--verify").contains("No errors."));
    assert!(dwarfdump("--name=crc").contains("DW_AT_location"));
}
