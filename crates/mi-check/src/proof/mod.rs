//! Proves two programs the same, by running them side by side on symbolic values.
//!
//! Each side runs up to its next event, open branch or return, and the two must then match. Where both reach
//! a point at which paths join, the paths [meet](meeting). No block of one side is matched with a block of
//! the other beforehand, so split edges, threaded jumps and renumbering need no special care.
//!
//! Meetings are entered in the order of their ranks. A path that reaches one that has been entered, such as
//! a back edge, must fit the state that was assumed there. If it does not, the proof goes back to that moment
//! with a weaker state. States only get weaker, so this ends.

mod facts;
mod meeting;
mod oracle;
mod query;
mod walker;

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use mi_core::ir::Inst;

use self::meeting::Meeting;
use self::oracle::Oracle;
use self::walker::{Halt, Walker};
use crate::program::{Pair, Program, SegmentId};
use crate::slots::{Holder, Slot, TOKEN_WIDTH};
use crate::solver::Solver;
use crate::terms::{Term, Terms};

/// How many joins a pair of paths may run through without meeting.
const LONGEST_DETOUR: u32 = 20_000;
/// How many joins the sides may run through in search of two at which they have the same values.
const LONGEST_CHASE: u32 = 12;
/// How many of the branches that lead to a failure the search for an input heeds.
const LONGEST_TRAIL: usize = 24;
/// How many terms a proof may make and carry for each step of the two programs, and at least.
const WORK_PER_STEP: usize = 400;
const LEAST_WORK: usize = 2_000_000;

/// What a proof rests on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rigour {
    Proved,
    /// Some equalities were only sampled, since z3 was absent or too slow.
    Sampled,
}

/// A value that may tell the two sides apart, with the slot that should start with it, if that is known.
pub type Suspect = (Option<Slot>, u128);

pub struct Failure {
    pub reason: String,
    pub suspects: Vec<Suspect>,
}

/// How a proof goes about it. Each of the later ways costs time, and can miss what an earlier one finds.
#[derive(Clone, Copy, PartialEq)]
enum Tactic {
    /// Meet wherever both sides reach a join, and match equal values.
    Plain,
    /// As [`Tactic::Facts`], but when one side has computed more, run the other through its join.
    CatchUp,
    /// As [`Tactic::Facts`], but meet only after branches, where the sides are sure to be in step.
    AfterBranches,
    /// Also carry known bits through meetings, and learn from the conditions of branches.
    Facts,
}

pub fn prove(pair: &Pair<'_>, solver: &mut Solver) -> Result<Rigour, Failure> {
    let mut attempt = |tactic: Tactic| {
        let outcome = Proof::new(pair, solver, tactic).run();
        outcome.inspect_err(|failure| log::debug!("{}: {}", pair.functions[0].name, failure.reason))
    };
    let first = attempt(Tactic::Plain);
    let later = [Tactic::CatchUp, Tactic::AfterBranches, Tactic::Facts];
    later.into_iter().fold(first, |outcome, tactic| outcome.or_else(|_| attempt(tactic)))
}

/// A segment of each side.
type Point = [SegmentId; 2];

/// A pair of paths that is yet to be followed.
struct Path {
    from: Point,
    /// The values of the live slots of one side, then of the other.
    state: Vec<Term>,
    trail: Trail,
}

/// The last of the turns that one way to some point has taken.
type Trail = Option<usize>;

struct Proof<'a> {
    pair: &'a Pair<'a>,
    tactic: Tactic,
    terms: Terms,
    oracle: Oracle<'a>,
    walkers: [Walker<'a>; 2],
    inputs: HashMap<Slot, Term>,
    meetings: HashMap<Point, Meeting>,
    /// The meetings that have arrivals and are not entered, by rank.
    waiting: BTreeSet<([u32; 2], Point)>,
    /// The meetings that are entered, in order. The position of one is its moment.
    entered: Vec<Point>,
    /// Where each arrival went, in order, with the moment at which its walk began.
    sent: Vec<(usize, Point)>,
    paths: Vec<Path>,
    /// Conditions that paths have taken to be true, each with the turns before it.
    turns: Vec<(Term, Trail)>,
    trail: Trail,
    work: usize,
}

