//! What each choice of a home would cost in moves, loads and stores.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use std::ops::{Index, Range};

use smallvec::SmallVec;

use super::live_ranges::Spans;
use super::problem::Problem;
use super::webs::Web;
use crate::bytes::{Op, Port, Step, Value};
use crate::isa::{Regs, WORDS, X, pair};
use crate::op::*;

/// The index of memory in [`WebCosts::by_home`], after the registers.
pub const MEMORY: u8 = 32;

// The weights are in loads from the frame, or in plain instructions, at the frequency of the step.

/// The loads for a read of a spilled value that was in a register since the last call or label. It may still be.
const CACHED_READ: f32 = 0.5;
/// The stores for a spilled result. One that is read at once and then dies needs none.
const SPILLED_WRITE: f32 = 0.75;
/// The loads for a register that a step overwrites: a store and a load, and a margin for the register it takes.
const CROSSING: f32 = 2.5;
/// The instructions for a constant operand of a low register: an `ldi`, unless the constant is still at hand.
const LOW_IMMEDIATE: f32 = 0.9;
/// The instructions to move X to a displacement that is not next to the last: an `adiw`, which takes two cycles.
const POINTER_JUMP: f32 = 1.3;
/// The instructions to move X back afterwards, which is often dead by then.
const POINTER_RETURN: f32 = 0.6;
/// The instructions to borrow a pointer from other values: they move out and back, not always in pairs.
const POINTER_EVICTION: f32 = 2.5;
/// The instructions to fetch a pointer again after a use of another, which may have taken its place.
const POINTER_TURN: f32 = 0.5;
/// Stands for a use that no register can serve, and keeps the sums finite.
const IMPOSSIBLE: f32 = 1e6;

/// The costs of one web.
#[derive(Clone)]
pub struct WebCosts {
    /// By home, whatever the other webs get.
    pub by_home: [f32; 33],
    /// The lowest of those.
    pub least: f32,
    /// The webs that it is copied from or to, with the cost of the copy.
    pub copies: SmallVec<[(Web, f32); 2]>,
    /// The [`Costs::pointer_uses`] during which it is live, as ranges of indices there.
    crossed: SmallVec<[Range<usize>; 1]>,
}

/// The costs of the two webs of a word.
#[derive(Clone, Default)]
pub struct PairCosts {
    /// What it costs if `movw` cannot move them.
    pub apart: f32,
    /// Their own [`PairUse`]s.
    pub uses: Vec<usize>,
}

/// Steps in a row that need one word in a pair, such as the accesses through a pointer.
#[derive(Clone)]
pub struct PairUse {
    pub word: [Option<Web>; 2],
    /// Its index in [`Webs::pairs`](super::webs::Webs::pairs), if its halves are a pair.
    pub pair: Option<usize>,
    /// Where the pair may start.
    regs: Regs,
    /// The cost of an instruction there.
    weight: f32,
    /// What it costs to go through X, which has no displacements.
    walking: f32,
    /// How often it goes on after a use of another word.
    turns: f32,
    position: u32,
    /// The displacement of its last access.
    offset: i64,
}

/// A step that overwrites or needs certain registers.
struct Obstacle {
    position: u32,
    overwritten: Regs,
    inputs: SmallVec<[(Option<Web>, Regs); 4]>,
    cost: f32,
}

pub struct Costs {
    /// Those of the live webs.
    webs: Vec<WebCosts>,
    /// By web: its index in `webs`. That of any other value is out of range.
    indices: Vec<u32>,
    /// By index in [`Webs::pairs`](super::webs::Webs::pairs).
    pub pairs: Vec<PairCosts>,
    /// In the order of their positions.
    pub uses: Vec<PairUse>,
    /// The indices of those that need a pointer.
    pointer_uses: Vec<usize>,
}

impl Index<Web> for Costs {
    type Output = WebCosts;

    fn index(&self, web: Web) -> &WebCosts {
        &self.webs[self.indices[web] as usize]
    }
}

impl Costs {
    pub fn new(problem: &Problem<'_>) -> Self {
        let (mut indices, mut count) = (vec![u32::MAX; problem.webs.spans.len()], 0);
        for (index, _) in indices.iter_mut().zip(&problem.webs.spans).filter(|(_, spans)| !spans.is_empty()) {
            (*index, count) = (count, count + 1);
        }
        let blank = |_| WebCosts {
            by_home: [0.0; 33],
            least: 0.0,
            copies: SmallVec::new(),
            crossed: SmallVec::new(),
        };
        let webs = (0..count).map(blank).collect();
        let pairs = vec![PairCosts::default(); problem.webs.pairs.len()];
        let costs = Self { webs, indices, pairs, uses: Vec::new(), pointer_uses: Vec::new() };
        let stretches = vec![0; problem.graph.value_count()];
        let mut collector = Collector {
            problem,
            costs,
            obstacles: Vec::new(),
            stretches,
            stretch: 0,
            first_use: 0,
            last_use: 0,
        };
        for node in 0..problem.graph.nodes.len() {
            collector.visit_node(node);
        }
        collector.charge_crossings();
        for costs in &mut collector.costs.webs {
            costs.least = least(&costs.by_home);
        }
        collector.costs
    }

