//! Moving a pointer less often, by changing the displacements of its accesses.

use crate::body::{At, Body, Editor};
use crate::isa::Asm::{self, *};
use crate::isa::Constant::Number;
use crate::isa::Location::Displaced;
use crate::isa::{Byte, Regs, X, Y, Z, byte, pair};
use crate::rewrite::Changes;

/// The pointer that `asm` may start a step of.
fn stepped(asm: Asm) -> Regs {
    if let Adiw(low @ (X | Y | Z), _) | Subi(low @ (X | Y | Z), _) = asm { byte(low) } else { Regs::NONE }
}

/// `adiw Y, 3; ldd; sbiw Y, 3; adiw Y, 9; ldd; sbiw Y, 9` => `adiw Y, 9; ldd; ldd; sbiw Y, 9`
pub fn fold(editor: &mut Editor) {
    for block in editor.walk() {
        for pointer in
            editor.blocks[block].items.iter().map(|item| stepped(item.asm)).collect::<Regs>().bytes()
        {
            let mut index = 0;
            while index < editor.blocks[block].items.len() {
                let stretches = scan(editor, (block, index), pointer);
                index = stretches.last().map_or(index + 1, |last| last.end);
                if let Some(changes) = rebase(editor, pointer, &stretches) {
                    editor.rewrite("pointer steps shortened or removed", &changes);
                }
            }
        }
    }
}

/// An addition of a constant to a pointer, whose flags nothing reads.
#[derive(Clone, Copy)]
pub struct PointerMove {
    pub amount: i32,
    start: At,
    /// The number of its instructions, which are adjacent.
    length: usize,
}

impl PointerMove {
    pub fn at(body: &Body, start: At, pointer: Byte) -> Option<Self> {
        let items = &body.blocks[start.0].items[start.1..];
        let (amount, length) = match items.first()?.asm {
            Adiw(stepped, amount) if stepped == pointer => (amount.into(), 1),
            Subi(stepped, Number(low)) if stepped == pointer => match items.get(1)?.asm {
                Sbci(stepped, Number(high)) if stepped == pointer + 1 => {
                    (-i32::from(i16::from_le_bytes([low, high])), 2)
                }
                _ => return None,
            },
            _ => return None,
        };
        // The step that makes a new stack pointer stays where frame lowering put it.
        let mut next = items[length..].iter().take(3);
        let moves_stack =
            next.any(|item| item.effects.writes.intersects(Regs::STACK_POINTER) && !item.effects.transfers);
        let is_free = !items[0].is_fixed && items[length - 1].live_flags().is_empty() && !moves_stack;
        is_free.then_some(Self { amount, start, length })
    }

    pub fn positions(self) -> impl Iterator<Item = At> {
        (0..self.length).map(move |count| (self.start.0, self.start.1 + count))
    }
}

/// The lowest and the highest offset.
type Span = (i32, i32);

const ANYWHERE: Span = (i32::MIN, i32::MAX);

fn intersect(a: Span, b: Span) -> Span {
    (a.0.max(b.0), a.1.min(b.1))
}

/// The code from one step up to the next. Offsets count from the pointer's value before all steps.
struct Stretch {
    step: PointerMove,
    /// The index after its last item.
    end: usize,
    /// Where the pointer is.
    offset: i32,
    /// Where it could be instead.
    span: Span,
}

/// The stretches from the step at `at`, if there is one, until the pointer dies or is overwritten.
fn scan(body: &Body, (block, mut index): At, pointer: Byte) -> Vec<Stretch> {
    let (items, mut stretches, mut offset) = (&body.blocks[block].items, Vec::new(), 0);
    while let Some(item) = items.get(index) {
        let step = PointerMove::at(body, (block, index), pointer);
        if let Some(step) = step.filter(|step| (offset + step.amount).abs() < 0x4000 || stretches.is_empty())
        {
            (offset, index) = (offset + step.amount, index + step.length);
            stretches.push(Stretch { step, end: index, offset, span: ANYWHERE });
            continue;
        }
        let Some(stretch) = stretches.last_mut() else { break };
        index += 1;
        stretch.end = index;
        let is_overwritten = item.effects.writes.intersects(pair(pointer));
        let survives = (item.live - item.effects.writes).intersects(pair(pointer));
        let allowed = match item.asm {
            St(_, source) if source & !1 == pointer => (offset, offset),
            // Debuggers find the frame through Y, so it is in its place at every call.
            _ if survives && (is_overwritten || item.effects.transfers) => (offset, offset),
            Ld(_, Displaced(base, displacement)) | St(Displaced(base, displacement), _)
                if base == pointer =>
            {
                let address = offset + i32::from(displacement);
                (address - i32::from(body.device().largest_displacement(pointer)), address)
            }
            _ if item.effects.reads.intersects(pair(pointer)) => (offset, offset),
            _ => ANYWHERE,
        };
        stretch.span = intersect(stretch.span, allowed);
        if is_overwritten || !survives {
            return stretches;
        }
    }
    if let Some(last) = stretches.last_mut() {
        last.span = (offset, offset);
    }
    stretches
}

/// Leaves the pointer in one place for as many stretches as possible, if that takes fewer instructions.
fn rebase(body: &Body, pointer: Byte, stretches: &[Stretch]) -> Option<Changes> {
    let length = |amount: i32| match amount.abs() {
        0 => 0,
        1..64 if body.device().has_word_immediates() => 1,
        _ => 2,
    };
    let (mut changes, mut place, mut is_shorter) = (Changes::new(), 0, false);
    for (index, &Stretch { step, end, offset, span }) in stretches.iter().enumerate() {
        let from = place;
        if !(span.0..=span.1).contains(&place) {
            let shared = stretches[index..].iter().scan(span, |shared, next| {
                *shared = intersect(*shared, next.span);
                (shared.0 <= shared.1).then_some(*shared)
            });
            let (lowest, highest) = shared.last()?;
            let nearest = place.clamp(lowest, highest);
            // A step must fit the place of the old one.
            place = if length(nearest - place) <= step.length { nearest } else { offset };
        }
        let [low, high] = ((from - place) as i16).to_le_bytes().map(Number);
        let new = match length(place - from) {
            length if length > step.length => return None,
            0 => [Removed; 2],
            1 => [Adiw(pointer, (place - from) as i8), Removed],
            _ => [Subi(pointer, low), Sbci(pointer + 1, high)],
        };
        is_shorter |= length(place - from) < step.length;
        changes.extend(step.positions().zip(new));
        for (at, item) in body.items_from(step.start).take_while(|&(at, _)| at.1 < end && place != offset) {
            if let Some(Displaced(base, displacement)) = item.asm.location()
                && base == pointer
            {
                changes.push((
                    at,
                    item.asm.at(Displaced(pointer, (i32::from(displacement) + offset - place) as u8)),
                ));
            }
        }
    }
    is_shorter.then_some(changes)
}
