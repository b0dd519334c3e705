//! Outlined code and shared prologues, on the devices and with the flags that firmware is built with.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use mi_tests::board::{Board, read_uart, simavr};
use mi_tests::{llvm, run, workspace_root};
use rstest::rstest;
use tempfile::TempDir;

use crate::{Library, clang, scratch};

/// Compiles a program for `device`, and gives the object with the statistics of our passes.
fn object(
    folder: &TempDir,
    library: Option<Library>,
    device: &str,
    flags: &str,
    name: &str,
) -> (PathBuf, String) {
    let object = folder.path().join("program.o");
    let mut clang = clang(Board::Avr, library, &format!("-mmcu={device} {flags}"), name);
    let outcome = run(clang.env("MI_STATS", "1").env("MI_VERIFY", "1").args(["-c", "-o"]).arg(&object), "");
    assert_eq!(outcome.status, Some(0), "{}", outcome.err);
    (object, outcome.err)
}

fn linker(folder: &TempDir, device: &str) -> Command {
    let mut linker = Command::new("avr-gcc");
    linker.current_dir(folder).arg(format!("-mmcu={device}")).args(["-Os", "-o", "program.elf", "program.o"]);
    linker
}

fn output(folder: &TempDir, device: &str, link_flags: &str) -> String {
    // Puts the code above 128 KiB, where the third byte of a return address is not zero.
    fs::write(folder.path().join("padding.s"), ".section .progmem.padding,\"a\"\n.skip 0x21000\n").unwrap();
    let mut linker = linker(folder, device);
    linker.arg("-Wl,--wrap=exit").arg(workspace_root().join("tests/runtime/avr.c"));
    run(linker.args(link_flags.split_whitespace()), "").success();
    read_uart(&simavr(device, &folder.path().join("program.elf"), 10).unwrap()).unwrap().output
}

fn symbols(folder: &TempDir) -> String {
    run(llvm("llvm-nm").arg(folder.path().join("program.elf")), "").success()
}

#[rstest]
#[case::for_size("atmega328p", "-Os", "")]
#[case::for_least_size("atmega328p", "-Oz", "")]
#[case::relaxed("atmega328p", "-Oz", "-mrelax")]
#[case::sections("atmega328p", "-Oz -ffunction-sections", "-Wl,--gc-sections")]
#[case::equal_section_names(
    "atmega328p",
    "-Oz -ffunction-sections -fno-unique-section-names",
    "-Wl,--gc-sections"
)]
#[case::without_long_jumps("atmega88", "-Oz", "")]
#[case::three_byte_addresses("atmega2560", "-Oz", "padding.s")]
#[ignore = "needs LLVM 22 and simavr"]
fn behaves_as_stock(#[case] device: &str, #[case] flags: &str, #[case] link_flags: &str) {
    let folder = scratch();
    object(&folder, None, "atmega328p", "-O1", "shrinkable.c");
    let expected = output(&folder, "atmega328p", "");
    let (_, statistics) = object(&folder, Some(Library::Shipped), device, flags, "shrinkable.c");
    for count in ["avr-share-prologues - prologues shared", "avr-outline - sequences replaced"] {
        assert!(statistics.contains(count), "{statistics}");
    }
    assert_eq!(output(&folder, device, link_flags), expected);
    assert_eq!(symbols(&folder).contains("never_called"), !link_flags.contains("--gc-sections"));
}

