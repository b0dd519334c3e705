//! Stack objects and jump tables.

use cranelift_entity::entity_impl;

use super::{Block, Function, Payload};

/// An object in the stack frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackSlot(u32);
entity_impl!(StackSlot, "slot");

/// A table of blocks for an indirect branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JumpTable(u32);
entity_impl!(JumpTable, "table");

/// What a stack object is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StackKind {
    /// A variable or an argument.
    #[default]
    Default,
    /// A saved register.
    Spill,
    /// An `alloca` whose size is only known at run time.
    VariableSized,
}

/// The place and size of a stack object. Start from the default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackObject {
    /// Whether the calling convention fixes its offset. Fixed objects are numbered apart.
    pub fixed: bool,
    /// The `N` of `%stack.N` or `%fixed-stack.N`.
    pub number: u32,
    /// What it is for.
    pub kind: StackKind,
    /// Its offset from the stack pointer on entry, once the frame is laid out.
    pub offset: i64,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub alignment: u64,
    /// The name of its `alloca`.
    pub name: Option<Payload>,
    /// Its entry in the MIR header, which has the other keys.
    pub(crate) entry: Option<u32>,
}

impl Function {
    /// Adds a stack object.
    pub fn add_stack_object(&mut self, object: StackObject) -> StackSlot {
        self.stack.push(object)
    }

    /// The description of `slot`.
    pub fn stack_object(&self, slot: StackSlot) -> &StackObject {
        &self.stack[slot]
    }

    /// The description of `slot`, for editing. An object whose size becomes 0 is gone.
    pub fn stack_object_mut(&mut self, slot: StackSlot) -> &mut StackObject {
        &mut self.stack[slot]
    }

    /// All stack objects, in the order in which they were added.
    pub fn stack_objects(&self) -> impl Iterator<Item = (StackSlot, &StackObject)> {
        self.stack.iter()
    }

    /// Whether the function asks for a frame pointer, or does something that needs one on every target.
    pub fn reserves_frame_pointer(&self) -> bool {
        let is_set = |key: &str| self.frame_info(key) == Some(1);
        let is_asked_for = match self.attributes.get("frame-pointer") {
            Some("all" | "reserved") => true,
            Some("non-leaf" | "non-leaf-no-reserve") => is_set("hasCalls"),
            _ => false,
        };
        is_asked_for
            || is_set("isFrameAddressTaken")
            || self.stack.values().any(|object| object.kind == StackKind::VariableSized)
    }

    /// Adds a jump table.
    pub fn add_jump_table(&mut self, blocks: Vec<Block>) -> JumpTable {
        self.jump_tables.push(blocks)
    }

    /// All jump tables, in order.
    pub fn jump_tables(&self) -> impl ExactSizeIterator<Item = JumpTable> + use<> {
        self.jump_tables.keys()
    }

    /// The entries of `table`.
    pub fn jump_table(&self, table: JumpTable) -> &[Block] {
        &self.jump_tables[table]
    }

    /// The entries of `table`, for editing. Edges are the caller's to mend.
    pub fn jump_table_mut(&mut self, table: JumpTable) -> &mut [Block] {
        &mut self.jump_tables[table]
    }
}
