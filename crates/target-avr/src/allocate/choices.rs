//! The local choices of registers: for the operands of a step, and for the values that it displaces.

use mi_core::pass::Error;
use smallvec::SmallVec;

use super::contents::RegisterFile;
use super::local::{Copies, LocalAllocator, NEVER, defined_bytes};
use super::moves::Storage;
use super::problem::cheapest;
use crate::bytes::{Addressing, Op, Port, Step, Value};
use crate::isa::{Byte, Regs, X, byte};

/// How many positions ahead the homes of other values are heeded.
const HORIZON: usize = 48;

// The costs are in moves.

/// A value that is not at home has to go there, unless it dies first.
const AWAY: f32 = 0.9;
/// Another value will soon want its home back.
const PROMISED: f32 = 0.4;
/// The next step that reads the value cannot take it there.
const UNWANTED: f32 = 0.5;
/// The pointers are the scarcest registers.
const POINTER: f32 = 0.02;
/// The share of those costs that an input pays. It may still have another copy.
const INPUT_SHARE: f32 = 0.4;
/// The two bytes of a word often move together, so their costs are divided by this.
const WORD_DISCOUNT: f32 = 1.5;
/// Going through X at all, which may have to move back.
const WALK: f32 = 0.3;
/// No saved register costs more than this, which is less than a spill.
const DEAREST_FIRST_USE: f32 = 3.0;

// What it costs to overwrite a value, besides its way back home and the nearness of its next use.

/// A constant, which one `ldi` brings back.
const LOSING_CONSTANT: f32 = 0.3;
/// One of several copies, and the only one that its next use can take.
const LOSING_WANTED_COPY: f32 = 0.7;
/// Any other of several copies.
const LOSING_COPY: f32 = 0.05;
/// One that is in its slot too.
const LOSING_STORED: f32 = 0.6;
/// One that has to go home anyway.
const LOSING_GUEST: f32 = 0.3;
/// The only copy, which has to move first.
const LOSING_ONLY_COPY: f32 = 1.3;

// What it costs to move a displaced value.

/// To a register that holds a spare copy of another.
const OVERWRITING_COPY: f32 = 0.8;
/// To where the value that displaces it comes from, so that one of the two must wait in a third register.
const SWAPPING: f32 = 1.0;
/// The gain where it can share a `movw` with its neighbour.
const PAIRING: f32 = 0.3;
/// To its home, whose guest then moves on, as it would have to later.
const EVICTING_GUEST: f32 = 0.85;
/// To its slot, where that is its home, and where it is not.
const STORING: [f32; 2] = [1.0, 3.0];

/// The registers that the ports of one step have so far.
struct Claims {
    /// The contents once the inputs are in place.
    after: RegisterFile,
    read: Regs,
    written: Regs,
}

/// Where a value would like to be until its next use.
struct Preference {
    home: Option<Byte>,
    wanted: Regs,
    /// The homes of the values that are live until then.
    promised: Regs,
}

impl Preference {
    fn cost_at(&self, register: Byte) -> f32 {
        const TERMS: [f32; 4] = [AWAY, PROMISED, UNWANTED, POINTER];
        /// By the set of terms that apply.
        const SUMS: [f32; 16] = {
            let (mut sums, mut set) = ([0.0; 16], 1_usize);
            while set < sums.len() {
                sums[set] = sums[set - (1 << set.ilog2())] + TERMS[set.ilog2() as usize];
                set += 1;
            }
            sums
        };
        let is_away = self.home != Some(register);
        SUMS[usize::from(is_away & self.home.is_some())
            | usize::from(is_away & self.promised.has(register)) << 1
            | usize::from(!self.wanted.has(register)) << 2
            | usize::from(register >= X) << 3]
    }
}

