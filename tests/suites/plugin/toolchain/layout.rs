//! Fields and variables lie where avr-gcc puts them.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rstest::rstest;

use super::Project;

/// What `script` prints with the toolchain, which must be what it prints with the real compiler.
#[track_caller]
fn same_with_both(project: &Project, script: &str) -> String {
    let ours = project.shell(script).success();
    assert_eq!(ours, project.shell(&format!("PATH=$REAL_PATH; {script}")).success());
    ours
}

#[rstest]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn random_structs_have_avr_gccs_layout(
    #[values("c", "c++")] language: &str,
    #[values("", "-fpack-struct")] option: &str,
) {
    let types = [
        ("char", 8),
        ("unsigned char", 8),
        ("int", 16),
        ("unsigned", 16),
        ("long", 32),
        ("unsigned long long", 64),
    ];
    let field =
        (proptest::sample::select(types.to_vec()), proptest::option::weighted(0.8, 0..40u32), any::<u64>());
    let structs = proptest::collection::vec(proptest::collection::vec(field, 1..7), 200);
    let mut source = String::new();
    for (number, fields) in
        structs.new_tree(&mut TestRunner::deterministic()).unwrap().current().iter().enumerate()
    {
        let (mut members, mut values) = ("char first;".to_owned(), "1".to_owned());
        for (index, &((name, bits), width, value)) in fields.iter().enumerate() {
            match width.map(|width| width % (bits + 1)) {
                Some(0) => write!(members, "{name} : 0;"),
                Some(width) => {
                    write!(members, "{name} f{index} : {width};").and(write!(values, ", ({name}){value}ull"))
                }
                None => write!(members, "{name} f{index};").and(write!(values, ", ({name}){value}ull")),
            }
            .unwrap();
        }
        writeln!(source, "struct s{number} {{ {members} }} v{number} = {{ {values} }};").unwrap();
    }
    let script =
        format!("$CC -w {option} -x {language} -c a.c; avr-objcopy -O ihex -j .data a.o a.hex; cat a.hex");
    assert!(same_with_both(&Project::new(&[("a.c", &source)]), &script).len() > 2000);
}

const FIRST: &str = "#include <avr/eeprom.h>
extern uint8_t EEMEM e_early, e_shared;
uint8_t EEMEM e_mode = 1, e_tentative;
static uint8_t EEMEM e_private = 2, e_unused = 3;
uint8_t EEMEM e_early = 4;
void other(void);
int main(void) {
  static uint8_t EEMEM e_local = 5;
  eeprom_write_byte(&e_private, eeprom_read_byte(&e_tentative));
  eeprom_write_byte(&e_mode, eeprom_read_byte(&e_local));
  other();
  eeprom_write_byte(&e_shared, eeprom_read_byte(&e_early));
}";
const SECOND: &str = "#include <avr/eeprom.h>
uint8_t EEMEM e_shared = 6, e_second = 7, e_third = 8;
__attribute__((noinline)) void other(void) { eeprom_write_byte(&e_third, eeprom_read_byte(&e_second)); }";

fn eeprom_order(options: &str) -> String {
    format!(
        "$CC -fno-common {options} a.c b.c -o a.elf; avr-nm -n a.elf | grep '^0081' | grep -o '[ .]e_[a-z]*' | tr -d ' .' | xargs"
    )
}

#[rstest]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn eeprom_has_avr_gccs_order(
    #[values(
        "-O0",
        "-Os",
        "-O2 -fdata-sections",
        "-Os -fno-toplevel-reorder",
        "-Os -flto -fno-toplevel-reorder",
        "-Os -flto",
        "-O2 -flto -Wl,--gc-sections"
    )]
    options: &str,
) {
    let order = same_with_both(&Project::new(&[("a.c", FIRST), ("b.c", SECOND)]), &eeprom_order(options));
    assert!(order.split(' ').count() >= 8, "{order}");
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn objects_from_other_folders_and_archives_have_avr_gccs_order() {
    let script = "mkdir -p sub; (cd sub; $CC -Os -flto -MMD -Wa,-a=b.lst -c ../b.c; rm -f b.a; avr-gcc-ar rcs b.a b.o)
        $CC -Os -flto -c a.c; cp sub/b.d old.d; $CC -Os -flto a.o sub/b.a -Wl,-Map=a.map -o a.elf; cmp sub/b.d old.d
        grep -q .eeprom a.map; avr-objcopy -O ihex -j .eeprom a.elf a.eep; cat a.eep";
    assert!(same_with_both(&Project::new(&[("a.c", FIRST), ("b.c", SECOND)]), script).len() > 40);
}

#[rstest]
#[case::other_bytes(2, false)]
#[case::the_same_bytes(1, true)]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn static_variables_of_one_name_are_told_apart_by_their_bytes(#[case] second: u8, #[case] warns: bool) {
    let file = |name: &str, value: u8, call: &str| {
        format!(
            "#include <avr/eeprom.h>\nstatic uint8_t EEMEM mode = {value}; int b(void);
            int {name}(void) {{ return {call} + eeprom_read_byte(&mode); }}"
        )
    };
    let project = Project::new(&[("a.c", &file("main", 1, "b()")), ("b.c", &file("b", second, "0"))]);
    let script = "$CC -Os -flto a.c b.c -o a.elf; avr-objcopy -O ihex -j .eeprom a.elf a.eep; cat a.eep";
    same_with_both(&project, script);
    assert_eq!(project.shell(script).err.contains("two `static` variables are called `mode`"), warns);
}

/// The estimate is the order of avr-gcc 16.2, which 5.4 does not share.
#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn without_its_sources_a_program_gets_an_estimate_and_a_warning() {
    let project = Project::new(&[("a.c", FIRST), ("b.c", SECOND)]);
    project.shell("$CC -fno-common -Os -flto -c a.c b.c; rm b.c").success();
    let outcome = project.shell(&eeprom_order("-Os -flto").replace("a.c b.c", "a.o b.o"));
    assert!(outcome.err.contains("the order of EEPROM is only estimated"), "{}", outcome.err);
    assert_eq!(outcome.success(), "e_third e_second e_shared e_early e_mode e_local e_private e_tentative\n");
}

/// Release 01deda5 put these in the order of the source.
#[rstest]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn an_option_keeps_the_eeprom_of_older_builds(#[values("-Os", "-Os -flto")] level: &str) {
    let main = "#include <avr/eeprom.h>\nuint8_t EEMEM e_a = 1, e_b = 2, e_c = 3;\n\
        int main(void) { return eeprom_read_byte(&e_b) + eeprom_read_byte(&e_c) + eeprom_read_byte(&e_a); }";
    let project = Project::new(&[("a.c", main), ("b.c", "")]);
    assert_eq!(
        project.shell(&eeprom_order(&format!("{level} -fno-toplevel-reorder"))).success(),
        "e_a e_b e_c\n"
    );
}

#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn files_that_gnu_as_assembles_share_one_quick_routine() {
    let divide = |name: &str| {
        format!("unsigned {name}(unsigned a, unsigned b) {{ __asm__(\"nop\"); return a / b; }}\n")
    };
    let (a, b) = (divide("a") + "int main(void) {}\n", divide("b"));
    let project = Project::new(&[("a.c", &a), ("b.c", &b)]);
    let symbols = project.shell("$CC -O2 a.c b.c -o a.elf; avr-nm a.elf").success();
    assert_eq!(symbols.matches(" W __udivmodhi4").count(), 1, "{symbols}");
}
