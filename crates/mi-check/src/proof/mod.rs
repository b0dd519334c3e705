//! Proves two programs the same, by running them side by side on symbolic values.
//!
//! Each side runs up to its next event, open branch or return, and the two must then match. Where both reach
//! a point at which paths join, the paths [meet](meeting). No block of one side is matched with a block of
//! the other beforehand, so split edges, threaded jumps and renumbering need no special care. A branch that
//! only one side has makes two *cases*, in each of which both sides run again with its condition fixed.
//!
//! Meetings are entered in the order of their ranks. A path that reaches one that has been entered, such as
//! a back edge, must fit the state that was assumed there. If it does not, the proof goes back to that moment
//! with a weaker state. States only get weaker, so this ends.
//!
//! A load may fault, so the second side may only load what the first uses too. One that comes early is a
//! *debt*, which must be paid before the next call, return or trap, and before the next round of a loop.

mod blocks;
mod branches;
mod extremes;
mod facts;
mod history;
mod meeting;
mod oracle;
mod polynomial;
mod query;
mod sweep;
mod twins;
mod walker;

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use mi_core::ir::Inst;

use self::history::{History, Trail};
use self::meeting::{Arrival, KnownBits, Meeting};
use self::oracle::Oracle;
use self::walker::{Debt, Ground, Halt, Walker};
use crate::names::{Label, Name};
use crate::program::{Pair, Program, SegmentId, StepId};
use crate::slots::{Holder, Slot, TOKEN_WIDTH};
use crate::solver::Solver;
use crate::terms::{Term, Terms};

/// How many joins a pair of paths may run through without meeting.
const LONGEST_DETOUR: u32 = 20_000;
/// How many joins the sides may run through in search of two at which they have the same values.
const LONGEST_CHASE: u32 = 12;
/// How many of the branches that lead to a failure the search for an input heeds.
const LONGEST_TRAIL: usize = 64;
/// How many terms and steps a proof may make and run for each step of the two programs, and at least.
const WORK_PER_STEP: usize = 150;
const LEAST_WORK: usize = 1_000_000;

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
    /// Meet at the start of each [block](blocks) that both sides have.
    Blocks,
    /// Meet wherever both sides reach a join, and match equal values.
    Plain,
    /// Also make cases, and take each instruction that has a condition as one.
    Cases,
    /// As [`Tactic::Facts`], but when one side has computed more, run the other through its join.
    CatchUp,
    /// As [`Tactic::Facts`], but meet only after branches, where the sides are sure to be in step.
    AfterBranches,
    /// Make cases, carry known bits through meetings, and learn from the conditions of branches.
    Facts,
}

impl Tactic {
    fn learns_facts(self) -> bool {
        !matches!(self, Self::Blocks | Self::Plain | Self::Cases)
    }

    fn known_bits(self) -> KnownBits {
        match self {
            Self::Blocks => KnownBits::OutsideLoops,
            _ if self.learns_facts() => KnownBits::OfNarrowSlots,
            _ => KnownBits::None,
        }
    }
}

/// The proof that settles most rewrites.
pub fn prove_plainly(pair: &Pair<'_>, solver: &mut Solver) -> Result<Rigour, Failure> {
    solver.start_again();
    attempt(pair, solver, Tactic::Plain)
}

/// The proof for instruction selection. There is none unless the first function is generic.
pub fn prove_by_blocks(pair: &Pair<'_>, solver: &mut Solver) -> Option<Result<Rigour, Failure>> {
    blocks::shared_blocks(pair)?;
    solver.start_again();
    Some(attempt(pair, solver, Tactic::Blocks))
}

/// The other ways, for when that has failed.
pub fn prove_with_effort(pair: &Pair<'_>, solver: &mut Solver) -> Result<Rigour, Failure> {
    let later = [Tactic::CatchUp, Tactic::AfterBranches, Tactic::Facts];
    let first = attempt(pair, solver, Tactic::Cases);
    later.into_iter().fold(first, |outcome, tactic| outcome.or_else(|_| attempt(pair, solver, tactic)))
}

fn attempt(pair: &Pair<'_>, solver: &mut Solver, tactic: Tactic) -> Result<Rigour, Failure> {
    let outcome = Proof::new(pair, solver, tactic).run();
    outcome.inspect_err(|failure| log::debug!("{}: {}", pair.functions[0].name, failure.reason))
}

