//! What an instruction reads and writes: by its definition, with the calling convention added.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use std::sync::LazyLock;

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, InstFlags, MemFlags, Operand, RegOperand};
use mi_core::semantics::{Access, Machine, Op, Transfer, Value};
use mi_core::target::Subtarget;

use super::execute_encoded;
use crate::isa::device::port;
use crate::isa::{Abi, Asm, Byte, Regs, Template, Z, byte, flag, kept_by_mask, pair};
use crate::op::*;
use crate::tables::TABLES;
use crate::{Avr, reg};

/// The two instructions with which compiled code keeps the flags in the temporary register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FlagCopy {
    Save,
    Restore,
}

/// All that one instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// The places whose values matter to it, to its callee, or to the caller that it returns to.
    pub reads: Regs,
    /// The places that may change. Those that it does not also read are overwritten.
    pub writes: Regs,
    pub loads: bool,
    pub stores: bool,
    /// Whether it jumps, branches, skips, calls or returns.
    pub transfers: bool,
    /// Whether the outside world can see it, or when it happens: a volatile, atomic or I/O access, a change
    /// of I, a write of SP through its ports, a call, a label, inline assembly, or anything unknown.
    ///
    /// Barriers stay, in their order, and nothing moves across one.
    pub is_barrier: bool,
    flag_copy: Option<FlagCopy>,
}

impl Effects {
    const UNKNOWN: Self = Self {
        reads: Regs::ALL,
        writes: Regs::ALL,
        loads: true,
        stores: true,
        transfers: true,
        is_barrier: true,
        flag_copy: None,
    };

    /// The effects of `inst`, which is `asm`.
    #[inline]
    pub fn of(function: &Function, abi: &Abi, inst: Inst, asm: Asm) -> Self {
        let (opcode, operands) = (function.opcode(inst), function.operands(inst));
        let effects = match asm {
            Asm::Call(_) | Asm::Jump(_) => Self::of_call(function, abi, inst, asm),
            Asm::Ret | Asm::Reti => Self {
                reads: Self::declared(function, abi.temporary, inst).reads | abi.preserved,
                transfers: true,
                is_barrier: asm == Asm::Reti,
                ..Self::default()
            },
            Asm::Assembly => {
                // Statements use these without saying so, and some hand them on to the next statement.
                let undeclared = byte(abi.temporary) | Regs::FLAGS | Regs::ALWAYS_LIVE;
                let only_loads = Template::of(function, inst).is_some_and(|text| text.only_loads_constant());
                let undeclared = undeclared.only_if(!only_loads);
                let declared = Self::declared(function, abi.temporary, inst);
                let (reads, writes) =
                    (declared.reads | undeclared | byte(abi.zero), declared.writes | undeclared);
                Self { reads, writes, transfers: opcode == INLINEASM_BR, ..Self::UNKNOWN }
            }
            Asm::Other if matches!(opcode, IJMP | EIJMP) => {
                Self { reads: pair(Z), transfers: true, ..Self::default() }
            }
            Asm::Other if opcode == CFI_INSTRUCTION => Self::default(),
            Asm::Other if function.is_position(inst) || opcode == MEMBARRIER => {
                Self { loads: true, stores: true, is_barrier: true, ..Self::default() }
            }
            Asm::Other if opcode.is_shared() || matches!(opcode, CALLk | RCALLk) => Self::UNKNOWN,
            _ => {
                let memory = function.memory(inst);
                let is_observed = memory
                    .iter()
                    .any(|access| access.flags.intersects(MemFlags::VOLATILE | MemFlags::ATOMIC))
                    || memory.is_empty() && !matches!(opcode, LPM | LPMRdZ | LPMRdZPi);
                return Self::defined(function, abi, asm, (opcode, operands), is_observed);
            }
        };
        effects.with_saved_flags(abi.temporary, asm).with_fixed_registers(abi.fixed)
    }

    /// The effects of `asm` by its definition. `is_observed` says whether an access of it is a barrier.
    #[inline]
    pub fn defined(
        function: &Function,
        abi: &Abi,
        asm: Asm,
        (opcode, operands): (Opcode, &[Operand]),
        is_observed: bool,
    ) -> Self {
        let mut effects = Self::default();
        if execute_encoded(&mut effects, function, opcode, operands).is_none() {
            return Self::UNKNOWN;
        }
        effects.is_barrier |= !matches!(asm, Asm::Push(_) | Asm::Pop(_))
            && ((effects.loads || effects.stores) && is_observed
                || effects.writes.intersects(Regs::ALWAYS_LIVE));
        if let Asm::Tst(tested) = asm {
            effects.writes -= byte(tested);
        }
        effects.with_saved_flags(abi.temporary, asm).with_fixed_registers(abi.fixed)
    }

