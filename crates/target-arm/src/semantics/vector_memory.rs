//! MVE's loads and stores: contiguous and interleaving ones, gathers and scatters, and the spills of tuples.
//!
//! LLVM names them by the size in memory, the kind and width of lanes, and the mode, as in `MVE_VLDRHS32_post`.

use mi_core::ir::{Function, Inst};
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Access, Expr, Value};

use super::predication::{BYTES, active_bytes};
use super::step::Step;
use crate::op::*;

#[derive(Clone, Copy)]
struct Form {
    is_store: bool,
    /// The bits of an element in memory, and of a lane.
    stored: u32,
    width: u32,
    sign: Sign,
    mode: &'static str,
}

impl Form {
    fn of(function: &Function, inst: Inst) -> Option<Self> {
        let name = function.tables().opcode_name(function.opcode(inst));
        let rest = name.strip_prefix("MVE_VLDR").or_else(|| name.strip_prefix("MVE_VSTR"))?;
        let (sizes, mode) = rest.split_once('_').unwrap_or((rest, ""));
        let (stored, lane) = sizes.split_at_checked(1)?;
        Some(Self {
            is_store: name.starts_with("MVE_VSTR"),
            stored: 8 << "BHWD".find(stored)?,
            width: lane.trim_start_matches(['S', 'U']).parse().ok()?,
            sign: Sign::of(lane.starts_with('S')),
            mode,
        })
    }
}

pub(super) fn is_access(function: &Function, inst: Inst) -> bool {
    Form::of(function, inst).is_some()
}

/// The bytes that the address and the offset of a contiguous access are multiples of.
pub(super) fn offset_unit(function: &Function, inst: Inst) -> Option<i64> {
    Form::of(function, inst)
        .filter(|form| matches!(form.mode, "" | "pre" | "post"))
        .map(|form| (form.stored / 8).into())
}

pub(super) fn execute(step: &mut Step) -> Option<()> {
    let form = Form::of(step.function, step.inst).filter(|_| !step.is_big_endian())?;
    let mask = active_bytes(step);
    let source = if form.is_store {
        Some(step.inputs.split_off_first().and_then(|&source| step.read(source))?)
    } else {
        None
    };
    let [base, offset] = step.values()?;
    let (moved, loaded) = if matches!(form.mode, "" | "pre" | "post") {
        (
            base + offset,
            contiguous(step, form, if form.mode == "post" { base } else { base + offset }, mask, source),
        )
    } else {
        let shift = if form.mode == "rq" { (form.stored / 8).ilog2() } else { 0 };
        let addresses: Vec<Expr> = if form.mode.starts_with("rq") {
            lanes::split(offset, form.width).map(|index| base + index.zero_extend(32).shl(shift)).collect()
        } else {
            lanes::split(base, 32).map(|lane| lane + offset).collect()
        };
        if form.width == 64 {
            return None;
        }
        let loaded = scattered(step, form, &addresses, mask, source);
        (if form.mode == "qi_pre" { lanes::join(addresses)? } else { base }, loaded)
    };
    let moves_base = form.mode.ends_with("pre") || form.mode == "post";
    for (index, value) in moves_base.then_some(moved).into_iter().chain(loaded).enumerate() {
        step.machine.write(step.function.reg_operand(step.inst, index)?, value);
    }
    Some(())
}

/// The mask of the bytes in memory. An element goes by the lowest bit of its lane.
fn mask_in_memory<'b>(form: Form, mask: Expr<'b>) -> Expr<'b> {
    Expr::from_lanes(8 * BYTES / form.width, |lane| mask.bit(lane * form.width / 8).fill(form.stored / 8))
}

fn transfer<'b>(
    step: &mut Step<'_, 'b>,
    address: Expr<'b>,
    width: u32,
    mask: Option<Expr<'b>>,
    value: Option<Expr<'b>>,
) -> Option<Expr<'b>> {
    match (mask, value) {
        (None, None) => return Some(step.machine.load(Access::Data, address, width)),
        (Some(mask), None) => return Some(step.machine.load_masked(address, mask)),
        (None, Some(value)) => step.machine.store(Access::Data, address, value),
        (Some(mask), Some(value)) => step.machine.store_masked(address, mask, value),
    }
    None
}

