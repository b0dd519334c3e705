//! Pairs of small functions, with the verdict that each deserves.

use mi_check::{Checker, Verdict};
use mi_core::desc::Reg;
use rstest::rstest;
use target_avr::reg;

use crate::{document, read};

const CALL: &str = "CALLk @h, csr_normal, implicit $sp, implicit $r24, implicit-def $sp, implicit-def $r24";
const STACK: &str = "implicit-def $sp, implicit $sp";

fn check(mut checker: Checker, before: &str, after: &str) -> Verdict {
    let spell = |body: &str| document(&body.replace("CALL;", &format!("{CALL};")).replace("STACK", STACK));
    checker.check(&read(&spell(before))[0], &read(&spell(after))[0])
}

const SWAP_LOOP: &str = "%0:gpr8 = COPY $r24; %1:gpr8 = COPY $r22; %2:gpr8 = COPY $r20;
    bb.1:; %3:gpr8 = PHI %0, %bb.0, %4, %bb.1; %4:gpr8 = PHI %1, %bb.0, %3, %bb.1; %5:gpr8 = PHI %2, %bb.0, %6, %bb.1;
    %6:gpr8 = DECRd %5 FLAGS; BRNEk %bb.1, implicit $sreg;
    bb.2:; $r24 = COPY %3; RET implicit $r24";

fn swap_loop_with(copies: &str) -> String {
    format!(
        "%3:gpr8 = COPY $r24; %4:gpr8 = COPY $r22; %5:gpr8 = COPY $r20;
        bb.1:; %5 = DECRd %5 FLAGS; BREQk %bb.3, implicit $sreg;
        bb.2:; {copies}; RJMPk %bb.1;
        bb.3:; $r24 = COPY %3; RET implicit $r24"
    )
}

