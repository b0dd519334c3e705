//! MVE's arithmetic.
//!
//! LLVM's names have the operation in capitals, then the kind and the width of lanes, as in `MVE_VQADD_qr_s16`.
//! An operation that is not spelt out here is an uninterpreted function: of each lane if lanes do not mix, so that
//! inactive ones have no bearing, and else of whole vectors and the mask.

use mi_core::ir::{Operand, RegOperand};
use mi_core::semantics::float::{self, Float};
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Expr, Value, mask};

use super::float::{ordered, pick_size};
use super::predication::{BYTES, active_bytes, first_lanes, inverted};
use super::step::Step;
use crate::condition::Condition;
use crate::op::*;
use crate::reg;
use crate::vector_predicate::VectorPredicate;

const BITS: u32 = 8 * BYTES;

/// Operations whose lanes do not mix, beyond those that have a definition.
const LANEWISE: &[&str] = &[
    "ABD", "BRSR", "CLS", "CVT", "MAXNM", "MINNM", "QDMLAH", "QDMLASH", "QDMULH", "QRDMLAH", "QRDMLASH",
    "QRDMULH", "QRSHL", "QSHL", "QSHLU", "RINT", "RMULH", "RSHL", "RSHR", "SLI", "SRI", "QRSHRN", "QRSHRUN",
    "QSHRN", "QSHRUN", "RSHRN",
];
/// Operations whose lanes mix only with a neighbour.
const PAIRWISE: &[&str] =
    &["CADD", "CMLA", "CMUL", "HCADD", "QDMULL", "QDMLADH", "QDMLSDH", "QRDMLADH", "QRDMLSDH"];
/// Operations that gather the active lanes into core registers.
const REDUCTIONS: &[&str] = &[
    "ABAV",
    "MAXAV",
    "MINAV",
    "MAXNMV",
    "MINNMV",
    "MAXNMAV",
    "MINNMAV",
    "MLSDAV",
    "MLSLDAV",
    "RMLALDAVH",
    "RMLSLDAVH",
];

/// The parts of an opcode's name.
#[derive(Clone, Copy)]
struct Name {
    whole: &'static str,
    operation: &'static str,
    /// What follows the operation.
    variant: &'static str,
    /// `i`, `s`, `u`, `f`, or whatever stands before the width.
    kind: char,
    width: u32,
}

impl Name {
    fn of(step: &Step) -> Option<Self> {
        let whole = step.function.tables().opcode_name(step.opcode());
        let rest = whole.strip_prefix("MVE_V")?;
        let (operation, variant) =
            rest.split_at(rest.find(|letter: char| !letter.is_ascii_uppercase()).unwrap_or(rest.len()));
        // `VPTv4s32` counts its lanes first.
        let typed = variant
            .strip_prefix('v')
            .map_or(variant, |counted| counted.trim_start_matches(|digit: char| digit.is_ascii_digit()));
        let (front, digits) =
            typed.split_at(typed.find(|digit: char| digit.is_ascii_digit()).unwrap_or(typed.len()));
        let width = digits.split(|digit: char| !digit.is_ascii_digit()).next()?.parse().unwrap_or(BITS);
        Some(Self { whole, operation, variant, kind: front.chars().next_back().unwrap_or(' '), width })
    }

    fn sign(self) -> Sign {
        Sign::of(self.kind == 's')
    }

    /// Whether it takes or fills the upper half of each wide lane.
    fn is_top(self) -> bool {
        self.variant.contains("th") || self.operation == "MULLT"
    }
}

