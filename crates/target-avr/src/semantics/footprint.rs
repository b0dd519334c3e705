//! Which bytes and flags an instruction reads and writes.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not};

use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, RegOperand};
use mi_core::semantics::{Access, Machine, Op, Transfer, Value};

use crate::reg;

/// The places of each physical register. Pairs start at every even byte, and at the odd ones from r9 to r25.
static OF_REGISTER: [u64; reg::R31R30.bits() as usize + 1] = {
    let mut places = [0; reg::R31R30.bits() as usize + 1];
    places[reg::SREG.bits() as usize] = 0xff << Places::FIRST_FLAG;
    places[reg::SPL.bits() as usize] = 1 << 40;
    places[reg::SPH.bits() as usize] = 1 << 41;
    places[reg::SP.bits() as usize] = 3 << 40;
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

/// A set of places: bits 0 to 31 are the registers, 32 to 39 the flags of SREG, and 40 and 41 SPL and SPH.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Places(pub u64);

impl Places {
    /// The number of places.
    pub const COUNT: usize = 42;
    pub(super) const FIRST_FLAG: u32 = 32;

    /// One of the [flags](super::flag).
    #[inline]
    pub const fn flag(flag: u32) -> Self {
        Self(1 << (Self::FIRST_FLAG + flag))
    }

    /// The places that make up `reg`. A virtual register has none.
    #[inline]
    pub fn of(reg: Reg) -> Self {
        Self(OF_REGISTER.get(reg.bits() as usize).copied().unwrap_or(0))
    }

    /// Whether the two share a place.
    #[inline]
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Places {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Places {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Places {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Not for Places {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(!self.0 & ((1 << Self::COUNT) - 1))
    }
}

/// What one instruction touches, by its definition and whatever its implicit operands claim.
///
/// What a callee reads and clobbers, and what a caller expects of a return, is not included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// The places whose earlier values it uses. `eor r1, r1` uses none.
    pub reads: Places,
    /// The places that it overwrites.
    pub writes: Places,
    /// Whether it reads memory of any kind.
    pub loads: bool,
    /// Whether it writes memory of any kind.
    pub stores: bool,
    /// Whether it is an event whatever its memory operands say, as I/O and `sleep` are.
    pub is_event: bool,
    /// Whether it jumps, branches, skips, calls or returns.
    pub transfers: bool,
}

impl Footprint {
    /// The footprint of `inst` after register allocation, if it has a [definition](super::execute).
    pub fn of(function: &Function, inst: Inst) -> Option<Self> {
        let mut recorder = Recorder(Self::default());
        super::execute(&mut recorder, function, inst)?;
        Some(recorder.0)
    }
}

/// A value of which only the width is known, so that all arithmetic compiles to nothing.
#[derive(Clone, Copy)]
struct Width(u32);

impl Value for Width {
    #[inline]
    fn width(self) -> u32 {
        self.0
    }

    #[inline]
    fn constant(self, width: u32, _bits: u128) -> Self {
        Self(width)
    }

    #[inline(always)]
    fn apply(op: Op, inputs: &[Self]) -> Self {
        match op {
            Op::Carry | Op::IsZero => Self(1),
            Op::Extract { width, .. } => Self(width),
            Op::Concat => Self(inputs[0].0 + inputs[1].0),
            Op::Select => inputs[1],
            _ => inputs[0],
        }
    }
}

mi_core::value_operators!(Width);

struct Recorder(Footprint);

impl Machine for Recorder {
    type Value = Width;

    fn constant(&mut self, width: u32, _bits: u128) -> Width {
        Width(width)
    }

    fn undefined(&mut self, width: u32) -> Width {
        Width(width)
    }

    #[inline]
    fn read(&mut self, operand: RegOperand) -> Width {
        let places = Places::of(operand.reg);
        self.0.reads |= places & !self.0.writes;
        Width(if places.0.is_power_of_two() { 8 } else { 16 })
    }

    #[inline]
    fn write(&mut self, operand: RegOperand, _value: Width) {
        self.0.writes |= Places::of(operand.reg);
    }

    #[inline]
    fn flag(&mut self, flag: u32) -> Width {
        self.0.reads |= Places::flag(flag) & !self.0.writes;
        Width(1)
    }

    #[inline]
    fn set_flag(&mut self, flag: u32, _value: Width) {
        self.0.writes |= Places::flag(flag);
    }

    fn load(&mut self, access: Access, _address: Width, width: u32) -> Width {
        self.0.loads = true;
        self.0.is_event |= access == Access::Device;
        Width(width)
    }

    fn store(&mut self, access: Access, _address: Width, _value: Width) {
        self.0.stores = true;
        self.0.is_event |= access == Access::Device;
    }

    fn event(&mut self, _name: &'static str, _inputs: &[Width]) {
        self.0.is_event = true;
    }

    fn transfer(&mut self, _transfer: Transfer<Width>) {
        self.0.transfers = true;
    }
}
