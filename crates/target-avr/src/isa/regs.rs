//! Byte registers and flags, and the one kind of set that holds them.

use std::ops::{BitAnd, BitOr, BitOrAssign, BitXorAssign, Not, RangeInclusive, Sub, SubAssign};

use mi_core::desc::{Reg, RegClass};

use crate::reg;
use crate::tables::TABLES;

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

/// LLVM's register for the pair that starts at `low`.
#[inline]
pub fn pair_register(low: Byte) -> Reg {
    /// By low byte.
    const PAIRS: [Option<Reg>; 32] = {
        let (mut pairs, mut number) = ([None; 32], reg::R1R0.bits());
        while (number as usize) < OF_REGISTER.len() {
            pairs[OF_REGISTER[number as usize].trailing_zeros() as usize] = Some(Reg::from_bits(number));
            number += 1;
        }
        pairs
    };
    PAIRS[usize::from(low)].expect("a pair starts there")
}

/// One register.
#[inline]
pub const fn byte(byte: Byte) -> Regs {
    Regs(1 << byte)
}

/// The two registers from `low` up.
#[inline]
pub const fn pair(low: Byte) -> Regs {
    Regs(3 << low)
}

/// Some of the [flags](flag).
#[inline]
pub fn flags(flags: impl IntoIterator<Item = u32>) -> Regs {
    flags.into_iter().map(Regs::flag).collect()
}

/// The units of each physical register. Pairs start at every even byte, and at the odd ones from r9 to r25.
static OF_REGISTER: [u64; reg::R31R30.bits() as usize + 1] = {
    let mut units = [0; reg::R31R30.bits() as usize + 1];
    units[reg::SREG.bits() as usize] = 0xff << Regs::FIRST_FLAG;
    units[reg::SPL.bits() as usize] = 1 << 40;
    units[reg::SPH.bits() as usize] = 1 << 41;
    units[reg::SP.bits() as usize] = Regs::STACK_POINTER.0;
    let (mut byte, mut pair) = (0, reg::R1R0.bits() as usize);
    while byte < 32 {
        units[reg::R0.bits() as usize + byte] = 1 << byte;
        if byte % 2 == 0 || matches!(byte, 9..=25) {
            units[pair] = 3 << byte;
            pair += 1;
        }
        byte += 1;
    }
    units
};

/// A set of register units. Bits 0 to 31 are the byte registers, 32 to 39 the flags, and 40 and 41 SPL and SPH.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Regs(pub u64);

impl Regs {
    /// The number of units that the CPU has.
    pub const COUNT: usize = 42;
    /// The bit of the carry flag.
    pub const FIRST_FLAG: u32 = 32;
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Every unit.
    pub const ALL: Self = Self(((1 << Self::COUNT) - 1) | Self::SAVED_FLAGS.0);
    /// r0 to r31.
    pub const BYTES: Self = Self::range(0..=31);
    /// Those that start a pair.
    pub const EVEN: Self = Self(0x5555_5555);
    /// Those that take a constant.
    pub const UPPER: Self = Self::range(UPPER..=31);
    /// Those that `mulsu` takes.
    pub const MIDDLE: Self = Self::range(UPPER..=23);
    /// Where a product arrives.
    pub const PRODUCT: Self = pair(0);
    /// The low bytes of the pointers.
    pub const POINTERS: Self = Self(1 << X | 1 << Y | 1 << Z);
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

    /// The registers whose numbers pass `test`. A test without a branch becomes a few vector instructions.
    #[inline]
    pub fn bytes_where(test: impl Fn(usize) -> bool) -> Self {
        let mut bits: u32 = 0;
        for byte in 0..32 {
            bits |= if test(byte) { 1 << byte } else { 0 };
        }
        Self(bits.into())
    }

    /// One of the [flags](flag).
    #[inline]
    pub const fn flag(flag: u32) -> Self {
        Self(1 << (Self::FIRST_FLAG + flag))
    }

    /// The units that make up `reg`. A virtual register has none.
    #[inline]
    pub fn of(reg: Reg) -> Self {
        Self(OF_REGISTER.get(reg.bits() as usize).copied().unwrap_or(0))
    }

    /// The register that is made up of just these units.
    pub fn register(self) -> Option<Reg> {
        let found = OF_REGISTER.iter().rposition(|&units| units == self.0 && units != 0);
        found.map(|number| Reg::from_bits(number as u32))
    }

    /// Where the members of `class` start. Odd pairs are left out, as `movw` cannot name them.
    pub fn starts_of(class: RegClass) -> Self {
        let lowest: Self = TABLES.members(class).filter_map(|reg| Self::of(reg).first()).map(byte).collect();
        if TABLES.class_bits(class) == 8 { lowest } else { lowest & Self::EVEN }
    }

    /// The even registers of the first set whose next is in the second.
    #[inline]
    pub const fn pairs_within([low, high]: [Self; 2]) -> Self {
        Self(low.0 & high.0 >> 1 & Self::EVEN.0)
    }

    /// The registers that are `distance` above those of the set.
    #[inline]
    pub const fn shifted_up(self, distance: u8) -> Self {
        Self(self.0 << distance & Self::BYTES.0)
    }

    /// The number of its members.
    #[inline]
    pub const fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// Its lowest byte register.
    #[inline]
    pub fn first(self) -> Option<Byte> {
        self.bytes().next()
    }

    /// Whether it has no member.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the two share a unit.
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
        Bytes(self.0 as u32)
    }

    /// LLVM's byte registers in the set, and SREG if it has a flag other than I.
    pub fn registers(self) -> impl Iterator<Item = Reg> {
        self.intersects(Self::FLAGS).then_some(reg::SREG).into_iter().chain(self.bytes().map(register))
    }
}

/// The numbers of the bits that are set.
#[derive(Clone)]
struct Bytes(u32);

impl Iterator for Bytes {
    type Item = Byte;

    #[inline]
    fn next(&mut self) -> Option<Byte> {
        let lowest = (self.0 != 0).then(|| self.0.trailing_zeros() as Byte)?;
        self.0 &= self.0 - 1;
        Some(lowest)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.count_ones() as usize, Some(self.0.count_ones() as usize))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: |$left:ident, $right:ident| $bits:expr;)*) => {$(
        impl $trait for Regs {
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

impl Not for Regs {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self::ALL - self
    }
}

impl BitOrAssign for Regs {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitXorAssign for Regs {
    #[inline]
    fn bitxor_assign(&mut self, other: Self) {
        self.0 ^= other.0;
    }
}

impl SubAssign for Regs {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl FromIterator<Regs> for Regs {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}
