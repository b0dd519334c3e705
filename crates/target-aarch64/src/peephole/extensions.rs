//! Moves between 32 and 64 bits. Every write of a 32-bit register clears the upper half for free.

use mi_core::desc::{Reg, SubReg};
use mi_core::ir::{Cursor, Function, Inst, RegOperand};
use smallvec::SmallVec;

use super::rewriter::{Outcome, Required, Rewrite, Rewriter, reread};
use super::values::{copies, is_machine_result, is_undefined, is_whole, is_within, made_by};
use crate::views::{Binary, Bitfield, InsertPart, Shifted, Unary, Widen};
use crate::{class, op, reg, sub};

/// `mov w, w` goes when the upper half is clear already.
pub(super) fn drop_zero_extension(code: &mut Rewriter<'_>, inst: Inst) -> Outcome {
    let Shifted { result, left, right: source, shift } = Shifted::of(code.function, inst).matches()?;
    (left.reg == reg::WZR && shift == 0 && source.reg != result.reg && code.can_forward(result, source))
        .matches()?;
    if !is_machine_result(code.function, source) {
        let (copy, float) = copy_from_float(code.function, source)
            .or_miss("zero extension kept: the upper half may not be clear")?;
        pin_as_fmov(code, copy, source.reg, float);
    }
    code.forward(inst, result.reg, source.reg);
    code.kills.drop_all(source.reg);
    Ok(Rewrite { counted_as: "zero extensions removed", remark: "removed: the upper half is clear already" })
}

/// The copy that makes `read` from the low 32 bits of a floating-point or vector register, and its source.
fn copy_from_float(function: &Function, read: RegOperand) -> Option<(Inst, RegOperand)> {
    let (copy, Unary { source, .. }) = made_by(function, read, op::COPY, Unary::of)?;
    let is_float = matches!(
        (function.class(source.reg)?, source.sub),
        (class::FPR32, SubReg::NONE) | (class::FPR64 | class::FPR128 | class::ZPR, sub::ssub)
    );
    is_float.then_some((copy, source))
}

/// Makes a copy the `FMOV` that it would become anyway, so that no later pass can fold it away.
fn pin_as_fmov(code: &mut Rewriter<'_>, copy: Inst, result: Reg, float: RegOperand) {
    let mut cursor = Cursor::before(code.function, copy);
    let mut single = reread(float);
    if float.sub.is_some() {
        single = RegOperand::read(cursor.function.create_vreg(class::FPR32));
        cursor.copy(RegOperand::def(single.reg), float);
    }
    let fmov = cursor.build(op::FMOVSWr).def(result).operand(single).finish();
    code.function.supersede(copy, fmov);
}

/// A 32-bit result that is put into an undefined 64-bit register is known to be zero-extended.
pub(super) fn widen_for_free(code: &mut Rewriter<'_>, inst: Inst) -> Outcome {
    let function = &*code.function;
    let InsertPart { result, base, part, index } = InsertPart::of(function, inst).matches()?;
    (index == sub::sub_32 && is_whole(result) && is_within(function, result.reg, class::GPR64all))
        .matches()?;
    // LLVM also takes the low half of a 64-bit result. No reader can tell, since the rest was undefined.
    is_machine_result(function, part.part(SubReg::NONE)).matches()?;
    is_undefined(function, base).or_miss("insert kept: the upper half has a value")?;
    let mut cursor = Cursor::before(code.function, inst);
    let widened =
        cursor.build(op::SUBREG_TO_REG).def(result.reg).imm(0).operand(part).operand(index).finish();
    code.function.supersede(inst, widened);
    Ok(Rewrite {
        counted_as: "inserts made zero extensions",
        remark: "the upper half is clear: made SUBREG_TO_REG",
    })
}

/// A 64-bit bitfield move that reads and writes the low half only is a 32-bit shift.
pub(super) fn narrow_shift(code: &mut Rewriter<'_>, inst: Inst) -> Outcome {
    let Bitfield { result, source, rotation, top } = Bitfield::of(code.function, inst).matches()?;
    let is_right_shift = top == 31 && (0..32).contains(&rotation);
    let is_left_shift = (0..31).contains(&top) && rotation == top + 33;
    ((is_right_shift || is_left_shift) && is_whole(result) && is_whole(source)).matches()?;
    let [shifted, low] = [(); 2].map(|()| code.function.create_vreg(class::GPR32));
    let mut cursor = Cursor::before(code.function, inst);
    cursor.copy(RegOperand::def(low), reread(source).part(sub::sub_32));
    cursor.build(op::UBFMWri).def(shifted).read(low).imm(rotation % 32).imm(top).finish();
    let widened =
        cursor.build(op::SUBREG_TO_REG).def(result.reg).imm(0).read(shifted).operand(sub::sub_32).finish();
    code.function.supersede(inst, widened);
    Ok(Rewrite { counted_as: "shifts narrowed", remark: "made a 32-bit shift" })
}

/// A copy of the low half of an extended value reads the value itself, and the extension goes.
pub(super) fn copy_past_extension(code: &mut Rewriter<'_>, inst: Inst) -> Outcome {
    let function = &*code.function;
    let Unary { source, .. } = Unary::of(function, inst).matches()?;
    (source.sub == sub::sub_32).matches()?;
    let class = function.class(source.reg).matches()?;

    // Each register on the way has to die with the instruction that makes it.
    let (mut dead, mut reads) =
        (SmallVec::<[Inst; 4]>::new(), SmallVec::<[Reg; 4]>::from_slice(&[source.reg]));
    let mut extended = source.part(SubReg::NONE);
    for (copy, source) in copies(function, source).take_while(|&(_, source)| is_whole(source)) {
        dead.push(copy);
        reads.push(source.reg);
        extended = source;
    }
    let original = if let Some((extension, original)) = sign_extension(function, extended) {
        dead.push(extension);
        original
    } else {
        let (widening, widen) = made_by(function, extended, op::SUBREG_TO_REG, Widen::of).matches()?;
        let (moved, Binary { left, right, .. }) =
            made_by(function, widen.part, op::ORRWrr, Binary::of).matches()?;
        let (_, low_half) = made_by(function, right, op::COPY, Unary::of).matches()?;
        (widen.index == sub::sub_32 && left.reg == reg::WZR && low_half.source.sub == sub::sub_32)
            .matches()?;
        dead.extend([widening, moved]);
        reads.extend([widen.part.reg, right.reg]);
        low_half.source.part(SubReg::NONE)
    };
    (original.reg.is_virtual() && !original.is_undef() && !reads.contains(&original.reg)).matches()?;
    reads
        .iter()
        .all(|&reg| function.single_use(reg).is_some())
        .or_miss("extension kept: it has other uses")?;

    code.function.constrain_class(original.reg, class);
    code.function.set_reg(inst, 1, original.reg);
    code.kills.drop_stale(original.reg);
    for inst in dead {
        code.function.remove_inst(inst);
    }
    Ok(Rewrite {
        counted_as: "extensions skipped",
        remark: "only the low half is read: removed the extension",
    })
}

/// The `sxtw` that makes `read`, and its input.
fn sign_extension(function: &Function, read: RegOperand) -> Option<(Inst, RegOperand)> {
    let (inst, Bitfield { source, rotation, top, .. }) = made_by(function, read, op::SBFMXri, Bitfield::of)?;
    ((rotation, top) == (0, 31) && is_whole(source)).then_some((inst, source))
}
