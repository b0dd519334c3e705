//! An operation with a constant that costs two moves or more becomes two operations with immediates.

use mi_core::desc::{Opcode, Reg, RegClass};
use mi_core::ir::{Cursor, Function, Inst, RegOperand};
use smallvec::{SmallVec, smallvec};

use super::flags;
use super::rewriter::{Outcome, Required, Rewrite, Rewriter, reread};
use super::values::Constant;
use crate::immediate::{ArithmeticSplit, Width, disjoint_masks, intersecting_masks};
use crate::op;
use crate::views::Binary;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    And,
    Eor,
    Orr,
    Add,
    Sub,
}

impl Operation {
    fn is_arithmetic(self) -> bool {
        matches!(self, Self::Add | Self::Sub)
    }

    /// The opcode that takes an immediate.
    fn opcode(self, width: Width, sets_flags: bool) -> Opcode {
        width.pick(match (self, sets_flags) {
            (Self::And, false) => [op::ANDWri, op::ANDXri],
            (Self::And, true) => [op::ANDSWri, op::ANDSXri],
            (Self::Eor, _) => [op::EORWri, op::EORXri],
            (Self::Orr, _) => [op::ORRWri, op::ORRXri],
            (Self::Add, false) => [op::ADDWri, op::ADDXri],
            (Self::Add, true) => [op::ADDSWri, op::ADDSXri],
            (Self::Sub, false) => [op::SUBWri, op::SUBXri],
            (Self::Sub, true) => [op::SUBSWri, op::SUBSXri],
        })
    }

    /// The operation and its two sets of immediate operands that have the effect of this one with `value`.
    fn in_two_steps(self, value: u64, width: Width) -> Option<(Self, [SmallVec<[i64; 2]>; 2])> {
        if self.is_arithmetic() {
            let ArithmeticSplit { negated, high, low } = ArithmeticSplit::new(value, width)?;
            let operation = if (self == Self::Add) != negated { Self::Add } else { Self::Sub };
            return Some((operation, [smallvec![high, 12], smallvec![low, 0]]));
        }
        let masks = if self == Self::And { intersecting_masks } else { disjoint_masks };
        let masks = masks(value, width).filter(|_| !width.is_one_move(value))?;
        Some((self, masks.map(|mask| smallvec![mask.0])))
    }
}

pub(super) fn split(code: &mut Rewriter<'_>, inst: Inst, operation: Operation, width: Width) -> Outcome {
    split_in_two(code, inst, operation, width, false)
}

/// Only the second step sets the flags.
pub(super) fn split_setting_flags(
    code: &mut Rewriter<'_>,
    inst: Inst,
    operation: Operation,
    width: Width,
) -> Outcome {
    split_in_two(code, inst, operation, width, true)
}

fn split_in_two(
    code: &mut Rewriter<'_>,
    inst: Inst,
    operation: Operation,
    width: Width,
    sets_flags: bool,
) -> Outcome {
    let function = &*code.function;
    let Binary { result, left: source, right } = Binary::of(function, inst).matches()?;
    let constant = Constant::read_by(function, right, width).matches()?;
    let (step, [first_operands, second_operands]) =
        operation.in_two_steps(constant.value, width).matches()?;
    let (first, second) = (step.opcode(width, false), step.opcode(width, sets_flags));

    constant.is_read_once(function).or_miss("not split: the constant has other uses")?;
    can_leave_its_loop(code, inst).or_miss("not split: the constant can be built outside the loop")?;
    if sets_flags && operation.is_arithmetic() {
        // Two steps give the same N and Z as one, but not the same C and V.
        flags::only_sign_and_zero_are_read(code, inst)
            .or_miss("not split: the carry or overflow flag may be read")?;
        // LLVM asks for this too, though nothing goes wrong without it.
        let block = function.unique_def(source.reg).map(|def| function.block_of(def));
        (block == Some(function.block_of(inst)))
            .or_miss("not split: the other input comes from another block")?;
    }
    // Register number 31 means the stack pointer in some of the immediate forms, and zero in the others.
    let ([middle_class, source_class], [result_class, input_class]) =
        classes(function, first).zip(classes(function, second)).matches()?;
    let source_class = class_for(function, source, source_class);
    let (source_class, result_class) = source_class
        .zip(class_for(function, result, result_class).filter(|_| !result.sub.is_some()))
        .or_miss("not split: the immediate forms cannot name this register")?;

    let function = &mut *code.function;
    function.constrain_class(source.reg, source_class);
    let middle = function.create_vreg(middle_class);
    function.constrain_class(middle, input_class);
    // A new register, as in LLVM: the order of their numbers steers the allocator.
    let target = if result.reg.is_virtual() { function.create_vreg(result_class) } else { result.reg };
    let mut cursor = Cursor::before(function, inst);
    cursor.build(first).def(middle).operand(reread(source)).operands(first_operands).finish();
    let last = cursor.build(second).def(target).read(middle).operands(second_operands).finish();
    code.function.supersede(inst, last);
    if target != result.reg {
        code.function.replace_reg(result.reg, target);
        code.kills.rename(result.reg, target);
    }
    constant.remove(code.function);
    Ok(Rewrite { counted_as: "constants split", remark: "split the constant into two immediates" })
}

/// The classes of the result and of the register input of `opcode`.
fn classes(function: &Function, opcode: Opcode) -> Option<[RegClass; 2]> {
    let mut operands = function.tables().desc(opcode).operands();
    Some([operands.next()?.class()?, operands.next()?.class()?])
}

/// The class that the register of `operand` must have for the operand to be in `class`.
fn class_for(function: &Function, operand: RegOperand, class: RegClass) -> Option<RegClass> {
    let tables = function.tables();
    match function.class(operand.reg) {
        None => tables.class_contains(class, operand.reg).then_some(class),
        Some(current) if operand.sub.is_some() => tables.subclass_with_part_in(current, operand.sub, class),
        Some(current) => tables.common_subclass(current, class),
    }
}

/// Whether `inst` is in no loop, or could be hoisted out of its innermost one. Otherwise a split would put
/// two instructions into the loop, where a hoisted constant leaves one.
fn can_leave_its_loop(code: &Rewriter<'_>, inst: Inst) -> bool {
    let (function, loops) = (&*code.function, code.loops());
    let Some(innermost) = loops.of(function.block_of(inst)) else { return true };
    let is_live_in =
        |reg: Reg| function.block(loops.header(innermost)).live_ins.iter().any(|live| live.reg == reg);
    function.reg_operands(inst).all(|(_, operand)| match (operand.reg.is_virtual(), operand.is_def()) {
        (true, true) => true,
        (true, false) => {
            operand.is_undef()
                || function
                    .defs(operand.reg)
                    .all(|def| !loops.contains(innermost, function.block_of(def.inst)))
        }
        (false, true) => operand.is_dead() && !is_live_in(operand.reg),
        (false, false) => function.tables().is_constant(operand.reg),
    })
}
