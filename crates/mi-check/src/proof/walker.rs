//! Runs one side on symbolic values, up to the next point where the other side has to keep step.

use cranelift_entity::SecondaryMap;
use mi_core::ir::Inst;

use crate::names::Name;
use crate::program::{Action, Exit, Program, Segment, SegmentId, StepId, join_halves};
use crate::slots::Slot;
use crate::terms::{Inputs, Kind, Term, Terms};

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
    pub at: SegmentId,
    /// How many steps of the segment are done.
    done: usize,
    slots: SecondaryMap<Slot, Term>,
    results: Vec<Term>,
}

impl<'p> Walker<'p> {
    pub fn new(program: &'p Program, filler: Term) -> Self {
        let (slots, results) = (SecondaryMap::with_default(filler), vec![filler; program.steps.len()]);
        Self { program, at: Program::ENTRY, done: 0, slots, results }
    }

    pub fn segment(&self) -> &'p Segment {
        &self.program.segments[self.at]
    }

    /// Goes to the start of `segment`, with `values` in its live slots.
    pub fn place(&mut self, segment: SegmentId, values: &[Term]) {
        (self.at, self.done) = (segment, 0);
        self.segment().live.iter().zip(values).for_each(|(&slot, &value)| self.slots[slot] = value);
    }

    /// The values of the slots that are live at `segment`.
    pub fn values_at(&self, segment: SegmentId) -> impl Iterator<Item = Term> {
        self.program.segments[segment].live.iter().map(|&slot| self.slots[slot])
    }

    pub fn slot(&self, slot: Slot) -> Term {
        self.slots[slot]
    }

    pub fn inputs(&self, step: StepId) -> Inputs {
        self.program.step(step).inputs.iter().map(|&input| self.results[input as usize]).collect()
    }

    /// Gets past the event at which it has halted.
    pub fn answer(&mut self, event: StepId, token: Term) {
        self.results[event as usize] = token;
        self.done += 1;
    }

    /// Runs on, into the current segment even if that is a join.
    pub fn advance(&mut self, terms: &mut Terms) -> Halt<'p> {
        loop {
            let segment = self.segment();
            while let Some(&step) = segment.steps.get(self.done) {
                if let Action::Event(name, inst) = self.program.step(step).action {
                    return Halt::Event(name, step, inst);
                }
                self.results[step as usize] = self.evaluate(step, terms);
                self.done += 1;
            }
            segment.assignments.iter().for_each(|it| self.slots[it.slot] = self.results[it.value as usize]);
            self.at = match segment.exit {
                Exit::Jump(next) => next,
                Exit::Branch(condition, targets, inst) => {
                    let condition = self.results[condition as usize];
                    let Some(holds) = terms.value(condition) else {
                        return Halt::Branch(condition, targets, inst);
                    };
                    targets[usize::from(holds == 0)]
                }
                Exit::Return(ref slots, inst) => return Halt::Return(slots, inst),
                Exit::Unreachable => return Halt::Unreachable,
            };
            self.done = 0;
            if self.segment().is_join {
                return Halt::Join;
            }
        }
    }

    fn evaluate(&self, id: StepId, terms: &mut Terms) -> Term {
        let (step, inputs) = (self.program.step(id), self.inputs(id));
        let kind = match (step.action, inputs.as_slice()) {
            (Action::Constant(halves), _) => return terms.constant(step.width, join_halves(halves)),
            (Action::Read(slot), _) => return self.slots[slot],
            (Action::Undefined, _) => return terms.undefined(step.width),
            (Action::Op(op), _) => return terms.apply(op, step.width, &inputs),
            (Action::Lesser, &[a, b]) => return terms.make(Kind::Lesser, step.width, &terms.ordered(a, b)),
            (Action::Load(space), &[address, memory]) => {
                return terms.load(space, address, memory, step.width);
            }
            (Action::Store(..), &[address, memory, value]) => return terms.store(address, memory, value),
            (Action::Symbol(symbol), _) => Kind::Symbol(symbol),
            (Action::Apply(name, part), _) => Kind::Apply(name, part),
            (Action::Load(space), _) => Kind::Load(space),
            (Action::Clobber, _) => Kind::Clobber,
            (Action::Lesser | Action::Store(..) | Action::Event(..), _) => {
                unreachable!("the lifter makes no such step")
            }
        };
        terms.make(kind, step.width, &inputs)
    }
}
