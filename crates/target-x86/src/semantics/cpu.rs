//! Operands, flags and conditions: what all definitions are written in.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Access, Expr, Machine, Value};
use smallvec::SmallVec;

use crate::address::MemoryReference;
use crate::{op, reg};

/// LLVM's operand type for the parts of a memory reference.
pub(super) const MEMORY_OPERAND: u8 = 3;

/// LLVM's target flags for a symbol's entry in the global offset table, and for its stub in the linkage table.
const TABLE_ENTRIES: [u16; 2] = [5, 6];
const THROUGH_STUB: u16 = 7;

#[derive(Clone, Copy)]
pub(super) enum Flag {
    Carry,
    Parity,
    Zero,
    Sign,
    Overflow,
}

pub(super) static FLAG_NAMES: [&str; 5] = ["CF", "PF", "ZF", "SF", "OF"];

/// An operand as assembly has it.
#[derive(Clone, Copy)]
pub(super) enum Input {
    Operand(Operand),
    Memory(MemoryReference),
}

/// An instruction that is being run.
pub(super) struct Cpu<'a, 'b> {
    pub machine: &'a mut dyn Machine<Value = Expr<'b>>,
    pub function: &'a Function,
    pub inst: Inst,
    pub opcode: Opcode,
    /// The explicit operands after the results.
    pub inputs: SmallVec<[Input; 4]>,
}

impl<'a, 'b> Cpu<'a, 'b> {
    pub fn new(
        machine: &'a mut dyn Machine<Value = Expr<'b>>,
        function: &'a Function,
        inst: Inst,
    ) -> Option<Self> {
        let (opcode, desc, operands) =
            (function.opcode(inst), function.desc(inst), function.explicit_operands(inst));
        let is_lea = matches!(opcode, op::LEA16r | op::LEA32r | op::LEA64r | op::LEA64_32r);
        let (mut inputs, mut index) = (SmallVec::new(), desc.def_count());
        while let Some(&operand) = operands.get(index) {
            if is_lea || desc.operand(index).is_some_and(|operand| operand.llvm_type() == MEMORY_OPERAND) {
                inputs.push(Input::Memory(MemoryReference::at(function, inst, index)?));
                index += MemoryReference::LENGTH;
            } else {
                inputs.push(Input::Operand(operand));
                index += 1;
            }
        }
        Some(Self { machine, function, inst, opcode, inputs })
    }

