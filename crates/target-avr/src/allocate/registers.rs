//! Sets of byte registers, and which of them a function may use.

use mi_core::desc::{Reg, RegClass};
use mi_core::ir::{Function, Inst, Operand, RegMask};

use crate::chip::Chip;
use crate::device::{Device, halves};
use crate::isa::{Places, callee_saved};
pub use crate::isa::{X, Y, Z, register as byte};
use crate::tables::TABLES;

/// One bit for each of r0 to r31.
pub type Regs = u32;

pub const ANY: Regs = Regs::MAX;
/// Those that start a pair.
pub const EVEN: Regs = 0x5555_5555;
/// Those that take a constant.
pub const UPPER: Regs = range(16, 31);
/// Those that `mulsu` takes.
pub const MIDDLE: Regs = range(16, 23);
/// Where a product arrives.
pub const PRODUCT: Regs = range(0, 1);
/// The low bytes of the pointers.
pub const POINTERS: Regs = 1 << X | 1 << Y | 1 << Z;

pub const fn range(first: u8, last: u8) -> Regs {
    (Regs::MAX >> (31 - last)) & (Regs::MAX << first)
}

/// Both bytes of the pair that starts at `low`.
pub const fn both(low: u8) -> Regs {
    3 << low
}

pub fn has(regs: Regs, number: u8) -> bool {
    regs >> number & 1 != 0
}

pub fn members(mut regs: Regs) -> impl Iterator<Item = u8> + Clone {
    std::iter::from_fn(move || {
        let number = (regs != 0).then(|| regs.trailing_zeros() as u8)?;
        regs &= regs - 1;
        Some(number)
    })
}

/// The pair that starts at `low`.
pub fn pair(low: u8) -> Reg {
    let mut pairs = TABLES.super_registers(byte(low));
    pairs.find(|&pair| halves(pair).is_some_and(|(own, _)| own == byte(low))).expect("a pair starts there")
}

/// The bytes of `reg`. SP and SREG have none.
pub fn bytes(reg: Reg) -> Regs {
    Places::of(reg).0 as Regs
}

/// Where the members of `class` start. Odd pairs are left out, as `movw` cannot name them.
pub fn starts(class: RegClass) -> Regs {
    let lowest = TABLES.members(class).map(bytes).fold(0, |all, own| all | own & own.wrapping_neg());
    if TABLES.class_bits(class) == 8 { lowest } else { lowest & EVEN }
}

/// The mask of `inst`, if it is a call.
pub fn mask_of(function: &Function, inst: Inst) -> Option<RegMask> {
    function
        .operands(inst)
        .iter()
        .find_map(|own| if let Operand::RegMask(mask) = *own { Some(mask) } else { None })
}

/// The bytes that a call with `mask` keeps.
pub fn kept_by(function: &Function, mask: RegMask) -> Regs {
    (0..32).filter(|&number| !function.clobbers(mask, byte(number))).fold(0, |all, number| all | 1 << number)
}

/// The mask of a call that keeps `kept`.
pub fn mask_keeping(function: &mut Function, kept: Regs) -> RegMask {
    let mut words = vec![0; TABLES.register_count().div_ceil(32)];
    for reg in TABLES.registers().filter(|&reg| bytes(reg) != 0 && bytes(reg) & !kept == 0) {
        words[reg.index() / 32] |= 1 << (reg.index() % 32);
    }
    function.intern_mask(&words)
}

/// The parts that registers play on one core.
#[derive(Clone, Copy)]
pub struct Roles {
    /// The register for short sequences.
    pub temporary: u8,
    pub zero: u8,
    /// All others, but for those that hold global variables.
    pub general: Regs,
    /// Those that a function saves before it writes them.
    pub saved: Regs,
}

impl Roles {
    pub fn of(function: &Function) -> Self {
        let device = Device(function.subtarget());
        let (temporary, fixed) = (device.temporary_byte(), Chip(function).fixed_registers().0 as Regs);
        Self {
            temporary,
            zero: temporary + 1,
            general: range(temporary + 2, 31) & !fixed,
            saved: callee_saved(device).0 as Regs & !fixed,
        }
    }

    /// Those that a call may change.
    pub fn scratch(self) -> Regs {
        self.general & !self.saved
    }
}
