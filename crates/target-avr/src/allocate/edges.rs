//! Brings values home where paths join.

use super::contents::Contents;
use super::local::{Copies, LocalAllocator};
use super::moves::{Line, Storage};
use super::problem::Problem;
use crate::bytes::{Op, Value};
use crate::isa::{Regs, byte, pair};

/// The moves for an edge go before the branch if it is taken at least once in so many times.
const RAREST_SHARED: f32 = 4.0;
/// So many go there however rarely it is taken, as a block of their own would need a jump.
const ALWAYS_SHARED: usize = 2;

impl LocalAllocator<'_> {
    fn is_join(&self, node: usize) -> bool {
        self.problem.graph.nodes[node].is_join()
    }

    pub fn contents_on_entry(&mut self) -> Contents {
        let (node, live) = (self.current_node(), &self.problem.ranges.live_in[self.node]);
        let mut contents = self.entries[self.node].take().unwrap_or_default();
        if !node.is_join() {
            contents.stored.retain(|value| live.binary_search(value).is_ok());
            return contents;
        }
        // Copies can be trusted only once all ways in have been seen.
        let is_loop = node.predecessors.iter().any(|&from| from >= self.node);
        if is_loop {
            contents.registers.forget(Regs::BYTES);
        }
        contents.stored.clear();
        self.join_debug_values(&mut contents.debug_values, is_loop);
        for value in live.iter().copied().chain(node.phis.iter().map(|phi| phi.result)) {
            if let Some(home) = self.home(value) {
                contents.registers.put(home, value);
            } else {
                contents.stored.insert(value);
            }
        }
        contents
    }

    /// What is still to be copied, of `arrivals`: each is a value that is to be at the home of another, or its own.
    fn missing(&self, arrivals: impl Iterator<Item = (Value, Value)>) -> Copies {
        let is_missing = |&(to, value): &(Storage, Value)| match to {
            _ if value == Value::UNDEFINED => false,
            Storage::Register(register) => self.contents.registers.at(register) != Some(value),
            slot => slot != self.slot(value) || !self.contents.stored.contains(&value),
        };
        let home_of = |owner: Value| self.home(owner).map_or(self.slot(owner), Storage::Register);
        arrivals.map(|(owner, value)| (home_of(owner), value)).filter(is_missing).collect()
    }

    /// The values that are live into `to`, each with the one that it gets from this node.
    fn arrivals(&self, to: usize) -> impl Iterator<Item = (Value, Value)> {
        let live = self.problem.ranges.live_in[to].iter().map(|&value| (value, value));
        live.chain(self.problem.graph.phi_moves(self.node, to))
    }

    /// The registers that hold what the edge to `to` needs.
    fn needed_by(&self, to: usize) -> Regs {
        let Problem { graph, ranges, .. } = self.problem;
        let registers = &self.contents.registers;
        let is_live = |value: Value| ranges.live_in[to].binary_search(&value).is_ok();
        let passed = (0..32).filter(|&register| registers.at(register).is_some_and(is_live)).map(byte);
        let merged = graph.phi_moves(self.node, to).filter(|&(_, value)| graph.is_computed(value));
        passed.chain(merged.map(|(_, value)| registers.holders(value))).collect()
    }

    pub fn leave_node(&mut self) {
        let node = self.current_node();
        self.origin = node.branches.first().copied().or(self.origin);
        let start = self.code.nodes[self.node].len();
        if node.successors.len() > 1 && !node.jumps_indirectly {
            self.bring_shared_home();
        }
        let mut successors = node.successors.clone();
        successors.sort_by_key(|&to| (!self.is_join(to), to));
        for (index, &to) in successors.iter().enumerate() {
            let contents =
                if self.is_join(to) { self.cross_to_join(to, index == 0) } else { self.contents.clone() };
            match &mut self.entries[to] {
                Some(entry) => entry.meet(&contents),
                entry => *entry = Some(contents),
            }
        }
        self.raise_moves(start);
    }

    /// What several ways out need goes home once.
    fn bring_shared_home(&mut self) {
        let (ranges, successors) = (self.problem.ranges, &self.current_node().successors);
        let is_due = |value: &Value| {
            let mut ways = successors.iter().filter(|&&to| ranges.live_in[to].binary_search(value).is_ok());
            ways.clone().count() > 1 || ways.any(|&to| self.is_join(to))
        };
        let due: Vec<Value> = ranges.live_out[self.node].iter().copied().filter(is_due).collect();
        let mut copies = self.missing(due.iter().map(|&value| (value, value)));
        let (mut after, mut locked) = (self.contents.registers, Regs::NONE);
        for value in due {
            if let Some(home) = self.home(value) {
                after.put(home, value);
                locked |= byte(home);
            }
        }
        self.rescue(after, Regs::NONE, locked, &mut copies);
        self.copy(&copies, locked);
    }

    /// Adds the moves for the edge to `to`, and returns the contents after them. If it `is_first`, they may go
    /// before the branch.
    fn cross_to_join(&mut self, to: usize, is_first: bool) -> Contents {
        let (graph, node) = (self.problem.graph, self.current_node());
        let copies = self.missing(self.arrivals(to));
        if copies.is_empty() {
            return self.contents.clone();
        }
        debug_assert!(!node.jumps_indirectly);
        let others: Regs = node
            .successors
            .iter()
            .filter(|&&other| other != to)
            .map(|&other| self.needed_by(other))
            .collect();
        let homes: Regs = self.arrivals(to).filter_map(|(owner, _)| self.home(owner)).map(byte).collect();
        let is_harmless = copies
            .iter()
            .all(|(storage, _)| storage.register().is_some_and(|register| !others.has(register)));
        let is_likely =
            graph.nodes[to].frequency * RAREST_SHARED > node.frequency || copies.len() <= ALWAYS_SHARED;
        if node.successors.len() == 1 || is_first && is_likely && is_harmless {
            self.copy(&copies, others | homes);
            return self.contents.clone();
        }
        let before = self.contents.clone();
        self.order_copies(&copies, homes);
        let lines = self.moves.drain(..).map(|line| (line, self.origin)).collect();
        self.code.edges.push((self.node, to, lines));
        std::mem::replace(&mut self.contents, before)
    }

    // cp a, b; mov c, d; brne  =>  mov c, d; cp a, b; brne, which later passes can make a skip of
    fn raise_moves(&mut self, start: usize) {
        let code = &mut self.code.nodes[self.node];
        let mut written = Regs::NONE;
        for (line, _) in &code[start..] {
            match *line {
                Line::Move(Storage::Register(to), _) => written |= byte(to),
                Line::MoveWord(to, _) => written |= pair(to),
                _ => {}
            }
        }
        let mut first = start;
        for (index, (line, _)) in code[..start].iter().enumerate().rev() {
            match line {
                Line::DebugValue(_) => {}
                &Line::Step(number)
                    if let step = &self.code.steps[number]
                        && matches!(step.op, Op::Compare(_) | Op::Test | Op::Immediate(..))
                        && step.outputs.is_empty()
                        && step.inputs.iter().all(|port| !port.regs.intersects(written)) =>
                {
                    first = index;
                }
                _ => break,
            }
        }
        code[first..].rotate_left(start - first);
    }
}
