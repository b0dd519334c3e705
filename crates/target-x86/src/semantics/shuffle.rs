//! SSE's and AVX's moves: of whole vectors, of lanes, and between vectors and scalars.
//!
//! Most shuffles of AVX treat each half of 128 bits alone.

use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Expr, Value};

use super::cpu::Cpu;
use super::packed::{Lanes, Name, integer_lanes};

pub(super) fn result<'b>(cpu: &mut Cpu<'_, 'b>, name: Name) -> Option<Lanes<'b>> {
    scalar_move(cpu, name).or_else(|| vector_move(cpu, name)).or_else(|| by_immediate(cpu, name))
}

fn scalar_move<'b>(cpu: &mut Cpu<'_, 'b>, Name { operation, form, .. }: Name) -> Option<Lanes<'b>> {
    let last = cpu.last();
    let is_narrow = cpu.function.tables().opcode_name(cpu.opcode).ends_with("_alt");
    let value = match (operation, form) {
        ("MOVSS", "rm") | ("MOVDI2PDI", _) if !is_narrow => cpu.get(0, 32)?.zero_extend(128),
        ("MOVSD", "rm") | ("MOV64toPQI" | "MOVQI2PQI" | "MOVZPQILo2PQI", _) if !is_narrow => {
            cpu.get(0, 64)?.zero_extend(128)
        }
        ("MOVSS", "rr") => cpu.get(0, 128)?.with_bits(0, cpu.get(1, 32)?),
        ("MOVSD", "rr") | ("MOVLPS" | "MOVLPD", "rm") => cpu.get(0, 128)?.with_bits(0, cpu.get(1, 64)?),
        ("MOVSS" | "MOVDI2SS" | "MOVSS2DI" | "MOVPDI2DI", _) => cpu.get(last, 32)?,
        ("MOVSD" | "MOV64toSD" | "MOVSDto64" | "MOVPQIto64" | "MOVPQI2QI" | "MOVLPS" | "MOVLPD", _)
            if form != "rr" || operation != "MOVPQI2QI" =>
        {
            cpu.get(last, 64)?
        }
        ("MOVLHPS", _) | ("MOVHPS" | "MOVHPD", "rm") => cpu.get(0, 128)?.with_bits(64, cpu.get(1, 64)?),
        ("MOVHPS" | "MOVHPD", "mr") => cpu.get(1, 128)?.lane(64, 1),
        ("MOVHLPS", _) => cpu.get(0, 128)?.with_bits(0, cpu.get(1, 128)?.lane(64, 1)),
        _ => return None,
    };
    Some(vec![value])
}

