//! What the registers, the flags and a few bytes of memory hold: known bits, and which values are equal.
//!
//! One sweep in reverse postorder gives every value a number. Where paths meet, what they agree on stays;
//! at the head of a loop, what the loop does not write. Code is rewritten on the way, and the state follows
//! the rewritten code. So a rewrite may write no register that the old instruction left alone.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use hashbrown::HashMap;
use mi_core::ir::{Address, Function, Operand};
use mi_core::semantics::Bits;

use super::asm::{Asm, Byte, Constant, Location, byte, number, register};
use super::code::{At, Code, Item, Run};
use super::cycles::Cycles;
use crate::op::*;
use crate::semantics::{KnownBits, Places, flag};

/// The number of a byte's value. The constants are their own numbers.
pub type Id = u32;

const CONSTANTS: Id = 256;
const REMEMBERED_BYTES: usize = 8;

/// A word, as the sum of two bytes' worth of base and a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word {
    base: [Id; 2],
    offset: u16,
}

impl Word {
    pub fn plus(self, amount: i16) -> Self {
        Self { offset: self.offset.wrapping_add_signed(amount), ..self }
    }

    /// `self - other`, if that is known.
    pub fn minus(self, other: Self) -> Option<i16> {
        (self.base == other.base).then(|| self.offset.wrapping_sub(other.offset) as i16)
    }
}

/// What the flags say about values.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Tested {
    /// Z is set exactly if both are zero.
    pub zero: Option<[Id; 2]>,
    /// N is its sign, and S is N xor V.
    pub sign: Option<Id>,
    /// Z and C are not both set, as after a subtraction.
    pub is_difference: bool,
    /// C is the borrow of `subi`: its input, its constant and its result.
    borrow: Option<(Id, u8, Id)>,
}

/// What holds at one point.
#[derive(Clone)]
pub struct State {
    pub bits: KnownBits,
    pub ids: [Id; 32],
    pub tested: Tested,
    /// When each register got its value.
    pub since: [u32; 32],
    /// Whether the zero register was cleared, as opposed to holding a product that happens to be zero.
    pub has_zero: bool,
    /// The latest accesses, newest first.
    memory: [Option<(Word, Id)>; REMEMBERED_BYTES],
}

pub struct Values {
    pub state: State,
    /// By the id of a low byte: its high byte, and the sum that the two are.
    sums: Vec<Option<(Id, Word)>>,
    symbols: HashMap<Address, Id>,
    clock: u32,
    zero: Byte,
}

/// Calls `visit` with the values in front of each item. It may rewrite that item and those behind it.
///
/// It may also hand over the known bits behind the item, to save working them out again.
pub fn sweep(code: &mut Code, mut visit: impl FnMut(&mut Code, &mut Values, At) -> Option<KnownBits>) {
    let zero = code.zero;
    let cycles = Cycles::new(&code.blocks, |run| lasting_writes(run, zero));
    let mut values = Values::on_entry(code);
    let mut exits: Vec<State> = Vec::with_capacity(code.blocks.len());
    for block in 0..code.blocks.len() {
        let mut earlier = code.blocks[block].predecessors.iter().filter_map(|&from| exits.get(from));
        if let Some(first) = earlier.next() {
            values.state.clone_from(first);
            earlier.for_each(|other| values.merge(other));
        }
        if let Some(rewritten) = cycles.rewritten[block] {
            let unless_zero = if values.state.has_zero { Places::NONE } else { byte(zero) };
            values.forget(rewritten | unless_zero | Places::FLAGS);
            values.state.memory.fill(None);
        }
        for index in 0..code.blocks[block].items.len() {
            let bits = visit(code, &mut values, (block, index));
            values.step(code.function, &code[(block, index)], bits);
        }
        exits.push(values.state.clone());
    }
}

/// What a block writes, less the zero register if it ends up cleared.
fn lasting_writes(run: &Run, zero: Byte) -> Places {
    run.items.iter().fold(Places::NONE, |writes, item| match item.asm {
        Asm::Clr(cleared) if cleared == zero => writes & !byte(zero),
        _ => writes | item.effects.writes,
    })
}

impl Values {
    fn on_entry(code: &Code) -> Self {
        let state = State {
            bits: KnownBits::default(),
            ids: std::array::from_fn(|byte| CONSTANTS + byte as Id),
            tested: Tested::default(),
            since: [0; 32],
            has_zero: !code.abi.is_handler,
            memory: [None; REMEMBERED_BYTES],
        };
        let sums = vec![None; CONSTANTS as usize + 32];
        let mut values = Self { state, sums, symbols: HashMap::new(), clock: 0, zero: code.zero };
        if values.state.has_zero {
            values.state.bits.set(code.abi.zero, Bits::new(8, 0));
            values.state.ids[usize::from(code.zero)] = 0;
        }
        values
    }

