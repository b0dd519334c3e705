//! What Arm instructions mean: integer code in A32 and Thumb, hardware loops, and MVE's predicates.
//!
//! The tables give each instruction's layout, so one definition serves all encodings of an operation.
//! Whatever is not defined here, such as floating-point arithmetic, is an uninterpreted function.
//!
//! # What the checker knows of Arm
//!
//! | Family | Defined |
//! |---|---|
//! | Data processing, in A32, Thumb-1 and Thumb-2 | Moves, logic, sums, shifts and compares, with every form of the shifted input, conditions, the `s` suffix and the flags N, Z, C and V; conditional moves and selects |
//! | Other integer code | Products, long products, quotients, extensions, bit fields, `CLZ`, bit and byte reversals |
//! | Memory | Unconditional Thumb-2 loads and stores of one register, when little-endian |
//! | Control | Direct branches. A hardware-loop pseudo means what its plain code does, and leaves the flags undefined |
//! | MVE predicates | `VCTP`, integer and floating-point `VCMP`, `VPNOT`, `VPSEL`, and moves to and from P0 |
//! | MVE lanes, with or without a mask | Integer logic, sums, products, minimum, maximum, `VDUP`, `VNEG` and `VABS`, and the floating-point `VMINNMA` and `VMAXNMA`; inactive bytes come from the tied input |
//!
//! Any other instruction, and any that names PC, is an uninterpreted function of its operands. Of those, the checker
//! knows that `AESD` and `AESE` commute. The element count of a tail-predicated start and the counter operand of a
//! vector instruction have no meaning to it: they only guide later passes.
//!
//! It assumes that division by zero does not trap and that `FPSCR.FZ16` is clear. Floating-point status, the Q flag
//! and the GE flags are not modelled.
//!
//! ```sh
//! cargo test --test arm_semantics -- --ignored
//! ```
//!
//! This has llc assemble seeded random sequences, and compares registers, flags, predicates and memory with QEMU's
//! Cortex-M55 and Cortex-A15. It covers every defined opcode but `t2WhileLoopSetup` and `t2WhileLoopStart`, which
//! llc cannot assemble.

#![allow(non_upper_case_globals, reason = "patterns name opcodes as LLVM spells them")]

mod alu;
mod control;
mod float;
mod integer;
mod memory;
mod step;
mod vector;

use mi_core::desc::RegSet;
use mi_core::ir::{Function, Inst};
use mi_core::semantics::{Convention, Expr, Machine, Semantics};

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
            vector::execute(step, predicate)
        } else if let Some(control) = control::Control::of(opcode) {
            control::execute(step, control)
        } else {
            integer::execute(step)
        }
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
    step::condition(function, inst).is_some_and(|condition| condition != Condition::Always)
        && alu::Operation::of(opcode).is_none()
        && !matches!(control::Control::of(opcode), Some(control::Control::Branch))
        && function.reg_operands(inst).all(|(_, operand)| operand.is_use() || !operand.reg.is_virtual())
}
