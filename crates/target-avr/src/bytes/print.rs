//! The graph as text, for `-avr-print-bytes`.
//!
//! ```text
//! node 1, bb.1, 10.0 times, from 0 1:
//!   v3 = phi 0, v4
//!   v4 = ADDRdRr v3, v1
//!   store Pointer(2) v5:v6, v4
//! ```

use std::fmt;

use mi_core::ir::{Function, Operand};

use super::graph::{Addressing, Graph, Op, Port, Step, Value};
use crate::isa::selector;
use crate::isa::symbol_name;

pub struct Listing<'g> {
    pub graph: &'g Graph,
    pub function: &'g Function,
}

impl Listing<'_> {
    fn value(&self, value: Value) -> String {
        match (value.number(), self.graph.symbol(value)) {
            (Some(number), _) => number.to_string(),
            (_, Some(address)) => {
                let half = if address.flags & selector::HIGH != 0 { "hi8" } else { "lo8" };
                let sign = if address.flags & selector::NEGATED != 0 { "-" } else { "" };
                format!("{half}({sign}{})", self.address(address.into()))
            }
            _ if value == Value::UNDEFINED => "undef".to_owned(),
            _ => format!("v{}", value.index() - Value::UNDEFINED.index()),
        }
    }

    fn address(&self, operand: Operand) -> String {
        match operand {
            Operand::Address(address) => {
                format!("{}{:+}", symbol_name(self.function, address).unwrap_or("label"), address.offset)
            }
            other => format!("{:#x}", other.as_imm().unwrap_or(0)),
        }
    }

    fn ports(&self, ports: &[Port]) -> String {
        let port = |port: &Port| {
            let values: Vec<String> = port.values().iter().map(|&value| self.value(value)).collect();
            values.join(":") + &port.fixed().map(|register| format!("@r{register}")).unwrap_or_default()
        };
        ports.iter().map(port).collect::<Vec<_>>().join(", ")
    }

    fn operation(&self, step: &Step) -> String {
        let name = |opcode| self.function.tables().opcode_name(opcode).to_owned();
        let addressing = |addressing: Addressing| match addressing {
            Addressing::Absolute(address) => self.address(address),
            other => format!("{other:?}"),
        };
        match step.op {
            Op::Binary(opcode) | Op::Compare(opcode) | Op::Unary(opcode) | Op::Multiply(opcode) => {
                name(opcode)
            }
            Op::Kept => name(self.function.opcode(step.origin)),
            Op::Load(from) => format!("load {}", addressing(from)),
            Op::Store(to) => format!("store {}", addressing(to)),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, node) in self.graph.nodes.iter().enumerate() {
            write!(out, "node {index}, bb.{}, {:.1} times", node.block.as_u32(), node.frequency)?;
            for (position, from) in node.predecessors.iter().enumerate() {
                write!(out, "{} {from}", if position == 0 { ", from" } else { "" })?;
            }
            writeln!(out, ":")?;
            for phi in &node.phis {
                let inputs: Vec<String> = phi.inputs.iter().map(|&input| self.value(input)).collect();
                writeln!(out, "  {} = phi {}", self.value(phi.result), inputs.join(", "))?;
            }
            for step in &node.steps {
                let results =
                    if step.outputs.is_empty() { String::new() } else { self.ports(&step.outputs) + " = " };
                let line = format!("{results}{} {}", self.operation(step), self.ports(&step.inputs));
                writeln!(out, "  {}", line.trim_end())?;
            }
            for &branch in &node.branches {
                let name = self.function.tables().opcode_name(self.function.opcode(branch));
                let target =
                    super::nodes::branch_target(self.function, branch).map_or(0, |block| block.as_u32());
                writeln!(out, "  {name} bb.{target}")?;
            }
        }
        Ok(())
    }
}
