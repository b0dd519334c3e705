//! The registers that a function pushes on entry and pops on its way out.

use mi_core::desc::Traits;
use mi_core::ir::{InstFlags, StackKind};

use crate::analysis::Goal;
use crate::op;
use crate::optimize::asm::{Asm, Byte, X, Y, Z, byte, number, pair, register};
use crate::optimize::code::{At, Code, Item};
use crate::semantics::Places;

pub struct Saves {
    saved: Places,
    /// Those that the rest of the function touches.
    used: Places,
    /// Those that cannot be renamed: arguments, and operands of instructions that are not understood.
    fixed: Places,
    /// Whether something may depend on how far the stack pointer is from its value on entry.
    has_fixed_depth: bool,
}

/// The register that `item` pushes in the prologue, or pops.
fn saved_by(code: &Code, item: &Item) -> Option<Byte> {
    let function = &*code.function;
    let is_save = matches!(item.asm, Asm::Other)
        && match function.opcode(item.inst) {
            op::PUSHRr => function.info(item.inst).flags.contains(InstFlags::FRAME_SETUP),
            opcode => opcode == op::POPRd,
        };
    is_save.then(|| {
        ((item.effects.reads | item.effects.writes) & Places::REGISTERS).registers().next().map(number)
    })?
}

impl Saves {
    pub fn find(code: &Code) -> Self {
        let function = &*code.function;
        let has_fixed_depth =
            function.stack_objects().any(|(_, object)| object.fixed && object.kind != StackKind::Spill);
        let mut saves =
            Self { saved: Places::NONE, used: Places::NONE, fixed: Places::NONE, has_fixed_depth };
        for item in code.items() {
            let mut touched = item.effects.reads | item.effects.writes;
            if !matches!(item.asm, Asm::Other) {
                saves.used |= touched;
            } else if let Some(saved) = saved_by(code, item) {
                if item.effects.stores {
                    saves.saved |= byte(saved);
                    saves.fixed |= item.live & byte(saved);
                }
            } else {
                if function.has_trait(item.inst, Traits::RETURN) {
                    touched = touched & !code.abi.preserved;
                }
                saves.has_fixed_depth |= function.is_inline_asm(item.inst) || function.is_position(item.inst);
                saves.fixed |= touched;
            }
        }
        saves.used |= saves.fixed;
        saves.saved = saves.saved & code.abi.preserved & !(byte(code.zero) | byte(code.temporary));
        saves
    }

    /// The saves that could go if nothing used their registers.
    pub fn removable(&self) -> Places {
        if self.has_fixed_depth { Places::NONE } else { self.saved & !self.fixed }
    }

    pub fn release_unused(&self, code: &mut Code) {
        let unused = self.removable() & !self.used;
        if unused == Places::NONE {
            return;
        }
        code.for_each(|code, at| {
            if saved_by(code, &code[at]).is_some_and(|saved| unused.intersects(byte(saved))) {
                code.note(at, "pushes and pops removed");
                code.remove(at);
            }
        });
    }

    /// If Y is idle, it takes the place of the saved pair that is most often copied to a pointer.
    pub fn claim_y(&self, code: &mut Code, depths: &[u8]) {
        let is_renamable = |low: &Byte| self.saved & !self.fixed & pair(*low) == pair(*low);
        if (self.used | self.saved).intersects(pair(Y)) {
            return;
        }
        let mut scores = [0u64; 32];
        for (run, &depth) in code.blocks.iter().zip(depths) {
            let weight = if code.goal == Goal::Speed { 1 << (2 * depth.min(8)) } else { 1 };
            for item in &run.items {
                if let Asm::Movw(X | Z, low) | Asm::Movw(low, X | Z) = item.asm {
                    scores[usize::from(low)] += weight;
                }
            }
        }
        let mut renamable = (2..18).step_by(2).filter(is_renamable);
        let best = renamable.clone().max_by_key(|&low| scores[usize::from(low)]);
        let (Some(best), Some(lowest)) = (best, renamable.next()) else { return };
        // The saved registers stay a run that ends at the top, which a shared prologue needs.
        let rename = |own: Byte| match own & !1 {
            low if low == best => Y + own % 2,
            low if low == lowest => best + own % 2,
            _ => own,
        };
        code.context.count("pairs moved to Y");
        code.forget_locations(pair(best) | pair(lowest));
        code.for_each(|code, at| rename_at(code, at, rename));
    }
}

fn rename_at(code: &mut Code, at: At, rename: impl Fn(Byte) -> Byte) {
    if let Some(saved) = saved_by(code, &code[at]) {
        code.function.set_reg(code[at].inst, 0, register(rename(saved)));
        return code.reread(at);
    }
    let mut asm = code[at].asm;
    asm.operands().into_iter().flatten().for_each(|(own, _)| *own = rename(*own));
    code.replace(at, asm);
}
