//! An interrupt handler saves r0, r1 and SREG only as far as its code needs them.
//!
//! ```text
//! push r0; in r0, SREG; push r0; push r1; clr r1; ...; pop r1; pop r0; out SREG, r0; pop r0; reti
//! ```

use super::prologue::Prologue;
use crate::body::{At, Body, Editor, Item, Whereabouts};
use crate::device::port;
use crate::isa::Asm::{self, *};
use crate::isa::{Constant, Regs, byte};

const SREG: u8 = port::SREG as u8;

/// The code that saves and restores, from the outside in.
#[derive(Default)]
struct Layers {
    /// r0 goes to the stack and back.
    temporary: Vec<At>,
    /// SREG goes to r0 and back.
    flags: Vec<At>,
    /// That copy goes to the stack and back.
    copy: Vec<At>,
    /// r1 goes to the stack and back.
    zero: Vec<At>,
}

impl Layers {
    fn find(body: &Body) -> Option<Self> {
        let (temporary, zero, mut layers) = (body.abi.temporary, body.abi.zero, Self::default());
        let entry = body.items_from((0, 0)).skip_while(|(_, item)| matches!(item.asm, Bset(_)));
        let saves_zero =
            layers.take(entry, [Push(temporary), In(temporary, SREG), Push(temporary), Push(zero)])?;
        for (at, exit) in body.items().filter(|(_, item)| item.asm.is_exit()) {
            let restore = [Pop(temporary), Out(SREG, temporary), Pop(temporary), Pop(zero)];
            if exit.asm != Reti || layers.take(body.items_before(at), restore)? != saves_zero {
                return None;
            }
        }
        body.blocks[0].predecessors.is_empty().then_some(layers)
    }

    /// Adds the first of `items`, which must be `code`, and tells whether they include its last.
    fn take<'a>(&mut self, items: impl Iterator<Item = (At, &'a Item)>, code: [Asm; 4]) -> Option<bool> {
        let found: Vec<At> =
            items.zip(code).map_while(|((at, item), asm)| (item.asm == asm).then_some(at)).collect();
        let layers = [&mut self.temporary, &mut self.flags, &mut self.copy, &mut self.zero];
        for (layer, &at) in layers.into_iter().zip(&found) {
            layer.push(at);
        }
        (found.len() >= 3).then_some(found.len() == 4)
    }

    /// The other items, without returns.
    fn rest<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = &'a Item> + Clone {
        let layers = [&self.temporary, &self.flags, &self.copy, &self.zero];
        let is_layer = move |at: &At| layers.iter().any(|layer| layer.contains(at));
        body.items().filter(move |(at, item)| item.asm != Reti && !is_layer(at)).map(|(_, item)| item)
    }
}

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
