//! Runs the two sides on the same concrete inputs, in step from event to event.
//!
//! A difference counts only if a real program could make the run. So the first side must keep its own promises
//! about memory, and the two must apply the same uninterpreted functions to the same inputs.

mod footprint;
mod report;
mod runner;
mod threads;
mod world;

use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use mi_core::desc::{Reg, Traits};
use mi_core::ir::Inst;
use mi_core::semantics::{Bits, MAX_WIDTH, Value};

use self::footprint::Footprint;
use self::report::Mismatch;
use self::runner::{Halt, Runner};
use self::threads::Ordering;
use self::world::{Input, Map, World};
use crate::frame::Stage;
use crate::names::{Label, Name, OUTCOME};
use crate::program::{Action, Pair, Space, StepId, join_halves};
use crate::proof::Suspect;
use crate::random::mix;
use crate::slots::Slot;
use crate::verdict::{Difference, Effort};

/// The most runs, and the most steps of all runs together beyond thirty for each step of the program.
const RUNS: u64 = 3000;
const ALL_STEPS: usize = 1_500_000;
/// The most steps that go into finding the inputs that a difference does not need.
const MINIMISING_STEPS: usize = 300_000;
/// The most steps of one run, beyond four for each step of the program. Two of the runs may take longer.
const STEPS: usize = 20_000;
const LONG_RUN: usize = 400_000;
const LONG_SEEDS: [u64; 2] = [0, 3];
/// How many choices of the second function's undefined values may be tried to confirm a difference.
const FILLINGS: u64 = 8;
/// How many times as long as the first function the second may run.
const SLACK: usize = 8;

pub enum Finding {
    Differs(Box<Difference>),
    /// Why the runs show nothing either way.
    Doubt(String),
    /// No run differed.
    Same,
}

/// How a run ended, short of a mismatch.
enum Ending {
    Quietly,
    /// The first function went on to an event or a return, and the second did not.
    SecondHangs,
}

struct Trial<'p> {
    pair: &'p Pair<'p>,
    runners: [Runner<'p>; 2],
    footprint: Footprint,
    /// A movable event that the sides may have met in another order, or among other accesses.
    moved: Option<Name>,
}

pub fn search(pair: &Pair<'_>, suspects: &[Suspect], effort: Effort, deadline: Option<Instant>) -> Finding {
    if let Some(doubt) = pair.doubt {
        return Finding::Doubt(doubt.to_owned());
    }
    let (mut trial, map) = (Trial::new(pair), Map::new(pair));
    let (constants, guessed) = (constants(pair, suspects), guessed(pair));
    let size = pair.programs[0].live_steps().count();
    let (runs, mut budget) =
        if effort == Effort::Full { (RUNS, ALL_STEPS + 30 * size) } else { (RUNS / 100, STEPS + size) };
    let mut doubt = None;
    for seed in (0..runs).take_while(|_| deadline.is_none_or(|deadline| Instant::now() < deadline)) {
        let mut world = World::new(&map, seed, &constants);
        // The first runs start from the values that broke the proof.
        world
            .given
            .extend(suspects.iter().filter(|_| seed < 14).filter_map(|&(slot, value)| Some((slot?, value))));
        let steps =
            4 * size + if effort == Effort::Full && LONG_SEEDS.contains(&seed) { LONG_RUN } else { STEPS };
        trial.restart(steps);
        match trial.run(&world) {
            Ok(Ending::Quietly) => {}
            Ok(Ending::SecondHangs) => {
                _ = doubt.get_or_insert_with(|| "on some inputs only the first function ends".to_owned())
            }
            Err(mismatch) => {
                doubt = mismatch.doubt.map(str::to_owned).or_else(|| trial.guesswork(&guessed));
                if doubt.is_none() && !trial.differs_once_filled(&world, steps) {
                    doubt = Some("undefined bits of the second function may cancel out".to_owned());
                }
                if doubt.is_none() {
                    let idle = trial.idle_inputs(&mut world, &mismatch, steps);
                    trial.restart(steps);
                    for runner in trial.runners.iter_mut() {
                        runner.trace = Some(Default::default());
                    }
                    _ = trial.run(&world);
                    for runner in &mut trial.runners {
                        runner.inputs.retain(|(input, _)| !idle.contains(input));
                    }
                    return Finding::Differs(trial.report(&world, mismatch));
                }
            }
        }
        let spent = (SLACK + 1) * steps - trial.runners.iter().map(|runner| runner.steps_left).sum::<usize>();
        let Some(left) = budget.checked_sub(spent.min(2 * steps) / 2) else { break };
        budget = left;
    }
    doubt.map_or(Finding::Same, Finding::Doubt)
}

