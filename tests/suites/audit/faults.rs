//! Real faults of LLVM, and code that only looks like one.

use std::fs;

use mi_tests::{driver, llvm, run};
use rstest::rstest;
use serde_json::Value;

use crate::{audit, audit_source, compiled, rows};

#[rstest]
#[case::pointer_overwritten(
    "void chase(void **p) { __asm volatile(\"\" : : \"z\"(*(void *volatile *)p)); }",
    "atmega328p"
)]
#[case::byte_order("void timer(volatile unsigned *r, unsigned v) { *r = v; }", "attiny10")]
#[case::pointer_stored_after_it_moved(
    "void self(void **p) { __asm volatile(\"\" : \"+z\"(p)); p[1] = p; }",
    "attiny10"
)]
#[ignore = "needs clang, llc and z3"]
fn faults_of_llvm_22_are_found(#[case] source: &str, #[case] cpu: &str) {
    let folder = compiled(source, &format!("--target=avr -mmcu={cpu} -Os"));
    let ir = fs::read_to_string(folder.path().join("x.ll")).unwrap();
    // clang calls a library for an atomic load of two bytes.
    fs::write(
        folder.path().join("x.ll"),
        ir.replace("load volatile ptr, ptr %0, align 1", "load atomic ptr, ptr %0 seq_cst, align 2"),
    )
    .unwrap();
    let outcome = audit(&folder, &format!("--format=json -- -mcpu={cpu}"));
    let rows = rows(&outcome);
    let guilty: Vec<&Value> =
        rows.iter().filter(|row| row["files"].is_array()).map(|row| &row["pass"]).collect();
    assert!(outcome.status == Some(1) && guilty == ["avr-expand-pseudo"], "{}{}", outcome.out, outcome.err);
}

#[test]
#[ignore = "needs llc and z3"]
fn a_torn_atomic_store_is_found_before_selection() {
    let ir = "target triple = \"x86_64-linux-gnu\"
define void @pair(ptr %slot, float %gain, i32 %id) {
  %bits = bitcast float %gain to i32
  %low = zext i32 %bits to i64
  %wide = zext i32 %id to i64
  %high = shl i64 %wide, 32
  %both = or i64 %high, %low
  store atomic i64 %both, ptr %slot release, align 8
  ret void
}";
    let (folder, outcome) = audit_source("x.ll", ir, "--format=json");
    let first = &rows(&outcome)[0];
    assert!(
        first["stage"] == "ir" && first["pass"] == "codegenprepare" && first["verdict"] == "differs",
        "{first}"
    );
    let again = run(
        driver().current_dir(&folder).args([
            "check",
            "x.codegenprepare.before.mir",
            "x.codegenprepare.after.mir",
        ]),
        "",
    );
    assert_eq!([outcome.status, again.status], [Some(1); 2]);
}

#[rstest]
#[case::load_above_acquire(
    "int f(int *flag, int *p) { int a = p[1], ready = __atomic_load_n(flag, __ATOMIC_ACQUIRE); return ready ? a + p[0] : a - p[0]; }",
    "--target=thumbv8m.main-none-eabi -mcpu=cortex-m33",
    &["arm-prera-ldst-opt"]
)]
#[case::pair_above_acquire(
    "long f(long *p, int *flag) { long a = p[0]; int ready = __atomic_load_n(flag, __ATOMIC_ACQUIRE); return (a ^ p[1]) + ready; }",
    "--target=aarch64-linux-gnu",
    &["aarch64-ldst-opt"]
)]
#[case::select_among_stack_arguments(
    "void h(long long, long long, long); void f(long *p) { h(0, 0, *p < 0 ? 0 : *p); }",
    "--target=avr -mmcu=atmega328p",
    &["prologepilog"]
)]
#[case::flags_of_a_sum_that_does_not_wrap(
    "void f(int a, int b, unsigned char *t) { if (a > b) __atomic_store_n(t, 0 < b + a ? 0 : b, __ATOMIC_SEQ_CST); }",
    "--target=aarch64-linux-gnu",
    &[]
)]
#[case::volatile_vector_split(
    "typedef char pair __attribute__((vector_size(2))); void f(volatile pair *p, pair *q) { *p = q[0] + q[1]; }",
    "--target=aarch64-linux-gnu",
    &[]
)]
#[ignore = "needs clang, llc and z3"]
fn only_real_faults_differ(#[case] source: &str, #[case] flags: &str, #[case] guilty: &[&str]) {
    let rows = rows(&audit_source("x.c", source, &format!("--format=json -- -O2 {flags}")).1);
    let found: Vec<&Value> =
        rows.iter().filter(|row| row["verdict"] == "differs").map(|row| &row["pass"]).collect();
    assert!(!rows.is_empty() && found == guilty, "{rows:#?}");
}

/// `vctp` leaves out the lane whose number is the count.
#[rstest]
#[case("ugt", 0)]
#[case("uge", 1)]
#[ignore = "needs llc and z3"]
fn a_compare_with_the_numbers_of_lanes_is_refuted(#[case] predicate: &str, #[case] status: i32) {
    let ir = format!(
        "target triple = \"thumbv8.1m.main-unknown-none-eabihf\"
define <4 x i32> @f(i32 %n, <4 x i32> %a, <4 x i32> %b) {{
  %one = insertelement <4 x i32> poison, i32 %n, i32 0
  %all = shufflevector <4 x i32> %one, <4 x i32> poison, <4 x i32> zeroinitializer
  %keeps = icmp {predicate} <4 x i32> %all, <i32 0, i32 1, i32 2, i32 3>
  %r = select <4 x i1> %keeps, <4 x i32> %a, <4 x i32> %b
  ret <4 x i32> %r
}}"
    );
    let (_, outcome) = audit_source("x.ll", &ir, "--stage=selection --strict -- -mattr=+mve");
    assert_eq!(outcome.status, Some(status), "{outcome:?}");
}

/// To reach a far slot LLVM moves Y, and keeps SREG in r0 meanwhile.
#[rstest]
#[case("$r0", "f: differs")]
#[case("$r18", "f: proved")]
#[ignore = "needs llc and z3"]
fn a_far_spill_of_r0_is_refuted(#[case] spilled: &str, #[case] verdict: &str) {
    let text = format!(
        "---\nname: f\ntracksRegLiveness: true\nstack:\n  - {{ id: 0, type: spill-slot, size: 1 }}\n  - {{ id: 1, size: 100 }}
  - {{ id: 2, type: variable-sized }}
machineFunctionInfo: {{}}\nbody: |\n  bb.0:\n    liveins: $r24\n    {spilled} = MOVRdRr $r24
    STDPtrQRr %stack.0, 0, {spilled} :: (store (s8) into %stack.0)\n    STDPtrQRr %stack.1, 0, $r24 :: (store (s8) into %stack.1)
    $r24 = LDDRdPtrQ %stack.0, 0 :: (load (s8) from %stack.0)\n    RET implicit $r24\n"
    );
    let target = ["-mtriple=avr", "-mcpu=atmega2560"];
    let llc = |pass: &str| run(llvm("llc").args(target).args(["-x=mir", "-run-pass", pass]), &text).success();
    let before = tempfile::NamedTempFile::new().unwrap();
    fs::write(&before, llc("none")).unwrap();
    let after = llc("prologepilog");
    let outcome = run(driver().arg("check").args(target).arg(before.path()).arg("-"), &after);
    assert!(outcome.out.starts_with(verdict), "{outcome:?}\n{after}");
}