/// Moves, which no mask applies to, and the instructions that open VPT blocks.
pub(super) fn unpredicated(step: &mut Step) -> Option<()> {
    let value = match step.opcode() {
        MVE_VPST => return Some(()),
        MQPRCopy => step.values().map(|[vector]| vector)?,
        MVE_VMOV_to_lane_8 | MVE_VMOV_to_lane_16 | MVE_VMOV_to_lane_32 => {
            let (width, [vector, scalar]) = (Name::of(step)?.width, step.values()?);
            vector.with_bits(width * step.number(2, BITS / width - 1)?, scalar.bits(0, width))
        }
        MVE_VMOV_from_lane_s8
        | MVE_VMOV_from_lane_u8
        | MVE_VMOV_from_lane_s16
        | MVE_VMOV_from_lane_u16
        | MVE_VMOV_from_lane_32 => {
            let (name, [vector]) = (Name::of(step)?, step.values()?);
            name.sign().extend(vector.lane(name.width, step.number(1, BITS / name.width - 1)?), 32)
        }
        MVE_VMOV_q_rr => {
            let ([vector, first, second], lane) = (step.values()?, step.number(4, 1)?);
            step.number(3, 3).filter(|&upper| upper == lane + 2)?;
            vector.with_bits(32 * lane, first).with_bits(32 * lane + 64, second)
        }
        _ => {
            let name = Name::of(step).filter(|name| name.operation == "PT")?;
            step.inputs.split_off_first()?;
            let (mask, result) = (active_bytes(step), compare(step, name)?);
            step.machine.write(RegOperand::def(reg::VPR), masked_predicate(result, mask));
            return Some(());
        }
    };
    step.write([value])
}

fn masked_predicate<'b>(register: Expr<'b>, mask: Option<Expr<'b>>) -> Expr<'b> {
    mask.map_or(register, |mask| register & mask.zero_extend(32))
}

pub(super) fn execute(step: &mut Step, predicate: VectorPredicate) -> Option<()> {
    let (name, mask) = (Name::of(step)?, active_bytes(step));
    let results = match name.operation {
        "PNOT" => vec![masked_predicate(inverted(step.values::<1>()?[0]), mask)],
        "CTP" => {
            vec![masked_predicate(first_lanes(step.values::<1>()?[0], name.width).zero_extend(32), mask)]
        }
        "CMP" => vec![masked_predicate(compare(step, name)?, mask)],
        "PSEL" => {
            let ([active, inactive], choice) = (step.values()?, step.read(predicate.mask.into())?);
            vec![lanes::blend(choice.bits(0, BYTES), active, inactive)]
        }
        "IDUP" | "DDUP" => {
            let ([start], count) = (step.values()?, BITS / name.width);
            let stride =
                u128::from(step.number(1, 8)?) * if name.operation == "IDUP" { 1 } else { u32::MAX.into() };
            let at = |index: u32| start + start.like(stride * u128::from(index));
            vec![Expr::from_lanes(count, |index| at(index).bits(0, name.width)), at(count)]
        }
        _ => match whole_vectors(step, name).or_else(|| by_lanes(step, name)) {
            Some(vector) => vec![vector],
            None => reduction(step, name, mask).or_else(|| uninterpreted(step, name, mask))?,
        },
    };
    let mut kept = Vec::new();
    for (index, value) in results.into_iter().enumerate() {
        kept.push(match mask.filter(|_| value.width() == BITS) {
            Some(mask) => lanes::blend(mask, value, step.previous(index, BITS)?),
            None => value,
        });
    }
    for (index, value) in kept.into_iter().enumerate() {
        step.machine.write(step.function.reg_operand(step.inst, index)?, value);
    }
    Some(())
}

fn whole_vectors<'b>(step: &mut Step<'_, 'b>, name: Name) -> Option<Expr<'b>> {
    if name.variant.starts_with("imm") && matches!(name.operation, "MOV" | "MVN" | "BIC" | "ORR") {
        let packed = step.number(step.inputs.len().checked_sub(1)?, 0x1fff)?;
        let (width, bits) = if name.kind == 'f' {
            (32, float::expand_immediate(packed & 0xff, 32))
        } else {
            // The opcode fixes most of the mode. Some of LLVM's patterns leave that part out of the number.
            let mode = match name.width {
                8 => 14,
                16 => 8 | packed >> 8 & 2,
                32 => packed >> 8 & 15,
                _ => 30,
            };
            modified_immediate(mode, (packed & 0xff).into())?
        };
        let constant = lanes::splat(step.machine.constant(width, bits), BITS);
        return match name.operation {
            "MOV" => Some(constant),
            "MVN" => Some(!constant),
            "BIC" => step.values().map(|[old]| old & !constant),
            _ => step.values().map(|[old]| old | constant),
        };
    }
    match name.operation {
        "AND" => step.values().map(|[a, b]| a & b),
        "BIC" => step.values().map(|[a, b]| a & !b),
        "ORR" => step.values().map(|[a, b]| a | b),
        "ORN" => step.values().map(|[a, b]| a | !b),
        "EOR" => step.values().map(|[a, b]| a ^ b),
        "MVN" => step.values().map(|[a]| !a),
        "REV" => {
            let width: u32 = name.variant.split_once('_')?.1.parse().ok()?;
            step.values().map(|[a]| {
                Expr::from_lanes(BITS / width, |index| a.lane(width, index ^ (name.width / width - 1)))
            })
        }
        _ => None,
    }
}

