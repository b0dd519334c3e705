//! The plain data that crosses between C++ and Rust. `bridge/records.h` has the same layouts.
//!
//! A record counts its parts, which follow those of the records before it in their own array.

use std::borrow::Cow;
use std::marker::PhantomData;

/// A pointer into LLVM's memory, or 0.
pub type Handle = usize;

/// A borrowed slice with C's layout.
#[repr(C)]
pub struct Slice<'a, T> {
    data: *const T,
    len: usize,
    borrow: PhantomData<&'a [T]>,
}

pub type Text<'a> = Slice<'a, u8>;

impl<'a, T> Slice<'a, T> {
    pub fn get(&self) -> &'a [T] {
        // SAFETY: C++ only makes slices of memory that outlives `'a`. Empty ones may be null.
        if self.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.len) } }
    }

    /// Splits off the first `count` elements.
    pub fn take(&mut self, count: u32) -> &'a [T] {
        let (first, rest) = self.get().split_at(count as usize);
        *self = rest.into();
        first
    }
}

impl<'a> Text<'a> {
    pub fn to_str(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.get())
    }
}

impl<'a, T> From<&'a [T]> for Slice<'a, T> {
    fn from(slice: &'a [T]) -> Self {
        Self { data: slice.as_ptr(), len: slice.len(), borrow: PhantomData }
    }
}

impl<T> Default for Slice<'_, T> {
    fn default() -> Self {
        Self::from(&[][..])
    }
}

/// What an [`OperandRecord`] is, and which of its fields count.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The register `index`, with `flags`, the part `detail`, and the tied operand `value` or [`UNTIED`].
    Reg,
    /// `value`.
    Imm,
    /// The block `index`. This and the addresses below have their target flags in `detail`.
    Block,
    /// The stack slot `index`.
    Stack,
    /// `index` words at `handle`.
    RegMask,
    /// `handle`.
    Opaque,
    /// `handle`. This and those below have their offset in `value`.
    Global,
    /// The name in `index` bytes at `handle`.
    External,
    /// `handle`.
    IrBlock,
    /// `handle`.
    Symbol,
    /// The constant `index`.
    Constant,
    /// The jump table `index`.
    JumpTable,
}

pub const UNTIED: i64 = -1;
pub const NO_CLASS: u32 = u32::MAX;

/// Fields that its kind does not use are 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OperandRecord {
    pub kind: Kind,
    pub flags: u8,
    pub detail: u16,
    pub index: u32,
    pub value: i64,
    pub handle: Handle,
}

#[repr(C)]
pub struct MemoryRecord {
    pub handle: Handle,
    pub flags: u8,
    pub alignment_log2: u8,
}

#[repr(C)]
pub struct InstRecord {
    pub opcode: u32,
    pub flags: u32,
    pub debug_number: u32,
    pub operands: u32,
    pub memory: u32,
    pub location: Handle,
    pub attachments: Handle,
}

/// Marks the id of an instruction that LLVM has as it is, and that therefore has no record.
pub const UNCHANGED: u32 = 1 << 31;

/// The instructions of one block. Crossing a block at a time keeps the arrays small.
#[derive(Default)]
#[repr(C)]
pub struct Code<'a> {
    /// Only on the way back. On the way in, ids count up in layout order.
    pub ids: Slice<'a, u32>,
    pub insts: Slice<'a, InstRecord>,
    pub operands: Slice<'a, OperandRecord>,
    pub memory: Slice<'a, MemoryRecord>,
}

#[repr(C)]
pub struct BlockRecord {
    pub id: u32,
    pub number: u32,
    pub flags: u32,
    pub call_frame_size: u32,
    pub edges: u32,
    pub predecessors: u32,
    pub live_ins: u32,
    pub alignment: u64,
    pub ir_block: Handle,
    pub address_taken_as: Handle,
}

#[repr(C)]
pub struct EdgeRecord {
    pub to: u32,
    pub probability: u32,
}

#[repr(C)]
pub struct LiveInRecord {
    pub reg: u32,
    pub lanes: u64,
}

#[repr(C)]
pub struct VRegRecord {
    pub class: u32,
    pub hint_kind: u32,
    pub hint_reg: u32,
}

/// An operand that joins its use list anew. A list of these restores the order of use lists.
#[repr(C)]
pub struct JoinRecord {
    pub inst: u32,
    pub index: u32,
}

#[repr(C)]
pub struct SubstitutionRecord {
    pub old: [u32; 2],
    pub new: [u32; 2],
    pub sub: u32,
}

#[repr(C)]
pub struct DebugPhiRecord {
    pub number: u32,
    pub block: u32,
    pub reg: u32,
}

/// What passes can change, but for the [`Code`]. Blocks are in layout order; on the way in, so are their ids.
#[derive(Default)]
#[repr(C)]
pub struct Body<'a> {
    pub properties: u32,
    pub last_debug_number: u32,
    pub block_limit: u32,
    pub inst_limit: u32,
    /// Only on the way in.
    pub operand_count: u32,
    /// Only on the way back, as is the next: the keys of `frameInfo` that passes may change.
    pub stack_size: i64,
    pub offset_adjustment: i64,
    pub blocks: Slice<'a, BlockRecord>,
    /// Only on the way back.
    pub removed_insts: Slice<'a, u32>,
    pub edges: Slice<'a, EdgeRecord>,
    pub predecessors: Slice<'a, u32>,
    pub live_ins: Slice<'a, LiveInRecord>,
    pub vregs: Slice<'a, VRegRecord>,
    pub joins: Slice<'a, JoinRecord>,
    pub table_sizes: Slice<'a, u32>,
    pub table_entries: Slice<'a, u32>,
    pub substitutions: Slice<'a, SubstitutionRecord>,
    /// Only on the way back: those that the passes added.
    pub debug_phis: Slice<'a, DebugPhiRecord>,
}

#[repr(C)]
pub struct AttributeRecord<'a> {
    pub name: Text<'a>,
    pub value: Text<'a>,
}

#[repr(C)]
pub struct ArgumentRecord {
    pub physical: u32,
    pub copy: u32,
}

#[repr(C)]
pub struct StackRecord {
    pub offset: i64,
    pub size: u64,
    pub alignment: u64,
    pub fixed: bool,
    pub spill: bool,
    pub variable_sized: bool,
}

/// A key of MIR's `frameInfo` that does not have its default.
#[repr(C)]
pub struct FrameRecord<'a> {
    pub key: Text<'a>,
    pub value: i64,
}

/// What passes only read.
#[derive(Default)]
#[repr(C)]
pub struct Facts<'a> {
    pub name: Text<'a>,
    pub subtarget: Handle,
    pub calling_convention: u32,
    pub returns_twice: bool,
    pub frame: Slice<'a, FrameRecord<'a>>,
    pub attributes: Slice<'a, AttributeRecord<'a>>,
    pub reserved: Slice<'a, u32>,
    pub arguments: Slice<'a, ArgumentRecord>,
    /// Fixed objects first.
    pub stack: Slice<'a, StackRecord>,
}

#[derive(Default)]
#[repr(C)]
pub struct LinkageRecord {
    /// Common, own, named or unknown.
    pub section: u8,
    pub is_replaceable: bool,
    pub in_comdat: bool,
    pub padding: u32,
}

#[derive(Default)]
#[repr(C)]
pub struct OpcodeRecord<'a> {
    pub name: Text<'a>,
    pub traits: u64,
    pub operands: u32,
}
