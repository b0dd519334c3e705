//! Command lines.

use rstest::rstest;

use super::Project;
use crate::assert_fails_with;

#[rstest]
#[case::one_step("$CC -Os sum.c -o a.elf")]
#[case::two_steps("$CC -O2 -g -c sum.c; $CC sum.o -o a.elf -Wl,-Map=a.map; grep -q ultoa a.map")]
#[case::through_text("$CC -E sum.c -o sum.i; $CC -Os -S sum.i; $CC sum.s -o a.elf")]
#[case::standard_input("$CC -Os -x c - -o a.elf < sum.c")]
#[case::listing("$CC -Os -c sum.c -Wa,-adhlns=sum.lst; grep -q main: sum.lst; $CC sum.o -o a.elf")]
#[case::dependencies("$CC -Os -MMD -MP -c sum.c -o x.o; grep -q '^x.o: sum.c' x.d; $CC x.o -o a.elf")]
#[case::preprocessor_options(
    "$CC -Os -Wp,-M,-MP,-MT,y.o,-MF,y.d -c sum.c -o x.o; grep -q '^y.o: sum.c' y.d
    $CC -Os -Wp,-MMD,z.d -c sum.c -o x.o; grep -q '^x.o: sum.c' z.d; $CC x.o -o a.elf"
)]
#[case::dependencies_of_a_link("$CC -Os -MMD sum.c -o a.elf; grep -q '^a.elf: sum.c' a.d; test ! -e sum.d")]
#[case::dependencies_asked_for_twice(
    "$CC -M -MD sum.c > text; test ! -s text; grep -q '^sum.o: sum.c' sum.d; $CC sum.c -o a.elf"
)]
#[case::response_file("printf -- '-Os\\r\\n\\r\\n  \"sum.c\" -o\\r\\na.elf\\r\\n' > options; $CC @options")]
#[case::tuning("$CC -Os -mcall-prologues -fno-tree-scev-cprop -fno-move-loop-invariants sum.c -o a.elf")]
#[case::whole("$CC -Os -flto -mrelax -Wl,--gc-sections sum.c -o a.elf")]
#[case::archive("$CC -Os -flto -c sum.c; avr-gcc-ar rcs libsum.a sum.o; $CC -Os -flto -L. -lsum -o a.elf")]
#[case::group(
    "$CC -Os -flto -c sum.c; avr-ar rcs libsum.a sum.o; $CC -L. -Wl,--start-group,-lsum,--end-group -o a.elf"
)]
#[case::linker_file("$CC -Os -flto -c sum.c; avr-ar rcs s.a sum.o; echo s.a > list; $CC -Wl,@list -o a.elf")]
#[case::symbols("$CC -Os -flto -c sum.c; avr-gcc-nm sum.o | grep -q 'T main'; $CC sum.o -o a.elf")]
#[case::only_a_constructor("sed 's/int main(void)/__attribute__((constructor)) static int early(void)/' sum.c > a.c; $CC -Os -flto -c a.c
    echo 'int main(void) {}' > b.c; $CC b.c a.o -Wl,--gc-sections -o a.elf")]
#[case::partial("$CC -Os -flto -r -nostdlib sum.c -o part.o; $CC part.o -o a.elf")]
#[case::fat_input(
    "$CC -Os -flto -ffat-lto-objects -x c -c - -o a.o < sum.c; PATH=$REAL_PATH $CC a.o -o a.elf"
)]
#[case::long_options("$CC --optimize=s --data-sections --define-macro=A --pedantic --output a.elf sum.c")]
#[case::kept_files("$CC -Os -save-temps -c sum.c; test -s sum.s; $CC sum.i -o a.elf")]
#[case::precompiled(
    "echo '#include <avr/io.h>' > a.h; $CC a.h; test -s a.h.gch; $CC -include a.h sum.c -o a.elf"
)]
#[case::filter("avr-gcc -fpreprocessed -dD -E sum.c -o a.c; $CC a.c -o a.elf")]
#[case::search_list("$CC -E -v sum.c 2>&1 | grep -q 'search starts here'; $CC sum.c -o a.elf")]
#[case::dry_run("$CC -### -c sum.c; test ! -e sum.o; $CC sum.c -o a.elf")]
#[case::one_file(
    "echo 'int spare = 1;' >> sum.c; $CC -Os -fwhole-program sum.c -o a.elf; test -z \"$(avr-nm a.elf | grep spare)\""
)]
#[case::no_cache("XDG_CACHE_HOME=/dev/null $CC sum.c -o a.elf")]
#[case::moved(
    "cp -r \"$MI_TOOLCHAIN\" 'new place'; PATH=$REAL_PATH 'new place/bin/avr-gcc' -mmcu=atmega328p sum.c -o a.elf"
)]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn builds_firmware(#[case] script: &str) {
    let project = Project::new(&[]);
    project.shell(script).success();
    assert!(project.simulate().contains("sum 338350"));
}

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn a_whole_program_keeps_what_only_assembly_and_the_vectors_name() {
    let main = "#include <avr/interrupt.h>\nvolatile char got; char letter(void); void relay(void);\n\
        void only_for_assembly(void) { got = letter(); }\nISR(TIMER0_OVF_vect) { relay(); }\n\
        int main(void) { TIMSK0 = TCCR0B = 1; sei(); while (!got) {} cli(); UCSR0B = 8; UDR0 = got;\n\
        while (!(UCSR0A & 32)) {} UDR0 = '\\n'; __asm__(\"sleep\"); }\n";
    let project = Project::new(&[
        ("main.c", main),
        ("relay.S", ".global relay\nrelay: jmp only_for_assembly\n"),
        ("letter.c", "char letter(void) { return '%'; }\n"),
        ("unused.c", "void missing(void); void unused(void) { missing(); }\n"),
    ]);
    let script = "$CC -Os -flto -c main.c unused.c relay.S; $CC -Os -c letter.c
        avr-gcc-ar rcs mixed.a unused.o letter.o relay.o; $CC -Os -flto -Wl,--gc-sections main.o mixed.a -o a.elf";
    project.shell(script).success();
    assert!(project.simulate().contains('%'));
}

