//! Each rule of the verifier, broken and kept.

use mi_core::verify;
use rstest::rstest;

use crate::aarch64;

#[rstest]
#[case::class(
    "%0:fpr32 = IMPLICIT_DEF | %1:gpr32 = ADDWrr %0, %0",
    "%0, of class `fpr32`, must be in class `gpr32`"
)]
#[case::physical_class("$w0 = ADDWrr $xzr, $wzr", "$xzr must be in class `gpr32`")]
#[case::missing_part("%0:gpr32 = IMPLICIT_DEF | $d0 = COPY %0.dsub", "does not always have a part `dsub`")]
#[case::tie("$w0 = MOVKWi undef $w1, 1, 0", "$w0 and $w1 are tied")]
#[case::read_first("$w0 = COPY %0:gpr32 | %0 = IMPLICIT_DEF", "does not dominate")]
#[case::one_path(
    "CBZW $wzr, %bb.2 | bb.1: | %0:gpr32 = IMPLICIT_DEF | bb.2: | $w0 = COPY %0",
    "does not dominate"
)]
#[case::never_defined("$w0 = COPY %0:gpr32", "can be read before it is defined")]
#[case::virtual_kill("%0:gpr32 = IMPLICIT_DEF | $w0 = COPY killed %0 | $w1 = COPY %0", "%0 is killed here")]
#[case::kill_in_a_loop(
    "%0:gpr32 = IMPLICIT_DEF | bb.1: | CBZW killed %0, %bb.1 | bb.2:",
    "%0 is killed here"
)]
#[case::virtual_dead("dead %0:gpr32 = IMPLICIT_DEF | $w0 = COPY %0", "marked dead")]
#[case::undefined("$w0 = COPY $w1", "$w1 is read here")]
#[case::physical_kill("liveins: $x1 | $x0 = COPY killed $x1 | $w2 = COPY $w1", "$w1 is read here")]
#[case::clobbered("liveins: $x9 | BL @g, csr_aarch64_aapcs | $x0 = COPY $x9", "$x9 is read here")]
#[case::late_phi("HINT 0 | %0:gpr32 = PHI", "must come before")]
#[case::phi_lacks_input("bb.1: | %0:gpr32 = PHI", "no input from the predecessor bb.0")]
#[case::phi_from_stranger("%0:gpr32 = PHI %0, %bb.0", "not a predecessor")]
#[case::unlisted_target("successors: %bb.1 | CBZW $wzr, %bb.0 | bb.1:", "not among the block's successors")]
#[case::unlisted_fall_through("successors: %bb.0 | CBZW $wzr, %bb.0 | bb.1:", "can fall through")]
#[case::edge_without_reason(
    "successors: %bb.0, %bb.1 | B %bb.0 | bb.1:",
    "neither branches nor falls through"
)]
#[case::double_edge("successors: %bb.0, %bb.0 | B %bb.0", "twice")]
#[case::early_terminator("B %bb.0 | HINT 0", "followed by an instruction")]
fn refuses(#[case] lines: &str, #[case] complaint: &str) {
    let error = verify::function(&aarch64(&format!("bb.0: | {lines}"))).unwrap_err();
    assert!(error.message.contains(complaint), "{error}");
}

#[rstest]
#[case::undef("$w0 = COPY undef $w1 | $w2 = COPY undef %0:gpr32")]
#[case::reserved("$x0 = COPY $sp")]
#[case::part_of_a_live_register("liveins: $x1 | $w0 = COPY $w1")]
#[case::preserved("liveins: $x19 | BL @g, csr_aarch64_aapcs | $x0 = COPY $x19")]
#[case::debug_use_after_kill("%0:gpr32 = IMPLICIT_DEF | $w0 = COPY killed %0 | DBG_VALUE %0, $noreg")]
#[case::redefined_after_kill("%0:gpr32 = IMPLICIT_DEF | %0 = MOVKWi killed %0, 1, 0 | $w0 = COPY %0")]
#[case::loop_phi(
    "%0:gpr32 = IMPLICIT_DEF | bb.1: | %1:gpr32 = PHI %0, %bb.0, %2, %bb.1 | %2:gpr32 = COPY %1 | B %bb.1"
)]
#[case::landing_pad("successors: %bb.0, %bb.1 | B %bb.0 | bb.1 (landing-pad):")]
fn accepts(#[case] lines: &str) {
    assert_eq!(verify::function(&aarch64(&format!("bb.0: | {lines}"))), Ok(()));
}

#[test]
fn a_second_definition_breaks_ssa_form() {
    let mut function = aarch64("bb.0: | %0:gpr32 = IMPLICIT_DEF | %0 = IMPLICIT_DEF");
    function.properties |= mi_core::ir::Properties::SSA;
    assert_eq!(verify::structure(&function).unwrap_err().message, "%0 is defined twice in SSA form");
}
