//! The function itself, and what is true of it as a whole.

use std::sync::{Arc, OnceLock};

use cranelift_entity::PrimaryMap;

use super::block::BlockData;
use super::create::SPARE_TIES;
use super::debug::DebugTables;
use super::inst::{InstData, MemoryRun, Run};
use super::layout::Ends;
use super::payload::Payloads;
use super::registers::Registers;
use super::uses::UseLists;
use super::{Block, Inst, JumpTable, MemOperand, Operand, StackObject, StackSlot};
use crate::desc::Tables;
use crate::target::{Subtarget, Target};
use crate::text::Header;

bitflags::bitflags! {
    /// What holds for a function at its stage of compilation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u32 {
        /// Each virtual register has at most one definition.
        const SSA = 1 << 0;
        /// There are no PHIs.
        const NO_PHIS = 1 << 1;
        /// There are no virtual registers.
        const NO_VREGS = 1 << 2;
        /// Live-in lists and kill flags can be trusted.
        const TRACKS_LIVENESS = 1 << 3;
        /// Tied operands name the same register.
        const TIES_REWRITTEN = 1 << 4;
        /// Debug values refer to instructions by number.
        const DEBUG_INSTR_REF = 1 << 5;
        /// The function is known not to pass the verifier.
        const FAILS_VERIFICATION = 1 << 6;
    }
}

/// The attributes of the IR function that a machine function came from, such as `optnone`.
///
/// A calling convention other than the default appears under its IR keyword, such as `avr_intrcc`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes(Vec<(String, String)>);

impl Attributes {
    /// The value of an attribute, which is empty if it takes none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Whether the attribute is present.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// A machine function. See the [module](super) for the rules of editing it.
#[derive(Clone)]
pub struct Function {
    /// The symbol's name.
    pub name: String,
    /// What holds at this stage. A pass that changes the stage updates them.
    pub properties: Properties,
    /// The attributes of the IR function.
    pub attributes: Arc<Attributes>,
    subtarget: Arc<Subtarget>,
    tables: &'static Tables,
    pub(super) blocks: PrimaryMap<Block, BlockData>,
    pub(super) block_order: Ends<Block>,
    pub(super) next_block_number: u32,
    pub(super) insts: PrimaryMap<Inst, InstData>,
    pub(super) family_count: u32,
    /// The operands of all instructions; each instruction has a run, which its copies share.
    pub(super) operands: Vec<Operand>,
    /// Whether the reader found all operands and the places of all PHIs right, and no instruction was added, moved or
    /// edited since.
    pub(crate) is_as_read: bool,
    /// Whether the reader found SSA form. It only counts while `is_as_read` holds.
    pub(crate) has_single_definitions: bool,
    /// For each of `operands`: one more than the index of the operand that it is tied to, or 0. Zeros follow.
    pub(super) ties: Vec<u16>,
    pub(super) use_lists: OnceLock<UseLists>,
    /// Whether an edit that reorders the use lists builds them first.
    pub(super) keeps_use_order: bool,
    /// How many links the use lists have, or will have once they are built.
    pub(super) link_count: u32,
    pub(super) memory: Vec<MemOperand>,
    /// The runs of `memory`. Few instructions have one, so they are kept apart.
    pub(super) memory_runs: PrimaryMap<MemoryRun, Run>,
    pub(super) registers: Registers,
    pub(super) stack: PrimaryMap<StackSlot, StackObject>,
    pub(super) jump_tables: PrimaryMap<JumpTable, Vec<Block>>,
    pub(super) debug: DebugTables,
    pub(super) payloads: Payloads,
    /// The parts of the MIR header that nothing above models.
    pub(crate) header: Header,
}

impl Function {
    /// An empty function in SSA form.
    pub fn new(name: impl Into<String>, subtarget: impl Into<Arc<Subtarget>>) -> Self {
        let subtarget = subtarget.into();
        let tables = subtarget.tables();
        Self {
            name: name.into(),
            properties: Properties::SSA
                | Properties::TRACKS_LIVENESS
                | Properties::NO_PHIS
                | Properties::NO_VREGS,
            attributes: Arc::default(),
            subtarget,
            tables,
            blocks: PrimaryMap::new(),
            block_order: Ends::default(),
            next_block_number: 0,
            insts: PrimaryMap::new(),
            family_count: 0,
            operands: Vec::new(),
            is_as_read: false,
            has_single_definitions: false,
            ties: Vec::new(),
            use_lists: OnceLock::new(),
            keeps_use_order: true,
            link_count: 0,
            memory: Vec::new(),
            memory_runs: PrimaryMap::new(),
            registers: Registers::default(),
            stack: PrimaryMap::new(),
            jump_tables: PrimaryMap::new(),
            debug: DebugTables::default(),
            payloads: Payloads::default(),
            header: Header::default(),
        }
    }

    /// Makes room for this many more instructions and operands.
    pub fn reserve(&mut self, insts: usize, operands: usize) {
        self.insts.reserve(insts);
        self.operands.reserve(operands);
        self.ties.reserve(operands + SPARE_TIES);
        self.memory.reserve(insts / 4);
        self.memory_runs.reserve(insts / 4);
        self.payloads.reserve(insts / 4);
        if let Some(lists) = self.use_lists.get_mut() {
            lists.reserve(self.link_count as usize + operands);
        }
    }

    /// Takes over the memory of `spent`, which is for the same target. This function must still be empty.
    pub(crate) fn take_room_of(&mut self, spent: Self) {
        (self.blocks, self.insts, self.memory) = (spent.blocks, spent.insts, spent.memory);
        (self.operands, self.ties, self.memory_runs) = (spent.operands, spent.ties, spent.memory_runs);
        (self.use_lists, self.payloads) = (spent.use_lists, spent.payloads);
        self.blocks.clear();
        self.insts.clear();
        self.memory.clear();
        self.memory_runs.clear();
        self.operands.clear();
        self.ties.clear();
        self.payloads.clear();
        if let Some(lists) = self.use_lists.get_mut() {
            lists.clear();
        }
    }

    /// Makes room for this many more blocks.
    pub fn reserve_blocks(&mut self, count: usize) {
        self.blocks.reserve(count);
    }

    /// The CPU that the function is compiled for.
    #[inline]
    pub fn subtarget(&self) -> &Arc<Subtarget> {
        &self.subtarget
    }

    /// The processor family.
    #[inline]
    pub fn target(&self) -> &'static dyn Target {
        self.subtarget.target()
    }

    /// The target's tables.
    #[inline]
    pub fn tables(&self) -> &'static Tables {
        self.tables
    }

    /// Whether all of `properties` hold.
    #[inline]
    pub fn is(&self, properties: Properties) -> bool {
        self.properties.contains(properties)
    }
}
