//! Words that are a constant away from each other need only one pointer.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use mi_core::ir::{AddressBase, Function};

use super::flags::live_before;
use super::graph::{Addressing, Graph, Op, Port, Step, Value, Word};
use crate::isa::Regs;
use crate::isa::selector::{LOW, NEGATED};
use crate::op;

/// The largest displacement of `ldd`.
const REACH: i64 = 63;
/// The slots of more pointers than this are beyond the reach of `ldd`.
const MOST_KEPT: usize = 32;
/// A pointer that is used within so many steps is in no other's way for long.
const NEAR: usize = 64;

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
        if (low.op, high.op) != (Op::Binary(op::SUBRdRr), Op::Binary(op::SBCRdRr))
            || !high.live_flags.is_empty()
        {
            return None;
        }
        let [input, amount] = [0, 1].map(|index| [low.input(index), high.input(index)]);
        let (symbol, offset) = match (amount.map(Value::number), amount.map(|value| graph.symbol(value))) {
            ([Some(low), Some(high)], _) => (None, -i64::from(i16::from_le_bytes([low, high]))),
            (_, [Some(low), Some(high)])
                if low.flags == LOW | NEGATED && (low.base(), low.offset) == (high.base(), high.offset) =>
            {
                (Some(low.base()), low.offset)
            }
            _ => return None,
        };
        Some(Sum { at, input, result: [low.outputs[0].value(), high.outputs[0].value()], symbol, offset })
    };
    steps.array_windows().enumerate().filter_map(sum).collect()
}

/// The sums of one word and one symbol that a pointer to the first of them reaches, by rising offset.
fn neighbourhoods(mut sums: Vec<Sum>) -> Vec<Vec<Sum>> {
    sums.sort_by_key(|sum| (sum.offset, Reverse(sum.at)));
    let (mut groups, mut latest) = (Vec::<Vec<Sum>>::new(), HashMap::<_, usize>::new());
    for sum in sums {
        match latest.get(&(sum.input, sum.symbol)) {
            Some(&group) if sum.offset - groups[group][0].offset < REACH => groups[group].push(sum),
            _ => {
                latest.insert((sum.input, sum.symbol), groups.len());
                groups.push(vec![sum]);
            }
        }
    }
    groups
}

// Z = i + table+4; st Z, a; Z = i + table+2; st Z, b  =>  Z = i + table+2; std Z+2, a; st Z, b
pub fn share_bases(graph: &mut Graph) {
    // What each word is, as so many bytes after another.
    let mut rebased: HashMap<Word, (Word, i64)> = HashMap::new();
    for index in 0..graph.nodes.len() {
        let mut added: HashMap<usize, [Step; 2]> = HashMap::new();
        for group in neighbourhoods(sums(graph, &graph.nodes[index].steps)) {
            let lowest = group[0];
            let Some(first) = group[1..].iter().map(|sum| sum.at).min() else { continue };
            // The lowest may come after the others, so it is worked out again before them all.
            let mut base = lowest.result;
            if first < lowest.at {
                base = [graph.fresh(), graph.fresh()];
                let steps = &graph.nodes[index].steps;
                let copy = |half: usize| {
                    let mut step = Step { order: steps[first].order, ..steps[lowest.at + half].clone() };
                    step.outputs[0].values = [base[half]; 2];
                    step
                };
                added.insert(first, [copy(0), copy(1)]);
                graph.words.push(base);
            }
            rebased.extend(group.iter().map(|sum| (sum.result, (base, sum.offset - lowest.offset))));
        }
        if !added.is_empty() {
            let steps = std::mem::take(&mut graph.nodes[index].steps).into_iter().enumerate();
            graph.nodes[index].steps =
                steps.flat_map(|(at, step)| added.remove(&at).into_iter().flatten().chain([step])).collect();
        }
    }
    for step in graph.nodes.iter_mut().flat_map(|node| &mut node.steps) {
        if let Op::Load(Addressing::Pointer(offset)) | Op::Store(Addressing::Pointer(offset)) = &mut step.op
            && let Some(&(base, distance)) = rebased.get(&step.inputs[0].values)
            && *offset + distance <= REACH
        {
            (step.inputs[0].values, *offset) = (base, *offset + distance);
        }
    }
    let equal = rebased.into_iter().filter(|&(old, (new, distance))| distance == 0 && old != new);
    graph.replace(&equal.flat_map(|(old, (new, _))| old.into_iter().zip(new)).collect());
}

