//! What x86-64 instructions mean: the integer core with its flags, SSE and AVX2.
//!
//! The definitions follow Intel's Software Developer's Manual, and `tests/suites/x86_semantics` holds them
//! against the CPU. AF is left out, as compiled code never reads it. Other arithmetic is an uninterpreted
//! function, which is the same whether or not a load is folded into the instruction.

#![allow(non_upper_case_globals, reason = "patterns name opcodes as LLVM spells them")]

mod control;
mod cpu;
mod float;
mod integer;
mod packed;
mod shuffle;
mod vector;

use mi_core::desc::{Reg, SubReg, Traits};
use mi_core::ir::{AddressBase, Function, Inst, Operand};
use mi_core::semantics::{Convention, EncodingFault, Expr, Machine, Semantics};

use self::cpu::Cpu;
use crate::address::MemoryReference;
use crate::{class, feature, op, reg, sub};

/// What a callee must keep under the System V ABI.
const PRESERVED: [Reg; 7] = [reg::RBX, reg::RBP, reg::R12, reg::R13, reg::R14, reg::R15, reg::RSP];
/// The stack pointer is a multiple of this at every call.
const STACK_ALIGNMENT: u64 = 16;

/// The definitions, for the checker.
pub(crate) struct Definitions;

impl Semantics for Definitions {
    fn execute<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<()> {
        let cpu = &mut Cpu::new(machine, function, inst)?;
        // Each family answers `None`, before it does anything, for the opcodes of the others.
        control::execute(cpu).or_else(|| integer::execute(cpu)).or_else(|| vector::execute(cpu))
    }

    fn guard<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<Expr<'b>> {
        let is_conditional = matches!(function.opcode(inst), op::TCRETURNdi64cc | op::TAILJMPd64_CC);
        is_conditional.then(|| Cpu::new(machine, function, inst)?.condition())?
    }

    fn call_frame_change(&self, function: &Function, inst: Inst) -> Option<i64> {
        let number = |index: usize| function.operands(inst).get(index)?.as_imm();
        let size = || u64::try_from(number(0)?).ok()?.next_multiple_of(STACK_ALIGNMENT).try_into().ok();
        match function.opcode(inst) {
            // The last operand counts the bytes that pushes will add.
            op::ADJCALLSTACKDOWN64 => number(2)?.checked_sub(size()?),
            op::ADJCALLSTACKUP64 => size(),
            _ => None,
        }
    }

    fn convention(&self, function: &Function) -> Convention {
        let is_special = |(name, _): (&str, &str)| {
            name != "fastcc" && name.ends_with("cc") || name == "no_caller_saved_registers"
        };
        let is_system_v = !function.attributes.iter().any(is_special)
            && !["windows", "uefi", "mingw", "cygwin"]
                .iter()
                .any(|os| function.subtarget().triple().contains(os));
        let mut convention = Convention::default();
        convention.status = reg::EFLAGS;
        convention.flags = &cpu::FLAG_NAMES;
        convention.stack_pointer = reg::RSP;
        convention.float_control = reg::MXCSR;
        convention.interrupt_words = &["cli", "sti", "popf", "popfq"];
        convention.stack_alignment = STACK_ALIGNMENT;
        convention.preserved = is_system_v.then(|| PRESERVED.into_iter().collect());
        convention.frame_origin = 8;
        convention.red_zone = if is_system_v && !function.attributes.has("noredzone") { 128 } else { 0 };
        convention.narrows_registers = true;
        convention
    }

    fn commuting_operands(&self, function: &Function, inst: Inst) -> Option<(usize, usize)> {
        vector::commuting_operands(function, inst)
    }

    /// With AVX, LLVM gives a VEX or an EVEX prefix to every write of a vector but those of SHA and Key Locker.
    fn cleared_vector(&self, function: &Function, inst: Inst, part: Reg) -> Option<Reg> {
        let (tables, desc) = (function.tables(), function.desc(inst));
        let has_prefix = if desc.is(Traits::PSEUDO) || function.opcode(inst).is_shared() {
            function.subtarget().has(feature::AVX) && !function.is_inline_asm(inst)
        } else {
            tables.opcode_name(function.opcode(inst)).starts_with('V')
        };
        tables.super_registers(part).find(|&whole| has_prefix && tables.class_contains(class::VR512, whole))
    }

    fn jump_table_index<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<Expr<'b>> {
        let entry = MemoryReference::at(function, inst, 0).filter(|_| function.opcode(inst) == op::JMP64m)?;
        let Operand::Address(table) = entry.displacement else { return None };
        let is_plain = matches!(table.base(), AddressBase::JumpTable(_))
            && table.offset == 0
            && entry.scale == Operand::Imm(8);
        let has_base = [entry.base, entry.segment].iter().any(|part| part.reg_or_none().is_some());
        entry.index.as_reg().filter(|_| is_plain && !has_base).map(|index| machine.read(index))
    }

    fn encoding_faults(&self, function: &Function, _earlier: &Function) -> Vec<EncodingFault> {
        let faulty = function.all_insts().filter(|&inst| !has_encodable_numbers(function, inst));
        faulty.map(|inst| EncodingFault { inst, reason: "has an immediate without an encoding" }).collect()
    }

    fn clears_above(&self, index: SubReg) -> bool {
        matches!(index, sub::sub_32bit | sub::sub_xmm)
    }
}

/// Displacements, and the immediates of 64-bit operations, are extended from 32 bits or from 8.
fn has_encodable_numbers(function: &Function, inst: Inst) -> bool {
    let (name, desc) = (function.tables().opcode_name(function.opcode(inst)), function.desc(inst));
    let is_lea = name.starts_with("LEA64r");
    let start = desc
        .operands()
        .position(|operand| operand.llvm_type() == cpu::MEMORY_OPERAND)
        .or(is_lea.then_some(1));
    let displacement =
        start.and_then(|start| MemoryReference::at(function, inst, start)?.displacement.as_imm());
    let immediate = function.explicit_operands(inst).last().and_then(|last| last.as_imm()).unwrap_or(0);
    displacement.is_none_or(|number| i32::try_from(number).is_ok())
        && (!name.ends_with("i32") || i32::try_from(immediate).is_ok())
        && (!name.ends_with("i8")
            || name.starts_with("SH")
            || name.starts_with("BT")
            || (-128..128).contains(&immediate))
}
