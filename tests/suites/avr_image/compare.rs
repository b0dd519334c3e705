//! `avr-compare` finds each kind of difference, and none between avr-gcc's own levels.

use std::fs;
use std::process::ExitCode;

use avr_image::compare::{self, Options};
use mi_tests::firmware::Compiler;
use mi_tests::random::Random;
use mi_tests::{random_firmware, run};
use rstest::rstest;

use crate::Program;

/// The report on `source` without and with `NEW` defined as 1.
fn report(device: &str, source: &str) -> String {
    let [old, new] = ["-DNEW=0", "-DNEW=1"].map(|flag| Program::build(device, flag, source));
    let mut options = Options::new(&old.path, &new.path);
    (options.runs, options.events) = (2, 500);
    compare::compare(&options).unwrap().to_string()
}

#[rstest]
#[case::a_value(
    "atmega328p",
    "__attribute__((noinline)) void show(char n) {\n OCR0A = n == 7 ? n + NEW : n; }\nint main(void) { for (;;) show(PINB & 7); }",
    "new:  writes 0x08 to OCR0A (0x47) in show at main.c:2"
)]
#[case::in_a_handler(
    "atmega2560",
    "ISR(INT1_vect) { DDRL = NEW; } int main(void) { sei(); for (;;) {} }",
    "both: takes interrupt 2\n  old:  writes 0x00 to DDRL (0x10a) in __vector_2"
)]
#[case::a_missing_handler(
    "attiny85",
    "#if !NEW\nISR(INT0_vect) {}\n#endif\nint main(void) {}",
    "Only the old build has a handler for interrupt 1."
)]
#[case::a_hang(
    "attiny40",
    "int main(void) { PORTA = 1; while (NEW) {} PORTA = 0; }",
    "new:  stops for good in main"
)]
#[case::a_lost_sbi(
    "atmega328p",
    "int main(void) { if (NEW) { char old = PORTB; __asm__(\"\" : \"+r\"(old)); PORTB = old | 1; } else PORTB |= 1; }",
    "A bit of PORTB (0x25) is no longer changed by one `sbi` or `cbi`"
)]
#[case::a_late_write(
    "atmega328p",
    "int main(void) { CLKPR = 0x80; __builtin_avr_delay_cycles(2 + NEW); CLKPR = 0; }",
    "writes 0x00 to CLKPR (0x61) 5 cycles after its write to CLKPR (0x61); the old takes 4"
)]
#[case::a_late_write_to_the_watchdog(
    "attiny85",
    "int main(void) { WDTCR = 0x18; __builtin_avr_delay_cycles(9 * NEW); WDTCR = 0; }",
    "A protected write comes too late"
)]
#[case::a_pause_after_a_write_that_unlocks_nothing(
    "attiny85",
    "int main(void) { WDTCR = 0x18; WDTCR = 0; __builtin_avr_delay_cycles(9 * NEW); WDTCR = 0x18; WDTCR = 0; }",
    "No difference found"
)]
#[case::a_late_write_after_ccp(
    "atxmega32a4u",
    "int main(void) { CCP = 0xd8; __asm__ volatile(\".rept %0\\nnop\\n.endr\" :: \"n\"(3 + NEW)); CLK.CTRL = 0; }",
    "5 instructions after its write to CCP (0x34)"
)]
#[case::moved_variables(
    "atmega328p",
    "#if NEW\nchar mode EEMEM; int level EEMEM;\n#else\nint level EEMEM; char mode EEMEM;\n#endif\nint main(void) {}",
    "Variables have moved in the EEPROM"
)]
#[case::other_contents(
    "atmega328p",
    "char mode[] EEMEM = {1, NEW}; int main(void) {}",
    "The contents of .eeprom differ at 0x1: 0x00 in the old build, 0x01"
)]
#[case::a_layout(
    "atmega328p",
    "typedef struct { unsigned red : 5 + NEW, green : 6; } pixel; pixel p; int main(void) {}",
    "The layout of `pixel` has changed:\n  green: at byte 0, bit 5 in the old build, at byte 0, bit 6 in the new"
)]
#[case::nothing(
    "atmega328p",
    "char unread = NEW; int main(void) { for (;;) PORTB = PINC; }",
    "No difference found. 1000 accesses"
)]
#[ignore = "needs avr-gcc"]
fn names_the_difference(#[case] device: &str, #[case] source: &str, #[case] wanted: &str) {
    let report = report(device, source);
    assert!(
        report.contains(wanted) && report.contains("of the old build's code") && report.contains("no proof"),
        "{report}"
    );
}

