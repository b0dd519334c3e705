//! `avr-fold-offsets`: moves a pointer less often, by changing the displacements of its accesses.
//!
//! LLVM reaches a far frame slot by saving SREG, moving Y, accessing, moving Y back and restoring SREG.
//! Here neighbouring accesses share one move, and SREG is only saved where a flag is live.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use super::asm::{Asm, Byte, Constant, Location, X, Y, Z, byte, pair};
use super::code::{At, Code};
use crate::op::*;
use crate::semantics::Places;

pub fn run(code: &mut Code) {
    drop_flag_saves(code);
    code.sweep_dead_code();
    fold(code);
    drop_flag_saves(code);
    code.sweep_dead_code();
}

/// Folds the moves of each pointer in each block. Liveness must be up to date, and is not afterwards.
pub fn fold(code: &mut Code) {
    let mut stretches = Vec::new();
    for block in 0..code.blocks.len() {
        let stepped = code.blocks[block].items.iter().fold(Places::NONE, |stepped, item| match item.asm {
            Asm::AddWord(low, _) | Asm::Immediate(SUBIRdK, low, _) => stepped | byte(low),
            _ => stepped,
        });
        for pointer in [X, Y, Z].into_iter().filter(|&pointer| stepped.intersects(byte(pointer))) {
            let mut index = 0;
            while let Some(first) = (index..code.blocks[block].items.len())
                .find(|&index| Step::at(code, (block, index), pointer).is_some())
            {
                index = scan(code, (block, first), pointer, &mut stretches);
                rebase(code, block, pointer, &stretches);
            }
        }
    }
}

/// An addition of a constant to a pointer, whose flags nothing reads.
#[derive(Clone, Copy)]
pub struct Step {
    pub amount: i32,
    /// The number of its instructions, which are adjacent.
    pub length: usize,
}

impl Step {
    pub fn at(code: &Code, at: At, pointer: Byte) -> Option<Self> {
        let items = &code.blocks[at.0].items[at.1..];
        let step = match (items.first()?.asm, items.get(1).map(|item| item.asm)) {
            (Asm::AddWord(own, amount), _) if own == pointer => Self { amount: amount.into(), length: 1 },
            (
                Asm::Immediate(SUBIRdK, own, Constant::Number(low)),
                Some(Asm::Immediate(SBCIRdK, other, Constant::Number(high))),
            ) if [own, other] == [pointer, pointer + 1] => {
                Self { amount: -i32::from(i16::from_le_bytes([low, high])), length: 2 }
            }
            _ => return None,
        };
        // The step that makes a new stack pointer stays where frame lowering put it.
        let mut next = items[step.length..].iter().take(3);
        let moves_stack =
            next.any(|item| item.effects.writes.intersects(Places::STACK_POINTER) && !item.effects.transfers);
        (items[step.length - 1].live_flags() == Places::NONE && !moves_stack).then_some(step)
    }
}

/// The code from one step up to the next. Offsets count from the pointer's value in front of all steps.
struct Stretch {
    step: Step,
    start: usize,
    end: usize,
    /// Where the pointer is.
    offset: i32,
    /// The lowest and the highest place where it could be instead.
    range: (i32, i32),
}

/// Gathers the stretches from `at` until the pointer dies or is overwritten, and gives the index behind them.
fn scan(code: &Code, (block, mut index): At, pointer: Byte, stretches: &mut Vec<Stretch>) -> usize {
    let (items, reach) =
        (&code.blocks[block].items, if pointer == X || code.device().is_reduced() { 0 } else { 63 });
    stretches.clear();
    let mut offset = 0;
    while let Some(item) = items.get(index) {
        if let Some(step) = Step::at(code, (block, index), pointer)
            .filter(|step| (offset + step.amount).abs() < 0x4000 || stretches.is_empty())
        {
            offset += step.amount;
            stretches.push(Stretch {
                step,
                start: index,
                end: index + step.length,
                offset,
                range: (i32::MIN, i32::MAX),
            });
            index += step.length;
            continue;
        }
        let Some(stretch) = stretches.last_mut() else { break };
        index += 1;
        stretch.end = index;
        let is_overwritten = item.effects.writes.intersects(pair(pointer));
        let survives = (item.live & !item.effects.writes).intersects(pair(pointer));
        let allowed = match item.asm {
            Asm::Store(_, source) if source & !1 == pointer => (offset, offset),
            // Debuggers find the frame through Y, so it is in its place at every call.
            _ if survives && (is_overwritten || item.effects.transfers) => (offset, offset),
            Asm::Load(_, Location::Displaced(own, displacement))
            | Asm::Store(Location::Displaced(own, displacement), _)
                if own == pointer =>
            {
                (offset + i32::from(displacement) - reach, offset + i32::from(displacement))
            }
            _ if item.effects.reads.intersects(pair(pointer)) => (offset, offset),
            _ => (i32::MIN, i32::MAX),
        };
        stretch.range = intersect(stretch.range, allowed);
        if is_overwritten || !survives {
            return index;
        }
    }
    if let Some(last) = stretches.last_mut() {
        last.range = (offset, offset);
    }
    index
}

