//! An `ORR` of a constant into bits that are known to be zero becomes `MOVK`, which needs no register for it.

use mi_core::ir::{Cursor, Function, Inst, RegOperand};

use super::rewriter::{Outcome, Required, Rewrite, Rewriter, reread};
use super::values::{Constant, definition, is_machine_result, is_whole};
use crate::immediate::{LogicalImmediate, Width, ones};
use crate::views::{Binary, Bitfield, Masked, Widen};
use crate::{class, op, sub};

pub(super) fn merge_constant(code: &mut Rewriter<'_>, inst: Inst, width: Width) -> Outcome {
    let function = &*code.function;
    let Binary { result, left, right } = Binary::of(function, inst).matches()?;
    let (constant, source) = [(right, left), (left, right)]
        .into_iter()
        .find_map(|(constant, source)| Some((Constant::read_by(function, constant, width)?, source)))
        .matches()?;
    let halfwords = width.halfwords(constant.value);
    let (count, overwritten) =
        (halfwords.clone().count(), halfwords.clone().map(|(at, _)| 0xffff << at).sum::<u64>());
    (is_whole(result) && count > 0 && possible_ones(function, source) & overwritten == 0).matches()?;

    constant.is_read_once(function).or_miss("no MOVK: the constant has other uses")?;
    let runs_as_often =
        |other: Inst| code.loops().of(function.block_of(other)) == code.loops().of(function.block_of(inst));
    // `MOVK` overwrites its input, which would otherwise have to be copied first.
    (function.single_use(source.reg).is_some() && definition(function, source).is_some_and(runs_as_often))
        .or_miss("no MOVK: the other input is needed again")?;
    (count == 1 || runs_as_often(constant.load()) && !width.is_one_move(constant.value))
        .or_miss("no MOVK: it would take more instructions")?;

    let (movk, class) = width.pick([(op::MOVKWi, class::GPR32), (op::MOVKXi, class::GPR64)]);
    let mut cursor = Cursor::before(code.function, inst);
    let (mut input, mut last) = (reread(source), inst);
    for (number, (at, half)) in (1..).zip(halfwords) {
        let output = if number == count { result.reg } else { cursor.function.create_vreg(class) };
        last = cursor.build(movk).def(output).operand(input).imm(half.into()).imm(at.into()).finish();
        input = RegOperand::read(output);
    }
    code.supersede(inst, last);
    constant.remove(code.function);
    Ok(Rewrite {
        counted_as: "constants merged with MOVK",
        remark: "the constant fills bits that are zero: used MOVK",
    })
}

/// The bits of `read` that may be set, judged by the instruction that makes it.
fn possible_ones(function: &Function, read: RegOperand) -> u64 {
    let widened = definition(function, read).filter(|&inst| function.opcode(inst) == op::SUBREG_TO_REG);
    match widened.and_then(|inst| Widen::of(function, inst)) {
        Some(Widen { rest: 0, part, index: sub::sub_32, .. }) if is_machine_result(function, part) => {
            result_bits(function, part).unwrap_or(u64::MAX) & Width::W.mask()
        }
        _ => result_bits(function, read).unwrap_or(u64::MAX),
    }
}

fn result_bits(function: &Function, read: RegOperand) -> Option<u64> {
    let inst = definition(function, read)?;
    let mask = |width: Width| LogicalImmediate(Masked::of(function, inst)?.mask).value(width);
    let field = |width: Width| {
        let Bitfield { rotation, top, .. } = Bitfield::of(function, inst)?;
        let in_range = |field: i64| u32::try_from(field).ok().filter(|&field| field < width.bits());
        let (rotation, top) = (in_range(rotation)?, in_range(top)?);
        Some(if rotation <= top {
            ones(top + 1 - rotation)
        } else {
            ones(top + 1) << (width.bits() - rotation)
        })
    };
    match function.opcode(inst) {
        op::LDRBBui | op::LDURBBi | op::LDRBBroW | op::LDRBBroX => Some(0xff),
        op::LDRHHui | op::LDURHHi | op::LDRHHroW | op::LDRHHroX => Some(0xffff),
        op::ANDWri => mask(Width::W),
        op::ANDXri => mask(Width::X),
        op::UBFMWri => field(Width::W),
        op::UBFMXri => field(Width::X),
        _ => None,
    }
}
