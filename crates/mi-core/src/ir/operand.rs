//! Operands: small values that can be copied from one instruction to another.

use cranelift_entity::entity_impl;

use super::{Block, JumpTable, Payload, StackSlot};
use crate::desc::{Reg, SubReg};

bitflags::bitflags! {
    /// How an instruction touches a register.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u8 {
        /// The register is written. Without this flag it is read.
        const DEF = 1 << 0;
        /// The operand is not part of the encoding.
        const IMPLICIT = 1 << 1;
        /// This is the last read of the value.
        const KILL = 1 << 2;
        /// The value written is never read.
        const DEAD = 1 << 3;
        /// The value read does not matter. On the write of a part: the other parts are not kept.
        const UNDEF = 1 << 4;
        /// The write happens before the inputs are read.
        const EARLY_CLOBBER = 1 << 5;
        /// The value read was written inside the same bundle.
        const INTERNAL = 1 << 6;
        /// The allocator chose this physical register, and another would do.
        const RENAMABLE = 1 << 7;
    }
}

/// A read or a write of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    /// The register.
    pub reg: Reg,
    /// The part of a virtual register that is meant.
    pub sub: SubReg,
    /// How it is touched.
    pub flags: RegFlags,
}

macro_rules! flag_tests {
    ($($name:ident: $flag:ident,)*) => {$(
        #[doc = concat!("Whether [`RegFlags::", stringify!($flag), "`] is set.")]
        #[inline]
        pub const fn $name(self) -> bool {
            self.flags.contains(RegFlags::$flag)
        }
    )*};
}

impl RegOperand {
    /// A plain read of `reg`.
    #[inline]
    pub const fn read(reg: Reg) -> Self {
        Self { reg, sub: SubReg::NONE, flags: RegFlags::empty() }
    }

    /// A plain write of `reg`.
    #[inline]
    pub const fn def(reg: Reg) -> Self {
        Self { reg, sub: SubReg::NONE, flags: RegFlags::DEF }
    }

    /// The same operand with `flags` added.
    #[inline]
    pub const fn with(self, flags: RegFlags) -> Self {
        Self { flags: self.flags.union(flags), ..self }
    }

    /// The same operand with `flags` taken away.
    #[inline]
    pub const fn without(self, flags: RegFlags) -> Self {
        Self { flags: self.flags.difference(flags), ..self }
    }

    /// The same operand with `flags` turned on or off.
    #[inline]
    pub const fn with_if(self, flags: RegFlags, on: bool) -> Self {
        if on { self.with(flags) } else { self.without(flags) }
    }

    /// The same operand, naming the part `sub`.
    #[inline]
    pub const fn part(self, sub: SubReg) -> Self {
        Self { sub, ..self }
    }

    flag_tests! {
        is_def: DEF,
        is_implicit: IMPLICIT,
        is_kill: KILL,
        is_dead: DEAD,
        is_undef: UNDEF,
        is_early_clobber: EARLY_CLOBBER,
        is_internal: INTERNAL,
    }

    /// Whether this is an input.
    #[inline]
    pub const fn is_use(self) -> bool {
        !self.is_def()
    }

    /// Whether the register's earlier value matters: to a real read, or to a write that keeps other parts.
    #[inline]
    pub const fn reads(self) -> bool {
        !self.is_undef() && !self.is_internal() && (self.is_use() || self.sub.is_some())
    }
}

/// A set of registers that a call preserves. See [`Function::clobbers`](super::Function::clobbers).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegMask(u32);
entity_impl!(RegMask, "mask");

/// What an [`Address`] is relative to. A payload's text is the name as MIR spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressBase {
    /// `@name`.
    Global(Payload),
    /// `&name`.
    External(Payload),
    /// `blockaddress(@function, %ir-block.name)`.
    IrBlock(Payload),
    /// `<mcsymbol name>`.
    Symbol(Payload),
    /// `%const.N`.
    Constant(u32),
    /// `%jump-table.N`.
    JumpTable(JumpTable),
    /// A block of this function, when it carries target flags.
    Block(Block),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum BaseKind {
    Global,
    External,
    IrBlock,
    Symbol,
    Constant,
    JumpTable,
    Block,
}

