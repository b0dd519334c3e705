//! Predicates: how they are made, combined and tested, and the counts of lanes.

use mi_core::ir::Operand;
use mi_core::semantics::float;
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Machine, Value};

use super::{Name, width_of};
use crate::semantics::cpu::{Cpu, field};

/// The pattern of every lane.
const ALL: u32 = 31;

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    operands: &[Operand],
) -> Option<()> {
    if let ("PTEST", &[governing, tested]) = (name.operation, operands) {
        let (governing, tested) = (cpu.predicate(governing)?, cpu.predicate(tested)?);
        test(cpu, governing, tested);
        return Some(());
    }
    let (&result, inputs) = operands.split_first()?;
    // An instruction that sets the flags tests its result in the lanes of a governing predicate.
    let (value, governing) = match (name.operation, name.form, inputs) {
        ("PFALSE", "", []) => (cpu.number(cpu.lane_count(8), 0), None),
        ("PTRUE" | "PTRUES", size, &[pattern]) => {
            let (width, pattern) = (width_of(size)?, field(pattern, 0..32)?);
            let all = cpu.lane_count(width);
            let count = if pattern == ALL { all } else { counted(pattern, cpu.exact_lane_count(width)?) };
            let value = spread((0..all).map(|index| cpu.number(1, index < count)), width)?;
            (value, (name.operation == "PTRUES").then_some(value))
        }
        ("WHILELO" | "WHILELT" | "WHILELS" | "WHILELE", "PXX" | "PWW", &[start, limit]) => {
            let (width, bits) = (name.width()?, if name.form == "PXX" { 64 } else { 32 });
            let (count, start, limit) =
                (cpu.exact_lane_count(width)?, cpu.get(start, bits)?, cpu.get(limit, bits)?);
            let active = (0..count).map(|index| is_within(name.operation, start, limit, index));
            (spread(active, width)?, spread((0..count).map(|_| start.constant(1, 1)), width))
        }
        ("SEL", "PPPP", &[choice, yes, no]) => {
            let (choice, yes, no) = (cpu.predicate(choice)?, cpu.predicate(yes)?, cpu.predicate(no)?);
            (choice & yes | !choice & no, None)
        }
        (operation, "PPzPP", &[governing, a, b]) => {
            let (governing, a, b) = (cpu.predicate(governing)?, cpu.predicate(a)?, cpu.predicate(b)?);
            let plain = operation.strip_suffix('S');
            (governing & combined(plain.unwrap_or(operation), a, b)?, plain.map(|_| governing))
        }
        (operation, "PPzZZ" | "PPzZI" | "PPzZ0", &[governing, left, ref right @ ..]) => {
            let width = name.width()?;
            let (active, left) = (cpu.active(governing, width)?, cpu.vector(left, width)?);
            let range =
                if matches!(operation, "CMPHI" | "CMPHS" | "CMPLO" | "CMPLS") { 0..128 } else { -16..16 };
            let right = match *right {
                [] => vec![left[0].like(0); left.len()],
                [Operand::Imm(number)] if range.contains(&number) => {
                    vec![cpu.number(width, number); left.len()]
                }
                [vector] => cpu.vector(vector, width)?,
                _ => return None,
            };
            let holds = |index: usize| Some(active[index] & compared(operation, left[index], right[index])?);
            let value = spread((0..left.len()).map(holds).collect::<Option<Vec<V>>>()?, width)?;
            (value, spread(active, width).filter(|_| operation.starts_with("CMP")))
        }
        _ => return count(cpu, name, inputs).and_then(|value| cpu.set(result, value)),
    };
    if let Some(governing) = governing {
        test(cpu, governing, value);
    }
    cpu.set(result, value)
}

/// The predicate that has one of `bits` for each lane of `width` bits.
fn spread<V: Value>(bits: impl IntoIterator<Item = V>, width: u32) -> Option<V> {
    lanes::join(bits.into_iter().map(|bit| bit.zero_extend(width / 8)))
}

/// Sets N if the first governed bit of `value` is set, Z if none is, and C unless the last is.
fn test<V: Value, M: Machine<Value = V> + ?Sized>(cpu: &mut Cpu<'_, M>, governing: V, value: V) {
    let set = governing & value;
    let flags = if cpu.function.vector_scale().is_some() {
        let (first, last) = (!(set & -governing).is_zero(), (governing & !value).is_below(set));
        first.concat(set.is_zero()).concat(!last).concat(first.like(0))
    } else {
        cpu.machine.uninterpreted("PTEST_PP", &[governing, set], 4)
    };
    cpu.set_flags(flags);
}