    /// A handler may read or change a global register variable at any time. So those are live everywhere, and
    /// an instruction that names one is like a volatile access.
    #[inline]
    fn with_fixed_registers(mut self, fixed: Regs) -> Self {
        if self.touches(fixed) && !self.transfers {
            self.is_barrier = true;
        }
        self.writes |= fixed.only_if(self.is_barrier);
        self.reads |= fixed;
        self
    }

    /// The effects of a call of code that follows no convention, and changes `writes` alone.
    pub fn of_helper(writes: Regs) -> Self {
        Self { writes, ..Self::UNKNOWN }
    }

    fn of_call(function: &Function, abi: &Abi, inst: Inst, asm: Asm) -> Self {
        let declared = Self::declared(function, abi.temporary, inst);
        if !function.operands(inst).iter().any(|operand| matches!(operand, Operand::RegMask(_))) {
            // Without a mask, only the calls of a shared prologue are known to list all that they change.
            let is_frame =
                function.info(inst).flags.intersects(InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY);
            return if is_frame { Self::of_helper(declared.writes) } else { Self::UNKNOWN };
        }
        let target = pair(Z).only_if(!matches!(function.operands(inst)[0], Operand::Address(_)));
        let reads = declared.reads | target | byte(abi.zero) | abi.preserved.only_if(asm.is_exit());
        let writes = declared.writes - (Regs::BYTES - abi.registers) - byte(abi.zero);
        let writes = writes | byte(abi.temporary) | Regs::flag(flag::I);
        Self { reads: reads | Regs::ALWAYS_LIVE, writes, ..Self::UNKNOWN }
    }

    /// What the operands and the mask of `inst` say that it reads and writes. This holds for pseudos too.
    #[inline]
    pub fn listed(function: &Function, inst: Inst) -> Self {
        let mut effects = Self::default();
        for operand in function.operands(inst) {
            match *operand {
                Operand::Reg(register) if register.is_def() => effects.writes |= Regs::of(register.reg),
                Operand::Reg(register) if register.reads() => effects.reads |= Regs::of(register.reg),
                Operand::RegMask(mask) => {
                    let flags = Regs::of(reg::SREG).only_if(function.clobbers(mask, reg::SREG));
                    effects.writes |= (Regs::BYTES - kept_by_mask(function, mask)) | flags;
                }
                _ => {}
            }
        }
        effects
    }

    /// The same, with the flags that the `temporary` register may hold.
    pub fn declared(function: &Function, temporary: Byte, inst: Inst) -> Self {
        let opcode = function.opcode(inst);
        let is_port = matches!(opcode, INRdA | OUTARr);
        let asm = if is_port { Asm::decode(opcode, function.operands(inst)) } else { Asm::Other };
        Self::listed(function, inst).with_saved_flags(temporary, asm)
    }

    #[inline]
    fn with_saved_flags(mut self, temporary: Byte, asm: Asm) -> Self {
        const SREG: u8 = port::SREG as u8;
        self.flag_copy = match asm {
            Asm::In(copy, SREG) if copy == temporary => Some(FlagCopy::Save),
            Asm::Out(SREG, copy) if copy == temporary => Some(FlagCopy::Restore),
            _ => None,
        };
        self.reads |= Regs::SAVED_FLAGS.only_if(self.reads.has(temporary));
        self.writes |= Regs::SAVED_FLAGS.only_if(self.writes.has(temporary));
        self
    }

    /// What is live before the instruction if `after` is live after it.
    ///
    /// A flag that is saved and restored is live before the save only if it is live after the restore.
    #[inline]
    pub fn live_before(&self, after: Regs) -> Regs {
        const DISTANCE: u32 = Regs::COUNT as u32 - Regs::FIRST_FLAG;
        let (reads, writes) = match self.flag_copy {
            None => (self.reads, self.writes),
            Some(FlagCopy::Save) => (Regs((after & Regs::SAVED_FLAGS).0 >> DISTANCE), self.writes),
            Some(FlagCopy::Restore) => {
                let saved = Regs((after & Regs::FLAGS).0 << DISTANCE);
                ((self.reads - Regs::SAVED_FLAGS) | saved, Regs::FLAGS)
            }
        };
        (after - writes) | reads | Regs::ALWAYS_LIVE
    }