/// The width and the value of a lane, from the fields `op` and `cmode` and a byte.
fn modified_immediate(mode: u32, byte: u128) -> Option<(u32, u128)> {
    Some(match mode {
        0..=7 => (32, byte << (8 * (mode / 2))),
        8..=11 => (16, byte << (8 * (mode / 2 - 4))),
        12 => (32, byte << 8 | 0xff),
        13 => (32, byte << 16 | 0xffff),
        14 => (8, byte),
        30 => (64, (0..8).map(|bit| ((byte >> bit & 1) * 0xff) << (8 * bit)).sum()),
        _ => return None,
    })
}

/// The values of the inputs before the vector predicate.
fn inputs<'b>(step: &mut Step<'_, 'b>) -> Option<Vec<Expr<'b>>> {
    step.inputs.iter().map(|&operand| step.read(operand)).collect()
}

/// A lane of a vector. A scalar has its low bits in every lane.
fn lane<V: Value>(value: V, width: u32, index: u32) -> V {
    if value.width() == BITS { value.lane(width, index) } else { value.zero_extend(width) }
}

fn by_lanes<'b>(step: &mut Step<'_, 'b>, name: Name) -> Option<Expr<'b>> {
    let is_long =
        matches!(name.operation, "MOVL" | "MULLB" | "MULLT" | "SHLL") || PAIRWISE.contains(&name.operation);
    // A conversion between two formats names both.
    let is_conversion = name.variant.starts_with("f16f32") || name.variant.starts_with("f32f16");
    let width = if is_conversion { 32 } else { name.width << u32::from(is_long) };
    let (inputs, amount) =
        (inputs(step)?, step.inputs.last().and_then(|last| u32::try_from(last.as_imm()?).ok()));
    let results = (0..BITS / width).map(|index| {
        let lanes: Vec<Expr> = inputs.iter().map(|&input| lane(input, width, index)).collect();
        let known = if name.kind == 'f' || name.operation == "CVT" {
            float_lane(step, name, &lanes)
        } else {
            integer_lane(name, &lanes, amount)
        };
        let is_lanewise = LANEWISE.contains(&name.operation) || PAIRWISE.contains(&name.operation);
        known.or_else(|| {
            // All the bits of a scalar may count.
            let scalars = inputs.iter().filter(|input| input.width() < BITS && width < 32);
            let all: Vec<Expr> = lanes.iter().chain(scalars).copied().collect();
            is_lanewise.then(|| step.machine.uninterpreted(name.whole, &all, width))
        })
    });
    lanes::join(results.collect::<Option<Vec<_>>>()?)
}

