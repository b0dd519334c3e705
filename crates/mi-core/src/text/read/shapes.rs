//! An instruction with the shape of one that has passed the verifier needs no verifying.

use crate::desc::{Opcode, hash};
use crate::ir::{Operand, RegFlags};
use crate::op;

/// All that the verifier looks at in most instructions.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Shape {
    /// Four bits for each operand, between a leading 1 and the opcode.
    kinds: u64,
    /// The numbers of the physical registers.
    registers: u64,
}

impl Shape {
    /// That of no operands.
    pub const EMPTY: Self = Self { kinds: 1, registers: 0 };
    /// Stands for one that is not known, and stays so: a later register fills the high bits as it shifts these out.
    pub const UNKNOWN: Self = Self { kinds: 1, registers: u64::MAX };

    #[inline(always)]
    pub fn add(&mut self, operand: Operand) {
        let kind = match operand {
            Operand::Reg(operand) => {
                let role = (operand.flags & (RegFlags::DEF | RegFlags::IMPLICIT)).bits();
                if operand.reg.is_physical() {
                    self.registers = self.registers << 16 | u64::from(operand.reg.bits());
                    role
                } else {
                    role + if operand.reg.is_virtual() { 4 } else { 8 }
                }
            }
            Operand::Block(_) => 12,
            Operand::Stack(_) => 13,
            Operand::RegMask(_) => 14,
            _ => 15,
        };
        self.kinds = self.kinds << 4 | u64::from(kind);
    }

    /// The shape of an instruction with `count` such operands, unless that would leave something out.
    #[inline(always)]
    pub fn of_instruction(self, opcode: Opcode, count: usize) -> Option<Self> {
        let Self { kinds, registers } = self;
        let fits = (count < 12) & (registers >> 48 == 0);
        (fits && (!opcode.is_shared() || matches!(opcode, op::COPY | op::PHI)))
            .then_some(Shape { kinds: kinds << 16 | opcode.index() as u64, registers })
    }
}

/// By hash, the last shape that passed.
pub struct Verified([Shape; 256]);

impl Default for Verified {
    fn default() -> Self {
        Self([Shape::default(); _])
    }
}

impl Verified {
    #[inline(always)]
    pub fn slot(&mut self, shape: Shape) -> &mut Shape {
        &mut self.0[hash::slot::<256>(shape.kinds ^ shape.registers << 24)]
    }
}
