//! NEON's arithmetic. LLVM's names have the operation, the arrangement and a variant, as in `SMULLv4i16_v4i32`.

use mi_core::ir::Operand;
use mi_core::semantics::float::{self, Float};
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Machine, Value, mask};

use super::cpu::{Cpu, field};

#[derive(Clone, Copy)]
struct Name<'a> {
    operation: &'a str,
    count: u32,
    width: u32,
    variant: &'a str,
}

impl<'a> Name<'a> {
    fn of(name: &'a str) -> Option<Self> {
        let number = |text: &'a str| {
            let (digits, rest) =
                text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
            Some((digits.parse::<u32>().ok()?, rest))
        };
        let (operation, arrangement) = name.split_once('v')?;
        let (count, rest) = number(arrangement)?;
        let (width, variant) = if rest == "b_ns" { (8, "") } else { number(rest.strip_prefix(['i', 'f'])?)? };
        (count * width <= 128).then_some(Self { operation, count, width, variant })
    }

    fn bits(self) -> u32 {
        self.count * self.width
    }

    /// The sign that the first letter stands for, and the letters after it.
    fn signed(self) -> Option<(Sign, &'a str)> {
        Some((Sign::of(self.operation.starts_with('S')), self.operation.strip_prefix(['S', 'U'])?))
    }
}

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: &str,
    operands: &[Operand],
) -> Option<()> {
    let (name, (&result, rest)) = (Name::of(name)?, operands.split_first()?);
    if let ("TBL", &[table, indices]) = (name.operation, rest) {
        let (table, indices) = (cpu.machine.read_wide(table.as_reg()?), cpu.get(indices, name.bits())?);
        return cpu.set(result, lanes::join(lanes::split(indices, 8).map(|index| look_up(&table, index)))?);
    }
    let mut inputs = cpu.values(rest);
    let numbers: Vec<u32> =
        rest.iter().filter(|it| it.as_reg().is_none()).map(|&it| field(it, 0..256)).collect::<Option<_>>()?;
    // A lane of the last input, or zero, may stand for a whole vector.
    match (name.variant, numbers.as_slice()) {
        ("_indexed" | "lane", &[index]) => {
            let vector = inputs.pop().filter(|vector| index < vector.width() / name.width)?;
            inputs.push(lanes::splat(vector.lane(name.width, index), name.bits()));
        }
        ("gpr", []) => inputs = vec![lanes::splat(inputs.first()?.bits(0, name.width), name.bits())],
        ("rz", []) => inputs.push(inputs.first()?.like(0)),
        _ => {}
    }
    let is_scalar = name.count == 1
        && name.width < 64
        && !(name.variant == "_indexed" && name.operation.starts_with('F'));
    let is_mixed = matches!(name.variant, "" | "rz" | "lane" | "gpr")
        && !matches!(name.operation, "XTN" | "SQXTN" | "UQXTN" | "SQXTUN")
        && inputs.iter().any(|input| input.width() != name.bits());
    if is_scalar || is_mixed {
        return None;
    }
    let value = match (name.variant, numbers.as_slice()) {
        ("_shift", &[count]) if let Some(conversion) = super::float::conversion(name.operation) => {
            let converted = lanes::split(*inputs.first()?, name.width)
                .map(|lane| float::convert_fixed(cpu.machine, conversion, lane, name.width, count));
            lanes::join(converted.collect::<Option<Vec<V>>>()?)?
        }
        ("_shift", &[count]) => shift(name, &inputs, count)?,
        ("_ns", &[byte]) if name.operation == "FMOV" => lanes::splat(
            cpu.machine.constant(name.width, float::expand_immediate(byte, name.width)),
            name.bits(),
        ),
        ("v", []) => reduction(name, *inputs.first()?)?,
        ("p", []) if name.operation == "ADDP" => {
            lanes::split(*inputs.first()?, name.width).reduce(|a, b| a + b)?
        }
        ("p", []) if name.operation == "FADDP" => {
            let pair: Vec<V> = lanes::split(*inputs.first()?, name.width).collect();
            cpu.machine.float(Float::Add, &pair, name.width)
        }
        ("", []) if name.operation == "FADDP" => {
            let all: Vec<V> = inputs.iter().flat_map(|&input| lanes::split(input, name.width)).collect();
            lanes::join(all.chunks(2).map(|pair| cpu.machine.float(Float::Add, pair, name.width)))?
        }
        ("", &[byte, ref shift @ ..]) if name.operation != "EXT" => {
            let shift = Some(shift.first().copied().unwrap_or(0))
                .filter(|shift| shift % 8 == 0 && *shift < name.width)?;
            let constant = lanes::splat(cpu.number(name.width, byte).shl(shift), name.bits());
            match (name.operation, inputs.as_slice()) {
                ("MOVI", []) => constant,
                ("MVNI", []) => !constant,
                ("ORR", &[old]) => old | constant,
                ("BIC", &[old]) => old & !constant,
                _ => return None,
            }
        }
        ("" | "_indexed" | "lane" | "gpr" | "rz", _) => rearranged(name, &inputs, numbers.first().copied())
            .or_else(|| widening(name, &inputs))
            .or_else(|| by_lanes(cpu.machine, name, &inputs))?,
        _ => widening(name, &inputs)?,
    };
    cpu.set(result, value)
}