fn integer_lane<V: Value>(name: Name, inputs: &[V], amount: Option<u32>) -> Option<V> {
    let (sign, width) = (name.sign(), name.width);
    let half = |wide: V| wide.lane(width, name.is_top().into());
    let narrowed =
        |old: V, new: V| old.with_bits(u32::from(name.is_top()) * width / 2, new.bits(0, width / 2));
    let saturated_negation = |a: V| sign.saturating(a.like(0), a, |zero, a| zero - a);
    Some(match (name.operation, inputs) {
        ("DUP", &[a]) => a,
        ("NEG", &[a]) => -a,
        ("ABS", &[a]) => lanes::absolute(a),
        ("CLZ", &[a]) => a.leading_zeros(),
        ("ADD", &[a, b]) => a + b,
        ("SUB", &[a, b]) => a - b,
        ("MUL", &[a, b]) => a * b,
        ("MIN", &[a, b]) => sign.min(a, b),
        ("MAX", &[a, b]) => sign.max(a, b),
        ("MINA", &[a, b]) => Sign::Unsigned.min(a, lanes::absolute(b)),
        ("MAXA", &[a, b]) => Sign::Unsigned.max(a, lanes::absolute(b)),
        ("QNEG", &[a]) => saturated_negation(a),
        ("QABS", &[a]) => a.sign().select(saturated_negation(a), a),
        ("ABD", &[a, b]) => sign.distance(a, b),
        ("QADD", &[a, b]) => sign.saturating(a, b, |a, b| a + b),
        ("QSUB", &[a, b]) => sign.saturating(a, b, |a, b| a - b),
        ("HADD", &[a, b]) => sign.halved(a, b, |a, b| a + b),
        ("RHADD", &[a, b]) => sign.halved(a, b, |a, b| a + b + a.like(1)),
        ("HSUB", &[a, b]) => sign.halved(a, b, |a, b| a - b),
        ("QMOVN", &[old, a]) if sign == Sign::Signed => narrowed(old, sign.saturate(a, width / 2)),
        ("QMOVN", &[old, a]) => narrowed(old, sign.min(a, a.like(mask(width / 2)))),
        ("QMOVUN", &[old, a]) => narrowed(old, Sign::Unsigned.saturate(a, width / 2)),
        ("MULH", &[a, b]) => sign.long_product(a, b).lane(width, 1),
        ("MLA", &[sum, a, b]) => sum + a * b,
        ("MLAS", &[a, b, sum]) => a * b + sum,
        ("SHR", &[a, _]) => sign.shift_right(a, amount?),
        ("SHL", &[a, _]) if let Some(amount) = amount => a.shl(amount),
        ("SHL", &[a, count]) => sign.shift_either_way(a, count),
        ("MOVL", &[a]) => sign.extend(half(a), 2 * width),
        ("SHLL", &[a, ..]) => sign.extend(half(a), 2 * width).shl(amount.unwrap_or(width)),
        ("MULLB" | "MULLT", &[a, b]) if name.kind != 'p' => sign.long_product(half(a), half(b)),
        ("MOVN", &[old, a]) => narrowed(old, a),
        ("SHRN", &[old, a, _]) => narrowed(old, a.lshr(amount?)),
        _ => return None,
    })
}

fn float_lane<'b>(step: &mut Step<'_, 'b>, name: Name, inputs: &[Expr<'b>]) -> Option<Expr<'b>> {
    let mut apply = |operation: Float, inputs: &[Expr<'b>]| step.machine.float(operation, inputs, name.width);
    Some(match (name.operation, inputs) {
        ("NEG", &[a]) => float::negate(a),
        ("ABS", &[a]) => float::absolute(a),
        ("ADD", _) => apply(Float::Add, inputs),
        ("SUB", _) => apply(Float::Sub, inputs),
        ("MUL", _) => apply(Float::Mul, inputs),
        ("FMA", &[a, b, sum]) if name.variant.starts_with("_qr_S") => {
            float::multiply_add(step.machine, [a, b, sum], false)
        }
        ("FMA" | "FMS", &[sum, a, b]) => {
            float::multiply_add(step.machine, [a, b, sum], name.operation == "FMS")
        }
        ("MINNMA", &[a, b]) => pick_size(a, b, |a, b| a.is_below(b)),
        ("MAXNMA", &[a, b]) => pick_size(a, b, |a, b| b.is_below(a)),
        ("CVT", &[a, ref fraction @ ..]) => {
            let conversion = match name.variant {
                "f32s32n" | "f16s16n" | "f32s32_fix" => Float::FromSigned,
                "f32u32n" | "f16u16n" | "f32u32_fix" => Float::FromUnsigned,
                "s32f32z" | "s16f16z" | "s32f32_fix" => Float::ToSigned,
                "u32f32z" | "u16f16z" | "u32f32_fix" => Float::ToUnsigned,
                _ => return None,
            };
            if fraction.is_empty() {
                apply(conversion, inputs)
            } else {
                float::convert_fixed(step.machine, conversion, a, name.width, step.number(1, 32)?)?
            }
        }
        _ => return None,
    })
}

