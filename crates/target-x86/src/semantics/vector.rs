//! Integer arithmetic in SSE and AVX, and all arithmetic without a definition as uninterpreted functions.

use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Function, Inst, Operand, RegOperand};
use mi_core::semantics::lanes::{self, Sign};
use mi_core::semantics::{Access, Expr, MAX_WIDTH, Value};

use super::cpu::{Cpu, FLAG_NAMES, Input};
use super::packed::{Lanes, Name, integer_lanes};
use super::{float, shuffle};
use crate::commute::{self, Immediate};
use crate::op::*;
use crate::rewrites::{COMMUTES, UNFOLDS};
use crate::rows::find_row;
use crate::{class, reg};

pub(super) fn execute(cpu: &mut Cpu) -> Option<()> {
    let result = match cpu.opcode {
        VASTART_SAVE_XMM_REGS => return save_vector_arguments(cpu),
        VZEROUPPER => {
            // Like any write with a VEX prefix, these clear what lies above.
            for register in cpu.function.tables().members(class::VR128) {
                let low = cpu.machine.read(RegOperand::read(register));
                cpu.machine.write(RegOperand::def(register), low);
            }
            return Some(());
        }
        V_SET0 => vec![cpu.number(128, 0)],
        V_SETALLONES => vec![cpu.number(128, -1)],
        AVX_SET0 => vec![cpu.number(128, 0); 2],
        AVX1_SETALLONES | AVX2_SETALLONES => vec![cpu.number(128, -1); 2],
        FsFLD0SS => vec![cpu.number(32, 0)],
        FsFLD0SD => vec![cpu.number(64, 0)],
        CMOV_GR8 | CMOV_GR16 | CMOV_GR32 | CMOV_FR32 | CMOV_FR64 | CMOV_VR128 | CMOV_VR256 => {
            let bits = cpu.function.tables().class_bits(cpu.function.desc(cpu.inst).operand(0)?.class()?);
            let ([kept, moved], holds) = (cpu.vectors(bits, bits.min(MAX_WIDTH))?, cpu.condition()?);
            kept.into_iter().zip(moved).map(|(kept, moved)| holds.select(moved, kept)).collect()
        }
        _ => return by_name(cpu).or_else(|| uninterpreted(cpu)),
    };
    cpu.put_lanes(&result)
}

/// The start of a function with variable arguments. AL is 0 if the caller has passed no vector.
fn save_vector_arguments(cpu: &mut Cpu) -> Option<()> {
    let Input::Memory(area) = *cpu.inputs.get(1)? else { return None };
    let (is_unused, start) = (cpu.get(0, 8)?.is_zero(), cpu.address(area, 64)? + cpu.get(2, 64)?);
    let passed = cpu.function.reg_operands(cpu.inst).map(|(_, operand)| operand);
    let vectors = passed.filter(|it| cpu.function.tables().class_contains(class::VR128, it.reg));
    for (index, vector) in (0..).zip(vectors) {
        let value = is_unused.select(cpu.machine.undefined(128), cpu.machine.read(vector));
        cpu.machine.store(Access::Quiet, start + start.like(16 * index), value);
    }
    Some(())
}

fn by_name(cpu: &mut Cpu) -> Option<()> {
    let name = Name::of(cpu)?;
    match name.operation {
        "MASKMOVPS" | "PMASKMOVD" => return masked_move(cpu, name, 32),
        "MASKMOVPD" | "PMASKMOVQ" => return masked_move(cpu, name, 64),
        _ => {}
    }
    match shuffle::result(cpu, name).or_else(|| integer_result(cpu, name)) {
        Some(result) => cpu.put_lanes(&result),
        None => float::execute(cpu, name),
    }
}

/// Loads or stores the lanes whose signs are set in a mask.
fn masked_move(cpu: &mut Cpu, name: Name, width: u32) -> Option<()> {
    let is_store = name.form == "mr";
    let Input::Memory(reference) = *cpu.inputs.get(usize::from(!is_store))? else { return None };
    let (start, masks) = (cpu.address(reference, 64)?, cpu.lanes(is_store.into(), name.bits, MAX_WIDTH)?);
    let (stored, mut loaded) =
        (if is_store { cpu.lanes(2, name.bits, MAX_WIDTH)? } else { Vec::new() }, Vec::new());
    for (index, mask) in masks.into_iter().enumerate() {
        let address = start + start.like(16 * index as u128);
        let bytes = lanes::join(lanes::split(mask, width).map(|lane| lane.sign().fill(width / 8)))?;
        match stored.get(index) {
            Some(&value) => cpu.machine.store_masked(address, bytes, value),
            None => loaded.push(cpu.machine.load_masked(address, bytes)),
        }
    }
    if is_store { Some(()) } else { cpu.put_lanes(&loaded) }
}

