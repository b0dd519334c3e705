//! What an instruction reads and writes, with the calling convention taken into account.

use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Function, Inst, MemFlags, Operand};

use crate::device::Device;
use crate::semantics::{Footprint, Places, flag, is_handler, preserved_registers};
use crate::{op, reg};

impl Places {
    pub(crate) const NONE: Self = Self(0);
    /// r0 to r31.
    pub(crate) const REGISTERS: Self = Self(0xffff_ffff);
    /// All flags but I.
    pub(crate) const FLAGS: Self = Self(0x7f << 32);
    /// SPL and SPH.
    pub(crate) const STACK_POINTER: Self = Self(3 << 40);
    /// I and the stack pointer, which an interrupt can observe at any time.
    pub(crate) const ALWAYS_LIVE: Self = Self(Self::flag(flag::I).0 | Self::STACK_POINTER.0);

    /// The byte registers in the set, lowest first.
    pub(crate) fn registers(self) -> impl Iterator<Item = Reg> + Clone {
        let rests = std::iter::successors(Some(self.0 as u32), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| Reg::from_bits(reg::R0.bits() + rest.trailing_zeros()))
    }
}

/// The registers that have a role in one function.
#[derive(Clone, Copy, Debug)]
pub struct Abi {
    /// The register that is zero at every call and return, and on entry unless this is a handler.
    pub zero: Reg,
    /// The register that holds nothing across a call or inline assembly.
    pub temporary: Reg,
    /// Whether the function is an interrupt handler. It may only touch registers and flags that it saves.
    pub is_handler: bool,
    /// What the caller sees besides the result: everything, if this is a handler.
    pub preserved: Places,
    /// What any callee may change.
    pub clobbered: Places,
}

impl Abi {
    pub fn of(function: &Function) -> Self {
        let (is_handler, device) = (is_handler(function), Device(function.subtarget()));
        let preserved = preserved_registers(function, is_handler);
        let saved = if device.is_reduced() { 0x300e_ffff } else { 0x3003_fffe };
        Self {
            zero: device.zero(),
            temporary: device.temporary(),
            is_handler,
            preserved: preserved.fold(Places::ALWAYS_LIVE, |places, reg| places | Places::of(reg)),
            clobbered: Places::REGISTERS & !Places(saved) | Places::FLAGS | Places::flag(flag::I),
        }
    }
}

/// All that one instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// The places whose values matter to it, to its callee, or to the caller that it returns to.
    pub reads: Places,
    /// The places that may change. Those that it does not also read are overwritten.
    pub writes: Places,
    /// Whether it may read memory.
    pub loads: bool,
    /// Whether it may write memory.
    pub stores: bool,
    /// Whether it jumps, branches, skips, calls or returns.
    pub transfers: bool,
    /// Whether the outside world can see it, or when it happens: a volatile, atomic or I/O access, a change
    /// of I, a write of SP through its ports, a call, a label, inline assembly, or anything unknown.
    ///
    /// Barriers stay, in their order. Nothing moves across one, and nothing is put between two adjacent
    /// ones, which may be a timed sequence.
    pub is_barrier: bool,
}

impl Effects {
    pub fn of(function: &Function, abi: &Abi, inst: Inst) -> Self {
        let opcode = function.opcode(inst);
        if opcode.is_shared() {
            return Self::of_shared(function, abi, inst);
        }
        let Some(footprint) = Footprint::of(function, inst) else {
            return match opcode {
                op::IJMP | op::EIJMP if function.edges(function.block_of(inst)).is_empty() => Self::UNKNOWN,
                op::IJMP | op::EIJMP => {
                    Self { reads: Places::of(reg::R31R30), transfers: true, ..Self::default() }
                }
                _ => Self::UNKNOWN,
            };
        };
        let Footprint { mut reads, mut writes, loads, stores, transfers, is_event } = footprint;
        if !(loads || stores || transfers || is_event || writes.intersects(Places::ALWAYS_LIVE)) {
            return Self { reads, writes, ..Self::default() };
        }
        let traits = function.desc(inst).traits();
        let is_tail_call = match opcode {
            op::RJMPk | op::JMPk => matches!(function.operands(inst)[0], Operand::Address(_)),
            // An indirect jump within the function has no footprint.
            _ => matches!(opcode, op::IJMP | op::EIJMP),
        };
        if traits.contains(Traits::RETURN) || is_tail_call {
            reads |= declared(function, inst).0 | abi.preserved;
        }
        if traits.contains(Traits::CALL) || is_tail_call {
            // A callee without a mask follows no convention, as is true of outlined code.
            if !function.operands(inst).iter().any(|operand| matches!(operand, Operand::RegMask(_))) {
                return Self::UNKNOWN;
            }
            let (arguments, results) = declared(function, inst);
            reads |= arguments | Places::of(abi.zero) | Places::ALWAYS_LIVE;
            writes |= results | abi.clobbered;
            return Self { reads, writes, ..Self::UNKNOWN };
        }
        let is_stack = matches!(opcode, op::PUSHRr | op::POPRd);
        let is_flash = matches!(opcode, op::LPM | op::LPMRdZ | op::LPMRdZPi);
        let memory = function.memory(inst);
        let is_observed =
            memory.iter().any(|own| own.flags.intersects(MemFlags::VOLATILE | MemFlags::ATOMIC))
                || (loads || stores) && memory.is_empty() && !is_flash;
        let is_barrier = is_event || !is_stack && (is_observed || writes.intersects(Places::ALWAYS_LIVE));
        Self { reads, writes, loads, stores, transfers, is_barrier }
    }