#[rstest]
#[case::split_edge(SWAP_LOOP, &swap_loop_with("%7:gpr8 = COPY %3; %3 = COPY %4; %4 = COPY %7"))]
#[case::offsets_in_steps(
    "$r31r30 = ADIWRdK $r31r30, 60 FLAGS; $r31r30 = SBIWRdK $r31r30, 7 FLAGS; $r24 = LDRdPtr $r31r30 :: (load (s8)); RET implicit $r24",
    "$r24 = LDDRdPtrQ $r31r30, 53 :: (load (s8)); RET implicit $r24"
)]
#[case::plain_stores_in_any_order(
    "STDPtrQRr $r31r30, 1, $r24 :: (store (s8)); STPtrRr $r31r30, $r22 :: (store (s8)); RET",
    "STPtrRr $r31r30, $r22 :: (store (s8)); STDPtrQRr $r31r30, 1, $r24 :: (store (s8)); RET"
)]
#[case::zero_register("$r24 = LDIRdK 0; RET implicit $r24", "$r24 = MOVRdRr $r1; RET implicit $r24")]
#[case::undefined_made_definite("$r24 = IMPLICIT_DEF; CALL; RET", "$r24 = LDIRdK 3; CALL; RET")]
#[case::known_bits_through_a_join(
    "$r24 = LDIRdK 1; CPIRdK $r22, 3 FLAGS; BRLOk %bb.2, implicit $sreg; bb.1:; $r24 = LDIRdK 0;
     bb.2:; $r24 = ANDIRdK $r24, 1 FLAGS; CALL; RET",
    "$r24 = LDIRdK 1; CPIRdK $r22, 3 FLAGS; BRLOk %bb.2, implicit $sreg; bb.1:; $r24 = LDIRdK 0; bb.2:; CALL; RET"
)]
#[case::threaded_boolean(
    "$r25 = LDIRdK 1; CPIRdK $r22, 3 FLAGS; BRLOk %bb.2, implicit $sreg; bb.1:; $r25 = LDIRdK 0;
     bb.2:; CPIRdK $r25, 0 FLAGS; BREQk %bb.4, implicit $sreg; bb.3:; CALL; bb.4:; RET",
    "CPIRdK $r22, 3 FLAGS; BRSHk %bb.2, implicit $sreg; bb.1:; CALL; bb.2:; RET"
)]
#[case::tail_duplicated(
    "$r25 = LDIRdK 1; CPIRdK $r22, 3 FLAGS; BRLOk %bb.2, implicit $sreg; bb.1:; $r25 = LDIRdK 0; $r24 = COMRd $r24 FLAGS;
     bb.2:; $r24 = LSRRd $r24 FLAGS; CPIRdK $r25, 0 FLAGS; BREQk %bb.4, implicit $sreg; bb.3:; $r24 = NEGRd $r24 FLAGS;
     bb.4:; CALL; RET",
    "CPIRdK $r22, 3 FLAGS; BRLOk %bb.2, implicit $sreg; bb.1:; $r24 = COMRd $r24 FLAGS; $r24 = LSRRd $r24 FLAGS; RJMPk %bb.3;
     bb.2:; $r24 = LSRRd $r24 FLAGS; $r24 = NEGRd $r24 FLAGS; bb.3:; CALL; RET"
)]
#[case::loop_rotated(
    "$r16 = LDIRdK 200; bb.1:; CPIRdK $r16, 0 FLAGS; BREQk %bb.3, implicit $sreg;
     bb.2:; CALL; $r16 = DECRd $r16 FLAGS; RJMPk %bb.1; bb.3:; RET",
    "$r16 = LDIRdK 200; bb.1:; CALL; $r16 = DECRd $r16 FLAGS; BRNEk %bb.1, implicit $sreg; bb.2:; RET"
)]
#[case::skip(
    "$r22 = ANDIRdK $r22, 4 FLAGS; BREQk %bb.2, implicit $sreg; bb.1:; $r24 = INCRd $r24 FLAGS; bb.2:; RET implicit $r24",
    "successors: %bb.1, %bb.2; SBRCRrB $r22, 2; bb.1:; $r24 = INCRd $r24 FLAGS; bb.2:; RET implicit $r24"
)]
#[case::input_of_a_three_way_jump(
    "successors: %bb.1, %bb.2, %bb.3; $r30 = LDIRdK 0; IJMP implicit $r31r30; bb.1:; CALL; bb.2:; CALL; bb.3:; RET",
    "successors: %bb.1, %bb.2, %bb.3; $r30 = MOVRdRr $r1; $r1 = EORRdRr $r1, $r1 FLAGS; IJMP implicit $r31r30; bb.1:; CALL; bb.2:; CALL; bb.3:; RET"
)]
#[case::tail_call("CALL; RET implicit $r24", "JMPk @h, implicit $r24")]
#[case::indirect_tail_call(
    "ICALL csr_normal, implicit $sp, implicit $r31r30; RET",
    "IJMP csr_normal, implicit $r31r30"
)]
#[case::skipped_return(
    "CPRdRr $r24, $r22 FLAGS; BREQk %bb.2, implicit $sreg; bb.1:; RET; bb.2:; CALL; RET",
    "successors: %bb.1, %bb.2; CPSE $r24, $r22 FLAGS; bb.1:; RET; bb.2:; CALL; RET"
)]
#[case::save_dropped(
    "frame-setup PUSHRr $r17, STACK; $r17 = MOVRdRr $r22; $r24 = MOVRdRr $r17; CALL; $r17 = POPRd STACK; RET",
    "$r24 = MOVRdRr $r22; CALL; RET"
)]
#[case::selectors_lost_by_llc(
    "$r25r24 = LDIWRdK @g + 3; RET implicit $r25r24",
    "$r24 = LDIRdK target-flags(<unknown>) @g + 3; $r25 = LDIRdK target-flags(<unknown>) @g + 3; RET implicit $r25r24"
)]
fn proved_without_a_solver(#[case] before: &str, #[case] after: &str) {
    assert_eq!(check(Checker::without_solver(), before, after), Verdict::Proved);
}