type Combine<'b> = fn(Expr<'b>, Expr<'b>) -> Expr<'b>;

fn integer_result<'b>(cpu: &mut Cpu<'_, 'b>, Name { operation, bits, .. }: Name) -> Option<Lanes<'b>> {
    if let Some((width, combine)) = lane_operation(operation) {
        let [a, b] = cpu.vectors(bits, width)?;
        return Some(a.into_iter().zip(b).map(|(a, b)| combine(a, b)).collect());
    }
    let (operation, width) = integer_lanes(operation)?;
    let unary = |cpu: &mut Cpu<'_, 'b>, apply: &dyn Fn(Expr<'b>) -> Expr<'b>| {
        Some(cpu.lanes(0, bits, width)?.into_iter().map(apply).collect())
    };
    let count = cpu.byte().map(|byte| byte as u32);
    match (operation, count) {
        ("PABS", _) => unary(cpu, &lanes::absolute),
        ("PHMINPOSU", _) => {
            let mut lanes = (0..).zip(cpu.lanes(0, bits, width)?);
            let first = lanes.next()?.1;
            let (mut least, mut place) = (first, first.like(0));
            for (index, lane) in lanes {
                place = lane.is_below(least).select(lane.like(index), place);
                least = Sign::Unsigned.min(least, lane);
            }
            Some([least, place].into_iter().chain([least.like(0); 6]).collect())
        }
        ("PSLL", Some(count)) => unary(cpu, &|lane| lane.shl(count)),
        ("PSRL", Some(count)) => unary(cpu, &|lane| lane.lshr(count)),
        ("PSRA", Some(count)) => unary(cpu, &|lane| lane.ashr(count)),
        ("PSLL" | "PSRL" | "PSRA", None) => {
            let count = cpu.get(1, 128)?.bits(0, 64);
            let count = Sign::Unsigned.min(count, count.like(width.into())).bits(0, width);
            unary(cpu, &|lane| match operation {
                "PSLL" => lane.shl_by(count),
                "PSRL" => lane.lshr_by(count),
                _ => lane.ashr_by(count),
            })
        }
        ("PHADD", _) if width <= 32 => {
            Some(cpu.neighbours(bits, width)?.chunks(2).map(|pair| pair[0] + pair[1]).collect())
        }
        ("PACKSSW" | "PACKSSD" | "PACKUSW" | "PACKUSD", _) => {
            let (wide, sign) = (cpu.neighbours(bits, 2 * width)?, Sign::of(operation.starts_with("PACKS")));
            Some(wide.into_iter().map(|lane| sign.saturate(lane, width)).collect())
        }
        _ => None,
    }
}

/// The width of the lanes of an operation on two vectors, and what it makes of each pair.
fn lane_operation<'b>(operation: &str) -> Option<(u32, Combine<'b>)> {
    use Sign::{Signed, Unsigned};
    Some(match operation {
        "PAND" | "ANDPS" | "ANDPD" => (128, |a, b| a & b),
        "PANDN" | "ANDNPS" | "ANDNPD" => (128, |a, b| !a & b),
        "POR" | "ORPS" | "ORPD" => (128, |a, b| a | b),
        "PXOR" | "XORPS" | "XORPD" => (128, |a, b| a ^ b),
        "PMULDQ" => (64, |a, b| Signed.long_product(a.bits(0, 32), b.bits(0, 32))),
        "PMULUDQ" => (64, |a, b| Unsigned.long_product(a.bits(0, 32), b.bits(0, 32))),
        "PSADBW" => (64, |a, b| {
            let distances =
                (0..8).map(|byte| Unsigned.distance(a.lane(8, byte), b.lane(8, byte)).zero_extend(64));
            distances.fold(a.like(0), |sum, distance| sum + distance)
        }),
        "PMADDWD" => (32, |a, b| {
            let [low, high] = [0, 1].map(|half| Signed.long_product(a.lane(16, half), b.lane(16, half)));
            low + high
        }),
        _ => {
            let (operation, width) = integer_lanes(operation)?;
            let combine: Combine = match operation {
                "PADD" => |a, b| a + b,
                "PSUB" => |a, b| a - b,
                "PAVG" => |a, b| Unsigned.halved(a, b, |a, b| a + b + a.like(1)),
                "PMULL" => |a, b| a * b,
                "PMULH" => |a, b| Signed.long_product(a, b).lane(a.width(), 1),
                "PMULHU" => |a, b| Unsigned.long_product(a, b).lane(a.width(), 1),
                "PCMPEQ" => |a, b| a.equals(b).fill(a.width()),
                "PCMPGT" => |a, b| b.is_less(a).fill(a.width()),
                "PMINS" => |a, b| Signed.min(a, b),
                "PMINU" => |a, b| Unsigned.min(a, b),
                "PMAXS" => |a, b| Signed.max(a, b),
                "PMAXU" => |a, b| Unsigned.max(a, b),
                "PADDS" => |a, b| Signed.saturating(a, b, |a, b| a + b),
                "PADDUS" => |a, b| Unsigned.saturating(a, b, |a, b| a + b),
                "PSUBS" => |a, b| Signed.saturating(a, b, |a, b| a - b),
                "PSUBUS" => |a, b| Unsigned.saturating(a, b, |a, b| a - b),
                "PSLLV" => Expr::shl_by,
                "PSRLV" => Expr::lshr_by,
                "PSRAV" => Expr::ashr_by,
                _ => return None,
            };
            (width, combine)
        }
    })
}

