//! What is known about the bits of the registers and flags.

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Function, Operand, RegOperand};
use mi_core::semantics::{Access, Bits, Machine, Transfer, Value};

use crate::isa::device::Device;
use crate::isa::{Asm, Byte, Location, Regs};

/// The known bits of every register and flag. The default knows nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    ones: [u8; Regs::COUNT],
    unknown: [u8; Regs::COUNT],
}

impl Default for KnownBits {
    fn default() -> Self {
        Self { ones: [0; Regs::COUNT], unknown: [0xff; Regs::COUNT] }
    }
}

impl KnownBits {
    /// What is known of a physical register: a byte, a pair or SP.
    #[inline]
    pub fn get(&self, reg: Reg) -> Bits {
        let places = Regs::of(reg).0;
        let low = places.trailing_zeros() as usize;
        match places.unbounded_shr(low as u32) {
            1 => self.place(low, 8),
            3 => self.place(low + 1, 8).concat(self.place(low, 8)),
            _ => Bits::unknown(8),
        }
    }

    /// Records what is known of a physical register: a byte, a pair or SP.
    #[inline]
    pub fn set(&mut self, reg: Reg, value: Bits) {
        let places = Regs::of(reg);
        let low = places.0.trailing_zeros() as usize;
        match (places.0.unbounded_shr(low as u32), value.width()) {
            (1, 8) => self.set_place(low, value),
            (3, 16) => {
                for byte in 0..2 {
                    self.set_place(low + byte as usize, value.lane(8, byte));
                }
            }
            _ => self.forget(places),
        }
    }

    /// What is known of one of the flags, by its bit in SREG.
    #[inline]
    pub fn flag(&self, flag: u32) -> Bits {
        self.place((Regs::FIRST_FLAG + flag) as usize, 1)
    }

    /// Records what is known of a flag.
    #[inline]
    pub fn set_flag(&mut self, flag: u32, value: Bits) {
        // The spare bits stay unknown, so that equal knowledge compares equal.
        self.set_place((Regs::FIRST_FLAG + flag) as usize, Bits::unknown(7).concat(value));
    }

    /// Drops what is known of `places`.
    pub(crate) fn forget(&mut self, places: Regs) {
        for place in each(places) {
            self.set_place(place, Bits::unknown(8));
        }
    }

    /// Whether any bit of `places` is known.
    pub(crate) fn knows_any(&self, places: Regs) -> bool {
        each(places).any(|place| self.unknown[place] != 0xff)
    }

    /// Keeps what `other` knows too, as where two paths meet.
    pub fn merge(&mut self, other: &Self) {
        for place in 0..Regs::COUNT {
            self.unknown[place] |= other.unknown[place] | (self.ones[place] ^ other.ones[place]);
            self.ones[place] &= other.ones[place];
        }
    }

    /// Steps over `asm`, which must be complete, and gives its transfer of control, if it has one.
    #[inline]
    pub(crate) fn step_over(&mut self, function: &Function, asm: Asm) -> Option<Transfer<Bits>> {
        // Half of all instructions only move bytes, which is quicker than to run their definitions.
        match asm {
            Asm::Mov(target, source) => self.copy(target, source),
            Asm::Movw(target, source) => {
                self.copy(target, source);
                self.copy(target + 1, source + 1);
            }
            Asm::Ld(target, Location::Displaced(..)) => self.set_place(target.into(), Bits::unknown(8)),
            _ => {
                let encoding = asm.encode(Device(function.subtarget()));
                return self.step_over_encoded(function, encoding.opcode, encoding.operands());
            }
        }
        None
    }

    #[inline]
    fn copy(&mut self, target: Byte, source: Byte) {
        self.set_place(target.into(), self.place(source.into(), 8));
    }

    /// The same for a real instruction with its explicit operands.
    #[inline]
    pub(crate) fn step_over_encoded(
        &mut self,
        function: &Function,
        opcode: Opcode,
        operands: &[Operand],
    ) -> Option<Transfer<Bits>> {
        let mut stepper = Stepper::new(self);
        if super::execute_encoded(&mut stepper, function, opcode, operands).is_none() {
            *stepper.state = Self::default();
        }
        stepper.transfer
    }

    #[inline]
    fn place(&self, place: usize, width: u32) -> Bits {
        Bits::partial(width, self.ones[place].into(), self.unknown[place].into())
    }

    #[inline]
    fn set_place(&mut self, place: usize, value: Bits) {
        (self.ones[place], self.unknown[place]) = (value.ones() as u8, value.unknown_bits() as u8);
    }
}

/// The index of the input that the operation `asm` gives as its result, by the `bits` of its inputs and the `carry`.
pub(crate) fn unchanged_input(asm: Asm, [left, right]: [Bits; 2], carry: Option<bool>) -> Option<usize> {
    use Asm::*;
    let is_within = |inner: Bits, outer: Bits| inner.zeros() | outer.ones() == 0xff;
    let is_zero = |bits: Bits| bits.value() == Some(0);
    match asm {
        Tst(_) => Some(0),
        Or(a, b) if a == b => Some(0),
        And(..) | Andi(..) if is_within(left, right) => Some(0),
        And(..) if is_within(right, left) => Some(1),
        Or(..) | Ori(..) if is_within(right, left) => Some(0),
        Or(..) if is_within(left, right) => Some(1),
        Add(..) | Eor(..) | Sub(..) | Subi(..) if is_zero(right) => Some(0),
        Add(..) | Eor(..) if is_zero(left) => Some(1),
        Adc(..) | Sbc(..) | Sbci(..) if is_zero(right) && carry == Some(false) => Some(0),
        _ => None,
    }
}

fn each(places: Regs) -> impl Iterator<Item = usize> {
    let rests =
        std::iter::successors(Some((places - Regs::SAVED_FLAGS).0), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// The machine that runs a definition on known bits.
pub(super) struct Stepper<'a> {
    state: &'a mut KnownBits,
    transfer: Option<Transfer<Bits>>,
}

impl<'a> Stepper<'a> {
    pub fn new(state: &'a mut KnownBits) -> Self {
        Self { state, transfer: None }
    }
}

impl Machine for Stepper<'_> {
    type Value = Bits;

    #[inline]
    fn constant(&mut self, width: u32, bits: u128) -> Bits {
        Bits::new(width, bits)
    }

    fn undefined(&mut self, width: u32) -> Bits {
        Bits::unknown(width)
    }

    #[inline]
    fn read(&mut self, operand: RegOperand) -> Bits {
        self.state.get(operand.reg)
    }

    #[inline]
    fn write(&mut self, operand: RegOperand, value: Bits) {
        self.state.set(operand.reg, value);
    }

    #[inline]
    fn flag(&mut self, flag: u32) -> Bits {
        self.state.flag(flag)
    }

    #[inline]
    fn set_flag(&mut self, flag: u32, value: Bits) {
        self.state.set_flag(flag, value);
    }

    fn load(&mut self, _access: Access, _address: Bits, width: u32) -> Bits {
        Bits::unknown(width)
    }

    fn store(&mut self, _access: Access, _address: Bits, _value: Bits) {}

    fn event(&mut self, _name: &'static str, _inputs: &[Bits]) {}

    fn transfer(&mut self, transfer: Transfer<Bits>) {
        self.transfer = Some(transfer);
    }
}
