//! Moves, logic and sums on 128-bit vectors, and all other arithmetic as uninterpreted functions.

use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Function, Inst, InstFlags, Operand, RegOperand};
use mi_core::semantics::{Access, Expr, MAX_WIDTH, Value};

use super::cpu::{Cpu, FLAG_NAMES, Place};
use crate::commute::{self, Immediate};
use crate::op::*;
use crate::rewrites::{COMMUTES, UNFOLDS};
use crate::rows::find_row;
use crate::{class, reg};

pub(super) fn execute(cpu: &mut Cpu) -> Option<()> {
    let value = match cpu.opcode {
        VASTART_SAVE_XMM_REGS => return save_vector_arguments(cpu),
        V_SET0 => cpu.number(128, 0),
        V_SETALLONES => cpu.number(128, -1),
        FsFLD0SS => cpu.number(32, 0),
        FsFLD0SD => cpu.number(64, 0),
        _ => match by_name(cpu) {
            Some(value) => value,
            None => return uninterpreted(cpu),
        },
    };
    cpu.put(value)
}

/// The start of a function with variable arguments. AL is 0 if the caller has passed no vector.
fn save_vector_arguments(cpu: &mut Cpu) -> Option<()> {
    let Place::Memory(area) = *cpu.inputs.get(1)? else { return None };
    let (is_unused, start) = (cpu.get(0, 8)?.is_zero(), cpu.address(area, 64)? + cpu.get(2, 64)?);
    let passed = cpu.function.reg_operands(cpu.inst).map(|(_, operand)| operand);
    let vectors = passed.filter(|it| cpu.function.tables().class_contains(class::VR128, it.reg));
    for (index, vector) in (0..).zip(vectors) {
        let value = is_unused.select(cpu.machine.undefined(128), cpu.machine.read(vector));
        cpu.machine.store(Access::Quiet, start + start.like(16 * index), value);
    }
    Some(())
}

/// AVX's form of an SSE instruction has a `V` before its name.
fn by_name<'b>(cpu: &mut Cpu<'_, 'b>) -> Option<Expr<'b>> {
    let name = cpu.function.tables().opcode_name(cpu.opcode);
    let name = name.strip_prefix('V').unwrap_or(name).trim_end_matches("_REV");
    let last = cpu.inputs.len().checked_sub(1)?;
    match name {
        "MOVSSrm" | "MOVDI2PDIrr" | "MOVDI2PDIrm" => return Some(cpu.get(0, 32)?.zero_extend(128)),
        "MOVSDrm" | "MOV64toPQIrr" | "MOVQI2PQIrm" | "MOVZPQILo2PQIrr" => {
            return Some(cpu.get(0, 64)?.zero_extend(128));
        }
        "MOVSSrm_alt" | "MOVSSmr" | "MOVDI2SSrr" | "MOVSS2DIrr" | "MOVPDI2DIrr" | "MOVPDI2DImr" => {
            return cpu.get(last, 32);
        }
        "MOVSDrm_alt" | "MOVSDmr" | "MOV64toSDrr" | "MOVSDto64rr" | "MOVPQIto64rr" | "MOVPQI2QImr"
        | "MOVLPSmr" | "MOVLPDmr" => return cpu.get(last, 64),
        _ => {}
    }
    let operation = ["rr", "rm", "mr"].iter().find_map(|form| name.strip_suffix(form))?;
    let (width, combine): (u32, fn(Expr<'b>, Expr<'b>) -> Expr<'b>) = match operation {
        "MOVAPS" | "MOVAPD" | "MOVUPS" | "MOVUPD" | "MOVDQA" | "MOVDQU" => return cpu.get(last, 128),
        "PAND" | "ANDPS" | "ANDPD" => (128, |a, b| a & b),
        "PANDN" | "ANDNPS" | "ANDNPD" => (128, |a, b| !a & b),
        "POR" | "ORPS" | "ORPD" => (128, |a, b| a | b),
        "PXOR" | "XORPS" | "XORPD" => (128, |a, b| a ^ b),
        "PADDB" => (8, |a, b| a + b),
        "PADDW" => (16, |a, b| a + b),
        "PADDD" => (32, |a, b| a + b),
        "PADDQ" => (64, |a, b| a + b),
        "PMULLW" => (16, |a, b| a * b),
        "PCMPEQD" => (32, |a, b| a.equals(b).fill(32)),
        _ => return None,
    };
    let (a, b) = (cpu.get(0, 128)?, cpu.get(1, 128)?);
    Some(Expr::from_lanes(128 / width, |lane| combine(a.lane(width, lane), b.lane(width, lane))))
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
    let may_trap = desc.is(Traits::MAY_RAISE_FP_EXCEPTION)
        && !function.info(cpu.inst).flags.contains(InstFlags::NO_FP_EXCEPTION);
    let effects =
        Traits::SIDE_EFFECTS | Traits::MAY_LOAD | Traits::MAY_STORE | Traits::CALL | Traits::TERMINATOR;
    if opcode.is_shared()
        || desc.traits().intersects(effects)
        || may_trap
        || desc.def_count() > 1
        || desc.operands().len() != desc.def_count() + cpu.inputs.len()
        || desc.implicit_defs().any(|own| own != reg::EFLAGS)
    {
        return None;
    }
    let width = |index: usize| Some(tables.class_bits(desc.operand(index)?.class()?));
    let mut inputs = Vec::new();
    for position in 0..cpu.inputs.len() {
        // Numbers are bytes, which LLVM writes with or without a sign.
        let is_byte = matches!(cpu.inputs[position], Place::Operand(Operand::Imm(-128..256)));
        let width = if is_byte { 8 } else { width(desc.def_count() + position)? };
        inputs.push(cpu.get(position, Some(width).filter(|&width| width <= MAX_WIDTH)?)?);
    }
    if let Some((first, second)) = commuting_operands(function, cpu.inst) {
        let [first, second] = [first, second].map(|index| index - desc.def_count());
        let (a, b) = (*inputs.get(first)?, *inputs.get(second)?);
        (inputs[first], inputs[second]) = (cpu.machine.lesser(a, b), a ^ b);
    }
    inputs.extend(desc.implicit_uses().map(|own| cpu.machine.read(RegOperand::read(own))));
    if desc.implicit_defs().len() > 0 {
        let flags = cpu.machine.uninterpreted(name, &inputs, FLAG_NAMES.len() as u32);
        cpu.machine.write(RegOperand::def(reg::EFLAGS), flags);
    }
    if desc.def_count() == 0 {
        return Some(());
    }
    let value = cpu.machine.uninterpreted(name, &inputs, width(0).filter(|&width| width <= MAX_WIDTH)?);
    cpu.put(value)
}