fn vector_move<'b>(cpu: &mut Cpu<'_, 'b>, Name { operation, form, bits, .. }: Name) -> Option<Lanes<'b>> {
    let broadcast = |cpu: &mut Cpu<'_, 'b>, width: u32, bits: u32| {
        Some(vec![cpu.get(0, width)?; (bits / width) as usize])
    };
    match operation {
        "MOVAPS" | "MOVAPD" | "MOVUPS" | "MOVUPD" | "MOVDQA" | "MOVDQU" => cpu.lanes(cpu.last(), bits, 128),
        "BROADCASTSS" => broadcast(cpu, 32, bits),
        "BROADCASTSD" => broadcast(cpu, 64, bits),
        "BROADCASTF128" | "BROADCASTI128" => broadcast(cpu, 128, 256),
        "MOVDDUP" if bits == 128 => broadcast(cpu, 64, bits),
        "MOVDDUP" => permute(cpu, bits, 64, |index| index & !1),
        "MOVSLDUP" => permute(cpu, bits, 32, |index| index & !1),
        "MOVSHDUP" => permute(cpu, bits, 32, |index| index | 1),
        "UNPCKLPS" | "UNPCKHPS" => interleave(cpu, bits, 32, operation == "UNPCKHPS"),
        "UNPCKLPD" | "UNPCKHPD" => interleave(cpu, bits, 64, operation == "UNPCKHPD"),
        "BLENDVPS" | "BLENDVPD" | "PBLENDVB" if form.len() == 3 && cpu.inputs.len() == 3 => {
            let width = match operation {
                "BLENDVPS" => 32,
                "BLENDVPD" => 64,
                _ => 8,
            };
            let [a, b, mask] = cpu.vectors(bits, width)?;
            Some((0..a.len()).map(|index| mask[index].sign().select(b[index], a[index])).collect())
        }
        "PSHUFB" => {
            let (halves, indices) = (cpu.lanes(0, bits, 128)?, cpu.lanes(1, bits, 8)?);
            let pick = |(position, index): (usize, &Expr<'b>)| {
                index.sign().select(index.like(0), lane_at(halves[position / 16], 8, index.bits(0, 4)))
            };
            Some(indices.iter().enumerate().map(pick).collect())
        }
        "PERMD" | "PERMPS" if bits == 256 => {
            let (indices, halves) = (cpu.lanes(0, bits, 32)?, cpu.lanes(1, bits, 128)?);
            Some(
                indices
                    .iter()
                    .map(|index| lane_at(index.bit(2).select(halves[1], halves[0]), 32, index.bits(0, 2)))
                    .collect(),
            )
        }
        "MOVMSKPS" | "MOVMSKPD" | "PMOVMSKB" => {
            let width = match operation {
                "MOVMSKPS" => 32,
                "MOVMSKPD" => 64,
                _ => 8,
            };
            Some(vec![lanes::join(cpu.lanes(0, bits, width)?.into_iter().map(Value::sign))?.zero_extend(32)])
        }
        _ if let Some(("PBROADCAST", width)) = integer_lanes(operation) => broadcast(cpu, width, bits),
        _ if let Some(rest) = operation.strip_prefix("PUNPCK") => {
            interleave(cpu, bits, integer_lanes(rest.get(1..2)?)?.1, rest.starts_with('H'))
        }
        _ => {
            let (front, wide) = integer_lanes(operation)?;
            let (kind @ ("PMOVSX" | "PMOVZX"), narrow) = integer_lanes(front)? else { return None };
            let source = cpu.lanes(0, bits / wide * narrow, narrow)?;
            Some(source.into_iter().map(|lane| Sign::of(kind == "PMOVSX").extend(lane, wide)).collect())
        }
    }
}

