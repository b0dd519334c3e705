//! Operations on each lane by itself, with or without a predicate, and reductions.

use mi_core::ir::Operand;
use mi_core::semantics::float::{self, expand_immediate};
use mi_core::semantics::lanes::Sign;
use mi_core::semantics::{MAX_WIDTH, Machine, Value};

use super::Name;
use crate::immediate::{LogicalImmediate, Width};
use crate::semantics::cpu::{Cpu, field};
use crate::semantics::float::arithmetic;
use crate::semantics::neon::integer_lane;

/// Operations that stay within a granule, and that have no definition beyond that.
const WITHIN_GRANULES: &[&str] = &[
    "SDOT", "UDOT", "SMLALB", "SMLALT", "UMLALB", "UMLALT", "SMULLB", "SMULLT", "UMULLB", "UMULLT", "SADDWB",
    "SADDWT", "UADDWB", "UADDWT",
];

/// Those that stay within a lane. Their pseudos are the same functions as the real instructions.
const WITHIN_LANES: &[&str] = &[
    "FRINTA", "FRINTI", "FRINTM", "FRINTN", "FRINTP", "FRINTX", "FRINTZ", "FRECPX", "FSCALE", "FCVT",
    "SCVTF", "UCVTF", "FCVTZS", "FCVTZU", "CLS", "CNT", "SQABS", "SQNEG",
];
const COMMUTING: &[&str] = &["FMAX", "FMIN", "FMAXNM", "FMINNM"];

/// These take their inputs in the other order than the operations without the last letter do.
const REVERSED: &[&str] = &["SUBR", "LSLR", "LSRR", "ASRR", "SDIVR", "UDIVR", "FSUBR", "FDIVR"];

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    operands: &[Operand],
) -> Option<()> {
    let (&result, inputs) = operands.split_first()?;
    let all = match (name.operation, name.form, inputs) {
        (_, "VPZ", _) => {
            return reduction(cpu, name, inputs).and_then(|value| cpu.set_first_lane(result, value));
        }
        ("MOVPRFX", "ZZ", &[source]) => cpu.vector(source, MAX_WIDTH)?,
        ("ORR" | "AND" | "EOR" | "BIC", "ZZZ", _) => by_lanes(cpu, name, MAX_WIDTH, operands)?,
        ("ORR" | "AND" | "EOR", "ZI", _) => by_lanes(cpu, name, 64, operands)?,
        (operation, "ZZZ", _) if WITHIN_GRANULES.contains(&operation) => {
            let vectors: Vec<Vec<V>> =
                inputs.iter().map(|&it| cpu.vector(it, MAX_WIDTH)).collect::<Option<_>>()?;
            let granules = 0..vectors.first()?.len();
            granules
                .map(|index| cpu.machine.uninterpreted(name.whole, &column(&vectors, index), MAX_WIDTH))
                .collect()
        }
        (_, "ZZZ" | "ZI" | "ZZI" | "ZZZI" | "ZPmZ" | "ZPmI" | "ZPmZZ" | "ZPZZ" | "ZPZI" | "ZPZZZ", _) => {
            by_lanes(cpu, name, name.width()?, operands)?
        }
        _ => return None,
    };
    cpu.set_vector(result, &all)
}

fn column<V: Value>(vectors: &[Vec<V>], index: usize) -> Vec<V> {
    vectors.iter().map(|vector| vector[index]).collect()
}

fn by_lanes<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    width: u32,
    operands: &[Operand],
) -> Option<Vec<V>> {
    let (result, inputs) = operands.split_first()?;
    let (registers, numbers) = inputs.split_at(inputs.iter().take_while(|it| it.as_reg().is_some()).count());
    let (mut vectors, mut active, mut passed) = (Vec::new(), None, None);
    for &register in registers {
        if cpu.is_predicate(register) {
            active = Some(cpu.active(register, width)?);
            // A vector before the predicate only gives the inactive lanes.
            passed = vectors.pop();
        } else {
            vectors.push(cpu.vector(register, width)?);
        }
    }
    let passed = passed.or_else(|| vectors.first().cloned())?;
    match (name.form, numbers) {
        (_, []) => {}
        ("ZZZI", &[index]) if matches!(name.operation, "FMUL" | "FMLA" | "FMLS" | "MUL" | "MLA" | "MLS") => {
            let index = field(index, 0..MAX_WIDTH / width)? as usize;
            for granule in vectors.last_mut()?.chunks_mut((MAX_WIDTH / width) as usize) {
                granule.fill(granule[index]);
            }
        }
        _ => vectors.push(vec![
            cpu.machine.constant(width, immediate(name.operation, width, numbers)?);
            passed.len()
        ]),
    }
    let variant = name.rest.split_once('_').map(|(_, variant)| variant);
    // A pseudo becomes the instruction that overwrites the input in its result's register, or else a copy of the first.
    let mut sources = registers.iter().filter(|&&it| !cpu.is_predicate(it));
    let is_result = |source: &Operand| source.reg_or_none() == result.reg_or_none();
    let destroyed = sources.position(is_result).filter(|_| name.form != "ZPmZ").unwrap_or(0);
    let mut results = Vec::new();
    for (index, &old) in passed.iter().enumerate() {
        let value = lane(cpu, name, &mut column(&vectors, index))?;
        let inactive = match variant {
            Some("UNDEF") => cpu.machine.unspecified(vectors[destroyed][index]),
            Some("ZERO") => value.like(0),
            Some(_) => return None,
            None => old,
        };
        results.push(active.as_ref().map_or(value, |active| active[index].select(value, inactive)));
    }
    Some(results)
}

