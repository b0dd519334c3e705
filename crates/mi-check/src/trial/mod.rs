//! Runs the two sides on the same concrete inputs, in step from event to event.
//!
//! A difference counts only if it does not hang on what an instruction without a definition computes: that
//! is, if both sides apply the same uninterpreted functions in the same way.

mod report;
mod runner;
mod steering;
mod world;

use cranelift_entity::EntitySet;
use hashbrown::HashSet;
use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Block, Inst};
use mi_core::semantics::{Bits, MAX_WIDTH, Value};

use self::report::Mismatch;
use self::runner::{Halt, Runner};
use self::steering::Steering;
use self::world::World;
use crate::names::{Label, Name};
use crate::program::{Action, Pair, Space, StepId, join_halves};
use crate::proof::Suspect;
use crate::random::mix;
use crate::slots::Slot;
use crate::verdict::Difference;

/// The most runs, and the most steps of all runs together beyond a hundred for each step of the program.
const RUNS: u64 = 3000;
const ALL_STEPS: usize = 3_000_000;
/// The most steps of one run, beyond four for each step of the program.
const STEPS: usize = 20_000;
/// How many times as long as the first function the second may run.
const SLACK: usize = 8;
/// How many times as many runs and steps may be steered.
const STEERED_EFFORT: usize = 10;

/// Some blocks of each side.
pub type Visited = [EntitySet<Block>; 2];

pub enum Finding {
    Differs(Box<Difference>),
    /// Why the runs show nothing either way.
    Doubt(String),
    /// No run differed. These blocks of each side ran ahead of something that was compared.
    Same(Visited),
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
    visited: Visited,
    steering: Option<Steering>,
}

pub fn search(pair: &Pair<'_>, suspects: &[Suspect]) -> Finding {
    run_many(Trial::new(pair), suspects, 1, |_| false)
}

/// Adds [steered](steering) runs until the blocks that are `visited` suffice, or the runs give out.
///
/// `None` means that one of them mismatched.
pub fn steer(pair: &Pair<'_>, visited: Visited, suffice: impl Fn(&Visited) -> bool) -> Option<Visited> {
    let trial = Trial { visited, steering: Some(Steering::default()), ..Trial::new(pair) };
    match run_many(trial, &[], STEERED_EFFORT, suffice) {
        Finding::Same(visited) => Some(visited),
        Finding::Differs(_) | Finding::Doubt(_) => None,
    }
}

fn run_many(
    mut trial: Trial<'_>,
    suspects: &[Suspect],
    effort: usize,
    suffice: impl Fn(&Visited) -> bool,
) -> Finding {
    let pair = trial.pair;
    let (constants, guessed) = (constants(pair, suspects), guessed(pair));
    let size = pair.programs[0].live_steps().count();
    let (steps, mut budget, mut doubt) = (STEPS + 4 * size, effort * (ALL_STEPS + 100 * size), None);
    for seed in 0..effort as u64 * RUNS {
        let mut world = World::new(pair, seed, &constants);
        // The first runs start from the values that broke the proof.
        let starts = suspects.iter().filter(|_| seed < 14).filter_map(|&(slot, value)| Some((slot?, value)));
        world.given.splice(0..0, starts);
        trial.runners[0].restart(steps);
        trial.runners[1].restart(SLACK * steps);
        trial.steering.iter_mut().for_each(Steering::restart);
        match trial.run(&world) {
            Ok(Ending::Quietly) => {}
            Ok(Ending::SecondHangs) => {
                _ = doubt.get_or_insert_with(|| "on some inputs only the first function ends".to_owned())
            }
            Err(_) if pair.frames_differ => {
                return Finding::Doubt("the two frames lie at different addresses".to_owned());
            }
            Err(mismatch) => {
                match trial.runners.iter().flat_map(|it| &it.applied).find(|name| guessed.contains(*name)) {
                    None => return Finding::Differs(trial.report(&world, mismatch)),
                    Some(&name) => {
                        let opcode = pair.shared.names[name].text.split(' ').next().unwrap_or_default();
                        doubt = Some(format!("the outcome depends on {opcode}, which has no definition"));
                    }
                }
            }
        }
        let spent = (SLACK + 1) * steps - trial.runners.iter().map(|runner| runner.steps_left).sum::<usize>();
        let Some(left) = budget.checked_sub(spent / 2).filter(|_| !suffice(&trial.visited)) else { break };
        budget = left;
    }
    doubt.map_or(Finding::Same(trial.visited), Finding::Doubt)
}