impl LocalAllocator<'_> {
    /// Narrows each port of `step` to one register. Returns the contents with the inputs in place.
    pub fn choose_registers(&self, step: &mut Step) -> Result<RegisterFile, Error> {
        let early = step.outputs.iter().filter(|port| port.is_early);
        let mut claims = Claims {
            after: self.contents.registers,
            read: step.inputs.iter().chain(early).map(Port::fixed_span).collect(),
            written: step.clobbers | step.outputs.iter().map(Port::fixed_span).collect(),
        };
        // An input and the output that is tied to it choose together.
        let tied_to = |input: usize| step.outputs.iter().position(|port| port.tie == Some(input as u8));
        let room = |port: &Port| port.regs.count() * u32::from(port.width);
        let mut order: SmallVec<[_; 4]> = SmallVec::new();
        for (index, port) in step.inputs.iter().enumerate() {
            order.push((room(port), Some(index), tied_to(index)));
        }
        for (index, port) in step.outputs.iter().enumerate().filter(|(_, port)| port.tie.is_none()) {
            order.push((room(port), None, Some(index)));
        }
        // The narrowest go first. Outputs that may share with any input go last.
        order.sort_by_key(|&(room, input, output)| (room, input.is_none(), output.is_none()));
        for &(_, input, output) in &order {
            let (source, result) =
                (input.map(|index| &step.inputs[index]), output.map(|index| &step.outputs[index]));
            let Some(first) = self.choose_one(step, source, result, &claims) else {
                return Err(Error::at(
                    step.origin,
                    "inline assembly needs more registers of one kind than there are",
                ));
            };
            if let Some(port) = input.map(|index| &mut step.inputs[index]) {
                port.regs = byte(first);
                claims.read |= port.fixed_span();
                for (register, value) in defined_bytes(&[*port]) {
                    claims.after.put(register, value);
                }
            }
            if let Some(port) = output.map(|index| &mut step.outputs[index]) {
                port.regs = byte(first);
                claims.written |= port.fixed_span();
                claims.read |= port.fixed_span().only_if(port.is_early);
            }
        }
        Ok(claims.after)
    }

    /// The first register for an input, an output, or one of each that are tied.
    fn choose_one(
        &self,
        step: &Step,
        source: Option<&Port>,
        result: Option<&Port>,
        claims: &Claims,
    ) -> Option<Byte> {
        let port = source.or(result)?;
        if let Some(first) = port.fixed() {
            return Some(first);
        }
        if result.is_none()
            && !port.is_word()
            && step.op != Op::Kept
            && let Some(holder) = self.find_input(step, port, claims)
        {
            return Some(holder);
        }
        if port.is_word() {
            self.cheapest_registers::<2>(step, source, result, claims)
        } else {
            self.cheapest_registers::<1>(step, source, result, claims)
        }
    }

    /// The same for ports of `WIDTH` bytes that have a choice.
    fn cheapest_registers<const WIDTH: usize>(
        &self,
        step: &Step,
        source: Option<&Port>,
        result: Option<&Port>,
        claims: &Claims,
    ) -> Option<Byte> {
        let port = source.or(result)?;
        let is_early = result.is_some_and(|port| port.is_early)
            || matches!(step.op, Op::Load(_)) && self.moves_pointer(step);
        let open = self.problem.usable
            - step.clobbers.only_if(step.op == Op::Kept)
            - claims.read.only_if(source.is_some() || is_early)
            - claims.written.only_if(result.is_some());
        let firsts = port.regs & open & if WIDTH == 2 { Regs(open.0 >> 1) } else { open };

        let landing = result.unwrap_or(port);
        let preferences: [Preference; WIDTH] =
            std::array::from_fn(|half| self.preference(landing.values[half]));
        let walks = WIDTH == 2 && step.displacement().is_some_and(|offset| offset > 0);
        let share = if result.is_some() { 1.0 } else { INPUT_SHARE };
        let discount = if WIDTH == 2 { WORD_DISCOUNT } else { 1.0 };
        // The cost at `first`, unless that is sure to be no better than `best`.
        let cost = |first: Byte, best: (f32, Byte)| {
            let registers: [Byte; WIDTH] = std::array::from_fn(|half| first + half as Byte);
            let bringing: [Option<f32>; WIDTH] = std::array::from_fn(|half| {
                let (value, register) = (source?.values[half], registers[half]);
                (claims.after.at(register) != Some(value)).then(|| self.bringing_cost(value, register))
            });
            let placing: [f32; WIDTH] =
                std::array::from_fn(|half| preferences[half].cost_at(registers[half]) * share);
            let total = |losses: [f32; WIDTH]| {
                let add = |sum: f32, half: usize| {
                    sum + bringing[half].unwrap_or(0.0) + losses[half] + placing[half]
                };
                (0..WIDTH).fold(0.0, add) / discount
            };
            // Without what it overwrites, this is a lower bound that is quick to find.
            if (total([0.0; WIDTH]), first) >= best {
                return None;
            }
            let losses = std::array::from_fn(|half| {
                let is_brought = bringing[half].is_some();
                if result.is_some() || is_brought {
                    self.overwriting_cost(step, claims, registers[half], is_brought)
                } else {
                    0.0
                }
            });
            let walking = if walks && first == X { self.walking_cost(port) } else { 0.0 };
            Some((walking + total(losses), first)).filter(|&choice| choice < best)
        };
        // Every other choice costs at least this.
        let away = AWAY * share / discount;
        if let Some(home) = preferences[0].home.filter(|&home| firsts.has(home))
            && cost(home, (away, 0)).is_some()
        {
            return Some(home);
        }
        // Where the input is already, it is likely to be cheapest, and then few others need a close look.
        let held = source.map_or(Regs::NONE, |port| claims.after.holders(port.value()));
        // Any other register has to be brought a byte of the input.
        let is_brought = source.is_some_and(|port| port.value() != Value::UNDEFINED);
        let bringing = if is_brought { 1.0 / discount } else { 0.0 };
        // After those, the registers that are nobody's home are the likeliest to be free.
        let promised = preferences[0].promised;
        let mut best = (f32::INFINITY, Byte::MAX);
        for (regs, least) in [(held, 0.0), (!held - promised, bringing), (promised - held, bringing)] {
            for first in (regs & firsts).bytes() {
                if best < (least, first) {
                    break;
                }
                best = cost(first, best).unwrap_or(best);
            }
        }
        firsts.first().and(Some(best.1))
    }

    /// A register in which `step` can read the byte of `port` as things are.
    fn find_input(&self, step: &Step, port: &Port, claims: &Claims) -> Option<Byte> {
        let (value, zero) = (port.value(), self.problem.abi.zero);
        if matches!(value, Value::UNDEFINED | Value::ZERO) && port.regs.has(zero) {
            return Some(zero);
        }
        if value == Value::UNDEFINED {
            return (port.regs & Regs::UPPER).first();
        }
        // Two inputs can share a register, unless the instruction moves it as a pointer.
        let pointer = claims.read.only_if(matches!(step.op, Op::Store(_)) && self.moves_pointer(step));
        let holders = (claims.after.holders(value) & port.regs) - pointer;
        (holders & claims.read).first().or(holders.first())
    }

    /// Whether an access changes its pointer, if only for a while, once the pointer has its register.
    fn moves_pointer(&self, step: &Step) -> bool {
        match step.op {
            Op::Load(addressing) | Op::Store(addressing) => match addressing {
                Addressing::Pointer(offset) => {
                    offset != 0 && (self.problem.is_reduced || step.inputs[0].fixed() == Some(X))
                }
                other => other.steps_pointer(),
            },
            _ => false,
        }
    }

    /// What it costs to reach the coming displacements of `pointer` by moving X.
    fn walking_cost(&self, pointer: &Port) -> f32 {
        let (past, coming) = self.current_node().steps.split_at(self.index);
        let mut last = past.last().and_then(Step::displacement);
        let mut cost = WALK;
        for step in coming.iter().take(HORIZON / 2).take_while(|step| !step.is_call_like()) {
            if let Some(offset) = step.displacement().filter(|_| step.inputs[0].values() == pointer.values())
                && last.replace(offset).is_none_or(|last| (offset - last).abs() > 1)
            {
                cost += 1.0;
            }
        }
        cost
    }

    /// A low register gets a constant through an upper one.
    fn bringing_cost(&self, value: Value, register: Byte) -> f32 {
        match value {
            Value::UNDEFINED => 0.0,
            _ if value == Value::ZERO
                || self.problem.graph.is_computed(value)
                || Regs::UPPER.has(register) =>
            {
                1.0
            }
            _ => 2.0,
        }
    }

    /// What it costs to overwrite `register`, before the step if `is_early` and else by it.
    fn overwriting_cost(&self, step: &Step, claims: &Claims, register: Byte, is_early: bool) -> f32 {
        let Some(value) = claims.after.at(register) else {
            return self.first_use(register).min(DEAREST_FIRST_USE);
        };
        let is_read_now = is_early && step.read().any(|input| input == value);
        let next = self.next_use[value.index()];
        if next == NEVER && !is_read_now {
            return 0.0;
        }
        let others = claims.after.holders(value) - byte(register);
        let displaced = if is_read_now && others.is_empty() { 1.0 } else { 0.0 };
        let is_read_here = (next as usize) < self.current_node().steps.len();
        let nearness =
            if is_read_here { 1.0 / (1.0 + (next as usize - self.index) as f32 / 4.0) } else { 0.0 };
        let is_home = self.home(value) == Some(register);
        let way_back = if is_home && self.leaves_node(value) { 1.0 } else { 0.0 };
        let loss = if next == NEVER {
            0.0
        } else if !self.is_needed(value) {
            LOSING_CONSTANT
        } else if !(others - claims.written).is_empty() {
            let is_wanted =
                is_read_here && self.wanted(value).has(register) && !others.intersects(self.wanted(value));
            let breaks_pair = is_read_here && self.breaks_only_pair(&claims.after, register, others);
            way_back
                + if breaks_pair {
                    LOSING_ONLY_COPY
                } else if is_wanted {
                    LOSING_WANTED_COPY
                } else {
                    LOSING_COPY
                }
        } else if self.contents.stored.contains(&value) {
            LOSING_STORED + way_back + nearness
        } else if !is_home
            && self.home(value).is_some()
            && (self.leaves_node(value) || self.is_clobbered(register, next))
        {
            LOSING_GUEST + nearness / 2.0
        } else {
            LOSING_ONLY_COPY + way_back + nearness
        };
        displaced + loss
    }

    /// Whether the value in `register` is next read as half of a word, which is whole there and at none of `others`.
    fn breaks_only_pair(&self, file: &RegisterFile, register: Byte, others: Regs) -> bool {
        let Some(value) = file.at(register) else { return false };
        let step = &self.current_node().steps[self.next_use[value.index()] as usize];
        let is_whole =
            |port: &Port, at: Byte| [at & !1, at | 1].map(|half| file.at(half)) == port.values.map(Some);
        (step.inputs.iter().filter(|port| port.is_word()))
            .any(|port| is_whole(port, register) && !others.bytes().any(|other| is_whole(port, other)))
    }

    /// Whether a call soon overwrites `register`, before the step at `end`.
    fn is_clobbered(&self, register: Byte, end: u32) -> bool {
        let coming = self.current_node().steps[..end as usize].iter().skip(self.index + 1);
        coming.take(HORIZON).any(|step| step.clobbers.has(register))
    }

    /// The registers in which the next step that reads `value` could take it.
    fn wanted(&self, value: Value) -> Regs {
        let Some(step) = self.current_node().steps.get(self.next_use[value.index()] as usize) else {
            return self.home(value).map_or(Regs::BYTES, byte);
        };
        if step.op.immediate_form().is_some() && step.input(1).number().is_some_and(|number| number != 0) {
            return Regs::UPPER;
        }
        let within = |port: &Port| {
            port.values().iter().position(|&part| part == value).map(|half| port.regs.shifted_up(half as u8))
        };
        step.inputs.iter().find_map(within).unwrap_or(Regs::BYTES)
    }

    fn preference(&self, value: Value) -> Preference {
        let (ranges, busy) = (self.problem.ranges, &self.assignment.busy);
        let here = ranges.position(self.node, self.index) as usize;
        if !self.is_needed(value) {
            return Preference { home: None, wanted: Regs::BYTES, promised: busy[here + 1] };
        }
        let next = ranges.position(self.node, self.next_use[value.index()] as usize) as usize;
        let promised = busy[here + 1..=next.min(here + HORIZON)].iter().copied().collect();
        Preference { home: self.home(value), wanted: self.wanted(value), promised }
    }

    /// Adds to `copies` a place outside `locked` for each needed value that `after` no longer has outside `destroyed`.
    pub fn rescue(&self, mut after: RegisterFile, destroyed: Regs, mut locked: Regs, copies: &mut Copies) {
        let before = &self.contents.registers;
        let endangered = (destroyed | before.differences(&after)).bytes();
        let mut queue: SmallVec<[(Byte, Value); 16]> = SmallVec::new();
        for register in endangered {
            if let Some(value) = before.at(register).filter(|&value| self.is_needed(value)) {
                queue.push((register, value));
            }
        }
        queue.reverse();
        while let Some((from, value)) = queue.pop() {
            let store = (self.slot(value), value);
            if self.survives(&after, value, destroyed) || copies.contains(&store) {
                continue;
            }
            match self.refuge(&after, (from, value), destroyed, locked) {
                None => copies.push(store),
                Some(register) => {
                    queue.extend(after.at(register).map(|guest| (register, guest)));
                    after.put(register, value);
                    locked |= byte(register);
                    copies.push((Storage::Register(register), value));
                }
            }
        }
        if self.problem.has_movw {
            self.complete_pairs(&mut after, locked, copies);
        }
    }

    /// Whether `value` can be found, if it is needed, once the registers `lost` of `after` are overwritten.
    fn survives(&self, after: &RegisterFile, value: Value, lost: Regs) -> bool {
        !self.is_needed(value)
            || !lost.contains(after.holders(value))
            || self.contents.stored.contains(&value)
    }

    /// The best register for `value`, which has to leave `from`, unless its slot is better.
    fn refuge(
        &self,
        after: &RegisterFile,
        (from, value): (Byte, Value),
        destroyed: Regs,
        locked: Regs,
    ) -> Option<Byte> {
        let preference = self.preference(value);
        let is_open = |register: Byte| {
            after.at(register).is_none_or(|held| self.survives(after, held, destroyed | byte(register)))
        };
        let neighbour = self.contents.registers.at(from ^ 1).filter(|&held| self.is_needed(held));
        let cost = |register: Byte| {
            let mut cost = preference.cost_at(register) + self.first_use(register);
            if after.at(register).is_some_and(|held| self.is_needed(held)) {
                cost += OVERWRITING_COPY;
            }
            if self.contents.registers.at(register).is_some_and(|held| after.at(from) == Some(held)) {
                cost += SWAPPING;
            }
            if neighbour.is_some()
                && (register ^ from) & 1 == 0
                && (after.at(register ^ 1) == neighbour || from & 1 == 0 && is_open(register ^ 1))
            {
                cost -= PAIRING;
            }
            cost
        };
        let open = (self.problem.usable - locked).bytes().filter(|&register| is_open(register));
        let taken_home = preference.home.filter(|&home| !locked.has(home) && !is_open(home));
        let storing = STORING[usize::from(preference.home.is_some())] + self.problem.frame_cost;
        let choices = open
            .map(|register| (Some(register), cost(register)))
            .chain(taken_home.map(|home| (Some(home), EVICTING_GUEST)));
        cheapest(choices.chain([(None, storing)]))?.0
    }

    // mov a, c; add a, e; mov b, d; adc b, f  =>  movw a, c; add a, e; adc b, f
    fn complete_pairs(&self, after: &mut RegisterFile, mut locked: Regs, copies: &mut Copies) {
        let before = &self.contents.registers;
        for index in 0..copies.len() {
            let (Storage::Register(to), value) = copies[index] else { continue };
            let Some(from) = before.holders(value).bytes().find(|from| (from ^ to) & 1 == 0) else {
                continue;
            };
            let Some(other) = before.at(from ^ 1).filter(|&held| self.is_needed(held)) else { continue };
            let next = self.current_node().steps.get(self.next_use[other.index()] as usize);
            let result = next.and_then(|step| step.outputs.first()).filter(|port| port.tie.is_some());
            let is_due = [Some(other), result.map(Port::value)]
                .into_iter()
                .flatten()
                .any(|value| self.home(value) == Some(to ^ 1));
            let is_open = (self.problem.usable - locked).has(to ^ 1)
                && after.at(to ^ 1).is_none_or(|held| !self.is_needed(held));
            if is_due && is_open {
                after.put(to ^ 1, other);
                locked |= byte(to ^ 1);
                copies.push((Storage::Register(to ^ 1), other));
            }
        }
    }
}
