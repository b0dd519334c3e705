//! What clang refuses or warns of, and the real compiler takes.

use rstest::rstest;

use super::Project;

const NESTED: &str =
    "char letter(void) { char first = '$'; char next(void) { return first + 1; } return next(); }\n";
const MAIN: &str = "#include <avr/io.h>\nchar letter(void);\n\
    int main(void) { UCSR0B = 8; UDR0 = letter(); while (!(UCSR0A & 32)) {} UDR0 = '\\n'; __asm__(\"cli\\nsleep\"); }\n";

#[rstest]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn the_real_compiler_takes_a_file_that_clang_refuses(#[values("-Os", "-Os -flto")] level: &str) {
    let project = Project::new(&[("nested.c", NESTED), ("main.c", MAIN)]);
    let outcome =
        project.shell(&format!("unset MI_FALLBACK; $CC {level} -MMD nested.c main.c -o a.elf; test -s a.d"));
    let [line] = outcome.err.lines().collect::<Vec<_>>()[..] else { panic!("{}", outcome.err) };
    assert!(
        line.contains("compiled nested.c") && line.contains("function definition is not allowed"),
        "{line}"
    );
    outcome.success();
    assert!(project.simulate().contains('%'));
    assert_eq!(project.shell("$CC -c nested.c").status, Some(1));
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn the_real_compiler_takes_an_option_that_we_refuse() {
    let project = Project::new(&[("a.c", "char check[sizeof(int) == 1 ? 1 : -1];")]);
    let outcome = project.shell("MI_FALLBACK=1 $CC -mint8 -x c -c - -o a.o < a.c; test -s a.o");
    assert!(outcome.err.contains("`-mint8` is not supported"), "{}", outcome.err);
    outcome.success();
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_wrong_file_gets_one_set_of_errors_and_no_object() {
    let project = Project::new(&[("a.c", "int f(void) { return missing; }"), ("a.o", "old")]);
    let outcome = project.shell("MI_FALLBACK=1 $CC -c a.c");
    assert_eq!((outcome.status, outcome.err.matches("error:").count()), (Some(1), 1), "{}", outcome.err);
    assert!(!project.0.path().join("a.o").exists());
}

#[rstest]
#[case::only_clang_warns("int f(int x) { if ((x == 1)) return 2; return 0; }", true)]
#[case::both_warn("void f(void) { int unused; }", false)]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn the_real_compiler_says_which_warnings_are_errors(#[case] source: &str, #[case] is_clean: bool) {
    let project = Project::new(&[("a.c", source)]);
    let outcome = project.shell("$CC -Os -Wall -Werror -c a.c");
    let has_object = project.0.path().join("a.o").exists();
    assert_eq!(
        [outcome.status == Some(0), outcome.err.is_empty(), has_object],
        [is_clean; 3],
        "{}",
        outcome.err
    );
}

/// megaTinyCore has such functions, which are an error only if the program uses them.
#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn the_verdict_on_warnings_is_that_of_the_same_options() {
    let source =
        "void bad(void) __attribute__((error(\"no DAC\"))); void unused(int x) { if ((x == 1)) bad(); }";
    Project::new(&[("a.c", source)]).shell("$CC -Os -flto -Wall -Werror -c a.c").success();
}

#[rstest]
#[case("const char v[] = \"a\"; extern const char v[] __attribute__((__progmem__));", "O .progmem.data")]
#[case("void v(void) {} void v(void) __attribute__((section(\".boot\")));", "F .boot")]
#[case("void v(void) {} void v(void) __attribute__((weak));", " w    F .text")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn the_real_compiler_takes_an_attribute_after_its_definition(#[case] source: &str, #[case] symbol: &str) {
    let outcome =
        Project::new(&[("a.c", source)]).shell("MI_FALLBACK=1 $CC -w -Os -c a.c; avr-objdump -t a.o");
    assert!(outcome.err.contains("must precede definition"), "{}", outcome.err);
    assert!(outcome.success().contains(symbol));
}
