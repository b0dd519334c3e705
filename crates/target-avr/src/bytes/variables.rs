//! Finds the value that a register holds, and the phis that this takes.

use hashbrown::HashMap;
use mi_core::analysis::Dominators;
use mi_core::desc::Reg;
use mi_core::ir::{Block, Function};

use super::graph::{Graph, Phi, Value};

/// A byte that the machine code assigns to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Variable {
    /// The low (0) or the high (1) byte of a virtual register.
    Virtual(Reg, u8),
    Physical(u8),
    /// The byte so far above the stack pointer, of the next call's arguments.
    Argument(i64),
}

/// The assignments so far. Nodes are filled in reverse postorder.
pub struct Variables {
    dominators: Dominators,
    /// The block of each virtual register that only one block writes.
    sole_writers: HashMap<Reg, Option<Block>>,
    /// The latest value of each variable, with the node that has it.
    latest: HashMap<Variable, (usize, Value)>,
    /// The values that nodes leave in the variables that `latest` cannot answer for.
    on_exit: HashMap<(usize, Variable), Value>,
    /// Phis whose inputs are still to be found.
    open: Vec<(usize, Variable, Value)>,
}

impl Variables {
    pub fn new(function: &Function) -> Self {
        let mut sole_writers = HashMap::new();
        for inst in function.all_insts() {
            let block = Some(function.block_of(inst));
            for (_, operand) in function
                .reg_operands(inst)
                .filter(|(_, operand)| operand.is_def() && operand.reg.is_virtual())
            {
                let writer = sole_writers.entry(operand.reg).or_insert(block);
                *writer = writer.filter(|_| *writer == block);
            }
        }
        let dominators = Dominators::new(function);
        Self { dominators, sole_writers, latest: HashMap::new(), on_exit: HashMap::new(), open: Vec::new() }
    }

    fn sole_writer(&self, variable: Variable) -> Option<Block> {
        let Variable::Virtual(reg, _) = variable else { return None };
        *self.sole_writers.get(&reg)?
    }

    pub fn write(&mut self, node: usize, variable: Variable, value: Value) {
        if self.sole_writer(variable).is_some() {
            self.latest.insert(variable, (node, value));
        } else {
            self.on_exit.insert((node, variable), value);
        }
    }

    /// What `variable` holds after the steps that `node` has so far.
    pub fn read(&mut self, graph: &mut Graph, node: usize, variable: Variable) -> Value {
        if let Some(&(writer, value)) = self.latest.get(&variable)
            && self.dominators.dominates(graph.nodes[writer].block, graph.nodes[node].block)
        {
            return value;
        }
        if node == 0 && !self.on_exit.contains_key(&(node, variable)) {
            return Value::UNDEFINED;
        }
        *self.on_exit.entry((node, variable)).or_insert_with(|| {
            let result = graph.fresh();
            self.open.push((node, variable, result));
            result
        })
    }

    /// Makes the phis, once all nodes have their steps. Most have one input only, and are left to be folded.
    pub fn finish(mut self, graph: &mut Graph) {
        while let Some((node, variable, result)) = self.open.pop() {
            let predecessors = graph.nodes[node].predecessors.clone();
            let inputs = predecessors.into_iter().map(|from| self.read(graph, from, variable)).collect();
            graph.nodes[node].phis.push(Phi { result, inputs, is_split: false });
        }
    }
}