/// The opcode that does the same on a register as `opcode` does on memory, or else `opcode`.
fn register_form(opcode: Opcode) -> Opcode {
    find_row(UNFOLDS, opcode, |row| row.0).map_or(opcode, |row| Opcode::new(row.1))
}

/// Two operands of the register form of `inst` that can change places, with nothing else changed.
pub(super) fn commuting_operands(function: &Function, inst: Inst) -> Option<(usize, usize)> {
    let opcode = register_form(function.opcode(inst));
    let &(_, mask, [swapped, _], kind) = find_row(COMMUTES, opcode, |row| row.0)?;
    let stays = matches!(kind, Immediate::Unaffected) && Opcode::new(swapped) == opcode
        || commute::is_symmetric_compare(opcode, function.explicit_operands(inst).last()?.as_imm());
    (stays && mask.count_ones() == 2).then(|| (mask.trailing_zeros() as usize, mask.ilog2() as usize))
}

/// An instruction that only computes, as a function that is named after its register form.
fn uninterpreted(cpu: &mut Cpu) -> Option<()> {
    let (function, tables, opcode) = (cpu.function, cpu.function.tables(), register_form(cpu.opcode));
    let (desc, name) = (tables.desc(opcode), tables.opcode_name(opcode));

    let effects =
        Traits::SIDE_EFFECTS | Traits::MAY_LOAD | Traits::MAY_STORE | Traits::CALL | Traits::TERMINATOR;
    if opcode.is_shared()
        || desc.traits().intersects(effects)
        || desc.def_count() > 1
        || desc.operands().len() != desc.def_count() + cpu.inputs.len()
        || desc.implicit_defs().any(|implied| implied != reg::EFLAGS)
    {
        return None;
    }
    let width = |index: usize| Some(tables.class_bits(desc.operand(index)?.class()?));
    let mut inputs = Vec::new();
    // The first input of these only supplies the lanes above the result, which LLVM leaves undefined.
    let first = usize::from(matches!(opcode, VROUNDSSri | VROUNDSDri | VRCPSSr | VRSQRTSSr));
    for position in first..cpu.inputs.len() {
        // Numbers are bytes, which LLVM writes with or without a sign.
        let is_byte = matches!(cpu.inputs[position], Input::Operand(Operand::Imm(-128..256)));
        let width = if is_byte { 8 } else { width(desc.def_count() + position)? };
        inputs.push(cpu.lanes(position, width, width.min(MAX_WIDTH))?);
    }
    if let Some((first, second)) = commuting_operands(function, cpu.inst) {
        // What commutes does so lane by lane.
        let [first, second] = [first, second].map(|index| index - desc.def_count());
        for piece in 0..inputs.get(first)?.len() {
            let (a, b) = (inputs[first][piece], *inputs.get(second)?.get(piece)?);
            (inputs[first][piece], inputs[second][piece]) = (cpu.machine.lesser(a, b), a ^ b);
        }
    }
    let mut inputs = inputs.concat();
    inputs.extend(desc.implicit_uses().map(|implied| cpu.machine.read(RegOperand::read(implied))));
    if desc.implicit_defs().len() > 0 {
        let flags = cpu.machine.uninterpreted(name, &inputs, FLAG_NAMES.len() as u32);
        cpu.machine.write(RegOperand::def(reg::EFLAGS), flags);
    }
    if desc.def_count() == 0 {
        return Some(());
    }
    let (bits, mut pieces) = (width(0)?, Vec::new());
    for piece in 0..bits.div_ceil(MAX_WIDTH) {
        inputs.push(cpu.number(8, piece.into()));
        pieces.push(cpu.machine.uninterpreted(name, &inputs, bits.min(MAX_WIDTH)));
    }
    cpu.put_lanes(&pieces)
}
