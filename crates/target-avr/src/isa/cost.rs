//! Bytes, cycles and ranges.

use std::ops::RangeInclusive;

use mi_core::ir::{Block, Function, Inst};

use super::asm::Asm;
use super::assembly::{Template, UNBOUNDED};
use crate::op;

/// The distances in bytes that a conditional branch reaches, from the instruction after it.
pub const BRANCH_RANGE: RangeInclusive<i64> = -128..=126;
/// The same for `rjmp` and `rcall`.
pub const JUMP_RANGE: RangeInclusive<i64> = -4096..=4094;

impl Asm {
    /// Its cycles on the classic core, if it does not transfer control.
    pub fn cycles(self) -> i32 {
        use Asm::*;
        match self {
            Removed => 0,
            _ if self.is_program_read() => 3,
            Ld(..) | St(..) | Push(_) | Pop(_) | Sbi(..) | Cbi(..) | Adiw(..) => 2,
            Mul(..) | Muls(..) | Mulsu(..) | Fmul(..) | Fmuls(..) | Fmulsu(..) => 2,
            _ => 1,
        }
    }
}

/// The most bytes that aligning `block` can take.
pub fn most_padding(function: &Function, block: Block) -> u32 {
    function.block(block).alignment.saturating_sub(2).min(1 << 24) as u32
}

/// An upper bound on the bytes of `inst`.
#[inline]
pub fn most_bytes(function: &Function, inst: Inst) -> u16 {
    match function.opcode(inst) {
        // LLVM numbers the pseudos first.
        opcode if opcode >= op::ADCRdRr => function.desc(inst).size() as u16,
        op::INLINEASM | op::INLINEASM_BR => {
            Template::of(function, inst).map_or(UNBOUNDED, |text| text.most_bytes())
        }
        opcode if opcode.is_shared() && opcode != op::COPY => 0,
        _ => UNBOUNDED,
    }
}
