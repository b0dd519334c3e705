//! What the checker makes of right and wrong peephole rewrites, given these definitions.

use mi_check::Checker;
use mi_core::text::Reader;
use rstest::rstest;
use target_aarch64::AArch64;

/// The verdict on replacing `old` by `new` in `code`, whose lines are separated by semicolons.
fn verdict(code: &str, old: &str, new: &str) -> &'static str {
    assert!(code.contains(old));
    let [before, after] = [code, &code.replace(old, new)].map(|code| {
        let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {}\n...\n", code.replace("; ", "\n    "));
        Reader::new(&AArch64).triple("aarch64").read(&text).unwrap().functions.remove(0)
    });
    // Without a solver, a right rewrite is proved or tested, whichever the checker can manage.
    match Checker::without_solver().check(&before, &after).name() {
        "proved" | "tested" => "same",
        other => other,
    }
}

#[rstest]
#[case::machine_result("ADDWrr $w0, $w1", "same")]
#[case::transfer("FMOVSWr $s0", "same")]
#[case::truncation("COPY %0.sub_32", "differs")]
fn dropping_a_zero_extension(#[case] source: &str, #[case] expected: &str) {
    let code = format!(
        "%0:gpr64 = COPY $x0; %1:gpr32 = {source}; %2:gpr32 = ORRWrs $wzr, %1, 0; \
         %3:gpr64 = SUBREG_TO_REG 0, %2, %subreg.sub_32; $x0 = COPY %3; RET_ReallyLR implicit $x0"
    );
    assert_eq!(verdict(&code, "0, %2,", "0, %1,"), expected);
}

#[rstest]
#[case::equal(0, "same")]
#[case::negative(4, "same")]
#[case::carry(2, "differs")]
#[case::overflow(6, "differs")]
fn splitting_a_compare(#[case] condition: u8, #[case] expected: &str) {
    let whole = "%0:gpr32 = MOVi32imm 1193046; $wzr = SUBSWrr $w0, %0";
    let code = format!(
        "{whole}, implicit-def $nzcv; $w0 = CSINCWr $wzr, $wzr, {condition}, implicit $nzcv; RET_ReallyLR implicit $w0"
    );
    assert_eq!(
        verdict(&code, whole, "%0:gpr32sp = SUBWri $w0, 291, 12; $wzr = SUBSWri %0, 1110, 0"),
        expected
    );
}

#[rstest]
#[case::upper_lane(1, "same")]
#[case::lower_lane(0, "differs")]
fn dropping_an_insert_of_zero(#[case] lane: u8, #[case] expected: &str) {
    let code = format!(
        "%0:fpr64 = ADDv2i32 $d0, $d1; %1:fpr128 = IMPLICIT_DEF; %2:fpr128 = INSERT_SUBREG %1, %0, %subreg.dsub; \
         %3:fpr128 = INSvi64gpr %2, {lane}, $xzr; $q0 = COPY %3; RET_ReallyLR implicit $q0"
    );
    assert_eq!(verdict(&code, "COPY %3", "COPY %2"), expected);
}

#[rstest]
#[case::scratch("$x9", "same")]
#[case::callee_saved("$x19", "differs")]
#[case::low_half_of_a_callee_saved_vector("$d8", "differs")]
fn clobbering_a_register(#[case] register: &str, #[case] expected: &str) {
    let code = "$w0 = MOVZWi 1, 0; RET undef $lr, implicit $w0";
    assert_eq!(verdict(code, "RET", &format!("{register} = COPY $x0; RET")), expected);
}
