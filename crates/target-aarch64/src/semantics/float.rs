//! Scalar floating point in half, single and double precision.

use mi_core::ir::Operand;
use mi_core::semantics::float::{self, Float, negate};
use mi_core::semantics::{Machine, Value};

use super::cpu::{Cpu, field};

/// The width of the register that a letter of an opcode's name stands for.
fn width_of(letter: u8) -> Option<u32> {
    match letter {
        b'H' => Some(16),
        b'S' | b'W' => Some(32),
        b'D' | b'X' => Some(64),
        _ => None,
    }
}

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: &str,
    operands: &[Operand],
) -> Option<()> {
    if !name.starts_with('F') && !name.contains("CVTF") || name.contains('_') {
        return None;
    }
    // These scalar instructions are among NEON's.
    if let Some((operation, "32" | "64")) =
        name.split_once("v1i").or(name.split_at_checked(4).filter(|it| it.0 == "FABD"))
    {
        let (&result, inputs) = operands.split_first()?;
        let inputs = cpu.values(inputs);
        let value = arithmetic(cpu.machine, operation, &inputs)?;
        return cpu.set(result, value);
    }
    let name = name.trim_end_matches(['r', 'i']);
    let (operation, letter) = name.split_at(name.len() - 1);
    let width = width_of(letter.as_bytes()[0])?;
    if matches!(operation, "FCMP" | "FCMPE" | "FCCMP" | "FCCMPE") {
        let inputs = cpu.values(operands);
        let mut flags =
            float::compare(inputs[0], inputs.get(1).copied().unwrap_or(inputs[0].like(0))).arm_flags();
        if let &[_, _, otherwise, condition] = operands {
            flags = cpu.condition(condition)?.select(flags, flags.like(field(otherwise, 0..16)?.into()));
        }
        cpu.set_flags(flags);
        return Some(());
    }
    let (&result, rest) = operands.split_first()?;
    let inputs = cpu.values(rest);
    let value = match (operation, rest) {
        ("FMOV", &[byte @ Operand::Imm(_)]) => {
            cpu.machine.constant(width, float::expand_immediate(field(byte, 0..256)?, width))
        }
        ("FCVTD", [_]) => cpu.machine.float(Float::Convert, &inputs, 64),
        ("FCVTS", [_]) => cpu.machine.float(Float::Convert, &inputs, 32),
        ("FCVTH", [_]) => cpu.machine.float(Float::Convert, &inputs, 16),
        ("FCSEL", &[_, _, condition]) => cpu.condition(condition)?.select(inputs[0], inputs[1]),
        // After the conversion come `U` or `S`, for unscaled or scaled, and the letter of the integer's register.
        (_, &[_, ref scale @ ..])
            if let Some((name, [b'U' | b'S', letter])) = operation
                .split_at_checked(operation.len().saturating_sub(2))
                .map(|it| (it.0, it.1.as_bytes()))
                && let Some(conversion) = conversion(name) =>
        {
            let width = if name.ends_with('F') { width } else { width_of(*letter)? };
            match *scale {
                [] => cpu.machine.float(conversion, &inputs, width),
                [fraction] => {
                    float::convert_fixed(cpu.machine, conversion, inputs[0], width, field(fraction, 1..65)?)?
                }
                _ => return None,
            }
        }
        _ => arithmetic(cpu.machine, operation, &inputs)?,
    };
    cpu.set(result, value)
}

pub(super) fn conversion(operation: &str) -> Option<Float> {
    Some(match operation {
        "SCVTF" => Float::FromSigned,
        "UCVTF" => Float::FromUnsigned,
        "FCVTZS" => Float::ToSigned,
        "FCVTZU" => Float::ToUnsigned,
        _ => return None,
    })
}

/// What scalars and the lanes of vectors have in common.
pub(super) fn arithmetic<V: Value, M: Machine<Value = V> + ?Sized>(
    machine: &mut M,
    operation: &str,
    inputs: &[V],
) -> Option<V> {
    let width = inputs.first()?.width();
    Some(match (operation, inputs) {
        ("FNEG", &[a]) => negate(a),
        ("FABS", &[a]) => float::absolute(a),
        ("FSQRT", [_]) => machine.float(Float::Sqrt, inputs, width),
        ("FADD", [_, _]) => machine.float(Float::Add, inputs, width),
        ("FSUB", [_, _]) => machine.float(Float::Sub, inputs, width),
        ("FMUL", [_, _]) => machine.float(Float::Mul, inputs, width),
        ("FDIV", [_, _]) => machine.float(Float::Div, inputs, width),
        ("FNMUL", [_, _]) => negate(machine.float(Float::Mul, inputs, width)),
        ("FABD", [_, _]) => float::absolute(machine.float(Float::Sub, inputs, width)),
        ("FMADD" | "FMSUB", &[a, b, sum]) => float::multiply_add(machine, [a, b, sum], operation == "FMSUB"),
        ("FNMADD" | "FNMSUB", &[a, b, sum]) => {
            float::multiply_add(machine, [a, b, negate(sum)], operation == "FNMADD")
        }
        ("FMLA" | "FMLS", &[sum, a, b]) => float::multiply_add(machine, [a, b, sum], operation == "FMLS"),
        ("FCMEQ", &[a, b]) => float::compare(a, b).is_equal.fill(width),
        ("FCMGT", &[a, b]) => float::compare(a, b).is_greater.fill(width),
        ("FCMLT", &[a, b]) => float::compare(a, b).is_less.fill(width),
        ("FCMGE", &[a, b]) => (float::compare(a, b).is_greater | float::compare(a, b).is_equal).fill(width),
        (_, [_]) => machine.float(conversion(operation)?, inputs, width),
        _ => return None,
    })
}
