//! Puts a difference into words.

use hashbrown::HashSet;
use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst};
use mi_core::semantics::{Bits, MAX_WIDTH, Value};

use super::Trial;
use super::runner::{Halt, Trace};
use super::world::{Input, World};
use crate::names::{Label, Object};
use crate::program::Space;
use crate::slots::Slot;
use crate::verdict::{Difference, Outcome, Run};

/// How many blocks and values of a run a report keeps.
const LONGEST_RUN: usize = 10_000;

/// What one side made of something, and the instruction that did.
pub type Side = (String, Option<Inst>);

/// The first thing that differs in a run.
pub struct Mismatch {
    pub subject: String,
    pub sides: [Side; 2],
    /// Why it may mean nothing.
    pub doubt: Option<&'static str>,
}

impl Mismatch {
    pub fn new(subject: String, sides: [Side; 2]) -> Self {
        Self { subject, sides, doubt: None }
    }
}

impl Trial<'_> {
    /// Puts `mismatch` into words, with what the two sides did when they ran again with traces.
    pub(super) fn report(&mut self, world: &World<'_>, mismatch: Mismatch) -> Box<Difference> {
        let traces = self.runners.each_mut().map(|runner| {
            if !runner.has_returned() {
                runner.extend_trace();
            }
            runner.trace.take().unwrap_or_default()
        });
        let [before, after] = [0, 1].map(|side| {
            let ((value, inst), Trace { path, values }) = (mismatch.sides[side].clone(), &traces[side]);
            let others: HashSet<u128> =
                traces[1 - side].values.iter().flat_map(|(_, it)| parts(*it)).collect();
            let is_new = |value: &Bits| value.value().is_some_and(|number| !others.contains(&number));
            let run = Run {
                path: path[path.len().saturating_sub(LONGEST_RUN)..].to_vec(),
                values: values[values.len().saturating_sub(LONGEST_RUN)..]
                    .iter()
                    .map(|(inst, it)| (*inst, it.to_string()))
                    .collect(),
                first_stray: feeding(self.pair.functions[side], values, inst)
                    .filter(|(_, value)| is_new(value))
                    .last()
                    .map(|&(inst, _)| inst),
            };
            Outcome { value, source: inst.map(|inst| (inst, self.pair.quote(side, inst))), run }
        });
        Box::new(Difference {
            inputs: self.list_inputs(world, &mismatch.subject),
            subject: mismatch.subject,
            before,
            after,
        })
    }

    fn list_inputs(&self, world: &World<'_>, subject: &str) -> Vec<(String, String)> {
        let (function, shared) = (self.pair.functions[0], &self.pair.shared);
        let arguments =
            function.entry().into_iter().flat_map(|entry| &function.block(entry).live_ins).map(|it| it.reg);
        let arguments: Vec<Reg> = arguments.chain([shared.convention.stack_pointer]).collect();
        let mut all = self.runners.iter().flat_map(|runner| &runner.inputs);
        let concerns_stack = subject.contains("byte at")
            || subject.contains(&self.register_name(shared.convention.stack_pointer))
            || all
                .any(|(input, _)| matches!(*input, Input::Memory(_, address) if world.is_on_stack(address)));
        let mut listed: Vec<(String, String)> = Vec::new();
        for (side, &(input, value)) in
            [0, 1].into_iter().flat_map(|side| self.runners[side].inputs.iter().map(move |it| (side, it)))
        {
            let (name, value) = match input {
                Input::Slot(slot) => match self.holder(slot, arguments.iter().copied()) {
                    Some(reg) => {
                        (self.register_name(reg), self.join(reg, |slot, width| world.slot(slot, width)))
                    }
                    None => (shared.slots.name(slot), value),
                },
                Input::Symbol(symbol)
                    if matches!(shared.atlas.symbols[symbol].object, Object::Top | Object::Bottom)
                        && !concerns_stack =>
                {
                    continue;
                }
                Input::Symbol(symbol) => (shared.atlas.symbols[symbol].name.clone(), value),
                Input::Memory(Space::Flash, address) => (format!("flash[{address:#x}]"), value),
                Input::Memory(_, address) => (format!("[{address:#x}]"), value),
                Input::Answer(inst, _) => {
                    let text = self.pair.quote(side, inst);
                    (format!("a result of `{}`", text.split_once(", ").map_or(&*text, |it| it.0)), value)
                }
            };
            let entry = (name, value.to_string());
            let is_repeated = listed.contains(&entry) || side == 1 && matches!(input, Input::Answer(..));
            if !is_repeated {
                listed.push(entry);
            }
        }
        listed
    }

    /// The first of `regs` that `slot` is a part of. Flags go by their own names.
    pub(super) fn holder(&self, slot: Slot, mut regs: impl Iterator<Item = Reg>) -> Option<Reg> {
        let shared = &self.pair.shared;
        regs.find(|&reg| {
            let slots = shared.slots.of(reg);
            reg != shared.convention.status && slots.contains(&slot) && shared.slots.total(slots) <= MAX_WIDTH
        })
    }

    pub(super) fn register_name(&self, reg: Reg) -> String {
        format!("${}", self.pair.functions[0].tables().register_name(reg))
    }

    /// The value of a register of at most 128 bits, from those of its slots.
    pub(super) fn join(&self, reg: Reg, value: impl Fn(Slot, u32) -> Bits) -> Bits {
        let slots = &self.pair.shared.slots;
        let pieces = slots.of(reg).iter().map(|&slot| value(slot, slots[slot].width));
        pieces.reduce(|low, high| high.concat(low)).unwrap_or(Bits::unknown(1))
    }

    pub(super) fn label(&self, label: Label) -> String {
        match label {
            Label::Slot(slot) => self.pair.shared.slots.name(slot),
            Label::Operand(index) => format!("operand {index}"),
            Label::Role(role) => role.to_owned(),
        }
    }

    /// What a side was about to do.
    pub(super) fn describe(&self, side: usize, halt: Halt<'_>) -> Side {
        match halt {
            Halt::Event(name, _, inst) => {
                let signature = &self.pair.shared.names[name];
                let opcode =
                    signature.opcode.map(|opcode| self.pair.functions[side].tables().opcode_name(opcode));
                (opcode.unwrap_or(&signature.text).to_owned(), Some(inst))
            }
            Halt::Return(_, inst) => ("a return".to_owned(), Some(inst)),
            Halt::Undefined(inst) => ("a use of undefined bits".to_owned(), Some(inst)),
            Halt::Unreachable => {
                ("running off the end of a block".to_owned(), self.runners[side].last_branch)
            }
            Halt::OutOfSteps => ("no end".to_owned(), self.runners[side].last_branch),
        }
    }
}

