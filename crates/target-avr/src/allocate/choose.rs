//! The placer's choices of registers. Costs are in moves.

use mi_core::pass::Error;
use smallvec::SmallVec;

use super::homes::cheapest;
use super::moves::Location;
use super::place::{NEVER, Placer, immediate_form};
use super::registers::{ANY, PRODUCT, Regs, UPPER, X, has, members};
use super::ssa::{Op, Place, Port, Step, Value};
use super::state::State;

/// How many positions ahead the homes of other values are heeded.
const HORIZON: usize = 48;

/// The registers that the ports of one step have so far.
struct Claims {
    /// The contents once the inputs are in place.
    after: State,
    read: Regs,
    written: Regs,
}

impl Placer<'_> {
    /// Narrows each port of `step` to one register. Returns the contents with the inputs in place.
    pub fn choose(&self, step: &mut Step) -> Result<State, Error> {
        let fixed = |port: &Port| port.fixed().map_or(0, |first| port.span(first));
        let early = step.outputs.iter().filter(|port| port.is_early).map(fixed).fold(0, |all, own| all | own);
        let mut claims = Claims {
            after: State { contents: self.state.contents, ..State::default() },
            read: step.inputs.iter().map(fixed).fold(early, |all, own| all | own),
            written: step.outputs.iter().map(fixed).fold(step.clobbers, |all, own| all | own),
        };
        let output_of =
            |step: &Step, input: usize| step.outputs.iter().position(|port| port.tie == Some(input as u8));
        // The narrowest go first. Outputs that may share with any input go last.
        let inputs = (0..step.inputs.len()).map(|index| (Some(index), output_of(step, index)));
        let outputs = (0..step.outputs.len()).filter(|&index| step.outputs[index].tie.is_none());
        let mut order: SmallVec<[_; 4]> = inputs.chain(outputs.map(|index| (None, Some(index)))).collect();
        order.sort_by_key(|&(input, output): &(Option<usize>, Option<usize>)| {
            let port = input.map_or_else(|| &step.outputs[output.unwrap_or(0)], |index| &step.inputs[index]);
            (port.regs.count_ones() * port.values().len() as u32, input.is_none(), output.is_none())
        });
        for (input, output) in order {
            let first = self.choose_one(step, input, output, &claims).ok_or_else(|| {
                Error::at(step.origin, "inline assembly needs more registers of one kind than there are")
            })?;
            if let Some(port) = input.map(|index| &mut step.inputs[index]) {
                port.regs = 1 << first;
                claims.read |= port.span(first);
                let known = (first..).zip(port.values()).filter(|&(_, &value)| value != Value::UNDEFINED);
                known.for_each(|(number, &value)| claims.after.put(number, Some(value)));
            }
            if let Some(port) = output.map(|index| &mut step.outputs[index]) {
                port.regs = 1 << first;
                claims.written |= port.span(first);
                claims.read |= if port.is_early { port.span(first) } else { 0 };
            }
        }
        Ok(claims.after)
    }

    fn choose_one(
        &self,
        step: &Step,
        input: Option<usize>,
        output: Option<usize>,
        claims: &Claims,
    ) -> Option<u8> {
        let (source, result) =
            (input.map(|index| &step.inputs[index]), output.map(|index| &step.outputs[index]));
        let port = source.or(result)?;
        if let Some(first) = port.fixed() {
            return Some(first);
        }
        let walks = matches!(step.op, Op::Load(Place::Pointer(1..)) | Op::Store(Place::Pointer(1..)));
        if let (Some(&[value]), None, true) = (source.map(Port::values), result, step.op != Op::Kept) {
            if value == Value::UNDEFINED || value == Value::ZERO && has(port.regs, self.problem.roles.zero) {
                return members(port.regs & 1 << self.problem.roles.zero)
                    .chain(members(port.regs & UPPER))
                    .next();
            }
            // Two inputs can share a register, unless the instruction moves it as a pointer.
            let pointer = if matches!(step.op, Op::Store(_)) && !self.stays(step) { claims.read } else { 0 };
            let holders = claims.after.holders(value) & port.regs & !pointer;
            if let Some(number) = members(holders & claims.read).chain(members(holders)).next() {
                return Some(number);
            }
        }
        let is_early =
            result.is_some_and(|port| port.is_early) || matches!(step.op, Op::Load(_)) && !self.stays(step);
        let mut closed = !self.problem.usable | if step.op == Op::Kept { step.clobbers } else { 0 };
        closed |= if source.is_some() || is_early { claims.read } else { 0 };
        closed |= if result.is_some() { claims.written } else { 0 };
        let is_open =
            |&first: &u8| usize::from(first) + port.values().len() <= 32 && port.span(first) & closed == 0;
        let mut open = members(port.regs).filter(is_open).peekable();
        open.peek()?;

        let landing = result.unwrap_or(port).values();
        let settling: SmallVec<[Settling; 2]> = landing.iter().map(|&value| self.settling(value)).collect();
        let cost = |first: u8| {
            let walking =
                if walks && first == X && port.values().len() == 2 { self.walking_cost(port) } else { 0.0 };
            let bytes = (first..).zip(&settling).enumerate().map(|(half, (number, settling))| {
                let is_there =
                    source.is_some_and(|port| claims.after.at(number) == Some(port.values()[half]));
                let bringing =
                    source.filter(|_| !is_there).map_or(0.0, |port| self.bringing(port, half, number));
                let is_overwritten = result.is_some() || !is_there;
                let harm = if is_overwritten {
                    self.harm(step, claims, number, source.is_some() && !is_there)
                } else {
                    0.0
                };
                bringing + harm + settling.at(number) * if result.is_some() { 1.0 } else { 0.4 }
            });
            walking + bytes.sum::<f32>() / if port.values().len() == 2 { 1.5 } else { 1.0 }
        };
        Some(cheapest(open.map(|first| (first, cost(first)))).0)
    }

    /// Whether an access leaves its pointer as it is, once the pointer has its register.
    fn stays(&self, step: &Step) -> bool {
        match step.op {
            Op::Load(Place::Pointer(offset)) | Op::Store(Place::Pointer(offset)) => {
                offset == 0 || !self.problem.is_reduced && step.inputs[0].fixed() != Some(X)
            }
            Op::Load(place) | Op::Store(place) => {
                !matches!(place, Place::Ascending | Place::Descending | Place::FlashAscending)
            }
            _ => true,
        }
    }

    /// What it costs to reach the coming displacements of `pointer` by moving X.
    fn walking_cost(&self, pointer: &Port) -> f32 {
        let coming = self.problem.graph.nodes[self.node].steps[self.index..].iter().take(HORIZON / 2);
        let offsets =
            coming.take_while(|step| step.clobbers & !PRODUCT == 0).filter_map(|step| match step.op {
                Op::Load(Place::Pointer(offset)) | Op::Store(Place::Pointer(offset)) => {
                    (step.inputs[0].values() == pointer.values()).then_some(offset)
                }
                _ => None,
            });
        let mut at = self.index.checked_sub(1).map_or(-9, |last| {
            match self.problem.graph.nodes[self.node].steps[last].op {
                Op::Load(Place::Pointer(offset)) | Op::Store(Place::Pointer(offset)) => offset,
                _ => -9,
            }
        });
        0.3 + offsets.filter(|&offset| (offset - std::mem::replace(&mut at, offset)).abs() > 1).count() as f32
    }

    fn bringing(&self, port: &Port, half: usize, number: u8) -> f32 {
        match port.values()[half] {
            Value::UNDEFINED => 0.0,
            value if value == Value::ZERO || self.problem.graph.is_computed(value) || has(UPPER, number) => {
                1.0
            }
            _ => 2.0,
        }
    }

    /// What it costs to overwrite `number`, before the step if `is_early` and else by it.
    fn harm(&self, step: &Step, claims: &Claims, number: u8, is_early: bool) -> f32 {
        let first_use = if has(self.used, number) { 0.0 } else { self.problem.first_use(number).min(3.0) };
        let Some(value) = claims.after.at(number) else { return first_use };
        let others = claims.after.holders(value) & !(1 << number);
        let next = self.next[value.index()];
        let displaced =
            if is_early && others == 0 && step.read().any(|own| own == value) { 1.0 } else { 0.0 };
        let is_read_here = (next as usize) < self.length();
        let nearness =
            if is_read_here { 1.0 / (1.0 + (next as usize - self.index) as f32 / 4.0) } else { 0.0 };
        let is_home = self.home(value) == Some(number);
        let way_back = if is_home && self.leaves_node(value) { 1.0 } else { 0.0 };
        let is_wanted_here =
            is_read_here && (self.wanted(value) >> number & 1 != 0) && others & self.wanted(value) == 0;
        displaced
            + match () {
                _ if next == NEVER => 0.0,
                _ if !self.is_needed(value) => 0.3,
                _ if others & !claims.written != 0 => way_back + if is_wanted_here { 0.7 } else { 0.05 },
                _ if self.state.stored.contains(&value) => 0.6 + way_back + nearness,
                _ if !is_home && self.home(value).is_some() && self.leaves_node(value) => {
                    0.3 + nearness / 2.0
                }
                _ => 1.3 + way_back + nearness,
            }
    }

    /// The registers in which the next step that reads `value` could take it.
    fn wanted(&self, value: Value) -> Regs {
        let Some(step) = self.problem.graph.nodes[self.node].steps.get(self.next[value.index()] as usize)
        else {
            return self.home(value).map_or(ANY, |home| 1 << home);
        };
        let has_constant =
            immediate_form(step.op).is_some() && step.inputs[1].value().number().is_some_and(|own| own != 0);
        let wish =
            |port: &Port| port.values().iter().position(|&own| own == value).map(|half| port.regs << half);
        if has_constant { UPPER } else { step.inputs.iter().find_map(wish).unwrap_or(ANY) }
    }

    fn settling(&self, value: Value) -> Settling {
        if !self.is_needed(value) {
            let here = self.problem.ranges.position(self.node, self.index) as usize;
            return Settling { home: None, wanted: ANY, promised: self.homes.busy[here + 1] };
        }
        let ranges = self.problem.ranges;
        let from = ranges.position(self.node, self.index) as usize;
        let to = ranges.position(self.node, self.next[value.index()] as usize) as usize;
        let promised = self.homes.busy[from..=to].iter().skip(1).take(HORIZON).fold(0, |all, own| all | own);
        Settling { home: self.home(value), wanted: self.wanted(value), promised }
    }

    /// Adds to `targets` a place for each needed value that `after` no longer has outside `destroyed`.
    pub fn rescue(
        &self,
        after: &mut State,
        destroyed: Regs,
        locked: Regs,
        targets: &mut Vec<(Location, Value)>,
    ) {
        let mut locked = locked;
        let is_safe = |after: &State, value: Value, lost: Regs| {
            !self.is_needed(value) || after.holders(value) & !lost != 0 || self.state.stored.contains(&value)
        };
        let moved = (0..32).filter(|&number| after.at(number) != self.state.at(number));
        let endangered = members(moved.fold(destroyed, |all, number| all | 1 << number));
        let mut queue: Vec<(u8, Value)> =
            endangered.filter_map(|number| Some((number, self.state.at(number)?))).collect();
        queue.reverse();
        while let Some((from, value)) = queue.pop() {
            let slot = (Location::Slot(self.problem.webs.of(value)), value);
            if is_safe(after, value, destroyed) || targets.contains(&slot) {
                continue;
            }
            let settling = self.settling(value);
            let is_open = |&number: &u8| {
                after.at(number).is_none_or(|own| is_safe(after, own, destroyed | 1 << number))
            };
            let cost = |number: u8| {
                let neighbour = self.state.at(from ^ 1).filter(|&own| self.is_needed(own));
                let pairs = (number ^ from) & 1 == 0
                    && neighbour.is_some_and(|own| {
                        after.at(number ^ 1) == Some(own) || from & 1 == 0 && is_open(&(number ^ 1))
                    });
                let cached = after.at(number).is_some_and(|own| self.is_needed(own));
                let first_use = if has(self.used, number) { 0.0 } else { self.problem.first_use(number) };
                settling.at(number) + first_use + if cached { 0.8 } else { 0.0 }
                    - if pairs { 0.3 } else { 0.0 }
            };
            let open = members(self.problem.usable & !locked)
                .filter(is_open)
                .map(|number| (Some(number), cost(number)));
            let storing = if settling.home.is_none() { 1.0 } else { 3.0 } + self.problem.frame_cost;
            // A value that squats in this one's home moves on, as it would have to later.
            let squatted = settling
                .home
                .filter(|&home| !has(locked, home) && !is_open(&home))
                .map(|home| (Some(home), 0.85));
            match cheapest(open.chain(squatted).chain([(None, storing)])).0 {
                None => targets.push(slot),
                Some(number) => {
                    queue.extend(after.at(number).map(|own| (number, own)));
                    after.put(number, Some(value));
                    locked |= 1 << number;
                    targets.push((Location::Register(number), value));
                }
            }
        }
        self.complete_pairs(after, locked, targets);
    }

    // mov a, c; add a, e; mov b, d; adc b, f  =>  movw a, c; add a, e; adc b, f
    fn complete_pairs(&self, after: &mut State, mut locked: Regs, targets: &mut Vec<(Location, Value)>) {
        for index in (0..targets.len()).filter(|_| self.problem.has_movw) {
            let (Location::Register(to), value) = targets[index] else { continue };
            let Some(from) = members(self.state.holders(value)).find(|from| (from ^ to) & 1 == 0) else {
                continue;
            };
            let Some(other) = self.state.at(from ^ 1).filter(|&own| self.is_needed(own)) else { continue };
            let next = self.problem.graph.nodes[self.node].steps.get(self.next[other.index()] as usize);
            let result = next.and_then(|step| step.outputs.first()).filter(|port| port.tie.is_some());
            let is_due = [Some(other), result.map(Port::value)]
                .into_iter()
                .flatten()
                .any(|own| self.home(own) == Some(to ^ 1));
            let is_open = has(self.problem.usable & !locked, to ^ 1)
                && after.at(to ^ 1).is_none_or(|own| !self.is_needed(own));
            if is_due && is_open {
                after.put(to ^ 1, Some(other));
                locked |= 1 << (to ^ 1);
                targets.push((Location::Register(to ^ 1), other));
            }
        }
    }
}

/// Where a value would like to be until its next use.
struct Settling {
    home: Option<u8>,
    wanted: Regs,
    /// The homes of the values that are live until then.
    promised: Regs,
}

impl Settling {
    fn at(&self, number: u8) -> f32 {
        let away = match self.home {
            Some(home) if home == number => 0.0,
            home => {
                (if home.is_some() { 0.9 } else { 0.0 }) + if has(self.promised, number) { 0.4 } else { 0.0 }
            }
        };
        // The pointers are the scarcest.
        away + if has(self.wanted, number) { 0.0 } else { 0.5 } + if number >= X { 0.02 } else { 0.0 }
    }
}