/// A segment of each side.
type Point = [SegmentId; 2];

/// A pair of paths that is yet to be followed. A state has the live slots of one side, then of the other.
#[derive(Clone)]
struct Path {
    from: Point,
    start: Arrival,
    has_met: bool,
    /// Its history at the last meeting.
    met_at: Trail,
    /// How many cases it has been split into, and the answers that its events have had so far.
    cases: u32,
    tokens: Vec<Term>,
}

struct Proof<'a> {
    pair: &'a Pair<'a>,
    tactic: Tactic,
    ground: Ground<'a>,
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
    work_limit: usize,
}

impl<'a> Proof<'a> {
    fn new(pair: &'a Pair<'a>, solver: &'a mut Solver, tactic: Tactic) -> Self {
        let (mut terms, atlas) =
            (Terms::new(pair.shared.slots.pointer_bits(), pair.splits_accesses), &pair.shared.atlas);
        let filler = terms.undefined(1);
        let meets_after_guards = tactic != Tactic::Cases;
        Self {
            pair,
            tactic,
            ground: Ground {
                terms,
                atlas,
                oracle: Oracle::new(solver, atlas),
                horizon: None,
                addresses: pair.splits_accesses.then(HashMap::new),
                history: History::default(),
                debts: Vec::new(),
                meets_after_guards,
                shared_blocks: (tactic == Tactic::Blocks).then(|| blocks::shared_blocks(pair)).flatten(),
                steps_done: 0,
            },
            walkers: [0, 1].map(|side| Walker::new(&pair.programs[side], side == 1, filler)),
            inputs: HashMap::new(),
            meetings: HashMap::new(),
            waiting: BTreeSet::new(),
            entered: Vec::new(),
            sent: Vec::new(),
            paths: Vec::new(),
            work_limit: LEAST_WORK
                + WORK_PER_STEP * pair.programs.iter().map(|it| it.live_steps().count()).sum::<usize>(),
        }
    }

    fn run(mut self) -> Result<Rigour, Failure> {
        let start = [Program::ENTRY; 2];
        let state = self.live_slots(start).map(|slot| self.input(slot)).collect();
        self.arrive(start, state)?;
        while let Some((_, point)) = self.waiting.pop_first() {
            let Some(start) = self.enter(point) else { continue };
            let met_at = start.trail;
            self.paths.push(Path { from: point, start, has_met: true, met_at, cases: 0, tokens: Vec::new() });
            while let Some(path) = self.paths.pop() {
                self.follow(path)?;
                if self.ground.steps_done + self.ground.terms.len() > self.work_limit
                    || self.ground.oracle.solver.is_overdue()
                {
                    return Err(Failure {
                        reason: "the proof grew too large".to_owned(),
                        suspects: Vec::new(),
                    });
                }
            }
        }
        Ok(self.ground.oracle.rigour)
    }

    /// What holds at a meeting, if any path has come to it.
    fn enter(&mut self, point: Point) -> Option<Arrival> {
        let (meeting, history) = (self.meetings.get_mut(&point)?, &self.ground.history);
        let trail = meeting.arrivals.iter().map(|it| it.trail).reduce(|a, b| history.common(a, b))?;
        let mut debts = Vec::new();
        for &debt in meeting.arrivals.iter().flat_map(|it| &it.debts) {
            debts.extend((!debts.contains(&debt)).then_some(debt));
        }
        let start = Arrival {
            state: meeting.merge(&mut self.ground.terms, self.tactic.known_bits()),
            trail: history.shortened(trail, meeting.shared_history),
            debts,
        };
        meeting.entered = Some((self.entered.len(), start.clone()));
        self.entered.push(point);
        Some(start)
    }

