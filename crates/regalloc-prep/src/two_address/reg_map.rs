//! A dense map from registers that is emptied in constant time.

use mi_core::desc::Reg;
use mi_core::ir::Function;

/// A value for each register, physical or virtual, which starts as the default.
pub struct RegMap<T> {
    /// An entry counts only while its stamp is the current one.
    entries: Vec<(u32, T)>,
    stamp: u32,
    physical_count: usize,
    /// How many registers the function had at first.
    expected: usize,
}

impl<T: Copy + Default> RegMap<T> {
    pub fn new(function: &Function) -> Self {
        let physical_count = function.tables().register_count();
        Self {
            entries: Vec::new(),
            stamp: 1,
            physical_count,
            expected: physical_count + function.vregs().len(),
        }
    }

    pub fn clear(&mut self) {
        self.stamp += 1;
    }

    /// A bound on the number of registers that have a value.
    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    fn slot(&self, reg: Reg) -> usize {
        reg.index() + if reg.is_virtual() { self.physical_count } else { 0 }
    }

    #[inline]
    pub fn get(&self, reg: Reg) -> T {
        match self.entries.get(self.slot(reg)) {
            Some(&(stamp, value)) if stamp == self.stamp => value,
            _ => T::default(),
        }
    }

    #[cold]
    fn grow(&mut self, slot: usize) {
        self.entries.resize(slot.max(self.expected) + 64, Default::default());
    }

    #[inline(always)]
    pub fn get_mut(&mut self, reg: Reg) -> &mut T {
        let slot = self.slot(reg);
        if slot >= self.entries.len() {
            self.grow(slot);
        }
        let entry = &mut self.entries[slot];
        if entry.0 != self.stamp {
            *entry = (self.stamp, T::default());
        }
        &mut entry.1
    }
}
