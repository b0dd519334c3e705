//! avr-gcc's macros, headers and extensions.

use std::fs;
use std::path::Path;

use mi_tests::firmware::Compiler;
use mi_tests::run;
use rstest::rstest;

use super::Project;
use crate::{Library, assert_fails_with};

/// A device of each family that every avr-gcc since 5.4 knows.
#[rstest]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn macros_and_headers_are_avr_gccs(
    #[values(
        "at90s8515",
        "attiny13",
        "attiny85",
        "at43usb355",
        "atmega103",
        "attiny167",
        "atmega8",
        "atmega328p",
        "atmega1284p",
        "atmega2560",
        "atxmega32a4u",
        "atxmega64a3",
        "atxmega64a1",
        "atxmega256a3",
        "atxmega128a1",
        "attiny10"
    )]
    device: &str,
) {
    let project = Project::new(&[]);
    let macros = |path: &str| {
        let script =
            format!("PATH={path} avr-gcc -mmcu={device} -E -dM -x c /dev/null | grep 'define __AVR_' | sort");
        project.shell(&script).success()
    };
    assert_eq!(macros("$PATH"), macros("$REAL_PATH"));

    // Each header that the real compiler takes for this device.
    let mut source = String::new();
    for folder in ["", "avr/", "util/", "compat/"] {
        for entry in fs::read_dir(format!("/usr/lib/avr/include/{folder}")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let is_of_a_device = folder == "avr/" && name.starts_with("io") && name != "io.h";
            if name.contains('.') && !is_of_a_device {
                source += &format!("#include <{folder}{name}>\n");
            }
        }
    }
    let options = format!("-mmcu={device} -Os -w -DF_CPU=8000000 -DBAUD=9600 -c all.c");
    let script = format!(
        "touch all.c; while read -r line; do cp all.c good.c; echo \"$line\" >> all.c
           PATH=$REAL_PATH avr-gcc -fsyntax-only {options} 2>/dev/null || cp good.c all.c; done < wanted
         avr-gcc {options}; avr-gcc -x c++ -fsyntax-only -mmcu={device} -include avr/pgmspace.h /dev/null; wc -l < all.c"
    );
    fs::write(project.0.path().join("wanted"), source).unwrap();
    assert!(project.shell(&script).success().trim().parse::<u32>().unwrap() > 30);
}

#[rstest]
#[case("volatile char port __attribute__((io_low));", "need a constant address")]
#[case("int f(void); int x = f();", "not a compile-time constant")]
#[case("int f(void); int *x = (int[]){f()};", "not a compile-time constant")]
#[case("int f(void); int g(void) { static int x = f(); return x; }", "not a compile-time constant")]
#[case(
    "struct __attribute__((scalar_storage_order(\"big-endian\"))) s { int a; }; int get(struct s *p) { return p->a; }",
    "scalar_storage_order is not"
)]
#[case(
    "struct s { char a; int b; } __attribute__((scalar_storage_order(\"big-endian\"))) all[] = {{1, 2}};",
    "scalar_storage_order is not"
)]
#[case(
    "struct __attribute__((scalar_storage_order(\"big-endian\"))) s { char a : 3; };
    char get(void) { struct s local; local.a = 1; return *(char *)&local; }",
    "scalar_storage_order is not"
)]
#[case("#pragma scalar_storage_order big-endian\nstruct s { int a; };", "scalar_storage_order` is not")]
#[case("void put(__memx char *text) { *text = 1; }", "program memory cannot be written")]
#[case("register char flags __asm__(\"r24\"); char get(void) { return flags; }", "cannot be set aside")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn refuses_by_name(#[case] source: &str, #[case] message: &str) {
    assert_fails_with(&Project::new(&[("a.c", source)]).shell("$CC -Os -c a.c"), message);
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn assembly_knows_the_ports_of_an_xmega_by_name() {
    let source = r#"int main(void) { __asm__("out __CCP__, r2\n out __RAMPD__, r3\n out __RAMPX__, r4\n out __RAMPY__, r5"); }"#;
    let code = Project::new(&[("a.c", source)])
        .shell("avr-gcc -mmcu=atxmega128a1 -Os a.c; avr-objdump -d a.out")
        .success();
    for wanted in ["0x34, r2", "0x38, r3", "0x39, r4", "0x3a, r5"] {
        assert!(code.contains(wanted), "{code}");
    }
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_low_port_of_another_file_gets_sbi_and_cbi() {
    let user = "extern volatile char port __attribute__((io_low));
        void set(char on) { if (on) port |= 4; else port &= ~4; }";
    let project = Project::new(&[
        ("a.c", user),
        ("b.c", "volatile char port __attribute__((io_low(0x25))); int main(void) {}"),
    ]);
    let code = project.shell("$CC -Os a.c b.c; avr-objdump -d a.out").success();
    assert!(code.contains("sbi\t0x05, 2") && code.contains("cbi\t0x05, 2"), "{code}");
}

#[rstest]
#[case("#include <avr/interrupt.h>\nISR(TIMER0_OVERFLOW_vect) {}\n", "TIMER0_OVERFLOW_vect")]
#[case("f(a) { char *p = a; return g(p); }\n", "implicit")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn warns(#[case] source: &str, #[case] message: &str) {
    let outcome = Project::new(&[("a.c", source)]).shell("$CC -Os -c a.c");
    assert!(outcome.err.contains("warning") && outcome.err.contains(message), "{}", outcome.err);
    outcome.success();
}

