//! Brings values home where paths join.

use super::Problem;
use super::moves::{Line, Location};
use super::place::Placer;
use super::registers::Regs;
use super::ssa::{Op, Value};
use super::state::State;

impl Placer<'_> {
    fn joins(&self, node: usize) -> bool {
        self.problem.graph.nodes[node].predecessors.len() > 1
    }

    fn home_location(&self, value: Value) -> Location {
        self.home(value).map_or(Location::Slot(self.problem.webs.of(value)), Location::Register)
    }

    pub fn state_on_entry(&mut self) -> State {
        let Problem { graph, ranges, .. } = self.problem;
        let (node, live) = (&graph.nodes[self.node], &ranges.live_in[self.node]);
        let mut state = self.entries[self.node].take().unwrap_or_default();
        state.stored.retain(|value| live.binary_search(value).is_ok());
        if self.joins(self.node) {
            // Copies can be trusted only once all ways in have been seen.
            let is_loop = node.predecessors.iter().any(|&from| from >= self.node);
            if is_loop {
                state.forget(Regs::MAX);
            }
            state.stored.clear();
            self.join_notes(&mut state.notes, is_loop);
            for value in live.iter().copied().chain(node.phis.iter().map(|phi| phi.result)) {
                match self.home(value) {
                    Some(home) => state.put(home, Some(value)),
                    None => state.stored.push(value),
                }
            }
        }
        state
    }

    /// The moves that `wishes` take: each is a value that is to be at the home of another, or its own.
    fn missing(&self, wishes: impl Iterator<Item = (Value, Value)>) -> Vec<(Location, Value)> {
        let is_missing = |&(to, value): &(Location, Value)| match to {
            _ if value == Value::UNDEFINED => false,
            Location::Register(number) => self.state.at(number) != Some(value),
            slot => {
                slot != Location::Slot(self.problem.webs.of(value)) || !self.state.stored.contains(&value)
            }
        };
        wishes.map(|(owner, value)| (self.home_location(owner), value)).filter(is_missing).collect()
    }

    fn wishes(&self, to: usize) -> impl Iterator<Item = (Value, Value)> {
        let live = self.problem.ranges.live_in[to].iter().map(|&value| (value, value));
        live.chain(self.problem.graph.phi_moves(self.node, to))
    }

    /// The registers that hold what the edge to `to` needs.
    fn needed_by(&self, to: usize) -> Regs {
        let needed = self.wishes(to).filter(|&(_, value)| self.problem.graph.is_computed(value));
        needed.fold(0, |all, (_, value)| all | self.state.holders(value))
    }

    pub fn leave_node(&mut self) {
        let Problem { graph, ranges, .. } = self.problem;
        let node = &graph.nodes[self.node];
        self.origin = node.branches.first().copied().or(self.origin);
        let mut successors = node.successors.clone();
        let start = self.placed.code[self.node].len();
        if successors.len() > 1 && !node.jumps_indirectly {
            // What several ways need goes home once.
            let is_due = |value: &Value| {
                let mut ways =
                    successors.iter().filter(|&&to| ranges.live_in[to].binary_search(value).is_ok());
                ways.clone().count() > 1 || ways.any(|&to| self.joins(to))
            };
            let due: Vec<Value> = ranges.live_out[self.node].iter().copied().filter(is_due).collect();
            let mut targets = self.missing(due.iter().map(|&value| (value, value)));
            let (mut after, mut locked) = (self.state.clone(), 0);
            for (value, home) in due.into_iter().filter_map(|value| Some((value, self.home(value)?))) {
                after.put(home, Some(value));
                locked |= 1 << home;
            }
            self.rescue(&mut after, 0, locked, &mut targets);
            self.carry_out(&targets, locked);
        }
        successors.sort_by(|&a, &b| self.joins(b).cmp(&self.joins(a)).then(a.cmp(&b)));
        for (index, &to) in successors.iter().enumerate() {
            let others = successors
                .iter()
                .filter(|&&other| other != to)
                .fold(0, |all, &other| all | self.needed_by(other));
            let targets = if self.joins(to) { self.missing(self.wishes(to)) } else { Vec::new() };
            debug_assert!(targets.is_empty() || !node.jumps_indirectly);
            let is_harmless = |(own, _): &(Location, Value)| matches!(own, Location::Register(own) if others >> own & 1 == 0);
            let is_likely = graph.nodes[to].frequency * 4.0 > node.frequency || targets.len() <= 2;
            let homes = self
                .wishes(to)
                .filter_map(|(owner, _)| self.home(owner))
                .fold(0, |all, home| all | 1 << home);
            let mut state = self.state.clone();
            if successors.len() == 1 || index == 0 && is_likely && targets.iter().all(is_harmless) {
                self.carry_out(&targets, others | homes);
                state = self.state.clone();
            } else if !targets.is_empty() {
                let lines =
                    self.shuffle(&targets, homes).into_iter().map(|line| (line, self.origin)).collect();
                self.placed.edges.push((self.node, to, lines));
                std::mem::swap(&mut state, &mut self.state);
            }
            match &mut self.entries[to] {
                Some(entry) => entry.meet(&state),
                entry => *entry = Some(state),
            }
        }
        self.raise_moves(start);
    }

    // cp a, b; mov c, d; brne  =>  mov c, d; cp a, b; brne, which later passes can make a skip of
    fn raise_moves(&mut self, start: usize) {
        let code = &mut self.placed.code[self.node];
        let written = code[start..].iter().fold(0, |all: Regs, (line, _)| match *line {
            Line::Move(Location::Register(to), _) => all | 1 << to,
            Line::MoveWord(to, _) => all | 3 << to,
            _ => all,
        });
        let is_passed = |(line, _): &&(Line, _)| match line {
            Line::Step(step) => {
                let compares = matches!(step.op, Op::Compare(_) | Op::Test | Op::Immediate(..))
                    && step.outputs.is_empty();
                compares && step.inputs.iter().all(|port| port.regs & written == 0)
            }
            Line::Note(_) => true,
            _ => false,
        };
        let passed = code[..start].iter().rev().take_while(is_passed);
        let first = passed.enumerate().filter(|(_, (line, _))| matches!(line, Line::Step(_))).last();
        if let Some((distance, _)) = first {
            code[start - distance - 1..].rotate_left(distance + 1);
        }
    }
}
