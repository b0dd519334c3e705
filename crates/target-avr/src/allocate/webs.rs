//! Coalesces values that are best kept in one place, and pairs the webs that are the halves of a word.

use hashbrown::HashMap;

use super::live_ranges::{LiveRanges, Spans, overlap};
use crate::bytes::{Graph, Value};

/// Values that are never live at once. It is named after one of them.
pub type Web = usize;

pub struct Webs {
    parents: Vec<Web>,
    /// By web. It is empty for all other numbers.
    pub spans: Vec<Spans>,
    /// The low and the high web of each word. A web is in one pair at most.
    pub pairs: Vec<[Web; 2]>,
    /// By web: its index in `pairs`.
    pub pair_of: Vec<Option<usize>>,
}

impl Webs {
    /// The most webs that are live at one position.
    pub fn most_live(&self, ranges: &LiveRanges) -> u32 {
        let mut changes: Vec<i32> = vec![0; ranges.length() + 1];
        for span in self.spans.iter().flatten() {
            changes[*span.start() as usize] += 1;
            changes[*span.end() as usize + 1] -= 1;
        }
        let (mut live, mut most) = (0, 0);
        for change in changes {
            live += change;
            most = most.max(live);
        }
        most as u32
    }

    /// With `joins` off, each value is a web of its own.
    pub fn new(graph: &Graph, ranges: &LiveRanges, joins: bool) -> Self {
        let count = graph.value_count();
        let mut webs = Self {
            parents: (0..count).collect(),
            spans: ranges.spans.clone(),
            pairs: Vec::new(),
            pair_of: vec![None; count],
        };
        if joins {
            webs.join_phis(graph);
            webs.join_ties(graph);
        }
        for value in 0..count {
            webs.parents[value] = webs.root(Value(value as u32));
        }
        webs.pair_up(graph);
        webs
    }

    pub fn of(&self, value: Value) -> Web {
        self.parents[value.index()]
    }

    /// The web of `value` while webs are still being joined.
    fn root(&self, value: Value) -> Web {
        let mut web = value.index();
        while self.parents[web] != web {
            web = self.parents[web];
        }
        web
    }

    /// The web of `value`, unless it is a constant or was removed.
    pub fn get(&self, value: Value) -> Option<Web> {
        Some(self.of(value)).filter(|&web| !self.spans[web].is_empty())
    }

    /// Makes one web of those of `a` and `b`, unless they interfere. Returns whether they are one.
    fn join(&mut self, a: Value, b: Value) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        if self.spans[a].is_empty() || self.spans[b].is_empty() {
            return false;
        }
        if a != b && !overlap(&self.spans[a], &self.spans[b]) {
            let (small, large) = if self.spans[a].len() < self.spans[b].len() { (a, b) } else { (b, a) };
            for span in std::mem::take(&mut self.spans[small]) {
                let at = self.spans[large].partition_point(|other| other.start() < span.start());
                self.spans[large].insert(at, span);
            }
            self.parents[small] = large;
            return true;
        }
        a == b
    }

    fn join_phis(&mut self, graph: &Graph) {
        let mut edges: Vec<(f32, Value, Value)> = Vec::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            for phi in &node.phis {
                for (&input, &from) in phi.inputs.iter().zip(&node.predecessors) {
                    if !phi.is_split || from >= index {
                        edges.push((graph.edge_frequency(from, index), phi.result, input));
                    }
                }
            }
        }
        edges.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, result, input) in edges {
            self.join(result, input);
        }
    }

    /// Goes backwards, so that a sum that ends in a loop's phi joins the input that comes from that phi.
    fn join_ties(&mut self, graph: &Graph) {
        for step in graph.nodes.iter().flat_map(|node| &node.steps).rev() {
            for output in &step.outputs {
                let Some(input) = step.tied_input(output) else { continue };
                let other = step.commutes().then(|| step.input(1));
                if other.is_some_and(|other| self.root(other) == self.root(output.value())) {
                    continue;
                }
                for (&result, &source) in output.values().iter().zip(input.values()) {
                    if !self.join(result, source)
                        && let Some(other) = other
                    {
                        self.join(result, other);
                    }
                }
            }
        }
    }

    fn pair_up(&mut self, graph: &Graph) {
        /// A word that an instruction needs in a pair counts for more than one that was merely in a pair.
        const NEEDED: f32 = 8.0;
        /// Two bytes that a call takes or gives side by side can share a `movw`.
        const PASSED: f32 = 2.0;
        let mut counts: HashMap<[Web; 2], f32> = HashMap::new();
        let mut count = |values: &[Value], weight: f32| {
            if let &[low, high] = values
                && let Some((low, high)) = self.get(low).zip(self.get(high)).filter(|(low, high)| low != high)
            {
                *counts.entry([low, high]).or_default() += weight;
            }
        };
        for word in &graph.words {
            count(word, 1.0);
        }
        for node in &graph.nodes {
            for ports in node.steps.iter().flat_map(|step| [&step.inputs, &step.outputs]) {
                for port in ports {
                    count(port.values(), NEEDED * node.frequency.max(1.0));
                }
                for [low, high] in ports.array_windows() {
                    if low.fixed().is_some_and(|first| first % 2 == 0 && high.fixed() == Some(first + 1)) {
                        count(&[low.value(), high.value()], PASSED);
                    }
                }
            }
        }
        let mut counts: Vec<([Web; 2], f32)> = counts.into_iter().collect();
        counts.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        for (pair, _) in counts {
            if pair.iter().all(|&web| self.pair_of[web].is_none()) {
                for web in pair {
                    self.pair_of[web] = Some(self.pairs.len());
                }
                self.pairs.push(pair);
            }
        }
    }
}
