//! Runs one side on concrete values, from event to event. Undefined bits are unknown bits.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashSet;
use mi_core::ir::{Block, Inst, InstFlags};
use mi_core::semantics::{Bits, Value, mask};
use smallvec::SmallVec;

use super::footprint::Footprint;
use super::threads::Ordering;
use super::world::{Input, World};
use crate::names::{ADDRESS, Name};
use crate::program::{Action, Exit, Pair, Program, SegmentId, Space, Step, StepId, Touch, join_halves};
use crate::random::{mix, mix_wide, uniform};
use crate::regions::Region;
use crate::slots::{Holder, Slot, TOKEN_WIDTH};

/// How many inputs a report lists, unless they are registers.
const LISTED: usize = 40;

/// How far an access may lie from the pointer that it is taken to come from.
const FARTHEST_OFFSET: u128 = 1024;

#[derive(Clone, Copy)]
pub enum Halt<'p> {
    Event(Name, StepId, Inst),
    Return(&'p [Slot], Inst),
    /// A branch or an address depends on undefined bits.
    Undefined(Inst),
    /// It has run off the end of the code, or has broken a promise.
    Unreachable,
    OutOfSteps,
}

/// The bytes that a run has stored, each with the instruction that did it.
pub type Stored = BTreeMap<u128, (Bits, Inst)>;

/// The blocks that a run has entered and the results of its instructions, which only a report needs.
#[derive(Default)]
pub struct Trace {
    pub path: Vec<Block>,
    pub values: Vec<(Inst, Bits)>,
}

pub struct Runner<'p> {
    pair: &'p Pair<'p>,
    side: usize,
    program: &'p Program,
    at: SegmentId,
    done: usize,
    results: Vec<Bits>,
    /// What each slot has been given in this run, and by what.
    slots: SecondaryMap<Slot, Option<(Bits, Option<Inst>)>>,
    pub data: Stored,
    pub stack: Stored,
    /// The width of the addresses that it has stored to.
    pub address_width: u32,
    /// The last event that changed memory.
    epoch: u64,
    last_event: Option<(Inst, StepId)>,
    pub steps_left: usize,
    pub inputs: Vec<(Input, Bits)>,
    pub last_branch: Option<Inst>,
    /// The functions that it has applied, each with a hash of its inputs.
    pub applied: HashSet<(Name, u64)>,
    /// The instructions among them that had undefined inputs, and so might have given anything that other inputs give.
    pub applied_to_undefined: HashSet<(Name, u64)>,
    /// Floating-point arithmetic for which it has made up a result.
    pub has_guessed_float: Option<Name>,
    /// An instruction without a definition whose made-up result it has used as an address.
    pub has_guessed_address: Option<Name>,
    /// The latest such results.
    guesses: BTreeMap<Name, u128>,
    /// How the last event orders memory.
    ordering: Ordering,
    pub trace: Option<Trace>,
    /// A seed for values that take the place of undefined ones. The first two give all zeros and all ones.
    pub filling: Option<u64>,
}

impl<'p> Runner<'p> {
    pub fn new(pair: &'p Pair<'p>, side: usize) -> Self {
        Self::at_entry(pair, side, vec![Bits::unknown(1); pair.programs[side].steps.len()])
    }

    fn at_entry(pair: &'p Pair<'p>, side: usize, results: Vec<Bits>) -> Self {
        Self {
            pair,
            side,
            program: &pair.programs[side],
            at: Program::ENTRY,
            done: 0,
            results,
            slots: SecondaryMap::new(),
            data: Stored::new(),
            stack: Stored::new(),
            address_width: 0,
            epoch: 0,
            last_event: None,
            steps_left: 0,
            inputs: Vec::new(),
            last_branch: None,
            applied: HashSet::new(),
            applied_to_undefined: HashSet::new(),
            has_guessed_float: None,
            has_guessed_address: None,
            guesses: BTreeMap::new(),
            ordering: Ordering::Full,
            trace: None,
            filling: None,
        }
    }

    pub fn restart(&mut self, steps: usize) {
        let results = std::mem::take(&mut self.results);
        *self = Self { steps_left: steps, ..Self::at_entry(self.pair, self.side, results) };
    }

