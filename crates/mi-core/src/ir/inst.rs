//! Instructions, and how to read them.

use std::ops::Range;

use cranelift_entity::entity_impl;
use cranelift_entity::packed_option::PackedOption;

use super::layout::Neighbours;
use super::{Block, Function, Operand, Payload, RegOperand};
use crate::desc::{InstDesc, Opcode, Reg};

/// An instruction. Ids count up from 0 in the order of creation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(pub(super) u32);
entity_impl!(Inst, "inst");

bitflags::bitflags! {
    /// The flags of one instruction. The bits are LLVM's `MIFlag`s, and unnamed ones are kept.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstFlags: u32 {
        /// Part of the prologue.
        const FRAME_SETUP = 1 << 0;
        /// Part of the epilogue.
        const FRAME_DESTROY = 1 << 1;
        /// In one bundle with the instruction before.
        const BUNDLED_WITH_PREVIOUS = 1 << 2;
        /// In one bundle with the instruction after.
        const BUNDLED_WITH_NEXT = 1 << 3;
        /// Both bundle flags.
        const BUNDLED = Self::BUNDLED_WITH_PREVIOUS.bits() | Self::BUNDLED_WITH_NEXT.bits();
        /// Raises no floating-point exception.
        const NO_FP_EXCEPTION = 1 << 14;
        /// Must not be merged with a look-alike.
        const NO_MERGE = 1 << 15;
        const _ = !0;
    }
}

/// What a pass may freely change about an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InstInfo {
    /// Its flags.
    pub flags: InstFlags,
    /// Its debug location.
    pub location: Option<Payload>,
    /// The number that debug values know it by, or 0.
    pub debug_number: u32,
    /// Symbols and metadata that are attached to it, such as `pre-instr-symbol`.
    pub attachments: Option<Payload>,
    /// The byte offset of the MIR text that it came from, or 0. Errors point there.
    pub source_offset: u32,
}

impl InstInfo {
    /// Whether MIR shows any of it after the operands.
    #[inline]
    pub(crate) fn has_trailers(&self) -> bool {
        self.attachments.is_some() | (self.debug_number != 0) | self.location.is_some()
    }
}

bitflags::bitflags! {
    /// What kind of access a [`MemOperand`] describes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemFlags: u8 {
        /// Memory is read.
        const LOAD = 1 << 0;
        /// Memory is written.
        const STORE = 1 << 1;
        /// The access is observed.
        const VOLATILE = 1 << 2;
        /// The address is known to be valid.
        const DEREFERENCEABLE = 1 << 3;
        /// The memory does not change.
        const INVARIANT = 1 << 4;
        /// The access is atomic.
        const ATOMIC = 1 << 5;
        /// The access is atomic, with an order stronger than `unordered`.
        const ORDERED = 1 << 6;
        /// The memory is a constant pool, a jump table, the GOT or an immutable stack object.
        const CONSTANT = 1 << 7;
    }
}

/// What is known about one memory access of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemOperand {
    /// The kind of access.
    pub flags: MemFlags,
    /// The whole description. Its text includes the parentheses.
    pub payload: Payload,
    /// The logarithm of the alignment, from a host that gives no text. See [`Function::alignment`].
    pub alignment_log2: Option<u8>,
}

impl MemOperand {
    /// A memory operand whose `flags` agree with its `payload`.
    pub const fn new(flags: MemFlags, payload: Payload) -> Self {
        Self { flags, payload, alignment_log2: None }
    }
}

/// Instructions that are known to be equal but for their memory operands, as they are copies of one another.
/// Ids count up from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Family(pub(super) std::num::NonZeroU32);

impl Family {
    /// Its number, as a key for dense maps.
    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The most operands that an instruction other than a PHI can have. Their indices are kept in 16 bits.
pub(crate) const MAX_OPERANDS: usize = u16::MAX as usize;

/// The entry of `Function::ties` for an operand that is tied to the one at `index`.
#[inline]
pub(super) fn tie_to(index: usize) -> u16 {
    u16::try_from(index + 1).expect("a tied operand is within the limit of operands")
}

/// The memory operands of one or more instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MemoryRun(u32);
entity_impl!(MemoryRun);

/// A run of one of the function's pools.
#[derive(Clone, Copy, Default)]
pub(super) struct Run {
    pub start: u32,
    pub len: u32,
}

impl Run {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

bitflags::bitflags! {
    /// What the function keeps track of for an instruction.
    #[derive(Clone, Copy)]
    pub(super) struct State: u8 {
        const REMOVED = 1 << 0;
        /// Its ties may differ from those of its opcode.
        const RETIED = 1 << 1;
        /// The opcode that it was made with ties or marks some operand.
        const CONSTRAINED = 1 << 2;
        /// It was made or changed since [`Function::forget_edits`].
        const EDITED = 1 << 3;
        /// Other instructions may have the same run of operands, which an edit must then leave.
        const SHARES_OPERANDS = 1 << 4;
    }
}

#[derive(Clone)]
pub(super) struct InstData {
    pub opcode: Opcode,
    pub state: State,
    /// Shared with its copies until one of them is edited.
    pub family: Option<Family>,
    pub block: Block,
    pub neighbours: Neighbours<Inst>,
    pub operands: Run,
    /// The first of its links in the use lists. It has one for each operand.
    pub first_link: u32,
    /// Its entry in `Function::memory_runs`, if it has memory operands.
    pub memory: PackedOption<MemoryRun>,
    pub info: InstInfo,
}

impl InstData {
    #[inline]
    pub fn links(&self) -> Range<usize> {
        Run { start: self.first_link, ..self.operands }.range()
    }

