//! The checker follows calls into the helpers that passes add.

use mi_check::Checker;
use mi_core::desc::Opcode;
use mi_core::pass::{Linkage, Pass, Section, Settings, Unit};
use mi_core::text::Reader;
use mi_tests::workspace_root;
use rstest::rstest;
use target_avr::{Avr, OUTLINE, SHARE_PROLOGUES, op};

pub fn unit(file: &str, cpu: &str) -> Unit {
    let text = std::fs::read_to_string(workspace_root().join("tests/mir").join(file)).unwrap();
    let mut linkage = Linkage::default();
    linkage.section = Section::Common;
    let module = Reader::new(&Avr).triple("avr").cpu(cpu).read(&text).unwrap();
    module.functions.into_iter().map(|function| (function, linkage)).collect()
}

/// A helper is damaged by taking out its last instruction with the opcode `needed`.
#[rstest]
#[case(OUTLINE, "avr-outline/forms.mir", "atmega328p", op::STDPtrQRr)]
#[case(OUTLINE, "avr-outline/forms.mir", "atmega328p", op::POPRd)]
#[case(SHARE_PROLOGUES, "avr-share-prologues/frames.mir", "atmega328p", op::POPRd)]
#[case(SHARE_PROLOGUES, "avr-share-prologues/frames.mir", "atmega328p", op::SUBRdRr)]
#[case(SHARE_PROLOGUES, "avr-share-prologues/frames.mir", "atmega328p", op::BCLRs)]
#[case(SHARE_PROLOGUES, "avr-share-prologues/frames.mir", "atmega2560", op::PUSHRr)]
#[case(SHARE_PROLOGUES, "avr-share-prologues/stack-pointers.mir", "atxmega32a4", op::PUSHRr)]
fn right_helpers_pass_and_damaged_ones_do_not(
    #[case] pass: Pass,
    #[case] file: &str,
    #[case] cpu: &str,
    #[case] needed: Opcode,
) {
    let (before, mut after, mut checker) = (unit(file, cpu), unit(file, cpu), Checker::without_solver());
    pass.run_on_unit(&mut after, &Settings::default()).unwrap();
    assert_eq!(checker.check_unit_pass(&pass, &before, &after), Ok(Vec::new()));

    let mut helpers = (after.originals()..after.members().len()).rev();
    let (index, inst) = helpers
        .find_map(|index| {
            let helper = &after.members()[index].function;
            Some((index, helper.all_insts().filter(|&inst| helper.opcode(inst) == needed).last()?))
        })
        .unwrap();
    after.function_mut(index).remove_inst(inst);
    assert!(checker.check_unit_pass(&pass, &before, &after).is_err());
}