#[test]
#[ignore = "needs avr-gcc"]
fn asks_only_what_the_old_builds_agree_on() {
    let [first, second, new] = ["-DN=1", "-DN=2", "-DN=3"]
        .map(|flag| Program::build("attiny85", flag, "int main(void) { DDRB = 1; PORTB = N; }"));
    let mut options = Options::new(&first.path, &new.path);
    assert_eq!(compare::compare(&options).unwrap().differences.len(), 1);
    options.also.push(second.path.clone());
    let report = compare::compare(&options).unwrap();
    assert_eq!((report.differences.len(), report.events), (0, 8));
}

#[rstest]
#[ignore = "needs avr-gcc"]
fn levels_of_avr_gcc_do_the_same(#[values(1, 2, 3, 4)] seed: u64) {
    let (folder, device) = (tempfile::tempdir().unwrap(), ["atmega328p", "atxmega128a1u"][seed as usize % 2]);
    let sources = random_firmware::generate(seed, false);
    for source in &sources {
        fs::write(folder.path().join(&source.name), &source.text).unwrap();
    }
    for level in ["-Os", "-O2"] {
        let mut gcc = Compiler::Gcc.command(device);
        gcc.current_dir(&folder)
            .args(["-w", "-std=gnu++11", level, "-o", &level[1..]])
            .args(sources.iter().map(|source| &source.name));
        run(&mut gcc, "").success();
    }
    let mut options = Options::new(&folder.path().join("Os"), &folder.path().join("O2"));
    (options.runs, options.events) = (2, 3000);
    let report = compare::compare(&options).unwrap();
    assert!(report.differences.is_empty() && report.events == 6000 && report.coverage[0] > 50, "{report}");
}

#[test]
#[ignore = "needs avr-gcc"]
fn the_exit_status_tells_a_difference_from_an_error() {
    let build = |device: &str, flags: &str| Program::build(device, flags, "int main(void) { PORTB = N; }");
    let programs = [
        ("attiny85", "-DN=1"),
        ("attiny85", "-DN=2"),
        ("attiny45", "-DN=1"),
        ("attiny85", "-DN=1 -c"),
        ("attiny85", "-DN=1 -s"),
    ];
    let programs = programs.map(|(device, flags)| build(device, flags));
    let paths = programs
        .iter()
        .map(|program| program.path.clone())
        .chain([programs[0].path.with_extension("c"), "absent.elf".into()]);
    let statuses: Vec<ExitCode> = paths
        .map(|new| compare::main(vec!["avr-compare".into(), programs[0].path.clone().into(), new.into()]))
        .collect();
    assert_eq!(statuses, [0, 1, 2, 2, 2, 2, 2].map(ExitCode::from));
}

#[test]
#[ignore = "needs avr-gcc"]
fn a_damaged_file_is_refused_or_run() {
    let source = "struct s { char a : 3; } v; ISR(INT0_vect) { v.a++; } int main(void) { sei(); for (;;) PORTB = v.a; }";
    let program = Program::build("attiny85", "", source);
    let (whole, damaged, mut random) =
        (fs::read(&program.path).unwrap(), program.path.with_extension("bad"), Random(1));
    let mut options = Options::new(&damaged, &damaged);
    (options.runs, options.events, options.millions, options.mcu) = (1, 50, 1, Some(String::new()));
    let mut refused = 0;
    for _ in 0..150 {
        let mut bytes = whole.clone();
        for _ in 0..12 {
            bytes[random.below(whole.len())] = random.pick(&[0, 0x80, 0xff, 0x11]);
        }
        fs::write(&damaged, &bytes).unwrap();
        refused += usize::from(compare::compare(&options).is_err());
        avr_image::stack::report(&damaged, false).unwrap();
    }
    assert!((1..150).contains(&refused), "{refused}");
}