/// Runs the first side alone.
pub fn run_alone(pair: &Pair<'_>, inputs: &[(Reg, u128)]) -> Result<Vec<(Reg, Bits)>, String> {
    let (map, slots) = (Map::new(pair), &pair.shared.slots);
    let (mut trial, mut world) = (Trial::new(pair), World::new(&map, 0, &[]));
    for &(reg, value) in inputs {
        world.give(pair, slots.of(reg), value);
        world.stack_top =
            if reg == pair.shared.convention.stack_pointer { Some(value) } else { world.stack_top };
    }
    trial.restart(2 * ALL_STEPS);
    let mut token = 0;
    loop {
        match trial.runners[0].advance(&world, &mut trial.footprint) {
            Halt::Event(_, event, inst) => {
                token += 1;
                trial.runners[0].answer(event, inst, token);
            }
            Halt::Return(..) if trial.runners[0].has_guessed_float.is_some() => {
                return Err("floating point on which CPUs differ".to_owned());
            }
            Halt::Return(_, inst) => {
                let results = pair.functions[0].reg_operands(inst).map(|(_, operand)| operand.reg);
                let value = |reg: Reg| trial.join(reg, |slot, _| trial.runners[0].slot(&world, slot).0);
                return Ok(results
                    .filter(|&reg| slots.total(slots.of(reg)) <= MAX_WIDTH)
                    .map(|reg| (reg, value(reg)))
                    .collect());
            }
            halt => return Err(trial.describe(0, halt).0),
        }
    }
}

/// The numbers that inputs should often be near.
fn constants(pair: &Pair<'_>, suspects: &[Suspect]) -> Vec<u128> {
    let mut constants: Vec<u128> = suspects.iter().map(|&(_, value)| value).collect();
    for step in pair.programs.iter().flat_map(|program| program.live_steps()) {
        if let Action::Constant(halves) = step.action {
            constants.push(join_halves(halves));
        }
    }
    constants.sort_unstable();
    constants.dedup();
    constants
}

/// The uninterpreted functions and events that the rewrite may have replaced with equivalent ones.
fn guessed(pair: &Pair<'_>) -> HashSet<Name> {
    let (names, tables) = (&pair.shared.names, pair.functions[0].tables());
    let mut balance: HashMap<Name, i64> = HashMap::new();
    for (program, sign) in pair.programs.iter().zip([1, -1]) {
        for step in &program.steps {
            if let Action::Apply(name, _) | Action::Event(name, _) = step.action {
                *balance.entry(name).or_default() += sign;
            }
        }
    }
    let is_guessed = |&(&name, &excess): &(&Name, &i64)| {
        let Some(opcode) = names[name].opcode.filter(|_| excess != 0) else { return false };
        // Calls of different functions are different, whatever the opcode means.
        let is_like =
            |(&other, &theirs): (&Name, &i64)| names[other].opcode == Some(opcode) && theirs == -excess;
        !(tables.desc(opcode).is(Traits::CALL) && balance.iter().any(is_like))
    };
    balance.iter().filter(is_guessed).map(|(&name, _)| name).collect()
}

impl<'p> Trial<'p> {
    fn new(pair: &'p Pair<'p>) -> Self {
        Self {
            pair,
            runners: [0, 1].map(|side| Runner::new(pair, side)),
            footprint: Footprint::default(),
            moved: None,
        }
    }

    fn restart(&mut self, steps: usize) {
        self.runners[0].restart(steps);
        self.runners[1].restart(SLACK * steps);
        self.footprint.clear();
        self.moved = None;
    }