    pub fn id(&self, byte: Byte) -> Id {
        self.state.ids[usize::from(byte)]
    }

    pub fn constant(&self, byte: Byte) -> Option<u8> {
        u8::try_from(self.id(byte)).ok()
    }

    pub fn bits(&self, byte: Byte) -> Bits {
        self.state.bits.get(register(byte))
    }

    pub fn flag(&self, flag: u32) -> Option<bool> {
        self.state.bits.flag(flag).value().map(|value| value != 0)
    }

    pub fn word(&self, low: Byte) -> Word {
        match (self.id(low), self.id(low + 1)) {
            (low @ ..CONSTANTS, high @ ..CONSTANTS) => {
                Word { base: [0, 0], offset: (high << 8 | low) as u16 }
            }
            (low, high) => match self.sums[low as usize] {
                Some((own, sum)) if own == high => sum,
                _ => Word { base: [low, high], offset: 0 },
            },
        }
    }

    /// The register from `lowest` up that has held `id` longest. For zero, that is the zero register.
    pub fn holder(&self, id: Id, lowest: Byte) -> Option<Byte> {
        if id == 0 && self.state.has_zero && self.zero >= lowest {
            return Some(self.zero);
        }
        let mut holders = (0..32).fold(0, |set, byte| set | u32::from(self.state.ids[byte] == id) << byte);
        holders &= u32::MAX << lowest;
        if id < CONSTANTS {
            // A product that is known need not be computed.
            holders &= !0b11;
        }
        Places(holders.into()).registers().map(number).min_by_key(|&byte| self.state.since[usize::from(byte)])
    }

    /// When a pair got its value.
    pub fn pair_since(&self, low: Byte) -> u32 {
        self.state.since[usize::from(low)].max(self.state.since[usize::from(low) + 1])
    }

    /// The pair that has held these two bytes longest.
    pub fn pair_holder(&self, ids: [Id; 2]) -> Option<Byte> {
        let holders = (0..32).step_by(2).filter(|&low| self.id(low) == ids[0] && self.id(low + 1) == ids[1]);
        holders.filter(|&low| low != 0 || ids[1] >= CONSTANTS).min_by_key(|&low| self.pair_since(low))
    }

    pub fn id_of(&mut self, constant: Constant) -> Id {
        match constant {
            Constant::Number(value) => value.into(),
            Constant::Symbol(address) => *self.symbols.entry(address).or_insert_with(|| {
                self.sums.push(None);
                self.sums.len() as Id - 1
            }),
        }
    }

    pub fn address(&mut self, location: Location) -> Option<Word> {
        match location {
            Location::Displaced(pointer, offset) => Some(self.word(pointer).plus(offset.into())),
            Location::PostIncrement(pointer) => Some(self.word(pointer)),
            Location::PreDecrement(pointer) => Some(self.word(pointer).plus(-1)),
            Location::Direct(Operand::Address(address)) => {
                let symbol = self.id_of(Constant::Symbol(address.plus(address.offset.wrapping_neg())));
                Some(Word { base: [symbol, Id::MAX], offset: address.offset as u16 })
            }
            Location::Direct(_) | Location::Port(_) => None,
        }
    }

    /// What memory holds at `location`.
    pub fn stored(&mut self, location: Location) -> Option<Id> {
        let address = self.address(location)?;
        self.state.memory.iter().flatten().find(|&&(own, _)| own == address).map(|&(_, id)| id)
    }

    /// The value that `item` gives its first operand, if that value has a number already.
    pub fn copied(&mut self, item: &Item) -> Option<Id> {
        let has_no_carry = |values: &Self| values.flag(flag::C) == Some(false);
        let (opcode, left, (right, right_bits)) = match item.asm {
            Asm::Mov(_, source) => return Some(self.id(source)),
            Asm::Ldi(_, constant) => return Some(self.id_of(constant)),
            Asm::Load(_, location) if !item.effects.is_barrier => return self.stored(location),
            Asm::Binary(opcode, left, right) => (opcode, left, (self.id(right), self.bits(right))),
            Asm::Immediate(opcode, left, Constant::Number(k)) => {
                (opcode, left, (k.into(), Bits::new(8, k.into())))
            }
            _ => return None,
        };
        let (left, left_bits) = (self.id(left), self.bits(left));
        let is_within = |inner: Bits, outer: Bits| inner.zeros() | outer.ones() == 0xff;
        match opcode {
            ANDRdRr | ORRdRr if left == right => Some(left),
            ANDRdRr | ANDIRdK if is_within(left_bits, right_bits) => Some(left),
            ANDRdRr if is_within(right_bits, left_bits) => Some(right),
            ORRdRr | ORIRdK if is_within(right_bits, left_bits) => Some(left),
            ORRdRr if is_within(left_bits, right_bits) => Some(right),
            ADDRdRr | EORRdRr | SUBRdRr | SUBIRdK if right == 0 => Some(left),
            ADDRdRr | EORRdRr if left == 0 => Some(right),
            ADCRdRr | SBCRdRr | SBCIRdK if right == 0 && has_no_carry(self) => Some(left),
            _ => None,
        }
    }

