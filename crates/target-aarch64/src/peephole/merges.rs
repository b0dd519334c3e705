//! An `ORR` of a constant into bits that are known to be zero becomes `MOVK`, which needs no register for it.

use mi_core::ir::{Cursor, Inst, RegOperand};

use super::rewriter::{Outcome, Required, Rewrite, Rewriter, reread};
use super::values::{Constant, definition, is_whole};
use crate::immediate::Width;
use crate::semantics::known_bits;
use crate::views::Binary;
use crate::{class, op};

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
    (is_whole(result) && count > 0 && u128::from(overwritten) & !known_bits(function, source).zeros() == 0)
        .matches()?;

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
    code.function.supersede(inst, last);
    constant.remove(code.function);
    Ok(Rewrite {
        counted_as: "constants merged with MOVK",
        remark: "the constant fills bits that are zero: used MOVK",
    })
}
