//! The numbers that stand for opcodes, registers and the like.

use std::fmt;

use cranelift_entity::{EntityRef, entity_impl};

macro_rules! table_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u16);

        impl $name {
            /// The entry with this number in its target's table.
            #[inline]
            pub const fn new(number: u16) -> Self {
                Self(number)
            }

            /// The position in its target's table.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

table_ids! {
    /// An instruction's operation.
    Opcode;
    /// A set of physical registers that a virtual register may be assigned from.
    RegClass;
    /// A sub-register index: a named part of a register.
    SubReg;
    /// A smallest piece of the register file. Two registers overlap when they share a unit.
    RegUnit;
    /// A capability or a tuning choice of a CPU.
    Feature;
}

impl Opcode {
    /// Whether every target has this opcode, as it has `COPY` and `PHI`.
    #[inline]
    pub const fn is_shared(self) -> bool {
        self.index() < crate::generated::SHARED_OPCODES
    }
}

impl SubReg {
    /// The whole register.
    pub const NONE: Self = Self(0);

    /// Whether this names a proper part.
    #[inline]
    pub const fn is_some(self) -> bool {
        self.0 != 0
    }
}

/// One bit for each separately tracked part of a register.
pub type LaneMask = u64;

/// The position of a virtual register in its function, as a key for dense maps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VReg(u32);
entity_impl!(VReg, "%");

/// A physical register, a virtual register, or none.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u32);

impl Reg {
    /// `$noreg`.
    pub const NONE: Self = Self(0);
    const VIRTUAL: u32 = 1 << 31;

    /// The physical register with this number in its target's table.
    #[inline]
    pub const fn physical(number: u16) -> Self {
        Self(number as u32)
    }

    /// The register that LLVM encodes as `bits`.
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// LLVM's encoding: the top bit marks a virtual register.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// The number among the registers of its own kind.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 & !Self::VIRTUAL) as usize
    }

    /// Whether this is a register at all.
    #[inline]
    pub const fn is_some(self) -> bool {
        self.0 != 0
    }

    /// Whether this is a virtual register.
    #[inline]
    pub const fn is_virtual(self) -> bool {
        self.0 & Self::VIRTUAL != 0
    }

    /// Whether this is a physical register.
    #[inline]
    pub const fn is_physical(self) -> bool {
        self.0.cast_signed() > 0
    }

    /// The map key of a virtual register.
    #[inline]
    pub fn vreg(self) -> Option<VReg> {
        self.is_virtual().then(|| VReg::new(self.index()))
    }
}

impl From<VReg> for Reg {
    #[inline]
    fn from(vreg: VReg) -> Self {
        Self(vreg.0 | Self::VIRTUAL)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.is_virtual() { '%' } else { '$' }, self.index())
    }
}
