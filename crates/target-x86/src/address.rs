//! The five operands of an x86 memory reference.

use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, Operand, RegOperand};

pub const NO_REGISTER: Operand = Operand::Reg(RegOperand::read(Reg::NONE));

/// `segment:[base + scale * index + displacement]`.
#[derive(Clone, Copy)]
pub struct MemoryReference {
    pub base: Operand,
    pub scale: Operand,
    pub index: Operand,
    pub displacement: Operand,
    pub segment: Operand,
}

impl MemoryReference {
    pub const LENGTH: usize = 5;

    /// The address 0, to which the other fields add.
    pub const ZERO: Self = Self {
        base: NO_REGISTER,
        scale: Operand::Imm(1),
        index: NO_REGISTER,
        displacement: Operand::Imm(0),
        segment: NO_REGISTER,
    };

    /// The reference that starts at operand `first` of `inst`.
    pub fn at(function: &Function, inst: Inst, first: usize) -> Option<Self> {
        let &[base, scale, index, displacement, segment] =
            function.operands(inst).get(first..)?.first_chunk()?;
        Some(Self { base, scale, index, displacement, segment })
    }

    pub fn operands(self) -> [Operand; Self::LENGTH] {
        [self.base, self.scale, self.index, self.displacement, self.segment]
    }
}