#[rstest]
#[case::lost_copy(SWAP_LOOP, &swap_loop_with("%3 = COPY %4; %4 = COPY %3"), "$r24 at the return")]
#[case::volatile_stores_swapped(
    "STSKRr 100, $r24 :: (volatile store (s8)); STSKRr 101, $r24 :: (volatile store (s8)); RET",
    "STSKRr 101, $r24 :: (volatile store (s8)); STSKRr 100, $r24 :: (volatile store (s8)); RET",
    "the address at a volatile store"
)]
#[case::load_moved_over_a_call(
    "$r16 = LDSRdK @g :: (load (s8)); CALL; RET implicit $r16",
    "CALL; $r16 = LDSRdK @g :: (load (s8)); RET implicit $r16",
    "$r16 at the return"
)]
#[case::store_dropped("STSKRr 300, $r24 :: (store (s8)); RET", "RET", "the byte at 0x12c at the return")]
#[case::argument("$r24 = LDIRdK 1; CALL; RET", "$r24 = LDIRdK 2; CALL; RET", "$r24 at a call")]
#[case::definite_made_undefined(
    "$r24 = LDIRdK 0; RET implicit $r24",
    "$r24 = IMPLICIT_DEF; RET implicit $r24",
    "$r24 at the return"
)]
#[case::two_undefined_registers(
    "%1:gpr8 = EORRdRr undef %0:gpr8, undef %0 FLAGS; $r24 = COPY %1; RET implicit $r24",
    "%1:gpr8 = EORRdRr undef %1, undef %0:gpr8 FLAGS; $r24 = COPY %1; RET implicit $r24",
    "$r24 at the return"
)]
#[case::saved_register_clobbered("RET", "$r17 = LDIRdK 0; RET", "$r17 at the return")]
#[case::handler_clobbers_flags("RETI", "CPIRdK $r24, 0 FLAGS; RETI", "flag ")]
#[case::pop_forgotten("RET", "frame-setup PUSHRr $r17, STACK; RET", "$spl at the return")]
#[case::atomic_with_interrupts_on(
    "$r24 = AtomicLoad8 $r31r30; RET implicit $r24",
    "$r24 = LDRdPtr $r31r30; RET implicit $r24",
    "flag I at a volatile load"
)]
#[case::offset_without_an_encoding(
    "$r25r24 = LDDWRdPtrQ $r31r30, 63 :: (load (s16)); RET implicit $r25r24",
    "$r24 = LDDRdPtrQ $r31r30, 63 :: (load (s8)); $r25 = LDDRdPtrQ $r31r30, 64 :: (load (s8)); RET implicit $r25r24",
    "what happens next"
)]
fn refuted(#[case] before: &str, #[case] after: &str, #[case] subject: &str) {
    match check(Checker::without_solver(), before, after) {
        Verdict::Differs(difference) => assert!(difference.subject.starts_with(subject), "{difference}"),
        other => panic!("{other}"),
    }
}

#[test]
fn the_reported_input_shows_the_difference() {
    let body = |limit: u8| {
        format!(
            "liveins: $r24; CPIRdK $r24, {limit} FLAGS; BRLOk %bb.2, implicit $sreg; bb.1:; $r24 = LDIRdK 0; bb.2:; RET implicit $r24"
        )
    };
    let Verdict::Differs(difference) = check(Checker::without_solver(), &body(77), &body(78)) else {
        panic!()
    };
    assert_eq!(difference.inputs, [("$r24".to_owned(), "0x4d".to_owned())]);
    let result = |limit: u8| -> (Reg, String) {
        let (reg, value) = mi_check::run(&read(&document(&body(limit)))[0], &[(reg::R24, 0x4d)]).unwrap()[0];
        (reg, value.to_string())
    };
    assert_eq!(
        [result(77), result(78)],
        [(reg::R24, difference.before.value), (reg::R24, difference.after.value)]
    );
}

const NEGATED: [&str; 2] = [
    "$r24 = NEGRd $r24 FLAGS; $r24 = SUBRdRr $r24, $r22 FLAGS; RET implicit $r24",
    "$r24 = ADDRdRr $r24, $r22 FLAGS; $r24 = NEGRd $r24 FLAGS; RET implicit $r24",
];

