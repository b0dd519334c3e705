//! Keeps debug values true while the values that they name move between registers and slots.

use mi_core::desc::Reg;
use mi_core::ir::{Operand, RegOperand};

use super::contents::InForce;
use super::local::LocalAllocator;
use super::moves::{Line, Storage};
use crate::bytes::{DebugValue, Port};
use crate::isa::{Regs, pair_register};
use crate::op::DBG_VALUE;

impl<'p> LocalAllocator<'p> {
    fn debug_value(&self, node: usize, index: usize) -> &'p DebugValue {
        &self.problem.graph.nodes[node].debug_values[index]
    }

    /// A register from which on all of `port` is held, by preference its home, or else its slot.
    fn locate(&self, debug_value: &DebugValue, port: &Port) -> Option<Storage> {
        let (function, registers, value) = (self.problem.function, &self.contents.registers, port.value());
        let firsts = match *port.values() {
            [low, high] => Regs::pairs_within([registers.holders(low), registers.holders(high)]),
            _ => registers.holders(value),
        };
        if let Some(first) = self.home(value).filter(|&home| firsts.has(home)).or(firsts.first()) {
            return Some(Storage::Register(first));
        }
        // Once the value is dead, another may take its slot.
        let is_stored = !port.is_word()
            && self.is_needed(value)
            && self.contents.stored.contains(&value)
            && function.opcode(debug_value.inst) == DBG_VALUE
            && function.operands(debug_value.inst)[1].as_imm().is_none();
        is_stored.then(|| self.slot(value))
    }

    /// Writes a debug instruction, and returns what it says of its first operand.
    fn write_debug_value(&mut self, debug_value: &DebugValue) -> Option<Storage> {
        let operand = |port: &Port| match (self.locate(debug_value, port), port.values()) {
            (_, values) if values.iter().all(|value| value.number().is_some()) => Storage::Constant(
                Operand::Imm(values.iter().rev().fold(0, |all, value| all << 8 | i64::from(value.0))),
            ),
            (Some(Storage::Register(low)), [_, _]) => {
                Storage::Constant(RegOperand::read(pair_register(low)).into())
            }
            (storage, _) => storage.unwrap_or(Storage::Constant(RegOperand::read(Reg::NONE).into())),
        };
        let operands =
            debug_value.ports.iter().filter_map(|port| Some((usize::from(port.operand?), operand(port))));
        let line = Line::DebugValue(operands.collect());
        self.code.nodes[self.node].push((line, Some(debug_value.inst)));
        self.locate(debug_value, debug_value.ports.first()?)
    }

    /// Puts this node's debug value at `index` in force, in place of one with the same variable and expression.
    pub fn describe(&mut self, index: usize) {
        let (node, graph, function) = (self.node, self.problem.graph, self.problem.function);
        let &DebugValue { inst, variable, .. } = self.debug_value(node, index);
        let said = self.write_debug_value(self.debug_value(node, index));
        let expression =
            |inst| function.operands(inst).iter().rfind(|operand| matches!(operand, Operand::Opaque(_)));
        self.contents.debug_values.retain(|entry| {
            entry.variable != variable
                || expression(graph.nodes[entry.node].debug_values[entry.index].inst) != expression(inst)
        });
        self.contents.debug_values.push(InForce { node, index, variable, said });
    }

    /// Where paths join, only what none of them changes stays in force. `is_loop` if some are still to be seen.
    pub fn join_debug_values(&self, in_force: &mut Vec<InForce>, is_loop: bool) {
        in_force.retain(|entry| !is_loop || self.problem.graph.last_described[entry.variable] < self.node);
        // The moves on the edges have not been followed.
        for entry in in_force.iter_mut().filter(|entry| matches!(entry.said, Some(Storage::Register(_)))) {
            entry.said = None;
        }
    }

    /// Says anew where the variables are whose values have moved.
    pub fn follow_debug_values(&mut self) {
        let mut moved = Vec::new();
        for position in 0..self.contents.debug_values.len() {
            let InForce { node, index, variable, said } = self.contents.debug_values[position];
            let debug_value = self.debug_value(node, index);
            let now = debug_value.ports.first().and_then(|port| self.locate(debug_value, port));
            // LLVM sees by itself that a register is overwritten.
            let has_moved = said != now && (now.is_some() || matches!(said, Some(Storage::Slot(_))));
            self.contents.debug_values[position].said = now;
            // A later one may be of the same part of the variable, and must have the last word.
            if has_moved || moved.contains(&variable) {
                self.write_debug_value(debug_value);
                moved.push(variable);
            }
        }
    }
}
