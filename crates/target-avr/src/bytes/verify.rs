//! Checks that a graph is in SSA form, and that its ports make sense.

use std::fmt;

use mi_core::analysis::Dominators;
use mi_core::ir::Function;

use super::graph::{Graph, Step, Value};

/// What is wrong with a graph, and in which node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The value has two definitions, or is a constant.
    Redefined(usize, Value),
    /// The value is read where its definition need not have run.
    Undominated(usize, Value),
    /// A phi has not one input for each predecessor.
    Arity(usize),
    /// A port can name no register, or is tied to an input that is missing or of another width.
    Port(usize),
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |value: Value| value.index() as i64 - Value::UNDEFINED.index() as i64;
        match *self {
            Self::Redefined(node, value) => write!(out, "node {node} defines v{} again", number(value)),
            Self::Undominated(node, value) => {
                write!(out, "node {node} reads v{} before its definition", number(value))
            }
            Self::Arity(node) => write!(out, "a phi of node {node} does not match its predecessors"),
            Self::Port(node) => {
                write!(out, "a step of node {node} has a port that cannot be given a register")
            }
        }
    }
}

/// Finds the first fault of `graph`, which has the blocks of `function`.
pub fn verify(graph: &Graph, function: &Function) -> Result<(), Fault> {
    // By value: its node, and its position there. Phis are at 0, and steps count from 1.
    let mut definitions: Vec<Option<(usize, usize)>> = vec![None; graph.value_count()];
    for (index, node) in graph.nodes.iter().enumerate() {
        let phis = node.phis.iter().map(|phi| (phi.result, 0));
        let steps = node
            .steps
            .iter()
            .zip(1..)
            .flat_map(|(step, position)| step.written().map(move |value| (value, position)));
        for (value, position) in phis.chain(steps) {
            if !graph.is_computed(value) || definitions[value.index()].replace((index, position)).is_some() {
                return Err(Fault::Redefined(index, value));
            }
        }
    }
    let dominators = Dominators::new(function);
    let check = |value: Value, node: usize, position: usize| {
        let is_dominated = match definitions[value.index()] {
            Some((maker, made)) if maker == node => made < position,
            Some((maker, _)) => dominators.dominates(graph.nodes[maker].block, graph.nodes[node].block),
            None => !graph.is_computed(value),
        };
        if is_dominated { Ok(()) } else { Err(Fault::Undominated(node, value)) }
    };
    for (index, node) in graph.nodes.iter().enumerate() {
        for phi in &node.phis {
            if phi.inputs.len() != node.predecessors.len() {
                return Err(Fault::Arity(index));
            }
            for (&input, &from) in phi.inputs.iter().zip(&node.predecessors) {
                check(input, from, usize::MAX)?;
            }
        }
        for (step, position) in node.steps.iter().zip(1..) {
            if !has_sound_ports(step) {
                return Err(Fault::Port(index));
            }
            for value in step.read() {
                check(value, index, position)?;
            }
        }
    }
    Ok(())
}

fn has_sound_ports(step: &Step) -> bool {
    let is_tied_well = step.outputs.iter().all(|output| {
        output.tie.is_none_or(|tie| {
            step.inputs.get(usize::from(tie)).is_some_and(|input| input.width == output.width)
        })
    });
    is_tied_well && step.inputs.iter().chain(&step.outputs).all(|port| !port.regs.is_empty())
}

#[cfg(test)]
mod tests {
    use mi_core::text::Reader;

    use super::*;
    use crate::Avr;

    #[test]
    fn finds_each_kind_of_fault() {
        let text = "name: f\nbody: |\n  bb.0:\n    liveins: $r24\n    %0:gpr8 = COPY $r24\n  bb.1:\n    \
            %0:gpr8 = DECRd %0, implicit-def $sreg\n    BRNEk %bb.1, implicit $sreg\n  bb.2:\n    RET\n";
        let mut function = Reader::new(&Avr).triple("avr").read(text).unwrap().functions.remove(0);
        let graph = super::super::lower::lower(&mut function).unwrap();
        let (argument, decremented) =
            (graph.nodes[0].steps[0].outputs[0].value(), graph.nodes[1].steps[0].outputs[0].value());
        let damaged = |damage: &dyn Fn(&mut Graph)| {
            let mut copy = graph.clone();
            damage(&mut copy);
            verify(&copy, &function)
        };
        assert_eq!(damaged(&|_| {}), Ok(()));
        assert_eq!(
            damaged(&|graph| graph.nodes[1].phis[0].result = argument),
            Err(Fault::Redefined(1, argument))
        );
        assert_eq!(
            damaged(&|graph| graph.nodes[1].phis[0].inputs[0] = decremented),
            Err(Fault::Undominated(0, decremented))
        );
        assert_eq!(damaged(&|graph| graph.nodes[1].phis[0].inputs.clear()), Err(Fault::Arity(1)));
        assert_eq!(damaged(&|graph| graph.nodes[1].steps[0].outputs[0].tie = Some(1)), Err(Fault::Port(1)));
    }
}
