//! Words that are a constant away from each other need only one pointer.

use hashbrown::HashMap;
use mi_core::ir::AddressBase;

use super::registers::EVEN;
use super::ssa::{Graph, Op, Place, Port, Step, Value, Word};
use crate::op;
use crate::target::selector::{LOW, NEGATED};

/// The largest displacement of `ldd`.
const REACH: i64 = 63;

/// A `subi` and its `sbci`, which add a constant to a word.
#[derive(Clone, Copy)]
struct Sum {
    /// The index of the `subi`.
    at: usize,
    input: Word,
    result: Word,
    symbol: Option<AddressBase>,
    offset: i64,
}

fn sums(graph: &Graph, steps: &[Step]) -> Vec<Sum> {
    let sum = |(at, [low, high]): (usize, &[Step; 2])| {
        (low.op == Op::Binary(op::SUBRdRr) && high.op == Op::Binary(op::SBCRdRr) && high.live_flags == 0)
            .then_some(())?;
        let [input, amount] = [0, 1].map(|index| [low, high].map(|own| own.inputs[index].value()));
        let (symbol, offset) = match (amount.map(Value::number), amount.map(|own| graph.symbol(own))) {
            ([Some(low), Some(high)], _) => (None, -i64::from(i16::from_le_bytes([low, high]))),
            (_, [Some(low), Some(high)])
                if low.flags == LOW | NEGATED && (low.base(), low.offset) == (high.base(), high.offset) =>
            {
                (Some(low.base()), low.offset)
            }
            _ => return None,
        };
        Some(Sum { at, input, result: [low, high].map(|own| own.outputs[0].value()), symbol, offset })
    };
    steps.array_windows().enumerate().filter_map(sum).collect()
}

// Z = i + table+4; st Z, a; Z = i + table+2; st Z, b  =>  Z = i + table+2; std Z+2, a; st Z, b
pub fn share_bases(graph: &mut Graph) {
    // What each word is, as so many bytes after another.
    let mut rebased: HashMap<Word, (Word, i64)> = HashMap::new();
    for index in 0..graph.nodes.len() {
        let mut all = sums(graph, &graph.nodes[index].steps);
        let mut added: Vec<(usize, [Step; 2])> = Vec::new();
        all.sort_by_key(|sum| std::cmp::Reverse(sum.offset));
        while let Some(lowest) = all.pop() {
            let is_near = |sum: &mut Sum| {
                (sum.input, sum.symbol) == (lowest.input, lowest.symbol) && sum.offset - lowest.offset < REACH
            };
            let others: Vec<Sum> = all.extract_if(.., is_near).collect();
            let Some(first) = others.iter().map(|sum| sum.at).min() else { continue };
            // The lowest may come after the others, so it is worked out again before them all.
            let mut base = lowest.result;
            if first < lowest.at {
                let steps = &graph.nodes[index].steps;
                let mut copy =
                    [0, 1].map(|half| Step { order: steps[first].order, ..steps[lowest.at + half].clone() });
                base = [graph.fresh(), graph.fresh()];
                (0..2).for_each(|half| copy[half].outputs[0].values = [base[half]; 2]);
                added.push((first, copy));
                graph.words.push(base);
            }
            rebased.extend(
                others.iter().chain([&lowest]).map(|sum| (sum.result, (base, sum.offset - lowest.offset))),
            );
        }
        added.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        added.into_iter().for_each(|(at, steps)| _ = graph.nodes[index].steps.splice(at..at, steps));
    }
    let mut same: HashMap<Value, Value> = HashMap::new();
    for step in graph.nodes.iter_mut().flat_map(|node| &mut node.steps) {
        if let Op::Load(Place::Pointer(offset)) | Op::Store(Place::Pointer(offset)) = &mut step.op
            && let Some(&(base, distance)) =
                rebased.get(&step.inputs[0].values).filter(|(_, distance)| *offset + distance <= REACH)
        {
            (step.inputs[0].values, *offset) = (base, *offset + distance);
        }
    }
    same.extend(
        rebased
            .into_iter()
            .filter(|(_, (_, distance))| *distance == 0)
            .flat_map(|(old, (new, _))| old.into_iter().zip(new)),
    );
    graph.rename(|value| same.get(&value).copied().unwrap_or(value));
}

// lpm a, Z; adiw Z, 1  =>  lpm a, Z+
pub fn ascend_flash(graph: &mut Graph) {
    let mut merged: HashMap<Value, Value> = HashMap::new();
    for index in 0..graph.nodes.len() {
        // Each word that `lpm` has moved, as so many bytes after another.
        let mut moved: HashMap<Word, (Word, i64)> = HashMap::new();
        let locate = |moved: &HashMap<Word, (Word, i64)>, word: Word, more: i64| {
            moved.get(&word).map_or((word, more), |&(base, own)| (base, own + more))
        };
        let mut reads: HashMap<(Word, i64), usize> = HashMap::new();
        for (at, step) in graph.nodes[index].steps.iter().enumerate() {
            match step.op {
                Op::Load(Place::Flash) => _ = reads.insert(locate(&moved, step.inputs[0].values, 1), at),
                Op::Load(Place::FlashAscending) => {
                    _ = moved.insert(step.outputs[0].values, locate(&moved, step.inputs[0].values, 1))
                }
                _ => {}
            }
        }
        for sum in sums(graph, &graph.nodes[index].steps).into_iter().filter(|sum| sum.symbol.is_none()) {
            let is_unread = |&at: &usize| {
                !graph.nodes[index].steps[..at]
                    .iter()
                    .flat_map(Step::read)
                    .any(|value| sum.result.contains(&value))
            };
            let Some(at) = reads.remove(&locate(&moved, sum.input, sum.offset)).filter(is_unread) else {
                continue;
            };
            let next = [graph.fresh(), graph.fresh()];
            let load = &mut graph.nodes[index].steps[at];
            load.op = Op::Load(Place::FlashAscending);
            load.outputs.insert(0, Port::new(&next, EVEN).tied(0));
            merged.extend(sum.result.into_iter().zip(next));
        }
    }
    graph.rename(|value| merged.get(&value).copied().unwrap_or(value));
}
