//! Scalar floating point in three precisions. LLVM ends each name with `H`, `S` or `D`.
//!
//! A half lies at the bottom of a single's register. An instruction that gives one clears the top.

use mi_core::ir::RegOperand;
use mi_core::semantics::float::{self, Float, negate};
use mi_core::semantics::{Expr, Value};

use super::step::{Flag, Step};
use crate::condition::Condition;
use crate::op::*;
use crate::reg;

/// Where FPSCR has the flags of a compare.
const FIRST_FLAG: u32 = 28;

pub(super) fn execute(step: &mut Step) -> Option<()> {
    let (operation, from, to) = match step.opcode() {
        FMSTAT => {
            let status = step.machine.read(RegOperand::read(reg::FPSCR_NZCV));
            for flag in [Flag::V, Flag::C, Flag::Z, Flag::N] {
                step.set_flag(flag, status.bit(FIRST_FLAG + flag as u32));
            }
            return Some(());
        }
        VCVTDS => (Float::Convert, 32, 64),
        VCVTSD => (Float::Convert, 64, 32),
        VCVTBHS => (Float::Convert, 16, 32),
        VSITOH => (Float::FromSigned, 32, 16),
        VSITOS => (Float::FromSigned, 32, 32),
        VSITOD => (Float::FromSigned, 32, 64),
        VUITOH => (Float::FromUnsigned, 32, 16),
        VUITOS => (Float::FromUnsigned, 32, 32),
        VUITOD => (Float::FromUnsigned, 32, 64),
        VTOSIZH => (Float::ToSigned, 16, 32),
        VTOSIZS => (Float::ToSigned, 32, 32),
        VTOSIZD => (Float::ToSigned, 64, 32),
        VTOUIZH => (Float::ToUnsigned, 16, 32),
        VTOUIZS => (Float::ToUnsigned, 32, 32),
        VTOUIZD => (Float::ToUnsigned, 64, 32),
        _ => return move_half(step).or_else(|| by_name(step)),
    };
    let [input] = step.values()?;
    let value = step.machine.float(operation, &[input.bits(0, from)], to);
    step.write([value.zero_extend(to.max(32))])
}

/// The instructions that take a half from either end of a register, or put it there.
fn move_half(step: &mut Step) -> Option<()> {
    let value = match step.opcode() {
        VMOVHR | VMOVRH => step.values::<1>()?[0].bits(0, 16).zero_extend(32),
        VMOVH => step.values::<1>()?[0].lshr(16),
        VINSH => step.values().map(|[old, new]| old.with_bits(16, new.bits(0, 16)))?,
        VCVTTHS => {
            let [pair] = step.values()?;
            step.machine.float(Float::Convert, &[pair.bits(16, 16)], 32)
        }
        opcode @ (VCVTBSH | VCVTTSH) => {
            let [old, single] = step.values()?;
            old.with_bits(
                if opcode == VCVTTSH { 16 } else { 0 },
                step.machine.float(Float::Convert, &[single], 16),
            )
        }
        _ => return None,
    };
    step.write([value])
}

fn by_name<'b>(step: &mut Step<'_, 'b>) -> Option<()> {
    let name = step.function.tables().opcode_name(step.opcode());
    let (operation, letter) = name.split_at(name.len() - 1);
    let width = 16 << "HSD".find(letter)?;
    if !operation.starts_with(['V', 'F']) {
        return None;
    }
    let inputs: Vec<Expr> =
        step.inputs.iter().map(|&input| Some(step.read(input)?.zero_extend(width))).collect::<Option<_>>()?;
    let mut apply = |operation: Float, inputs: &[Expr<'b>]| step.machine.float(operation, inputs, width);
    let value = match (operation, inputs.as_slice()) {
        ("VNEG", &[a]) => negate(a),
        ("VABS", &[a]) => float::absolute(a),
        ("VSQRT", _) => apply(Float::Sqrt, &inputs),
        ("VADD", _) => apply(Float::Add, &inputs),
        ("VSUB", _) => apply(Float::Sub, &inputs),
        ("VMUL", _) => apply(Float::Mul, &inputs),
        ("VDIV", _) => apply(Float::Div, &inputs),
        ("VNMUL", _) => negate(apply(Float::Mul, &inputs)),
        ("VMLA" | "VMLS", &[sum, a, b]) => {
            let product = apply(Float::Mul, &[a, b]);
            apply(if operation == "VMLA" { Float::Add } else { Float::Sub }, &[sum, product])
        }
        ("VFMA" | "VFMS", &[sum, a, b]) => {
            float::multiply_add(step.machine, [a, b, sum], operation == "VFMS")
        }
        ("VFNMA" | "VFNMS", &[sum, a, b]) => {
            float::multiply_add(step.machine, [a, b, negate(sum)], operation == "VFNMA")
        }
        ("FCONST", _) => step.machine.constant(width, float::expand_immediate(step.number(0, 0xff)?, width)),
        ("VSELEQ", &[a, b]) => step.holds(Condition::Eq).select(a, b),
        ("VSELGE", &[a, b]) => step.holds(Condition::Ge).select(a, b),
        ("VSELGT", &[a, b]) => step.holds(Condition::Gt).select(a, b),
        ("VSELVS", &[a, b]) => step.holds(Condition::Vs).select(a, b),
        ("VCMP" | "VCMPE", &[a, b]) => return compare(step, a, b),
        ("VCMPZ" | "VCMPEZ", &[a]) => return compare(step, a, a.like(0)),
        _ => return None,
    };
    step.write([value.zero_extend(width.max(32))])
}

fn compare<'b>(step: &mut Step<'_, 'b>, a: Expr<'b>, b: Expr<'b>) -> Option<()> {
    let (flags, status) = (float::compare(a, b).arm_flags(), RegOperand::def(reg::FPSCR_NZCV));
    let width = step.machine.read(RegOperand::read(status.reg)).width();
    step.machine.write(status, flags.zero_extend(width).shl(FIRST_FLAG));
    Some(()).filter(|()| !step.is_conditional())
}
