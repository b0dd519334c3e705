use std::collections::HashMap;

use mi_core::ir::{Function, Hint};
use mi_core::pass::{Context, Report, Settings};
use mi_core::text::Reader;
use mi_core::verify;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

use super::loops::LR_HINT;
use super::*;
use crate::Arm;

const CALL: &str = "tBL 14, $noreg, &memcpy, csr_aapcs, implicit-def dead $lr, implicit $sp";

fn read(body: &str) -> Function {
    let lines: String = body.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let text = format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n{lines}...\n");
    let module = Reader::new(&Arm).triple("thumbv8.1m.main-none-eabi").cpu("cortex-m55").read(&text);
    module.unwrap_or_else(|error| panic!("{error}\n{text}")).functions.remove(0)
}

fn run_with_remarks(function: &mut Function) -> Report {
    let mut settings = Settings::default();
    settings.remarks = true;
    let mut context = Context::new(&settings);
    verify::structure(function).unwrap();
    MVE_VPT_OPTS.run_in(function, &mut context).unwrap();
    context.finish()
}

fn do_loop(body: &str, step: u8) -> String {
    format!(
        "bb.0:
         successors: %bb.1
         liveins: $r0, $q0
         %0:rgpr = COPY $r0
         %1:mqpr = COPY $q0
         %2:gprlr = t2DoLoopStart %0
         bb.1:
         successors: %bb.1, %bb.2
         %3:gprlr = PHI %2, %bb.0, %4, %bb.1
         {body}
         %4:gprlr = t2LoopDec %3, {step}
         t2LoopEnd %4, %bb.1, implicit-def dead $cpsr
         t2B %bb.2, 14, $noreg
         bb.2:
         tBX_RET 14, $noreg"
    )
}

#[rstest]
#[case::kept("", LR_HINT)]
#[case::reverted(CALL, Hint::default())]
fn only_the_count_of_a_do_loop_is_hinted(#[case] body: &str, #[case] hint: Hint) {
    let mut function = read(&do_loop(body, 1));
    MVE_VPT_OPTS.run(&mut function).unwrap();
    let hints: Vec<Hint> = function.vregs().map(|reg| function.hint(reg)).collect();
    assert_eq!(hints[0], hint);
    assert!(hints[1..].iter().all(|&other| other == Hint::default()));
}

#[rstest]
#[case::call(CALL, 1, &["reverted to plain code: LR is needed by `tBL", "&memcpy"])]
#[case::reader("t2STRi12 %3, %0, 0, 14, $noreg", 1, &["left alone", "also read by `t2STRi12"])]
#[case::step("", 2, &["reverted", "its step is 2"])]
#[case::no_vctp("%5:mqpr = MVE_VORR %1, %1, 0, $noreg, $noreg, %1", 1, &["it has no VCTP"])]
#[case::fixed_vctp("%5:vccr = MVE_VCTP8 %0, 0, $noreg, $noreg", 1, &["does not read a PHI"])]
fn a_declined_loop_says_why(#[case] body: &str, #[case] step: u8, #[case] phrases: &[&str]) {
    let report = run_with_remarks(&mut read(&do_loop(body, step)));
    let missed: Vec<_> = report.remarks.iter().filter(|remark| remark.missed).collect();
    assert_eq!(missed.len(), 1, "{missed:?}");
    assert!(phrases.iter().all(|phrase| missed[0].message.contains(phrase)), "{missed:?}");
}

#[test]
fn a_ring_of_copies_is_left_alone() {
    let ring = do_loop("%5:gprlr = COPY %6\n%6:gprlr = COPY %5", 1).replace("t2LoopDec %3", "t2LoopDec %5");
    let mut function = read(&ring);
    let report = run_with_remarks(&mut function);
    assert!(report.remarks[0].message.contains("its counter is not a PHI"));
    assert_eq!(function.to_string(), read(&ring).to_string());
}

