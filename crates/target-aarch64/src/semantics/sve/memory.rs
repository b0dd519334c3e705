//! Loads and stores of one vector or predicate. An inactive lane touches no memory.

use mi_core::ir::Operand;
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Access, MAX_WIDTH, Machine, Value};

use super::{Name, width_of};
use crate::semantics::cpu::{Cpu, field};

/// What a name such as `LD1SH_D_IMM` says about the lanes.
#[derive(Clone, Copy)]
struct Elements {
    sign: Sign,
    /// The bits of one in memory, and in the register.
    stored: u32,
    width: u32,
}

impl Elements {
    /// `letters` follow the name of the operation.
    fn of(letters: &str, name: Name) -> Option<Self> {
        let sign = Sign::of(letters.len() > 1);
        let stored = width_of(letters.strip_prefix('S').unwrap_or(letters))?;
        // Only a load into doublewords can extend a word.
        let usual = if letters == "SW" { 64 } else { stored };
        let width = if name.form.len() == 1 { width_of(name.form)? } else { usual };
        Some(Self { sign, stored, width })
    }
}

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    operands: &[Operand],
) -> Option<()> {
    cpu.function.vector_scale()?;
    if let ("LDR" | "STR", "ZXI" | "PXI", &[data, base, Operand::Imm(index @ -256..256)]) =
        (name.operation, name.form, operands)
    {
        return whole_register(cpu, name, data, base, index);
    }
    let &[data, predicate, base, offset] = operands else { return None };
    if !cpu.is_predicate(predicate) {
        return None;
    }
    if let Some(letters) = name.operation.strip_prefix("LD1R") {
        let all = replicated(cpu, name, letters, [predicate, base, offset])?;
        return cpu.set_vector(data, &all);
    }
    let (kind, letters) = name.operation.split_once('1')?;
    let elements @ Elements { sign, stored, width } = Elements::of(letters, name)?;
    let active = cpu.active(predicate, width)?;
    let addresses: Vec<V> = match kind {
        "GLD" | "SST" => scattered(cpu, name, elements, base, offset)?,
        "LD" | "ST" | "LDNT" | "STNT" if name.form != "ZZR" => {
            let first = address(cpu, base, offset, stored / 8, cpu.lane_count(width))?;
            let granules = 0..cpu.lane_count(MAX_WIDTH);
            granules
                .map(|index| first + first.like((index * MAX_WIDTH / width * stored / 8).into()))
                .collect()
        }
        _ => return None,
    };
    // Each address serves one lane, or the lanes of a granule.
    let group = active.len() / addresses.len();
    let masks = active.chunks(group).filter_map(|bits| byte_mask(bits, stored));
    if kind.contains("LD") {
        let loaded =
            addresses.iter().zip(masks).map(|(&address, mask)| cpu.machine.load_masked(address, mask));
        let all: Vec<V> =
            loaded.flat_map(|it| lanes::split(it, stored)).map(|it| sign.extend(it, width)).collect();
        return cpu.set_vector(data, &all);
    }
    for ((&address, mask), values) in addresses.iter().zip(masks).zip(cpu.vector(data, width)?.chunks(group))
    {
        cpu.machine.store_masked(
            address,
            mask,
            lanes::join(values.iter().map(|value| value.bits(0, stored)))?,
        );
    }
    Some(())
}

fn byte_mask<V: Value>(active: &[V], stored: u32) -> Option<V> {
    lanes::join(active.iter().map(|bit| bit.fill(stored / 8)))
}

/// A register counts elements of `bytes`, and an immediate counts groups of `count` elements.
fn address<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    base: Operand,
    offset: Operand,
    bytes: u32,
    count: u32,
) -> Option<V> {
    let distance = match offset {
        Operand::Imm(index @ -8..8) => cpu.number(64, index * i64::from(bytes * count)),
        _ => cpu.get(offset, 64)?.shl(bytes.ilog2()),
    };
    Some(cpu.get(base, 64)? + distance)
}

/// The address of each lane of a gather or a scatter.
fn scattered<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    Elements { stored, width, .. }: Elements,
    base: Operand,
    offset: Operand,
) -> Option<Vec<V>> {
    if name.whole.ends_with("_IMM") {
        let distance = cpu.number(64, field(offset, 0..32)? * stored / 8);
        return Some(
            cpu.vector(base, width)?.into_iter().map(|base| base.zero_extend(64) + distance).collect(),
        );
    }
    let (base, shift) =
        (cpu.get(base, 64)?, if name.whole.ends_with("_SCALED") { (stored / 8).ilog2() } else { 0 });
    let extended = |index: V| match name.whole.contains("XTW") {
        true => Sign::of(name.whole.contains("SXTW")).extend(index.bits(0, 32), 64),
        false => index,
    };
    Some(cpu.vector(offset, width)?.into_iter().map(|index| base + extended(index).shl(shift)).collect())
}

/// One element in every active lane, or one granule in all.
fn replicated<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    letters: &str,
    [predicate, base, offset]: [Operand; 3],
) -> Option<Vec<V>> {
    if letters == "Q" {
        let width = width_of(name.form)?;
        let (count, active) = (MAX_WIDTH / width, cpu.active(predicate, width)?);
        let address = address(cpu, base, offset, width / 8, count)?;
        let granule = cpu.machine.load_masked(address, byte_mask(&active[..count as usize], width)?);
        return Some(vec![granule; cpu.lane_count(MAX_WIDTH) as usize]);
    }
    let Elements { sign, stored, width } = Elements::of(letters, name)?;
    let (active, distance) =
        (cpu.active(predicate, width)?, cpu.number(64, field(offset, 0..64)? * stored / 8));
    let (address, any) = (cpu.get(base, 64)? + distance, active.iter().copied().reduce(|a, b| a | b)?);
    let value = sign.extend(cpu.machine.load_masked(address, any.fill(stored / 8)), width);
    Some(active.into_iter().map(|bit| bit.select(value, value.like(0))).collect())
}

/// Spills and reloads. `index` counts registers.
fn whole_register<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: Name,
    data: Operand,
    base: Operand,
    index: i64,
) -> Option<()> {
    let (count, width) =
        if name.form == "ZXI" { (cpu.lane_count(MAX_WIDTH), MAX_WIDTH) } else { (1, cpu.lane_count(8)) };
    let (base, first) = (cpu.get(base, 64)?, index * i64::from(count));
    let addresses = (first..first + i64::from(count))
        .map(|piece| base + base.like((piece * i64::from(width / 8)) as u128));
    if name.operation == "LDR" {
        let pieces: Vec<V> =
            addresses.map(|address| cpu.machine.load(Access::Data, address, width)).collect();
        cpu.machine.write_wide(data.as_reg()?, &pieces);
    } else {
        for (address, piece) in addresses.zip(cpu.machine.read_wide(data.as_reg()?)) {
            cpu.machine.store(Access::Data, address, piece);
        }
    }
    Some(())
}