impl<'a> Proof<'a> {
    fn new(pair: &'a Pair<'a>, solver: &'a mut Solver, tactic: Tactic) -> Self {
        let mut terms = Terms::default();
        let filler = terms.undefined(1);
        Self {
            pair,
            tactic,
            terms,
            oracle: Oracle::new(solver),
            walkers: pair.programs.each_ref().map(|program| Walker::new(program, filler)),
            inputs: HashMap::new(),
            meetings: HashMap::new(),
            waiting: BTreeSet::new(),
            entered: Vec::new(),
            sent: Vec::new(),
            paths: Vec::new(),
            turns: Vec::new(),
            trail: None,
            work: 0,
        }
    }

    fn run(mut self) -> Result<Rigour, Failure> {
        let start = [Program::ENTRY; 2];
        let state = self.live_slots(start).map(|slot| self.input(slot)).collect();
        self.meetings.entry(start).or_default().arrivals.push(state);
        self.waiting.insert(([0; 2], start));
        let limit = LEAST_WORK
            + WORK_PER_STEP * self.pair.programs.iter().map(|it| it.live_steps().count()).sum::<usize>();
        while let Some((_, point)) = self.waiting.pop_first() {
            let meeting = self.meetings.entry(point).or_default();
            if meeting.arrivals.is_empty() {
                continue;
            }
            let state = meeting.merge(&mut self.terms, self.tactic != Tactic::Plain);
            meeting.entered = Some((self.entered.len(), state.clone()));
            self.entered.push(point);
            let trail = meeting.trail;
            self.follow(Path { from: point, state, trail }, true)?;
            while let Some(path) = self.paths.pop() {
                self.follow(path, false)?;
            }
            if self.work + self.terms.len() > limit {
                return Err(self.failure("the proof grew too large".to_owned(), None));
            }
        }
        Ok(self.oracle.rigour)
    }

    fn input(&mut self, slot: Slot) -> Term {
        let info = self.pair.shared.slots[slot];
        if info.holder == Holder::Virtual {
            return self.terms.undefined(info.width);
        }
        *self.inputs.entry(slot).or_insert_with(|| self.terms.variable(info.width))
    }

