//! Scales a byte to a word with `mul`, as in the address of an element, where doubling it takes longer.

use hashbrown::HashMap;
use mi_core::ir::Function;

use super::builder::Builder;
use super::graph::{Graph, Op, Step, Value, Word};
use crate::{feature, op};

/// `ldi`, `mul`, `movw` and `clr` are shorter than so many doublings, and no slower.
const FEWEST_DOUBLINGS: usize = 2;

/// The word that `steps` start by doubling, and the result.
fn doubling(steps: &[Step]) -> Option<(Word, Word)> {
    let [low, high, ..] = steps else { return None };
    let is_doubling = (low.op, high.op) == (Op::Binary(op::ADDRdRr), Op::Binary(op::ADCRdRr))
        && [low, high].iter().all(|step| step.input(0) == step.input(1))
        && high.live_flags.is_empty();
    is_doubling
        .then(|| ([low, high].map(|step| step.input(0)), [low, high].map(|step| step.outputs[0].value())))
}

// lsl a; rol 0; lsl a; rol b  =>  mul a, 4
/// Returns whether it made a product.
pub fn multiply(graph: &mut Graph, function: &Function) -> bool {
    if graph.goal.is_none() || !function.subtarget().has(feature::MUL) {
        return false;
    }
    let mut products: HashMap<Value, Value> = HashMap::new();
    for index in 0..graph.nodes.len() {
        let mut at = 0;
        while at < graph.nodes[index].steps.len() {
            let steps = &graph.nodes[index].steps[at..];
            at += 1;
            let Some(([byte, Value::ZERO], mut word)) = doubling(steps) else { continue };
            let mut count = 1;
            while let Some((_, next)) =
                doubling(&steps[2 * count..]).filter(|&(from, _)| from == word && count < 7)
            {
                (word, count) = (next, count + 1);
            }
            if count >= FEWEST_DOUBLINGS {
                // The doublings go as dead code, unless something else reads one.
                let (origin, order) = (steps[0].origin, steps[0].order);
                let mut out = Builder { graph, steps: Vec::new(), origin, order };
                let product = out.multiply(op::MULRdRr, byte, Value::of(1 << count));
                let made = out.steps;
                products.extend(word.into_iter().zip(product));
                graph.words.push(product);
                graph.nodes[index].steps.splice(at - 1..at - 1, made);
                at += 2 * count;
            }
        }
    }
    graph.replace(&products);
    !products.is_empty()
}
