//! NEON's loads and stores: of one lane, of a value for all lanes, and of whole or interleaved vectors.

use mi_core::ir::Operand;
use mi_core::semantics::{Access, MAX_WIDTH, Machine, Value, lanes};

use super::cpu::{Cpu, field};
use crate::reg;

/// The names are like `LD1i32`, `LD1Rv4s` and `ST2Twov8h_POST`.
pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: &str,
    operands: &[Operand],
) -> Option<()> {
    let (name, moves_base) = name.strip_suffix("_POST").map_or((name, false), |name| (name, true));
    let is_load = name.starts_with("LD");
    let (stride, shape) = name.strip_prefix("LD").or(name.strip_prefix("ST"))?.split_at_checked(1)?;
    let stride: u32 =
        stride.parse().ok().filter(|_| cpu.function.subtarget().architecture() != "aarch64_be")?;
    let (data, base) = match (moves_base, operands) {
        (false, &[ref data @ .., base]) | (true, &[_, ref data @ .., base, _]) => (data, base),
        _ => return None,
    };
    let bits = if let Some(width) = shape.strip_prefix('i') {
        let (width, &[.., vector, lane]) = (width.parse::<u32>().ok().filter(|_| stride == 1)?, data) else {
            return None;
        };
        let (address, vector, lane) =
            (cpu.get(base, 64)?, cpu.get(vector, 128)?, field(lane, 0..128 / width)?);
        if is_load {
            let value = cpu.machine.load(Access::Data, address, width);
            cpu.set(data[0], vector.with_bits(lane * width, value))?;
        } else {
            cpu.machine.store(Access::Data, address, vector.lane(width, lane));
        }
        width
    } else {
        let (registers, arrangement) = shape.split_once('v')?;
        let (count, size) = arrangement.split_at(arrangement.len().checked_sub(1)?);
        let (count, width): (u32, u32) = (count.parse().ok()?, 8 << "bhsd".find(size)?);
        let (address, &[tuple]) = (cpu.get(base, 64)?, data) else { return None };
        if registers == "R" && stride == 1 {
            let value = cpu.machine.load(Access::Data, address, width);
            cpu.set(tuple, lanes::splat(value, count * width))?;
            width
        } else {
            let registers =
                1 + ["One", "Two", "Three", "Four"].iter().position(|&word| word == registers)? as u32;
            whole_vectors(cpu, tuple, address, Layout { registers, count, width, stride })?;
            registers * count * width
        }
    };
    if let (true, &[result, .., step]) = (moves_base, operands) {
        let step = if step.reg_or_none() == reg::XZR { cpu.number(64, bits / 8) } else { cpu.get(step, 64)? };
        let moved = cpu.get(base, 64)? + step;
        cpu.set(result, moved)?;
    }
    Some(())
}

#[derive(Clone, Copy)]
struct Layout {
    registers: u32,
    /// The lanes of each register, and their width.
    count: u32,
    width: u32,
    /// How many elements in memory lie from one lane of a register to the next.
    stride: u32,
}

fn whole_vectors<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    tuple: Operand,
    address: V,
    layout: Layout,
) -> Option<()> {
    let Layout { registers, count, width, stride } = layout;
    let (operand, bits) = (tuple.as_reg()?, count * width);
    let addresses = (0..registers).map(|index| address + address.like((index * bits / 8).into()));
    // Where in memory each lane of the tuple lies.
    let places = (0..registers * count)
        .map(|lane| if stride == 1 { lane } else { lane % count * stride + lane / count } as usize);
    let joined = |elements: &[V], bits: u32| -> Vec<V> {
        elements
            .chunks((bits / width) as usize)
            .filter_map(|chunk| lanes::join(chunk.iter().copied()))
            .collect()
    };
    if operand.is_def() {
        let stored: Vec<V> = addresses
            .flat_map(|address| lanes::split(cpu.machine.load(Access::Data, address, bits), width))
            .collect();
        let pieces = joined(&places.map(|place| stored[place]).collect::<Vec<V>>(), MAX_WIDTH);
        if registers == 1 {
            return cpu.set(tuple, pieces[0]);
        }
        cpu.machine.write_wide(operand, &pieces);
        return Some(());
    }
    let held: Vec<V> =
        cpu.machine.read_wide(operand).into_iter().flat_map(|piece| lanes::split(piece, width)).collect();
    let mut stored = held.clone();
    for (place, &lane) in places.zip(&held) {
        *stored.get_mut(place)? = lane;
    }
    for (address, value) in addresses.zip(joined(&stored, bits)) {
        cpu.machine.store(Access::Data, address, value);
    }
    Some(())
}