#[rstest]
#[case::ordered("", "", 0)]
#[case::as_written("avr-order-functions", "", 3)]
#[case::named_by_assembly("", r#"void jump(void) { __asm__("rjmp last"); }"#, 3)]
#[ignore = "needs LLVM 22 and simavr"]
fn callees_move_within_reach(#[case] disabled: &str, #[case] more: &str, #[case] long_calls: usize) {
    let folder = scratch();
    let source = format!(
        "#include <stdio.h>
        #define TEN(x) x x x x x x x x x x
        volatile char v; void large(void), last(void);
        int main(void) {{ if (v) large(); last(); last(); last(); printf(\"%d\\n\", v); return 0; }}
        __attribute__((noinline)) void large(void) {{ TEN(TEN(TEN(v++;))) }}
        __attribute__((noinline)) void last(void) {{ v += 14; }} {more}"
    );
    let mut clang = Board::Avr.clang();
    clang.arg(format!("-fpass-plugin={}", Library::Shipped.path())).env("MI_DISABLE", disabled);
    run(clang.current_dir(&folder).args(["-O2", "-c", "-x", "c", "-", "-o", "program.o"]), &source).success();
    let relocations = run(llvm("llvm-objdump").arg("-r").arg(folder.path().join("program.o")), "").success();
    let long = relocations.lines().filter(|line| line.contains("R_AVR_CALL") && line.ends_with("last"));
    assert_eq!(long.count(), long_calls);
    assert_eq!(output(&folder, "atmega1284p", ""), "42\n");
}

#[test]
#[ignore = "needs LLVM 22"]
fn stack_usage_counts_what_a_shared_prologue_keeps() {
    let folder = scratch();
    object(&folder, Some(Library::Shipped), "atmega328p", "-Oz -fstack-usage", "shrinkable.c");
    let usage = fs::read_to_string(folder.path().join("program.su")).unwrap();
    let bytes = |name: &str| {
        let line = usage.lines().find(|line| line.contains(&format!(":{name}\t"))).unwrap();
        line.split('\t').nth(1).unwrap().parse::<u32>().unwrap()
    };
    let mut clang = clang(Board::Avr, Library::Shipped, "-mmcu=atmega328p -Oz", "shrinkable.c");
    let assembly = crate::assembly(clang.env("MI_DISABLE", "avr-outline"));
    let lines: Vec<&str> =
        assembly.lines().filter(|line| !line.trim_start().starts_with([';', '.'])).collect();
    let clients = lines.array_windows().filter(|[_, _, call]| call.ends_with("call\t__save_registers.0"));
    // r26 holds all that the routine leaves on the stack, but for Y.
    let depths = clients
        .filter_map(|[label, load, _]| Some((label.split_once(':')?.0, load.strip_prefix("\tldi\tr26, ")?)));
    let checked =
        depths.inspect(|(name, depth)| assert_eq!(bytes(name), depth.parse::<u32>().unwrap() + 2, "{name}"));
    assert!(checked.count() > 1, "{assembly}");
    let routine = lines
        .iter()
        .skip_while(|line| !line.starts_with("__save_registers.0:"))
        .take_while(|line| **line != "\tijmp");
    assert_eq!(
        bytes("__save_registers.0") as usize,
        routine.filter(|line| line.starts_with("\tpush")).count()
    );
}

#[test]
#[ignore = "needs LLVM 22 and simavr"]
fn an_epilogue_may_follow_the_release_of_arguments() {
    let folder = scratch();
    let source = "#include <stdio.h>
        volatile long v = 1;
        #define F(name) __attribute__((noinline)) void name(void) { volatile char room[9]; long a = v, b = v; \\
            room[0] = puts(\"\"); printf(\"%ld%ld\", a, b + 1); }
        F(f) F(g) F(h) int main(void) { f(); g(); h(); return 0; }";
    let mut clang = Board::Avr.clang();
    clang.arg(format!("-fpass-plugin={}", Library::Shipped.path())).current_dir(&folder);
    run(clang.args(["-Oz", "-c", "-x", "c", "-", "-o", "program.o"]), source).success();
    assert_eq!(output(&folder, "atmega1284p", ""), "\n12\n12\n12");
    assert!(symbols(&folder).contains("__save_registers."));
}

/// simavr has none of these devices, but the linker checks every range.
#[rstest]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn links(#[values("atxmega32a4", "atxmega128a1", "at90s8515", "attiny40")] device: &str) {
    let folder = scratch();
    let source = "volatile char a, b; __attribute__((noinline)) void f(char c) { a = c; }
        #define TWICE(x) x; f(b); x
        #define BODY { char c = a, d = b, e = a, g = b; TWICE(TWICE(f(c * 2 + a); b = (a >> 3) + d)); f(e); f(g); a = c; }
        void g(void) BODY void h(void) BODY void i(void) BODY int main(void) BODY";
    let mut clang = Board::Avr.clang();
    clang.arg(format!("-fpass-plugin={}", Library::Shipped.path())).arg(format!("-mmcu={device}"));
    run(clang.current_dir(&folder).args(["-Oz", "-c", "-x", "c", "-", "-o", "program.o"]), source).success();
    run(&mut linker(&folder, device), "").success();
    assert!(symbols(&folder).contains("__outlined."));
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_discarded_comdat_takes_its_helpers_along() {
    let folder = scratch();
    let shared = "extern volatile long v; void f(long);
        #define STEP f(v * 3 + (v >> 4));
        __attribute__((noinline)) inline void shared() { STEP v++; STEP v--; STEP v = 0; STEP }";
    let parts = [
        "void other() { shared(); STEP STEP }",
        "volatile long v; __attribute__((weak)) void f(long) {} int main() { shared(); }",
    ];
    for (part, object) in parts.into_iter().zip(["other.o", "program.o"]) {
        let mut clang = Board::Avr.clang();
        clang.arg(format!("-fpass-plugin={}", Library::Shipped.path())).current_dir(&folder);
        let source = format!("{shared}\n{part}");
        run(clang.args(["-Oz", "-c", "-x", "c++", "-", "-o", object]), &source).success();
    }
    run(linker(&folder, "atmega1284p").arg("other.o"), "").success();
    assert!(symbols(&folder).contains("__outlined."));
}

#[rstest]
#[ignore = "needs LLVM 22"]
fn debug_information_is_valid_and_changes_no_code(
    #[values("-O2", "-Oz", "-Oz -ffunction-sections")] flags: &str,
) {
    let folder = scratch();
    let code = |flags: &str| {
        let (object, _) = object(&folder, Some(Library::Shipped), "atmega328p", flags, "shrinkable.c");
        run(llvm("llvm-objdump").arg("--disassemble").arg(object), "").success()
    };
    assert_eq!(code(flags), code(&format!("{flags} -g")));
    run(linker(&folder, "atmega328p").arg("-g"), "").success();
    let verified = run(llvm("llvm-dwarfdump").arg("--verify").arg(folder.path().join("program.o")), "");
    assert!(verified.success().contains("No errors."));
}
