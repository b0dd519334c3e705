//! Programs that stock LLVM 22 gets wrong.

use mi_tests::board::Board;
use mi_tests::{llvm, run};
use rstest::rstest;

use crate::{Library, assembly, clang, output, program, scratch};

#[rstest]
#[case("faults/avr_label_address.c", "11 22\n")]
#[case("faults/avr_atomic_chase.ll", "1234\n")]
#[ignore = "needs LLVM 22 and simavr"]
fn prints(#[case] name: &str, #[case] expected: &str) {
    let mut ours = clang(Board::Avr, Library::Shipped, "-Os", name);
    assert_eq!(output(Board::Avr, &mut ours, &scratch()), expected);
}

#[test]
#[ignore = "needs LLVM 22"]
fn labels_beyond_128_kb_get_linker_stubs() {
    let folder = scratch();
    let mut ours =
        clang(Board::Avr, Library::Shipped, "-mmcu=atmega2560 -Os -c", "faults/avr_label_address.c");
    run(ours.current_dir(&folder), "").success();
    let listing =
        run(llvm("llvm-objdump").arg("-r").arg(folder.path().join("avr_label_address.o")), "").success();
    assert!(listing.contains("R_AVR_LO8_LDI_GS") && listing.contains("R_AVR_HI8_LDI_GS"), "{listing}");
}

/// simavr has no reduced core, so this follows the few instructions that the stores may use.
/// Returns each address with the byte written there.
fn stores(assembly: &str, function: &str, arguments: [u16; 2]) -> Vec<(u16, u8)> {
    let mut registers = [0u8; 32];
    registers[24..26].copy_from_slice(&arguments[0].to_le_bytes());
    registers[22..24].copy_from_slice(&arguments[1].to_le_bytes());
    let (mut written, mut borrow) = (Vec::new(), false);
    let body = assembly.split_once(&format!("\n{function}:")).unwrap().1.lines().skip(1);
    for line in body.map(|line| line.split(';').next().unwrap().trim()).filter(|line| !line.is_empty()) {
        let words: Vec<&str> = line.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
        let number = |word: &str| word[1..].parse::<usize>().unwrap();
        match words[..] {
            ["mov", to, from] => registers[number(to)] = registers[number(from)],
            [opcode @ ("subi" | "sbci"), reg, value] => {
                let taken =
                    i32::from(value.parse::<i16>().unwrap() as u8) + i32::from(opcode == "sbci" && borrow);
                let difference = i32::from(registers[number(reg)]) - taken;
                (registers[number(reg)], borrow) = (difference as u8, difference < 0);
            }
            ["st", pointer, from] => {
                let low = 26 + 2 * "XYZ".find(pointer.trim_matches(['+', '-'])).unwrap();
                let address = u16::from_le_bytes([registers[low], registers[low + 1]])
                    - u16::from(pointer.starts_with('-'));
                written.push((address, registers[number(from)]));
                registers[low..low + 2]
                    .copy_from_slice(&(address + u16::from(pointer.ends_with('+'))).to_le_bytes());
            }
            ["in" | "out" | "push" | "pop", ..] => {}
            ["ret"] => break,
            _ => panic!("unexpected `{line}` in\n{assembly}"),
        }
    }
    written
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_reduced_core_stores_words_rightly() {
    let mut clang = llvm("clang");
    clang.args([
        "--target=avr",
        "-mmcu=attiny10",
        "-Os",
        &format!("-fpass-plugin={}", Library::Shipped.path()),
    ]);
    let code = assembly(clang.arg(program("faults/avr_tiny_stores.c")));
    assert_eq!(stores(&code, "timer", [0x28, 0x1234]), [(0x29, 0x12), (0x28, 0x34)]);
    let mut written = stores(&code, "self", [0x01fe, 0]);
    written.sort_unstable();
    assert_eq!(written, [(0x200, 0xfe), (0x201, 0x01)]);
}

#[rstest]
#[case(Board::AArch64, "faults/shared_slot.c", "-O2 -g -Xclang -fexperimental-assignment-tracking=disabled")]
#[case(Board::M55, "faults/wide_add.c", "-O2")]
#[ignore = "needs LLVM 22"]
fn compiles_what_text_cannot_carry(#[case] board: Board, #[case] name: &str, #[case] flags: &str) {
    let ours = run(clang(board, Library::Shipped, flags, name).args(["-S", "-o", "-"]), "").success();
    assert_eq!(ours, assembly(&mut clang(board, None, flags, name)));
}
