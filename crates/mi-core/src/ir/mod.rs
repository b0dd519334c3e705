//! Functions, blocks, instructions and operands.
//!
//! A [`Function`] owns everything in it, and hands out small ids. Every edit goes through its methods,
//! which keep three things true: the order of blocks and instructions, the predecessor lists, and the use
//! list of each register. Ids are never reused, so they stay safe as keys of side tables.
//!
//! What passes need not understand is a [`Payload`]: a piece of text, or a handle into LLVM.

mod alignment;
mod block;
mod builder;
mod create;
mod debug;
mod edit;
mod effects;
mod frame;
mod function;
pub mod inline_asm;
mod inst;
mod layout;
mod operand;
mod payload;
mod registers;
mod replace;
mod uses;

pub use block::{Block, BlockFlags, BlockInfo, Edge, LiveIn, Probability};
pub use builder::{Cursor, InstBuilder};
pub use debug::{DebugPhi, DebugSubstitution};
pub use frame::{JumpTable, StackKind, StackObject, StackSlot};
pub use function::{Attributes, Function, Properties};
pub(crate) use inst::MAX_OPERANDS;
pub use inst::{Family, Inst, InstFlags, InstInfo, MemFlags, MemOperand};
pub use layout::Position;
pub use operand::{Address, AddressBase, Operand, RegFlags, RegMask, RegOperand};
pub use payload::Payload;
pub use registers::Hint;
pub use replace::Piece;
pub use uses::Use;
