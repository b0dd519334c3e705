//! Machine code that LLVM 22 gets wrong.

mod fall_through;
mod indirect_calls;
mod label_addresses;
mod wide_branches;

pub use fall_through::FALL_THROUGH;
pub use indirect_calls::INDIRECT_CALLS;
pub use label_addresses::LABEL_ADDRESSES;
pub use wide_branches::WIDE_BRANCHES;
