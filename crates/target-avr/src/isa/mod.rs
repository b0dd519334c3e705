//! The instruction set: what real instructions there are, what each costs, the devices, and the ABI.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

mod abi;
mod asm;
mod assembly;
mod calls;
pub mod chip;
mod cost;
pub mod device;
mod encoding;
mod operands;
mod regs;
pub mod routines;

pub use abi::{Abi, PRIVATE, StackPointerCopies, is_handler, is_task, waived};
pub use asm::{Asm, Callee, Location};
pub use assembly::{JUMP_TABLE, Template};
pub use calls::{adopt, is_call, kept_by, kept_by_mask, mask_keeping, set_clobbers, symbol_name};
pub use cost::{BRANCH_RANGE, JUMP_RANGE, most_bytes, most_padding};
pub use encoding::{as_jump, unmarked};
pub use operands::{Constant, Encoding};
pub use regs::{Byte, Regs, UPPER, WORDS, X, Y, Z, byte, flag, flags, pair, pair_register, register};

/// LLVM's flags on an address operand, which select the byte that an instruction takes.
pub mod selector {
    pub const LOW: u16 = 1 << 1;
    pub const HIGH: u16 = 1 << 2;
    pub const NEGATED: u16 = 1 << 3;
}
