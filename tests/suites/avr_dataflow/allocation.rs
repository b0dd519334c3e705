//! The checker on `avr-allocate`: it accepts the result, and refutes a broken promise or a wrong argument.

use mi_check::Checker;
use mi_core::ir::{Cursor, Function, Inst, RegOperand};
use mi_core::pass::{Linkage, Settings, Unit};
use mi_core::text::Reader;
use mi_tests::{driver, run, workspace_root};
use rstest::rstest;
use target_avr::{ALLOCATE, Avr, op, reg};

use crate::helpers::unit;
use crate::virtual_code;

fn first(function: &Function, opcode: mi_core::desc::Opcode) -> Inst {
    function.all_insts().find(|&inst| function.opcode(inst) == opcode).unwrap()
}

fn overwrite_promised(function: &mut Function) {
    let ret = first(function, op::RET);
    Cursor::before(function, ret).build(op::LDIRdK).def(reg::R22).imm(0).finish();
}

fn withdraw_promise(function: &mut Function) {
    let ret = first(function, op::RET);
    let (index, _) = function.reg_operands(ret).find(|(_, operand)| operand.reg == reg::R22).unwrap();
    function.remove_operand(ret, index);
}

fn push_other_byte(function: &mut Function) {
    function.set_operand(first(function, op::PUSHRr), 0, RegOperand::read(reg::R24));
}

#[rstest]
#[case(1, overwrite_promised, 1)]
#[case(1, withdraw_promise, 0)]
#[case(2, push_other_byte, 2)]
fn a_wrong_allocation_is_refuted(
    #[case] broken: usize,
    #[case] edit: fn(&mut Function),
    #[case] blamed: usize,
) {
    let before = unit("avr-allocate/calls.mir", "atmega328p");
    let (mut after, mut checker) = (before.clone(), Checker::without_solver());
    ALLOCATE.run_on_unit(&mut after, &Settings::default()).unwrap();
    assert_eq!(checker.check_unit_pass(&ALLOCATE, &before, &after), Ok(Vec::new()));

    edit(after.function_mut(broken));
    assert_eq!(checker.check_unit_pass(&ALLOCATE, &before, &after).unwrap_err().0, blamed);
}

#[test]
fn the_checker_knows_a_product_from_a_wrong_one() {
    let before = unit("avr-allocate/multiply.mir", "atmega328p");
    let (mut after, mut checker) = (before.clone(), Checker::without_solver());
    ALLOCATE.run_on_unit(&mut after, &Settings::default()).unwrap();
    assert!(checker.check_unit_pass(&ALLOCATE, &before, &after).is_ok());

    let function = after.function_mut(2);
    function.set_opcode(first(function, op::ADCRdRr), op::ADDRdRr);
    assert!(checker.check_unit_pass(&ALLOCATE, &before, &after).is_err());
}

/// `MI_CASES` asks for more functions than the usual few.
#[rstest]
fn random_functions_keep_their_meaning(#[values(true, false)] is_in_ssa: bool) {
    let cases: u64 = std::env::var("MI_CASES").map_or(120, |cases| cases.parse().unwrap());
    let (mut spilling, mut undecided, settings) = (0, 0, Settings::default());
    for seed in 0..cases {
        let cpu = ["atmega328p", "atxmega128a1", "attiny26"][seed as usize % 3];
        let mir = virtual_code::function(seed, cpu != "attiny26");
        let mut module = Reader::new(&Avr)
            .triple("avr")
            .cpu(cpu)
            .read(&mir)
            .unwrap_or_else(|error| panic!("{error}\n{mir}"));
        if !is_in_ssa {
            for pass in [regalloc_prep::PHI_ELIMINATION, regalloc_prep::TWO_ADDRESS] {
                pass.run(&mut module.functions[0]).unwrap();
            }
        }
        let before: Unit =
            module.functions.into_iter().map(|function| (function, Linkage::default())).collect();
        let mut after = before.clone();
        ALLOCATE
            .run_on_unit(&mut after, &settings)
            .unwrap_or_else(|error| panic!("seed {seed}: {error:?}\n{mir}"));
        let function = &after.members()[0].function;
        let warnings = Checker::without_solver().check_unit_pass(&ALLOCATE, &before, &after);
        let warnings = warnings.unwrap_or_else(|(_, error)| {
            panic!("seed {seed} on {cpu}: {error}\n{mir}\n{}", function.display_body())
        });
        undecided += u64::from(!warnings.is_empty());
        spilling += u64::from(function.stack_objects().next().is_some());
    }
    assert!(
        4 * spilling > cases && 10 * undecided < cases,
        "of {cases}, {spilling} spill and {undecided} are undecided"
    );
}

#[test]
fn the_byte_graph_can_be_printed() {
    let file = workspace_root().join("tests/mir/avr-allocate/undefined.mir");
    let flags =
        "-mtriple=avr -mcpu=atmega328p -run-pass=avr-allocate -avr-print-bytes -avr-verify-bytes -o -";
    let printed = run(driver().args(flags.split(' ')).arg(file), "").err;
    let wanted = "# shifts_into_undefined, after simplify\nnode 0, bb.0, 1.0 times:\n  v1@r24 = entry\n  v2 = ADDRdRr v1, v1\n  \
        v3 = ADCRdRr 0, 0\n  RET v2@r24, v3@r25\n";
    assert!(printed.contains(wanted), "{printed}");
}