    /// During how many uses of pointers `web` is live.
    pub fn crossing_count(&self, web: Web) -> usize {
        self[web].crossed.iter().map(Range::len).sum()
    }

    /// Ranges of `uses` that hold all uses of pointers during which `web` is live, and no other such use.
    pub fn uses_during(&self, web: Web) -> impl Iterator<Item = Range<usize>> {
        self[web]
            .crossed
            .iter()
            .map(|range| self.pointer_uses[range.start]..self.pointer_uses[range.end - 1] + 1)
    }

    /// Shows `visit` the indices of the uses of other words as pointers during which `web` is live: one in each `stride`.
    pub fn visit_crossed(&self, web: Web, stride: usize, mut visit: impl FnMut(usize)) {
        let mut skipped = 0;
        for range in &self[web].crossed {
            let mut at = range.start + skipped;
            while at < range.end {
                let index = self.pointer_uses[at];
                if !self.uses[index].word.contains(&Some(web)) {
                    visit(index);
                }
                at += stride;
            }
            skipped = at - range.end;
        }
    }
}

/// The lowest of `costs`, found four at a time.
fn least(costs: &[f32; 33]) -> f32 {
    let lesser = |a: f32, b: f32| if a < b { a } else { b };
    let mut lanes = [costs[32]; 4];
    for four in costs.as_chunks::<4>().0 {
        lanes = std::array::from_fn(|lane| lesser(lanes[lane], four[lane]));
    }
    lesser(lesser(lanes[0], lanes[1]), lesser(lanes[2], lanes[3]))
}

struct Collector<'p> {
    problem: &'p Problem<'p>,
    costs: Costs,
    obstacles: Vec<Obstacle>,
    /// By value: the last stretch in which it was in a register. A stretch is code without a call or a label.
    stretches: Vec<u32>,
    stretch: u32,
    /// The first [`PairUse`] of this stretch.
    first_use: usize,
    /// The one that the latest step belongs to.
    last_use: usize,
}