/// Runs the first side alone.
pub fn run_alone(pair: &Pair<'_>, inputs: &[(Reg, u128)]) -> Result<Vec<(Reg, Bits)>, String> {
    let (mut trial, mut world, slots) = (Trial::new(pair), World::new(pair, 0, &[]), &pair.shared.slots);
    inputs.iter().for_each(|&(reg, value)| world.give(pair, slots.of(reg), value));
    trial.runners[0].restart(ALL_STEPS);
    let mut token = 0;
    loop {
        match trial.runners[0].advance(&world, None) {
            Halt::Event(_, event, inst) => {
                token += 1;
                trial.runners[0].answer(event, inst, token);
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
    let [before, after]: [HashSet<Name>; 2] = pair.programs.each_ref().map(|program| {
        let actions = program.steps.iter().map(|step| step.action);
        actions
            .filter_map(|action| {
                if let Action::Apply(name, _) | Action::Event(name, _) = action { Some(name) } else { None }
            })
            .collect()
    });
    let is_guessed = |name: &Name| {
        let Some(opcode) = names[*name].opcode else { return false };
        // Calls of different functions are different, whatever the opcode means.
        let is_like = |other: &Name| {
            other == name || tables.desc(opcode).is(Traits::CALL) && names[*other].opcode == Some(opcode)
        };
        names[*name].may_commute
            || ![&before, &after].iter().all(|side| side.contains(name) || side.iter().any(is_like))
    };
    before.union(&after).copied().filter(is_guessed).collect()
}

impl<'p> Trial<'p> {
    fn new(pair: &'p Pair<'p>) -> Self {
        Self {
            pair,
            runners: [0, 1].map(|side| Runner::new(pair, side)),
            visited: Default::default(),
            steering: None,
        }
    }

    fn run(&mut self, world: &World<'_>) -> Result<Ending, Mismatch> {
        let mut token = 0;
        loop {
            let first = self.runners[0].advance(world, self.steering.as_mut());
            if matches!(first, Halt::Undefined(_) | Halt::Unreachable | Halt::OutOfSteps) {
                return Ok(Ending::Quietly);
            }
            match [first, self.runners[1].advance(world, self.steering.as_mut())] {
                [_, Halt::OutOfSteps] => return Ok(Ending::SecondHangs),
                [Halt::Event(name, before, first), Halt::Event(other, after, second)] if name == other => {
                    self.compare_event(world, name, [before, after], [first, second])?;
                    token = mix(token, 1);
                    self.runners[0].answer(before, first, token);
                    self.runners[1].answer(after, second, token);
                    self.note_visits();
                }
                [Halt::Return(slots, inst), Halt::Return(given, _)] => {
                    self.compare_results(world, slots, given, inst)?;
                    self.note_visits();
                    return Ok(Ending::Quietly);
                }
                halts => {
                    for (runner, halt) in self.runners.iter_mut().zip(halts) {
                        runner.applied.extend(if let Halt::Event(name, ..) = halt {
                            Some(name)
                        } else {
                            None
                        });
                    }
                    let sides = [0, 1].map(|side| self.describe(side, halts[side]));
                    return Err(Mismatch { subject: "what happens next".to_owned(), sides });
                }
            }
        }
    }

    fn note_visits(&mut self) {
        for (visited, runner) in self.visited.iter_mut().zip(&mut self.runners) {
            visited.extend(runner.block());
            visited.extend(runner.blocks.drain(..));
        }
    }

    fn compare_event(
        &self,
        world: &World<'_>,
        name: Name,
        steps: [StepId; 2],
        insts: [Inst; 2],
    ) -> Result<(), Mismatch> {
        let signature = &self.pair.shared.names[name];
        let [before, after] = [0, 1].map(|side| self.runners[side].inputs_of(steps[side]));
        for (index, &label) in signature.inputs.iter().enumerate() {
            let (values, event) =
                ([before[index], after[index]], || self.describe(0, Halt::Event(name, steps[0], insts[0])).0);
            let outcome = match label {
                Label::Slot(Slot::MEMORY) => self.compare_memory(world, Space::Data, |_| true),
                Label::Slot(Slot::STACK) => {
                    self.compare_memory(world, Space::Stack, |address| self.runners[0].is_pushed(address))
                }
                _ if values[0].admits(values[1]) => Ok(()),
                _ => Err(Mismatch {
                    subject: self.label(label),
                    sides: [0, 1].map(|side| (values[side].to_string(), Some(insts[side]))),
                }),
            };
            outcome.map_err(|mismatch| Mismatch {
                subject: format!("{} at {}", mismatch.subject, event()),
                ..mismatch
            })?;
        }
        Ok(())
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
        let mut registers = slots.iter().filter(|&&slot| slot != Slot::MEMORY && slot != Slot::STACK);
        if let Some(&slot) = registers.find(|&&slot| !held(0, slot).0.admits(held(1, slot).0)) {
            let reg =
                self.holder(slot, self.pair.functions[0].reg_operands(inst).map(|(_, operand)| operand.reg));
            let name = reg.map_or_else(|| self.pair.shared.slots.name(slot), |reg| self.register_name(reg));
            let sides = [0, 1].map(|side| {
                let value =
                    reg.map_or(held(side, slot).0, |reg| self.join(reg, |slot, _| held(side, slot).0));
                (value.to_string(), held(side, slot).1)
            });
            return Err(Mismatch { subject: format!("{name} at the return"), sides });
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
                return Err(Mismatch { subject: format!("the byte at {address:#x}"), sides });
            }
        }
        Ok(())
    }
}
