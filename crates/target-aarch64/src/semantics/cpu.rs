//! Operands, flags and conditions: what all definitions are written in.

use std::ops::Range;

use mi_core::desc::{Reg, RegClass};
use mi_core::ir::{Function, Operand, RegOperand};
use mi_core::semantics::{Machine, Value};

use crate::class;

/// From bit 0 up, as in the immediate of `CCMP`.
pub(super) const FLAG_NAMES: [&str; 4] = ["V", "C", "Z", "N"];
const OVERFLOW: u32 = 0;
const CARRY: u32 = 1;
const ZERO: u32 = 2;
const NEGATIVE: u32 = 3;

/// LLVM's target flags for the two parts of an address, and for a relocation without an overflow check.
const PAGE: u16 = 1;
const PAGE_OFFSET: u16 = 2;
const UNCHECKED: u16 = 0x20;
/// The flag for a symbol's entry in the global offset table.
const TABLE_ENTRY: u16 = 0x10;

/// A machine, seen as an AArch64 core.
pub(super) struct Cpu<'a, M: ?Sized> {
    pub machine: &'a mut M,
    pub function: &'a Function,
}

/// An immediate that lies in `range`.
pub(super) fn field(operand: Operand, range: Range<u32>) -> Option<u32> {
    operand.as_imm()?.try_into().ok().filter(|value| range.contains(value))
}

/// The registers of one kind from `first` to `last`.
pub(super) fn registers(first: Reg, last: Reg) -> impl Iterator<Item = Reg> {
    (first.index()..=last.index()).map(|index| Reg::physical(index as u16))
}

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    pub fn number(&mut self, bits: u32, value: impl Into<i128>) -> V {
        self.machine.constant(bits, value.into() as u128)
    }

    /// A register of `bits`, or the address of a stack object.
    pub fn get(&mut self, operand: Operand, bits: u32) -> Option<V> {
        match operand {
            Operand::Reg(read) if read.reg.is_some() => {
                Some(self.machine.read(read)).filter(|value| value.width() == bits)
            }
            Operand::Stack(_) => Some(self.machine.symbol(operand, bits)),
            _ => None,
        }
    }

    /// The registers among `operands`, each as wide as it is.
    pub fn values(&mut self, operands: &[Operand]) -> Vec<V> {
        operands.iter().filter_map(|operand| operand.as_reg()).map(|read| self.machine.read(read)).collect()
    }

    /// The address that a call goes to.
    pub fn callee(&mut self, operand: Operand) -> Option<V> {
        if let Operand::Address(_) = operand {
            Some(self.machine.symbol(operand, 64))
        } else {
            self.get(operand, 64)
        }
    }

    /// Sets a register. The rest of a physical one is cleared, as the hardware does.
    pub fn set(&mut self, operand: Operand, value: V) -> Option<()> {
        let result = operand.as_reg().filter(|result| result.reg.is_some())?;
        match self.hardware_register(result.reg) {
            Some((whole, class)) => {
                let bits = self.function.tables().class_bits(class);
                self.machine.write(RegOperand::def(whole), value.zero_extend(bits));
            }
            None => self.machine.write(result, value),
        }
        Some(())
    }

    /// The X or Q register that holds `part`.
    fn hardware_register(&self, part: Reg) -> Option<(Reg, RegClass)> {
        let tables = self.function.tables();
        tables.super_registers(part).find_map(|whole| {
            let class = [class::GPR64all, class::FPR128]
                .into_iter()
                .find(|&class| tables.class_contains(class, whole));
            Some((whole, class?))
        })
    }

    /// The address that `operand` names the `part` of.
    fn address(&mut self, operand: Operand, part: u16) -> Option<V> {
        let Operand::Address(mut address) = operand else { return None };
        let flags = std::mem::take(&mut address.flags);
        (flags & !UNCHECKED == part).then(|| self.machine.symbol(address.into(), 64))
    }

    /// The address of the symbol whose entry in the global offset table `operand` names.
    pub fn through_table(&mut self, operand: Operand) -> Option<V> {
        let Operand::Address(mut address) = operand else { return None };
        let flags = std::mem::take(&mut address.flags);
        (flags & !(UNCHECKED | PAGE | PAGE_OFFSET) == TABLE_ENTRY)
            .then(|| self.machine.symbol(address.into(), 64))
    }

    /// The address of a symbol, with its low 12 bits cleared.
    pub fn page(&mut self, operand: Operand) -> Option<V> {
        Some(self.address(operand, PAGE)?.lshr(12).shl(12))
    }

    /// The low 12 bits of the address of a symbol.
    pub fn page_offset(&mut self, operand: Operand) -> Option<V> {
        Some(self.address(operand, PAGE_OFFSET)?.bits(0, 12).zero_extend(64))
    }

    pub fn carry(&mut self) -> V {
        self.machine.flag(CARRY)
    }

    /// Sets N, Z, C and V to the four bits of `flags`.
    pub fn set_flags(&mut self, flags: V) {
        for flag in [OVERFLOW, CARRY, ZERO, NEGATIVE] {
            self.machine.set_flag(flag, flags.bit(flag));
        }
    }

    /// Whether a condition code holds. It reads only the flags that it depends on.
    pub fn condition(&mut self, code: Operand) -> Option<V> {
        let code = field(code, 0..16)?;
        let mut flag = |flag: u32| self.machine.flag(flag);
        let even = match code / 2 {
            0 => flag(ZERO),
            1 => flag(CARRY),
            2 => flag(NEGATIVE),
            3 => flag(OVERFLOW),
            4 => flag(CARRY) & !flag(ZERO),
            5 => !(flag(NEGATIVE) ^ flag(OVERFLOW)),
            6 => !(flag(NEGATIVE) ^ flag(OVERFLOW)) & !flag(ZERO),
            _ => return Some(self.number(1, 1)),
        };
        Some(if code % 2 == 0 { even } else { !even })
    }
}