impl Collector<'_> {
    fn costs_of(&mut self, value: Value) -> Option<&mut WebCosts> {
        self.costs.webs.get_mut(self.costs.indices[self.problem.webs.of(value)] as usize)
    }

    /// Charges `value` for each register outside `regs`.
    fn prefer(&mut self, value: Value, regs: Regs, cost: f32) {
        if let Some(costs) = self.costs_of(value) {
            for (register, sum) in costs.by_home[..32].iter_mut().enumerate() {
                *sum += if regs.0 as u32 & 1 << register == 0 { cost } else { 0.0 };
            }
        }
    }

    fn charge_memory(&mut self, value: Value, cost: f32) {
        if let Some(costs) = self.costs_of(value) {
            costs.by_home[usize::from(MEMORY)] += cost;
        }
    }

    /// What a copy of `value` costs. Half of it falls on its pair, if that can share a `movw`.
    fn share(&mut self, value: Value, weight: f32) -> f32 {
        let Some(pair) = self.problem.webs.pair_of[self.problem.webs.of(value)] else { return weight };
        self.costs.pairs[pair].apart += weight / 2.0;
        weight / 2.0
    }

    fn copy(&mut self, to: Value, from: Value, weight: f32) {
        match self.problem.webs.get(to).zip(self.problem.webs.get(from)) {
            Some((target, source)) if target != source => {
                let cost = self.share(to, weight).max(self.share(from, weight));
                self.costs_of(to).expect("a live web").copies.push((source, cost));
                self.costs_of(from).expect("a live web").copies.push((target, cost));
            }
            None if from != Value::ZERO && from != Value::UNDEFINED => self.prefer(to, Regs::UPPER, weight),
            _ => {}
        }
    }

    fn begin_stretch(&mut self) {
        (self.stretch, self.first_use) = (self.stretch + 1, self.costs.uses.len());
    }

    fn visit_node(&mut self, index: usize) {
        let Problem { graph, ranges, prices, webs, .. } = self.problem;
        let node = &graph.nodes[index];
        for phi in &node.phis {
            for (&input, &from) in phi.inputs.iter().zip(&node.predecessors) {
                let frequency = graph.edge_frequency(from, index);
                self.copy(phi.result, input, prices.operation(frequency));
                if webs.of(input) != webs.of(phi.result) && input != Value::UNDEFINED {
                    self.charge_memory(phi.result, prices.access(frequency));
                    self.charge_memory(input, prices.access(frequency));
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
                self.charge_memory(value, if is_cached { CACHED_READ * access } else { access });
            }
            self.visit_ports(step, position, weight);
            self.visit_constant(step, node.steps.get(number + 1), weight);
            self.note_obstacle(step, position, CROSSING * access + self.problem.frame_cost);
            if step.is_call_like() {
                self.begin_stretch();
            }
            for value in step.written() {
                self.stretches[value.index()] = self.stretch;
                self.charge_memory(value, SPILLED_WRITE * access);
            }
        }
    }

    fn visit_ports(&mut self, step: &Step, position: u32, weight: f32) {
        for port in step.inputs.iter().chain(step.outputs.iter().filter(|port| port.tie.is_none())) {
            match (port.values(), port.fixed()) {
                (&[value], Some(register)) => {
                    let cost = self.share(value, weight);
                    self.prefer(
                        value,
                        if Regs::PRODUCT.has(register) { Regs::BYTES } else { port.regs },
                        cost,
                    );
                }
                (&[value], None) if port.regs != Regs::BYTES => self.prefer(value, port.regs, weight),
                (&[low, high], _) => self.extend_use(step, [low, high], port.regs, position, weight),
                _ => {}
            }
        }
        for output in &step.outputs {
            let Some(input) = step.tied_input(output) else { continue };
            let webs = self.problem.webs;
            if !(step.commutes() && webs.of(step.input(1)) == webs.of(output.value())) {
                for (&to, &from) in output.values().iter().zip(input.values()) {
                    self.copy(to, from, weight);
                }
            }
        }
    }

    /// Prefers the registers in which `step` can take its constant as an immediate, if it has one.
    fn visit_constant(&mut self, step: &Step, next: Option<&Step>, weight: f32) {
        let Problem { graph, prices, .. } = self.problem;
        if step.op.immediate_form().is_none() || graph.is_computed(step.input(1)) {
            return;
        }
        let changed = step.outputs.first().unwrap_or(&step.inputs[0]).value();
        if step.input(1) != Value::ZERO {
            self.prefer(changed, Regs::UPPER, LOW_IMMEDIATE * weight);
        }
        // subi a, 1; sbci b, 0  =>  sbiw a, 1
        if let Some(next) = next
            && (step.op, next.op) == (Op::Binary(SUBRdRr), Op::Binary(SBCRdRr))
            && let (Some(low), Some(high)) = (step.input(1).number(), next.input(1).number())
            && i16::from_le_bytes([low, high]).unsigned_abs() < 64
        {
            self.share(changed, prices.word);
            self.prefer(changed, Regs::range(WORDS..=31) & Regs::EVEN, prices.word / 2.0);
        }
    }

    fn note_obstacle(&mut self, step: &Step, position: u32, cost: f32) {
        let overwritten =
            (step.clobbers | step.outputs.iter().map(Port::fixed_span).collect()) - Regs::PRODUCT;
        let mut inputs = SmallVec::new();
        for port in step.inputs.iter().filter(|port| !port.is_word() && port.fixed().is_some()) {
            inputs.push((self.problem.webs.get(port.value()), port.regs));
        }
        if !overwritten.is_empty() || !inputs.is_empty() {
            self.obstacles.push(Obstacle { position, overwritten, inputs, cost });
        }
    }

    /// Adds `step` to a recent use of `word` in a pair, or starts one.
    fn extend_use(&mut self, step: &Step, word: [Value; 2], regs: Regs, position: u32, weight: f32) {
        let (webs, Costs { uses, pairs, pointer_uses, .. }) = (self.problem.webs, &mut self.costs);
        let word = word.map(|value| webs.get(value));
        // Two pointers can take turns, as there are two registers to copy them to.
        let mut recent = self.first_use.max(uses.len().saturating_sub(2))..uses.len();
        let index =
            recent.rfind(|&index| uses[index].word == word && uses[index].regs == regs).unwrap_or(uses.len());
        if index == uses.len() {
            let pair =
                word[0].and_then(|low| webs.pair_of[low]).filter(|&pair| webs.pairs[pair].map(Some) == word);
            if let Some(pair) = pair {
                pairs[pair].uses.push(index);
            }
            if Regs::POINTERS.contains(regs) {
                pointer_uses.push(index);
            }
            uses.push(PairUse { word, pair, regs, weight, walking: 0.0, turns: 0.0, position, offset: 0 });
        } else if self.last_use != index {
            uses[index].turns += 1.0;
        }
        self.last_use = index;
        if let Some(offset) = step.displacement() {
            let pair_use = &mut uses[index];
            if pair_use.walking == 0.0 && offset != 0 {
                pair_use.walking += POINTER_RETURN * weight;
            }
            if (offset - pair_use.offset).abs() > 1 || pair_use.position == position && offset != 0 {
                pair_use.walking += POINTER_JUMP * weight;
            }
            pair_use.offset = offset;
        }
    }

    /// Charges each web for the obstacles that it lives through, and lists the pointer uses that it does.
    fn charge_crossings(&mut self) {
        // What the obstacles before each cost a web that is none of their inputs, by register.
        let mut sums = vec![[0.0f64; 32]];
        let mut as_input: Vec<(Web, usize)> = Vec::new();
        for (index, obstacle) in self.obstacles.iter().enumerate() {
            let mut sum = sums[index];
            for register in obstacle.blocked_for(None).bytes() {
                sum[usize::from(register)] += f64::from(obstacle.cost);
            }
            sums.push(sum);
            as_input.extend(obstacle.inputs.iter().filter_map(|&(web, _)| Some((web?, index))));
        }
        let Costs { webs, indices, uses, pointer_uses, .. } = &mut self.costs;
        let length = self.problem.ranges.length();
        let obstacles_before = counts_before(self.obstacles.iter().map(|obstacle| obstacle.position), length);
        let uses_before = counts_before(pointer_uses.iter().map(|&index| uses[index].position), length);
        for (spans, costs) in self.problem.webs.spans.iter().filter(|spans| !spans.is_empty()).zip(&mut *webs)
        {
            for range in within(spans, &obstacles_before, 1) {
                for (register, cost) in costs.by_home[..32].iter_mut().enumerate() {
                    *cost += (sums[range.end][register] - sums[range.start][register]) as f32;
                }
            }
            costs.crossed = within(spans, &uses_before, 0).collect();
            costs.by_home[usize::from(MEMORY)] += self.problem.frame_cost;
        }
        // An input is not in its own way.
        as_input.sort_unstable();
        as_input.dedup();
        for (web, index) in as_input {
            let (obstacle, spans) = (&self.obstacles[index], &self.problem.webs.spans[web]);
            let span = &spans[spans.partition_point(|span| *span.end() < obstacle.position)];
            if obstacle.position < *span.end() {
                let costs = &mut webs[indices[web] as usize];
                for register in (obstacle.blocked_for(None) - obstacle.blocked_for(Some(web))).bytes() {
                    costs.by_home[usize::from(register)] -= obstacle.cost;
                }
            }
        }
    }
}