/// A block of predicate code. `picks` choose each instruction, its predicates and its constants.
fn predicate_code(picks: &[(u8, usize, usize)], with_debug: bool) -> String {
    let mut lines = vec!["%2:vccr = COPY $r0".to_owned()];
    let mut predicates = vec![2];
    for (&(kind, first, second), number) in picks.iter().zip((4..).step_by(2)) {
        let recent = |back: usize| predicates[predicates.len().saturating_sub(back + 1)];
        let (source, mask, scratch) = (recent(first), recent(second), number - 1);
        let compare = format!("MVE_VCMPs32 {}, {}", ["%0, %1", "%1, %0"][first % 2], 10 + second);
        let (prefix, defined) = match kind {
            0 => (String::new(), format!("{compare}, 0, $noreg, $noreg")),
            1 => (String::new(), format!("MVE_VPNOT %{source}, 0, $noreg, $noreg")),
            2 => (String::new(), format!("MVE_VPNOT %{source}, 1, %{mask}, $noreg")),
            3 => {
                let mov = format!("%{scratch}:rgpr = t2MOVi16 {}, 14, $noreg\n", [0x00ff, 0xff00][first % 2]);
                (mov, format!("COPY %{scratch}"))
            }
            _ => {
                lines.push(format!("%{number}:mqpr = MVE_VORR %0, %0, 1, %{source}, $noreg, %1"));
                continue;
            }
        };
        lines.push(format!("{prefix}%{number}:vccr = {defined}"));
        if with_debug {
            lines.push(format!("DBG_VALUE %{mask}, $noreg"));
        }
        predicates.push(number);
    }
    let body = lines.join("\n");
    format!(
        "bb.0:\nliveins: $q0, $q1, $r0\n%0:mqpr = COPY $q0\n%1:mqpr = COPY $q1\n{body}\ntBX_RET 14, $noreg"
    )
}

/// Marks the last read of each virtual register in a function of one block.
fn add_kills(function: &mut Function) {
    for reg in function.vregs() {
        if let Some(last) = function.uses(reg).max_by_key(|read| read.inst) {
            function.set_reg_flags(last.inst, last.index, mi_core::ir::RegFlags::KILL, true);
        }
    }
}

/// The mask that each VORR runs under, when the lanes of `%0` are less than, equal to and above `%1`'s.
fn masks_used(function: &Function) -> Vec<u16> {
    let (less, equal, above) = (0xf00f, 0x00f0, 0x0f00);
    let mut values: HashMap<Reg, u16> = HashMap::new();
    let mut used = Vec::new();
    for inst in function.all_insts().filter(|&inst| !function.is_debug(inst)) {
        let reg = |index: usize| function.reg_operand(inst, index).unwrap().reg;
        let imm = |index: usize| function.operands(inst)[index].as_imm().unwrap();
        let computed = match function.opcode(inst) {
            op::COPY if reg(1).is_physical() => 0x3c5a,
            op::COPY => values[&reg(1)],
            op::t2MOVi16 => imm(1) as u16,
            op::MVE_VPNOT => !values[&reg(1)] & if imm(2) == 0 { !0 } else { values[&reg(3)] },
            op::MVE_VCMPs32 => {
                let (less, above) = if reg(1) < reg(2) { (less, above) } else { (above, less) };
                [above | equal, less, above, less | equal][imm(3) as usize - 10]
            }
            op::MVE_VORR => {
                used.push(values[&reg(4)]);
                continue;
            }
            _ => continue,
        };
        values.insert(reg(0), computed);
    }
    used
}

fn code_of(function: &Function) -> Vec<String> {
    let code = function.all_insts().filter(|&inst| !function.is_debug(inst));
    code.map(|inst| function.display_inst(inst).to_string()).collect()
}

fn picks() -> impl Strategy<Value = Vec<(u8, usize, usize)>> {
    prop::collection::vec((0..8u8, 0..3usize, 0..4usize), 0..24)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(55),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_instruction_keeps_its_mask_over_two_runs(picks in picks()) {
        let mut function = read(&predicate_code(&picks, false));
        add_kills(&mut function);
        let masks = masks_used(&function);
        for _ in 0..2 {
            MVE_VPT_OPTS.run(&mut function).unwrap();
            prop_assert_eq!(verify::function(&function), Ok(()), "{}", function.display_body());
            prop_assert_eq!(&masks_used(&function), &masks);
        }
    }

    #[test]
    fn debug_values_change_no_code(picks in picks()) {
        let [plain, debugged] = [false, true].map(|with_debug| {
            let mut function = read(&predicate_code(&picks, with_debug));
            add_kills(&mut function);
            MVE_VPT_OPTS.run(&mut function).unwrap();
            code_of(&function)
        });
        prop_assert_eq!(plain, debugged);
    }
}
