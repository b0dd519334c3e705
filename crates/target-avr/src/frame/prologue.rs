//! The registers that a function pushes on entry and pops on its way out.

use mi_core::ir::{Function, InstFlags, StackKind};

use crate::body::{At, Body};
use crate::isa::{Asm, Byte, Regs, byte};

pub struct Prologue {
    /// The `push`es of the prologue, in their order.
    pub saves: Vec<(At, Byte)>,
    /// The `pop`s of those registers.
    pub restores: Vec<(At, Byte)>,
    /// The registers that it saves.
    pub saved: Regs,
    /// Whether the code may count on its distance from the return address, as it does to reach arguments.
    pub has_fixed_depth: bool,
    /// Whether a callee may look for arguments above its return address.
    pub passes_on_stack: bool,
}

impl Prologue {
    pub fn of(body: &Body, function: &Function) -> Self {
        let saves = body.items().filter_map(|(at, item)| match item.asm {
            Asm::Push(saved) if item.flags.contains(InstFlags::FRAME_SETUP) => Some((at, saved)),
            _ => None,
        });
        let saves: Vec<(At, Byte)> = saves.collect();
        let saved: Regs = saves.iter().map(|&(_, saved)| byte(saved)).collect();
        let restores = body.items().filter_map(|(at, item)| match item.asm {
            Asm::Pop(restored) if saved.has(restored) => Some((at, restored)),
            _ => None,
        });
        let looks_up = ["isFrameAddressTaken", "isReturnAddressTaken", "hasVAStart"];
        let has_fixed_depth =
            function.stack_objects().any(|(_, object)| object.fixed && object.kind != StackKind::Spill)
                || looks_up.iter().any(|key| function.frame_info(key) == Some(1));
        let pushes = body.items().filter(|(_, item)| matches!(item.asm, Asm::Push(_))).count();
        let passes_on_stack =
            pushes > saves.len() || function.frame_info("maxCallFrameSize").is_some_and(|bytes| bytes > 0);
        Self { restores: restores.collect(), saves, saved, has_fixed_depth, passes_on_stack }
    }

    /// Whether the item at `at` saves or restores a register.
    pub fn has(&self, body: &Body, at: At) -> bool {
        match body[at].asm {
            Asm::Push(_) => body[at].flags.contains(InstFlags::FRAME_SETUP),
            Asm::Pop(restored) => self.saved.has(restored),
            _ => false,
        }
    }
}
