//! The inputs of one run: registers, addresses, memory and the answers to events, all drawn from a seed.

use cranelift_entity::{EntityRef, SecondaryMap};
use mi_core::ir::Inst;
use mi_core::semantics::{Bits, Value, mask};

use crate::frame::Stage;
use crate::names::{Object, Symbol};
use crate::program::{Pair, Space};
use crate::random::{edge, mix, mix_wide, uniform};
use crate::slots::Slot;

/// How far the stack reaches below the objects of the frame, and how far above the first stack pointer.
const MARGIN: u128 = 0x400;
const ARGUMENTS: u128 = 0x100;
/// The objects of an open frame start at multiples of this.
const ALIGNMENT: u128 = 64;

/// Something that a run took from its world.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Slot(Slot),
    Symbol(Symbol),
    Memory(Space, u128),
    /// A part of the answer to the event that this instruction caused.
    Answer(Inst, u32),
}

pub struct World<'a> {
    seed: u64,
    constants: &'a [u128],
    /// Slots that start with given values.
    pub given: Vec<(Slot, u128)>,
    /// An input whose bits are turned over, with a mask of those.
    pub varied: Option<(Input, u128)>,
    map: &'a Map<'a>,
    /// The stack pointer on entry, on a target that names one.
    pub stack_top: Option<u128>,
}

/// Where the symbols lie, which is much the same in all runs.
pub struct Map<'a> {
    pair: &'a Pair<'a>,
    /// How far below the first stack pointer each symbol of the stack lies.
    depths: SecondaryMap<Symbol, Option<u128>>,
    frame: u128,
    /// The distance from one of the other symbols to the next. They lie in the lower half of memory.
    room: u128,
}

impl<'a> Map<'a> {
    pub fn new(pair: &'a Pair<'a>) -> Self {
        let (symbols, slots) = (&pair.shared.atlas.symbols, &pair.shared.slots);
        let (mut depths, mut depth) = (SecondaryMap::new(), u128::from(pair.frame_size));
        for (symbol, place) in symbols.iter() {
            if let Object::Local(size) | Object::Spill(size) = place.object {
                depth = (depth + u128::from(size) + 1).next_multiple_of(ALIGNMENT);
                depths[symbol] = Some(depth);
            }
        }
        for (symbol, place) in symbols.iter() {
            match place.object {
                Object::Top => depths[symbol] = Some(0),
                Object::Bottom => depths[symbol] = Some(depth + MARGIN),
                _ => {}
            }
        }
        let width = slots.pointer_bits().clamp(16, 32);
        let room = mask(width) / 2 / (symbols.iter().count() as u128 + 1);
        Self { pair, depths, frame: depth + 2 * MARGIN, room: room.max(1) }
    }
}

impl<'a> World<'a> {
    pub fn new(map: &'a Map<'a>, seed: u64, constants: &'a [u128]) -> Self {
        let (slots, convention) = (&map.pair.shared.slots, &map.pair.shared.convention);
        let quarter = slots.pointer_bits().checked_sub(2);
        let top =
            quarter.map(|bits| (3 << bits) + uniform(seed, 6) * ALIGNMENT - convention.frame_origin as u128);
        Self { seed, constants, given: Vec::new(), varied: None, map, stack_top: top }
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
        let value = given.map_or_else(
            || self.value(mix(1, slot.index() as u64), width),
            |&(_, value)| Bits::new(width, value),
        );
        self.vary(Input::Slot(slot), value)
    }

    fn vary(&self, input: Input, value: Bits) -> Bits {
        self.varied.filter(|varied| varied.0 == input).map_or(value, |(_, bits)| value ^ value.like(bits))
    }

    /// Symbols are spread out, so that no two objects overlap unless they are large.
    pub fn symbol(&self, symbol: Symbol, width: u32) -> Bits {
        let Map { depths, room, .. } = self.map;
        if let Some((top, depth)) = self.stack_top.zip(depths[symbol]) {
            return Bits::new(width, top.wrapping_sub(depth));
        }
        let jitter = uniform(mix(self.seed, symbol.index() as u64), 32) % (room / 4 + 1);
        let start = room * (symbol.index() as u128 + 1) + jitter;
        Bits::new(width, if width < 32 { start } else { start & !(ALIGNMENT - 1) })
    }

    /// The constant that `address` lies in, and how far into it.
    pub fn constant_at(&self, address: u128, address_width: u32) -> Option<(&'a Object, i64)> {
        let index = usize::try_from(address.checked_add(ALIGNMENT)? / self.map.room).ok()?.checked_sub(1)?;
        let place = self.map.pair.shared.atlas.symbols.get(index)?;
        let offset = address.checked_sub(self.symbol(Symbol::new(index), address_width).ones())?;
        matches!(place.object, Object::Constant(_)).then_some((&place.object, offset as i64))
    }

    /// A byte that the function has not written since the event `epoch` changed memory.
    pub fn byte(&self, space: Space, mut epoch: u64, address: u128, address_width: u32) -> Bits {
        if let Some((constant, offset)) = self.constant_at(address, address_width) {
            if let Some(&[byte]) = constant.read(offset, 1) {
                return byte.map_or(Bits::unknown(8), |byte| Bits::new(8, byte.into()));
            }
            epoch = 0;
        }
        // Wider machines get edge values that fill a whole word.
        let size = if address_width < 32 { 1 } else { 4 };
        let word = self.value(mix_wide(mix(epoch, space as u64), address / size), 8 * size as u32);
        self.vary(Input::Memory(space, address), Bits::new(8, word.ones() >> (8 * (address % size))))
    }

    /// Whether `address` belongs to the function's own frame, which is gone once it returns.
    pub fn is_in_frame(&self, address: u128) -> bool {
        self.stack_top.is_some_and(|top| top.wrapping_sub(address) < self.map.frame && address != top)
    }

    /// Whether `address` lies in a variable that only the second function has.
    pub fn is_in_temporary(&self, address: u128) -> bool {
        let (symbols, width) =
            (&self.map.pair.shared.atlas.symbols, self.map.pair.shared.slots.pointer_bits());
        symbols.iter().any(|(symbol, place)| {
            let offset = || address.wrapping_sub(self.symbol(symbol, width).ones());
            place.temporary_size().is_some_and(|size| offset() < size.into())
        })
    }

    /// Whether `address` lies where a frame that is not laid out puts the arguments of its calls.
    pub fn is_below_open_frame(&self, address: u128) -> bool {
        let depth = self.stack_top.map(|top| top.wrapping_sub(address));
        self.map.pair.stage == Stage::Open
            && depth.is_some_and(|depth| (self.map.frame - MARGIN..self.map.frame).contains(&depth))
    }

    /// Whether `address` is in the frame or among the arguments, which callees are taken to leave alone.
    pub fn is_on_stack(&self, address: u128) -> bool {
        self.stack_top
            .is_some_and(|top| top.wrapping_add(ARGUMENTS).wrapping_sub(address) < self.map.frame + ARGUMENTS)
    }
}
