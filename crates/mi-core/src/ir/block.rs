//! Blocks and the edges between them.

use cranelift_entity::entity_impl;
use smallvec::SmallVec;

use super::layout::{Ends, Neighbours};
use super::{Function, Inst, Payload};
use crate::desc::{LaneMask, Reg};

/// A basic block. Ids count up from 0 in the order of creation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

bitflags::bitflags! {
    /// The ways into a block that no branch shows.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct BlockFlags: u8 {
        /// Machine code takes its address.
        const MACHINE_ADDRESS_TAKEN = 1 << 0;
        /// Exceptions arrive here.
        const LANDING_PAD = 1 << 1;
        /// An `asm goto` may jump here.
        const ASM_GOTO_TARGET = 1 << 2;
        /// It starts an exception funclet.
        const FUNCLET_ENTRY = 1 << 3;
        /// It starts an exception scope.
        const SCOPE_ENTRY = 1 << 4;
    }
}

/// A physical register that holds a value on entry to a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveIn {
    /// The register.
    pub reg: Reg,
    /// The parts of it that are live.
    pub lanes: LaneMask,
}

impl From<Reg> for LiveIn {
    fn from(reg: Reg) -> Self {
        Self { reg, lanes: LaneMask::MAX }
    }
}

/// What a pass may freely change about a block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockInfo {
    /// The `N` of `bb.N`.
    pub number: u32,
    /// The ways in that no branch shows.
    pub flags: BlockFlags,
    /// The physical registers that are live on entry.
    pub live_ins: Vec<LiveIn>,
    /// The IR block that it came from: its name or number, as it follows `%ir-block.`.
    pub ir_block: Option<Payload>,
    /// The IR block whose `blockaddress` leads here, spelt the same way.
    pub address_taken_as: Option<Payload>,
    /// The alignment in bytes, or 0.
    pub alignment: u64,
    /// The size of the call frame that is set up on entry.
    pub call_frame_size: u32,
    /// The text of the `bbsections` and `bb_id` attributes.
    pub(crate) section: Option<Payload>,
}

/// The chance that an edge is taken, as a fraction of 2^31.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probability(pub u32);

impl Probability {
    /// The edge is always taken.
    pub const ALWAYS: Self = Self(1 << 31);
    /// The edge gets an equal share of what its known siblings leave.
    pub const UNKNOWN: Self = Self(u32::MAX);
}

/// An edge of the control-flow graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// The successor.
    pub to: Block,
    /// The chance that it is taken.
    pub probability: Probability,
}

impl Edge {
    /// Gives unknown edges their share and scales the rest to a sum of one, with LLVM's rounding.
    pub(crate) fn normalize(edges: &mut [Edge]) {
        let one = u64::from(Probability::ALWAYS.0);
        let sum = Self::share_out(edges);
        let count = edges.len() as u64;
        for edge in edges {
            let scaled = match sum {
                None => return,
                Some(sum) if sum == one => return,
                Some(0) => (one + count / 2) / count,
                Some(sum) => (u64::from(edge.probability.0) * one + sum / 2) / sum,
            };
            edge.probability = Probability(scaled as u32);
        }
    }

    /// Gives unknown edges their share. Returns the sum of the known ones, unless that made it one.
    pub(crate) fn share_out(edges: &mut [Edge]) -> Option<u64> {
        let one = u64::from(Probability::ALWAYS.0);
        let is_unknown = |edge: &Edge| edge.probability == Probability::UNKNOWN;
        let unknown = edges.iter().filter(|edge| is_unknown(edge)).count() as u64;
        let sum: u64 =
            edges.iter().filter(|edge| !is_unknown(edge)).map(|edge| u64::from(edge.probability.0)).sum();
        for edge in edges.iter_mut().filter(|edge| is_unknown(edge)) {
            edge.probability = Probability((one.saturating_sub(sum) / unknown) as u32);
        }
        (unknown == 0 || sum > one).then_some(sum)
    }
}

#[derive(Clone, Default)]
pub(super) struct BlockData {
    info: BlockInfo,
    edges: SmallVec<[Edge; 2]>,
    predecessors: SmallVec<[Block; 4]>,
    pub neighbours: Neighbours<Block>,
    pub insts: Ends<Inst>,
}

impl Function {
    /// Adds an empty block at the end, with the next free number.
    pub fn append_block(&mut self) -> Block {
        let last = self.blocks().next_back();
        self.create_block(last)
    }

    /// Adds an empty block after `previous`, with the next free number.
    pub fn insert_block_after(&mut self, previous: Block) -> Block {
        self.create_block(Some(previous))
    }

    #[inline]
    fn create_block(&mut self, previous: Option<Block>) -> Block {
        let block = self.blocks.push(BlockData::default());
        self.set_block_number(block, self.next_block_number);
        self.link_block(block, previous);
        block
    }

    /// Sets the `N` of `bb.N`, and keeps the numbers of new blocks above it.
    pub fn set_block_number(&mut self, block: Block, number: u32) {
        self.blocks[block].info.number = number;
        self.next_block_number = self.next_block_number.max(number + 1);
    }

