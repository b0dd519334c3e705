//! Vectors that are made of scalars, and of the lanes of others.

use mi_core::ir::Operand;
use mi_core::semantics::float::expand_immediate;
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Machine, Value};

use super::{Name, width_of};
use crate::immediate::{LogicalImmediate, Width};
use crate::semantics::cpu::{Cpu, field};

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    operands: &[Operand],
) -> Option<()> {
    let (&result, inputs) = operands.split_first()?;
    if let ("PUNPKLO" | "PUNPKHI", &[source]) = (name.operation, inputs) {
        let count = cpu.exact_lane_count(16)?;
        let half = cpu.predicate(source)?.lane(count, name.operation.ends_with("HI").into());
        return cpu.set(result, lanes::join(lanes::split(half, 1).map(|bit| bit.zero_extend(2)))?);
    }
    if let ("DUPM", &[Operand::Imm(mask)]) = (name.operation, inputs) {
        let value = cpu.number(64, LogicalImmediate(mask).value(Width::X)?);
        return cpu.set_vector(result, &vec![value; cpu.lane_count(64) as usize]);
    }
    let width = width_of(name.rest)?;
    let count = cpu.lane_count(width) as usize;
    let all = match (name.operation, name.form, inputs) {
        ("DUP" | "FDUP", "ZI" | "ZR", _) => vec![scalar(cpu, name, width, inputs)?; count],
        ("DUP", "ZZI", &[source, index]) => {
            let (all, index) = (cpu.vector(source, width)?, field(index, 0..512 / width)?);
            if index >= 128 / width {
                cpu.exact_lane_count(width)?;
            }
            vec![all.get(index as usize).copied().unwrap_or(all[0].like(0)); count]
        }
        ("CPY" | "FCPY", "ZPmI" | "ZPmR" | "ZPmV", &[old, predicate, ref value @ ..]) => {
            let (value, old) = (scalar(cpu, name, width, value)?, cpu.vector(old, width)?);
            select(&cpu.active(predicate, width)?, &vec![value; count], &old)
        }
        ("CPY", "ZPzI", &[predicate, ref value @ ..]) => {
            let value = scalar(cpu, name, width, value)?;
            select(&cpu.active(predicate, width)?, &vec![value; count], &vec![value.like(0); count])
        }
        ("SEL", "ZPZZ", &[predicate, yes, no]) => {
            select(&cpu.active(predicate, width)?, &cpu.vector(yes, width)?, &cpu.vector(no, width)?)
        }
        ("INDEX", _, &[start, step]) => {
            let [start, step] = [start, step].map(|operand| match operand {
                Operand::Imm(number @ -16..16) => Some(cpu.number(width, number)),
                _ => Some(cpu.get(operand, width.max(32))?.bits(0, width)),
            });
            let (start, step) = start.zip(step)?;
            (0..cpu.exact_lane_count(width)?).map(|index| start + step * step.like(index.into())).collect()
        }
        ("SUNPKLO" | "SUNPKHI" | "UUNPKLO" | "UUNPKHI", "ZZ", &[source]) => {
            cpu.exact_lane_count(width)?;
            let (narrow, sign) = (cpu.vector(source, width / 2)?, Sign::of(name.operation.starts_with('S')));
            let half = &narrow[if name.operation.ends_with("HI") { count } else { 0 }..][..count];
            half.iter().map(|&lane| sign.extend(lane, width)).collect()
        }
        (_, "ZZ" | "ZZZ", _) => {
            let sources = sources(name.operation, cpu.exact_lane_count(width)? as usize)?;
            let all = inputs.iter().map(|&it| cpu.vector(it, width)).collect::<Option<Vec<_>>>()?.concat();
            sources.into_iter().map(|index| all.get(index).copied()).collect::<Option<_>>()?
        }
        (_, "PP" | "PPP", _) => {
            let sources = sources(name.operation, cpu.exact_lane_count(width)? as usize)?;
            let predicates: Vec<V> = inputs.iter().map(|&it| cpu.predicate(it)).collect::<Option<_>>()?;
            let all: Vec<V> = predicates.into_iter().flat_map(|it| lanes::split(it, width / 8)).collect();
            let picked: Vec<V> =
                sources.into_iter().map(|index| all.get(index).copied()).collect::<Option<_>>()?;
            return cpu.set(result, lanes::join(picked)?);
        }
        _ => return None,
    };
    cpu.set_vector(result, &all)
}

fn select<V: Value>(active: &[V], yes: &[V], no: &[V]) -> Vec<V> {
    active.iter().zip(yes).zip(no).map(|((active, &yes), &no)| active.select(yes, no)).collect()
}

/// The value that an instruction copies to many lanes.
fn scalar<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    width: u32,
    operands: &[Operand],
) -> Option<V> {
    match *operands {
        [Operand::Reg(register)] => Some(cpu.machine.read(register).bits(0, width)),
        [byte] if name.operation.starts_with('F') => {
            Some(cpu.machine.constant(width, expand_immediate(field(byte, 0..256)?, width)))
        }
        // Selection gives the byte without its sign, and other passes give it with.
        [Operand::Imm(byte @ -128..256), Operand::Imm(shift @ (0 | 8))] if shift < width.into() => {
            Some(cpu.number(width, i64::from(byte as i8) << shift))
        }
        _ => None,
    }
}

/// Where each of `count` lanes comes from. Lanes are numbered through all inputs.
fn sources(operation: &str, count: usize) -> Option<Vec<usize>> {
    let second = usize::from(operation.ends_with('2'));
    let source = |index: usize| match operation {
        "ZIP1" | "ZIP2" => Some(index % 2 * count + index / 2 + second * count / 2),
        "UZP1" | "UZP2" => Some(2 * index + second),
        "TRN1" | "TRN2" => Some(index % 2 * count + index / 2 * 2 + second),
        "REV" => Some(count - 1 - index),
        _ => None,
    };
    (0..count).map(source).collect()
}