#[rstest]
#[case("int f(); const int table[] __attribute__((progmem)) = {f()};", "known while compiling")]
#[case("int f(); constexpr int x = f();", "constant expression")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn refuses_what_cannot_be_worked_out(#[case] source: &str, #[case] message: &str) {
    assert_fails_with(&Project::new(&[("a.cpp", source)]).shell("$CC -std=gnu++11 -Os -c a.cpp"), message);
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn converts_character_sets_as_avr_gcc_does() {
    let project = Project::new(&[("a.c", "char text[] = \"Жук\" \"1\", letter = 'я';\n")]);
    let data = |path: &str, options: &str| {
        let script = format!(
            "PATH={path} $CC -O0 {options} -c -o a.o; avr-objcopy -O ihex -j .data a.o a.hex; cat a.hex"
        );
        project.shell(&script).success()
    };
    project.shell("iconv -f UTF-8 -t KOI8-R a.c > b.c").success();
    for options in ["-fexec-charset=CP1251 a.c", "-finput-charset=KOI8-R -fexec-charset=CP866 b.c"] {
        assert_eq!(data("$PATH", options), data("$REAL_PATH", options));
    }
}

/// Debian's avr-gcc has no such type, so the plug-in is asked for it, as mi-cc does with a newer one.
#[test]
#[ignore = "needs LLVM 22"]
fn a_wide_long_double_compares_by_truth_values() {
    let mut clang = Compiler::Plugin(Path::new(&Library::Shipped.path())).command("atmega328p");
    let source = "_Static_assert(sizeof(long double) == 8, \"\"); long double a, b; void g(void); void f(void) { if (a < b) g(); }";
    let options = "-Xclang -plugin-arg-mi -Xclang long-double-64 -Os -S -o - -x c -";
    let text = run(clang.args(options.split(' ')), source).success();
    assert!(
        text.contains("__ltdf2") && (text.contains("breq") || text.contains("brne") || text.contains("cpse")),
        "{text}"
    );
    assert!(!["brmi", "brpl", "brlt", "brge", "sbr"].iter().any(|test| text.contains(test)), "{text}");
}

#[rstest]
#[case::after_progmem("const char v __attribute__((progmem, section(\".boot\"))) = 1;", ".boot")]
#[case::before_progmem("const char v __attribute__((section(\".boot\"), progmem)) = 1;", ".boot")]
#[case::with_flags("const char v __attribute__((section(\".boot,\\\"a\\\",@progbits;\"))) = 1;", ".boot")]
#[case::empty("char v __attribute__((section(\".noinit,\\\"aw\\\",@nobits;\")));", ".noinit")]
#[case::harmless_late_attribute("char v = 1; extern char v __attribute__((deprecated));", ".data")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_variable_is_in_avr_gccs_section(#[case] source: &str, #[case] section: &str) {
    let symbols = Project::new(&[("a.c", source)]).shell("$CC -Os -c a.c; avr-objdump -t a.o").success();
    assert!(symbols.contains(&format!("O {section}\t00000001 v")), "{symbols}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_section_of_any_name_may_be_without_contents() {
    let source = r#"char v[4] __attribute__((section(".buffers,\"aw\",@nobits;")));"#;
    let script = "$CC -Os -c a.c; avr-readelf -S a.o | grep -F .buffers";
    let header = Project::new(&[("a.c", source)]).shell(script).success();
    assert!(header.contains("NOBITS") && header.contains(" 000004 "), "{header}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn braces_may_narrow_a_variable() {
    let source = "struct frame { unsigned char id; }; frame make(int id) { return {id}; }";
    let outcome = Project::new(&[("a.cpp", source)]).shell("$CC -Os -c a.cpp");
    assert!(outcome.status == Some(0) && outcome.err.contains("warning: "), "{}", outcome.err);
}
