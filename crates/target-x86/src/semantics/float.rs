//! Floating-point arithmetic in SSE and AVX. Names end in `SS`, `SD`, `PS` or `PD`: scalar or packed, single or double.

use mi_core::semantics::float::{self, Float, negate};
use mi_core::semantics::{Expr, Value};

use super::cpu::{Cpu, Flag};
use super::packed::{Lanes, Name};

pub(super) fn execute(cpu: &mut Cpu, name: Name) -> Option<()> {
    if let Some(result) = conversion(cpu, name) {
        return cpu.put_lanes(&result);
    }
    let (operation, format) = name.operation.split_at(name.operation.len().checked_sub(2)?);
    let (width, bits) = match format {
        "SS" => (32, 32),
        "SD" => (64, 64),
        "PS" => (32, name.bits),
        "PD" => (64, name.bits),
        _ => return None,
    };
    if operation == "HADD" {
        let lanes = cpu.neighbours(bits, width)?;
        let sums: Lanes = lanes.chunks(2).map(|pair| cpu.machine.float(Float::Add, pair, width)).collect();
        return cpu.put_lanes(&sums);
    }
    let positions = match operation {
        "SQRT" => cpu.last()..cpu.last() + 1,
        "ADD" | "SUB" | "MUL" | "DIV" | "MIN" | "MAX" | "CMP" | "COMI" | "UCOMI" => 0..2,
        _ if fused(operation).is_some() => 0..3,
        _ => return None,
    };
    let inputs: Vec<Lanes> =
        positions.map(|position| cpu.lanes(position, bits, width)).collect::<Option<_>>()?;
    if operation.ends_with("COMI") {
        let order = float::compare(inputs[0][0], inputs[1][0]);
        let (clear, unordered) = (cpu.number(1, 0), order.is_unordered);
        let flags = [
            (Flag::Zero, order.is_equal | unordered),
            (Flag::Carry, order.is_less | unordered),
            (Flag::Parity, unordered),
            (Flag::Sign, clear),
            (Flag::Overflow, clear),
        ];
        for (flag, value) in flags {
            cpu.set_flag(flag, value);
        }
        return Some(());
    }
    let mut result = Vec::new();
    for index in 0..inputs[0].len() {
        result.push(lane(cpu, operation, &inputs.iter().map(|input| input[index]).collect::<Vec<_>>())?);
    }
    let result = if bits == width { scalar(cpu, name, result[0])? } else { result };
    cpu.put_lanes(&result)
}

fn scalar<'b>(cpu: &mut Cpu<'_, 'b>, name: Name, value: Expr<'b>) -> Option<Lanes<'b>> {
    Some(vec![if name.merges { cpu.get(0, 128)?.with_bits(0, value) } else { value }])
}

/// For a name such as `FNMSUB231`: whether the product and the addend are negated, and the order of the inputs.
fn fused(operation: &str) -> Option<(bool, bool, [usize; 3])> {
    let (kind, digits) = operation.split_at(operation.len().checked_sub(3)?);
    let order = match digits {
        "132" => [0, 2, 1],
        "213" => [1, 0, 2],
        "231" => [1, 2, 0],
        _ => return None,
    };
    matches!(kind, "FMADD" | "FMSUB" | "FNMADD" | "FNMSUB").then_some((
        kind.starts_with("FN"),
        kind.ends_with("SUB"),
        order,
    ))
}

fn lane<'b>(cpu: &mut Cpu<'_, 'b>, operation: &str, inputs: &[Expr<'b>]) -> Option<Expr<'b>> {
    let width = inputs[0].width();
    let arithmetic = match (operation, inputs) {
        ("ADD", _) => Float::Add,
        ("SUB", _) => Float::Sub,
        ("MUL", _) => Float::Mul,
        ("DIV", _) => Float::Div,
        ("SQRT", _) => Float::Sqrt,
        ("MIN", &[a, b]) => return Some(float::compare(a, b).is_less.select(a, b)),
        ("MAX", &[a, b]) => return Some(float::compare(a, b).is_greater.select(a, b)),
        ("CMP", &[a, b]) => {
            // Bit 2 inverts the test, bit 3 what it says of a NaN, and bit 4 only whether a NaN signals.
            let (code, order) = (cpu.byte()?, float::compare(a, b));
            let holds =
                [order.is_equal, order.is_less, order.is_less | order.is_equal, order.is_unordered][code & 3];
            let holds = if code & 8 == 0 { holds } else { holds ^ order.is_unordered };
            return Some(if code & 4 == 0 { holds } else { !holds }.fill(width));
        }
        _ => {
            let (negates_product, negates_addend, order) = fused(operation)?;
            let [a, b, addend] = order.map(|position| inputs[position]);
            let addend = if negates_addend { negate(addend) } else { addend };
            return Some(float::multiply_add(cpu.machine, [a, b, addend], negates_product));
        }
    };
    Some(cpu.machine.float(arithmetic, inputs, width))
}

fn conversion<'b>(cpu: &mut Cpu<'_, 'b>, name: Name) -> Option<Lanes<'b>> {
    let (operation, from, to) = match name.operation {
        "CVTSS2SD" | "CVTPS2PD" => (Float::Convert, 32, 64),
        "CVTSD2SS" | "CVTPD2PS" => (Float::Convert, 64, 32),
        "CVTSI2SS" | "CVTDQ2PS" => (Float::FromSigned, 32, 32),
        "CVTSI2SD" | "CVTDQ2PD" => (Float::FromSigned, 32, 64),
        "CVTSI642SS" => (Float::FromSigned, 64, 32),
        "CVTSI642SD" => (Float::FromSigned, 64, 64),
        "CVTTSS2SI" | "CVTTPS2DQ" => (Float::ToSigned, 32, 32),
        "CVTTSD2SI" | "CVTTPD2DQ" => (Float::ToSigned, 64, 32),
        "CVTTSS2SI64" => (Float::ToSigned, 32, 64),
        "CVTTSD2SI64" => (Float::ToSigned, 64, 64),
        _ => return None,
    };
    if !name.operation.contains('P') {
        let input = cpu.get(cpu.last(), from)?;
        let value = cpu.machine.float(operation, &[input], to);
        return if operation == Float::ToSigned { Some(vec![value]) } else { scalar(cpu, name, value) };
    }
    let source = cpu.lanes(0, name.bits / from.max(to) * from, from)?;
    let mut result: Lanes =
        source.into_iter().map(|lane| cpu.machine.float(operation, &[lane], to)).collect();
    result.resize(result.len().max((128 / to) as usize), cpu.number(to, 0));
    Some(result)
}
