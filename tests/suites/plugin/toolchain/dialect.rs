//! avr-gcc's macros, headers and extensions.

use std::fs;

use rstest::rstest;

use super::Project;
use crate::assert_fails_with;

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
#[case("volatile char port __attribute__((io(0x22)));", "`io`")]
#[case("volatile char port __attribute__((address(0x122)));", "`address`")]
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
    char get(void) { struct s own; own.a = 1; return *(char *)&own; }",
    "scalar_storage_order is not"
)]
#[case("#pragma scalar_storage_order big-endian\nstruct s { int a; };", "scalar_storage_order` is not")]
#[case("const __memx char *text;", "__memx is not supported")]
#[case("register char flags __asm__(\"r3\"); char get(void) { return flags; }", "global register variable")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn refuses_by_name(#[case] source: &str, #[case] message: &str) {
    assert_fails_with(&Project::new(&[("a.c", source)]).shell("$CC -Os -c a.c"), message);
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