    /// Adds an empty block that is still to be [placed](Function::place_block).
    #[inline]
    pub(crate) fn create_unplaced_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Gives such a block its number, and its place after `previous` or at the start.
    #[inline]
    pub(crate) fn place_block(&mut self, block: Block, previous: Option<Block>, number: u32) {
        self.set_block_number(block, number);
        self.link_block(block, previous);
    }

    /// Removes `block` with its instructions and all edges that touch it.
    pub fn remove_block(&mut self, block: Block) {
        while let Some(inst) = self.first_inst(block) {
            self.remove_inst(inst);
        }
        while let Some(&Edge { to, .. }) = self.edges(block).last() {
            self.remove_edge(block, to);
        }
        while let Some(&from) = self.predecessors(block).last() {
            self.remove_edge(from, block);
        }
        self.unlink_block(block);
    }

    /// One more than the highest block id, removed blocks included.
    #[inline]
    pub fn block_limit(&self) -> usize {
        self.blocks.len()
    }

    /// The number, flags and live-in list of `block`.
    #[inline]
    pub fn block(&self, block: Block) -> &BlockInfo {
        &self.blocks[block].info
    }

    /// The number, flags and live-in list of `block`, for editing.
    #[inline]
    pub fn block_mut(&mut self, block: Block) -> &mut BlockInfo {
        &mut self.blocks[block].info
    }

    /// The edges out of `block`.
    #[inline]
    pub fn edges(&self, block: Block) -> &[Edge] {
        &self.blocks[block].edges
    }

    /// The blocks that control can pass to from `block`.
    #[inline]
    pub fn successors(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + Clone {
        self.edges(block).iter().map(|edge| edge.to)
    }

    /// The blocks that control can come from, in the order in which their edges were added.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block].predecessors
    }

    /// Adds an edge. Branches are the caller's to write.
    #[inline]
    pub fn add_edge(&mut self, from: Block, to: Block, probability: Probability) {
        self.blocks[from].edges.push(Edge { to, probability });
        self.blocks[to].predecessors.push(from);
    }

    /// Puts the predecessors of `block` in the order of `order`, for a host whose lists have a history.
    ///
    /// # Panics
    /// If `order` is not a permutation of the predecessors.
    pub fn order_predecessors(&mut self, block: Block, order: &[Block]) {
        let predecessors = &mut self.blocks[block].predecessors;
        if **predecessors != *order {
            let mut sorted: SmallVec<[Block; 4]> = order.into();
            sorted.sort_unstable();
            predecessors.sort_unstable();
            assert!(*predecessors == sorted, "{order:?} are not the predecessors of {block}");
            predecessors.copy_from_slice(order);
        }
    }

    /// Removes an edge, if it exists.
    pub fn remove_edge(&mut self, from: Block, to: Block) {
        if let Some(index) = self.edge_index(from, to) {
            self.blocks[from].edges.remove(index);
            self.forget_predecessor(to, from);
        }
    }

    /// Points the edge to `old` at `new`, in its place in the list. An edge to `new` that exists absorbs it.
    pub fn redirect_edge(&mut self, from: Block, old: Block, new: Block) {
        let Some(index) = self.edge_index(from, old).filter(|_| old != new) else { return };
        if let Some(existing) = self.edge_index(from, new) {
            let added = self.edges(from)[index].probability.0;
            let kept = &mut self.blocks[from].edges[existing].probability;
            if *kept != Probability::UNKNOWN {
                *kept = Probability(kept.0.saturating_add(added)).min(Probability::ALWAYS);
            }
            return self.remove_edge(from, old);
        }
        self.blocks[from].edges[index].to = new;
        self.forget_predecessor(old, from);
        self.blocks[new].predecessors.push(from);
    }

    /// Routes edges into `to` through blocks without edges, in one pass over the predecessors of `to`.
    /// Each triple names an edge's source, its position there, and its new middle.
    pub(crate) fn interpose(&mut self, detours: &[(Block, usize, Block)], to: Block) {
        let mut sources: SmallVec<[Block; 4]> = detours.iter().map(|detour| detour.0).collect();
        sources.sort_unstable();
        self.blocks[to].predecessors.retain(|from| sources.binary_search(from).is_err());
        for &(from, index, middle) in detours {
            self.blocks[from].edges[index].to = middle;
            self.blocks[middle].predecessors.push(from);
            self.add_edge(middle, to, Probability::UNKNOWN);
        }
    }

    /// Scales the probabilities of the edges out of `block` to a sum of one.
    pub fn normalize_probabilities(&mut self, block: Block) {
        Edge::normalize(&mut self.blocks[block].edges);
    }

    fn edge_index(&self, from: Block, to: Block) -> Option<usize> {
        self.successors(from).position(|successor| successor == to)
    }

    fn forget_predecessor(&mut self, block: Block, predecessor: Block) {
        let predecessors = &mut self.blocks[block].predecessors;
        if let Some(index) = predecessors.iter().position(|&other| other == predecessor) {
            predecessors.remove(index);
        }
    }
}
