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
#[case::response_file("printf -- '-Os\\r\\n\\r\\n  \"sum.c\" -o\\r\\na.elf\\r\\n' > options; $CC @options")]
#[case::tuning("$CC -Os -mcall-prologues -fno-tree-scev-cprop -fno-move-loop-invariants sum.c -o a.elf")]
#[case::whole("$CC -Os -flto -mrelax -Wl,--gc-sections sum.c -o a.elf")]
#[case::archive("$CC -Os -flto -c sum.c; avr-gcc-ar rcs libsum.a sum.o; $CC -Os -flto -L. -lsum -o a.elf")]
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
#[case("$CC -ffixed-r3 -c sum.c", "-ffixed-r3")]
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
