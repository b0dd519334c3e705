//! Where each value is live.
//!
//! The nodes are numbered through. A node's first position is for its phis and its last for its edges.
//! Between them each step has two: one where it reads and one where it writes.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use crate::bytes::{Graph, Value};

/// Sorted stretches of positions that do not overlap.
pub type Spans = SmallVec<[RangeInclusive<u32>; 2]>;

pub struct LiveRanges {
    /// By node, without its phis.
    pub live_in: Vec<Vec<Value>>,
    /// By node, with the inputs of its successors' phis.
    pub live_out: Vec<Vec<Value>>,
    /// The first position of each node, and one more for the end.
    starts: Vec<u32>,
    /// By value.
    pub spans: Vec<Spans>,
}

impl LiveRanges {
    pub fn new(graph: &Graph) -> Self {
        let sizes = graph.nodes.iter().map(|node| 2 * node.steps.len() as u32 + 2);
        let ends = sizes.scan(0, |end, size| {
            *end += size;
            Some(*end)
        });
        let mut ranges = Self {
            live_in: vec![Vec::new(); graph.nodes.len()],
            live_out: vec![Vec::new(); graph.nodes.len()],
            starts: std::iter::once(0).chain(ends).collect(),
            spans: std::iter::repeat_with(Spans::new).take(graph.value_count()).collect(),
        };
        ranges.find_live_sets(graph);
        ranges.find_spans(graph);
        ranges
    }

    /// The number of positions.
    pub fn length(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }

    /// The position of the edges out of `node`.
    pub fn end(&self, node: usize) -> u32 {
        self.starts[node + 1] - 1
    }

    /// Where a step reads. It writes at the next position.
    pub fn position(&self, node: usize, step: usize) -> u32 {
        self.starts[node] + 1 + 2 * step as u32
    }

    /// Walks from each use up to the definition. The sets come out sorted.
    fn find_live_sets(&mut self, graph: &Graph) {
        let mut makers = vec![usize::MAX; graph.value_count()];
        // Each value with a node that needs it, and whether that is at the node's end.
        let mut needs: Vec<(Value, usize, bool)> = Vec::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            for phi in &node.phis {
                makers[phi.result.index()] = index;
                needs.extend(
                    phi.inputs.iter().zip(&node.predecessors).map(|(&value, &from)| (value, from, true)),
                );
            }
            for step in &node.steps {
                needs.extend(
                    step.read()
                        .filter(|value| makers[value.index()] != index)
                        .map(|value| (value, index, false)),
                );
                for value in step.written() {
                    makers[value.index()] = index;
                }
            }
        }
        needs.retain(|&(value, ..)| graph.is_computed(value));
        needs.sort_unstable_by(|a, b| b.cmp(a));
        let add = |set: &mut Vec<Value>, value: Value| {
            let is_new = set.last() != Some(&value);
            if is_new {
                // Most sets have about as many values as there are registers.
                set.reserve(if set.is_empty() { 32 } else { 1 });
                set.push(value);
            }
            is_new
        };
        while let Some((value, node, at_end)) = needs.pop() {
            let is_new = !at_end || add(&mut self.live_out[node], value);
            if is_new && makers[value.index()] != node && add(&mut self.live_in[node], value) {
                needs.extend(graph.nodes[node].predecessors.iter().map(|&from| (value, from, true)));
            }
        }
    }

    fn find_spans(&mut self, graph: &Graph) {
        for (index, node) in graph.nodes.iter().enumerate() {
            let start = self.starts[index];
            for value in self.live_in[index].iter().copied().chain(node.phis.iter().map(|phi| phi.result)) {
                // A value that is live out of the node before has its span extended instead.
                let spans = &mut self.spans[value.index()];
                match spans.last_mut() {
                    Some(last) if *last.end() + 1 == start => *last = *last.start()..=start,
                    _ => spans.push(start..=start),
                }
            }
            let extend = |spans: &mut [Spans], value: Value, to: u32| {
                if let Some(span) = spans[value.index()].last_mut() {
                    *span = *span.start()..=to;
                }
            };
            for (number, step) in node.steps.iter().enumerate() {
                let reads = self.position(index, number);
                for value in step.read() {
                    extend(&mut self.spans, value, reads);
                }
                for value in step.written() {
                    self.spans[value.index()].push(reads + 1..=reads + 1);
                }
            }
            let end = self.end(index);
            for &value in &self.live_out[index] {
                extend(&mut self.spans, value, end);
            }
        }
    }
}

/// Whether two lists of spans share a position.
pub fn overlap(a: &Spans, b: &Spans) -> bool {
    let (few, many) = if a.len() < b.len() { (a, b) } else { (b, a) };
    few.iter().any(|span| {
        let next = many.partition_point(|other| other.end() < span.start());
        many.get(next).is_some_and(|other| other.start() <= span.end())
    })
}