    pub fn slot(&self, world: &World<'_>, slot: Slot) -> (Bits, Option<Inst>) {
        let info = self.pair.shared.slots[slot];
        self.slots[slot].unwrap_or_else(|| match info.holder {
            Holder::Virtual => (Bits::unknown(info.width), None),
            _ => (world.slot(slot, info.width), None),
        })
    }

    /// The byte that memory has at `address` if this run has stored none there.
    pub fn background(&self, world: &World<'_>, space: Space, address: u128, address_width: u32) -> Bits {
        let epoch = if space == Space::Data && !world.is_on_stack(address) { self.epoch } else { 0 };
        world.byte(space, epoch, address, address_width)
    }

    /// Whether a push has written `address`, outside the prologue.
    pub fn is_pushed(&self, address: u128) -> bool {
        let is_saving =
            |inst: Inst| self.pair.functions[self.side].info(inst).flags.contains(InstFlags::FRAME_SETUP);
        self.stack.get(&address).is_some_and(|&(_, inst)| !is_saving(inst))
    }

    pub fn has_returned(&self) -> bool {
        self.done == self.program.segments[self.at].steps.len()
    }

    pub fn inputs_of(&self, step: StepId) -> SmallVec<[Bits; 4]> {
        self.program.step(step).inputs.iter().map(|&input| self.results[input as usize]).collect()
    }

    /// Notes how the event of `inst` orders memory. What the first side has used stays as it is across an acquire.
    pub fn synchronise(&mut self, world: &World<'_>, footprint: &Footprint, ordering: Ordering, inst: Inst) {
        self.ordering = ordering;
        if ordering == Ordering::Acquire {
            let width = self.pair.shared.slots.pointer_bits();
            for address in footprint.recent() {
                let value = self.background(world, Space::Data, address, width);
                self.data.entry(address).or_insert((value, inst));
            }
        }
    }

    /// Gets past the event at which it has halted.
    pub fn answer(&mut self, event: StepId, inst: Inst, token: u64) {
        self.results[event as usize] = Bits::new(TOKEN_WIDTH, token.into());
        self.last_event = Some((inst, event));
        self.done += 1;
    }

