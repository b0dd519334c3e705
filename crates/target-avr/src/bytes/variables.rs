//! Finds the value that a register holds, and the phis that this takes.

use hashbrown::HashMap;
use mi_core::analysis::Dominators;
use mi_core::desc::Reg;
use mi_core::ir::{Function, Properties};
use smallvec::SmallVec;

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

/// What a phi of the function takes from each predecessor, in their order. `None` is undefined.
pub type Sources = SmallVec<[Option<Variable>; 2]>;

/// The assignments so far. Nodes are filled in reverse postorder.
pub struct Variables {
    dominators: Dominators,
    /// By virtual register: whether just one block writes it.
    has_sole_writer: Vec<bool>,
    /// By byte of such a register: its latest value, with the node that has it.
    latest: Vec<[Option<(u32, Value)>; 2]>,
    /// The values that nodes leave in the variables that `latest` cannot answer for.
    on_exit: HashMap<(usize, Variable), Value>,
    /// Phis whose inputs are still to be found.
    open: Vec<(usize, Variable, Value)>,
    /// The same for the phis that the function states.
    stated: Vec<(usize, Sources, Value)>,
}

impl Variables {
    pub fn new(function: &Function) -> Self {
        let has_sole_writer = |reg: Reg| {
            if function.is(Properties::SSA) {
                return true;
            }
            let mut writers = function.defs(reg).map(|def| function.block_of(def.inst));
            writers.next().is_some_and(|first| writers.all(|other| other == first))
        };
        Self {
            dominators: Dominators::new(function),
            has_sole_writer: function.vregs().map(has_sole_writer).collect(),
            latest: vec![[None; 2]; function.vregs().len()],
            on_exit: HashMap::new(),
            open: Vec::new(),
            stated: Vec::new(),
        }
    }

    pub fn write(&mut self, node: usize, variable: Variable, value: Value) {
        if let Variable::Virtual(reg, half) = variable
            && self.has_sole_writer[reg.index()]
        {
            self.latest[reg.index()][usize::from(half)] = Some((node as u32, value));
        } else {
            self.on_exit.insert((node, variable), value);
        }
    }

    /// What `variable` holds after the steps that `node` has so far.
    pub fn read(&mut self, graph: &mut Graph, node: usize, variable: Variable) -> Value {
        if let Variable::Virtual(reg, half) = variable
            && let Some((writer, value)) = self.latest[reg.index()][usize::from(half)]
            && self.dominators.dominates(graph.nodes[writer as usize].block, graph.nodes[node].block)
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

    /// A phi at `node` of what its predecessors leave in `sources`.
    pub fn merge(&mut self, graph: &mut Graph, node: usize, sources: Sources) -> Value {
        let result = graph.fresh();
        self.stated.push((node, sources, result));
        result
    }

    /// Makes the phis, once all nodes have their steps. Most have one input only, and are left to be folded.
    pub fn finish(mut self, graph: &mut Graph) {
        for (node, sources, result) in std::mem::take(&mut self.stated) {
            let edges = graph.nodes[node].predecessors.clone().into_iter().zip(sources);
            let input = |(from, source): (usize, Option<Variable>)| Some(self.read(graph, from, source?));
            let inputs = edges.map(input).map(|value| value.unwrap_or(Value::UNDEFINED)).collect();
            graph.nodes[node].phis.push(Phi { result, inputs, is_split: false });
        }
        while let Some((node, variable, result)) = self.open.pop() {
            let predecessors = graph.nodes[node].predecessors.clone();
            let inputs = predecessors.into_iter().map(|from| self.read(graph, from, variable)).collect();
            graph.nodes[node].phis.push(Phi { result, inputs, is_split: false });
        }
    }
}
