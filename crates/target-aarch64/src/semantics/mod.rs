//! What AArch64 instructions mean: integer code, scalar floating point, NEON and SVE.
//!
//! The definitions follow the Arm Architecture Reference Manual. An instruction has no definition when an immediate
//! is one that no encoding has. Any instruction without one is an uninterpreted function.
//!
//! A machine result clears the rest of its register, and a copy does not. So removing a zero extension that is needed
//! comes out as `differs`.
//!
//! The suite `aarch64_semantics` runs seeded sequences for each of the opcodes, by the definitions and in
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
mod float;
mod integer;
mod known;
mod memory;
mod neon;
mod structures;
mod sve;
mod vector;

pub(crate) use known::known_bits;
use mi_core::desc::{Opcode, Reg, SubReg, Traits};
use mi_core::ir::{Function, Inst, Operand};
use mi_core::semantics::{
    Access, Convention, EncodingFault, Expr, Machine, Semantics, Value, stores_under_monitor,
};

use self::cpu::{Cpu, registers};
use crate::{class, op, reg, sub};

/// The general registers that a callee must keep, with the link register.
#[rustfmt::skip]
const PRESERVED: [Reg; 13] = [
    reg::X19, reg::X20, reg::X21, reg::X22, reg::X23, reg::X24, reg::X25, reg::X26, reg::X27, reg::X28,
    reg::FP, reg::LR, reg::SP,
];

/// The stack pointer is always a multiple of this.
const STACK_ALIGNMENT: u64 = 16;

/// How the names of the atomic updates start.
const UPDATES: [&str; 9] =
    ["SWP", "LDADD", "LDCLR", "LDEOR", "LDSET", "LDSMAX", "LDSMIN", "LDUMAX", "LDUMIN"];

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
        let (name, operands) =
            (function.tables().opcode_name(function.opcode(inst)), function.explicit_operands(inst));
        execute(machine, function, inst).or_else(|| {
            let cpu = &mut Cpu { machine, function };
            float::execute(cpu, name, operands)
                .or_else(|| neon::execute(cpu, name, operands))
                .or_else(|| structures::execute(cpu, name, operands))
                .or_else(|| sve::execute(cpu, name, operands))
                .or_else(|| special_access(cpu, inst, operands))
        })
    }

    fn jump_table_index<'b>(
        &self,
        machine: &mut dyn Machine<Value = Expr<'b>>,
        function: &Function,
        inst: Inst,
    ) -> Option<Expr<'b>> {
        let target = function.reg_operand(inst, 0).filter(|_| function.opcode(inst) == op::BR)?;
        let lookup =
            function.insts_before(inst).find(|&earlier| is_table_lookup(function.opcode(earlier)))?;
        let (table, zero) = (machine.symbol(*function.operands(lookup).get(4)?, 64), machine.constant(32, 0));
        let (target, mark) = (machine.read(target), machine.uninterpreted(TABLE_ENTRY, &[table, zero], 32));
        Some(
            target
                .lane(32, 1)
                .equals(mark)
                .select(target.lane(32, 0), machine.uninterpreted("a jump beside its table", &[target], 32)),
        )
    }

    fn loaded_bits(&self, function: &Function, inst: Inst) -> Option<u32> {
        let name = function.tables().opcode_name(function.opcode(inst));
        let suffix = UPDATES
            .iter()
            .chain(&["CAS", "LDAR", "LDXR", "LDAXR"])
            .find_map(|start| name.strip_prefix(start))?;
        match suffix.trim_start_matches(['A', 'L']) {
            "B" => Some(8),
            "H" => Some(16),
            _ => None,
        }
    }

    fn cleared_vector(&self, function: &Function, _inst: Inst, part: Reg) -> Option<Reg> {
        function
            .tables()
            .super_registers(part)
            .find(|&whole| function.tables().class_contains(class::ZPR, whole))
    }

    fn has_scalable_vectors(&self, function: &Function) -> bool {
        sve::is_scalable(function)
    }

    fn at_vector_scale(&self, function: &Function, scale: u32) -> Function {
        sve::at_scale(function, scale)
    }

    fn encoding_faults(&self, function: &Function, _earlier: &Function) -> Vec<EncodingFault> {
        let mut faults = stores_under_monitor(function, &["LDX", "LDAX"], &["STX", "STLX"]);
        let unordered = function.all_insts().filter(|&inst| fails_to_acquire(function, inst));
        faults.extend(unordered.map(|inst| EncodingFault {
            inst,
            reason: "does not acquire, as its result is a zero register",
        }));
        faults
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
        convention.float_control = reg::FPCR;
        convention.interrupt_words = &["msr"];
        convention.stack_alignment = STACK_ALIGNMENT;
        let platform = function.reserved_registers().contains(reg::X18).then_some(reg::X18);
        convention.preserved = preserved_vectors(function)
            .map(|vectors| PRESERVED.into_iter().chain(platform).chain(vectors).collect());
        convention.scalable_widths = sve::register_widths(function);
        convention
    }

    fn clears_above(&self, index: SubReg) -> bool {
        matches!(index, sub::sub_32 | sub::bsub | sub::hsub | sub::ssub | sub::dsub | sub::zsub)
    }
}

