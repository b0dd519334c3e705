//! Byte registers and flags, and the one kind of set that holds them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, RangeInclusive, Sub, SubAssign};

use mi_core::desc::Reg;

use crate::reg;

/// The number of a byte register. A pair goes by the number of its low byte.
pub type Byte = u8;

/// The pointer X.
pub const X: Byte = 26;
/// The pointer Y, which is also the frame pointer.
pub const Y: Byte = 28;
/// The pointer Z.
pub const Z: Byte = 30;
/// The first register that takes immediates.
pub const UPPER: Byte = 16;
/// The first pair that `adiw` and `sbiw` take.
pub const WORDS: Byte = 24;

/// The positions of the flags in SREG.
pub mod flag {
    /// Carry.
    pub const C: u32 = 0;
    /// Zero.
    pub const Z: u32 = 1;
    /// Negative.
    pub const N: u32 = 2;
    /// Signed overflow.
    pub const V: u32 = 3;
    /// The sign that the result would have without overflow.
    pub const S: u32 = 4;
    /// Carry out of the low nibble.
    pub const H: u32 = 5;
    /// The bit that `bst` and `bld` move.
    pub const T: u32 = 6;
    /// Interrupts are enabled.
    pub const I: u32 = 7;
}

/// LLVM's register for `byte`.
#[inline]
pub fn register(byte: Byte) -> Reg {
    Reg::from_bits(reg::R0.bits() + u32::from(byte))
}

/// One register.
#[inline]
pub const fn byte(byte: Byte) -> Places {
    Places(1 << byte)
}

/// The two registers from `low` up.
#[inline]
pub const fn pair(low: Byte) -> Places {
    Places(3 << low)
}

/// Some of the [flags](flag).
#[inline]
pub fn flags(flags: impl IntoIterator<Item = u32>) -> Places {
    flags.into_iter().map(Places::flag).collect()
}

/// The places of each physical register. Pairs start at every even byte, and at the odd ones from r9 to r25.
static OF_REGISTER: [u64; reg::R31R30.bits() as usize + 1] = {
    let mut places = [0; reg::R31R30.bits() as usize + 1];
    places[reg::SREG.bits() as usize] = 0xff << Places::FIRST_FLAG;
    places[reg::SPL.bits() as usize] = 1 << 40;
    places[reg::SPH.bits() as usize] = 1 << 41;
    places[reg::SP.bits() as usize] = Places::STACK_POINTER.0;
    let (mut byte, mut pair) = (0, reg::R1R0.bits() as usize);
    while byte < 32 {
        places[reg::R0.bits() as usize + byte] = 1 << byte;
        if byte % 2 == 0 || matches!(byte, 9..=25) {
            places[pair] = 3 << byte;
            pair += 1;
        }
        byte += 1;
    }
    places
};

/// A set of places. Bits 0 to 31 are the registers, 32 to 39 the flags, and 40 and 41 SPL and SPH.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Places(pub u64);

impl Places {
    /// The number of places that the CPU has.
    pub const COUNT: usize = 42;
    /// The bit of the carry flag.
    pub const FIRST_FLAG: u32 = 32;
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Every place.
    pub const ALL: Self = Self(((1 << Self::COUNT) - 1) | Self::SAVED_FLAGS.0);
    /// r0 to r31.
    pub const REGISTERS: Self = Self::range(0..=31);
    /// All flags but I.
    pub const FLAGS: Self = Self(0x7f << Self::FIRST_FLAG);
    /// SPL and SPH.
    pub const STACK_POINTER: Self = Self(3 << 40);
    /// I and the stack pointer, which an interrupt can observe at any time.
    pub const ALWAYS_LIVE: Self = Self(Self::flag(flag::I).0 | Self::STACK_POINTER.0);
    /// The bits of the temporary register, one by one, while it holds a copy of [`Self::FLAGS`].
    pub const SAVED_FLAGS: Self = Self(0x7f << Self::COUNT);

    /// A run of registers.
    pub const fn range(bytes: RangeInclusive<Byte>) -> Self {
        Self((2 << *bytes.end()) - (1 << *bytes.start()))
    }

    /// One of the [flags](flag).
    #[inline]
    pub const fn flag(flag: u32) -> Self {
        Self(1 << (Self::FIRST_FLAG + flag))
    }

    /// The places that make up `reg`. A virtual register has none.
    #[inline]
    pub fn of(reg: Reg) -> Self {
        Self(OF_REGISTER.get(reg.bits() as usize).copied().unwrap_or(0))
    }

    /// The register that is made up of just these places.
    pub fn register(self) -> Option<Reg> {
        let found = OF_REGISTER.iter().rposition(|&places| places == self.0 && places != 0);
        found.map(|number| Reg::from_bits(number as u32))
    }

    /// Whether there is no place in it.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the two share a place.
    #[inline]
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether it has all of `other`.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    /// Whether it has the register `byte`.
    #[inline]
    pub const fn has(self, byte: Byte) -> bool {
        self.0 >> byte & 1 != 0
    }

    /// The set, or the empty one unless `condition` holds.
    #[inline]
    pub const fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    /// The registers in the set, lowest first.
    #[inline]
    pub fn bytes(self) -> impl Iterator<Item = Byte> + Clone {
        let rests = std::iter::successors(Some(self.0 as u32), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as Byte)
    }

    /// LLVM's byte registers in the set, and SREG if it has a flag other than I.
    pub fn registers(self) -> impl Iterator<Item = Reg> {
        self.intersects(Self::FLAGS).then_some(reg::SREG).into_iter().chain(self.bytes().map(register))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: |$left:ident, $right:ident| $bits:expr;)*) => {$(
        impl $trait for Places {
            type Output = Self;

            #[inline]
            fn $method(self, Self($right): Self) -> Self {
                let Self($left) = self;
                Self($bits)
            }
        }
    )*};
}

operators! {
    BitOr bitor: |left, right| left | right;
    BitAnd bitand: |left, right| left & right;
    Sub sub: |left, right| left & !right;
}

impl Not for Places {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self::ALL - self
    }
}

impl BitOrAssign for Places {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for Places {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl FromIterator<Places> for Places {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}
