//! What x86-64 instructions mean: the integer core with its flags, and the moves of SSE and AVX.
//!
//! The definitions follow Intel's Software Developer's Manual, and `tests/suites/x86_semantics` holds them
//! against the CPU. AF is left out, as compiled code never reads it. Other arithmetic is an uninterpreted
//! function, which is the same whether or not a load is folded into the instruction.

#![allow(non_upper_case_globals, reason = "patterns name opcodes as LLVM spells them")]

mod control;
mod cpu;
mod integer;
mod vector;

use mi_core::desc::{Reg, SubReg};
use mi_core::ir::{Function, Inst};
use mi_core::semantics::{Convention, Expr, Machine, Semantics};

use self::cpu::Cpu;
use crate::{op, reg, sub};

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

    fn clears_above(&self, index: SubReg) -> bool {
        matches!(index, sub::sub_32bit | sub::sub_xmm)
    }
}
