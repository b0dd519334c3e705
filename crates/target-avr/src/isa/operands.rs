//! The operands of real instructions: their roles, and how they are read from and written to MIR.

use mi_core::desc::Opcode;
use mi_core::ir::{Address, Operand, RegOperand};

use super::regs::{Byte, Regs, UPPER, X, pair, pair_register, register};

/// An immediate byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A number.
    Number(u8),
    /// The byte of an address that its flags select.
    Symbol(Address),
}

/// How an instruction uses an operand.
#[derive(Clone, Copy)]
pub struct Role {
    pub is_read: bool,
    pub is_written: bool,
    pub is_pair: bool,
    /// The registers that may stand there. A number has none, and nor has a register that must stay.
    pub allowed: Regs,
}

impl Role {
    pub(super) const fn within(self, lowest: Byte, highest: Byte) -> Self {
        Self { allowed: Regs::range(lowest..=highest), ..self }
    }

    pub(super) const fn from(self, lowest: Byte) -> Self {
        self.within(lowest, 31)
    }

    pub(super) const fn pair(self) -> Self {
        Self { is_pair: true, ..self }
    }

    pub(super) const fn fixed(self) -> Self {
        Self { allowed: Regs::NONE, ..self }
    }

    /// Whether the operand is a register.
    pub const fn is_register(self) -> bool {
        self.is_read || self.is_written
    }
}

pub(super) const NUMBER: Role =
    Role { is_read: false, is_written: false, is_pair: false, allowed: Regs::NONE };
pub(super) const READ: Role = Role { is_read: true, ..NUMBER }.from(0);
pub(super) const WRITE: Role = Role { is_written: true, ..NUMBER }.from(0);
pub(super) const UPDATE: Role = Role { is_written: true, ..READ };
pub(super) const POINTER: Role = READ.pair().from(X);
pub(super) const MOVING_POINTER: Role = UPDATE.pair().from(X);
pub(super) const FACTOR: Role = READ.within(UPPER, 23);

/// An opcode with its explicit operands.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub opcode: Opcode,
    operands: [Operand; 4],
    count: usize,
}

impl Encoding {
    #[inline]
    pub fn new(opcode: Opcode) -> Self {
        Self { opcode, operands: [Operand::Imm(0); 4], count: 0 }
    }

    #[inline]
    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.count]
    }

    #[inline(always)]
    pub fn and(mut self, operand: impl Into<Operand>) -> Self {
        self.operands[self.count] = operand.into();
        self.count += 1;
        self
    }

    #[inline(always)]
    pub(super) fn with(self, field: impl Field, role: Role) -> Self {
        field.write(self, role)
    }
}

/// Hands out operands from left to right.
pub(super) type Reader<'f> = std::slice::Iter<'f, Operand>;

/// What an [`Asm`] holds for one operand.
pub(super) trait Field: Sized {
    fn read(next: &mut Reader<'_>, role: Role) -> Option<Self>;
    fn write(self, out: Encoding, role: Role) -> Encoding;
    fn visit(&mut self, _role: Role, _visit: &mut impl FnMut(&mut Byte, Role)) {}
}

/// A register or a small number. One that is both written and read is two operands.
impl Field for u8 {
    #[inline]
    fn read(next: &mut Reader<'_>, role: Role) -> Option<Self> {
        if !role.is_register() {
            return next.next()?.as_imm()?.try_into().ok();
        }
        let reg = next.next()?.as_reg()?.reg;
        let low = Regs::of(reg).bytes().next()?;
        let fits =
            if role.is_pair { low % 2 == 0 && Regs::of(reg) == pair(low) } else { reg == register(low) };
        let is_tied = !(role.is_read && role.is_written) || next.next()?.reg_or_none() == reg;
        (fits && is_tied && (role.allowed.is_empty() || role.allowed.has(low))).then_some(low)
    }

    #[inline(always)]
    fn write(self, out: Encoding, role: Role) -> Encoding {
        if !role.is_register() {
            return out.and(i64::from(self));
        }
        let reg = if role.is_pair { pair_register(self & !1) } else { register(self) };
        let out = if role.is_written { out.and(RegOperand::def(reg)) } else { out };
        if role.is_read { out.and(RegOperand::read(reg)) } else { out }
    }

    #[inline]
    fn visit(&mut self, role: Role, visit: &mut impl FnMut(&mut Byte, Role)) {
        if role.is_register() {
            visit(self, role);
        }
    }
}

impl Field for Constant {
    #[inline]
    fn read(next: &mut Reader<'_>, _: Role) -> Option<Self> {
        match *next.next()? {
            Operand::Imm(value) => Some(Self::Number(value as u8)),
            Operand::Address(address) if address.flags & Address::UNKNOWN_FLAGS == 0 => {
                Some(Self::Symbol(address))
            }
            _ => None,
        }
    }

    #[inline]
    fn write(self, out: Encoding, _: Role) -> Encoding {
        match self {
            Self::Number(value) => out.and(i64::from(value)),
            Self::Symbol(address) => out.and(address),
        }
    }
}
