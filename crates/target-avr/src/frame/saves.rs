//! Saving only the registers that the code uses.

use super::prologue::Prologue;
use crate::body::Editor;
use crate::isa::{Asm, Regs, byte};

pub struct Saves {
    prologue: Prologue,
    /// The registers that are saved for the caller's sake.
    saved: Regs,
    /// Those that the rest of the function touches.
    used: Regs,
    /// Those that cannot be renamed: arguments, and what instructions need in just that register.
    pinned: Regs,
}

impl Saves {
    /// Starts a walk.
    pub fn find(editor: &mut Editor) -> Self {
        editor.walk();
        let mut prologue = Prologue::of(editor, editor.function);
        let (mut used, mut pinned) = (Regs::NONE, Regs::NONE);
        pinned |= prologue.saves.iter().map(|&(at, saved)| editor[at].live & byte(saved)).collect();
        for (at, item) in editor.items() {
            if prologue.has(editor, at) {
                continue;
            }
            let touched =
                (item.effects.reads - editor.abi.preserved.only_if(item.asm.is_exit())) | item.effects.writes;
            used |= touched;
            pinned |= touched - item.free_registers();
            prologue.has_fixed_depth |=
                matches!(item.asm, Asm::Assembly) || editor.function.is_position(item.origin);
        }
        let saved = (prologue.saved & editor.abi.preserved) - editor.abi.reserved();
        Self { prologue, saved, used: used | pinned, pinned }
    }

    /// The saves that could go if nothing used their registers.
    fn removable(&self) -> Regs {
        (self.saved - self.pinned).only_if(!self.prologue.has_fixed_depth)
    }

    /// The registers that are saved for nothing.
    pub fn unused(&self) -> Regs {
        self.removable() - self.used
    }

    /// `push r16; ...; pop r16` => nothing, where the code between leaves r16 alone, unless it is to be `kept`
    pub fn release_unused(&self, editor: &mut Editor, kept: Regs) {
        let unused = self.unused() - kept;
        for &(at, _) in
            self.prologue.saves.iter().chain(&self.prologue.restores).filter(|&&(_, saved)| unused.has(saved))
        {
            let is_removed = editor.remove_all("pushes and pops removed", [at]);
            debug_assert!(is_removed);
        }
        editor.grow_frame(-(unused.bytes().count() as i64));
    }
}
