//! An interrupt handler saves r0, r1 and SREG only as far as its code needs them.
//!
//! ```text
//! push r0; in r0, SREG; push r0; push r1; clr r1; ...; pop r1; pop r0; out SREG, r0; pop r0; reti
//! ```

use super::prologue::{Layers, Prologue};
use crate::body::{At, Editor, Item, Whereabouts};
use crate::isa::Asm::*;
use crate::isa::{Constant, Regs, byte};

pub fn run(editor: &mut Editor) {
    if !editor.abi.is_handler {
        return;
    }
    editor.walk();
    let is_label = |(_, item): (At, &Item)| editor.function.is_position(item.origin);
    let is_free = !Prologue::of(editor, editor.function).has_fixed_depth && !editor.items().any(is_label);
    let Some(layers) = Layers::find(editor).filter(|_| is_free) else { return };
    load_zero(editor, &layers);
    let uses = |places: Regs| layers.rest(editor).any(|item| item.touches(places));
    let (uses_temporary, uses_zero) = (uses(byte(editor.abi.temporary)), uses(byte(editor.abi.zero)));
    let changes_flags = layers.rest(editor).any(|item| item.effects.writes.intersects(Regs::FLAGS));
    let uses_other_zero = layers.zero.first().is_some_and(|&at| editor[at].asm != Push(editor.abi.zero));
    for (layer, is_needed) in [
        (&layers.temporary, uses_temporary || changes_flags),
        (&layers.flags, changes_flags),
        (&layers.copy, uses_temporary && changes_flags),
        (&layers.zero, uses_zero || uses_other_zero),
    ] {
        if let Some(&first) = layer.first().filter(|_| !is_needed) {
            editor.grow_frame(-i64::from(matches!(editor[first].asm, Push(_))));
            let is_removed = layer.iter().all(|&at| editor.remove_all("saves and restores removed", [at]));
            assert!(is_removed, "what is saved is also restored");
        }
    }
}

/// `push r1; clr r1` => `push r18; ldi r18, 0`, where nothing else changes a flag
fn load_zero(editor: &mut Editor, layers: &Layers) {
    let (zero, rest) = (editor.abi.zero, layers.rest(editor));
    let is_movable = |item: &Item| {
        !item.effects.writes.intersects(Regs::FLAGS | byte(zero))
            && !item.touches(byte(editor.abi.temporary))
            && (!item.touches(byte(zero)) || item.free_registers().has(zero))
    };
    let touched: Regs = rest.clone().map(|item| item.effects.reads | item.effects.writes).collect();
    if touched.has(zero)
        && !layers.zero.is_empty()
        && rest.clone().all(|item| item.asm == Clr(zero) || is_movable(item))
        && let Some(other) = (Regs::range(18..=31) - touched).bytes().next()
    {
        drop(rest);
        editor.rename(
            |_, asm| match asm {
                Clr(cleared) if cleared == zero => Ldi(other, Constant::Number(0)),
                _ => asm.renamed(|register| if register == zero { other } else { register }),
            },
            |_, _, note| note.relocate(byte(zero), |_| Whereabouts::Register(other)),
        );
    }
}
