//! Chooses the constants that move, and copies the functions that must tell flash from RAM.

use std::collections::HashSet;

use super::flow::{Flow, Kind, Use};
use crate::avr::facts::is_known;
use crate::avr::loops::loops;
use crate::avr::optimize::cost::{Goal, words};
use crate::bridge::ir::{Opcode, Value};

/// How many calls deep functions are copied.
const DEEPEST_COPY: usize = 4;
/// A copy may take this many words, and one more for each byte of RAM that it frees.
const FREE_WORDS: f32 = 30.0;
/// A constant may need this many tests of a tag, and one more for each two bytes of the constants that share them.
const FREE_TESTS: u64 = 1;

pub struct Plan<'m> {
    pub flow: Flow<'m>,
    pub moved: Vec<Value<'m>>,
    /// The values that may point to a moved constant, and those of them that may also point to RAM.
    pub reached: HashSet<Value<'m>>,
    pub mixed: HashSet<Value<'m>>,
    /// The constants that stay, each with the use that keeps it.
    pub kept: Vec<(Value<'m>, Use<'m>)>,
}

fn function_of(inst: Value<'_>) -> Option<Value<'_>> {
    inst.opcode().map(|_| inst.block().function())
}

/// Whether `inst` is in a loop that neither calls nor waits for anything, where each cycle shows.
fn is_in_tight_loop(inst: Value<'_>) -> bool {
    let takes_long = |inst: Value<'_>| {
        inst.is_volatile() || inst.callee().is_some_and(|callee| !callee.name().starts_with("llvm."))
    };
    let innermost =
        loops(inst.block().function()).into_iter().rfind(|found| found.blocks.contains(&inst.block()));
    innermost.is_some_and(|found| !found.blocks.iter().flat_map(|block| block.instructions()).any(takes_long))
}

fn bytes<'m>(constants: &[Value<'m>], among: &HashSet<Value<'m>>) -> u64 {
    constants
        .iter()
        .filter(|constant| among.contains(constant))
        .filter_map(|constant| constant.certain_size())
        .sum()
}

impl<'m> Plan<'m> {
    /// With `minds_speed`, a table that code for speed reads stays in RAM.
    pub fn new(constants: Vec<Value<'m>>, minds_speed: bool) -> Self {
        let mut plan = Self {
            flow: Flow::new(&constants),
            moved: constants,
            reached: HashSet::new(),
            mixed: HashSet::new(),
            kept: Vec::new(),
        };
        plan.keep(|_, found| {
            let Some(function) = function_of(found.user) else { return true };
            // Text is read on its way out, which takes far longer.
            let is_text = || {
                found.user.ty().bits() == Some(8)
                    && found.pointer.underlying_object().has_opcode(Opcode::LLVMPHI)
                    && !is_in_tight_loop(found.user)
            };
            let is_hot = || {
                minds_speed
                    && Goal::of(function) == Goal::Speed
                    && found.user.has_opcode(Opcode::LLVMLoad)
                    && !is_text()
            };
            // Code in a section of its own may be a boot loader, which runs while the rest of flash is rewritten.
            found.kind == Kind::Escape || !function.section().is_empty() || is_hot()
        });
        plan
    }

    /// Leaves each constant in RAM that reaches a use which `is_barred`, and says whether there was one.
    fn keep(&mut self, is_barred: impl Fn(&Self, &Use<'m>) -> bool) -> bool {
        self.reached = self.flow.forwards(self.moved.clone());
        self.mixed = self.flow.mixed(&self.reached);
        let barred: Vec<Use<'m>> = self.uses().filter(|found| is_barred(self, found)).collect();
        for found in &barred {
            let sources = self.flow.backwards([found.pointer]);
            self.kept.extend(
                self.moved
                    .extract_if(.., |constant| sources.contains(constant))
                    .map(|constant| (constant, *found)),
            );
        }
        self.reached = self.flow.forwards(self.moved.clone());
        self.mixed = self.flow.mixed(&self.reached);
        !barred.is_empty()
    }

    /// The uses of pointers to the constants that move.
    pub fn uses(&self) -> impl Iterator<Item = Use<'m>> {
        self.flow.uses.iter().copied().filter(|found| self.reached.contains(&found.pointer))
    }

