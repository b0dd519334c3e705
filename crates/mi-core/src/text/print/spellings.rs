//! The text of each virtual register, worked out once for a body.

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
    fn new(text: u64, length: usize) -> Self {
        let mut bytes = (text << 8 | u64::from(b'%')).to_le_bytes();
        bytes[7] = 1 + length as u8;
        if length < 7 { Self(bytes) } else { Self::NONE }
    }

    #[inline(always)]
    fn of_vreg(number: usize) -> Self {
        let word = |digits: [u8; 4]| u64::from(u32::from_le_bytes(digits));
        if let Some(&(digits, count)) = DIGITS.get(number) {
            return Self::new(word(digits), count.into());
        }
        let Some(&(high, high_count)) = DIGITS.get(number / 10_000) else { return Self::NONE };
        let low = four_digits(number % 10_000);
        Self::new(word(high) | word(low) << (8 * high_count), usize::from(high_count) + 4)
    }
}

/// By number. The default has none.
#[derive(Default)]
pub struct Spellings(Vec<Spelling>);

impl Spellings {
    pub fn of(function: &Function) -> Self {
        let spell = |(number, is_defined): (usize, bool)| {
            let is_plain = is_defined && function.vreg_name(VReg::new(number).into()).is_none();
            if is_plain { Spelling::of_vreg(number) } else { Spelling::NONE }
        };
        Self(function.defined_vregs().enumerate().map(spell).collect())
    }

    #[inline(always)]
    pub fn get(&self, reg: Reg) -> Option<Spelling> {
        self.0.get(reg.vreg()?.index()).copied().filter(|spelling| spelling.len() > 0)
    }
}
