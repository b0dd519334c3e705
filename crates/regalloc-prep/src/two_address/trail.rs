//! How far the walk has come in the current block.
//!
//! Instructions are numbered from 1 as the walk reaches them. One that the walk has passed never moves.

use std::cell::RefCell;

use cranelift_entity::EntitySet;
use cranelift_entity::packed_option::ReservedValue;
use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Inst, Use};

use super::history::{Accesses, Archive, Numbers, Summary, Writers};

/// How much of a use list is read for one question. Reading all of a long one each time would be quadratic.
const LONGEST_LIST: usize = 12;

pub struct Trail {
    block: Block,
    numbers: Numbers,
    /// The instruction that the walk has reached but not passed.
    current: Option<Inst>,
    /// The instructions that were passed without a number: the later copies of a sequence.
    skipped: EntitySet<Inst>,
    now: u32,
    /// The number that the next new instruction takes instead of its own. See [`Trail::bequeath`].
    inherited: Option<u32>,
    archive: RefCell<Archive>,
}

impl Trail {
    pub fn new(function: &Function) -> Self {
        Self {
            block: Block::reserved_value(),
            numbers: Numbers::new(),
            current: None,
            skipped: EntitySet::new(),
            now: 0,
            inherited: None,
            archive: Archive::new(function).into(),
        }
    }

    pub fn enter(&mut self, function: &Function, block: Block) {
        (self.block, self.now, self.inherited) = (block, 0, None);
        self.archive.get_mut().clear();
        if self.numbers.is_empty() {
            self.numbers.resize(2 * function.inst_limit());
        }
    }

    /// Notes that `inst` is new in the block.
    #[inline]
    pub fn add(&mut self, inst: Inst) {
        self.archive.get_mut().announce(inst);
    }

    /// Makes `inst` the current instruction.
    #[inline]
    pub fn arrive(&mut self, inst: Inst) {
        self.now += 1;
        (self.numbers[inst], self.current) = (self.now, Some(inst));
    }

    /// Takes back the arrival at `inst`, which the walk will meet again.
    pub fn retreat(&mut self, inst: Inst) {
        (self.numbers[inst], self.current) = (0, None);
    }

    /// Passes the current instruction, which `inst` is the final form of.
    #[inline]
    pub fn record(&mut self, inst: Inst) {
        (self.numbers[inst], self.current) = (self.now, None);
        self.add(inst);
    }

    /// Passes a new instruction before the current one.
    #[inline]
    pub fn insert(&mut self, inst: Inst) {
        self.numbers[inst] = self.inherited.take().unwrap_or(self.now);
        self.now += 1;
        self.add(inst);
    }

    /// Passes a new instruction that no heuristic sees, as none does in LLVM.
    pub fn skip(&mut self, inst: Inst) {
        self.skipped.insert(inst);
        self.inherited = None;
        self.add(inst);
    }

    /// Leaves `number` to the next new instruction. LLVM keeps the number of a converted instruction under
    /// its address, which the next one reuses. That steers later commutes, so equal code needs it.
    pub fn bequeath(&mut self, number: Option<u32>) {
        self.inherited = number;
    }

    pub fn block(&self) -> Block {
        self.block
    }

    /// Whether the walk has reached `inst`.
    pub fn is_passed(&self, inst: Inst) -> bool {
        self.numbers[inst] != 0 || self.skipped.contains(inst)
    }

    /// The number of `inst`, once the walk has reached it.
    pub fn number(&self, inst: Inst) -> Option<u32> {
        Some(self.numbers[inst]).filter(|&number| number != 0)
    }

    /// How far above the current instruction `inst` is, if the walk has reached it.
    pub fn distance(&self, inst: Inst) -> Option<u32> {
        self.number(inst).map(|number| self.now.saturating_sub(number))
    }

    /// What the passed instructions did to `reg`.
    pub fn accesses(&self, function: &Function, reg: Reg) -> Accesses {
        let others = function.references(reg).filter(|reference| Some(reference.inst) != self.current);
        self.summarize(function, others).unwrap_or_else(|| self.look_up(function, reg).0)
    }

    /// The instructions of the block that write `reg`.
    pub fn writers(&self, function: &Function, reg: Reg) -> Writers {
        self.summarize(function, function.defs(reg)).unwrap_or_else(|| self.look_up(function, reg).1)
    }

    /// The summary of those `references` that are in the block, unless there are too many to read.
    #[inline(always)]
    fn summarize<S: Summary>(&self, function: &Function, references: impl Iterator<Item = Use>) -> Option<S> {
        let mut summary = S::default();
        for (count, Use { inst, operand, .. }) in references.enumerate() {
            if count == LONGEST_LIST {
                return None;
            }
            if function.block_of(inst) == self.block {
                summary.note(function, &self.numbers, inst, operand);
            }
        }
        Some(summary)
    }

    fn look_up(&self, function: &Function, reg: Reg) -> (Accesses, Writers) {
        self.archive.borrow_mut().get(function, &self.numbers, (self.block, self.current), reg)
    }
}
