//! What the tables say about opcodes and their operands.

use super::raw::{self, OpcodeRow, OperandRow};
use super::{Opcode, Reg, RegClass, Tables};

bitflags::bitflags! {
    /// What every instruction with some opcode is or does. The bits are LLVM's `MCID` flags.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u64 {
        /// A generic opcode that instruction selection removes.
        const PRE_ISEL = 1 << 0;
        /// Takes more explicit operands than the table lists.
        const VARIADIC = 1 << 1;
        /// Has an operand that either defines the flags or is `$noreg`.
        const OPTIONAL_DEF = 1 << 2;
        /// Has no encoding.
        const PSEUDO = 1 << 3;
        /// Produces no code.
        const META = 1 << 4;
        /// Leaves the function.
        const RETURN = 1 << 5;
        /// Calls a function.
        const CALL = 1 << 7;
        /// Control never reaches the next instruction.
        const BARRIER = 1 << 8;
        /// Belongs at the end of a block.
        const TERMINATOR = 1 << 9;
        /// Jumps within the function.
        const BRANCH = 1 << 10;
        /// Jumps to a computed address.
        const INDIRECT_BRANCH = 1 << 11;
        /// Compares.
        const COMPARE = 1 << 12;
        /// Moves an immediate into a register.
        const MOVE_IMMEDIATE = 1 << 13;
        /// Moves a register.
        const MOVE_REGISTER = 1 << 14;
        /// Selects one of two inputs.
        const SELECT = 1 << 16;
        /// May read memory.
        const MAY_LOAD = 1 << 19;
        /// May write memory.
        const MAY_STORE = 1 << 20;
        /// May raise a floating-point exception.
        const MAY_RAISE_FP_EXCEPTION = 1 << 21;
        /// Has a predicate operand.
        const PREDICABLE = 1 << 22;
        /// Must not be duplicated.
        const NOT_DUPLICABLE = 1 << 23;
        /// Has effects that no other trait or operand describes.
        const SIDE_EFFECTS = 1 << 24;
        /// Two of its inputs can change places.
        const COMMUTABLE = 1 << 25;
        /// Has a form without tied operands.
        const CONVERTIBLE_TO_THREE_ADDRESS = 1 << 26;
        /// Can be recomputed instead of being kept in a register.
        const REMATERIALIZABLE = 1 << 29;
        /// Costs no more than a move.
        const CHEAP_AS_MOVE = 1 << 30;
        /// Must not gain control dependences.
        const CONVERGENT = 1 << 36;
        /// Its operands beyond those in the table are definitions.
        const VARIADIC_DEFS = 1 << 39;
        const _ = !0;
    }
}

/// The table entry of an opcode.
#[derive(Clone, Copy)]
pub struct InstDesc {
    tables: &'static Tables,
    row: &'static OpcodeRow,
}

impl InstDesc {
    /// What the instruction is or does.
    #[inline]
    pub fn traits(self) -> Traits {
        Traits::from_bits_retain(self.row.0)
    }

    /// Whether it has any of `traits`.
    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        self.traits().intersects(traits)
    }

    /// LLVM's `TSFlags`, whose meaning is the target's own.
    #[inline]
    pub fn target_flags(self) -> u64 {
        self.row.1
    }

    /// The explicit operands, definitions first.
    #[inline]
    pub fn operands(self) -> impl ExactSizeIterator<Item = OperandDesc> + Clone {
        raw::slice(self.tables.raw.operands, self.row.2).iter().map(OperandDesc)
    }

    /// The explicit operand at `index`.
    #[inline]
    pub fn operand(self, index: usize) -> Option<OperandDesc> {
        raw::slice(self.tables.raw.operands, self.row.2).get(index).map(OperandDesc)
    }

    /// The registers that it always writes.
    #[inline]
    pub fn implicit_defs(self) -> impl ExactSizeIterator<Item = Reg> + Clone {
        self.tables.registers_in(self.row.3)
    }

    /// The registers that it always reads.
    #[inline]
    pub fn implicit_uses(self) -> impl ExactSizeIterator<Item = Reg> + Clone {
        self.tables.registers_in(self.row.4)
    }

    #[inline]
    pub(crate) fn has_implicit_operands(self) -> bool {
        raw::length(self.row.3 | self.row.4) != 0
    }

    /// How many of the explicit operands are definitions.
    #[inline]
    pub fn def_count(self) -> usize {
        self.row.5.into()
    }

    /// The size of the encoding in bytes, or 0 where it is not fixed.
    #[inline]
    pub fn size(self) -> usize {
        self.row.6.into()
    }

    /// The index of the first operand that is part of the predicate.
    #[inline]
    pub fn predicate_index(self) -> Option<usize> {
        usize::try_from(self.row.7).ok()
    }

    /// See [`raw::constraints`].
    #[inline]
    pub(crate) fn constraints(self) -> u8 {
        self.row.8
    }
}

/// The table entry of an explicit operand.
#[derive(Clone, Copy)]
pub struct OperandDesc(&'static OperandRow);

impl OperandDesc {
    /// The class that a register here must be in.
    #[inline]
    pub fn class(self) -> Option<RegClass> {
        u16::try_from(self.0.0).ok().map(RegClass::new)
    }

    /// LLVM's operand type: 0 unknown, 1 immediate, 2 register, 3 memory, 4 PC-relative, and from 13 the
    /// target's own.
    #[inline]
    pub fn llvm_type(self) -> u8 {
        self.0.1
    }

    /// For a register of a generic opcode: a number that all operands of the same type share.
    pub fn type_index(self) -> Option<u8> {
        self.llvm_type().checked_sub(6).filter(|&index| index < 6)
    }

    /// Whether it is part of the predicate.
    #[inline]
    pub fn is_predicate(self) -> bool {
        self.0.2 & 1 != 0
    }

    /// Whether it either defines a register or is `$noreg`.
    #[inline]
    pub fn is_optional_def(self) -> bool {
        self.0.2 & 2 != 0
    }

    /// Whether it is written before the inputs are read.
    #[inline]
    pub fn is_early_clobber(self) -> bool {
        self.0.2 & 4 != 0
    }

    /// The definition that this input must share its register with.
    #[inline]
    pub fn tied_to(self) -> Option<usize> {
        usize::try_from(self.0.3).ok()
    }
}

impl Tables {
    /// All opcodes, in order.
    pub fn opcodes(&self) -> impl ExactSizeIterator<Item = Opcode> + use<> {
        (0..self.raw.opcodes.len() as u16).map(Opcode::new)
    }

    /// The table entry of `opcode`.
    #[inline]
    pub fn desc(&'static self, opcode: Opcode) -> InstDesc {
        InstDesc { tables: self, row: &self.raw.opcodes[opcode.index()] }
    }

    /// The name of `opcode` in MIR.
    #[inline]
    pub fn opcode_name(&self, opcode: Opcode) -> &'static str {
        self.raw.opcode_names.get(opcode.index())
    }

    /// The opcode that MIR calls `name`.
    #[inline]
    pub fn find_opcode(&self, name: &str) -> Option<Opcode> {
        self.raw.opcode_names.find(name).map(Opcode::new)
    }
}
