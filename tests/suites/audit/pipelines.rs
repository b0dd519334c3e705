//! Sound runs of llc, on each target and with GlobalISel.

use mi_tests::{driver, llvm, run};
use rstest::rstest;
use serde_json::Value;

use crate::{audit, audit_source, audit_with_fault, compiled, kernels, rows};

#[rstest]
#[case::aarch64("--target=aarch64-linux-gnu -O2 -g", "-O2", "aarch64-ldst-opt")]
#[case::global_isel("--target=aarch64-linux-gnu -O1", "-O0", "legalizer")]
#[case::combiners("--target=aarch64-linux-gnu -O1", "-O2 -global-isel", "aarch64-prelegalizer-combiner")]
#[case::thumb2("--target=thumbv7em-none-eabi -O2", "-O2", "arm-ldst-opt")]
#[case::x86("--target=x86_64-linux-gnu -O1", "-O2", "twoaddressinstruction")]
#[case::avr("--target=avr -mmcu=atmega328p -Os", "-mcpu=atmega328p", "avr-expand-pseudo")]
#[ignore = "needs clang, llc and z3"]
fn a_sound_pipeline_is_mostly_proved(#[case] clang: &str, #[case] llc: &str, #[case] pass: &str) {
    let outcome = audit(&compiled(&kernels(), clang), &format!("--format=json -- {llc}"));
    let (rows, early): (Vec<Value>, Vec<Value>) =
        rows(&outcome).into_iter().partition(|row| row["stage"] == "machine");
    assert!(early.iter().any(|row| row["stage"] == "selection" && row["verdict"] == "proved"), "{early:#?}");
    let left: Vec<&Value> = rows.iter().filter(|row| row["verdict"] != "proved").collect();
    assert!(
        matches!(outcome.status, Some(0 | 3)) && left.len() * 10 <= rows.len(),
        "{left:#?}\n{}",
        outcome.err
    );
    for pass in [pass, "prologepilog"] {
        assert!(
            rows.iter().any(|row| row["pass"] == pass && row["verdict"] == "proved"),
            "{pass}: {left:#?}"
        );
    }
}

#[rstest]
#[ignore = "needs clang and llc"]
fn generic_mir_is_reprinted_exactly(
    #[values(
        "--target=aarch64-linux-gnu -O2 -g",
        "--target=x86_64-linux-gnu -O1",
        "--target=armv7a-none-eabi -O1"
    )]
    clang: &str,
    #[values("irtranslator", "legalizer", "regbankselect", "instruction-select")] pass: &str,
) {
    let folder = compiled(&kernels(), clang);
    let flags = format!("-O2 -global-isel -global-isel-abort=0 -stop-after={pass} x.ll -o -");
    let mir = run(llvm("llc").current_dir(&folder).args(flags.split(' ')), "").success();
    assert!(pass != "irtranslator" || mir.contains("G_ADD"));
    let reprinted = run(driver().arg("-run-pass=none"), &mir).success();
    assert!(reprinted == mir, "{}", similar::TextDiff::from_lines(&mir, &reprinted).unified_diff());
}

