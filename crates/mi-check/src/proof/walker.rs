//! Runs one side on symbolic values, up to the next point where the other side has to keep step.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use mi_core::ir::Inst;
use mi_core::semantics::{Op, mask};

use super::history::{History, Trail};
use super::oracle::Oracle;
use crate::names::{Atlas, Name, Object};
use crate::program::{Action, Exit, Program, Segment, SegmentId, StepId, Touch, join_halves};
use crate::regions::Region;
use crate::slots::Slot;
use crate::terms::{Inputs, Kind, Span, Term, Terms};

/// An access of the second side that may fault or that counts on a promise, and that the first side has yet to make.
#[derive(Clone, Copy, PartialEq)]
pub struct Debt {
    pub span: Span,
    pub inst: Inst,
    /// Whether it has counted on its own region, which the first side must then promise too.
    pub takes_promise: bool,
}

/// What the two walkers share.
pub struct Ground<'p> {
    pub terms: Terms,
    pub atlas: &'p Atlas,
    pub oracle: Oracle<'p>,
    /// Across selection: the first side's accesses, by the sample of the address of each byte, with its place in them.
    pub addresses: Option<HashMap<u128, (Term, u32)>>,
    pub history: History,
    pub debts: Vec<Debt>,
    /// Whether paths meet after an instruction that has a condition.
    pub meets_after_guards: bool,
    /// If set, paths meet at the blocks with lower numbers, and nowhere else.
    pub shared_blocks: Option<u32>,
    /// Branches are only settled by what the history has after this.
    pub horizon: Trail,
    pub steps_done: usize,
}

impl Ground<'_> {
    /// Whether the first side has used every byte of `span`, at a base that `is_same` accepts.
    pub fn is_covered(&self, span: Span, is_same: impl Fn(Term) -> bool) -> bool {
        let mut missing = mask(span.bytes);
        self.history.touches(&self.terms, span).filter(|old| is_same(old.base)).any(|old| {
            let start = old.offset - span.offset;
            missing &= !(mask((start + i64::from(old.bytes)) as u32) >> start.max(0) << start.max(0));
            missing == 0
        })
    }

    /// Notes that the unknown values which `held` has parts of are as `value` says.
    fn promise(&mut self, held: Term, value: Term) {
        let mut low = 0;
        for piece in self.terms.pieces(held) {
            let (node, width) = (&self.terms[piece], self.terms[piece].width);
            let (whole, start) = match node.kind {
                Kind::Op(Op::Extract { low, .. }) => (node.inputs[0], low),
                _ => (piece, 0),
            };
            if !self.terms[whole].kind.is_computed() && !self.terms[whole].is_tainted {
                let part = self.terms.extract(value, low, width);
                let refined = self.terms.with_bits(self.history.promised(whole), start, part);
                self.history.note_promise(whole, refined);
            }
            low += width;
        }
    }

    /// A value of the second side, with what selection knows: promises, and that an `or` adds to an aligned address.
    fn as_selection_sees(&mut self, term: Term) -> Term {
        let old = self.terms.pieces(term);
        if let &[low, high] = old.as_slice()
            && let (Some(offset), Kind::Op(Op::Extract { low: start, width })) =
                (self.terms.value(low), self.terms[high].kind)
            && let whole = self.terms[high].inputs[0]
            && let Kind::Symbol(symbol) = self.terms[whole].kind
            && (start, start + width) == (self.terms[low].width, self.terms[whole].width)
            && self.atlas.alignments.get(&symbol).is_some_and(|bytes| bytes.trailing_zeros() >= start)
        {
            return self.terms.plus(whole, offset);
        }
        let new: Inputs = old.iter().map(|&piece| self.history.promised(piece)).collect();
        if new == old { term } else { self.terms.concat(&new) }
    }

    /// `address` as the first side has written it. Selection works out addresses in ways of its own.
    pub fn usual_address(&mut self, is_second: bool, address: Term, bytes: u32) -> Term {
        let (Some(addresses), node) = (&mut self.addresses, &self.terms[address]) else { return address };
        if !is_second {
            for byte in (0..bytes).filter(|_| !node.is_tainted) {
                addresses.insert(node.sample.wrapping_add(byte.into()) & mask(node.width), (address, byte));
            }
            return address;
        }
        let Some(&(start, byte)) = addresses.get(&node.sample) else { return address };
        let usual = self.terms.plus(start, byte.into());
        if self.oracle.agree(&mut self.terms, usual, address) { usual } else { address }
    }

    /// The region that an access may count on. The second side only has what the first has promised.
    ///
    /// A store shows in the memory that the function leaves, unless it `is_endless` by now.
    fn touch(&mut self, is_second: bool, is_endless: bool, touch: Touch, inputs: &[Term]) -> Region {
        let mut span = self.terms.span(inputs[0], touch.bytes, touch.region);
        if let &[address, bytes] = inputs
            && self.terms.value(bytes) != Some(mask(touch.bytes))
            && !(is_second && self.is_covered(span, |base| base == span.base))
        {
            let selected = self.terms.make(Kind::Masked, self.terms[address].width, inputs);
            span = self.terms.span(selected, 1, touch.region);
        }
        if !is_second {
            self.history.note_touch(&self.terms, span);
            return touch.region;
        }
        let promised = || self.history.touches(&self.terms, span).map(|old| old.region);
        let region = promised().find(|&region| region == touch.region).or_else(|| promised().next());
        let is_valid = match self.terms.object(self.atlas, span) {
            None | Some(Object::Global | Object::Unknown) => false,
            Some(&(Object::Local(size) | Object::Spill(size))) => span.lies_within(size),
            Some(Object::Constant(Some(bytes))) => span.lies_within(bytes.len() as u64),
            Some(Object::Constant(None) | Object::Top | Object::Bottom) => true,
        };
        let shape = self.terms[span.base].shape;
        let may_fault = !(touch.is_store && !is_endless || touch.is_safe && !touch.is_idle || is_valid);
        // The first side has promised as much of a load that cannot fault, wherever that stands.
        let takes_promise =
            region.is_none() && touch.region != Region::ANYWHERE && (may_fault || touch.is_store);
        if takes_promise || may_fault && !self.is_covered(span, |base| self.terms[base].shape == shape) {
            self.debts.push(Debt { span, inst: touch.inst, takes_promise });
        }
        region.unwrap_or(touch.region)
    }
}

