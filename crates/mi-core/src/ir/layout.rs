//! The order of blocks and of instructions, as doubly linked lists.

use cranelift_entity::packed_option::{PackedOption, ReservedValue};

use super::inst::{InstData, State};
use super::{Block, Function, Inst, InstFlags};
use crate::desc::Opcode;

/// A place between instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// Just before an instruction.
    Before(Inst),
    /// Just after an instruction.
    After(Inst),
    /// Before everything in a block, PHIs included.
    Start(Block),
    /// After everything in a block, terminators included.
    End(Block),
}

/// The two ends of a list.
#[derive(Clone, Copy)]
pub(super) struct Ends<T: ReservedValue> {
    first: PackedOption<T>,
    last: PackedOption<T>,
}

/// The two neighbours of a list's element.
#[derive(Clone, Copy)]
pub(super) struct Neighbours<T: ReservedValue> {
    previous: PackedOption<T>,
    next: PackedOption<T>,
}

impl<T: ReservedValue> Default for Ends<T> {
    fn default() -> Self {
        Self { first: None.into(), last: None.into() }
    }
}

impl<T: ReservedValue> Default for Neighbours<T> {
    fn default() -> Self {
        Self { previous: None.into(), next: None.into() }
    }
}

/// What an instruction has to know of its place.
pub(super) struct Place {
    block: Block,
    neighbours: Neighbours<Inst>,
    is_inside_bundle: bool,
}

impl Place {
    #[inline(always)]
    pub fn apply_to(self, data: &mut InstData) {
        (data.block, data.neighbours) = (self.block, self.neighbours);
        data.info.flags.set(InstFlags::BUNDLED, self.is_inside_bundle);
    }
}

/// Walks a list from either end.
#[derive(Clone)]
struct Walk<T: ReservedValue, F> {
    /// The ends of what is left. Without a first, the last means nothing.
    rest: Ends<T>,
    neighbours: F,
}

impl<T: ReservedValue + Copy + Eq, F: Fn(T) -> Neighbours<T>> Iterator for Walk<T, F> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let first = self.rest.first.expand()?;
        let next = (self.neighbours)(first).next;
        self.rest.first = if self.rest.first == self.rest.last { None.into() } else { next };
        Some(first)
    }
}

impl<T: ReservedValue + Copy + Eq, F: Fn(T) -> Neighbours<T>> DoubleEndedIterator for Walk<T, F> {
    #[inline]
    fn next_back(&mut self) -> Option<T> {
        let (first, last) = self.rest.first.expand().zip(self.rest.last.expand())?;
        self.rest.last = (self.neighbours)(last).previous;
        if first == last {
            self.rest.first = None.into();
        }
        Some(last)
    }
}

/// The order of blocks.
impl Function {
    /// The blocks, in layout order.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + Clone {
        Walk { rest: self.block_order, neighbours: |block| self.blocks[block].neighbours }
    }

    /// The first block.
    #[inline]
    pub fn entry(&self) -> Option<Block> {
        self.block_order.first.expand()
    }

    /// The block laid out after `block`.
    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].neighbours.next.expand()
    }

    /// The block laid out before `block`.
    #[inline]
    pub fn previous_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].neighbours.previous.expand()
    }

    /// Lays `block` out after `previous`. Branches are the caller's to mend.
    pub fn move_block_after(&mut self, block: Block, previous: Block) {
        self.is_as_read = false;
        self.unlink_block(block);
        self.link_block(block, Some(previous));
    }

    fn join_blocks(&mut self, previous: Option<Block>, next: Option<Block>) {
        *previous.map_or(&mut self.block_order.first, |block| &mut self.blocks[block].neighbours.next) =
            next.into();
        *next.map_or(&mut self.block_order.last, |block| &mut self.blocks[block].neighbours.previous) =
            previous.into();
    }

    pub(super) fn link_block(&mut self, block: Block, previous: Option<Block>) {
        let next = previous.map_or(self.entry(), |previous| self.next_block(previous));
        self.join_blocks(previous, Some(block));
        self.join_blocks(Some(block), next);
    }

    pub(super) fn unlink_block(&mut self, block: Block) {
        self.join_blocks(self.previous_block(block), self.next_block(block));
    }
}