impl Obstacle {
    /// The registers that `web`, or one that is no input, cannot stay in.
    fn blocked_for(&self, web: Option<Web>) -> Regs {
        let others = self.inputs.iter().filter(|&&(input, _)| web.is_none() || input != web);
        self.overwritten | others.map(|&(_, regs)| regs).collect()
    }
}

/// For each position up to `length`: how many of the sorted `positions` are lower.
fn counts_before(positions: impl Iterator<Item = u32>, length: usize) -> Vec<u32> {
    let (mut counts, mut count) = (Vec::with_capacity(length + 1), 0);
    for position in positions {
        counts.resize(position as usize + 1, count);
        count += 1;
    }
    counts.resize(length + 1, count);
    counts
}

/// The ranges of the things that lie in one of `spans`, with `past` more positions after them, by their [`counts_before`].
fn within(spans: &Spans, counts: &[u32], past: usize) -> impl Iterator<Item = Range<usize>> {
    let ranges = spans.iter().map(move |span| {
        counts[*span.start() as usize] as usize..counts[*span.end() as usize + 1 - past] as usize
    });
    ranges.filter(|range| !range.is_empty())
}

impl PairUse {
    /// What it costs with its word at `homes`, while other webs have the registers `taken`.
    pub fn cost(&self, homes: [u8; 2], usable: Regs, taken: Regs) -> f32 {
        let is_aligned = is_aligned(homes);
        let moves = match homes {
            [MEMORY, MEMORY] => 0.0,
            _ if is_aligned => 1.0,
            _ => 2.0,
        };
        if !Regs::POINTERS.contains(self.regs) {
            return if is_aligned && self.regs.has(homes[0]) { 0.0 } else { moves * self.weight };
        }
        let through = |pointer: u8| {
            let walking = if pointer == X { self.walking } else { 0.0 };
            let eviction = if taken.intersects(pair(pointer)) { POINTER_EVICTION } else { 0.0 };
            walking
                + if homes == [pointer, pointer + 1] {
                    0.0
                } else {
                    (moves + eviction + POINTER_TURN * self.turns) * self.weight
                }
        };
        (self.regs & usable).bytes().map(through).fold(IMPOSSIBLE, f32::min)
    }
}

/// Whether `homes` are the halves of a pair that `movw` can name.
pub fn is_aligned([low, high]: [u8; 2]) -> bool {
    low.is_multiple_of(2) && high == low + 1
}
