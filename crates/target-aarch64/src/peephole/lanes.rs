//! Moves into vector lanes. Every write of a 64-bit vector clears the upper half for free.

use mi_core::desc::{Opcode, SubReg};
use mi_core::ir::{Cursor, Function, Inst, RegFlags, RegOperand};

use super::rewriter::{Declined, Outcome, Required, Rewrite, Rewriter};
use super::values::{
    copies, definition, is_machine_result, is_undefined, is_whole, is_within, made_by, register_definition,
    size,
};
use crate::views::{InsertGeneral, InsertLane, InsertPart, MoveImmediate, Unary};
use crate::{class, op, sub};

/// A lane of `bits` that comes from a vector by way of general registers moves directly, with `opcode`.
pub(super) fn insert_from_vector(code: &mut Rewriter<'_>, inst: Inst, opcode: Opcode, bits: u32) -> Outcome {
    let function = &*code.function;
    let InsertGeneral { result, vector, lane, source } = InsertGeneral::of(function, inst).matches()?;
    let origin = std::iter::once(source)
        .chain(copies(function, source).map(|(_, source)| source))
        .take_while(|&read| holds_low_bits(function, read, bits))
        .find(|read| function.class(read.reg) == Some(class::FPR128))
        .filter(|_| is_whole(result))
        .matches()?;
    let mut cursor = Cursor::before(code.function, inst);
    let source = origin.part(SubReg::NONE);
    let insert =
        cursor.build(opcode).def(result.reg).operand(vector).imm(lane).operand(source).imm(0).finish();
    code.function.supersede(inst, insert);
    code.kills.drop_stale(origin.reg);
    Ok(Rewrite {
        counted_as: "lane inserts kept in vectors",
        remark: "the value comes from a vector: moved lane to lane",
    })
}

/// Whether `read` includes the lowest `bits` of its virtual register.
fn holds_low_bits(function: &Function, read: RegOperand, bits: u32) -> bool {
    let is_low =
        matches!(read.sub, SubReg::NONE | sub::sub_32 | sub::bsub | sub::hsub | sub::ssub | sub::dsub);
    is_low && size(function, read).is_some_and(|size| size >= bits)
}

/// An instruction whose result is `input` with the upper 64 bits cleared.
struct Clearing {
    result: RegOperand,
    input: RegOperand,
    /// The 64-bit value that `input` is, or holds in its lower half.
    low: RegOperand,
}

impl Clearing {
    /// Recognises `fmov d, d`, and an insert of zero into the upper lane.
    fn of(code: &Rewriter<'_>, inst: Inst) -> Result<Self, Declined> {
        let function = &*code.function;
        let clearing = if function.opcode(inst) == op::FMOVDr {
            let Unary { result, source } = Unary::of(function, inst).matches()?;
            Self { result, input: source, low: source }
        } else {
            let InsertLane { result, vector, lane, source, source_lane } =
                InsertLane::of(function, inst).matches()?;
            let (target, zero) = lower_half(function, vector).zip(lower_half(function, source)).matches()?;
            is_zero(function, zero.part).matches()?;
            ((lane, source_lane) == (1, 0))
                .or_miss("insert kept: it does not put zero into the upper lane")?;
            is_undefined(function, target.base).or_miss("insert kept: the upper half has a value")?;
            Self { result, input: vector, low: target.part }
        };
        (clearing.input.reg != clearing.result.reg && code.can_forward(clearing.result, clearing.input))
            .matches()?;
        Ok(clearing)
    }

    fn remove(self, code: &mut Rewriter<'_>, inst: Inst) -> Outcome {
        code.forward(inst, self.result.reg, self.input.reg);
        if code.function.opcode(inst) == op::FMOVDr {
            code.kills.drop_all(self.input.reg);
        }
        Ok(Rewrite {
            counted_as: "clearings of upper halves removed",
            remark: "removed: the upper half is clear already",
        })
    }
}

/// The instruction that makes `vector` by filling its lower half.
fn lower_half(function: &Function, vector: RegOperand) -> Option<InsertPart> {
    let (_, insert) = made_by(function, vector, op::INSERT_SUBREG, InsertPart::of)?;
    (insert.index == sub::dsub && size(function, insert.part) == Some(64)).then_some(insert)
}

/// Whether `read` is a vector of zeros, or a copy of one.
fn is_zero(function: &Function, read: RegOperand) -> bool {
    let origin = copies(function, read).next().map_or(read, |(_, source)| source);
    register_definition(function, origin).is_some_and(|inst| {
        matches!(function.opcode(inst), op::MOVID | op::MOVIv2d_ns)
            && MoveImmediate::of(function, inst).is_some_and(|constant| constant.value == 0)
    })
}

/// The clearing goes when a machine instruction made the lower half.
pub(super) fn drop_clearing(code: &mut Rewriter<'_>, inst: Inst) -> Outcome {
    let (function, clearing) = (&*code.function, Clearing::of(code, inst)?);
    // Like LLVM, this goes by the first result, and so leaves loads that also update their address.
    let first_result = definition(function, clearing.low).and_then(|def| function.reg_operand(def, 0));
    let is_double = first_result.is_some_and(|result| function.class(result.reg) == Some(class::FPR64));
    (is_double && is_machine_result(function, clearing.low))
        .or_miss("kept: the upper half may not be clear")?;
    clearing.remove(code, inst)
}

/// The clearing also goes when the lower half is copied from a general register. The copy becomes the
/// `FMOV` that it would be anyway, so that no later pass can fold it away.
pub(super) fn drop_clearing_after_transfer(code: &mut Rewriter<'_>, inst: Inst) -> Outcome {
    let (function, clearing) = (&*code.function, Clearing::of(code, inst)?);
    // An earlier clearing of the same value has made the `FMOV` already.
    if made_by(function, clearing.low, op::FMOVXDr, Unary::of).is_none() {
        let (copy, Unary { result, source }) =
            made_by(function, clearing.low, op::COPY, Unary::of).matches()?;
        let is_general = is_within(function, source.reg, class::GPR64all) || source.reg.is_physical();
        (is_general && !source.sub.is_some() && is_within(function, result.reg, class::FPR64)).matches()?;
        code.function.constrain_class(source.reg, class::GPR64).matches()?;
        let mut cursor = Cursor::before(code.function, copy);
        let fmov = cursor.build(op::FMOVXDr).operand(result.without(RegFlags::DEAD)).operand(source).finish();
        code.function.supersede(copy, fmov);
    }
    clearing.remove(code, inst)
}
