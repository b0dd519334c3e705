//! The instruction set: what real instructions there are, what each touches and costs, and the ABI.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

mod abi;
mod asm;
mod assembly;
mod cost;
mod effects;
mod encoding;
mod places;

pub use abi::{Abi, callee_saved, is_handler};
pub use asm::{Asm, Callee, Constant, Location, Role};
pub use assembly::Template;
pub use cost::{BRANCH_RANGE, JUMP_RANGE, most_bytes};
pub use effects::Effects;
pub use encoding::{Encoding, as_jump, unmarked};
pub use places::{Byte, Places, UPPER, WORDS, X, Y, Z, byte, flag, flags, pair, register};
