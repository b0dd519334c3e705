//! SVE's integer arithmetic, as far as each 128 bits of a result depend on those of the inputs alone.
//!
//! To the checker a scalable register has two such granules: the one that it shares with NEON, and one that stands for
//! any other. Names have the operation, the kinds of operands and the size of lanes, as in `ADD_ZPmZ_S`.

use mi_core::ir::Operand;
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Machine, Value};

use super::cpu::{Cpu, field};
use super::neon::integer_lane;

/// Operations that stay within a granule, and that have no definition beyond that.
const WITHIN_GRANULES: &[&str] = &[
    "SDOT", "UDOT", "SMLALB", "SMLALT", "UMLALB", "UMLALT", "SMULLB", "SMULLT", "UMULLB", "UMULLT", "SADDWB",
    "SADDWT", "UADDWB", "UADDWT", "SMULH", "UMULH",
];

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: &'static str,
    operands: &[Operand],
) -> Option<()> {
    let mut parts = name.split('_');
    let (operation, form, size, variant) =
        (parts.next()?, parts.next()?, parts.next().unwrap_or("D"), parts.next());
    if !matches!(
        (form, variant),
        ("ZZ" | "ZZZ" | "ZI" | "ZZI" | "ZPmZ" | "ZPmZZ", None) | ("ZPZZ" | "ZPZZZ", Some("UNDEF"))
    ) {
        return None;
    }
    let (result, mut rest) = operands.split_first()?;
    let predicate =
        if form.contains('P') { Some(cpu.machine.read(rest.split_off_first()?.as_reg()?)) } else { None };
    let registers: Vec<Vec<V>> =
        rest.iter().filter_map(|it| it.as_reg()).map(|read| cpu.machine.read_wide(read)).collect();
    let numbers = &rest[registers.len()..];
    let mut granules = Vec::new();
    for granule in 0..2 {
        let inputs: Vec<V> =
            registers.iter().map(|pieces| pieces.get(granule).copied()).collect::<Option<_>>()?;
        let value = match (operation, inputs.as_slice(), predicate) {
            ("MOVPRFX", &[a], None) => a,
            ("ORR", &[a, b], None) => a | b,
            ("AND", &[a, b], None) => a & b,
            ("EOR", &[a, b], None) => a ^ b,
            (_, _, None) if numbers.is_empty() && WITHIN_GRANULES.contains(&operation) => {
                cpu.machine.uninterpreted(name, &inputs, 128)
            }
            _ => {
                let width = 8 << "BHSD".find(size)?;
                let active = predicate.map(|predicate| {
                    let place = cpu.machine.constant(1, granule as u128);
                    cpu.machine.uninterpreted("the bits of a predicate", &[predicate, place], 16)
                });
                let results = (0..128 / width).map(|index| {
                    let lanes: Vec<V> = inputs.iter().map(|input| input.lane(width, index)).collect();
                    let value = lane(operation, &lanes, numbers)?;
                    let inactive = if variant.is_some() { cpu.machine.undefined(width) } else { lanes[0] };
                    Some(active.map_or(value, |active| active.bit(index * width / 8).select(value, inactive)))
                });
                lanes::join(results.collect::<Option<Vec<V>>>()?)?
            }
        };
        granules.push(value);
    }
    cpu.machine.write_wide(result.as_reg()?, &granules);
    Some(())
}

fn lane<V: Value>(operation: &str, inputs: &[V], numbers: &[Operand]) -> Option<V> {
    match (operation, inputs, numbers) {
        ("LSL", &[a], &[count]) => Some(a.shl(field(count, 0..a.width())?)),
        ("LSR" | "ASR", &[a], &[count]) => {
            Some(Sign::of(operation == "ASR").shift_right(a, field(count, 1..a.width() + 1)?))
        }
        ("ADD" | "SUB", &[a], &[byte, Operand::Imm(shift @ (0 | 8))]) => {
            integer_lane(operation, &[a, a.like((field(byte, 0..256)? << shift).into())])
        }
        ("LSL", &[a, b], []) | ("LSLR", &[b, a], []) => Some(a.shl_by(b)),
        ("LSR", &[a, b], []) | ("LSRR", &[b, a], []) => Some(a.lshr_by(b)),
        ("ASR", &[a, b], []) | ("ASRR", &[b, a], []) => Some(a.ashr_by(b)),
        ("SUBR", &[b, a], []) => Some(a - b),
        ("MAD", &[a, b, sum], []) => Some(sum + a * b),
        (
            "ADD" | "SUB" | "MUL" | "SMIN" | "SMAX" | "UMIN" | "UMAX" | "SABD" | "UABD" | "SQADD" | "UQADD"
            | "SQSUB" | "UQSUB",
            [_, _],
            [],
        )
        | ("MLA" | "MLS", [_, _, _], []) => integer_lane(operation, inputs),
        _ => None,
    }
}