    fn input(&mut self, slot: Slot) -> Term {
        let info = self.pair.shared.slots[slot];
        if info.holder == Holder::Virtual {
            return self.ground.terms.undefined(info.width);
        }
        *self.inputs.entry(slot).or_insert_with(|| self.ground.terms.variable(info.width))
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
    fn follow(&mut self, mut path: Path) -> Result<(), Failure> {
        self.ground.history.move_to(path.start.trail);
        // An older condition might settle a branch on one side alone.
        self.ground.horizon = path.met_at.filter(|_| self.tactic == Tactic::Blocks);
        self.ground.debts.clone_from(&path.start.debts);
        self.ground.steps_done += path.start.state.len() / 4;
        let (before, after) = path.start.state.split_at(self.live(0, path.from).len());
        self.walkers[0].place(path.from[0], before);
        self.walkers[1].place(path.from[1], after);
        let is_leaving = path.has_met && self.walkers.iter().all(|walker| walker.is_at_join(&self.ground));
        let mut halts = self.walkers.each_mut().map(|walker| {
            if walker.is_at_join(&self.ground) && !is_leaving {
                Halt::Join
            } else {
                walker.advance(&mut self.ground)
            }
        });
        let (mut detours, mut events) = (0, 0);
        loop {
            let ends_block = |halt: &Halt<'_>| matches!(halt, Halt::Join | Halt::Branch(..));
            let lagging = match halts {
                [Halt::Unreachable, _] => return self.require_no_debts(&[]),
                _ if self.tactic == Tactic::Blocks && halts.iter().any(ends_block) => {
                    return self.end_block(path, halts);
                }
                [Halt::Join, Halt::Join]
                    if detours < LONGEST_CHASE
                        && let Some(side) = self.lagging() =>
                {
                    side
                }
                [Halt::Join, Halt::Join] if self.tactic != Tactic::AfterBranches => {
                    let point = self.walkers.each_ref().map(|walker| walker.at);
                    return self.arrive(point, self.state_at(point)).map(drop);
                }
                [_, Halt::Branch(condition, targets, _)] if self.is_guard(1, targets) => {
                    return self.split(path, condition, halts);
                }
                [Halt::Branch(condition, targets, _), _] if self.is_guard(0, targets) => {
                    return self.split(path, condition, halts);
                }
                [Halt::Join, _] => 0,
                [_, Halt::Join] => 1,
                [Halt::Event(name, before, inst), Halt::Event(other, after, _)]
                    if let Some(positions) = self.positions(name, other) =>
                {
                    self.compare_event(name, [before, after], &positions, inst)?;
                    if events == path.tokens.len() {
                        path.tokens.push(self.ground.terms.variable(TOKEN_WIDTH));
                    }
                    for (side, event) in [before, after].into_iter().enumerate() {
                        self.walkers[side].answer(event, path.tokens[events]);
                        halts[side] = self.walkers[side].advance(&mut self.ground);
                    }
                    events += 1;
                    continue;
                }
                [Halt::Branch(before, first, _), Halt::Branch(after, second, _)]
                    if let Some(is_inverted) = self.pair_up(before, after) =>
                {
                    let meets = detours > 0 || path.cases > 0;
                    return self.fork(&path, [before, after], [first, second], is_inverted, meets);
                }
                [Halt::Return(slots, inst), Halt::Return(given, _)] => {
                    return self.compare_results(slots, given, inst);
                }
                // Selection makes two branches of one on `a || b`. Fixing `a` settles both sides, as fixing the whole would not.
                [Halt::Branch(whole, ..), Halt::Branch(part, ..)] if self.is_joined_into(part, whole) => {
                    return self.split(path, part, halts);
                }
                // A switch becomes a tree of tests, which the second side may still be in when the first has left it.
                [Halt::Branch(first, ..), Halt::Branch(second, ..)]
                    if self.continues_case(second) && !self.continues_case(first) =>
                {
                    return self.split(path, second, halts);
                }
                [Halt::Branch(condition, ..), _] | [_, Halt::Branch(condition, ..)] => {
                    return self.split(path, condition, halts);
                }
                _ => return self.mismatch(halts),
            };
            detours += 1;
            if detours > LONGEST_DETOUR || self.ground.steps_done > self.work_limit {
                return self.fail("no point was found at which the loops are in step".to_owned(), None);
            }
            halts[lagging] = self.walkers[lagging].advance(&mut self.ground);
        }
    }

    fn positions(&self, before: Name, after: Name) -> Option<Vec<usize>> {
        self.pair.shared.names[before].positions_in(&self.pair.shared.names[after])
    }

    /// The side that has yet to compute what the other has. A value is newer than those that it is made of.
    fn lagging(&self) -> Option<usize> {
        if self.tactic != Tactic::CatchUp {
            return None;
        }
        let values = |side: usize| self.walkers[side].values_at(self.walkers[side].at);
        let [before, after] = [0, 1].map(|side| {
            let others: HashSet<u128> =
                values(1 - side).map(|value| self.ground.terms[value].sample).collect();
            let is_computed = |&value: &Term| !self.ground.terms[value].inputs.is_empty();
            values(side)
                .filter(is_computed)
                .filter(|&value| !others.contains(&self.ground.terms[value].sample))
                .max()
        });
        (before != after).then_some(usize::from(before > after))
    }

    fn compare_event(
        &mut self,
        name: Name,
        steps: [StepId; 2],
        positions: &[usize],
        inst: Inst,
    ) -> Result<(), Failure> {
        let [before, mut after] = [0, 1].map(|side| self.walkers[side].inputs(steps[side]));
        if let Some(index) =
            self.pair.shared.names[name].inputs.iter().position(|&it| it == Label::Slot(Slot::MEMORY))
        {
            let memory = &mut after[positions[index]];
            *memory = self.ground.terms.without_temporaries(self.ground.atlas, *memory);
        }
        before
            .into_iter()
            .zip(positions)
            .try_for_each(|(before, &at)| self.require(before, after[at], inst))?;
        if self.pair.shared.names[name].is_call {
            self.require_no_debts(&[])?;
            self.ground.history.note_call();
        }
        Ok(())
    }

    fn compare_results(&mut self, slots: &[Slot], given: &[Slot], inst: Inst) -> Result<(), Failure> {
        for &slot in slots {
            let after = match given.binary_search(&slot) {
                Ok(_) => self.walkers[1].slot(slot),
                Err(_) => self.ground.terms.undefined(self.pair.shared.slots[slot].width),
            };
            let mut values = [self.walkers[0].slot(slot), after];
            if slot == Slot::MEMORY && values[0] != values[1] {
                values = values.map(|memory| self.ground.terms.outside_frame(self.ground.atlas, memory));
            }
            self.require(values[0], values[1], inst)?;
        }
        self.require_no_debts(&[])
    }

    /// Strikes off the loads that the first side has made by now, with the promises that the second has used.
    fn pay_debts(&mut self) {
        for debt in std::mem::take(&mut self.ground.debts) {
            let ground = &mut self.ground;
            let address = ground.usual_address(true, debt.span.address, debt.span.bytes);
            let span = ground.terms.span(address, debt.span.bytes, debt.span.region);
            let mut bases: Vec<Term> =
                ground.history.touches(&ground.terms, span).map(|old| old.base).collect();
            bases.retain(|&base| ground.oracle.agree(&mut ground.terms, base, span.base));
            let is_promised = !debt.takes_promise
                || ground
                    .history
                    .touches(&ground.terms, span)
                    .any(|old| ground.atlas.regions.implies(old.region, span.region));
            if !is_promised || !ground.is_covered(span, |base| bases.contains(&base)) {
                ground.debts.push(debt);
            }
        }
    }

    fn require_no_debts(&mut self, allowed: &[Debt]) -> Result<(), Failure> {
        self.pay_debts();
        let Some(debt) = self.ground.debts.iter().find(|debt| !allowed.contains(debt)) else { return Ok(()) };
        self.fail(
            format!("`{}` may use memory that the first function does not", self.pair.quote(1, debt.inst)),
            None,
        )
    }

    fn require(&mut self, before: Term, after: Term, inst: Inst) -> Result<(), Failure> {
        let terms = &mut self.ground.terms;
        if self.ground.oracle.agree(terms, before, after) {
            return Ok(());
        }
        log::trace!("{}\nis not\n{}", terms.describe(before, after), terms.describe(after, before));
        let goal = (terms[before].width == terms[after].width).then(|| {
            let difference = terms.xor(before, after);
            let are_equal = terms.is_zero(difference);
            terms.not(are_equal)
        });
        self.fail(
            format!("the values that reach `{}` were not shown to be equal", self.pair.quote(0, inst)),
            goal,
        )
    }

    fn mismatch(&mut self, halts: [Halt<'_>; 2]) -> Result<(), Failure> {
        let quoted = halts.into_iter().enumerate().find_map(|(side, halt)| match halt {
            Halt::Event(.., inst) | Halt::Branch(.., inst) | Halt::Return(_, inst) => {
                Some(self.pair.quote(side, inst))
            }
            Halt::Join | Halt::Unreachable => None,
        });
        let reason = match (quoted, self.walkers[1].segment().label) {
            (None, Some(label)) => {
                format!("the conditions that lead to `bb.{label}` were not shown to be equal")
            }
            (quoted, _) => format!("nothing matches `{}`", quoted.unwrap_or_default()),
        };
        self.fail(reason, None)
    }

    /// Gives up, unless no input leads here and makes `goal` true. The last attempt also reports such an input.
    fn fail(&mut self, reason: String, goal: Option<Term>) -> Result<(), Failure> {
        if !matches!(self.tactic, Tactic::Facts | Tactic::Blocks) && !self.ground.history.has_cases() {
            return Err(Failure { reason, suspects: Vec::new() });
        }
        let (path, terms) = (self.path_condition(), &mut self.ground.terms);
        let all = goal.map_or(path, |goal| terms.and(path, goal));
        let Some(witness) = self.ground.oracle.satisfy(terms, all) else { return Ok(()) };
        let slots: HashMap<Term, Slot> = self.inputs.iter().map(|(&slot, &term)| (term, slot)).collect();
        Err(Failure {
            reason,
            suspects: witness.iter().map(|(term, value)| (slots.get(term).copied(), *value)).collect(),
        })
    }

    /// Hands a path to the meeting at `point`. Gives `false` if the proof has had to go back.
    fn arrive(&mut self, point: Point, mut state: Vec<Term>) -> Result<bool, Failure> {
        self.reconcile(point, &mut state);
        self.pay_debts();
        self.ground.steps_done += state.len() / 4;
        let (slots, live, trail) =
            (&self.pair.shared.slots, [0, 1].map(|side| self.live(side, point)), self.ground.history.trail());
        let meeting = self
            .meetings
            .entry(point)
            .or_insert_with(|| Meeting::new(slots, live, self.pair.splits_accesses));
        let Some((moment, entered)) = &meeting.entered else {
            meeting.arrivals.push(Arrival { state, trail, debts: self.ground.debts.clone() });
            self.sent.push((self.entered.len(), point));
            self.wait(point);
            return Ok(true);
        };
        // A debt may wait for the end of a loop, if that has one.
        let is_endless = self.pair.programs[0].segments[point[0]].is_endless;
        let allowed = if is_endless { Vec::new() } else { entered.debts.clone() };
        let (moment, assumed) = (*moment, entered.trail);
        let common = self.ground.history.common(assumed, trail);
        if common != assumed {
            meeting.shared_history = self.ground.history.depth(common);
        }
        let has_wide_registers = slots.pointer_bits() >= 32;
        if !meeting.covers(&mut self.ground.terms, &state, has_wide_registers) || common != assumed {
            self.go_back(moment);
            return Ok(false);
        }
        self.require_no_debts(&allowed).map(|()| true)
    }

    fn wait(&mut self, point: Point) {
        self.waiting.insert(([0, 1].map(|side| self.pair.programs[side].segments[point[side]].rank), point));
    }

    /// Forgets all that followed from the state at the meeting that was entered at `moment`.
    fn go_back(&mut self, moment: usize) {
        self.paths.clear();
        while let Some((_, point)) = self.sent.pop_if(|&mut (sent_at, _)| sent_at > moment) {
            self.meetings.entry(point).and_modify(|meeting| _ = meeting.arrivals.pop());
        }
        for point in self.entered.split_off(moment) {
            self.meetings.entry(point).and_modify(|meeting| meeting.entered = None);
            self.wait(point);
        }
    }

    /// The conjunction of the latest conditions of the path.
    fn path_condition(&mut self) -> Term {
        self.conjunction(self.ground.history.conditions_after(None).take(LONGEST_TRAIL).collect())
    }

    /// The term that says that each of `conditions` has its value.
    fn conjunction(&mut self, conditions: Vec<(Term, bool)>) -> Term {
        let terms = &mut self.ground.terms;
        conditions.into_iter().fold(terms.constant(1, 1), |all, (condition, holds)| {
            let condition = if holds { condition } else { terms.not(condition) };
            terms.and(all, condition)
        })
    }
}