    /// The known bits behind `item`.
    pub fn bits_after(&self, function: &Function, item: &Item) -> KnownBits {
        let mut bits = self.state.bits;
        bits.step(function, item.inst);
        bits
    }

    fn fresh(&mut self) -> Id {
        self.sums.push(None);
        self.sums.len() as Id - 1
    }

    fn forget(&mut self, places: Places) {
        self.state.bits.forget(places);
        for reg in places.registers() {
            let id = self.fresh();
            self.assign(number(reg), id);
        }
        if places.intersects(Places::FLAGS) {
            self.state.tested = Tested::default();
        }
    }

    fn assign(&mut self, byte: Byte, id: Id) {
        self.state.ids[usize::from(byte)] = id;
        self.state.since[usize::from(byte)] = self.clock;
        self.state.has_zero &= byte != self.zero;
    }

    /// Gives `byte` the number of its known bits, or else `id`, or else a new one.
    fn define(&mut self, byte: Byte, id: Option<Id>) {
        let id = self.bits(byte).value().map(|value| value as Id).or(id).unwrap_or_else(|| self.fresh());
        if id < CONSTANTS {
            self.state.bits.set(register(byte), Bits::new(8, id.into()));
        }
        self.assign(byte, id);
    }

    fn define_sum(&mut self, low: Byte, sum: Word) {
        let is_base = sum.offset == 0;
        self.define(low, is_base.then_some(sum.base[0]));
        self.define(low + 1, is_base.then_some(sum.base[1]));
        if !is_base {
            self.record_sum([self.id(low), self.id(low + 1)], sum);
        }
    }

    fn record_sum(&mut self, [low, high]: [Id; 2], sum: Word) {
        if low >= CONSTANTS && high >= CONSTANTS {
            self.sums[low as usize] = Some((high, sum));
        }
    }

    fn step(&mut self, function: &Function, item: &Item, bits: Option<KnownBits>) {
        self.clock += 1;
        match item.asm {
            Asm::Removed => return,
            Asm::Other => {
                if item.effects.stores || item.effects.is_barrier {
                    self.state.memory.fill(None);
                }
                return self.forget(item.effects.writes);
            }
            _ => {}
        }
        let (copied, had_no_carry) = (self.copied(item), self.flag(flag::C) == Some(false));
        let address = item.asm.location().and_then(|location| self.address(location));
        let stored = if let Asm::Store(_, source) = item.asm { Some(self.id(source)) } else { None };
        let mut borrow = None;
        if item.effects.writes != Places::NONE {
            self.state.bits = bits.unwrap_or_else(|| self.bits_after(function, item));
        }
        match item.asm.location() {
            Some(Location::PostIncrement(pointer)) => self.define_sum(pointer, self.word(pointer).plus(1)),
            Some(Location::PreDecrement(pointer)) => self.define_sum(pointer, self.word(pointer).plus(-1)),
            _ => {}
        }
        match item.asm {
            Asm::Movw(low, source) => {
                (0..2).for_each(|half| self.define(low + half, Some(self.id(source + half))))
            }
            Asm::AddWord(low, amount) => self.define_sum(low, self.word(low).plus(amount.into())),
            Asm::Multiply(..) => (0..2).for_each(|half| self.define(half, None)),
            Asm::Clr(cleared) => {
                self.define(cleared, Some(0));
                self.state.has_zero |= cleared == self.zero;
            }
            Asm::Immediate(opcode @ (SUBIRdK | SBCIRdK), result, Constant::Number(k)) => {
                let input = self.id(result);
                self.define(result, copied);
                if opcode == SUBIRdK {
                    borrow = copied.is_none().then_some((input, k, self.id(result)));
                } else if let Some(first) = self.state.tested.borrow.filter(|_| copied.is_none()) {
                    self.record_difference(first, (input, k, self.id(result)));
                }
            }
            Asm::Mov(result, _)
            | Asm::Ldi(result, _)
            | Asm::Binary(_, result, _)
            | Asm::Immediate(_, result, _)
            | Asm::Unary(_, result)
            | Asm::Load(result, _) => self.define(result, copied),
            _ => {}
        }
        if item.effects.writes.intersects(Places::FLAGS) {
            self.state.tested = Tested { borrow, ..self.tested_by(item.asm, had_no_carry) };
        }
        match (item.asm, address.filter(|_| !item.effects.is_barrier), stored) {
            (Asm::Load(result, _), Some(address), _) => self.remember(address, self.id(result), false),
            (_, Some(address), Some(stored)) => self.remember(address, stored, true),
            (Asm::Load(..) | Asm::Store(..), ..) => self.state.memory.fill(None),
            _ => {}
        }
    }

