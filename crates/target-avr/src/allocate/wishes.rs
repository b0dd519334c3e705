//! What each choice of a home would cost in moves, loads and stores.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use smallvec::SmallVec;

use super::Problem;
use super::place::immediate_form;
use super::ranges::Spans;
use super::registers::{ANY, EVEN, POINTERS, PRODUCT, Regs, UPPER, X, has, members, range};
use super::ssa::{Op, Place, Port, Step, Value};
use super::webs::Web;
use crate::op::*;

/// The index of memory in [`Wish::costs`], after the registers.
pub const MEMORY: u8 = 32;

/// The wishes of one web.
#[derive(Clone)]
pub struct Wish {
    /// By home, whatever the other webs get.
    pub costs: [f32; 33],
    /// The webs that it is copied from or to, with the cost of the copy.
    pub copies: SmallVec<[(Web, f32); 2]>,
    /// The [`PairUse`]s of other words during which it is live.
    pub crossed: Vec<usize>,
}

/// The wishes of the two webs of a word.
#[derive(Clone, Default)]
pub struct PairWish {
    /// What it costs if `movw` cannot move them.
    pub apart: f32,
    /// Their own [`PairUse`]s.
    pub runs: Vec<usize>,
}

/// Steps in a row that need one word in a pair, such as the accesses through a pointer.
#[derive(Clone)]
pub struct PairUse {
    word: [Option<Web>; 2],
    /// Its index in [`Webs::pairs`](super::webs::Webs::pairs), if its halves are a pair.
    pub pair: Option<usize>,
    pub regs: Regs,
    pub weight: f32,
    /// What it costs to go through X, which has no displacements.
    pub walking: f32,
    position: u32,
    /// Where a walk has got to.
    offset: i64,
}

/// A step that overwrites or needs certain registers.
struct Obstacle {
    position: u32,
    overwritten: Regs,
    inputs: SmallVec<[(Option<Web>, Regs); 4]>,
    cost: f32,
}

pub struct Wishes {
    /// By web.
    webs: Vec<Option<Box<Wish>>>,
    pub pairs: Vec<PairWish>,
    pub runs: Vec<PairUse>,
}

impl std::ops::Index<Web> for Wishes {
    type Output = Wish;

    fn index(&self, web: Web) -> &Wish {
        self.webs[web].as_ref().expect("a live web")
    }
}

impl Wishes {
    pub fn new(problem: &Problem<'_>) -> Self {
        let blank = Wish { costs: [0.0; 33], copies: SmallVec::new(), crossed: Vec::new() };
        let webs =
            problem.webs.spans.iter().map(|spans| (!spans.is_empty()).then(|| Box::new(blank.clone())));
        let pairs = vec![PairWish::default(); problem.webs.pairs.len()];
        let wishes = Self { webs: webs.collect(), pairs, runs: Vec::new() };
        let stretches = vec![0; problem.graph.value_count()];
        let mut collector =
            Collector { problem, wishes, obstacles: Vec::new(), stretches, stretch: 0, first_run: 0 };
        (0..problem.graph.nodes.len()).for_each(|node| collector.visit_node(node));
        collector.charge_crossings();
        collector.wishes
    }
}

struct Collector<'p> {
    problem: &'p Problem<'p>,
    wishes: Wishes,
    obstacles: Vec<Obstacle>,
    /// By value: the last stretch in which it was in a register. A stretch is code without a call or a label.
    stretches: Vec<u32>,
    stretch: u32,
    /// The first run of this stretch.
    first_run: usize,
}