#[rstest]
#[ignore = "needs llc"]
fn every_cpu_of_llc_is_known(#[values("aarch64", "thumbv7m", "x86_64", "avr")] triple: &str) {
    let help = run(llvm("llc").args([&format!("-mtriple={triple}"), "-mcpu=help"]), "").err;
    let cpus: Vec<&str> = help
        .lines()
        .filter(|line| line.contains(" - Select the "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(cpus.len() > 50);
    let targets: [&dyn mi_core::target::Target; 4] =
        [&target_aarch64::AArch64, &target_arm::Arm, &target_avr::Avr, &target_x86::X86];
    let target = targets.into_iter().find(|target| target.has_architecture(triple)).unwrap();
    for cpu in cpus {
        mi_core::target::Subtarget::new(target, triple, cpu, "").unwrap();
    }
}

const VECTOR_LOOP: &str =
    "void add(int *restrict d, const int *a, int n) { for (int i = 0; i < n; i++) d[i] = a[i] + 1; }";
const FLOAT_LOOP: &str = "void scale(float *restrict to, const float *from, float gain, int count) {
    for (int i = 0; i < count; i++) to[i] += from[i] * gain; }";
const OVERLAPPING_LOOP: &str =
    "void add(int *d, const int *a, const int *b, int n) { for (int i = 0; i < n; i++) d[i] = a[i] + b[i]; }";
const SIGNS: &str =
    "__attribute__((aarch64_vector_pcs)) float f(float a, float b) { return __builtin_copysignf(a, b); }";
const ASSEMBLY: &str = "int f(int a) { int r; __asm__(\"\" : \"=r\"(r) : \"r\"(a)); return r + 1; }";
const CLEANUP: &str = "struct Guard { ~Guard(); }; struct Shape { virtual int area(); };
    int measure(Shape *s) { Guard g; return s->area(); }";

#[rstest]
#[case::mve(
    "x.c",
    VECTOR_LOOP,
    "--target=arm-none-eabi -mcpu=cortex-m55 -mfloat-abi=hard",
    "arm-low-overhead-loops"
)]
#[case::mve_floats(
    "x.c",
    FLOAT_LOOP,
    "--target=arm-none-eabi -mcpu=cortex-m55 -mfloat-abi=hard -ffast-math",
    "arm-mve-vpt"
)]
#[case::avx2("x.c", VECTOR_LOOP, "--target=x86_64-linux-gnu -march=x86-64-v3", "x86-isel")]
#[case::neon("x.c", FLOAT_LOOP, "--target=aarch64-linux-gnu", "aarch64-isel")]
#[case::sve("x.c", FLOAT_LOOP, "--target=aarch64-linux-gnu -mcpu=neoverse-v1", "aarch64-expand-pseudo")]
#[case::overlap_test("x.c", OVERLAPPING_LOOP, "--target=aarch64-linux-gnu", "aarch64-isel")]
#[case::vector_convention("x.c", SIGNS, "--target=aarch64-linux-gnu", "aarch64-isel")]
#[case::avr("x.c", VECTOR_LOOP, "--target=avr -mmcu=atmega328p", "avr-isel")]
#[case::assembly_with_debug_information("x.c", ASSEMBLY, "--target=x86_64-linux-gnu -g", "x86-isel")]
#[case::call_in_cleanup("x.cpp", CLEANUP, "--target=x86_64-linux-gnu", "peephole-opt")]
#[ignore = "needs clang, llc and z3"]
fn source_is_followed_through_every_machine_pass(
    #[case] name: &str,
    #[case] source: &str,
    #[case] flags: &str,
    #[case] pass: &str,
) {
    let (_, outcome) = audit_source(name, source, &format!("--format=json -- -O2 {flags}"));
    let is_proved = rows(&outcome).iter().any(|row| row["pass"] == pass && row["verdict"] == "proved");
    assert!(outcome.status == Some(0) && is_proved, "{}{}", outcome.out, outcome.err);
}

/// A handler must give back every register and the flags, and its return turns interrupts on.
#[rstest]
#[case("$r24 = POPRd", "$r25 = POPRd")]
#[case("OUTARr 63", "OUTARr 5")]
#[case("frame-setup PUSHRr killed $r24", "frame-setup PUSHRr killed $r25")]
#[ignore = "needs clang, llc and z3"]
fn the_frame_of_a_handler_is_proved_unless_wrong(#[case] right: &str, #[case] wrong: &str) {
    let source = "volatile char ticks; __attribute__((signal)) void __vector_1(void) { ticks++; }";
    let folder = compiled(source, "--target=avr -mmcu=atmega328p -Os");
    let flags = "--pass=prologepilog -- -mcpu=atmega328p";
    audit(&folder, flags).success();
    let outcome = audit_with_fault(&folder, right, wrong, flags);
    assert!(matches!(outcome.status, Some(1 | 3)), "{outcome:?}");
}