    fn live(&self, side: usize, point: Point) -> &'a [Slot] {
        &self.pair.programs[side].segments[point[side]].live
    }

    fn live_slots(&self, point: Point) -> impl Iterator<Item = Slot> + use<'a> {
        self.live(0, point).iter().chain(self.live(1, point)).copied()
    }

    fn state_at(&self, point: Point) -> Vec<Term> {
        self.walkers[0].values_at(point[0]).chain(self.walkers[1].values_at(point[1])).collect()
    }

    /// Runs both sides until they meet, branch or return.
    fn follow(&mut self, Path { from, state, trail }: Path, has_met: bool) -> Result<(), Failure> {
        self.trail = trail;
        self.work += state.len() / 8 + 1;
        let (before, after) = state.split_at(self.live(0, from).len());
        self.walkers[0].place(from[0], before);
        self.walkers[1].place(from[1], after);
        let is_leaving = has_met && self.walkers.iter().all(|walker| walker.segment().is_join);
        let mut halts = self.walkers.each_mut().map(|walker| {
            if walker.segment().is_join && !is_leaving { Halt::Join } else { walker.advance(&mut self.terms) }
        });
        let mut detours = 0;
        loop {
            let lagging = match halts {
                [Halt::Join, Halt::Join]
                    if detours < LONGEST_CHASE
                        && let Some(side) = self.lagging() =>
                {
                    side
                }
                [Halt::Join, Halt::Join] if self.tactic != Tactic::AfterBranches => {
                    let point = self.walkers.each_ref().map(|walker| walker.at);
                    self.arrive(point, self.state_at(point));
                    return Ok(());
                }
                [Halt::Unreachable, _] => return Ok(()),
                [Halt::Join, _] => 0,
                [_, Halt::Join] => 1,
                [Halt::Event(name, before, inst), Halt::Event(other, after, _)] if name == other => {
                    let inputs =
                        self.walkers[0].inputs(before).into_iter().zip(self.walkers[1].inputs(after));
                    inputs.into_iter().try_for_each(|(before, after)| self.require(before, after, inst))?;
                    let token = self.terms.variable(TOKEN_WIDTH);
                    for (side, event) in [before, after].into_iter().enumerate() {
                        self.walkers[side].answer(event, token);
                        halts[side] = self.walkers[side].advance(&mut self.terms);
                    }
                    continue;
                }
                [Halt::Branch(before, first, inst), Halt::Branch(after, second, _)] => {
                    return self.fork([before, after], [first, second], inst, detours > 0);
                }
                [Halt::Return(slots, inst), Halt::Return(given, _)] => {
                    return self.compare_results(slots, given, inst);
                }
                [Halt::Event(.., inst) | Halt::Branch(.., inst) | Halt::Return(_, inst), _] => {
                    return Err(self.failure(format!("nothing matches `{}`", self.pair.quote(0, inst)), None));
                }
            };
            detours += 1;
            self.work += 1;
            if detours > LONGEST_DETOUR {
                return Err(
                    self.failure("no point was found at which the loops are in step".to_owned(), None)
                );
            }
            halts[lagging] = self.walkers[lagging].advance(&mut self.terms);
        }
    }

    /// The side that has yet to compute what the other has. A value is newer than those that it is made of.
    fn lagging(&self) -> Option<usize> {
        if self.tactic != Tactic::CatchUp {
            return None;
        }
        let values = |side: usize| self.walkers[side].values_at(self.walkers[side].at);
        let [before, after] = [0, 1].map(|side| {
            let others: HashSet<u128> = values(1 - side).map(|value| self.terms[value].sample).collect();
            let is_computed = |&value: &Term| !self.terms[value].inputs.is_empty();
            values(side)
                .filter(is_computed)
                .filter(|&value| !others.contains(&self.terms[value].sample))
                .max()
        });
        (before != after).then_some(usize::from(before > after))
    }

    /// Pairs the ways out of two branches. Paths that have run through a join meet here, or they never would.
    fn fork(
        &mut self,
        conditions: [Term; 2],
        mut targets: [[SegmentId; 2]; 2],
        inst: Inst,
        meets: bool,
    ) -> Result<(), Failure> {
        let [before, after] = conditions;
        let is_inverted = self.terms[before].sample != self.terms[after].sample;
        let after = if is_inverted { self.terms.not(after) } else { after };
        self.require(before, after, inst)?;
        if is_inverted {
            targets[1].reverse();
        }
        let trail = self.trail;
        for (way, condition) in [before, self.terms.not(before)].into_iter().enumerate() {
            self.trail = Some(self.turns.len());
            self.turns.push((condition, trail));
            let point = [targets[0][way], targets[1][way]];
            let mut state = self.state_at(point);
            if self.tactic != Tactic::Plain {
                facts::assume(&mut self.terms, [before, after], way == 0, &mut state);
            }
            if !meets {
                self.paths.push(Path { from: point, state, trail: self.trail });
            } else if !self.arrive(point, state) {
                break;
            }
        }
        Ok(())
    }

    fn compare_results(&mut self, slots: &[Slot], given: &[Slot], inst: Inst) -> Result<(), Failure> {
        slots.iter().try_for_each(|&slot| {
            let after = match given.binary_search(&slot) {
                Ok(_) => self.walkers[1].slot(slot),
                Err(_) => self.terms.undefined(self.pair.shared.slots[slot].width),
            };
            self.require(self.walkers[0].slot(slot), after, inst)
        })
    }

    fn require(&mut self, before: Term, after: Term, inst: Inst) -> Result<(), Failure> {
        if self.oracle.agree(&mut self.terms, before, after) {
            return Ok(());
        }
        let reason =
            format!("the values that reach `{}` were not shown to be equal", self.pair.quote(0, inst));
        let difference = self.terms.xor(before, after);
        let are_equal = self.terms.is_zero(difference);
        let goal = self.terms.not(are_equal);
        Err(self.failure(reason, Some(goal)))
    }

    /// The last attempt also looks for inputs that lead to the place of failure, and there make `goal` true.
    fn failure(&mut self, reason: String, goal: Option<Term>) -> Failure {
        if self.tactic != Tactic::Facts {
            return Failure { reason, suspects: Vec::new() };
        }
        let (never, always) = (self.terms.constant(1, 0), self.terms.constant(1, 1));
        let trail = std::iter::successors(self.trail, |&turn| self.turns[turn].1).take(LONGEST_TRAIL);
        let conditions: Vec<Term> = trail.map(|turn| self.turns[turn].0).chain(goal).collect();
        let all = conditions.into_iter().fold(always, |all, condition| self.terms.and(all, condition));
        let witness = self.oracle.tell_apart(&self.terms, all, never).unwrap_or_default();
        let slots: HashMap<Term, Slot> = self.inputs.iter().map(|(&slot, &term)| (term, slot)).collect();
        Failure {
            reason,
            suspects: witness.iter().map(|(term, value)| (slots.get(term).copied(), *value)).collect(),
        }
    }

    /// Hands a path to the meeting at `point`. Gives `false` if the proof has had to go back.
    fn arrive(&mut self, point: Point, mut state: Vec<Term>) -> bool {
        self.reconcile(point, &mut state);
        self.work += state.len() / 8 + 1;
        let meeting = self.meetings.entry(point).or_default();
        match meeting.entered {
            None => {
                meeting.trail = self.trail;
                meeting.arrivals.push(state);
                self.sent.push((self.entered.len(), point));
                self.wait(point);
            }
            Some((moment, _)) => {
                if !meeting.covers(&self.terms, &state) {
                    self.go_back(moment);
                    return false;
                }
            }
        }
        true
    }

    fn wait(&mut self, point: Point) {
        self.waiting.insert(([0, 1].map(|side| self.pair.programs[side].segments[point[side]].rank), point));
    }

    /// Forgets all that followed from the state at the meeting that was entered at `moment`.
    fn go_back(&mut self, moment: usize) {
        self.paths.clear();
        while let Some((_, point)) = self.sent.pop_if(|&mut (sent_at, _)| sent_at > moment) {
            self.meetings.entry(point).or_default().arrivals.pop();
        }
        for point in self.entered.split_off(moment) {
            self.meetings.entry(point).or_default().entered = None;
            self.wait(point);
        }
    }

    /// Makes values that agree one term, so that the meeting sees it. Only those without a twin are looked at.
    fn reconcile(&mut self, point: Point, state: &mut [Term]) {
        let slots = [0, 1].map(|side| self.live(side, point));
        let (before, after) = state.split_at_mut(slots[0].len());
        let shapes =
            |values: &[Term]| values.iter().map(|&value| self.terms[value].shape).collect::<HashSet<_>>();
        let (earlier, later) = (shapes(before), shapes(after));
        let mut by_sample = HashMap::new();
        for &value in after.iter() {
            let node = &self.terms[value];
            if !earlier.contains(&node.shape) {
                by_sample.entry((node.width, node.sample)).or_insert_with(Vec::new).push(value);
            }
        }
        for (value, slot) in before.iter_mut().zip(slots[0]) {
            let node = &self.terms[*value];
            let in_same_slot = slots[1].binary_search(slot).ok().map(|position| after[position]);
            if later.contains(&node.shape) && !(node.is_tainted && in_same_slot.is_some()) {
                continue;
            }
            let alike = by_sample.get(&(node.width, node.sample)).into_iter().flatten().copied().take(8);
            let mut candidates = in_same_slot.into_iter().chain(alike);
            *value =
                candidates.find(|&other| self.oracle.agree(&mut self.terms, *value, other)).unwrap_or(*value);
        }
    }
}
