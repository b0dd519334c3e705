//! Which pieces of the physical registers hold a value that is still needed.
//!
//! Only operands and live-in lists count. Reserved registers, and callee-saved ones at a return, are
//! needed without any operand saying so: a pass that wants a free register must rule those out itself.

use cranelift_entity::SecondaryMap;

use crate::bit_set::BitSet;
use crate::desc::{LaneMask, Reg, RegUnit, Tables};
use crate::ir::{Block, Function, Inst, LiveIn, Operand};

/// A set of register units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LiveUnits(BitSet<12>);

impl LiveUnits {
    /// What the live-in list of `block` names.
    pub fn listed_on_entry(function: &Function, block: Block) -> Self {
        let (tables, mut live) = (function.tables(), Self::default());
        for &LiveIn { reg, lanes } in &function.block(block).live_ins {
            if lanes == LaneMask::MAX || tables.sub_registers(reg).len() == 0 {
                live.insert(tables, reg);
            } else {
                let parts = tables.parts(reg).filter(|&(index, _)| tables.lanes(index) & !lanes == 0);
                for (_, part) in parts {
                    live.insert(tables, part);
                }
            }
        }
        live
    }

    /// What the live-in lists of the successors of `block` name.
    pub fn listed_on_exit(function: &Function, block: Block) -> Self {
        let lists = function.successors(block).map(|successor| Self::listed_on_entry(function, successor));
        lists.fold(Self::default(), Self::union)
    }

    /// The units that are in either set.
    pub fn union(mut self, other: Self) -> Self {
        self.0.insert_all(other.0.words());
        self
    }

    /// Whether `unit` is in the set.
    #[inline]
    pub fn contains(&self, unit: RegUnit) -> bool {
        self.0.contains(unit.index())
    }

    /// Whether any part of `reg` is in the set.
    #[inline]
    pub fn overlaps(&self, tables: &Tables, reg: Reg) -> bool {
        tables.units(reg).any(|unit| self.contains(unit))
    }

    /// Adds all of `reg`.
    #[inline]
    pub fn insert(&mut self, tables: &Tables, reg: Reg) {
        for unit in tables.units(reg) {
            self.0.insert(unit.index());
        }
    }

    /// Takes out all of `reg`.
    #[inline]
    pub fn remove(&mut self, tables: &Tables, reg: Reg) {
        for unit in tables.units(reg) {
            self.0.remove(unit.index());
        }
    }

    /// Takes out what a call that preserves `mask` clobbers. A unit that any preserved register has stays.
    pub fn remove_clobbered(&mut self, function: &Function, mask: crate::ir::RegMask) {
        let (tables, mut clobbered) = (function.tables(), *self);
        for preserved in crate::bit_set::members(function.mask_words(mask).iter().copied()) {
            clobbered.remove(tables, Reg::physical(preserved as u16));
        }
        self.0.remove_all(clobbered.0.words());
    }

    /// Turns what is live after `inst` into what is live before it.
    pub fn step_backward(&mut self, function: &Function, inst: Inst) {
        if function.is_debug(inst) {
            return;
        }
        let tables = function.tables();
        for operand in function.operands(inst) {
            match *operand {
                Operand::Reg(operand) if operand.is_def() => self.remove(tables, operand.reg),
                Operand::RegMask(mask) => self.remove_clobbered(function, mask),
                _ => {}
            }
        }
        for (_, operand) in function.reg_operands(inst).filter(|(_, operand)| operand.reads()) {
            self.insert(tables, operand.reg);
        }
    }
}

/// The units that are live into each block, found from the instructions alone.
///
/// Unlike live-in lists, this is right in a function that does not track liveness.
#[derive(Clone)]
pub struct UnitLiveness {
    live_in: SecondaryMap<Block, LiveUnits>,
}

impl UnitLiveness {
    /// The liveness in `function`.
    pub fn new(function: &Function) -> Self {
        let mut liveness = Self { live_in: SecondaryMap::with_capacity(function.block_limit()) };
        let mut work: Vec<Block> = function.blocks().collect();
        let mut settled: SecondaryMap<Block, bool> = SecondaryMap::new();
        while let Some(block) = work.pop() {
            settled[block] = true;
            let mut live = liveness.live_out(function, block);
            for inst in function.insts(block).rev() {
                live.step_backward(function, inst);
            }
            if std::mem::replace(&mut liveness.live_in[block], live) != live {
                let predecessors = function.predecessors(block).iter();
                work.extend(predecessors.filter(|&&from| std::mem::take(&mut settled[from])));
            }
        }
        liveness
    }

    /// What is live on entry to `block`.
    pub fn live_in(&self, block: Block) -> LiveUnits {
        self.live_in[block]
    }

    /// What is live at the end of `block`.
    pub fn live_out(&self, function: &Function, block: Block) -> LiveUnits {
        function
            .successors(block)
            .map(|successor| self.live_in(successor))
            .fold(LiveUnits::default(), LiveUnits::union)
    }
}