/// Stores `source`, or else gives what it loads.
fn contiguous<'b>(
    step: &mut Step<'_, 'b>,
    form: Form,
    address: Expr<'b>,
    mask: Option<Expr<'b>>,
    source: Option<Expr<'b>>,
) -> Option<Expr<'b>> {
    let (count, mask) = (8 * BYTES / form.width, mask.map(|mask| mask_in_memory(form, mask)));
    if form.stored == form.width {
        return transfer(step, address, 8 * BYTES, mask, source);
    }
    let narrowed =
        source.map(|source| Expr::from_lanes(count, |lane| source.bits(lane * form.width, form.stored)));
    let loaded = transfer(step, address, count * form.stored, mask, narrowed)?;
    lanes::join(lanes::split(loaded, form.stored).map(|element| form.sign.extend(element, form.width)))
}

/// The same, with an address for each lane.
fn scattered<'b>(
    step: &mut Step<'_, 'b>,
    form: Form,
    addresses: &[Expr<'b>],
    mask: Option<Expr<'b>>,
    source: Option<Expr<'b>>,
) -> Option<Expr<'b>> {
    let (mask, mut loaded) = (mask.map(|mask| mask_in_memory(form, mask)), Vec::new());
    for (lane, &address) in (0..).zip(addresses) {
        let element = source.map(|source| source.bits(lane * form.width, form.stored));
        loaded.extend(transfer(
            step,
            address,
            form.stored,
            mask.map(|mask| mask.lane(form.stored / 8, lane)),
            element,
        ));
    }
    lanes::join(loaded.into_iter().map(|element| form.sign.extend(element, form.width)))
}

/// One stage of an access to two or four vectors whose lanes take turns in memory, as in `MVE_VLD21_16_wb`.
pub(super) fn interleaved(step: &mut Step) -> Option<()> {
    let name = step.function.tables().opcode_name(step.opcode());
    let (digits, rest) = name.strip_prefix("MVE_VLD").or(name.strip_prefix("MVE_VST"))?.split_once('_')?;
    let (digits, width): (u32, u32) = (digits.parse().ok()?, rest.trim_end_matches("_wb").parse().ok()?);
    let (count, stage, is_load) = (digits / 10, digits % 10, name.starts_with("MVE_VLD"));
    let (&[tuple, base], false) = (step.inputs, step.is_big_endian()) else { return None };
    let (mut vectors, base) = (step.machine.read_wide(tuple.as_reg()?), step.read(base)?);
    // Each stage moves two of the doublewords in memory.
    for doubleword in [stage, if count == 2 { 3 - stage } else { 4 + (stage + 1) % 4 }] {
        let address = base + base.like((8 * doubleword).into());
        let elements = (0..64 / width).map(|index| doubleword * 64 / width + index);
        let places = elements.map(|element| ((element % count) as usize, element / count));
        if is_load {
            let loaded = step.machine.load(Access::Data, address, 64);
            for ((vector, lane), value) in places.zip(lanes::split(loaded, width)) {
                vectors[vector] = vectors.get(vector)?.with_bits(lane * width, value);
            }
        } else {
            let stored = places.map(|(vector, lane)| Some(vectors.get(vector)?.lane(width, lane)));
            step.machine.store(Access::Data, address, lanes::join(stored.collect::<Option<Vec<_>>>()?)?);
        }
    }
    if is_load {
        step.machine.write_wide(step.function.reg_operand(step.inst, 0)?, &vectors);
    }
    if rest.ends_with("_wb") {
        let moved = base + base.like((count * BYTES).into());
        step.machine.write(step.function.reg_operand(step.inst, is_load.into())?, moved);
    }
    Some(())
}

/// The pseudos that spill and reload two or four vectors, and the accesses of the predicate register.
pub(super) fn spill(step: &mut Step) -> Option<()> {
    let (opcode, operands) = (step.opcode(), step.function.explicit_operands(step.inst));
    let count = match opcode {
        MQQPRLoad | MQQPRStore => 2,
        MQQQQPRLoad | MQQQQPRStore => 4,
        VLDR_P0_off | VSTR_P0_off => 1,
        _ => return None,
    };
    let (register, mut address) = (operands.first()?.as_reg()?, step.read(*operands.get(1)?)?);
    if count == 1 {
        address = address + step.read(*operands.get(2)?)?;
    }
    let addresses = (0..count).map(|index| address + address.like(16 * index));
    if register.is_def() {
        let width = if count == 1 { 32 } else { 8 * BYTES };
        let pieces: Vec<Expr> =
            addresses.map(|address| step.machine.load(Access::Data, address, width)).collect();
        step.machine.write_wide(register, &pieces);
    } else {
        for (address, piece) in addresses.zip(step.machine.read_wide(register)) {
            step.machine.store(Access::Data, address, piece);
        }
    }
    Some(())
}