/// Works pointers out again at each access, where more are a constant away from one word than are cheap to spill.
pub fn repeat_sums(graph: &mut Graph, function: &Function) {
    let all: Vec<Vec<Sum>> = graph.nodes.iter().map(|node| sums(graph, &node.steps)).collect();
    if all.iter().map(Vec::len).sum::<usize>() <= MOST_KEPT {
        return;
    }
    let mut makers: HashMap<Word, (usize, Sum, [Step; 2])> = HashMap::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        for &sum in &all[index] {
            makers.insert(sum.result, (index, sum, [0, 1].map(|half| node.steps[sum.at + half].clone())));
        }
    }
    // Each access that is far from its sum, by node and step.
    let mut far: Vec<(usize, usize, Word)> = Vec::new();
    let mut kept: HashMap<Word, HashSet<Word>> = HashMap::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        for (at, step) in node.steps.iter().enumerate() {
            if matches!(
                step.op,
                Op::Load(Addressing::Pointer(_) | Addressing::Flash) | Op::Store(Addressing::Pointer(_))
            ) && let Some((home, sum, _)) = makers.get(&step.inputs[0].values)
                && (*home != index || at > sum.at + NEAR)
                && live_before(step, function).is_empty()
            {
                far.push((index, at, sum.result));
                kept.entry(sum.input).or_default().insert(sum.result);
            }
        }
    }
    far.retain(|(.., pointer)| kept[&makers[pointer].1.input].len() > MOST_KEPT);
    // Neighbouring accesses through one pointer share a copy. The last comes first, so that indices stay true.
    for accesses in far.chunk_by(|a, b| (a.0, a.2) == (b.0, b.2) && b.1 <= a.1 + NEAR).rev() {
        let (index, first, pointer) = accesses[0];
        let (copy, steps) = ([graph.fresh(), graph.fresh()], &mut graph.nodes[index].steps);
        for &(_, at, _) in accesses {
            steps[at].inputs[0].values = copy;
        }
        let (origin, order) = (steps[first].origin, steps[first].order);
        let repeated = [0, 1].map(|half| {
            let mut step = Step { origin, order, ..makers[&pointer].2[half].clone() };
            step.outputs[0].values = [copy[half]; 2];
            step
        });
        steps.splice(first..first, repeated);
        graph.words.push(copy);
    }
}

// lpm a, Z; adiw Z, 1  =>  lpm a, Z+
pub fn ascend_flash(graph: &mut Graph) {
    let mut merged: HashMap<Value, Value> = HashMap::new();
    for index in 0..graph.nodes.len() {
        // Each word that `lpm` has moved, as so many bytes after another.
        let mut moved: HashMap<Word, (Word, i64)> = HashMap::new();
        let locate = |moved: &HashMap<Word, (Word, i64)>, word: Word, more: i64| {
            moved.get(&word).map_or((word, more), |&(base, offset)| (base, offset + more))
        };
        // Each `lpm` that does not move its pointer, by the address after its byte.
        let mut reads: HashMap<(Word, i64), usize> = HashMap::new();
        for (at, step) in graph.nodes[index].steps.iter().enumerate() {
            if step.op == Op::Load(Addressing::Flash) {
                reads.insert(locate(&moved, step.inputs[0].values, 1), at);
            } else if step.op == Op::Load(Addressing::FlashAscending) {
                moved.insert(step.outputs[0].values, locate(&moved, step.inputs[0].values, 1));
            }
        }
        if reads.is_empty() {
            continue;
        }
        for sum in sums(graph, &graph.nodes[index].steps).into_iter().filter(|sum| sum.symbol.is_none()) {
            let Some(at) = reads.remove(&locate(&moved, sum.input, sum.offset)) else { continue };
            let earlier = graph.nodes[index].steps.get(sum.at..=at).unwrap_or_default();
            if earlier.iter().flat_map(Step::read).any(|value| sum.result.contains(&value)) {
                continue;
            }
            let next = [graph.fresh(), graph.fresh()];
            let load = &mut graph.nodes[index].steps[at];
            load.op = Op::Load(Addressing::FlashAscending);
            load.outputs.insert(0, Port::new(&next, Regs::EVEN).tied(0));
            merged.extend(sum.result.into_iter().zip(next));
        }
    }
    graph.replace(&merged);
}
