//! What the registers and the stack slots hold at one point.

use hashbrown::HashSet;

use super::moves::Storage;
use crate::bytes::Value;
use crate::isa::{Byte, Regs};

/// Stands for no value, so that registers can be compared many at a time.
const EMPTY: Value = Value(u32::MAX);

/// The value in each register.
#[derive(Clone, Copy)]
pub struct RegisterFile([Value; 32]);

impl Default for RegisterFile {
    fn default() -> Self {
        Self([EMPTY; 32])
    }
}

impl RegisterFile {
    /// The registers that hold `value`.
    pub fn holders(&self, value: Value) -> Regs {
        Regs::bytes_where(|register| self.0[register] == value)
    }

    pub fn at(&self, register: Byte) -> Option<Value> {
        Some(self.0[usize::from(register)]).filter(|&value| value != EMPTY)
    }

    pub fn put(&mut self, register: Byte, value: Value) {
        self.0[usize::from(register)] = value;
    }

    pub fn forget(&mut self, regs: Regs) {
        for register in regs.bytes() {
            self.0[usize::from(register)] = EMPTY;
        }
    }

    /// The registers in which `other` has something else.
    pub fn differences(&self, other: &Self) -> Regs {
        Regs::bytes_where(|register| self.0[register] != other.0[register])
    }
}

/// A debug value that is in force, by its node and its index there.
#[derive(Clone, Copy)]
pub struct InForce {
    pub node: usize,
    pub index: usize,
    pub variable: usize,
    /// Where it last said that its first operand is.
    pub said: Option<Storage>,
}

#[derive(Clone, Default)]
pub struct Contents {
    pub registers: RegisterFile,
    /// The values that are in the slot of their web.
    pub stored: HashSet<Value>,
    /// Oldest first.
    pub debug_values: Vec<InForce>,
}

impl Contents {
    /// Keeps the registers that `other` has too, and the variables that it describes by the same debug values.
    pub fn meet(&mut self, other: &Self) {
        self.registers.forget(self.registers.differences(&other.registers));
        let of = |all: &[InForce], variable: usize| -> Vec<(usize, usize)> {
            all.iter()
                .filter(|entry| entry.variable == variable)
                .map(|entry| (entry.node, entry.index))
                .collect()
        };
        let before = self.debug_values.clone();
        self.debug_values
            .retain(|entry| of(&before, entry.variable) == of(&other.debug_values, entry.variable));
        for entry in &mut self.debug_values {
            let twin =
                other.debug_values.iter().find(|twin| (twin.node, twin.index) == (entry.node, entry.index));
            if twin.is_none_or(|twin| twin.said != entry.said) {
                entry.said = None;
            }
        }
    }
}
