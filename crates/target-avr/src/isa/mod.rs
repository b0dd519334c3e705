//! The instruction set: what real instructions there are, what each touches and costs, and the ABI.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

mod abi;
mod asm;
mod assembly;
mod calls;
mod cost;
mod effects;
mod encoding;
mod operands;
mod regs;
pub mod routines;

pub use abi::{Abi, PRIVATE, StackPointerCopies, is_handler, is_task, waived};
pub use asm::{Asm, Callee, Location};
pub use assembly::Template;
pub use calls::{adopt, is_call, kept_by, mask_keeping, set_clobbers, symbol_name};
pub use cost::{BRANCH_RANGE, JUMP_RANGE, most_bytes};
pub use effects::{Effects, flag_effects};
pub use encoding::{as_jump, unmarked};
pub use operands::{Constant, Encoding};
pub use regs::{Byte, Regs, UPPER, WORDS, X, Y, Z, byte, flag, flags, pair, pair_register, register};
