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
        "-Os -flto -fno-toplevel-reorder"
    )]
    options: &str,
) {
    let order = same_with_both(&Project::new(&[("a.c", FIRST), ("b.c", SECOND)]), &eeprom_order(options));
    assert!(order.split(' ').count() >= 8, "{order}");
}

/// The order is that of avr-gcc 16.2, which 5.4 does not share.
#[test]
#[ignore = "needs LLVM 22 and avr-gcc"]
fn a_whole_program_orders_its_eeprom_by_use() {
    let order = Project::new(&[("a.c", FIRST), ("b.c", SECOND)]).shell(&eeprom_order("-Os -flto")).success();
    assert_eq!(order, "e_third e_second e_shared e_early e_mode e_local e_private e_tentative\n");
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