    /// The instruction, for changing it.
    #[inline]
    pub fn edit(&mut self) -> &mut Self {
        self.family = None;
        self.state |= State::EDITED;
        self
    }
}

impl Function {
    /// Whether `inst` was made or changed since [`Function::forget_edits`]. Moving it is no change.
    #[inline]
    pub fn is_edited(&self, inst: Inst) -> bool {
        self.insts[inst].state.contains(State::EDITED)
    }

    /// Makes all instructions count as unchanged, for a host that has its own copy of them.
    pub fn forget_edits(&mut self) {
        for data in self.insts.values_mut() {
            data.state -= State::EDITED;
        }
    }

    /// One more than the highest instruction id, removed instructions included.
    #[inline]
    pub fn inst_limit(&self) -> usize {
        self.insts.len()
    }

    /// Whether `inst` was removed. It can still be read, but not edited.
    #[inline]
    pub fn is_removed(&self, inst: Inst) -> bool {
        self.insts[inst].state.contains(State::REMOVED)
    }

    /// The opcode of `inst`.
    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.insts[inst].opcode
    }

    /// The table entry for the opcode of `inst`.
    #[inline]
    pub fn desc(&self, inst: Inst) -> InstDesc {
        self.tables().desc(self.opcode(inst))
    }

    /// The flags and debug location of `inst`.
    #[inline]
    pub fn info(&self, inst: Inst) -> &InstInfo {
        &self.insts[inst].info
    }

    /// The flags and debug location of `inst`, for editing.
    #[inline]
    pub fn info_mut(&mut self, inst: Inst) -> &mut InstInfo {
        &mut self.insts[inst].edit().info
    }

    /// The family of `inst`, if it was copied or is a copy, and only its memory operands have been
    /// changed since. Work that was done for one member can be reused for the others.
    #[inline]
    pub fn family(&self, inst: Inst) -> Option<Family> {
        self.insts[inst].family
    }

    /// One more than the highest index of a family.
    #[inline]
    pub fn family_limit(&self) -> usize {
        self.family_count as usize
    }

    /// All operands: explicit definitions, other explicit operands, then implicit ones.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst].operands.range()]
    }

    /// The operands before the implicit ones.
    #[inline]
    pub fn explicit_operands(&self, inst: Inst) -> &[Operand] {
        let operands = self.operands(inst);
        &operands[..operands.iter().position(|operand| operand.is_implicit()).unwrap_or(operands.len())]
    }

    /// The operand at `index`, if it is a register.
    #[inline]
    pub fn reg_operand(&self, inst: Inst, index: usize) -> Option<RegOperand> {
        self.operands(inst).get(index)?.as_reg()
    }

    /// The operands that name a register other than `$noreg`, each with its index.
    #[inline]
    pub fn reg_operands(&self, inst: Inst) -> impl DoubleEndedIterator<Item = (usize, RegOperand)> + Clone {
        self.operands(inst).iter().enumerate().filter_map(|(index, operand)| match *operand {
            Operand::Reg(operand) if operand.reg.is_some() => Some((index, operand)),
            _ => None,
        })
    }

    /// The operand that must share a register with the one at `index`.
    #[inline]
    pub fn tied_operand(&self, inst: Inst, index: usize) -> Option<usize> {
        let operands = self.insts[inst].operands;
        (*self.ties[operands.range()].get(index)? as usize).checked_sub(1)
    }

    /// [`Function::tied_operand`] for each operand in turn.
    #[inline]
    pub fn ties(&self, inst: Inst) -> impl ExactSizeIterator<Item = Option<usize>> + Clone {
        self.ties[self.insts[inst].operands.range()].iter().map(|&partner| (partner as usize).checked_sub(1))
    }

    /// Whether any operands of `inst` are tied.
    #[inline]
    pub fn has_ties(&self, inst: Inst) -> bool {
        self.insts[inst].state.intersects(State::RETIED | State::CONSTRAINED)
            && self.ties(inst).any(|partner| partner.is_some())
    }

    /// Whether the ties of `inst` were touched since it got those of its opcode.
    #[inline]
    pub(crate) fn is_retied(&self, inst: Inst) -> bool {
        self.insts[inst].state.contains(State::RETIED)
    }

    /// What is known about the memory that `inst` touches. If this is empty, nothing is.
    #[inline]
    pub fn memory(&self, inst: Inst) -> &[MemOperand] {
        self.insts[inst].memory.expand().map_or(&[], |run| &self.memory[self.memory_runs[run].range()])
    }

    /// Whether `inst` needs the value of `reg` or of a register that overlaps it.
    pub fn reads_reg(&self, inst: Inst, reg: Reg) -> bool {
        self.reg_operands(inst).any(|(_, operand)| operand.reads() && self.tables().overlap(operand.reg, reg))
    }

    /// Whether `inst` writes `reg` or a register that overlaps it, through an operand or a mask.
    pub fn writes_reg(&self, inst: Inst, reg: Reg) -> bool {
        self.operands(inst).iter().any(|operand| match *operand {
            Operand::Reg(operand) => operand.is_def() && self.tables().overlap(operand.reg, reg),
            Operand::RegMask(mask) => self.clobbers(mask, reg),
            _ => false,
        })
    }

    /// The value and the predecessor of each input of a PHI, with the value's operand index.
    pub fn phi_inputs(&self, phi: Inst) -> impl Iterator<Item = (usize, RegOperand, Block)> + Clone {
        let pairs = self.operands(phi).get(1..).unwrap_or_default().chunks_exact(2).enumerate();
        pairs.filter_map(|(number, pair)| Some((1 + 2 * number, pair[0].as_reg()?, pair[1].as_block()?)))
    }
}
