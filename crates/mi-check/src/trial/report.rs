//! Puts a difference into words.

use mi_core::desc::Reg;
use mi_core::ir::Inst;
use mi_core::semantics::{Bits, MAX_WIDTH, Value};

use super::Trial;
use super::runner::{Halt, Input};
use super::world::World;
use crate::names::Label;
use crate::program::Space;
use crate::slots::Slot;
use crate::verdict::{Difference, Outcome};

/// What one side made of something, and the instruction that did.
pub type Side = (String, Option<Inst>);

/// The first thing that differs in a run.
pub struct Mismatch {
    pub subject: String,
    pub sides: [Side; 2],
}

impl Trial<'_> {
    pub(super) fn report(&self, world: &World<'_>, mismatch: Mismatch) -> Box<Difference> {
        let [before, after] = [0, 1].map(|side| {
            let (value, inst) = mismatch.sides[side].clone();
            Outcome { value, source: inst.map(|inst| (inst, self.pair.quote(side, inst))) }
        });
        Box::new(Difference { inputs: self.list_inputs(world), subject: mismatch.subject, before, after })
    }

    fn list_inputs(&self, world: &World<'_>) -> Vec<(String, String)> {
        let (function, shared) = (self.pair.functions[0], &self.pair.shared);
        let arguments =
            function.entry().into_iter().flat_map(|entry| &function.block(entry).live_ins).map(|it| it.reg);
        let arguments: Vec<Reg> = arguments.chain([shared.convention.stack_pointer]).collect();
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
                Input::Symbol(symbol) => (shared.symbols[symbol].clone(), value),
                Input::Memory(Space::Flash, address) => (format!("flash[{address:#x}]"), value),
                Input::Memory(_, address) => (format!("[{address:#x}]"), value),
                Input::Answer(inst, _) => (format!("a result of `{}`", self.pair.quote(side, inst)), value),
            };
            let entry = (name, value.to_string());
            let is_repeated = listed.contains(&entry) || side == 1 && matches!(input, Input::Answer(..));
            listed.extend((!is_repeated).then_some(entry));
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
