//! Scalar floating point in single and double precision. LLVM ends each name with `S` or `D`.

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
    let conversion = match step.opcode() {
        FMSTAT => {
            let status = step.machine.read(RegOperand::read(reg::FPSCR_NZCV));
            for flag in [Flag::V, Flag::C, Flag::Z, Flag::N] {
                step.set_flag(flag, status.bit(FIRST_FLAG + flag as u32));
            }
            return Some(());
        }
        VCVTDS => (Float::Convert, 64),
        VCVTSD => (Float::Convert, 32),
        VSITOS => (Float::FromSigned, 32),
        VSITOD => (Float::FromSigned, 64),
        VUITOS => (Float::FromUnsigned, 32),
        VUITOD => (Float::FromUnsigned, 64),
        VTOSIZS | VTOSIZD => (Float::ToSigned, 32),
        VTOUIZS | VTOUIZD => (Float::ToUnsigned, 32),
        _ => return by_name(step),
    };
    let inputs = step.values::<1>()?;
    let value = step.machine.float(conversion.0, &inputs, conversion.1);
    step.write([value])
}

fn by_name<'b>(step: &mut Step<'_, 'b>) -> Option<()> {
    let name = step.function.tables().opcode_name(step.opcode());
    let (operation, width) =
        name.strip_suffix('S').map(|rest| (rest, 32)).or(name.strip_suffix('D').map(|rest| (rest, 64)))?;
    if !operation.starts_with(['V', 'F']) {
        return None;
    }
    let inputs: Vec<Expr> = step.inputs.iter().map(|&input| step.read(input)).collect::<Option<_>>()?;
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
    step.write([value])
}

fn compare<'b>(step: &mut Step<'_, 'b>, a: Expr<'b>, b: Expr<'b>) -> Option<()> {
    let (flags, status) = (float::compare(a, b).arm_flags(), RegOperand::def(reg::FPSCR_NZCV));
    let width = step.machine.read(RegOperand::read(status.reg)).width();
    step.machine.write(status, flags.zero_extend(width).shl(FIRST_FLAG));
    Some(()).filter(|()| !step.is_conditional())
}
