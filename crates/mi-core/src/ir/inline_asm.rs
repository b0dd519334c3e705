//! The operands of `INLINEASM` and `INLINEASM_BR`.
//!
//! The text comes first, then a number with [`Effects`]. Each of the statement's operands is then a
//! [`Group`]: a number that describes it, followed by its machine operands.

use super::Operand;
use crate::desc::RegClass;

bitflags::bitflags! {
    /// What an assembly statement may do.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// It is `volatile`.
        const SIDE_EFFECTS = 1 << 0;
        /// It needs an aligned stack.
        const ALIGN_STACK = 1 << 1;
        /// It is in Intel syntax.
        const INTEL_DIALECT = 1 << 2;
        /// It may read memory.
        const MAY_LOAD = 1 << 3;
        /// It may write memory.
        const MAY_STORE = 1 << 4;
        /// It is convergent.
        const CONVERGENT = 1 << 5;
        /// It may throw.
        const MAY_UNWIND = 1 << 6;
    }
}

/// The effects of the statement that has `operands`.
pub fn effects(operands: &[Operand]) -> Effects {
    let bits = operands.get(1).and_then(|operand| operand.as_imm());
    bits.map_or(Effects::all(), |bits| Effects::from_bits_truncate(bits as u8))
}

/// The role of a [`Group`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupKind {
    /// An input register.
    Use,
    /// An output register.
    Def,
    /// An output register that is written before the inputs are read.
    EarlyClobberDef,
    /// A clobbered register.
    Clobber,
    /// A constant.
    Immediate,
    /// A memory address.
    Memory,
    /// The address of a called function.
    Function,
}

/// One operand of the statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    index: usize,
    bits: u32,
}

impl Group {
    /// The index of the number that describes the group.
    pub fn index(self) -> usize {
        self.index
    }

    /// The indices of its machine operands.
    pub fn operands(self) -> std::ops::Range<usize> {
        self.index + 1..self.index + 1 + (self.bits >> 3 & 0x1fff) as usize
    }

    /// Its role, unless the number is malformed.
    pub fn kind(self) -> Option<GroupKind> {
        use GroupKind::*;
        let kinds = [Use, Def, EarlyClobberDef, Clobber, Immediate, Memory, Function];
        Some(kinds[(self.bits as usize & 7).checked_sub(1)?])
    }

    /// The position, among the groups, of the output that this input is tied to.
    pub fn tied_to(self) -> Option<usize> {
        (self.bits >> 31 != 0).then_some(self.constraint())
    }

    /// The class that its registers must be in.
    pub fn class(self) -> Option<RegClass> {
        let constrained =
            self.tied_to().is_none() && !matches!(self.kind()?, GroupKind::Immediate | GroupKind::Memory);
        (self.constraint() as u16 & 0x3fff).checked_sub(1).filter(|_| constrained).map(RegClass::new)
    }

    pub(crate) fn constraint(self) -> usize {
        (self.bits >> 16 & 0x7fff) as usize
    }

    pub(crate) fn is_foldable(self) -> bool {
        self.bits >> 30 & 1 != 0
            && matches!(self.kind(), Some(GroupKind::Use | GroupKind::Def | GroupKind::EarlyClobberDef))
    }
}

/// The groups of the statement that has `operands`.
pub fn groups(operands: &[Operand]) -> impl Iterator<Item = Group> + Clone {
    let group = |index: usize| Some(Group { index, bits: operands.get(index)?.as_imm()? as u32 });
    std::iter::successors(group(2), move |previous| group(previous.operands().end))
}