/// An address that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    // The base is stored in two pieces so that an operand fits 16 bytes.
    kind: BaseKind,
    id: u32,
    /// LLVM's target flags, which select a relocation.
    pub flags: u16,
    /// Bytes added to the base.
    pub offset: i64,
}

impl Address {
    /// Stands for flags that llc printed as `<unknown>`, whose value the text has lost.
    pub const UNKNOWN_FLAGS: u16 = 1 << 15;

    /// The address of `base` itself.
    pub fn new(base: AddressBase) -> Self {
        let (kind, id) = match base {
            AddressBase::Global(name) => (BaseKind::Global, name.as_u32()),
            AddressBase::External(name) => (BaseKind::External, name.as_u32()),
            AddressBase::IrBlock(name) => (BaseKind::IrBlock, name.as_u32()),
            AddressBase::Symbol(name) => (BaseKind::Symbol, name.as_u32()),
            AddressBase::Constant(number) => (BaseKind::Constant, number),
            AddressBase::JumpTable(table) => (BaseKind::JumpTable, table.as_u32()),
            AddressBase::Block(block) => (BaseKind::Block, block.as_u32()),
        };
        Self { kind, id, flags: 0, offset: 0 }
    }

    /// What the address is relative to.
    pub fn base(self) -> AddressBase {
        match self.kind {
            BaseKind::Global => AddressBase::Global(Payload::from_u32(self.id)),
            BaseKind::External => AddressBase::External(Payload::from_u32(self.id)),
            BaseKind::IrBlock => AddressBase::IrBlock(Payload::from_u32(self.id)),
            BaseKind::Symbol => AddressBase::Symbol(Payload::from_u32(self.id)),
            BaseKind::Constant => AddressBase::Constant(self.id),
            BaseKind::JumpTable => AddressBase::JumpTable(JumpTable::from_u32(self.id)),
            BaseKind::Block => AddressBase::Block(Block::from_u32(self.id)),
        }
    }

    /// The same address with `flags` added.
    pub const fn with_flags(self, flags: u16) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    /// The address `bytes` further on.
    pub const fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// One operand of an instruction. Ties belong to the instruction, not to the operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// A register.
    Reg(RegOperand),
    /// A number. Sub-register indices and condition codes are numbers too.
    Imm(i64),
    /// A block of this function.
    Block(Block),
    /// An object in the stack frame.
    Stack(StackSlot),
    /// A symbolic address.
    Address(Address),
    /// The registers that a call preserves.
    RegMask(RegMask),
    /// Anything else: metadata, a CFI directive, a floating-point constant.
    Opaque(Payload),
}

const _: () = assert!(size_of::<Operand>() == 16);

impl Operand {
    /// The register that it names, or `$noreg`. It takes no branch, which suits scans of all operands.
    #[inline]
    pub fn reg_or_none(self) -> Reg {
        self.as_reg().map_or(Reg::NONE, |operand| operand.reg)
    }

    /// The register operand, if this is one.
    #[inline]
    pub const fn as_reg(self) -> Option<RegOperand> {
        if let Self::Reg(operand) = self { Some(operand) } else { None }
    }

    /// The number, if this is one.
    #[inline]
    pub const fn as_imm(self) -> Option<i64> {
        if let Self::Imm(value) = self { Some(value) } else { None }
    }

    /// The block, if this is one.
    #[inline]
    pub const fn as_block(self) -> Option<Block> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }

    /// Whether this is an implicit register operand.
    #[inline]
    pub const fn is_implicit(self) -> bool {
        matches!(self, Self::Reg(operand) if operand.is_implicit())
    }
}

impl From<RegOperand> for Operand {
    #[inline]
    fn from(operand: RegOperand) -> Self {
        Self::Reg(operand)
    }
}

impl From<i64> for Operand {
    #[inline]
    fn from(value: i64) -> Self {
        Self::Imm(value)
    }
}

impl From<Block> for Operand {
    #[inline]
    fn from(block: Block) -> Self {
        Self::Block(block)
    }
}

impl From<Address> for Operand {
    #[inline]
    fn from(address: Address) -> Self {
        Self::Address(address)
    }
}

impl From<SubReg> for Operand {
    #[inline]
    fn from(index: SubReg) -> Self {
        Self::Imm(index.index() as i64)
    }
}
