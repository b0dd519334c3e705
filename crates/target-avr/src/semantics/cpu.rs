//! One instruction on its way through a machine, and access to its operands.

use mi_core::desc::{Feature, Opcode, Reg};
use mi_core::ir::{Address, Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Machine, Value};

use crate::isa::chip::Chip;
use crate::isa::device::Device;
use crate::isa::selector::{HIGH, LOW, NEGATED};
use crate::op;

pub(super) struct Cpu<'a, M: ?Sized> {
    pub machine: &'a mut M,
    pub function: &'a Function,
    pub opcode: Opcode,
    pub operands: &'a [Operand],
    /// Where it is in the function, if it is there.
    pub inst: Option<Inst>,
}

impl<'a, V: Value, M: Machine<Value = V> + ?Sized> Cpu<'a, M> {
    pub fn device(&self) -> Device<'a> {
        Device(self.function.subtarget())
    }

    pub fn chip(&self) -> Chip<'a> {
        Chip(self.function)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.function.subtarget().has(feature)
    }

    #[inline]
    pub fn register(&self, index: usize) -> Option<RegOperand> {
        self.operands.get(index)?.as_reg()
    }

    /// The immediate at `index`, if it is below `limit`.
    #[inline]
    pub fn small(&self, index: usize, limit: u32) -> Option<u32> {
        u32::try_from(self.operands.get(index)?.as_imm()?).ok().filter(|&value| value < limit)
    }

    /// The I/O address at `index`.
    #[inline]
    pub fn port(&self, index: usize) -> Option<i64> {
        self.small(index, 256).map(i64::from)
    }

    #[inline]
    pub fn same_register(&self, first: usize, second: usize) -> bool {
        let name = |index: usize| self.register(index).map(|operand| (operand.reg, operand.sub));
        name(first).is_some() && name(first) == name(second)
    }

    /// The value of the operand at `index`, which is a register, a number or an address.
    #[inline(always)]
    pub fn input(&mut self, index: usize, width: u32) -> Option<V> {
        match *self.operands.get(index)? {
            Operand::Reg(operand) => Some(self.machine.read(operand)).filter(|value| value.width() == width),
            Operand::Imm(value) => Some(self.machine.constant(width, value as u128)),
            Operand::Address(address) => Some(self.relocated(address, width)),
            slot @ Operand::Stack(_) => Some(self.machine.symbol(slot, width)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn byte(&mut self, index: usize) -> Option<V> {
        self.input(index, 8)
    }

    #[inline(always)]
    pub fn word(&mut self, index: usize) -> Option<V> {
        self.input(index, 16)
    }

    /// Writes the register at `index`.
    #[inline(always)]
    pub fn set(&mut self, index: usize, value: V) -> Option<()> {
        let operand = self.register(index)?;
        self.machine.write(operand, value);
        Some(())
    }

    #[inline(always)]
    pub fn read(&mut self, reg: Reg) -> V {
        self.machine.read(RegOperand::read(reg))
    }

    #[inline(always)]
    pub fn write(&mut self, reg: Reg, value: V) {
        self.machine.write(RegOperand::def(reg), value);
    }

    #[inline(always)]
    pub fn bit(&mut self, value: bool) -> V {
        self.machine.constant(1, value.into())
    }

    /// What the linker makes of `address`.
    fn relocated(&mut self, mut address: Address, width: u32) -> V {
        let written = address.flags;
        let flags =
            if written & Address::UNKNOWN_FLAGS == 0 { Some(written) } else { self.lost_selector(address) };
        address.flags = 0;
        let whole = self.machine.symbol(address.into(), 16);
        let Some(flags) = flags else { return self.machine.uninterpreted("selector", &[whole], width) };
        let whole = if flags & NEGATED != 0 { -whole } else { whole };
        if flags & HIGH != 0 { whole.bits(8, 8).zero_extend(width) } else { whole.zero_extend(width) }
    }

    /// llc prints every selector as `<unknown>`. It only makes them in the pairs that this recognises.
    fn lost_selector(&self, address: Address) -> Option<u16> {
        let (function, inst) = (self.function, self.inst?);
        let target = self.register(0)?.reg.bits();
        let loads_into = |inst: Option<Inst>, reg: u32| {
            inst.is_some_and(|inst| {
                function.opcode(inst) == op::LDIRdK
                    && function.reg_operand(inst, 0).is_some_and(|operand| operand.reg.bits() == reg)
                    && function.operands(inst).get(1) == Some(&address.into())
            })
        };
        match self.opcode {
            op::SUBIRdK => Some(LOW | NEGATED),
            op::SBCIRdK => Some(HIGH | NEGATED),
            op::LDIRdK => {
                let is_low = loads_into(function.next_inst(inst), target.wrapping_add(1));
                let is_high = loads_into(function.previous_inst(inst), target.wrapping_sub(1));
                // In a run of such loads, the even registers take the low bytes.
                let is_even = (target ^ crate::reg::R0.bits()) & 1 == 0;
                if is_low && (is_even || !is_high) { Some(LOW) } else { is_high.then_some(HIGH) }
            }
            _ => None,
        }
    }
}