/// A byte of a table of vectors, or zero beyond it.
fn look_up<V: Value>(table: &[V], index: V) -> V {
    let number = index.lshr(4);
    let vector = (0..).zip(table).fold(table[0].like(0), |other, (place, &vector)| {
        number.equals(number.like(place)).select(vector, other)
    });
    vector.lshr_by(index.bits(0, 4).zero_extend(128).shl(3)).bits(0, 8)
}

fn rearranged<V: Value>(name: Name, inputs: &[V], number: Option<u32>) -> Option<V> {
    let Name { operation, count, width, .. } = name;
    // Lanes are numbered through both inputs.
    let pick = |source: &dyn Fn(u32) -> u32| {
        (0..count)
            .map(source)
            .map(|index| Some(inputs.get((index / count) as usize)?.lane(width, index % count)))
            .collect::<Option<Vec<V>>>()
            .and_then(lanes::join)
    };
    let second = u32::from(operation.ends_with('2'));
    match (operation, inputs) {
        ("DUP", &[a]) => Some(a),
        ("NOT", &[a]) => Some(!a),
        ("AND", &[a, b]) => Some(a & b),
        ("BIC", &[a, b]) => Some(a & !b),
        ("ORN", &[a, b]) => Some(a | !b),
        ("EOR", &[a, b]) => Some(a ^ b),
        ("BSL" | "BSP", &[mask, yes, no]) | ("BIT", &[no, yes, mask]) | ("BIF", &[yes, no, mask]) => {
            Some(mask & yes | !mask & no)
        }
        ("ZIP1" | "ZIP2", _) => pick(&|index| index % 2 * count + index / 2 + second * count / 2),
        ("UZP1" | "UZP2", _) => pick(&|index| 2 * index + second),
        ("TRN1" | "TRN2", _) => pick(&|index| index % 2 * count + index / 2 * 2 + second),
        ("EXT", _) => number.filter(|&start| start < count).and_then(|start| pick(&|index| start + index)),
        ("REV16" | "REV32" | "REV64", _) => {
            operation[3..].parse::<u32>().ok().and_then(|group| pick(&|index| index ^ (group / width - 1)))
        }
        ("ADDP", &[a, b]) => {
            let all: Vec<V> = lanes::split(a, width).chain(lanes::split(b, width)).collect();
            lanes::join(all.chunks(2).map(|pair| pair[0] + pair[1]))
        }
        ("XTN", _) => narrowed(name, inputs, |lane| lane),
        ("SQXTN", _) => narrowed(name, inputs, |lane| Sign::Signed.saturate(lane, width)),
        ("SQXTUN", _) => narrowed(name, inputs, |lane| Sign::Unsigned.saturate(lane, width)),
        ("UQXTN", _) => narrowed(name, inputs, |lane| Sign::Unsigned.min(lane, lane.like(mask(width)))),
        _ => None,
    }
}

/// The low halves of what `change` makes of wide lanes. With two inputs they go above the first.
fn narrowed<V: Value>(name: Name, inputs: &[V], change: impl Fn(V) -> V) -> Option<V> {
    let half = lanes::join(
        lanes::split(*inputs.last()?, 2 * name.width).map(|lane| change(lane).bits(0, name.width)),
    )?;
    Some(if let [old, _] = inputs { half.concat(old.bits(0, 64)) } else { half })
}

/// Lane `index` of the half of `vector` that a widening instruction takes, at twice the width.
fn widened<V: Value>(name: Name, sign: Sign, vector: V, index: u32) -> V {
    let first = if name.bits() == 128 { name.count / 2 } else { 0 };
    sign.extend(vector.lane(name.width, first + index), 2 * name.width)
}

fn widening<V: Value>(name: Name, inputs: &[V]) -> Option<V> {
    let (sign, operation) = name.signed()?;
    let results = (0..64 / name.width).map(|index| {
        let (narrow, wide) =
            (|vector: V| widened(name, sign, vector, index), |vector: V| vector.lane(2 * name.width, index));
        Some(match (operation, inputs) {
            ("ADDL", &[a, b]) => narrow(a) + narrow(b),
            ("SUBL", &[a, b]) => narrow(a) - narrow(b),
            ("ADDW", &[a, b]) => wide(a) + narrow(b),
            ("SUBW", &[a, b]) => wide(a) - narrow(b),
            ("ABDL", &[a, b]) => lanes::absolute(narrow(a) - narrow(b)),
            ("ABAL", &[sum, a, b]) => wide(sum) + lanes::absolute(narrow(a) - narrow(b)),
            ("MULL", &[a, b]) => narrow(a) * narrow(b),
            ("MLAL", &[sum, a, b]) => wide(sum) + narrow(a) * narrow(b),
            ("MLSL", &[sum, a, b]) => wide(sum) - narrow(a) * narrow(b),
            _ => return None,
        })
    });
    lanes::join(results.collect::<Option<Vec<V>>>()?)
}

