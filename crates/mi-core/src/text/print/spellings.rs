//! The text of each register, worked out once for a body, so that printing one takes no branch on its kind.

use cranelift_entity::EntityRef;

use super::out::{DIGITS, four_digits};
use crate::desc::{Reg, VReg};
use crate::ir::Function;

/// A register with its sigil, in the first bytes. The last byte counts them.
#[derive(Clone, Copy)]
pub struct Spelling(pub [u8; 8]);

impl Spelling {
    /// Stands for a register whose text is too long, or must be followed by its class.
    const NONE: Self = Self([0; 8]);

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0[7].into()
    }

    /// `text` has `length` bytes from its low end on, and anything after them.
    #[inline(always)]
    fn new(sigil: u8, text: u64, length: usize) -> Self {
        let mut bytes = (text << 8 | u64::from(sigil)).to_le_bytes();
        bytes[7] = 1 + length as u8;
        if length < 7 { Self(bytes) } else { Self::NONE }
    }

    #[inline(always)]
    fn of_vreg(number: usize) -> Self {
        let word = |digits: [u8; 4]| u64::from(u32::from_le_bytes(digits));
        if let Some(&(digits, count)) = DIGITS.get(number) {
            return Self::new(b'%', word(digits), count.into());
        }
        let Some(&(high, high_count)) = DIGITS.get(number / 10_000) else { return Self::NONE };
        let low = four_digits(number % 10_000);
        Self::new(b'%', word(high) | word(low) << (8 * high_count), usize::from(high_count) + 4)
    }
}

/// Physical registers, then virtual ones. The default has none.
#[derive(Default)]
pub struct Spellings {
    all: Vec<Spelling>,
    physical_count: usize,
}

impl Spellings {
    /// Those of the virtual registers. The others wait until they are met, as most never are.
    pub fn of(function: &Function) -> Self {
        let physical_count = function.tables().register_count();
        let mut all = Vec::with_capacity(physical_count + function.vregs().len());
        all.resize(physical_count, Spelling::NONE);
        all.extend(function.defined_vregs().enumerate().map(|(number, is_defined)| {
            let is_plain = is_defined && function.vreg_name(VReg::new(number).into()).is_none();
            if is_plain { Spelling::of_vreg(number) } else { Spelling::NONE }
        }));
        Self { all, physical_count }
    }

    #[inline(always)]
    pub fn get(&self, reg: Reg) -> Option<Spelling> {
        let index = reg.index() + if reg.is_virtual() { self.physical_count } else { 0 };
        self.all.get(index).copied().filter(|spelling| spelling.len() > 0)
    }

    /// Adds the physical register `reg`.
    pub fn learn(&mut self, function: &Function, reg: Reg) {
        if let Some(spelling) = self.all.get_mut(reg.index()) {
            let (name, length) = function.tables().raw.register_names.chunk(reg.index());
            *spelling = Spelling::new(b'$', u64::from_le_bytes(*name), length.min(7));
        }
    }
}