const TABLE_ENTRY: &str = "an entry of a jump table";

fn is_table_lookup(opcode: Opcode) -> bool {
    matches!(opcode, op::JumpTableDest8 | op::JumpTableDest16 | op::JumpTableDest32)
}

/// Loads from the global offset table and from jump tables, and the accesses that acquire and release.
fn special_access<'b>(
    cpu: &mut Cpu<'_, dyn Machine<Value = Expr<'b>> + '_>,
    inst: Inst,
    operands: &[Operand],
) -> Option<()> {
    let (function, opcode) = (cpu.function, cpu.function.opcode(inst));
    let value = match (opcode, operands) {
        // Only a jump uses the result, so it stands for its table and its number, and is no real address.
        (_, &[_, _, table, index, _]) if is_table_lookup(opcode) => {
            let (table, index) = (cpu.get(table, 64)?, cpu.get(index, 64)?);
            cpu.machine.uninterpreted(TABLE_ENTRY, &[table, index.lane(32, 1)], 32).concat(index.lane(32, 0))
        }
        (op::LOADgot, &[_, symbol]) => cpu.through_table(symbol)?,
        (op::ADRP, &[_, symbol]) => {
            let address = cpu.through_table(symbol)?;
            cpu.machine.uninterpreted("the page of a symbol's entry", &[address], 64)
        }
        (op::LDRXui, &[_, base, symbol]) => {
            let (address, base) = (cpu.through_table(symbol)?, cpu.get(base, 64)?);
            let page = cpu.machine.uninterpreted("the page of a symbol's entry", &[address], 64);
            base.equals(page)
                .select(address, cpu.machine.uninterpreted("another entry", &[address, base], 64))
        }
        (_, &[data, base]) => {
            // A sequentially consistent access must stay what it is, which its lack of a definition sees to.
            let is_plainly = |word: &str| matches!(function.memory(inst), [access] if function.payload_text(access.payload).contains(word));
            let bits = |opcodes: [Opcode; 4]| Some(8 << opcodes.iter().position(|&other| other == opcode)?);
            let loads = bits([op::LDARB, op::LDARH, op::LDARW, op::LDARX]).or(bits([
                op::LDAPRB,
                op::LDAPRH,
                op::LDAPRW,
                op::LDAPRX,
            ]));
            if let Some(bits) = loads.filter(|_| is_plainly("load acquire")) {
                let address = cpu.get(base, 64)?;
                cpu.machine.event("an acquiring load", &[]);
                cpu.machine.load(Access::Data, address, bits).zero_extend(bits.max(32))
            } else {
                let bits = bits([op::STLRB, op::STLRH, op::STLRW, op::STLRX])
                    .filter(|_| is_plainly("store release"))?;
                let (address, value) = (cpu.get(base, 64)?, cpu.get(data, bits.max(32))?);
                cpu.machine.event("a releasing store", &[]);
                cpu.machine.store(Access::Data, address, value.bits(0, bits));
                return Some(());
            }
        }
        _ => return None,
    };
    cpu.set(operands[0], value)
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

/// Whether `inst` is an atomic update that should order later accesses, and that does not count as a load.
fn fails_to_acquire(function: &Function, inst: Inst) -> bool {
    let name = function.tables().opcode_name(function.opcode(inst));
    let Some(suffix) = UPDATES.iter().find_map(|update| name.strip_prefix(update)) else { return false };
    suffix.starts_with('A')
        && function.reg_operand(inst, 0).is_some_and(|result| matches!(result.reg, reg::WZR | reg::XZR))
}

/// The vectors and predicates that a callee must keep, if the convention is one of the procedure call standard's.
fn preserved_vectors(function: &Function) -> Option<Vec<Reg>> {
    let (tables, attributes) = (function.tables(), &function.attributes);
    if attributes
        .iter()
        .any(|(name, _)| name != "fastcc" && name.ends_with("cc") || name.starts_with("aarch64_sme"))
    {
        return None;
    }
    let is_scalable =
        |reg: Reg| [class::ZPR, class::PPR].into_iter().any(|class| tables.class_contains(class, reg));
    let arguments =
        function.entry().into_iter().flat_map(|entry| &function.block(entry).live_ins).map(|live| live.reg);
    let is_return =
        |&inst: &Inst| function.desc(inst).is(Traits::RETURN) && !function.desc(inst).is(Traits::CALL);
    let results = function.all_insts().filter(is_return).flat_map(|inst| function.reg_operands(inst));
    let passes_scalable = arguments.chain(results.map(|(_, operand)| operand.reg)).any(is_scalable);
    Some(if passes_scalable || attributes.has("aarch64_sve_vector_pcs") {
        registers(reg::Z8, reg::Z23).chain(registers(reg::P4, reg::P15)).collect()
    } else if attributes.has("aarch64_vector_pcs") {
        registers(reg::Q8, reg::Q23).collect()
    } else {
        registers(reg::D8, reg::D15).collect()
    })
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