    /// Whether it reads or writes any of `places`.
    #[inline]
    pub fn touches(&self, places: Regs) -> bool {
        (self.reads | self.writes).intersects(places)
    }

    /// Whether it does nothing but write registers and flags.
    #[inline]
    pub fn is_pure(&self) -> bool {
        !(self.stores || self.transfers || self.is_barrier || self.writes.is_empty())
    }

    /// Whether the two may change places.
    pub fn commutes_with(&self, other: &Self) -> bool {
        let blocks = |one: &Self, other: &Self| {
            one.is_barrier
                || one.transfers
                || other.touches(one.writes)
                || one.stores && (other.loads || other.stores)
        };
        !blocks(self, other) && !blocks(other, self)
    }
}

/// The flags that an instruction on byte registers reads, and those that it writes, by its definition.
#[inline]
pub fn flag_effects(opcode: Opcode) -> (Regs, Regs) {
    static BY_OPCODE: LazyLock<Vec<(Regs, Regs)>> = LazyLock::new(|| {
        let function = Function::new("", Subtarget::new(&Avr, "avr", "avr5", "").expect("a family of cores"));
        let of = |opcode: Opcode| {
            let listed = TABLES.desc(opcode).operands().zip([reg::R16, reg::R17, reg::R18]);
            let operands = listed.map(|(operand, reg)| {
                operand.class().map_or(Operand::Imm(0), |_| RegOperand::read(reg).into())
            });
            let mut effects = Effects::default();
            execute_encoded(&mut effects, &function, opcode, &operands.collect::<Vec<_>>());
            (effects.reads & Regs::FLAGS, effects.writes & Regs::FLAGS)
        };
        TABLES.opcodes().filter(|&opcode| opcode >= ADCRdRr).map(of).collect()
    });
    BY_OPCODE[opcode.index() - ADCRdRr.index()]
}

/// A value of which only the width is known, so that all arithmetic compiles to nothing.
#[derive(Clone, Copy)]
pub struct Width(u32);

impl Value for Width {
    #[inline]
    fn width(self) -> u32 {
        self.0
    }

    #[inline]
    fn constant(self, width: u32, _bits: u128) -> Self {
        Self(width)
    }

    #[inline]
    fn apply(op: Op, inputs: &[Self]) -> Self {
        match op {
            Op::Carry | Op::IsZero => Self(1),
            Op::Extract { width, .. } => Self(width),
            Op::Concat => Self(inputs[0].0 + inputs[1].0),
            Op::Select => inputs[1],
            _ => inputs[0],
        }
    }
}

mi_core::value_operators!(Width);

/// Running a definition on `Effects` records what it touches.
impl Machine for Effects {
    type Value = Width;

    fn constant(&mut self, width: u32, _bits: u128) -> Width {
        Width(width)
    }

    fn undefined(&mut self, width: u32) -> Width {
        Width(width)
    }

    #[inline]
    fn read(&mut self, operand: RegOperand) -> Width {
        let places = Regs::of(operand.reg);
        self.reads |= places - self.writes;
        Width(if places.0.is_power_of_two() { 8 } else { 16 })
    }

    #[inline]
    fn write(&mut self, operand: RegOperand, _value: Width) {
        self.writes |= Regs::of(operand.reg);
    }

    #[inline]
    fn flag(&mut self, flag: u32) -> Width {
        self.reads |= Regs::flag(flag) - self.writes;
        Width(1)
    }

    #[inline]
    fn set_flag(&mut self, flag: u32, _value: Width) {
        self.writes |= Regs::flag(flag);
    }

    fn load(&mut self, access: Access, _address: Width, width: u32) -> Width {
        self.loads = true;
        self.is_barrier |= access == Access::Device;
        Width(width)
    }

    fn store(&mut self, access: Access, _address: Width, _value: Width) {
        self.stores = true;
        self.is_barrier |= access == Access::Device;
    }

    fn event(&mut self, _name: &'static str, _inputs: &[Width]) {
        self.is_barrier = true;
    }

    fn transfer(&mut self, _transfer: Transfer<Width>) {
        self.transfers = true;
    }
}
