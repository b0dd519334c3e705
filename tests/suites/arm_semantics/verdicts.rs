//! With these definitions, the checker tells right rewrites of Arm code from wrong ones.

use mi_check::{Checker, Verdict};
use mi_core::ir::Function;
use rstest::rstest;
use target_arm::{Arm, MVE_VPT_OPTS};

use crate::M55;

fn read(body: &str) -> Function {
    let arguments = "bb.0:\nliveins: $q0, $q1, $r0, $r1, $cpsr
        %0:mqpr = COPY $q0\n%1:mqpr = COPY $q1\n%2:rgpr = COPY $r0\n%3:rgpr = COPY $r1\n%4:vccr = COPY %3";
    let code = format!("{arguments}\n{body}\ntBX_RET 14, $noreg, implicit $q0, implicit $r0");
    let lines: String = code.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let text = format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n{lines}...\n");
    mi_core::text::Reader::new(&Arm).triple(M55.triple).cpu(M55.cpu).read(&text).unwrap().functions.remove(0)
}

fn is_same(before: &Function, after: &Function) -> bool {
    match Checker::without_solver().check(before, after) {
        Verdict::Proved | Verdict::Tested => true,
        Verdict::Differs(_) => false,
        other => panic!("{other:?}"),
    }
}

#[rstest]
#[case::select_inverted("$r0 = t2MOVCCr %2, %3, 0, $cpsr", "$r0 = t2MOVCCr %3, %2, 1, $cpsr", true)]
#[case::select_not_inverted("$r0 = t2MOVCCr %2, %3, 0, $cpsr", "$r0 = t2MOVCCr %3, %2, 0, $cpsr", false)]
#[case::maximum(
    "$q0 = MVE_VMAXNMAf32 %0, %1, 0, $noreg, $noreg",
    "$q0 = MVE_VMAXNMAf32 %1, %0, 0, $noreg, $noreg",
    true
)]
#[case::masked_maximum(
    "$q0 = MVE_VMAXNMAf32 %0, %1, 1, %4, $noreg",
    "$q0 = MVE_VMAXNMAf32 %1, %0, 1, %4, $noreg",
    false
)]
#[case::loop_counter(
    "%5:gprlr = COPY %2\n$q0 = MVE_VADDf32 %0, %1, 1, %4, $noreg, %0",
    "%5:gprlr = COPY %2\n$q0 = MVE_VADDf32 %0, %1, 1, %4, %5, %0",
    true
)]
#[case::select_as_move(
    "$q0 = MVE_VPSEL %0, %1, 0, %4, $noreg",
    "$q0 = MVE_VORR %0, %0, 1, %4, $noreg, %1",
    true
)]
#[case::select_loses_lanes(
    "$q0 = MVE_VPSEL %0, %1, 0, %4, $noreg",
    "$q0 = MVE_VORR %0, %0, 1, %4, $noreg, undef %1",
    false
)]
fn an_instruction_is_replaced(#[case] before: &str, #[case] after: &str, #[case] same: bool) {
    assert_eq!(is_same(&read(before), &read(after)), same);
}

#[rstest]
#[case::integers_swapped("s32", "MVE_VCMPs32 %1, %0, 12, 0, $noreg", true)]
#[case::floats_opposite("f32", "MVE_VCMPf32 %0, %1, 11, 0, $noreg", true)]
#[case::floats_swapped("f32", "MVE_VCMPf32 %1, %0, 12, 0, $noreg", false)]
#[case::under_a_mask("s32", "MVE_VPNOT %5, 1, %4", false)]
fn a_predicate_is_taken_for_the_inverse(#[case] lanes: &str, #[case] second: &str, #[case] same: bool) {
    let with = |second: &str| {
        read(&format!(
            "%5:vccr = MVE_VCMP{lanes} %0, %1, 10, 0, $noreg, $noreg
             %6:vccr = {second}, $noreg
             $r0 = COPY %6"
        ))
    };
    assert_eq!(is_same(&with(second), &with("MVE_VPNOT %5, 0, $noreg")), same);
}

fn counting_loop(step: u8) -> Function {
    read(&format!(
        "%5:rgpr = t2ANDri %2, 6, 14, $noreg, $noreg
         %6:rgpr = t2ADDri %5, 2, 14, $noreg, $noreg
         %7:gprlr = t2DoLoopStart %6
         bb.1:
         %8:gprlr = PHI %7, %bb.0, %11, %bb.1
         %9:rgpr = PHI %3, %bb.0, %10, %bb.1
         %10:rgpr = t2ADDri %9, 1, 14, $noreg, $noreg
         %11:gprlr = t2LoopDec %8, {step}
         t2LoopEnd %11, %bb.1, implicit-def dead $cpsr
         t2B %bb.2, 14, $noreg
         bb.2:
         liveins: $q0
         $r0 = COPY %10"
    ))
}

#[test]
fn a_loop_is_only_the_same_with_its_own_step() {
    for (step, other) in [(1, 2), (2, 1)] {
        let mut lowered = counting_loop(step);
        MVE_VPT_OPTS.run(&mut lowered).unwrap();
        assert!(is_same(&counting_loop(step), &lowered));
        assert!(!is_same(&counting_loop(other), &lowered));
    }
}
