//! What our own AVR passes must leave as it is, on C that once made them forget it.

use std::fs;

use mi_tests::board::Board;
use mi_tests::{llvm, run};
use rstest::rstest;

use crate::{Library, output, scratch};

fn clang(flags: &str) -> std::process::Command {
    let mut clang = Board::Avr.clang();
    clang.arg(format!("-fpass-plugin={}", Library::Shipped.path())).args(flags.split_whitespace());
    clang
}

/// The instructions that `source` becomes, with single spaces.
fn instructions(flags: &str, disabled: &str, source: &str) -> Vec<String> {
    let assembly =
        run(clang(flags).env("MI_DISABLE", disabled).args(["-S", "-x", "c", "-", "-o", "-"]), source)
            .success();
    let lines = assembly
        .lines()
        .filter(|line| line.strip_prefix('\t').is_some_and(|code| code.starts_with(char::is_alphabetic)));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[rstest]
#[case::a_load_between(
    "atmega328p",
    "R(0x61) = 0x80; R(0x61) = s.a; R(0x66) = s.b; R(0x24) = s.c;",
    "sts 97,",
    "sts 97,",
    2
)]
#[case::a_read_between("atmega32u4", "R(0x55) |= 0x80; R(0x55) |= 0x80;", "out 53,", "out 53,", 3)]
#[case::four_instructions(
    "attiny817",
    "R(0x34) = 0xd8; R(0x61) = s.a | s.b; R(0x400) = 3;",
    "out 52,",
    "sts 97,",
    4
)]
#[case::placed_by_the_linker(
    "atmega328p",
    "unlock = 0x80; value = s.a; R(0x66) = s.b; R(0x24) = s.c;",
    "sts unlock,",
    "sts value,",
    2
)]
#[ignore = "needs LLVM 22"]
fn timed_stores_stay_together(
    #[case] device: &str,
    #[case] sequence: &str,
    #[case] opener: &str,
    #[case] closer: &str,
    #[case] width: usize,
) {
    let source = format!(
        "#define R(address) (*(volatile char *)(address))
        extern volatile char unlock, value; struct {{ char a, b, c; }} s; void go(char, char);
        void f(void) {{ {sequence} go(s.a, 1); s.b = 0; }} void g(void) {{ {sequence} go(s.a, 1); go(0, 2); }}"
    );
    for level in ["-Os", "-Oz"] {
        let code = instructions(&format!("-mmcu={device} {level}"), "", &source);
        let (mut rest, mut windows) = (code.iter(), 0);
        while rest.any(|line| line.starts_with(opener)) {
            let mut inside = rest
                .by_ref()
                .take(width)
                .take_while(|line| !line.contains("call") && !line.contains("jmp") && *line != "ret");
            assert!(inside.any(|line| line.starts_with(closer)), "{level}: {code:#?}");
            windows += 1;
        }
        assert!(windows > 0, "{level}: {code:#?}");
    }
}

#[rstest]
#[case("atxmega128a1", true)]
#[case("atmega2560", false)]
#[ignore = "needs LLVM 22"]
fn rampz_is_zero_again_where_it_selects_data(#[case] device: &str, #[case] is_cleared: bool) {
    let source = "extern const __flash1 char table[]; struct { char a, b, c; } s;
        void f(char i) { char v = table[i]; s.a = v; s.b = i; s.c = v ^ i; }";
    let code = instructions(&format!("-mmcu={device} -Os"), "", source);
    let read = code.iter().position(|line| line.starts_with("elpm")).unwrap();
    assert_eq!(code[read + 1] == "out 59, r1", is_cleared, "{code:#?}");
}

#[rstest]
#[case::plain("void g(void); void f(void) { g(); }", "jmp g")]
#[case::after_setjmp(
    "int setjmp(char *); char jb[32]; void g(void); void f(void) { setjmp(jb); g(); }",
    "ret"
)]
#[case::forbidden("__attribute__((not_tail_called)) void g(void); void f(void) { g(); }", "ret")]
#[ignore = "needs LLVM 22"]
fn only_allowed_calls_become_jumps(#[case] source: &str, #[case] last: &str) {
    for disabled in ["", "avr-share-prologues,avr-outline,avr-short-calls"] {
        assert_eq!(instructions("-Os", disabled, source).last().unwrap(), last);
    }
}