fn shift<V: Value>(name: Name, inputs: &[V], count: u32) -> Option<V> {
    let Name { operation, width, .. } = name;
    let (sign, source) = (Sign::of(operation.starts_with('S')), *inputs.last()?);
    let goes_left = operation.contains("SHL");
    if if goes_left { count >= width } else { !(1..=width).contains(&count) } {
        return None;
    }
    let lanes = lanes::split(source, width);
    match operation {
        "SHL" => lanes::join(lanes.map(|lane| lane.shl(count))),
        "SSHR" | "USHR" => lanes::join(lanes.map(|lane| sign.shift_right(lane, count))),
        "SSRA" | "USRA" => lanes::join(
            lanes.zip(lanes::split(inputs[0], width)).map(|(lane, sum)| sum + sign.shift_right(lane, count)),
        ),
        "SSHLL" | "USHLL" => {
            Some(V::from_lanes(64 / width, |index| widened(name, sign, source, index).shl(count)))
        }
        "SRSHR" | "URSHR" => lanes::join(
            lanes.map(|lane| sign.shift_right(lane, count) + lane.bit(count - 1).zero_extend(width)),
        ),
        "SHRN" => narrowed(name, inputs, |lane| lane.lshr(count)),
        "RSHRN" => narrowed(name, inputs, |lane| (lane + lane.like(1 << (count - 1))).lshr(count)),
        _ => None,
    }
}

fn reduction<V: Value>(name: Name, vector: V) -> Option<V> {
    let lanes = lanes::split(vector, name.width);
    match name.signed() {
        None if name.operation == "ADDV" => lanes.reduce(|a, b| a + b),
        Some((sign, "ADDLV")) => lanes.map(|lane| sign.extend(lane, 2 * name.width)).reduce(|a, b| a + b),
        Some((sign, "MINV")) => lanes.reduce(|a, b| sign.min(a, b)),
        Some((sign, "MAXV")) => lanes.reduce(|a, b| sign.max(a, b)),
        _ => None,
    }
}

fn by_lanes<V: Value, M: Machine<Value = V> + ?Sized>(
    machine: &mut M,
    name: Name,
    inputs: &[V],
) -> Option<V> {
    if inputs.iter().any(|input| input.width() != name.bits()) {
        return None;
    }
    let results = (0..name.count).map(|index| {
        let inputs: Vec<V> = inputs.iter().map(|input| input.lane(name.width, index)).collect();
        integer_lane(name.operation, &inputs)
            .or_else(|| super::float::arithmetic(machine, name.operation, &inputs))
    });
    lanes::join(results.collect::<Option<Vec<V>>>()?)
}

pub(super) fn integer_lane<V: Value>(operation: &str, inputs: &[V]) -> Option<V> {
    let (sign, width) = (Sign::of(operation.starts_with('S')), inputs.first()?.width());
    Some(match (operation, inputs) {
        ("NEG", &[a]) => -a,
        ("ABS", &[a]) => lanes::absolute(a),
        ("CLZ", &[a]) => a.leading_zeros(),
        ("ADD", &[a, b]) => a + b,
        ("SUB", &[a, b]) => a - b,
        ("MUL", &[a, b]) => a * b,
        ("MLA", &[sum, a, b]) => sum + a * b,
        ("MLS", &[sum, a, b]) => sum - a * b,
        ("CMEQ", &[a, b]) => a.equals(b).fill(width),
        ("CMTST", &[a, b]) => (!(a & b).is_zero()).fill(width),
        ("CMGT", &[a, b]) | ("CMLT", &[b, a]) => b.is_less(a).fill(width),
        ("CMGE", &[a, b]) | ("CMLE", &[b, a]) => (!a.is_less(b)).fill(width),
        ("CMHI", &[a, b]) => b.is_below(a).fill(width),
        ("CMHS", &[a, b]) => (!a.is_below(b)).fill(width),
        ("SMIN" | "UMIN", &[a, b]) => sign.min(a, b),
        ("SMAX" | "UMAX", &[a, b]) => sign.max(a, b),
        ("SABD" | "UABD", &[a, b]) => sign.distance(a, b),
        ("SQADD" | "UQADD", &[a, b]) => sign.saturating(a, b, |a, b| a + b),
        ("SQSUB" | "UQSUB", &[a, b]) => sign.saturating(a, b, |a, b| a - b),
        ("SHADD" | "UHADD", &[a, b]) => sign.halved(a, b, |a, b| a + b),
        ("SRHADD" | "URHADD", &[a, b]) => sign.halved(a, b, |a, b| a + b + a.like(1)),
        ("SHSUB" | "UHSUB", &[a, b]) => sign.halved(a, b, |a, b| a - b),
        ("SSHL" | "USHL", &[a, count]) => sign.shift_either_way(a, count),
        _ => return None,
    })
}
