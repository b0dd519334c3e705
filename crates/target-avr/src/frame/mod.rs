//! The stack frame.
//!
//! From the top, the stack has the arguments, the return address, the saved registers and the objects. Y
//! points just below the objects, if there are any. A call's stack arguments are pushed below that.
//!
//! [`layout`] decides all that, as a `Frame`, and [`emit`] writes it as code. A user's passes may run after that, and LLVM
//! may have made the frame instead, so the passes on a body read the [`Prologue`] from the code.

mod displacements;
mod emit;
mod handlers;
mod layout;
mod liveness;
mod prologue;
mod saves;

use mi_core::pass::Pass;

pub use self::displacements::reach_displacements;
pub use self::emit::{FRAME, list_live_ins};
pub use self::layout::{
    MOST_BYTES, add_spill_slot, allow_for_return_address, has_frame, owed, return_address, written,
};
pub use self::liveness::Liveness;
pub use self::prologue::{FrameCode, Prologue};
pub use self::saves::Saves;
use crate::body::body_pass;
use crate::isa::Regs;

/// `avr-trim-saves`, which leaves out the saves that the final code does not need: in a handler, those of r0, r1 and SREG too.
pub const TRIM_SAVES: Pass = body_pass!("avr-trim-saves", "Save only what the code touches", |editor| {
    Saves::find(editor).release_unused(editor, Regs::NONE);
    handlers::run(editor);
});
