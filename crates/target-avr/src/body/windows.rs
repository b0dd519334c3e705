//! Timed windows: a write to a device, and each access that follows within four instructions.
//!
//! The watchdog, the EEPROM and the clock prescaler allow four cycles between two writes, and the protected
//! registers of newer cores allow four instructions. `sei` before `sleep`, `lpm` after a write of SPMCSR, and
//! the halves of the stack pointer have the same shape. Nothing tells a device from other volatile memory,
//! since the linker may place a symbol anywhere, so every volatile store opens a window.

use super::{At, Block, Item};
use crate::isa::device::port;
use crate::isa::{Asm, flag};

/// The most instructions that a window holds, the access that closes it included.
const WIDTH: u32 = 4;

/// Marks the items that lie in a window, and those that one goes on after.
pub fn mark_windows(blocks: &mut [Block]) {
    let mut openers: Vec<(At, Item)> = Vec::new();
    for (block, current) in blocks.iter_mut().enumerate() {
        for (index, item) in current.items.iter_mut().enumerate() {
            (item.window, item.leads_into_window) = (0, false);
            if item.effects.is_barrier && opens(item) {
                openers.push(((block, index + 1), *item));
            }
        }
    }
    let found = openers.iter().filter(|(start, opener)| follow(blocks, opener, *start, WIDTH, WIDTH)).count();
    for current in blocks.iter_mut().filter(|_| found > 0) {
        let mut number = 1;
        for item in &mut current.items {
            item.window *= number;
            number += u32::from(item.effects.is_barrier);
        }
    }
}

fn opens(barrier: &Item) -> bool {
    match barrier.asm {
        Asm::St(..) | Asm::Out(..) | Asm::Sbi(..) | Asm::Cbi(..) | Asm::Wdr => true,
        Asm::Bset(flag) => u32::from(flag) == flag::I,
        Asm::Assembly | Asm::Other => barrier.bytes > 0,
        _ => false,
    }
}

/// The port of `item`, if it accesses the stack pointer or SREG.
fn core_port(item: &Item) -> Option<i64> {
    let (Asm::In(_, port) | Asm::Out(port, _)) = item.asm else { return None };
    Some(port.into()).filter(|&port| port >= port::SPL)
}

/// A write of the stack pointer is a sequence of its own, and no part of any other.
fn closes(opener: &Item, item: &Item) -> bool {
    let is_flash = matches!(item.asm, Asm::Lpm(..) | Asm::LpmIncrement(..) | Asm::LpmR0);
    match (core_port(opener), core_port(item)) {
        (opened, Some(port)) => opened.is_some() && port != port::SREG && matches!(item.asm, Asm::Out(..)),
        (Some(port), None) if port != port::SREG || !opener.flags.is_empty() => false,
        _ => is_flash || item.effects.is_barrier && item.bytes > 0 && !matches!(item.asm, Asm::Bclr(_)),
    }
}

/// Marks each way from `start` to an access within `room` instructions, and tells whether there is one.
fn follow(blocks: &mut [Block], opener: &Item, (block, start): At, mut room: u32, hops: u32) -> bool {
    let mut end = None;
    for (index, item) in blocks[block].items.iter().enumerate().skip(start) {
        // Nothing comes between the halves of the stack pointer but a write of SREG.
        let is_over =
            core_port(opener).is_some_and(|port| port != port::SREG) && !matches!(item.asm, Asm::Out(..));
        if room == 0 || is_over || item.asm.is_exit() || matches!(item.asm, Asm::Call(_)) {
            room = 0;
            break;
        }
        end = closes(opener, item).then_some(index + 1).or(end);
        room -= u32::from(item.bytes > 0);
    }
    let onward = blocks[block].exit.targets().into_iter().filter(|_| room > 0 && hops > 0);
    let goes_on = onward.filter(|&next| follow(blocks, opener, (next, 0), room, hops - 1)).count() > 0;
    let items = &mut blocks[block].items;
    let Some(end) = goes_on.then_some(items.len()).or(end) else { return false };
    for item in &mut items[start..end] {
        item.window = 1;
    }
    let leading = start.saturating_sub(1)..end - usize::from(!goes_on);
    for item in items[leading].iter_mut() {
        item.leads_into_window = true;
    }
    true
}