impl Collector<'_> {
    fn wish(&mut self, value: Value) -> Option<&mut Wish> {
        self.wishes.webs[self.problem.webs.of(value)].as_deref_mut()
    }

    fn prefer(&mut self, value: Value, regs: Regs, cost: f32) {
        if let Some(wish) = self.wish(value) {
            members(!regs).for_each(|number| wish.costs[usize::from(number)] += cost);
        }
    }

    fn charge_memory(&mut self, value: Value, cost: f32) {
        if let Some(wish) = self.wish(value) {
            wish.costs[usize::from(MEMORY)] += cost;
        }
    }

    /// What a copy of `value` costs. Half of it falls on its pair, if that can share a `movw`.
    fn share(&mut self, value: Value, weight: f32) -> f32 {
        let Some(pair) = self.problem.webs.pair_of[self.problem.webs.of(value)] else { return weight };
        self.wishes.pairs[pair].apart += weight / 2.0;
        weight / 2.0
    }

    fn copy(&mut self, to: Value, from: Value, weight: f32) {
        match self.problem.webs.get(to).zip(self.problem.webs.get(from)) {
            Some((a, b)) if a != b => {
                let cost = self.share(to, weight).max(self.share(from, weight));
                self.wish(to).expect("a live web").copies.push((b, cost));
                self.wish(from).expect("a live web").copies.push((a, cost));
            }
            None if from != Value::ZERO && from != Value::UNDEFINED => self.prefer(to, UPPER, weight),
            _ => {}
        }
    }

    fn begin_stretch(&mut self) {
        (self.stretch, self.first_run) = (self.stretch + 1, self.wishes.runs.len());
    }

    fn visit_node(&mut self, index: usize) {
        let Problem { graph, ranges, prices, webs, .. } = self.problem;
        let node = &graph.nodes[index];
        for phi in &node.phis {
            for (&input, &from) in phi.inputs.iter().zip(&node.predecessors) {
                let frequency = node.frequency.min(graph.nodes[from].frequency);
                self.copy(phi.result, input, prices.operation(frequency));
                if webs.of(input) != webs.of(phi.result) && input != Value::UNDEFINED {
                    [phi.result, input]
                        .into_iter()
                        .for_each(|value| self.charge_memory(value, prices.access(frequency)));
                }
            }
        }
        self.begin_stretch();
        let (weight, access) = (prices.operation(node.frequency), prices.access(node.frequency));
        for (number, step) in node.steps.iter().enumerate() {
            let position = ranges.position(index, number);
            for value in step.read() {
                let is_cached =
                    std::mem::replace(&mut self.stretches[value.index()], self.stretch) == self.stretch;
                self.charge_memory(value, if is_cached { access / 2.0 } else { access });
            }
            self.visit_step(step, node.steps.get(number + 1), position, weight);
            let fixed = |port: &Port| port.fixed().map_or(0, |first| port.span(first));
            let overwritten =
                step.outputs.iter().map(fixed).fold(step.clobbers, |all, own| all | own) & !PRODUCT;
            let inputs = step.inputs.iter().filter(|port| port.values().len() == 1 && port.fixed().is_some());
            let inputs: SmallVec<_> = inputs.map(|port| (webs.get(port.value()), port.regs)).collect();
            if overwritten != 0 || !inputs.is_empty() {
                self.obstacles.push(Obstacle {
                    position,
                    overwritten,
                    inputs,
                    cost: 2.5 * access + self.problem.frame_cost,
                });
            }
            if step.clobbers & !PRODUCT != 0 {
                self.begin_stretch();
            }
            for value in step.written() {
                self.stretches[value.index()] = self.stretch;
                self.charge_memory(value, access * 0.75);
            }
        }
    }

    fn visit_step(&mut self, step: &Step, next: Option<&Step>, position: u32, weight: f32) {
        for port in step.inputs.iter().chain(step.outputs.iter().filter(|port| port.tie.is_none())) {
            match (port.values(), port.fixed()) {
                (&[value], Some(number)) => {
                    let cost = self.share(value, weight);
                    self.prefer(value, if has(PRODUCT, number) { ANY } else { port.regs }, cost);
                }
                (&[value], None) if port.regs != ANY => self.prefer(value, port.regs, weight),
                (&[low, high], _) => self.extend_run(step, [low, high], port.regs, position, weight),
                _ => {}
            }
        }
        for output in &step.outputs {
            let Some(input) = output.tie.map(|tie| &step.inputs[usize::from(tie)]) else { continue };
            let same = |value: Value| self.problem.webs.of(value) == self.problem.webs.of(output.value());
            if !(step.commutes() && same(step.inputs[1].value())) {
                output
                    .values()
                    .iter()
                    .zip(input.values())
                    .for_each(|(&to, &from)| self.copy(to, from, weight));
            }
        }
        let constant = |step: &Step| {
            Some(step.inputs.get(1)?.value()).filter(|&own| !self.problem.graph.is_computed(own))
        };
        let (Some(low), Some(_)) = (constant(step), immediate_form(step.op)) else { return };
        let changed = step.outputs.first().unwrap_or(&step.inputs[0]).value();
        let high =
            next.filter(|next| next.op == Op::Binary(SBCRdRr)).and_then(constant).and_then(Value::number);
        if low != Value::ZERO {
            self.prefer(changed, UPPER, weight * 0.9);
        }
        // subi a, 1; sbci b, 0  =>  sbiw a, 1
        if let (Op::Binary(SUBRdRr), Some(low), Some(high)) = (step.op, low.number(), high)
            && i16::from_le_bytes([low, high]).unsigned_abs() < 64
        {
            self.share(changed, self.problem.prices.word);
            self.prefer(changed, range(24, 31) & EVEN, self.problem.prices.word / 2.0);
        }
    }

    fn extend_run(&mut self, step: &Step, word: [Value; 2], regs: Regs, position: u32, weight: f32) {
        let webs = self.problem.webs;
        let word = word.map(|value| webs.get(value));
        // Two pointers can take turns, as there are two registers to copy them to.
        let recent = self.first_run.max(self.wishes.runs.len().saturating_sub(2))..self.wishes.runs.len();
        let same =
            |&index: &usize| self.wishes.runs[index].word == word && self.wishes.runs[index].regs == regs;
        let index = recent.clone().rfind(same).unwrap_or_else(|| {
            let pair =
                word[0].and_then(|low| webs.pair_of[low]).filter(|&pair| webs.pairs[pair].map(Some) == word);
            pair.into_iter().for_each(|pair| self.wishes.pairs[pair].runs.push(recent.end));
            self.wishes.runs.push(PairUse { word, pair, regs, weight, walking: 0.0, position, offset: 0 });
            recent.end
        });
        if let Op::Load(Place::Pointer(offset)) | Op::Store(Place::Pointer(offset)) = step.op {
            let run = &mut self.wishes.runs[index];
            let is_next =
                [0, 1, -1].contains(&(offset - run.offset)) && (run.position != position || offset == 0);
            let way_back = if run.walking == 0.0 && offset != 0 { 0.6 } else { 0.0 };
            run.walking += weight * (way_back + if is_next { 0.0 } else { 1.3 });
            run.offset = offset;
        }
    }

    /// Charges each web for the obstacles that it lives through, and lists the runs.
    fn charge_crossings(&mut self) {
        fn within<T>(
            spans: &Spans,
            all: &[T],
            position: fn(&T) -> u32,
            past: u32,
        ) -> impl Iterator<Item = usize> {
            spans.iter().flat_map(move |span| {
                let first = all.partition_point(|own| position(own) < *span.start());
                (first..all.len()).take_while(move |&index| position(&all[index]) + past <= *span.end())
            })
        }
        let Wishes { webs, runs, .. } = &mut self.wishes;
        for (web, (spans, wish)) in self.problem.webs.spans.iter().zip(webs).enumerate() {
            let Some(wish) = wish else { continue };
            for obstacle in
                within(spans, &self.obstacles, |own| own.position, 1).map(|index| &self.obstacles[index])
            {
                let foreign = obstacle.inputs.iter().filter(|(own, _)| *own != Some(web));
                let blocked = foreign.fold(obstacle.overwritten, |all, (_, regs)| all | regs);
                members(blocked).for_each(|number| wish.costs[usize::from(number)] += obstacle.cost);
            }
            let is_foreign =
                |&index: &usize| runs[index].regs & !POINTERS == 0 && !runs[index].word.contains(&Some(web));
            wish.crossed = within(spans, runs, |own| own.position, 0).filter(is_foreign).collect();
            wish.costs[usize::from(MEMORY)] += self.problem.frame_cost;
        }
    }
}

impl PairUse {
    /// What it costs with its word at `homes`, while other webs have the registers `taken`.
    pub fn cost(&self, homes: [u8; 2], usable: Regs, taken: Regs) -> f32 {
        let is_aligned = homes[0].is_multiple_of(2) && homes[1] == homes[0] + 1;
        let copy = match () {
            _ if homes == [MEMORY; 2] => 0.0,
            _ if is_aligned => self.weight,
            _ => 2.0 * self.weight,
        };
        if self.regs & !POINTERS != 0 {
            return if is_aligned && has(self.regs, homes[0]) { 0.0 } else { copy };
        }
        let through = |first: u8| {
            let walking = if first == X { self.walking } else { 0.0 };
            let clearing = if taken >> first & 3 != 0 { 2.5 * self.weight } else { 0.0 };
            walking + if homes == [first, first + 1] { 0.0 } else { copy + clearing }
        };
        members(self.regs & usable).map(through).fold(f32::MAX, f32::min).min(1e6)
    }
}
