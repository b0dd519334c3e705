//! What the registers and the stack slots hold at one point.

use super::notes::{self, InForce};
use super::registers::Regs;
use super::ssa::Value;

#[derive(Clone, Default)]
pub struct State {
    pub contents: [Option<Value>; 32],
    /// The values that are in the slot of their web.
    pub stored: Vec<Value>,
    /// The debug instructions that are in force, oldest first.
    pub notes: Vec<InForce>,
}

impl State {
    /// The registers that hold `value`.
    pub fn holders(&self, value: Value) -> Regs {
        self.contents.iter().rev().fold(0, |regs, &own| regs << 1 | Regs::from(own == Some(value)))
    }

    pub fn at(&self, number: u8) -> Option<Value> {
        self.contents[usize::from(number)]
    }

    pub fn put(&mut self, number: u8, value: Option<Value>) {
        self.contents[usize::from(number)] = value;
    }

    pub fn forget(&mut self, regs: Regs) {
        super::registers::members(regs).for_each(|number| self.put(number, None));
    }

    /// Keeps the contents and the notes that `other` has too.
    pub fn meet(&mut self, other: &Self) {
        self.contents
            .iter_mut()
            .zip(other.contents)
            .for_each(|(own, other)| *own = own.filter(|_| *own == other));
        notes::meet(&mut self.notes, &other.notes);
    }
}
