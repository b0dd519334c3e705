//! Saving fewer registers, and better ones.

use super::prologue::Prologue;
use crate::analysis::Loops;
use crate::body::{Editor, Goal, Whereabouts};
use crate::isa::{Asm, Byte, Regs, X, Y, Z, byte, pair};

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
            prologue.has_fixed_depth |= item.asm == Asm::Assembly || editor.function.is_position(item.origin);
        }
        let saved = (prologue.saved & editor.abi.preserved) - editor.abi.reserved();
        Self { prologue, saved, used: used | pinned, pinned }
    }

    /// The saves that could go if nothing used their registers.
    pub fn removable(&self) -> Regs {
        (self.saved - self.pinned).only_if(!self.prologue.has_fixed_depth)
    }

    /// `push r16; ...; pop r16` => nothing, where the code between leaves r16 alone
    pub fn release_unused(&self, editor: &mut Editor) {
        let unused = self.removable() - self.used;
        for &(at, _) in
            self.prologue.saves.iter().chain(&self.prologue.restores).filter(|&&(_, saved)| unused.has(saved))
        {
            let is_removed = editor.remove_all("pushes and pops removed", [at]);
            debug_assert!(is_removed);
        }
        editor.grow_frame(-(unused.bytes().count() as i64));
    }

    /// If Y is idle, it takes the place of the saved pair that is most often copied to a pointer.
    pub fn claim_y(&self, editor: &mut Editor, loops: &Loops) {
        if (self.used | self.saved).intersects(pair(Y)) {
            return;
        }
        let mut scores = [0u64; 32];
        for ((block, _), item) in editor.items() {
            if let Asm::Movw(X | Z, low) | Asm::Movw(low, X | Z) = item.asm {
                let weight =
                    if editor.goal == Goal::Speed { 1 << (2 * loops.depth(block).min(8)) } else { 1 };
                scores[usize::from(low)] += weight;
            }
        }
        let renamable = (self.saved & editor.abi.callee_saved) - self.pinned;
        let mut pairs = renamable.bytes().filter(|&low| low % 2 == 0 && renamable.has(low + 1));
        let best = pairs.clone().max_by_key(|&low| scores[usize::from(low)]);
        let (Some(best), Some(lowest)) = (best, pairs.next()) else { return };
        // The saved registers stay a run that ends at the top, which a shared prologue needs.
        let rename = |register: Byte| match register & !1 {
            low if low == best => Y + register % 2,
            low if low == lowest => best + register % 2,
            _ => register,
        };
        if !editor.items().all(|(_, item)| item.asm.renamed(rename).is_encodable()) {
            return;
        }
        editor.context.count("pairs moved to Y");
        editor.rename(
            |_, asm| asm.renamed(rename),
            |_, _, note| note.relocate(Regs::BYTES, |register| Whereabouts::Register(rename(register))),
        );
    }
}