    /// Whether a run still differs with numbers for the second side's undefined values. As unknown bits, they make
    /// `a ^ b ^ b` unknown too.
    fn differs_once_filled(&mut self, world: &World<'_>, steps: usize) -> bool {
        (0..FILLINGS).any(|seed| {
            self.restart(steps);
            self.runners[1].filling = Some(seed);
            !matches!(self.run(world), Ok(Ending::Quietly))
        })
    }

    /// The registers and bytes that the last run read, and with other values of which it differs just as it did.
    fn idle_inputs(&mut self, world: &mut World<'_>, mismatch: &Mismatch, steps: usize) -> Vec<Input> {
        let inputs = self.runners.iter().flat_map(|runner| &runner.inputs).map(|&(input, _)| input);
        let mut idle: Vec<Input> =
            inputs.filter(|input| matches!(input, Input::Slot(_) | Input::Memory(..))).collect();
        // A long run reads thousands of bytes, and each takes three more runs. Those that are not tried count as needed.
        let taken = (SLACK + 1) * steps - self.runners.iter().map(|runner| runner.steps_left).sum::<usize>();
        idle.truncate(MINIMISING_STEPS / (3 * taken.max(1)));
        // With another value a loop may not end. A run that differs just as before is about as long as before.
        let steps = steps.min(2 * taken + 100);
        idle.retain(|&input| {
            [u128::MAX, 1, 0x5555_5555_5555_5555_aaaa_aaaa_aaaa_aaaa].into_iter().all(|bits| {
                world.varied = Some((input, bits));
                self.restart(steps);
                self.run(world).is_err_and(|other| {
                    (&other.subject, &other.sides) == (&mismatch.subject, &mismatch.sides)
                })
            })
        });
        world.varied = None;
        idle
    }

    /// Says so if the run has hung on what an instruction without a definition computes.
    fn guesswork(&self, guessed: &HashSet<Name>) -> Option<String> {
        let [before, after] = self.runners.each_ref().map(|runner| &runner.applied);
        let replaced = before.iter().chain(after).filter(|(name, _)| guessed.contains(name));
        let settled = self.runners[0].applied_to_undefined.difference(after);
        let suspects = replaced.chain(after.difference(before)).chain(settled).map(|&(name, _)| name);
        // A routine says more than one of its results.
        let name =
            suspects.min_by_key(|&name| (self.pair.shared.names[name].text == OUTCOME, name)).or(self.moved);
        // Where only the first side computes, its result may be one that a pass has folded.
        let floats = self.runners[0].has_guessed_float.filter(|_| before.difference(after).next().is_some());
        let name = name.or(floats).or(self.runners[0].has_guessed_address)?;
        let signature = &self.pair.shared.names[name];
        let what = signature
            .opcode
            .map_or(signature.text.as_str(), |opcode| self.pair.functions[0].tables().opcode_name(opcode));
        Some(format!("the outcome depends on {what}, which has no definition"))
    }

    fn run(&mut self, world: &World<'_>) -> Result<Ending, Mismatch> {
        let (mut token, names) = (0, &self.pair.shared.names);
        loop {
            let first = self.runners[0].advance(world, &mut self.footprint);
            if matches!(first, Halt::Undefined(_) | Halt::Unreachable | Halt::OutOfSteps) {
                return Ok(Ending::Quietly);
            }
            let halts = [first, self.runners[1].advance(world, &mut self.footprint)];
            // What a store without a definition does to memory lasts. Arithmetic only matters while it is compared.
            let last_store = self.moved.filter(|&name| self.may_store(name));
            self.moved = last_store.or(halts.into_iter().find_map(|halt| match halt {
                Halt::Event(name, ..) if names[name].is_movable => Some(name),
                _ => None,
            }));
            match halts {
                [_, Halt::OutOfSteps] => return Ok(Ending::SecondHangs),
                [Halt::Event(name, before, first), Halt::Event(other, after, second)]
                    if let Some(positions) = names[name].positions_in(&names[other]) =>
                {
                    self.compare_event(world, name, [before, after], &positions, [first, second])?;
                    if names[name].is_call {
                        self.footprint.note_call();
                    }
                    let ordering = Ordering::of(self.pair.functions[0], first);
                    for (runner, inst) in self.runners.iter_mut().zip([first, second]) {
                        runner.synchronise(world, &self.footprint, ordering, inst);
                    }
                    token = mix(token, 1);
                    self.runners[0].answer(before, first, token);
                    self.runners[1].answer(after, second, token);
                }
                [Halt::Return(slots, inst), Halt::Return(given, _)] => {
                    self.compare_results(world, slots, given, inst)?;
                    return self.compare_footprints().map(|()| Ending::Quietly);
                }
                halts => return Err(self.parting(halts)),
            }
        }
    }

