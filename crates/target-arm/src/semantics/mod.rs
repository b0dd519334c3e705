//! What Arm instructions mean: integer code in A32 and Thumb, scalar floating point, hardware loops and MVE.
//!
//! The tables give each instruction's layout, so one definition serves all encodings of an operation. Any other
//! instruction, and any that names PC, is an uninterpreted function of its operands. Of those, the checker knows that
//! `AESD` and `AESE` commute. The counter operand of a vector instruction only guides later passes.
//!
//! Division by zero is taken not to trap, and `FPSCR.FZ16` to be clear. Floating-point status, the saturation flags
//! and the GE flags are not modelled.
//!
//! ```sh
//! cargo test --test arm_semantics -- --ignored
//! ```
//!
//! This has llc assemble seeded random sequences, and compares registers, flags, predicates and memory with QEMU's
//! Cortex-M55 and Cortex-A15.

#![allow(non_upper_case_globals, reason = "patterns name opcodes as LLVM spells them")]

mod alu;
mod control;
mod encoding;
mod float;
mod integer;
mod memory;
mod predication;
mod step;
mod vector;
mod vector_memory;
mod vfp;

use mi_core::desc::{RegSet, Traits};
use mi_core::ir::{Function, Inst};
use mi_core::semantics::{Convention, EncodingFault, Expr, Machine, Semantics};

use self::step::Step;
use crate::condition::Condition;
use crate::vector_predicate::VectorPredicate;
use crate::{Arm, op, reg};

/// The stack pointer is a multiple of this at every call.
const STACK_ALIGNMENT: u64 = 8;

impl Semantics for Arm {
    fn execute<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<()> {
        let opcode = function.opcode(inst);
        let step = &mut Step::new(machine, function, inst)?;
        if let Some(operation) = alu::Operation::of(opcode) {
            alu::execute(step, operation)
        } else if let Some(form) = memory::Form::of(opcode) {
            memory::execute(step, form)
        } else if let Some(predicate) = VectorPredicate::of(function, inst) {
            let is_access = function.desc(inst).traits().intersects(Traits::MAY_LOAD | Traits::MAY_STORE);
            if is_access { vector_memory::execute(step) } else { vector::execute(step, predicate) }
        } else if let Some(control) = control::Control::of(opcode) {
            control::execute(step, control)
        } else {
            // Each family answers `None`, before it writes anything, for the opcodes of the others.
            integer::execute(step)
                .or_else(|| memory::copy(step))
                .or_else(|| vfp::execute(step))
                .or_else(|| vector_memory::spill(step))
                .or_else(|| vector_memory::interleaved(step))
                .or_else(|| vector::unpredicated(step))
        }
    }

    fn jump_table_index<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<Expr<'b>> {
        control::jump_table_index(machine, function, inst)
    }

    fn encoding_faults(&self, function: &Function, earlier: &Function) -> Vec<EncodingFault> {
        encoding::faults(function, earlier)
    }

    fn guard<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<Expr<'b>> {
        let condition = step::condition(function, inst).filter(|_| is_guarded(function, inst))?;
        Some(Step::new(machine, function, inst)?.holds(condition))
    }

    fn call_frame_change(&self, function: &Function, inst: Inst) -> Option<i64> {
        let size = || u64::try_from(function.operands(inst).first()?.as_imm()?).ok();
        let size = || i64::try_from(size()?.next_multiple_of(STACK_ALIGNMENT)).ok();
        match function.opcode(inst) {
            op::ADJCALLSTACKDOWN | op::tADJCALLSTACKDOWN => Some(-size()?),
            op::ADJCALLSTACKUP | op::tADJCALLSTACKUP => size(),
            _ => None,
        }
    }

    fn convention(&self, function: &Function) -> Convention {
        let general =
            [reg::R4, reg::R5, reg::R6, reg::R7, reg::R8, reg::R9, reg::R10, reg::R11, reg::SP, reg::LR];
        let floating = [reg::D8, reg::D9, reg::D10, reg::D11, reg::D12, reg::D13, reg::D14, reg::D15];
        let mut convention = Convention::default();
        convention.status = reg::CPSR;
        convention.flags = &step::FLAG_NAMES;
        convention.stack_pointer = reg::SP;
        convention.float_control = reg::FPSCR_RM;
        convention.interrupt_words = &["cpsid", "cpsie", "msr"];
        convention.stack_alignment = STACK_ALIGNMENT;
        // An interrupt handler, or a function with another calling convention, may have to keep more.
        let keeps_more =
            |(name, _): (&str, &str)| name == "interrupt" || name != "fastcc" && name.ends_with("cc");
        let is_ordinary =
            !function.attributes.iter().filter(|(name, _)| !name.starts_with("arm_")).any(keeps_more);
        convention.preserved = is_ordinary.then(|| general.into_iter().chain(floating).collect::<RegSet>());
        convention
    }

    fn loaded_bits(&self, function: &Function, inst: Inst) -> Option<u32> {
        // With a condition that no guard takes care of, the result may keep its old value.
        match function.tables().opcode_name(function.opcode(inst)).trim_start_matches("t2") {
            _ if step::has_condition(function, inst) && !is_guarded(function, inst) => None,
            "LDAB" | "LDAEXB" | "LDREXB" => Some(8),
            "LDAH" | "LDAEXH" | "LDREXH" => Some(16),
            _ => None,
        }
    }

    fn commuting_operands(&self, function: &Function, inst: Inst) -> Option<(usize, usize)> {
        matches!(function.opcode(inst), op::AESD | op::AESE).then_some((1, 2))
    }

    /// The counter of a tail-predicated loop only keeps an instruction inside that loop. A condition that
    /// always holds, or that a guard has tested, has no bearing either.
    fn is_hint(&self, function: &Function, inst: Inst, index: usize) -> bool {
        VectorPredicate::of(function, inst).is_some_and(|predicate| predicate.counter_index() == index)
            || function.desc(inst).operand(index).is_some_and(|operand| operand.is_predicate())
                && (is_guarded(function, inst) || step::condition(function, inst) == Some(Condition::Always))
    }
}

/// Whether `inst` has a condition that is left to [`Semantics::guard`]. Data processing, branches and what has
/// a virtual result deal with theirs.
fn is_guarded(function: &Function, inst: Inst) -> bool {
    let opcode = function.opcode(inst);
    step::has_condition(function, inst)
        && alu::Operation::of(opcode).is_none()
        && !matches!(control::Control::of(opcode), Some(control::Control::Branch))
        && function.reg_operands(inst).all(|(_, operand)| operand.is_use() || !operand.reg.is_virtual())
}