/// The results of an operation that gathers lanes. The variants with `x` mix each lane with its neighbour.
fn reduction<'b>(step: &mut Step<'_, 'b>, name: Name, mask: Option<Expr<'b>>) -> Option<Vec<Expr<'b>>> {
    let (vectors, scalars): (Vec<Expr>, Vec<Expr>) =
        inputs(step)?.into_iter().partition(|input| input.width() == BITS);
    let (sign, width) = (name.sign(), name.width);
    let where_active = |index: u32, yes: Expr<'b>, no: Expr<'b>| {
        mask.map_or(yes, |mask| mask.bit(index * width / 8).select(yes, no))
    };
    let total_width = 32 * step.function.desc(step.inst).def_count() as u32;
    let total = match name.operation {
        _ if name.variant.contains('x') => return None,
        "ADDV" | "ADDLV" | "MLADAV" | "MLALDAV" => {
            let terms = (0..BITS / width).map(|index| {
                let factors =
                    vectors.iter().map(|vector| sign.extend(vector.lane(width, index), total_width));
                factors.reduce(|a, b| a * b).map(|term| where_active(index, term, term.like(0)))
            });
            let sum = terms.flatten().reduce(|a, b| a + b)?;
            lanes::join(scalars).map_or(sum, |start| start + sum)
        }
        "MINV" | "MAXV" => {
            let (pick, vector) =
                (if name.operation == "MINV" { Sign::min } else { Sign::max }, vectors.first()?);
            let start = scalars.first()?.bits(0, width);
            sign.extend(
                (0..BITS / width).fold(start, |best, index| {
                    where_active(index, pick(sign, best, vector.lane(width, index)), best)
                }),
                32,
            )
        }
        operation if REDUCTIONS.contains(&operation) => {
            let active = |vector: &Expr<'b>| {
                Expr::from_lanes(BITS / width, |index| {
                    where_active(index, vector.lane(width, index), vector.constant(width, 0))
                })
            };
            let inputs: Vec<Expr> = vectors.iter().map(active).chain(scalars).chain(mask).collect();
            step.machine.uninterpreted(name.whole, &inputs, total_width)
        }
        _ => return None,
    };
    Some(lanes::split(total, 32).collect())
}

fn uninterpreted<'b>(step: &mut Step<'_, 'b>, name: Name, mask: Option<Expr<'b>>) -> Option<Vec<Expr<'b>>> {
    let (desc, mut inputs) = (step.function.desc(step.inst), inputs(step)?);
    if desc.implicit_defs().len() > 0 || desc.implicit_uses().any(|used| used != reg::FPSCR_RM) {
        return None;
    }
    inputs.extend(mask);
    let mut results = Vec::new();
    for index in 0..desc.def_count() {
        let width = step.function.tables().class_bits(desc.operand(index)?.class()?);
        inputs.push(step.read(Operand::Imm(index as i64))?);
        results.push(step.machine.uninterpreted(name.whole, &inputs, width));
    }
    Some(results)
}

type Test<V> = fn(V, V) -> V;

/// The predicate register that a compare gives. Opposite conditions share their test.
fn compare<'b>(step: &mut Step<'_, 'b>, name: Name) -> Option<Expr<'b>> {
    use Condition::*;
    let condition = Condition::of(*step.inputs.get(2)?)?;
    let (test, is_inverted): (Test<Expr>, bool) = match (name.kind, condition) {
        ('i', Eq | Ne) => (Expr::equals, condition == Ne),
        ('u', Hs) => (Expr::is_below, true),
        ('u', Hi) => (|a, b| b.is_below(a), false),
        ('s', Lt | Ge) => (Expr::is_less, condition == Ge),
        ('s', Gt | Le) => (|a, b| b.is_less(a), condition == Le),
        ('f', Eq | Ne) => (|a, b| ordered(a, b, Expr::equals), condition == Ne),
        ('f', Ge | Lt) => (|a, b| ordered(a, b, |a, b| !a.is_less(b)), condition == Lt),
        ('f', Gt | Le) => (|a, b| ordered(a, b, |a, b| b.is_less(a)), condition == Le),
        _ => return None,
    };
    let ([a, b], width) = (step.values()?, name.width);
    let holds = Expr::from_lanes(BITS / width, |index| {
        test(lane(a, width, index), lane(b, width, index)).fill(width / 8)
    });
    Some(if is_inverted { !holds } else { holds }.zero_extend(32))
}