/// `a | b` is `a + b - (a & b)`, which no polynomial shows.
const UNION: [&str; 2] = [
    "$r24 = ORRdRr $r24, $r22 FLAGS; RET implicit $r24",
    "$r25 = MOVRdRr $r24; $r25 = ANDRdRr $r25, $r22 FLAGS; $r24 = ADDRdRr $r24, $r22 FLAGS; $r24 = SUBRdRr $r24, $r25 FLAGS; RET implicit $r24",
];

#[test]
fn sums_in_another_order_need_no_solver() {
    assert_eq!(check(Checker::without_solver(), NEGATED[0], NEGATED[1]), Verdict::Proved);
}

#[test]
fn algebra_is_tested_without_a_solver() {
    assert_eq!(check(Checker::without_solver(), UNION[0], UNION[1]), Verdict::Tested);
}

#[test]
#[ignore = "needs z3"]
fn algebra_is_proved_with_one() {
    assert_eq!(check(Checker::new(), UNION[0], UNION[1]), Verdict::Proved);
}

/// Leaves in Z whether four bytes are those of a password, which random inputs never hit.
const PASSWORD: &str =
    "$r22 = EORRdRr $r22, $r18 FLAGS; $r23 = ADDRdRr $r23, $r22 FLAGS; $r24 = ADDRdRr $r24, $r23 FLAGS;
    $r25 = ADDRdRr $r25, $r24 FLAGS; $r22 = SUBIRdK $r22, 57 FLAGS; $r23 = SBCIRdK $r23, 191 CARRY;
    $r24 = SBCIRdK $r24, 23 CARRY; $r25 = SBCIRdK $r25, 101 CARRY";

#[test]
#[ignore = "needs z3"]
fn the_solver_finds_a_rare_input() {
    let before = format!("{PASSWORD}; $r24 = INRdA 63; $r24 = ANDIRdK $r24, 2 FLAGS; RET implicit $r24");
    assert_eq!(check(Checker::new(), &before, "$r24 = LDIRdK 0; RET implicit $r24").name(), "differs");
}

#[test]
#[ignore = "needs z3"]
fn the_solver_finds_a_rare_branch() {
    let before = format!("{PASSWORD}; BRNEk %bb.2, implicit $sreg; bb.1:; CALL; bb.2:; RET");
    let after = before.replace("101", "102");
    assert_eq!(check(Checker::new(), &before, &after).name(), "differs");
}

#[test]
fn a_change_that_no_test_reaches_is_unknown() {
    let body = |value: u8| {
        format!("{PASSWORD}; BRNEk %bb.2, implicit $sreg; bb.1:; $r24 = LDIRdK {value}; CALL; bb.2:; RET")
    };
    let Verdict::Unknown(reason) = check(Checker::without_solver(), &body(1), &body(2)) else { panic!() };
    assert!(reason.ends_with("were not shown to be equal, and no test showed a difference"), "{reason}");
}

#[test]
fn a_loop_whose_state_is_not_shown_to_agree_is_unknown() {
    // The proof forgets what memory holds at the head of a loop.
    let body = |reload: &str| {
        let spill = "STDPtrQRr $r29r28, 1, $r20 :: (store (s8))";
        format!(
            "{PASSWORD}; BRNEk %bb.5, implicit $sreg; bb.1:; {spill}; bb.2:; CPIRdK $r19, 3 FLAGS; BRLOk %bb.4, implicit $sreg;
             bb.3:; $r20 = INCRd $r20 FLAGS; {spill}; $r19 = DECRd $r19 FLAGS; RJMPk %bb.2; bb.4:; {reload}; CALL; bb.5:; RET"
        )
    };
    let before = body("$r24 = LDDRdPtrQ $r29r28, 1 :: (load (s8))");
    assert_eq!(check(Checker::without_solver(), &before, &body("$r24 = MOVRdRr $r20")).name(), "unknown");
    assert_eq!(check(Checker::without_solver(), &before, &body("$r24 = MOVRdRr $r21")).name(), "unknown");
}

#[test]
fn a_new_endless_loop_is_no_pass() {
    assert_eq!(check(Checker::without_solver(), "RET", "bb.1:; RJMPk %bb.1").name(), "unknown");
}