    /// Notes that `subi` and `sbci`, each given as input, constant and result, subtracted from a word.
    fn record_difference(&mut self, low: (Id, u8, Id), high: (Id, u8, Id)) {
        let input = match self.sums[low.0 as usize] {
            Some((own, sum)) if own == high.0 => sum,
            _ => Word { base: [low.0, high.0], offset: 0 },
        };
        self.record_sum([low.2, high.2], input.plus(i16::from_le_bytes([low.1, high.1]).wrapping_neg()));
    }

    /// What the flags say once `asm` has run.
    fn tested_by(&self, asm: Asm, had_no_carry: bool) -> Tested {
        let before = self.state.tested;
        let alone = |byte: Byte| (Some([self.id(byte), 0]), Some(self.id(byte)));
        let chained = |byte: Byte| {
            (
                before.zero.filter(|&[_, high]| high == 0).map(|[low, _]| [low, self.id(byte)]),
                Some(self.id(byte)),
            )
        };
        let (zero, sign) = match asm {
            Asm::Binary(SBCRdRr, result, _) | Asm::Immediate(SBCIRdK, result, _) => chained(result),
            Asm::Binary(_, result, _) | Asm::Immediate(_, result, _) | Asm::Unary(_, result) => alone(result),
            Asm::Tst(tested) | Asm::Cpi(tested, Constant::Number(0)) => alone(tested),
            Asm::Compare(CPRdRr, left, right) if self.id(right) == 0 => alone(left),
            Asm::Compare(CPCRdRr, left, right) if self.id(right) == 0 && had_no_carry => chained(left),
            Asm::AddWord(low, _) => (Some([self.id(low), self.id(low + 1)]), Some(self.id(low + 1))),
            _ => (None, None),
        };
        let is_difference = match asm {
            Asm::Compare(CPRdRr, ..)
            | Asm::Cpi(..)
            | Asm::Binary(SUBRdRr, ..)
            | Asm::Immediate(SUBIRdK, ..) => true,
            Asm::Compare(..) | Asm::Binary(SBCRdRr, ..) | Asm::Immediate(SBCIRdK, ..) => before.is_difference,
            _ => false,
        };
        Tested { zero, sign, is_difference, borrow: None }
    }

    fn remember(&mut self, address: Word, id: Id, is_store: bool) {
        let survives = |&(own, _): &(Word, Id)| own != address && (!is_store || own.base == address.base);
        let old = self.state.memory;
        let mut kept = std::iter::once((address, id)).chain(old.into_iter().flatten().filter(survives));
        self.state.memory.fill_with(|| kept.next());
    }

    /// Keeps what holds on the path of `other` too.
    fn merge(&mut self, other: &State) {
        let own = self.state.ids;
        self.state.bits.merge(&other.bits);
        let mut differing = 0;
        for index in (0..32).filter(|&index| own[index] != other.ids[index]) {
            let is_alike =
                |&earlier: &usize| own[earlier] == own[index] && other.ids[earlier] == other.ids[index];
            let mut earlier = Places(differing).registers().map(|reg| usize::from(number(reg)));
            self.state.ids[index] = match earlier.find(is_alike) {
                Some(earlier) => self.state.ids[earlier],
                None => self.fresh(),
            };
            self.state.since[index] = self.state.since[index].max(other.since[index]);
            differing |= 1 << index;
        }
        self.state.has_zero &= other.has_zero;
        if self.state.tested != other.tested {
            self.state.tested = Tested::default();
        }
        self.state.memory.iter_mut().for_each(|fact| *fact = fact.filter(|_| other.memory.contains(fact)));
    }
}