/// The results of a run that flow through registers into `last`, the latest first.
fn feeding<'v>(
    function: &'v Function,
    values: &'v [(Inst, Bits)],
    last: Option<Inst>,
) -> impl Iterator<Item = &'v (Inst, Bits)> {
    let registers = move |inst: Inst, are_results: bool| {
        function
            .reg_operands(inst)
            .filter(move |(_, it)| it.is_def() == are_results && it.reg.is_some())
            .map(|(_, it)| it.reg)
    };
    let overlap =
        move |a: Reg, b: Reg| a == b || a.is_physical() && b.is_physical() && function.tables().overlap(a, b);
    let mut wanted: HashSet<Reg> = last.into_iter().flat_map(|inst| registers(inst, false)).collect();
    let end =
        values.iter().rposition(|&(inst, _)| Some(inst) == last).map_or(values.len(), |index| index + 1);
    values[..end].iter().rev().filter(move |&&(inst, _)| {
        let feeds = Some(inst) == last
            || registers(inst, true).any(|result| wanted.iter().any(|&reg| overlap(result, reg)));
        if feeds {
            for result in registers(inst, true) {
                wanted.remove(&result);
            }
            wanted.extend(registers(inst, false));
        }
        feeds
    })
}

/// A value, and the bytes and halves in which the other side may hold it.
fn parts(value: Bits) -> impl Iterator<Item = u128> {
    let lanes = move |width: u32| (0..value.width() / width).map(move |lane| value.lane(width, lane).ones());
    let sizes: &[u32] = if value.width() == 16 { &[8] } else { &[32, 64] };
    sizes.iter().flat_map(move |&width| lanes(width)).chain([value.ones()])
}
