//! What AArch64 instructions mean: those that the passes touch, and the common integer ones.
//!
//! The definitions follow the Arm Architecture Reference Manual, and `tests/suites/aarch64_semantics` holds
//! them against QEMU. An instruction has no definition when an immediate is one that no encoding has.
//!
//! # What the checker models
//!
//! `mi-driver check` knows the meaning of 334 AArch64 opcodes. Any other is an unknown function of its operands.
//!
//! | Group | Instructions |
//! |---|---|
//! | Arithmetic and logic, with N, Z, C and V | `ADD`, `SUB`, `ADC`, `SBC`, `AND`, `BIC`, `ORR`, `ORN`, `EOR`, `EON`, in their register, immediate, shifted and extended forms |
//! | Constants and addresses | `MOVZ`, `MOVN`, `MOVK`, `MOVi32imm`, `MOVi64imm`, `ADRP`, `MOVaddr`, and a symbol's page offset as an operand |
//! | Bits | `UBFM`, `SBFM`, `BFM`, `EXTR`, shifts by a register, `CLZ`, `RBIT`, `REV`, `REV16`, `REV32` |
//! | Products and quotients | `MADD`, `MSUB` and their long forms, `SMULH`, `UMULH`, `SDIV`, `UDIV` |
//! | Conditions | `CSEL`, `CSINC`, `CSINV`, `CSNEG`, `FCSEL` of 32 and 64 bits, `CCMP`, `CCMN`, `B`, `Bcc`, `CBZ`, `CBNZ`, `TBZ`, `TBNZ` |
//! | Memory, little-endian only | loads and stores of one general or vector register in all six address modes, and of pairs at an offset |
//! | Vector moves | `FMOV` of 32 and 64 bits, `MOVI` of a byte mask, `INS`, `UMOV`, `DUP` of a 32-bit or 64-bit lane to a scalar |
//!
//! A machine result clears the rest of its register, and a copy does not. So removing a zero extension that is needed
//! comes out as `differs`. Floating-point and vector arithmetic, SVE, atomics, and GOT and thread-local addresses are not modelled.
//!
//! The suite `aarch64_semantics` runs 12 seeded sequences for each of the opcodes, by the definitions and in
//! `qemu-aarch64`, and compares registers, flags and memory:
//!
//! ```sh
//! cargo test --test aarch64_semantics -- --ignored
//! ```
//!
//! `cargo xtask prove aarch64` proves 1,750 splits for every value of the register input: each operation in both widths,
//! with the constants at the edges of what splits. Unit tests try every constant of 24 bits, every logical immediate,
//! and seeded masks. The suite `pass_properties` checks that debug instructions do not change what the passes write,
//! and that they can run on their own output.

mod control;
mod cpu;
mod integer;
mod known;
mod memory;
mod vector;

pub(crate) use known::known_bits;
use mi_core::desc::{Reg, SubReg};
use mi_core::ir::{Function, Inst};
use mi_core::semantics::{Convention, Expr, Machine, Semantics};

use self::cpu::Cpu;
use crate::{class, op, reg, sub};

/// What a callee must keep under the base procedure call standard, with the link register.
#[rustfmt::skip]
const PRESERVED: [Reg; 21] = [
    reg::X19, reg::X20, reg::X21, reg::X22, reg::X23, reg::X24, reg::X25, reg::X26, reg::X27, reg::X28,
    reg::FP, reg::LR, reg::SP, reg::D8, reg::D9, reg::D10, reg::D11, reg::D12, reg::D13, reg::D14, reg::D15,
];

/// The stack pointer is always a multiple of this.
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
        if reads_thread_pointer(function, inst) {
            // The tables list the flags as a result of `mrs`, for the sake of other system registers.
            let flag = machine.flag(0);
            machine.set_flag(0, flag);
            let pointer = machine.uninterpreted("the thread pointer", &[], 64);
            return Cpu { machine, function }.set(*function.operands(inst).first()?, pointer);
        }
        execute(machine, function, inst)
    }

    fn call_frame_change(&self, function: &Function, inst: Inst) -> Option<i64> {
        let size = || u64::try_from(function.operands(inst).first()?.as_imm()?).ok();
        let size = || i64::try_from(size()?.next_multiple_of(STACK_ALIGNMENT)).ok();
        match function.opcode(inst) {
            op::ADJCALLSTACKDOWN => Some(-size()?),
            op::ADJCALLSTACKUP => size(),
            _ => None,
        }
    }

    fn convention(&self, function: &Function) -> Convention {
        let mut convention = Convention::default();
        convention.status = reg::NZCV;
        convention.flags = &cpu::FLAG_NAMES;
        convention.stack_pointer = reg::SP;
        convention.interrupt_words = &["msr"];
        convention.stack_alignment = STACK_ALIGNMENT;
        let platform = function.reserved_registers().contains(reg::X18).then_some(reg::X18);
        convention.preserved =
            has_base_convention(function).then(|| PRESERVED.into_iter().chain(platform).collect());
        convention
    }

    fn clears_above(&self, index: SubReg) -> bool {
        matches!(index, sub::sub_32 | sub::bsub | sub::hsub | sub::ssub | sub::dsub)
    }
}

/// The thread pointer is a constant, in a function that writes no system register.
fn reads_thread_pointer(function: &Function, inst: Inst) -> bool {
    const TPIDR_EL0: i64 = 0xde82;
    let reads_it = match function.opcode(inst) {
        op::MRS => function.operands(inst).get(1).and_then(|register| register.as_imm()) == Some(TPIDR_EL0),
        opcode => opcode == op::MOVbaseTLS,
    };
    reads_it && function.all_insts().all(|other| function.opcode(other) != op::MSR)
}

/// Other conventions keep more registers, and so does any function that takes or returns SVE values.
fn has_base_convention(function: &Function) -> bool {
    let tables = function.tables();
    let is_convention = |name: &str| name != "fastcc" && name.ends_with("cc") || name.ends_with("_pcs");
    let mut scalable = tables.members(class::ZPR).chain(tables.members(class::PPR));
    !function.attributes.iter().any(|(name, _)| is_convention(name))
        && scalable.all(|reg| function.references(reg).next().is_none())
}

/// Runs `inst`. Each family answers `None`, before it does anything, for the opcodes of the others.
fn execute<M: Machine + ?Sized>(machine: &mut M, function: &Function, inst: Inst) -> Option<()> {
    let (opcode, operands) = (function.opcode(inst), function.explicit_operands(inst));
    let cpu = &mut Cpu { machine, function };
    integer::execute(cpu, opcode, operands)
        .or_else(|| memory::execute(cpu, opcode, operands))
        .or_else(|| control::execute(cpu, opcode, operands))
        .or_else(|| vector::execute(cpu, opcode, operands))
}

/// Matches an opcode against rows of a 32-bit and a 64-bit form, and binds the width in bits.
macro_rules! by_width {
    ($opcode:expr, $bits:ident; $($narrow:ident $wide:ident => $meaning:expr,)* $(_ => $rest:expr,)?) => {
        match $opcode {
            $(op::$narrow | op::$wide => {
                let $bits: u32 = if $opcode == op::$narrow { 32 } else { 64 };
                $meaning
            })*
            _ => None$(.or_else(|| $rest))?,
        }
    };
}
use by_width;