/// Where a walker has stopped.
#[derive(Clone, Copy)]
pub enum Halt<'p> {
    /// At the start of a segment where paths meet.
    Join,
    Event(Name, StepId, Inst),
    /// At a branch that can go either way.
    Branch(Term, [SegmentId; 2], Inst),
    Return(&'p [Slot], Inst),
    Unreachable,
}

pub struct Walker<'p> {
    pub program: &'p Program,
    is_second: bool,
    pub at: SegmentId,
    /// How many steps of the segment are done.
    done: usize,
    slots: SecondaryMap<Slot, Term>,
    results: Vec<Term>,
}

impl<'p> Walker<'p> {
    pub fn new(program: &'p Program, is_second: bool, filler: Term) -> Self {
        let (slots, results) = (SecondaryMap::with_default(filler), vec![filler; program.steps.len()]);
        Self { program, is_second, at: Program::ENTRY, done: 0, slots, results }
    }

    pub fn segment(&self) -> &'p Segment {
        &self.program.segments[self.at]
    }

    pub fn is_at_join(&self, ground: &Ground<'_>) -> bool {
        match ground.shared_blocks {
            Some(count) => self.segment().label.is_some_and(|label| label < count),
            None => self.segment().is_join && (ground.meets_after_guards || !self.segment().ends_guard),
        }
    }

    /// Takes one way out of the branch at which it has halted, and runs on.
    pub fn go_to(&mut self, target: SegmentId, ground: &mut Ground<'_>) -> Halt<'p> {
        (self.at, self.done) = (target, 0);
        if self.is_at_join(ground) { Halt::Join } else { self.advance(ground) }
    }

    /// Goes to the start of `segment`, with `values` in its live slots.
    pub fn place(&mut self, segment: SegmentId, values: &[Term]) {
        (self.at, self.done) = (segment, 0);
        for (&slot, &value) in self.segment().live.iter().zip(values) {
            self.slots[slot] = value;
        }
    }

    /// The values of the slots that are live at `segment`.
    pub fn values_at(&self, segment: SegmentId) -> impl Iterator<Item = Term> {
        self.program.segments[segment].live.iter().map(|&slot| self.slots[slot])
    }

    pub fn slot(&self, slot: Slot) -> Term {
        self.slots[slot]
    }

    pub fn inputs(&self, step: StepId) -> Inputs {
        let mut inputs = Inputs::new();
        for &input in &self.program.step(step).inputs {
            inputs.push(self.results[input as usize]);
        }
        inputs
    }

    /// Gets past the event at which it has halted.
    pub fn answer(&mut self, event: StepId, token: Term) {
        self.results[event as usize] = token;
        self.done += 1;
    }

    /// Runs on, into the current segment even if that is a join.
    pub fn advance(&mut self, ground: &mut Ground<'_>) -> Halt<'p> {
        loop {
            let segment = self.segment();
            while let Some(&step) = segment.steps.get(self.done) {
                if let Action::Event(name, inst) = self.program.step(step).action {
                    return Halt::Event(name, step, inst);
                }
                if let Action::Touch(touch) = self.program.step(step).action {
                    let address = &mut self.results[self.program.step(step).inputs[0] as usize];
                    *address = ground.usual_address(self.is_second, *address, touch.bytes);
                }
                let mut result = self.evaluate(step, ground);
                if self.is_second && ground.addresses.is_some() {
                    result = ground.as_selection_sees(result);
                }
                if ground.history.has_cases()
                    && ground.shared_blocks.is_none()
                    && ground.terms[result].width == 1
                    && let Some(holds) = ground.history.value(&ground.terms, result, true, None)
                {
                    result = ground.terms.constant(1, holds.into());
                }
                self.results[step as usize] = result;
                self.done += 1;
            }
            ground.steps_done += segment.steps.len() + 1;
            for it in segment.assignments.iter() {
                self.slots[it.slot] = self.results[it.value as usize];
            }
            self.at = match segment.exit {
                Exit::Jump(next) => next,
                Exit::Branch(condition, targets, inst) => {
                    let condition = self.results[condition as usize];
                    let known = ground.terms.value(condition).map(|bit| bit != 0);
                    let Some(holds) = known
                        .or_else(|| ground.history.value(&ground.terms, condition, false, ground.horizon))
                    else {
                        return Halt::Branch(condition, targets, inst);
                    };
                    targets[usize::from(!holds)]
                }
                Exit::Return(ref slots, inst) => return Halt::Return(slots, inst),
                Exit::Unreachable => return Halt::Unreachable,
            };
            self.done = 0;
            if self.is_at_join(ground) {
                return Halt::Join;
            }
        }
    }

    fn evaluate(&self, id: StepId, ground: &mut Ground<'_>) -> Term {
        let (step, inputs, terms) = (self.program.step(id), self.inputs(id), &mut ground.terms);
        let span = |terms: &mut Terms, address: Term, width: u32, region: Term| {
            terms.span(address, width / 8, Region::from_u32(terms.value(region).unwrap_or(0) as u32))
        };
        let kind = match (step.action, inputs.as_slice()) {
            (Action::Constant(halves), _) => return terms.constant(step.width, join_halves(halves)),
            (Action::Read(slot), _) => return self.slots[slot],
            (Action::Undefined, _) => return terms.undefined(step.width),
            (Action::Op(op), _) => return terms.apply(op, step.width, &inputs),
            (Action::Lesser, &[a, b]) => return terms.make(Kind::Lesser, step.width, &terms.ordered(a, b)),
            (Action::Touch(touch), _) => {
                let region = ground.touch(self.is_second, self.segment().is_endless, touch, &inputs);
                return ground.terms.constant(step.width, region.as_u32().into());
            }
            (Action::Load(space, _), &[address, memory, region]) => {
                let span = span(terms, address, step.width, region);
                return terms.load(ground.atlas, space, span, memory);
            }
            (Action::Store(..), &[address, memory, value, region]) => {
                let span = span(terms, address, terms[value].width, region);
                return terms.store(ground.atlas, span, memory, value);
            }
            (Action::Assume, &[condition]) => return condition,
            (Action::Promise, &[held, value]) => {
                ground.promise(held, value);
                return value;
            }
            (Action::Invariant, &[condition]) => {
                ground.history.assume(terms, condition, true, false);
                return condition;
            }
            (Action::Interrupt, &[memory, changes]) if terms.value(changes) == Some(0) => return memory,
            (Action::Symbol(symbol), _) => Kind::Symbol(symbol),
            (Action::Apply(name, part), _) => Kind::Apply(name, part),
            (Action::Load(space, _), _) => Kind::Load(space),
            (Action::Clobber | Action::Interrupt, _) => Kind::Clobber,
            (
                Action::Lesser
                | Action::Promise
                | Action::Invariant
                | Action::Assume
                | Action::Store(..)
                | Action::Event(..),
                _,
            ) => {
                unreachable!("the lifter makes no such step")
            }
        };
        terms.make(kind, step.width, &inputs)
    }
}