fn by_immediate<'b>(cpu: &mut Cpu<'_, 'b>, Name { operation, bits, .. }: Name) -> Option<Lanes<'b>> {
    let byte = cpu.byte()?;
    let field = |index: usize| byte >> (2 * (index % 4)) & 3;
    // The input that comes before the immediate.
    let source = cpu.last().checked_sub(1)?;
    match operation {
        "PSHUFD" | "PERMILPS" => permute(cpu, bits, 32, |index| index & !3 | field(index)),
        "PERMILPD" => permute(cpu, bits, 64, |index| index & !1 | byte >> index & 1),
        "PERMQ" | "PERMPD" => permute(cpu, bits, 64, field),
        "PSHUFLW" => {
            permute(cpu, bits, 16, |index| if index & 4 == 0 { index & !3 | field(index) } else { index })
        }
        "PSHUFHW" => {
            permute(cpu, bits, 16, |index| if index & 4 != 0 { index & !3 | field(index) } else { index })
        }
        "SHUFPS" => mix(cpu, bits, 32, |index| (index / 2 % 2, index & !3 | field(index))),
        "SHUFPD" => mix(cpu, bits, 64, |index| (index % 2, index & !1 | byte >> index & 1)),
        "BLENDPS" | "PBLENDD" => mix(cpu, bits, 32, |index| (byte >> index & 1, index)),
        "BLENDPD" => mix(cpu, bits, 64, |index| (byte >> index & 1, index)),
        "PBLENDW" => mix(cpu, bits, 16, |index| (byte >> (index % 8) & 1, index)),
        "PALIGNR" if byte <= 16 => mix(cpu, bits, 8, |index| {
            (usize::from(index % 16 + byte < 16), index & !15 | ((index + byte) % 16))
        }),
        "PSLLDQ" => {
            Some(cpu.lanes(0, bits, 128)?.into_iter().map(|half| half.shl(8 * byte as u32)).collect())
        }
        "PSRLDQ" => {
            Some(cpu.lanes(0, bits, 128)?.into_iter().map(|half| half.lshr(8 * byte as u32)).collect())
        }
        "PERM2F128" | "PERM2I128" => {
            let halves = cpu.vectors::<2>(256, 128)?.concat();
            Some(
                [byte, byte >> 4]
                    .map(|choice| if choice & 8 == 0 { halves[choice & 3] } else { halves[0].like(0) })
                    .into(),
            )
        }
        "EXTRACTF128" | "EXTRACTI128" => Some(vec![cpu.lanes(source, 256, 128)?[byte & 1]]),
        "INSERTF128" | "INSERTI128" => insert(cpu, 256, 128, byte),
        "EXTRACTPS" => Some(vec![cpu.lanes(source, 128, 32)?[byte % 4]]),
        "INSERTPS" => {
            let is_register = matches!(cpu.inputs[1], super::cpu::Input::Operand(_));
            let mut vector = cpu.lanes(0, 128, 32)?;
            vector[field(2)] = if is_register { cpu.lanes(1, 128, 32)?[field(3)] } else { cpu.get(1, 32)? };
            Some(
                (0..4)
                    .map(|index| if byte >> index & 1 == 0 { vector[index] } else { vector[0].like(0) })
                    .collect(),
            )
        }
        _ => match integer_lanes(operation)? {
            ("PINSR", width) => insert(cpu, 128, width, byte),
            ("PEXTR", width) => {
                let lane = cpu.lanes(source, 128, width)?[byte % (128 / width) as usize];
                Some(vec![if source == 0 { lane.zero_extend(width.max(32)) } else { lane }])
            }
            _ => None,
        },
    }
}

fn lane_at<V: Value>(vector: V, width: u32, index: V) -> V {
    vector.lshr_by(index.zero_extend(vector.width()).shl(width.ilog2())).bits(0, width)
}

fn insert<'b>(cpu: &mut Cpu<'_, 'b>, bits: u32, width: u32, index: usize) -> Option<Lanes<'b>> {
    let mut vector = cpu.lanes(0, bits, width)?;
    vector[index % (bits / width) as usize] = cpu.get(1, width)?;
    Some(vector)
}

/// Each lane is the one of the first input that `source` numbers.
fn permute<'b>(
    cpu: &mut Cpu<'_, 'b>,
    bits: u32,
    width: u32,
    source: impl Fn(usize) -> usize,
) -> Option<Lanes<'b>> {
    let vector = cpu.lanes(0, bits, width)?;
    (0..vector.len()).map(|index| vector.get(source(index)).copied()).collect()
}

/// Each lane comes from the input and the lane that `source` numbers.
fn mix<'b>(
    cpu: &mut Cpu<'_, 'b>,
    bits: u32,
    width: u32,
    source: impl Fn(usize) -> (usize, usize),
) -> Option<Lanes<'b>> {
    let inputs = cpu.vectors::<2>(bits, width)?;
    Some((0..inputs[0].len()).map(source).map(|(input, lane)| inputs[input][lane]).collect())
}

fn interleave<'b>(cpu: &mut Cpu<'_, 'b>, bits: u32, width: u32, is_high: bool) -> Option<Lanes<'b>> {
    let count = (128 / width) as usize;
    mix(cpu, bits, width, |index| {
        (index % 2, index / count * count + index % count / 2 + usize::from(is_high) * count / 2)
    })
}
