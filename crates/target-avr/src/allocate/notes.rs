//! Keeps debug instructions true while the values that they name move between registers and slots.

use mi_core::desc::Reg;
use mi_core::ir::{Operand, RegOperand};

use super::moves::{Line, Location};
use super::place::Placer;
use super::registers::{self, has, members};
use super::ssa::{Note, Port};
use crate::op::DBG_VALUE;

/// A debug instruction that is in force, by its node and index.
#[derive(Clone, Copy)]
pub struct InForce {
    node: usize,
    index: usize,
    variable: usize,
    /// Where it last said that its first operand is.
    said: Whereabouts,
}

/// The first register or the slot of a value that can be found.
type Whereabouts = Option<Location>;

/// Keeps the notes of the variables that `others` describes by the same instructions.
pub fn meet(notes: &mut Vec<InForce>, others: &[InForce]) {
    let of = |notes: &[InForce], variable: usize| -> Vec<(usize, usize)> {
        notes.iter().filter(|own| own.variable == variable).map(|own| (own.node, own.index)).collect()
    };
    let before = notes.clone();
    notes.retain(|own| of(&before, own.variable) == of(others, own.variable));
    for own in notes {
        let other = others.iter().find(|other| (other.node, other.index) == (own.node, own.index));
        own.said = other.and_then(|other| other.said).filter(|&said| own.said == Some(said));
    }
}

impl<'p> Placer<'p> {
    fn note(&self, node: usize, index: usize) -> &'p Note {
        &self.problem.graph.nodes[node].notes[index]
    }

    /// A register that holds all of `port`, by preference its home, or else its slot.
    fn whereabouts(&self, note: &Note, port: &Port) -> Whereabouts {
        let (function, is_byte) = (self.problem.function, port.values().len() == 1);
        let holders = port.values().iter().zip(0..).map(|(&value, half)| self.state.holders(value) >> half);
        let firsts = holders.fold(if is_byte { !0 } else { registers::EVEN }, |all, own| all & own);
        let register = self.home(port.value()).filter(|&home| has(firsts, home)).or(members(firsts).next());
        // Once the value is dead, another may take its slot.
        let is_stored = is_byte
            && self.is_needed(port.value())
            && self.state.stored.contains(&port.value())
            && function.opcode(note.inst) == DBG_VALUE
            && function.operands(note.inst)[1].as_imm().is_none();
        register
            .map(Location::Register)
            .or(is_stored.then(|| Location::Slot(self.problem.webs.of(port.value()))))
    }

    /// Writes a debug instruction, and returns what it says of its first operand.
    fn write_note(&mut self, note: &Note) -> Whereabouts {
        let operand = |port: &Port| match (self.whereabouts(note, port), port.values()) {
            (_, values) if values.iter().all(|value| value.number().is_some()) => Location::Constant(
                Operand::Imm(values.iter().rev().fold(0, |all, value| all << 8 | i64::from(value.0))),
            ),
            (Some(Location::Register(low)), [_, _]) => {
                Location::Constant(RegOperand::read(registers::pair(low)).into())
            }
            (location, _) => location.unwrap_or(Location::Constant(RegOperand::read(Reg::NONE).into())),
        };
        let operands = note.ports.iter().filter_map(|port| Some((usize::from(port.operand?), operand(port))));
        let line = Line::Note(operands.collect());
        self.placed.code[self.node].push((line, Some(note.inst)));
        self.whereabouts(note, note.ports.first()?)
    }

    /// Puts a debug instruction in force, in place of one with the same variable and expression.
    pub fn describe(&mut self, node: usize, index: usize) {
        let (&Note { inst, variable, .. }, graph) = (self.note(node, index), self.problem.graph);
        let said = self.write_note(self.note(node, index));
        let function = self.problem.function;
        let expression = |inst| function.operands(inst).iter().rfind(|own| matches!(own, Operand::Opaque(_)));
        self.state.notes.retain(|own| {
            own.variable != variable
                || expression(graph.nodes[own.node].notes[own.index].inst) != expression(inst)
        });
        self.state.notes.push(InForce { node, index, variable, said });
    }

    /// Where paths join, only what none of them changes stays in force. `is_loop` if some are still to be seen.
    pub fn join_notes(&self, notes: &mut Vec<InForce>, is_loop: bool) {
        notes.retain(|own| !is_loop || self.problem.graph.last_described[own.variable] < self.node);
        // The moves on the edges have not been followed.
        notes.iter_mut().for_each(|own| _ = own.said.take_if(|said| matches!(said, Location::Register(_))));
    }

    /// Says anew where the variables are whose values have moved.
    pub fn follow_notes(&mut self) {
        let mut moved = Vec::new();
        for position in 0..self.state.notes.len() {
            let InForce { node, index, variable, said } = self.state.notes[position];
            let note = self.note(node, index);
            let now = note.ports.first().and_then(|port| self.whereabouts(note, port));
            // LLVM sees by itself that a register is overwritten.
            let has_moved = said != now && (now.is_some() || matches!(said, Some(Location::Slot(_))));
            self.state.notes[position].said = now;
            // A later note may be of the same part of the variable, and must have the last word.
            if has_moved || moved.contains(&variable) {
                self.write_note(note);
                moved.push(variable);
            }
        }
    }
}