/// Whether a counter from `start` stays below `limit`, or not above it, for `index` steps.
fn is_within<V: Value>(operation: &str, start: V, limit: V, index: u32) -> V {
    let sign = Sign::of(matches!(operation, "WHILELT" | "WHILELE"));
    let (index, room) = (start.like(index.into()), limit - start);
    if matches!(operation, "WHILELO" | "WHILELT") {
        return sign.is_less(start, limit) & index.is_below(room);
    }
    // The counter wraps, so it never passes the greatest number.
    let is_greatest = sign.is_less(limit + limit.like(1), limit);
    !sign.is_less(limit, start) & !room.is_below(index) | is_greatest
}

fn combined<V: Value>(operation: &str, a: V, b: V) -> Option<V> {
    Some(match operation {
        "AND" => a & b,
        "ORR" => a | b,
        "EOR" => a ^ b,
        "BIC" => a & !b,
        "ORN" => a | !b,
        "NAND" => !(a & b),
        "NOR" => !(a | b),
        _ => return None,
    })
}

fn compared<V: Value>(operation: &str, a: V, b: V) -> Option<V> {
    if let Some(relation) = operation.strip_prefix("CMP") {
        let sign = Sign::of(matches!(relation, "GT" | "GE" | "LT" | "LE"));
        return match relation {
            "EQ" => Some(a.equals(b)),
            "NE" => Some(!a.equals(b)),
            "GT" | "HI" => Some(sign.is_less(b, a)),
            "GE" | "HS" => Some(!sign.is_less(a, b)),
            "LT" | "LO" => Some(sign.is_less(a, b)),
            "LE" | "LS" => Some(!sign.is_less(b, a)),
            _ => None,
        };
    }
    let (relation, order) = match operation.split_at_checked(3)? {
        ("FCM", relation) => (relation, float::compare(a, b)),
        ("FAC", relation) => (relation, float::compare(float::absolute(a), float::absolute(b))),
        _ => return None,
    };
    match relation {
        "EQ" => Some(order.is_equal),
        "NE" => Some(!order.is_equal),
        "GT" => Some(order.is_greater),
        "GE" => Some(order.is_greater | order.is_equal),
        "LT" => Some(order.is_less),
        "LE" => Some(order.is_less | order.is_equal),
        "UO" => Some(order.is_unordered),
        _ => None,
    }
}

/// How many of `lanes` a pattern takes.
fn counted(pattern: u32, lanes: u32) -> u32 {
    let if_there = |count: u32| if count <= lanes { count } else { 0 };
    match pattern {
        0 => 1 << lanes.ilog2(),
        1..=8 => if_there(pattern),
        9..=13 => if_there(16 << (pattern - 9)),
        29 => lanes - lanes % 4,
        30 => lanes - lanes % 3,
        ALL => lanes,
        _ => 0,
    }
}

/// The instructions that give a number of lanes or of bytes, or that add one to a register.
fn count<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    inputs: &[Operand],
) -> Option<V> {
    let bytes = i64::from(cpu.exact_lane_count(8)?);
    match (name.operation, name.form, inputs) {
        ("RDVLI", "XI", &[Operand::Imm(times @ -32..32)]) => Some(cpu.number(64, times * bytes)),
        ("ADDVL" | "ADDPL", "XXI", &[base, Operand::Imm(times @ -32..32)]) => {
            let step = if name.operation == "ADDVL" { bytes } else { bytes / 8 };
            Some(cpu.get(base, 64)? + cpu.number(64, times * step))
        }
        ("CNTP", "XPP", &[governing, counted]) => {
            let (governing, counted) =
                (cpu.active(governing, name.width()?)?, cpu.active(counted, name.width()?)?);
            governing.into_iter().zip(counted).map(|(a, b)| (a & b).zero_extend(64)).reduce(|a, b| a + b)
        }
        (operation, "XPiI", &[ref old @ .., pattern, times]) => {
            let (operation, size) = operation.split_at_checked(3)?;
            let lanes = counted(field(pattern, 0..32)?, cpu.exact_lane_count(width_of(size)?)?);
            let amount = cpu.number(64, lanes * field(times, 1..17)?);
            match (operation, old) {
                ("CNT", []) => Some(amount),
                ("INC", &[old]) => Some(cpu.get(old, 64)? + amount),
                ("DEC", &[old]) => Some(cpu.get(old, 64)? - amount),
                _ => None,
            }
        }
        _ => None,
    }
}
