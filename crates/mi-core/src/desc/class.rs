//! What the tables say about register classes.
//!
//! LLVM numbers a class before its subclasses, so the first class that fits is the largest.

use super::raw::ClassRow;
use super::{Reg, RegClass, SubReg, Tables};
use crate::bit_set;

impl Tables {
    #[inline]
    fn class(&self, class: RegClass) -> &'static ClassRow {
        &self.raw.classes[class.index()]
    }

    /// All classes, in order.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = RegClass> + use<> {
        (0..self.raw.classes.len() as u16).map(RegClass::new)
    }

    /// The class that MIR calls `name`.
    pub fn find_class(&self, name: &str) -> Option<RegClass> {
        self.raw.class_names.find(name).map(RegClass::new)
    }

    /// The name of `class` in MIR.
    #[inline]
    pub fn class_name(&self, class: RegClass) -> &'static str {
        self.raw.class_names.get(class.index())
    }

    /// The registers of `class`, in LLVM's order.
    pub fn members(&self, class: RegClass) -> impl ExactSizeIterator<Item = Reg> + Clone + use<> {
        self.registers_in(self.class(class).1)
    }

    /// Whether the physical register `reg` is in `class`.
    #[inline]
    pub fn class_contains(&self, class: RegClass, reg: Reg) -> bool {
        bit_set::contains(self.words(self.class(class).2), reg.bits() as usize)
    }

    /// The size of the registers of `class`, in bits; the least size, if they are scalable.
    pub fn class_bits(&self, class: RegClass) -> u32 {
        self.class(class).4
    }

    /// Whether `inner` is `outer` or one of its subclasses.
    #[inline]
    pub fn is_subclass(&self, inner: RegClass, outer: RegClass) -> bool {
        bit_set::contains(self.words(self.class(outer).3), inner.index())
    }

    /// `class` and its subclasses, largest first.
    pub fn subclasses(&self, class: RegClass) -> impl Iterator<Item = RegClass> + use<> {
        bit_set::members(self.words(self.class(class).3).iter().copied())
            .map(|number| RegClass::new(number as u16))
    }

    /// The largest class inside both.
    pub fn common_subclass(&self, first: RegClass, second: RegClass) -> Option<RegClass> {
        self.subclasses(first).find(|&class| self.is_subclass(class, second))
    }

    /// The largest class inside `class` that the allocator uses.
    pub fn allocatable_subclass(&self, class: RegClass) -> Option<RegClass> {
        self.subclasses(class).find(|&class| self.class(class).5)
    }

    /// The largest class inside `class` whose registers all have their part `index` in `parts`.
    pub fn subclass_with_part_in(&self, class: RegClass, index: SubReg, parts: RegClass) -> Option<RegClass> {
        let fits =
            |reg: Reg| self.sub_register(reg, index).is_some_and(|part| self.class_contains(parts, part));
        self.subclasses(class).find(|&class| self.members(class).all(fits))
    }
}