    pub fn number(&mut self, width: u32, value: i64) -> Expr<'b> {
        self.machine.constant(width, value as u128)
    }

    /// The low `width` bits of a register, a number or a symbol.
    fn value(&mut self, operand: Operand, width: u32) -> Option<Expr<'b>> {
        let whole = match operand {
            Operand::Reg(read) if read.reg.is_some() => self.machine.read(read),
            Operand::Imm(value) => self.number(width, value),
            Operand::Address(mut address) if address.flags == THROUGH_STUB => {
                address.flags = 0;
                self.machine.symbol(address.into(), 64)
            }
            Operand::Address(_) | Operand::Stack(_) => self.machine.symbol(operand, 64),
            _ => return None,
        };
        (whole.width() >= width).then(|| whole.bits(0, width))
    }

    /// The low `width` bits of an address.
    pub fn address(&mut self, reference: MemoryReference, width: u32) -> Option<Expr<'b>> {
        let is_absent =
            |part: Operand| part.as_reg().is_some_and(|it| !it.reg.is_some() || it.reg == reg::RIP);
        let mut sum = self.value(reference.displacement, width)?;
        let scale = reference.scale.as_imm().filter(|scale| matches!(scale, 1 | 2 | 4 | 8))?;
        for (part, shift) in [(reference.base, 0), (reference.index, scale.ilog2())] {
            if !is_absent(part) {
                sum = sum + self.value(part, width)?.shl(shift);
            }
        }
        match reference.segment.reg_or_none() {
            segment if !segment.is_some() => Some(sum),
            reg::FS => Some(sum + self.machine.uninterpreted("the base of FS", &[], width)),
            reg::GS => Some(sum + self.machine.uninterpreted("the base of GS", &[], width)),
            _ => None,
        }
    }

    /// The address of an access of `width` bits. An instruction that faults unless that is aligned has no
    /// definition where its memory operand does not promise so, since a form that never faults is not the same.
    pub fn aligned_address(&mut self, reference: MemoryReference, width: u32) -> Option<Expr<'b>> {
        let name = self.function.tables().opcode_name(self.opcode);
        let starts = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
        let needs_alignment = width >= 128
            && (starts(&["VMOVAP", "VMOVDQA", "VMOVNT"]) || !starts(&["V", "MOVUP", "MOVDQU", "LDDQU"]));
        let is_promised = || {
            self.function.memory(self.inst).iter().all(|&it| 8 * self.function.alignment(it) >= width.into())
        };
        (!needs_alignment || is_promised()).then(|| self.address(reference, 64))?
    }

    /// The input at `position`.
    pub fn get(&mut self, position: usize, width: u32) -> Option<Expr<'b>> {
        match *self.inputs.get(position)? {
            Input::Operand(operand) => self.value(operand, width),
            Input::Memory(MemoryReference { base, displacement: Operand::Address(mut entry), .. })
                if TABLE_ENTRIES.contains(&entry.flags)
                    && entry.offset == 0
                    && base.reg_or_none() == reg::RIP =>
            {
                entry.flags = 0;
                self.value(entry.into(), width)
            }
            Input::Memory(reference) => {
                let address = self.aligned_address(reference, width)?;
                Some(self.machine.load(Access::Data, address, width))
            }
        }
    }

    /// The input at `position`, if it is a number.
    pub fn immediate(&self, position: usize) -> Option<i64> {
        if let Input::Operand(operand) = self.inputs.get(position)? { operand.as_imm() } else { None }
    }

    /// Writes the result: to its register, or else to the memory that is the first input.
    pub fn put(&mut self, value: Expr<'b>) -> Option<()> {
        if self.function.desc(self.inst).def_count() > 0 {
            self.machine.write(self.function.reg_operand(self.inst, 0)?, value);
            return Some(());
        }
        let Input::Memory(reference) = *self.inputs.first()? else { return None };
        let address = self.aligned_address(reference, value.width())?;
        self.machine.store(Access::Data, address, value);
        Some(())
    }

    pub fn stack_pointer(&mut self) -> Expr<'b> {
        self.machine.read(RegOperand::read(reg::RSP))
    }

    pub fn flag(&mut self, flag: Flag) -> Expr<'b> {
        self.machine.flag(flag as u32)
    }

    pub fn set_flag(&mut self, flag: Flag, value: Expr<'b>) {
        self.machine.set_flag(flag as u32, value);
    }

    pub fn undefine(&mut self, flags: &[Flag]) {
        for &flag in flags {
            let value = self.machine.undefined(1);
            self.set_flag(flag, value);
        }
    }

    /// Sets SF, ZF and PF from a result.
    pub fn describe(&mut self, result: Expr<'b>) {
        let fold = |bits: Expr<'b>, half: u32| bits.bits(0, half) ^ bits.bits(half, half);
        self.set_flag(Flag::Sign, result.sign());
        self.set_flag(Flag::Zero, result.is_zero());
        self.set_flag(Flag::Parity, ![4, 2, 1].into_iter().fold(result, fold));
    }

    /// Whether the condition code that is the last input holds.
    pub fn condition(&mut self) -> Option<Expr<'b>> {
        let code = self.immediate(self.inputs.len().checked_sub(1)?).filter(|code| (0..16).contains(code))?;
        let even = match code / 2 {
            0 => self.flag(Flag::Overflow),
            1 => self.flag(Flag::Carry),
            2 => self.flag(Flag::Zero),
            3 => self.flag(Flag::Carry) | self.flag(Flag::Zero),
            4 => self.flag(Flag::Sign),
            5 => self.flag(Flag::Parity),
            6 => self.flag(Flag::Sign) ^ self.flag(Flag::Overflow),
            _ => (self.flag(Flag::Sign) ^ self.flag(Flag::Overflow)) | self.flag(Flag::Zero),
        };
        Some(if code % 2 == 0 { even } else { !even })
    }
}