    const UNKNOWN: Self = Self {
        reads: Places((1 << Places::COUNT) - 1),
        writes: Places((1 << Places::COUNT) - 1),
        loads: true,
        stores: true,
        transfers: true,
        is_barrier: true,
    };

    fn of_shared(function: &Function, abi: &Abi, inst: Inst) -> Self {
        match function.opcode(inst) {
            _ if function.is_debug(inst) => Self::default(),
            op::KILL | op::BUNDLE | op::CFI_INSTRUCTION => Self::default(),
            // An uninitialised variable keeps what its register held: firmware that reads one behaves as before.
            op::IMPLICIT_DEF => Self::default(),
            op::EH_LABEL | op::GC_LABEL | op::ANNOTATION_LABEL | op::MEMBARRIER => {
                Self { loads: true, stores: true, is_barrier: true, ..Self::default() }
            }
            opcode @ (op::INLINEASM | op::INLINEASM_BR) => {
                // Statements use these without saying so, and some hand them on to the next statement.
                let tacit = Places::of(abi.temporary) | Places::FLAGS | Places::ALWAYS_LIVE;
                let (inputs, outputs) = declared(function, inst);
                let reads = inputs | tacit | Places::of(abi.zero);
                Self {
                    reads,
                    writes: outputs | tacit,
                    transfers: opcode == op::INLINEASM_BR,
                    ..Self::UNKNOWN
                }
            }
            _ => Self::UNKNOWN,
        }
    }

    /// What is live in front of the instruction if `after` is live behind it.
    #[inline]
    pub fn live_before(&self, after: Places) -> Places {
        after & !self.writes | self.reads | Places::ALWAYS_LIVE
    }
}

/// The effects of each instruction, for a pass that asks often and changes no instruction in place.
pub struct EffectTable {
    pub abi: Abi,
    /// By instruction id.
    effects: Vec<Effects>,
}

impl EffectTable {
    pub fn new(function: &Function) -> Self {
        let (abi, insts) = (Abi::of(function), (0..function.inst_limit() as u32).map(Inst::from_u32));
        let effects = |inst| {
            if function.is_removed(inst) { Effects::default() } else { Effects::of(function, &abi, inst) }
        };
        Self { abi, effects: insts.map(effects).collect() }
    }

    #[inline]
    pub fn of(&self, function: &Function, inst: Inst) -> Effects {
        let known = self.effects.get(inst.as_u32() as usize).copied();
        known.unwrap_or_else(|| Effects::of(function, &self.abi, inst))
    }
}

/// The places that the operands of `inst` read, and those that they write.
fn declared(function: &Function, inst: Inst) -> (Places, Places) {
    let (mut reads, mut writes) = (Places::NONE, Places::NONE);
    for (_, operand) in function.reg_operands(inst) {
        if operand.is_def() {
            writes |= Places::of(operand.reg);
        } else if !operand.is_undef() {
            reads |= Places::of(operand.reg);
        }
    }
    (reads, writes)
}

/// Whether `inst` may skip the instruction behind it.
#[inline]
pub fn is_skip(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), op::CPSE | op::SBRCRrB | op::SBRSRrB | op::SBICAb | op::SBISAb)
}
