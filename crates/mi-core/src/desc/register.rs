//! What the tables say about physical registers and sub-register indices.
//!
//! A virtual register is answered for as `$noreg` is: it has no units and no parts.

use super::raw::RegisterRow;
use super::{LaneMask, Reg, RegUnit, SubReg, Tables};
use crate::bit_set::{self, BitSet};

/// A set of physical registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(BitSet<32>);

impl RegSet {
    /// Whether `reg` is a member. A virtual register never is.
    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        self.0.contains(reg.bits() as usize)
    }

    /// Adds the physical register `reg`.
    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        self.0.insert(reg.index());
    }

    /// Takes out the physical register `reg`.
    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.0.remove(reg.index());
    }

    /// The members, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = Reg> {
        bit_set::members(self.0.words().iter().copied()).map(|number| Reg::physical(number as u16))
    }
}

impl std::ops::BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0.insert_all(other.0.words());
    }
}

impl Extend<Reg> for RegSet {
    fn extend<I: IntoIterator<Item = Reg>>(&mut self, regs: I) {
        for reg in regs {
            self.insert(reg);
        }
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> Self {
        let mut set = Self::default();
        set.extend(regs);
        set
    }
}

impl Tables {
    #[inline]
    fn register(&self, reg: Reg) -> &'static RegisterRow {
        self.raw.registers.get(reg.bits() as usize).unwrap_or(&self.raw.registers[0])
    }

    /// The name of the mask that preserves just these registers, if it has one.
    pub fn name_of_mask(&self, preserved: &RegSet) -> Option<&'static str> {
        let is_same = |&list: &super::raw::List| {
            crate::bit_set::members(self.words(list).iter().copied()).eq(preserved.iter().map(Reg::index))
        };
        self.raw.masks.iter().position(is_same).map(|index| self.raw.mask_names.get(index))
    }

    /// One more than the highest physical register number.
    #[inline]
    pub fn register_count(&self) -> usize {
        self.raw.registers.len()
    }

    /// All physical registers, in order.
    pub fn registers(&self) -> impl Iterator<Item = Reg> + use<> {
        (1..self.register_count() as u16).map(Reg::physical)
    }

    /// The name of a physical register in MIR, without the `$`.
    #[inline]
    pub fn register_name(&self, reg: Reg) -> &'static str {
        self.raw.register_names.get(reg.index())
    }

    /// The physical register that MIR calls `$name`.
    #[inline]
    pub fn find_register(&self, name: &str) -> Option<Reg> {
        self.raw.register_names.find(name).map(Reg::physical)
    }

    /// The number that instructions encode `reg` as.
    #[inline]
    pub fn encoding(&self, reg: Reg) -> u16 {
        self.register(reg).4
    }

    pub(crate) fn is_always_reserved(&self, reg: Reg) -> bool {
        self.register(reg).5 & 1 != 0
    }

    /// Whether some class that the allocator uses holds `reg`.
    #[inline]
    pub fn is_in_allocatable_class(&self, reg: Reg) -> bool {
        self.register(reg).5 & 2 != 0
    }

    /// Whether `reg` always reads the same, as a zero register does.
    #[inline]
    pub fn is_constant(&self, reg: Reg) -> bool {
        self.register(reg).5 & 4 != 0
    }

    /// The units that `reg` is made of.
    #[inline]
    pub fn units(&self, reg: Reg) -> impl ExactSizeIterator<Item = RegUnit> + Clone + use<> {
        self.numbers(self.register(reg).0).iter().map(|&unit| RegUnit::new(unit))
    }

    /// The registers inside `reg` at any depth, in LLVM's order.
    #[inline]
    pub fn sub_registers(&self, reg: Reg) -> impl ExactSizeIterator<Item = Reg> + Clone + use<> {
        self.registers_in(self.register(reg).1)
    }

    /// The registers inside `reg`, each with its index.
    #[inline]
    pub fn parts(&self, reg: Reg) -> impl Iterator<Item = (SubReg, Reg)> + Clone + use<> {
        self.numbers(self.register(reg).2)
            .iter()
            .map(|&index| SubReg::new(index))
            .zip(self.sub_registers(reg))
    }

    /// The registers that hold `reg`, in LLVM's order.
    #[inline]
    pub fn super_registers(
        &self,
        reg: Reg,
    ) -> impl ExactSizeIterator<Item = Reg> + DoubleEndedIterator + Clone + use<> {
        self.registers_in(self.register(reg).3)
    }

    /// `reg`, the registers inside it and the registers that hold any of those.
    pub fn aliases(&self, reg: Reg) -> impl Iterator<Item = Reg> {
        let parts = std::iter::once(reg).chain(self.sub_registers(reg));
        parts.flat_map(|part| std::iter::once(part).chain(self.super_registers(part)))
    }

    /// The part of `reg` that `index` names. [`SubReg::NONE`] names all of it.
    #[inline]
    pub fn sub_register(&self, reg: Reg, index: SubReg) -> Option<Reg> {
        if !index.is_some() {
            return Some(reg);
        }
        self.parts(reg).find(|&(candidate, _)| candidate == index).map(|(_, part)| part)
    }

    /// Whether `inner` is `outer` or lies inside it.
    #[inline]
    pub fn covers(&self, outer: Reg, inner: Reg) -> bool {
        outer == inner || self.sub_registers(outer).any(|part| part == inner)
    }

    /// Whether two registers are the same or share a unit.
    #[inline]
    pub fn overlap(&self, first: Reg, second: Reg) -> bool {
        first == second || self.units(first).any(|unit| self.units(second).any(|other| unit == other))
    }

    /// All sub-register indices but [`SubReg::NONE`].
    pub fn sub_register_indices(&self) -> impl ExactSizeIterator<Item = SubReg> + use<> {
        (1..self.raw.sub_registers.len() as u16).map(SubReg::new)
    }

    /// The name of a sub-register index in MIR.
    pub fn sub_register_name(&self, index: SubReg) -> &'static str {
        self.raw.sub_register_names.get(index.index())
    }

    /// The lanes that `index` covers. [`SubReg::NONE`] covers all.
    #[inline]
    pub fn lanes(&self, index: SubReg) -> LaneMask {
        self.raw.sub_registers[index.index()].0
    }

    /// The index of the part `inner` of the part `outer`.
    pub fn compose(&self, outer: SubReg, inner: SubReg) -> SubReg {
        SubReg::new(self.numbers(self.raw.sub_registers[outer.index()].1)[inner.index()])
    }

    /// The bits of its register that `index` covers, if they are one run at a fixed place.
    pub fn bit_range(&self, index: SubReg) -> Option<std::ops::Range<u32>> {
        let row = &self.raw.sub_registers[index.index()];
        let known = index.is_some() && row.2 != u16::MAX && row.3 != u16::MAX;
        known.then(|| row.2.into()..u32::from(row.2) + u32::from(row.3))
    }
}