#[rstest]
#[ignore = "needs LLVM 22 and simavr"]
fn values_outlast_a_callee_that_spares_their_registers(#[values("-O2", "-Oz")] level: &str) {
    let folder = scratch();
    let source = r#"#include <stdio.h>
        volatile char v = 3;
        #define KEEP(f) char a = v, b = v + 1, c = v + 2, d = v + 3, e = v + 4, g = v + 5, h = v + 6; f; v = a + b + c + d + e + g + h;
        __attribute__((noinline)) static void leaf(void) { v++; }
        __attribute__((noinline)) static void one(void) { KEEP(leaf()) }
        __attribute__((noinline)) static void two(void) { KEEP(one()) v -= 39; }
        __attribute__((noinline)) void three(void) { KEEP(two()) }
        int main(void) { KEEP(three()) printf("%d\n", v); return 0; }"#;
    fs::write(folder.path().join("ipra.c"), source).unwrap();
    let mut clang = clang(&format!("{level} -mllvm -enable-ipra"));
    assert_eq!(output(Board::Avr, clang.arg(folder.path().join("ipra.c")), &folder), "42\n");
}

#[rstest]
#[ignore = "needs LLVM 22 and simavr"]
fn a_branch_crosses_an_assembler_macro(#[values("-O2", "-Os")] level: &str) {
    let folder = scratch();
    let source = r#"#include <stdio.h>
        __asm__(".macro pause\n.rept 100\nnop\n.endr\n.endm");
        volatile char v = 6;
        int main(void) { if (v & 1) { __asm__ volatile("pause"); v = 0; } else if (v > 4) { __asm__ volatile("pause"); v++; } printf("%d\n", v); return 0; }"#;
    fs::write(folder.path().join("macro.c"), source).unwrap();
    assert_eq!(output(Board::Avr, clang(level).arg(folder.path().join("macro.c")), &folder), "7\n");
}

#[rstest]
#[case::a_bit("PORTB |= 1;", 2)]
#[case::a_copy("v = PINB;", 5)]
#[case::zero("v = 0;", 5)]
#[case::a_count("v++;", 10)]
#[ignore = "needs LLVM 22 and simavr"]
fn a_handler_saves_what_it_touches_and_no_more(#[case] work: &str, #[case] length: usize) {
    let handler = format!("#include <avr/interrupt.h>\nvolatile char v = 1; ISR(INT0_vect) {{ {work} }}");
    let code = instructions("-Os -w", "", &handler);
    assert_eq!(code.len(), length, "{code:#?}");

    // It is entered with r1 set, and with every flag set.
    let main = r#"#include <stdio.h>
        int main(void) {
            unsigned char r0, r1, flags;
            __asm__ volatile("ldi %0, 7\nmov r0, %0\nldi %0, 9\nmov r1, %0\nldi %0, 127\nout 63, %0\ncall __vector_1\n"
                "in %2, 63\ncli\nmov %0, r0\nmov %1, r1\nclr r1" : "=d"(r0), "=d"(r1), "=d"(flags));
            printf("%d %d %d %d\n", r0, r1, flags, v < 3);
            return 0;
        }"#;
    let folder = scratch();
    fs::write(folder.path().join("handler.c"), format!("{handler}\n{main}")).unwrap();
    assert_eq!(
        output(Board::Avr, clang("-Os -w").arg(folder.path().join("handler.c")), &folder),
        "7 9 255 1\n"
    );
}

/// The share of their scopes in which variables have a location, as `llvm-dwarfdump` counts it.
fn located_share(passes: &str) -> f64 {
    let folder = scratch();
    let mut clang = crate::clang(Board::Avr, Library::Shipped, "-Os -g -c -o program.o", "motor.c");
    run(clang.env("MI_PASSES", passes).current_dir(&folder), "").success();
    let statistics =
        run(llvm("llvm-dwarfdump").arg("--statistics").arg(folder.path().join("program.o")), "").success();
    let statistics: serde_json::Value = serde_json::from_str(&statistics).unwrap();
    let bytes =
        |key: &str| statistics[format!("sum_all_variables(#bytes in parent scope{key})")].as_f64().unwrap();
    bytes(" covered by DW_AT_location") / bytes("")
}

#[test]
#[ignore = "needs LLVM 22"]
fn variables_keep_their_locations() {
    let (ours, llvms) = (located_share("all"), located_share("llvm"));
    assert!(ours >= 0.9 * llvms, "{ours:.2} of the scopes with our passes, {llvms:.2} without");
}