/// What the immediates of an instruction put in each lane.
fn immediate(operation: &str, width: u32, numbers: &[Operand]) -> Option<u128> {
    const HALF: u32 = 0x60;
    const ONE: u32 = 0x70;
    const TWO: u32 = 0;
    let either =
        |bit: Operand, choices: [u32; 2]| Some(expand_immediate(choices[field(bit, 0..2)? as usize], width));
    match (operation, numbers) {
        ("LSL", &[count]) => field(count, 0..width).map(u128::from),
        ("LSR" | "ASR", &[count]) => field(count, 1..width + 1).map(u128::from),
        ("ADD" | "SUB" | "SUBR" | "UQADD" | "UQSUB", &[byte, Operand::Imm(shift @ (0 | 8))])
            if shift < width.into() =>
        {
            Some(u128::from(field(byte, 0..256)?) << shift)
        }
        ("UMIN" | "UMAX", &[byte]) => field(byte, 0..256).map(u128::from),
        ("SMIN" | "SMAX" | "MUL", &[Operand::Imm(byte @ -128..128)]) => Some(byte as u128),
        ("AND" | "ORR" | "EOR", &[Operand::Imm(mask)]) => {
            LogicalImmediate(mask).value(Width::X).map(u128::from)
        }
        ("FADD" | "FSUB" | "FSUBR", &[bit]) => either(bit, [HALF, ONE]),
        ("FMUL", &[bit]) => either(bit, [HALF, TWO]),
        (_, &[bit]) if COMMUTING.contains(&operation) => {
            Some(u128::from(field(bit, 0..2)?) * expand_immediate(ONE, width))
        }
        _ => None,
    }
}

fn lane<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    inputs: &mut [V],
) -> Option<V> {
    let (mut operation, width) = (name.operation, inputs.first()?.width());
    if REVERSED.contains(&operation) {
        inputs.reverse();
        operation = &operation[..operation.len() - 1];
    }
    let sign = Sign::of(operation.starts_with('S'));
    let changes_size = name.size().split_once("to").is_some_and(|(from, to)| from != to);
    let defined = match (operation, &*inputs) {
        _ if changes_size => None,
        ("MOVPRFX", &[a]) => Some(a),
        ("NOT", &[a]) => Some(!a),
        ("SXTB" | "SXTH" | "SXTW" | "UXTB" | "UXTH" | "UXTW", &[a]) => {
            Some(sign.extend(a.bits(0, super::width_of(&operation[3..])?), width))
        }
        ("AND", &[a, b]) => Some(a & b),
        ("ORR", &[a, b]) => Some(a | b),
        ("EOR", &[a, b]) => Some(a ^ b),
        ("BIC", &[a, b]) => Some(a & !b),
        ("LSL", &[a, b]) => Some(a.shl_by(b)),
        ("LSR", &[a, b]) => Some(a.lshr_by(b)),
        ("ASR", &[a, b]) => Some(a.ashr_by(b)),
        ("SDIV", &[a, b]) => Some(a.divide_signed_or_zero(b)),
        ("UDIV", &[a, b]) => Some(a.divide_or_zero(b)),
        ("SMULH" | "UMULH", &[a, b]) => Some(sign.long_product(a, b).lane(width, 1)),
        ("MAD", &[a, b, sum]) => Some(sum + a * b),
        ("MSB", &[a, b, sum]) => Some(sum - a * b),
        ("FMAD" | "FMSB", &[a, b, sum]) => {
            Some(float::multiply_add(cpu.machine, [a, b, sum], operation == "FMSB"))
        }
        ("FNMAD" | "FNMSB", &[a, b, sum]) | ("FNMLA" | "FNMLS", &[sum, a, b]) => {
            let is_negated = matches!(operation, "FNMAD" | "FNMLA");
            Some(float::multiply_add(cpu.machine, [a, b, float::negate(sum)], is_negated))
        }
        _ => integer_lane(operation, inputs).or_else(|| arithmetic(cpu.machine, operation, inputs)),
    };
    defined.or_else(|| {
        match inputs {
            [a, b] if COMMUTING.contains(&operation) => (*a, *b) = (cpu.machine.lesser(*a, *b), *a ^ *b),
            _ if WITHIN_LANES.contains(&operation) => {}
            _ => return None,
        }
        let tables = cpu.function.tables();
        let real = tables.find_opcode(&format!("{operation}_ZPmZ_{}", name.size()))?;
        Some(cpu.machine.uninterpreted(tables.opcode_name(real), inputs, width))
    })
}

fn reduction<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    inputs: &[Operand],
) -> Option<V> {
    let (width, sign) = (name.width()?, Sign::of(name.operation.starts_with('S')));
    cpu.exact_lane_count(width)?;
    let (active, all) = (cpu.active(*inputs.first()?, width)?, cpu.vector(*inputs.last()?, width)?);
    let top = all[0].like(u128::from(sign == Sign::Signed) << (width - 1));
    let mut total = match name.operation {
        "FADDA" => cpu.vector(*inputs.get(1)?, width)?[0],
        "UADDV" | "SADDV" => top.constant(64, 0),
        "ORV" | "EORV" | "SMAXV" | "UMAXV" => top,
        "ANDV" | "SMINV" | "UMINV" => !top,
        _ => return None,
    };
    for (is_active, value) in active.into_iter().zip(all) {
        let next = match name.operation {
            "FADDA" => arithmetic(cpu.machine, "FADD", &[total, value])?,
            "UADDV" | "SADDV" => total + sign.extend(value, 64),
            "ORV" => total | value,
            "EORV" => total ^ value,
            "ANDV" => total & value,
            "SMAXV" | "UMAXV" => sign.max(total, value),
            _ => sign.min(total, value),
        };
        total = is_active.select(next, total);
    }
    Some(total)
}