    fn may_store(&self, name: Name) -> bool {
        let tables = self.pair.functions[0].tables();
        self.pair.shared.names[name].opcode.is_some_and(|opcode| tables.desc(opcode).is(Traits::MAY_STORE))
    }

    /// The mismatch of two sides that are about to do different things.
    fn parting(&mut self, halts: [Halt<'_>; 2]) -> Mismatch {
        let (names, functions) = (&self.pair.shared.names, self.pair.functions);
        let events =
            halts.map(|halt| if let Halt::Event(name, _, inst) = halt { Some((name, inst)) } else { None });
        for (runner, event) in self.runners.iter_mut().zip(events) {
            runner
                .applied
                .extend(event.filter(|&(name, _)| names[name].opcode.is_some()).map(|(name, _)| (name, 0)));
        }
        let has_lost_operands = |(name, inst): (Name, Inst)| {
            names[name].text.starts_with("a volatile") && functions[1].memory(inst).is_empty()
        };
        let doubt = match events {
            [Some((before, _)), Some((after, _))]
                if names[before].is_call && names[before].text == names[after].text =>
            {
                Some("a call lists other registers")
            }
            [_, Some(event)]
                if has_lost_operands(event)
                    && functions[0].all_insts().any(|it| !functions[0].memory(it).is_empty()) =>
            {
                Some("an access has lost its memory operand, and may not be volatile")
            }
            _ => None,
        };
        Mismatch {
            subject: "what happens next".to_owned(),
            sides: [0, 1].map(|side| self.describe(side, halts[side])),
            doubt,
        }
    }

    fn compare_footprints(&self) -> Result<(), Mismatch> {
        let Some((address, inst, is_store)) = self.footprint.first_excess() else { return Ok(()) };
        let [before, after] =
            if is_store { ["not written", "written"] } else { ["not read", "read, which may fault"] };
        Err(Mismatch::new(
            format!("the use of the byte at {address:#x}"),
            [(before.to_owned(), None), (after.to_owned(), Some(inst))],
        ))
    }

    fn compare_event(
        &self,
        world: &World<'_>,
        name: Name,
        steps: [StepId; 2],
        positions: &[usize],
        insts: [Inst; 2],
    ) -> Result<(), Mismatch> {
        let Pair { shared, stage, .. } = self.pair;
        let [before, after] = [0, 1].map(|side| self.runners[side].inputs_of(steps[side]));
        let inputs = || {
            shared.names[name]
                .inputs
                .iter()
                .zip(&before)
                .zip(positions)
                .map(|((&label, &value), &at)| (label, [value, after[at]]))
        };
        let is_stack_pointer = |label: Label| matches!(label, Label::Slot(slot) if shared.slots.of(shared.convention.stack_pointer).contains(&slot));
        // Where the first function's stack pointer stands is only a guess, on which the places of arguments rest.
        let is_guess = *stage == Stage::BeingLaidOut
            && inputs().any(|(label, values)| is_stack_pointer(label) && values[0] != values[1]);
        let pointers = inputs().filter(|&(label, _)| is_stack_pointer(label)).map(|(_, values)| values[1]);
        let pointer = pointers.reduce(|low, high| high.concat(low)).and_then(|pointer| pointer.value());
        // No callee reads below the stack pointer, or the part of an argument's place that only a push fills.
        let is_unread = |address: u128| {
            world.is_in_frame(address) && pointer.is_some_and(|pointer| address < pointer)
                || world.is_below_open_frame(address)
                || world.is_in_frame(address) && world.is_in_temporary(address)
                || pointer.is_none() && world.is_in_frame(address) && self.was_pushed(address)
        };
        for (label, values) in inputs() {
            let outcome = match label {
                Label::Slot(Slot::MEMORY) => self.compare_memory(world, Space::Data, |address| {
                    let is_stored = self.runners[0].data.contains_key(&address);
                    match Ordering::of(self.pair.functions[0], insts[0]) {
                        Ordering::Relaxed => false,
                        Ordering::Acquire => !is_stored && !is_unread(address),
                        Ordering::Full => is_stored || !is_unread(address),
                    }
                }),
                Label::Slot(Slot::ARGUMENTS) => {
                    self.compare_memory(world, Space::Stack, |address| self.runners[0].is_pushed(address))
                }
                _ if values[0].admits(values[1]) => Ok(()),
                _ => Err(Mismatch::new(
                    self.label(label),
                    [0, 1].map(|side| (values[side].to_string(), Some(insts[side]))),
                )),
            };
            outcome.map_err(|mismatch| Mismatch {
                subject: format!(
                    "{} at {}",
                    mismatch.subject,
                    self.describe(0, Halt::Event(name, steps[0], insts[0])).0
                ),
                doubt: is_guess
                    .then_some("the stack pointer at a call is not where the frame's size puts it"),
                ..mismatch
            })?;
        }
        Ok(())
    }

    /// Whether the second side has last written the byte at `address` with a push.
    fn was_pushed(&self, address: u128) -> bool {
        let (function, pointer) = (self.pair.functions[1], self.pair.shared.convention.stack_pointer);
        self.runners[1].data.get(&address).is_some_and(|&(_, inst)| function.writes_reg(inst, pointer))
    }

    fn compare_results(
        &self,
        world: &World<'_>,
        slots: &[Slot],
        given: &[Slot],
        inst: Inst,
    ) -> Result<(), Mismatch> {
        let held = |side: usize, slot: Slot| match self.runners[side].slot(world, slot) {
            (value, _) if side == 1 && given.binary_search(&slot).is_err() => {
                (Bits::unknown(value.width()), None)
            }
            held => held,
        };
        let mut registers = slots.iter().filter(|&&slot| slot != Slot::MEMORY);
        if let Some(&slot) = registers.find(|&&slot| !held(0, slot).0.admits(held(1, slot).0)) {
            let reg =
                self.holder(slot, self.pair.functions[0].reg_operands(inst).map(|(_, operand)| operand.reg));
            let name = reg.map_or_else(|| self.pair.shared.slots.name(slot), |reg| self.register_name(reg));
            let sides = [0, 1].map(|side| {
                let value =
                    reg.map_or(held(side, slot).0, |reg| self.join(reg, |slot, _| held(side, slot).0));
                (value.to_string(), held(side, slot).1)
            });
            let is_result = self.pair.functions[0].reg_operands(inst).any(|(_, it)| {
                self.pair.shared.slots.of(it.reg).contains(&slot)
                    && it.reg != self.pair.shared.convention.status
            });
            let doubt = (!is_result && self.pair.shared.convention.preserved.is_none())
                .then_some("the calling convention is not known");
            return Err(Mismatch { subject: format!("{name} at the return"), sides, doubt });
        }
        let outcome = self.compare_memory(world, Space::Data, |address| !world.is_in_frame(address));
        outcome.map_err(|mismatch| Mismatch {
            subject: format!("{} at the return", mismatch.subject),
            ..mismatch
        })
    }

    fn compare_memory(
        &self,
        world: &World<'_>,
        space: Space,
        is_seen: impl Fn(u128) -> bool,
    ) -> Result<(), Mismatch> {
        let stored = self
            .runners
            .each_ref()
            .map(|runner| if space == Space::Stack { &runner.stack } else { &runner.data });
        let width = self.runners[0].address_width.max(self.runners[1].address_width);
        for &address in stored[0].keys().chain(stored[1].keys()).filter(|&&address| is_seen(address)) {
            let [before, after] = [0, 1].map(|side| match stored[side].get(&address) {
                Some(&(value, inst)) => (value, Some(inst)),
                None => (self.runners[side].background(world, space, address, width), None),
            });
            if !before.0.admits(after.0) {
                let sides = [before, after].map(|(value, inst)| (value.to_string(), inst));
                return Err(Mismatch::new(format!("the byte at {address:#x}"), sides));
            }
        }
        Ok(())
    }
}