fn intersect(a: (i32, i32), b: (i32, i32)) -> (i32, i32) {
    (a.0.max(b.0), a.1.min(b.1))
}

/// Leaves the pointer in one place for as many stretches as possible, if that takes fewer instructions.
fn rebase(code: &mut Code, block: usize, pointer: Byte, stretches: &[Stretch]) {
    let has_words = code.device().has_word_immediates();
    let length = |amount: i32| {
        if amount == 0 {
            0
        } else if has_words && amount.abs() < 64 {
            1
        } else {
            2
        }
    };
    let (mut places, mut place) = (Vec::with_capacity(stretches.len()), 0);
    for (index, stretch) in stretches.iter().enumerate() {
        if !(stretch.range.0..=stretch.range.1).contains(&place) {
            let ranges = stretches[index..].iter().scan(stretch.range, |range, next| {
                *range = intersect(*range, next.range);
                (range.0 <= range.1).then_some(*range)
            });
            let Some((lowest, highest)) = ranges.last() else { return };
            let nearest = place.clamp(lowest, highest);
            // A step must fit the place of the old one.
            place = if length(nearest - place) <= stretch.step.length { nearest } else { stretch.offset };
        }
        places.push(place);
    }
    let amounts = || places.iter().scan(0, |from, &to| Some(to - std::mem::replace(from, to))).zip(stretches);
    if amounts().any(|(amount, stretch)| length(amount) > stretch.step.length)
        || amounts().all(|(amount, stretch)| length(amount) == stretch.step.length)
    {
        return;
    }
    for ((amount, stretch), &place) in amounts().zip(&places) {
        let [low, high] = (amount as i16).wrapping_neg().to_le_bytes().map(Constant::Number);
        let step = match length(amount) {
            0 => [Asm::Removed; 2],
            1 => [Asm::AddWord(pointer, amount as i8), Asm::Removed],
            _ => [Asm::Immediate(SUBIRdK, pointer, low), Asm::Immediate(SBCIRdK, pointer + 1, high)],
        };
        if length(amount) < stretch.step.length {
            code.note((block, stretch.start), "pointer steps shortened or removed");
        }
        (stretch.start..)
            .zip(step)
            .take(stretch.step.length)
            .for_each(|(index, asm)| code.replace((block, index), asm));
        for at in (stretch.start + stretch.step.length..stretch.end).map(|index| (block, index)) {
            if let Some(Location::Displaced(own, displacement)) =
                code[at].asm.location().filter(|_| place != stretch.offset)
                && own == pointer
            {
                let displacement = i32::from(displacement) + stretch.offset - place;
                code.replace(at, code[at].asm.at(Location::Displaced(pointer, displacement as u8)));
            }
        }
    }
}

/// Removes each save of SREG around a frame access, unless it protects a live flag.
fn drop_flag_saves(code: &mut Code) {
    let mut saves = Vec::new();
    code.for_each(|code, at| saves.extend(flag_save(code, at).map(|end| (at, end))));
    if saves.is_empty() {
        return;
    }
    // Seen from outside, a save and its restore leave the flags alone, and do not read them.
    for &((block, start), end) in &saves {
        for item in &mut code.blocks[block].items[start..=end] {
            item.hide_flags();
            item.effects.is_barrier = true;
        }
    }
    code.update_liveness();
    for ((block, start), end) in saves {
        for at in (start..=end).map(|index| (block, index)) {
            if code[at].asm != Asm::Removed {
                code.reread(at);
            }
        }
        let items = &code.blocks[block].items;
        let changed = items[start + 1..end].iter().fold(Places::NONE, |all, item| all | item.effects.writes);
        if !items[end].live.intersects(changed & Places::FLAGS | byte(code.temporary)) {
            code.note((block, start), "saves of SREG removed");
            code.remove((block, start));
            code.remove((block, end));
        }
    }
}

/// If `at` saves SREG for no more than steps of Y and accesses through it: the index of the restore.
fn flag_save(code: &Code, at: At) -> Option<usize> {
    let (function, temporary) = (&*code.function, byte(code.temporary));
    let is_status =
        |at: At, opcode| code[at].accesses_status(function, opcode) && code[at].touches(temporary);
    if !is_status(at, INRdA) {
        return None;
    }
    let mut has_borrow = false;
    let (end, _) = code.following(at).find(|(_, item)| {
        let is_part = match item.asm {
            Asm::Immediate(SBCIRdK, own, _) => own == Y + 1 && has_borrow,
            Asm::AddWord(Y, _) | Asm::Immediate(SUBIRdK, Y, _) => true,
            asm => matches!(asm.location(), Some(Location::Displaced(Y, _))),
        };
        has_borrow = matches!(item.asm, Asm::Immediate(SUBIRdK, ..));
        !is_part || item.touches(temporary)
    })?;
    is_status(end, OUTARr).then_some(end.1)
}
