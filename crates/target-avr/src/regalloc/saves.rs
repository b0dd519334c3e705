//! Saving fewer registers, and better ones.

use crate::analysis::{Frame, Loops};
use crate::body::{Editor, Goal, Whereabouts};
use crate::isa::{Asm, Byte, Places, X, Y, Z, byte, callee_saved, pair};

pub struct Saves {
    frame: Frame,
    /// The registers that are saved for the caller's sake.
    saved: Places,
    /// Those that the rest of the function touches.
    used: Places,
    /// Those that cannot be renamed: arguments, and what instructions need in just that register.
    pinned: Places,
}

impl Saves {
    /// Starts a walk.
    pub fn find(editor: &mut Editor) -> Self {
        editor.walk();
        let mut frame = Frame::of(editor, editor.function);
        let (mut used, mut pinned) = (Places::NONE, Places::NONE);
        pinned |= frame.saves.iter().map(|&(at, saved)| editor[at].live & byte(saved)).collect();
        for (at, item) in editor.items() {
            if frame.has(editor, at) {
                continue;
            }
            let touched =
                (item.effects.reads - editor.abi.preserved.only_if(item.asm.is_exit())) | item.effects.writes;
            used |= touched;
            pinned |= touched - item.free_registers();
            frame.has_fixed_depth |= item.asm == Asm::Assembly || editor.function.is_position(item.origin);
        }
        let saved = (frame.saved & editor.abi.preserved) - editor.abi.reserved();
        Self { frame, saved, used: used | pinned, pinned }
    }

    /// The saves that could go if nothing used their registers.
    pub fn removable(&self) -> Places {
        (self.saved - self.pinned).only_if(!self.frame.has_fixed_depth)
    }

    /// `push r16; ...; pop r16` => nothing, where the code between leaves r16 alone
    pub fn release_unused(&self, editor: &mut Editor) {
        let unused = self.removable() - self.used;
        for &(at, _) in
            self.frame.saves.iter().chain(&self.frame.restores).filter(|&&(_, own)| unused.has(own))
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
        let renamable = (self.saved & callee_saved(editor.device())) - self.pinned;
        let mut pairs = renamable.bytes().filter(|&low| low % 2 == 0 && renamable.has(low + 1));
        let best = pairs.clone().max_by_key(|&low| scores[usize::from(low)]);
        let (Some(best), Some(lowest)) = (best, pairs.next()) else { return };
        // The saved registers stay a run that ends at the top, which a shared prologue needs.
        let rename = |own: Byte| match own & !1 {
            low if low == best => Y + own % 2,
            low if low == lowest => best + own % 2,
            _ => own,
        };
        if !editor.items().all(|(_, item)| item.asm.renamed(rename).is_encodable()) {
            return;
        }
        editor.context.count("pairs moved to Y");
        editor.rename(
            |_, asm| asm.renamed(rename),
            |_, _, note| note.relocate(Places::REGISTERS, |own| Whereabouts::Register(rename(own))),
        );
    }
}