    /// Whether a use may meet a pointer to RAM as well as one to flash.
    pub fn needs_tag(&self, found: &Use<'m>) -> bool {
        let is_pure = |pointer: Value<'m>| self.reached.contains(&pointer) && !self.mixed.contains(&pointer);
        if found.kind != Kind::Compare {
            return !is_pure(found.pointer);
        }
        let sides = || found.user.operands().map(|side| side.converted_pointer().unwrap_or(side));
        !sides().any(Value::is_null) && !sides().all(is_pure)
    }

    fn can_test_tag(&self, found: &Use<'m>) -> bool {
        is_known("low-ram")
            && is_known("usual-layout")
            && is_known("text-at-zero")
            && match found.kind {
                Kind::Read => {
                    found.user.has_opcode(Opcode::LLVMLoad) && !is_in_tight_loop(found.user)
                        || found.user.callee().is_some()
                }
                Kind::Twin | Kind::Compare => true,
                Kind::Print | Kind::Escape => false,
            }
    }

    /// Gives the calls that pass only flash a copy of their callee, where the callee cannot test a tag.
    /// Returns each copy with its original.
    pub fn specialise(&mut self) -> Vec<(Value<'m>, Value<'m>)> {
        let mut copies = Vec::new();
        for _ in 0..DEEPEST_COPY {
            let stuck = self.flow.backwards(
                self.uses()
                    .filter(|found| self.needs_tag(found) && !self.can_test_tag(found))
                    .map(|found| found.pointer),
            );
            let Some(module) = self.moved.first().map(|constant| constant.module()) else { break };
            let count = copies.len();
            for function in module.definitions() {
                let parameters = function.parameters();
                let in_flash = |call: &Value<'m>| -> Vec<usize> {
                    let is_pure = |argument: Value<'m>| {
                        self.reached.contains(&argument) && !self.mixed.contains(&argument)
                    };
                    let is_stuck =
                        |parameter: &Value<'m>| stuck.contains(parameter) && self.mixed.contains(parameter);
                    (0..parameters.len())
                        .filter(|&index| is_stuck(&parameters[index]) && is_pure(call.operand(index)))
                        .collect()
                };
                let mut calls = function.calls();
                let Some(indices) = calls.iter().map(in_flash).find(|indices| !indices.is_empty()) else {
                    continue;
                };
                calls.retain(|call| in_flash(call) == indices);
                let passed = calls.iter().flat_map(|call| indices.iter().map(|&index| call.operand(index)));
                let freed = bytes(&self.moved, &self.flow.backwards(passed));
                if function.instructions().into_iter().map(words).sum::<f32>() <= FREE_WORDS + freed as f32 {
                    let copy = function.copy_function();
                    for call in calls {
                        call.set_callee(copy);
                    }
                    copies.push((copy, function));
                }
            }
            if copies.len() == count {
                break;
            }
            self.flow = Flow::new(&self.moved);
            self.keep(|_, _| false);
        }
        copies
    }

    /// Leaves the constants in RAM whose uses cannot tell the two kinds of pointer apart, or not at a fair price.
    pub fn settle(&mut self) {
        let is_worth_tests = |plan: &Self, found: &Use<'m>| {
            let sources = plan.flow.backwards([found.pointer]);
            let shared =
                plan.flow.forwards(sources.iter().copied().filter(|source| plan.reached.contains(source)));
            let tests = plan.uses().filter(|other| {
                other.kind != Kind::Compare && shared.contains(&other.pointer) && plan.needs_tag(other)
            });
            tests.count() as u64 <= FREE_TESTS + bytes(&plan.moved, &sources) / 2
        };
        while self.keep(|plan, found| {
            plan.needs_tag(found) && !(plan.can_test_tag(found) && is_worth_tests(plan, found))
        }) {}
    }

    /// The values that carry a tag if they point to flash. A pointer has it from its constant on, so that null stays null.
    pub fn tagged(&self) -> HashSet<Value<'m>> {
        let mut tagged: HashSet<Value<'m>> =
            self.uses().filter(|found| self.needs_tag(found)).map(|found| found.pointer).collect();
        loop {
            let count = tagged.len();
            // Two pointers that are compared must agree.
            let compared =
                self.uses().filter(|found| found.kind == Kind::Compare && tagged.contains(&found.pointer));
            let others: Vec<Value<'m>> = compared
                .flat_map(|found| found.user.operands())
                .map(|side| side.converted_pointer().unwrap_or(side))
                .collect();
            let sources = self.flow.backwards(tagged.into_iter().chain(others));
            tagged =
                self.flow.forwards(self.moved.iter().copied().filter(|constant| sources.contains(constant)));
            if tagged.len() == count {
                return tagged;
            }
        }
    }
}