    pub fn advance(&mut self, world: &World<'_>, footprint: &mut Footprint) -> Halt<'p> {
        loop {
            let segment = &self.program.segments[self.at];
            while let Some(&id) = segment.steps.get(self.done) {
                let step = self.program.step(id);
                let result = |input: StepId| self.results[input as usize];
                // Nearly all steps are operations, which need no list of their inputs.
                self.results[id as usize] = match (step.action, &step.inputs[..]) {
                    (Action::Constant(halves), _) => Bits::new(step.width, join_halves(halves)),
                    (Action::Op(op), &[a]) => Bits::apply(op, &[result(a)]),
                    (Action::Op(op), &[a, b]) => Bits::apply(op, &[result(a), result(b)]),
                    (Action::Op(op), &[a, b, c]) => Bits::apply(op, &[result(a), result(b), result(c)]),
                    _ => match self.evaluate(world, footprint, id) {
                        Ok(result) => result,
                        Err(halt) => return halt,
                    },
                };
                self.done += 1;
            }
            for it in segment.assignments.iter() {
                self.slots[it.slot] = Some((self.results[it.value as usize], it.inst));
            }
            self.extend_trace();
            self.at = match segment.exit {
                Exit::Jump(next) => next,
                Exit::Branch(condition, targets, inst) => {
                    let Some(holds) = self.results[condition as usize].value() else {
                        return Halt::Undefined(inst);
                    };
                    self.last_branch = Some(inst);
                    targets[usize::from(holds == 0)]
                }
                Exit::Return(ref slots, inst) => return Halt::Return(slots, inst),
                Exit::Unreachable => return Halt::Unreachable,
            };
            self.done = 0;
            let Some(left) = self.steps_left.checked_sub(segment.steps.len() + 1) else {
                return Halt::OutOfSteps;
            };
            self.steps_left = left;
        }
    }

    /// Notes what the current segment has done so far.
    pub fn extend_trace(&mut self) {
        let segment = &self.program.segments[self.at];
        let Some(Trace { path: blocks, values }) = &mut self.trace else { return };
        blocks.extend(segment.block.filter(|block| blocks.last() != Some(block)));
        let done: HashSet<StepId> = segment.steps[..self.done].iter().copied().collect();
        let results = segment.results.iter().filter(|(step, ..)| done.contains(step));
        values.extend(results.map(|&(step, inst, _)| (inst, self.results[step as usize])));
    }

    #[inline(never)]
    fn evaluate(
        &mut self,
        world: &World<'_>,
        footprint: &mut Footprint,
        id: StepId,
    ) -> Result<Bits, Halt<'p>> {
        let (step @ &Step { action, width, .. }, inputs) = (self.program.step(id), self.inputs_of(id));
        Ok(match action {
            Action::Constant(halves) => Bits::new(width, join_halves(halves)),
            Action::Read(slot) => {
                let (value, _) = self.slot(world, slot);
                let is_input = self.slots[slot].is_none()
                    && matches!(self.pair.shared.slots[slot].holder, Holder::Flag(_) | Holder::Physical(_));
                if is_input { self.note(Input::Slot(slot), value) } else { value }
            }
            Action::Undefined => match self.filling {
                None => Bits::unknown(width),
                Some(seed @ (0 | 1)) => Bits::new(width, u128::from(seed).wrapping_neg()),
                Some(seed) => {
                    Bits::new(width, uniform(mix(mix(seed, id.into()), self.steps_left as u64), width))
                }
            },
            Action::Symbol(symbol) => self.note(Input::Symbol(symbol), world.symbol(symbol, width)),
            Action::Op(op) => Bits::apply(op, &inputs),
            Action::Lesser => inputs[0].is_below(inputs[1]).select(inputs[0], inputs[1]),
            Action::Apply(name, part) => self.apply(world, step, name, part, &inputs),
            Action::Touch(touch) if self.touch(world, footprint, touch, &inputs) => {
                Bits::new(width, touch.region.as_u32().into())
            }
            Action::Invariant | Action::Promise => inputs[0],
            Action::Assume if inputs[0].value() != Some(0) => inputs[0],
            Action::Touch(_) | Action::Assume => return Err(Halt::Unreachable),
            Action::Load(space, _) => {
                let is_promised =
                    inputs.get(2).is_some_and(|region| region.ones() == Region::INVARIANT.as_u32().into());
                self.load(world, space, inputs[0], width, |address| {
                    is_promised || footprint.is_invariant(address)
                })
            }
            // A handler has run, and has changed every byte that it can reach.
            Action::Interrupt if inputs[1].value() == Some(1) => {
                // A store of what was there already is as good as none.
                let (epoch, width) = (self.epoch, self.pair.shared.slots.pointer_bits());
                self.data.retain(|&address, it| {
                    world.is_on_stack(address) || it.0 != world.byte(Space::Data, epoch, address, width)
                });
                self.epoch = mix(self.epoch, 1);
                let change = Bits::new(8, (self.epoch | 1).into());
                for (_, it) in self.data.iter_mut().filter(|(address, _)| !world.is_on_stack(**address)) {
                    it.0 = it.0 + change;
                }
                inputs[0]
            }
            Action::Interrupt => inputs[0],
            Action::Store(space, inst) => {
                let (address, value) = (inputs[0].value().ok_or(Halt::Undefined(inst))?, inputs[2]);
                self.address_width = inputs[0].width();
                self.note_address(address);
                let stored = if space == Space::Stack { &mut self.stack } else { &mut self.data };
                for byte in 0..value.width() / 8 {
                    stored.insert(
                        address.wrapping_add(byte.into()) & mask(self.address_width),
                        (value.lane(8, byte), inst),
                    );
                }
                inputs[1]
            }
            Action::Event(name, inst) => return Err(Halt::Event(name, id, inst)),
            Action::Clobber => {
                if self.ordering != Ordering::Relaxed {
                    self.epoch = inputs[0].ones() as u64;
                }
                if self.ordering == Ordering::Full {
                    self.data.retain(|&address, _| world.is_on_stack(address));
                }
                inputs[0]
            }
        })
    }

