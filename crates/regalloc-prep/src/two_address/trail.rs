//! Where in the current block each register was read and written.
//!
//! Instructions are numbered from 1 as the walk reaches them. One that the walk has passed never moves.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use mi_core::desc::Reg;
use mi_core::ir::{Block, Function, Inst, Operand};
use mi_core::op;

use super::reg_map::RegMap;

#[derive(Clone, Copy, Default)]
struct History {
    /// The numbers of passed instructions, or 0.
    first_read: u32,
    last_write: u32,
    /// The instruction of the block that writes it, passed or not, or [`SEVERAL`].
    writer: PackedOption<Inst>,
    /// The last writer in the block that is more than a copy.
    computed_by: PackedOption<Inst>,
}

/// The id that stands for more than one writer. No function has so many instructions.
const SEVERAL: u32 = u32::MAX - 1;

impl History {
    #[inline(always)]
    fn add_writer(&mut self, function: &Function, inst: Inst) {
        let is_rival =
            |other: Inst| other.as_u32() == SEVERAL || other != inst && !function.is_removed(other);
        self.writer =
            if self.writer.expand().is_some_and(is_rival) { Inst::from_u32(SEVERAL) } else { inst }.into();
        if !is_copy_like(function, inst) {
            self.computed_by = inst.into();
        }
    }
}

pub struct Trail {
    block: Option<Block>,
    numbers: SecondaryMap<Inst, u32>,
    /// The instructions that were passed without a number: the later copies of a sequence.
    skipped: EntitySet<Inst>,
    now: u32,
    /// The number that the next new instruction takes instead of its own. See [`Trail::bequeath`].
    inherited: Option<u32>,
    histories: RegMap<History>,
}

/// Whether `inst` only gives a value another name.
pub fn is_copy_like(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), op::COPY | op::SUBREG_TO_REG)
}

impl Trail {
    pub fn new(function: &Function) -> Self {
        Self {
            block: None,
            skipped: EntitySet::new(),
            numbers: SecondaryMap::new(),
            now: 0,
            inherited: None,
            histories: RegMap::new(function),
        }
    }

    pub fn enter(&mut self, function: &Function, block: Block) {
        (self.block, self.now, self.inherited) = (Some(block), 0, None);
        self.histories.clear();
        if self.numbers.is_empty() {
            self.numbers.resize(2 * function.inst_limit());
        }
        for inst in function.insts(block) {
            self.add_writer(function, inst);
        }
    }

    /// Notes that `inst` is in the block.
    #[inline]
    pub fn add_writer(&mut self, function: &Function, inst: Inst) {
        for operand in function.operands(inst) {
            if let Operand::Reg(def) = operand
                && def.is_def()
                && def.reg.is_some()
            {
                self.histories.get_mut(def.reg).add_writer(function, inst);
            }
        }
    }

    /// Makes `inst` the current instruction.
    pub fn arrive(&mut self, inst: Inst) {
        self.now += 1;
        self.numbers[inst] = self.now;
    }

    /// Takes back the arrival at `inst`, which the walk will meet again.
    pub fn retreat(&mut self, inst: Inst) {
        self.numbers[inst] = 0;
    }

    /// Passes the current instruction, which `inst` is the final form of.
    pub fn record(&mut self, function: &Function, inst: Inst) {
        self.record_as(function, inst, self.now);
    }

    fn record_as(&mut self, function: &Function, inst: Inst, number: u32) {
        self.numbers[inst] = number;
        // Only virtual registers are asked about.
        for operand in function.operands(inst) {
            let Some(operand) = operand.as_reg().filter(|operand| operand.reg.is_virtual()) else { continue };
            let history = self.histories.get_mut(operand.reg);
            if operand.is_def() {
                history.last_write = history.last_write.max(number);
            } else if history.first_read == 0 || number < history.first_read {
                history.first_read = number;
            }
        }
    }

    /// Passes a new instruction before the current one.
    pub fn insert(&mut self, function: &Function, inst: Inst) {
        let number = self.inherited.take().unwrap_or(self.now);
        self.add_writer(function, inst);
        self.record_as(function, inst, number);
        self.now += 1;
    }

    /// Passes a new instruction that no heuristic sees, as none does in LLVM.
    pub fn skip(&mut self, function: &Function, inst: Inst) {
        self.add_writer(function, inst);
        self.skipped.insert(inst);
        self.inherited = None;
    }

    /// Leaves `number` to the next new instruction. LLVM keeps the number of a converted instruction under
    /// its address, which the next one reuses. That steers later commutes, so equal code needs it.
    pub fn bequeath(&mut self, number: Option<u32>) {
        self.inherited = number;
    }

    pub fn block(&self) -> Option<Block> {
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

    /// The number of the last passed write of `reg`.
    pub fn last_write(&self, reg: Reg) -> Option<u32> {
        Some(self.histories.get(reg).last_write).filter(|&number| number != 0)
    }

    /// Whether `reg` was first read after its last write.
    pub fn was_read_since_write(&self, reg: Reg) -> bool {
        let history = self.histories.get(reg);
        history.first_read > history.last_write
    }

    /// The instruction of the block that writes `reg`, if just one does.
    pub fn only_writer(&self, reg: Reg) -> Option<Inst> {
        self.histories.get(reg).writer.expand().filter(|writer| writer.as_u32() != SEVERAL)
    }

    /// The last instruction of the block that writes `reg` and is more than a copy.
    pub fn computed_by(&self, reg: Reg) -> Option<Inst> {
        self.histories.get(reg).computed_by.expand()
    }
}