/// The order of instructions.
impl Function {
    /// The instructions of `block` in order, debug instructions and those inside bundles included.
    #[inline]
    pub fn insts(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + Clone {
        Walk { rest: self.blocks[block].insts, neighbours: |inst| self.insts[inst].neighbours }
    }

    /// The instructions of all blocks, in layout order.
    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.first_inst_from(self.entry()), |&inst| self.next_in_layout(inst))
    }

    /// The instructions whose opcode passes `test`, in layout order. This is quicker than a filter on [`Function::all_insts`].
    #[inline]
    pub fn find_insts(&self, test: impl Fn(Opcode) -> bool) -> Vec<Inst> {
        if !self.is_as_read {
            return self.all_insts().filter(|&inst| test(self.opcode(inst))).collect();
        }
        // Ids are still in layout order. What passes is hard to guess, so it is gathered without a branch.
        let passes = |data: &InstData| test(data.opcode) & !data.state.contains(State::REMOVED);
        let mut found = Vec::with_capacity(self.inst_limit());
        for (chunk, first) in self.insts.as_values_slice().chunks(64).zip((0..).step_by(64)) {
            let mut bits =
                chunk.iter().zip(0..).fold(0, |bits, (data, at)| bits | u64::from(passes(data)) << at);
            while bits != 0 {
                found.push(Inst(first + bits.trailing_zeros()));
                bits &= bits - 1;
            }
        }
        found
    }

    /// The instruction after `inst`, in its block or else in a later one.
    #[inline]
    pub fn next_in_layout(&self, inst: Inst) -> Option<Inst> {
        self.next_inst(inst).or_else(|| self.first_inst_from(self.next_block(self.block_of(inst))))
    }

    #[inline]
    fn first_inst_from(&self, block: Option<Block>) -> Option<Inst> {
        std::iter::successors(block, |&block| self.next_block(block)).find_map(|block| self.first_inst(block))
    }

    /// The first instruction of `block`.
    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].insts.first.expand()
    }

    /// The last instruction of `block`.
    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].insts.last.expand()
    }

    /// The instruction after `inst` in its block. Of a removed instruction: the one that was.
    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].neighbours.next.expand()
    }

    /// The instruction before `inst` in its block. Of a removed instruction: the one that was.
    #[inline]
    pub fn previous_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].neighbours.previous.expand()
    }

    /// The instructions after `inst` in its block, nearest first.
    #[inline]
    pub fn insts_after(&self, inst: Inst) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.next_inst(inst), |&inst| self.next_inst(inst))
    }

    /// The instructions before `inst` in its block, nearest first.
    #[inline]
    pub fn insts_before(&self, inst: Inst) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.previous_inst(inst), |&inst| self.previous_inst(inst))
    }

    /// `inst` and the instructions bundled after it.
    #[inline]
    pub fn bundle(&self, inst: Inst) -> impl Iterator<Item = Inst> + Clone {
        let bundled = |&inst: &Inst| self.info(inst).flags.contains(InstFlags::BUNDLED_WITH_NEXT);
        std::iter::successors(Some(inst), move |inst| self.next_inst(*inst).filter(|_| bundled(inst)))
    }

    /// The block that holds `inst`, or held it last.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.insts[inst].block
    }

    /// Moves `inst` to `position`, out of any bundle. Use lists keep their order.
    pub fn move_inst(&mut self, inst: Inst, position: Position) {
        let (block, next) = self.resolve(position);
        if next != Some(inst) {
            self.is_as_read = false;
            self.unlink_inst(inst);
            let position = next.map_or(Position::End(block), Position::Before);
            self.link_inst(inst, position).apply_to(&mut self.insts[inst]);
        }
    }

    /// The block of `position` and the instruction after it.
    #[inline]
    fn resolve(&self, position: Position) -> (Block, Option<Inst>) {
        match position {
            Position::Before(inst) => (self.block_of(inst), Some(inst)),
            Position::After(inst) => (self.block_of(inst), self.next_inst(inst)),
            Position::Start(block) => (block, self.first_inst(block)),
            Position::End(block) => (block, None),
        }
    }

    #[inline]
    fn join_insts(&mut self, block: Block, previous: Option<Inst>, next: Option<Inst>) {
        let ends = &mut self.blocks[block].insts;
        *previous.map_or(&mut ends.first, |inst| &mut self.insts[inst].neighbours.next) = next.into();
        *next.map_or(&mut ends.last, |inst| &mut self.insts[inst].neighbours.previous) = previous.into();
    }

    /// Makes the neighbours of `position` lead to `inst`. An instruction that lands inside a bundle joins it.
    #[inline(always)]
    pub(super) fn link_inst(&mut self, inst: Inst, position: Position) -> Place {
        let (block, next) = self.resolve(position);
        let (back, is_inside_bundle) = match next {
            Some(next) => {
                let next = &mut self.insts[next];
                (&mut next.neighbours.previous, next.info.flags.contains(InstFlags::BUNDLED_WITH_PREVIOUS))
            }
            None => (&mut self.blocks[block].insts.last, false),
        };
        let previous = std::mem::replace(back, inst.into());
        match previous.expand() {
            Some(previous) => self.insts[previous].neighbours.next = inst.into(),
            None => self.blocks[block].insts.first = inst.into(),
        }
        Place { block, neighbours: Neighbours { previous, next: next.into() }, is_inside_bundle }
    }

    pub(super) fn unlink_inst(&mut self, inst: Inst) {
        let (previous, next) = (self.previous_inst(inst), self.next_inst(inst));
        let bundled = self.info(inst).flags & InstFlags::BUNDLED;
        if let Some(previous) = previous.filter(|_| bundled == InstFlags::BUNDLED_WITH_PREVIOUS) {
            self.info_mut(previous).flags -= InstFlags::BUNDLED_WITH_NEXT;
        }
        if let Some(next) = next.filter(|_| bundled == InstFlags::BUNDLED_WITH_NEXT) {
            self.info_mut(next).flags -= InstFlags::BUNDLED_WITH_PREVIOUS;
        }
        self.join_insts(self.block_of(inst), previous, next);
    }
}
