//! The inputs of one run: registers, addresses, memory and the answers to events, all drawn from a seed.

use cranelift_entity::EntityRef;
use mi_core::semantics::{Bits, mask};

use crate::names::Symbol;
use crate::program::{Pair, Space};
use crate::random::{edge, mix, mix_wide, uniform};
use crate::slots::Slot;

/// How far below the first stack pointer the frame may reach, and how far above it the arguments.
const FRAME: u128 = 0x1000;
const ARGUMENTS: u128 = 0x100;

pub struct World<'a> {
    seed: u64,
    constants: &'a [u128],
    /// Slots that start with given values.
    pub given: Vec<(Slot, u128)>,
    symbols: u128,
    /// The stack pointer on entry, on a target that names one.
    stack_top: Option<u128>,
}

impl<'a> World<'a> {
    pub fn new(pair: &Pair<'_>, seed: u64, constants: &'a [u128]) -> Self {
        let slots = &pair.shared.slots;
        let pointer = slots.of(pair.shared.convention.stack_pointer);
        // Symbols lie in the lower half of memory, and the stack well above them.
        let top = slots
            .total(pointer)
            .checked_sub(2)
            .map(|bits| (3u128.unbounded_shl(bits)) + uniform(seed, 8) * 8);
        let mut world = Self {
            seed,
            constants,
            given: Vec::new(),
            symbols: pair.shared.symbols.len() as u128,
            stack_top: top,
        };
        world.give(pair, pointer, top.unwrap_or(0));
        world
    }

    /// Makes the register that has `slots` start with `value`.
    pub fn give(&mut self, pair: &Pair<'_>, slots: &[Slot], mut value: u128) {
        for &slot in slots {
            self.given.push((slot, value));
            value = value.unbounded_shr(pair.shared.slots[slot].width);
        }
    }

    /// Some value. Seeds differ in how much they favour zero, edge values, or one value everywhere.
    pub fn value(&self, key: u64, width: u32) -> Bits {
        let key = mix(self.seed, key);
        let (zeros, edges, repeats) =
            [(0, 0, 0), (2, 12, 0), (8, 6, 0), (1, 5, 0), (3, 4, 8), (13, 3, 0), (0, 8, 7)]
                [self.seed as usize % 7];
        let value = match key % 16 {
            roll if roll < zeros => 0,
            roll if roll < zeros + edges => edge(key, width, self.constants),
            roll if roll < zeros + edges + repeats => edge(self.seed, width, self.constants),
            _ => uniform(key, width),
        };
        Bits::new(width, value)
    }

    pub fn slot(&self, slot: Slot, width: u32) -> Bits {
        let given = self.given.iter().rfind(|&&(other, _)| other == slot);
        given.map_or_else(
            || self.value(mix(1, slot.index() as u64), width),
            |&(_, value)| Bits::new(width, value),
        )
    }

    /// Symbols are spread out, so that no two objects overlap unless they are large.
    pub fn symbol(&self, symbol: Symbol, width: u32) -> Bits {
        let room = (mask(width.min(32)) / 2 / (self.symbols + 1)).max(1);
        let jitter = uniform(mix(self.seed, symbol.index() as u64), 32) % (room / 4 + 1);
        Bits::new(width, room * (symbol.index() as u128 + 1) + jitter)
    }

    /// A byte that the function has not written since the event `epoch` changed memory.
    pub fn byte(&self, space: Space, epoch: u64, address: u128, address_width: u32) -> Bits {
        // Wider machines get edge values that fill a whole word.
        let size = if address_width < 32 { 1 } else { 4 };
        let word = self.value(mix_wide(mix(epoch, space as u64), address / size), 8 * size as u32);
        Bits::new(8, word.ones() >> (8 * (address % size)))
    }

    /// Whether `address` belongs to the function's own frame, which is gone once it returns.
    pub fn is_in_frame(&self, address: u128) -> bool {
        self.stack_top.is_some_and(|top| top.wrapping_sub(address) < FRAME)
    }

    /// Whether `address` is in the frame or among the arguments, which callees are taken to leave alone.
    pub fn is_on_stack(&self, address: u128) -> bool {
        self.stack_top
            .is_some_and(|top| top.wrapping_add(ARGUMENTS).wrapping_sub(address) < FRAME + ARGUMENTS)
    }
}
