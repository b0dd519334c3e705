//! What other threads may do to memory at an atomic access, in a program without data races.
//!
//! A proof lets no access pass an atomic one. A run must be exact, since the memory model lets some pass.

use mi_core::ir::{Function, Inst, MemFlags};

/// How an event orders the plain accesses around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    /// Not at all.
    Relaxed,
    /// No later access may come before it. Earlier ones may come after, as no other thread can be using their bytes.
    Acquire,
    /// None may pass it.
    Full,
}

impl Ordering {
    pub fn of(function: &Function, inst: Inst) -> Self {
        let &[access] = function.memory(inst) else { return Self::Full };
        let has = |word: &str| function.payload_text(access.payload).split([' ', '(']).any(|it| it == word);
        if !access.flags.contains(MemFlags::ORDERED) || has("load") && has("store") {
            Self::Full
        } else if has("monotonic") {
            Self::Relaxed
        } else if has("load") {
            Self::Acquire
        } else {
            Self::Full
        }
    }
}