#[rstest]
#[case("$CC -mint8 -c sum.c", "-mint8")]
#[case("$CC -ffixed-r24 -c sum.c", "`r24` cannot be set aside")]
#[case("MI_FALLBACK=yes $CC -c sum.c", "MI_FALLBACK")]
#[case("$CC -fexec-charset=IBM037 -c sum.c", "extend ASCII")]
#[case("printf 'void f(void) {\\n\\n __asm__(\"frob r1\");\\n}' > a.c; $CC -Os -c a.c", "a.c:3: Error")]
#[case("$CC -Os -flto -c sum.c; PATH=$REAL_PATH $CC sum.o", "needs mi-cc")]
#[case("echo 'int f(void); int main(void) { return f(); }' > a.c; $CC a.c", "a.c: ")]
#[case("$CC -fno-such-thing -c sum.c", "-fno-such-thing")]
#[case("$CC -c absent.c", "absent.c")]
#[case("$CC @absent", "absent")]
#[case("echo @loop > loop; $CC @loop", "loop")]
#[case("$CC", "no input files")]
#[case("PATH=$MI_TOOLCHAIN/bin $CC -c sum.c", "install")]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn says_what_is_wrong(#[case] script: &str, #[case] message: &str) {
    assert_fails_with(&Project::new(&[]).shell(script), message);
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn answers_questions_as_the_real_compiler_does() {
    let project = Project::new(&[]);
    for question in ["-dumpversion", "-dumpmachine", "-print-libgcc-file-name", "-print-file-name=libm.a"] {
        let real = project.shell(&format!("PATH=$REAL_PATH $CC {question}")).success();
        assert_eq!(project.shell(&format!("$CC {question}")).success(), real);
    }
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_frame_counts_its_return_address() {
    let project =
        Project::new(&[("a.c", "void fill(char *); void f(void) { char bytes[200]; fill(bytes); }")]);
    let outcome = project.shell("$CC -Os -Wstack-usage=203 -fstack-usage -c a.c; cut -f2 a.su");
    assert!(outcome.err.contains("stack usage is 204 bytes"), "{}", outcome.err);
    assert_eq!(outcome.success(), "204\n");
    assert_eq!(project.shell("$CC -Os -Wstack-usage=204 -c a.c").err, "");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn asks_the_real_compiler_once_and_notices_another() {
    let script = r#"export XDG_CACHE_HOME=$PWD/cache; real=$(PATH=$REAL_PATH command -v avr-gcc)
        mkdir other; PATH=$MI_TOOLCHAIN/bin:$PWD/other:$REAL_PATH
        wrap() { printf '#!/bin/sh\necho >> calls; exec %s "$@" %s\n' "$real" "$1" > other/avr-gcc; chmod +x other/avr-gcc; }
        wrap; $CC -c sum.c; first=$(avr-gcc --version); rm calls; $CC -Os -c sum.c; test ! -e calls
        wrap -D__AVR_NEW__; test "$first" != "$(avr-gcc --version)"; $CC -E -dM sum.c"#;
    assert!(Project::new(&[]).shell(script).success().contains("__AVR_NEW__"));
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn leaves_no_temporary_files_when_it_is_killed() {
    // The compiler waits at the pipe, with its temporary files open.
    let script = "mkdir tmp; mkfifo pipe.h; echo '#include \"pipe.h\"' > a.c; TMPDIR=$PWD/tmp $CC -c a.c &
        exec 3> pipe.h; kill -9 $!; wait; ls -A tmp; test ! -e a.o";
    assert_eq!(Project::new(&[]).shell(script).success(), "");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn for_size_a_word_is_divided_by_one_call_outside_loops() {
    let source = "volatile unsigned tens, ones; void split(unsigned x) { tens = x / 10, ones = x % 10; }";
    let text = Project::new(&[("a.c", source)]).shell("$CC -Os -S a.c -o -").success();
    assert!(text.matches("call\t__udivmodhi4").count() == 1 && !text.contains("mul"), "{text}");
}
