//! The checker on `avr-allocate`: it accepts the result, and refutes a broken promise or a wrong argument.

use mi_check::Checker;
use mi_core::ir::{Cursor, Function, Inst, RegOperand};
use mi_core::pass::Settings;
use rstest::rstest;
use target_avr::{ALLOCATE, op, reg};

use crate::helpers::unit;

fn first(function: &Function, opcode: mi_core::desc::Opcode) -> Inst {
    function.all_insts().find(|&inst| function.opcode(inst) == opcode).unwrap()
}

fn overwrite_promised(function: &mut Function) {
    let ret = first(function, op::RET);
    Cursor::before(function, ret).build(op::LDIRdK).def(reg::R22).imm(0).finish();
}

fn withdraw_promise(function: &mut Function) {
    let ret = first(function, op::RET);
    let (index, _) = function.reg_operands(ret).find(|(_, own)| own.reg == reg::R22).unwrap();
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