    /// Gives `false` if no real program makes this access.
    fn touch(&self, world: &World<'_>, footprint: &mut Footprint, touch: Touch, inputs: &[Bits]) -> bool {
        let (address, selected) = (inputs[0], inputs.get(1).map_or(u128::MAX, |bytes| bytes.ones()));
        // No real run of the first function goes through an undefined address.
        let Some(start) = address.value() else { return self.side == 1 };
        (0..touch.bytes)
            .filter(|byte| selected >> byte & 1 != 0)
            .map(|byte| start.wrapping_add(byte.into()) & mask(address.width()))
            .all(|place| {
                let is_constant = world.constant_at(place, address.width()).is_some();
                if self.side == 0 {
                    return !(is_constant && touch.is_store)
                        && footprint.note_first(&self.pair.shared.atlas.regions, place, touch);
                }
                if !is_constant && !world.is_on_stack(place) {
                    footprint.note_second(place, touch);
                }
                true
            })
    }

    /// An uninterpreted function sees memory only as of the last event.
    fn apply(&mut self, world: &World<'_>, step: &Step, name: Name, part: u32, inputs: &[Bits]) -> Bits {
        let mut start = name.index() as u64;
        if let Some(operation) = self.pair.shared.names[name].float {
            let Some(mut numbers) =
                inputs.iter().map(|input| input.value()).collect::<Option<SmallVec<[u128; 3]>>>()
            else {
                return Bits::unknown(step.width);
            };
            if operation.commutes() {
                numbers[1] ^= numbers[0];
            }
            if !self.pair.has_fast_math
                && let Some(result) = operation.evaluate(&numbers, inputs[0].width(), step.width)
            {
                return Bits::new(step.width, result);
            }
            self.has_guessed_float = Some(name);
            // One name stands for the operation in every precision.
            start = mix(mix(start, inputs[0].width().into()), step.width.into());
        }
        let key = inputs.iter().fold(start, |key, input| mix_wide(key, input.ones()));
        let value = world.value(mix(key, part.into()), step.width);
        match self.last_event {
            Some((inst, event)) if *step.inputs == [event] => self.note(Input::Answer(inst, part), value),
            _ => {
                self.applied.insert((name, key));
                let shared = &self.pair.shared;
                if shared.names[name].opcode.is_some() && inputs.iter().any(|input| input.value().is_none()) {
                    self.applied_to_undefined.insert((name, key));
                }
                if shared.names[name].opcode.is_some()
                    && step.width == shared.slots.pointer_bits()
                    && part != ADDRESS
                {
                    self.guesses.insert(name, value.ones());
                }
                value
            }
        }
    }

    fn load(
        &mut self,
        world: &World<'_>,
        space: Space,
        address: Bits,
        width: u32,
        is_invariant: impl Fn(u128) -> bool,
    ) -> Bits {
        let Some(start) = address.value() else { return Bits::unknown(width) };
        self.note_address(start);
        Bits::from_lanes(width / 8, |byte| {
            let place = start.wrapping_add(byte.into()) & mask(address.width());
            let stored = match space {
                Space::Data if is_invariant(place) => {
                    return self
                        .note(Input::Memory(space, place), world.byte(space, 0, place, address.width()));
                }
                Space::Data => self.data.get(&place),
                Space::Stack => self.stack.get(&place),
                Space::Flash => None,
            };
            match stored {
                Some(&(value, _)) => value,
                None => self
                    .note(Input::Memory(space, place), self.background(world, space, place, address.width())),
            }
        })
    }

    /// A pointer that such an instruction has moved on may point where no real one could.
    fn note_address(&mut self, address: u128) {
        let guess = self.guesses.iter().find(|(_, guess)| guess.abs_diff(address) < FARTHEST_OFFSET);
        self.has_guessed_address = self.has_guessed_address.or(guess.map(|(&name, _)| name));
    }

    fn note(&mut self, input: Input, value: Bits) -> Bits {
        let is_wanted = matches!(input, Input::Slot(_)) || self.inputs.len() < LISTED;
        if is_wanted && !self.inputs.iter().any(|&(other, _)| other == input) {
            self.inputs.push((input, value));
        }
        value
    }
}
