//! Orders functions so that as many calls as possible are within the reach of `rcall`.
//!
//! Each function in turn is taken out and put back where the fewest calls are long. That counts its own calls,
//! and those between other functions that it would push out of reach.

use std::ops::Range;

use hashbrown::HashSet;
use mi_core::ir::{AddressBase, Function, Operand};
use mi_core::pass::{Context, Section, Unit};

use super::addresses::{Addresses, Extent, LongCall};
use crate::body::Goal;
use crate::isa::JUMP_RANGE;

/// The most functions that are tried, which keeps the time linear in the size of the unit.
const TRIALS: usize = 600;

/// A place in a function, or in the library, which counts as a function that stays last.
#[derive(Clone, Copy)]
struct CodeOffset {
    function: usize,
    offset: i64,
}

struct Layout {
    /// By function.
    bytes: Vec<i64>,
    order: Vec<usize>,
    calls: Vec<[CodeOffset; 2]>,
}

pub fn run(unit: &mut Unit, context: &mut Context<'_>) {
    let (members, extents) = (unit.members(), Extent::of_each(unit));
    let addresses = Addresses::expected(unit, context, |index| extents[index].bytes);
    let is_common = |&index: &usize| addresses.region(index) == Some(Section::Common);
    let (library, spans) = (members.len(), &addresses.spans);
    let order: Vec<usize> = unit.order().iter().copied().filter(is_common).collect();
    let end = order.last().map_or(0, |&last| spans[last].end);
    let is_fixed = |&index: &usize| {
        let member = &members[index];
        // A function without a name is known by its position.
        index < unit.originals() && Goal::of(&member.function, context).is_none()
            || member.function.name.is_empty()
    };
    if end < JUMP_RANGE.end() / 2 || order.iter().any(is_fixed) || has_calls_in_assembly(unit) {
        return;
    }

    let mut calls = Vec::new();
    for &caller in &order {
        for &LongCall { callee: address, offset, .. } in &extents[caller].calls {
            if let Some(target) =
                addresses.target(caller, address).filter(|target| target.function != Some(caller))
            {
                let (callee, start) =
                    target.function.map_or((library, end), |callee| (callee, spans[callee].start));
                calls.push([
                    CodeOffset { function: caller, offset: offset + 2 },
                    CodeOffset { function: callee, offset: target.offset - start },
                ]);
            }
        }
    }
    let bytes = spans.iter().map(|span| span.end - span.start).chain([0]).collect();
    let mut layout = Layout { bytes, order: order.iter().copied().chain([library]).collect(), calls };
    let mut idle = 0;
    for &function in order.iter().cycle().take(TRIALS) {
        idle += 1;
        if idle > order.len() {
            break;
        } else if layout.improve(function) {
            idle = 0;
            context.count("functions moved");
        }
    }
    let mut moved = layout.order.into_iter();
    let order =
        unit.order().iter().filter_map(|index| if is_common(index) { moved.next() } else { Some(*index) });
    let order = order.collect();
    drop(addresses);
    unit.set_order(order);
}

/// Whether inline assembly names a function of the unit, which it may then expect to be near.
fn has_calls_in_assembly(unit: &Unit) -> bool {
    let functions = || unit.members().iter().map(|member| &member.function);
    let names: HashSet<&str> = functions().map(|function| function.name.as_str()).collect();
    let names_one = |function: &Function, operand: &Operand| match operand {
        Operand::Address(address)
            if let AddressBase::Global(text) | AddressBase::External(text) = address.base() =>
        {
            let text = function.payload_text(text).replace("\\09", " ").replace("\\0A", " ");
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .any(|word| names.contains(word))
        }
        _ => false,
    };
    functions().any(|function| {
        let statements = function.all_insts().filter(|&inst| function.is_inline_asm(inst));
        statements.flat_map(|inst| function.operands(inst)).any(|operand| names_one(function, operand))
    })
}

impl Layout {
    /// Moves `function` if more calls are then near, and tells whether it did.
    fn improve(&mut self, function: usize) -> bool {
        let old =
            self.order.iter().position(|&member| member == function).expect("each function is in the order");
        self.order.remove(old);
        let (mut positions, mut starts, mut end) = (vec![0; self.bytes.len()], Vec::new(), 0);
        for (position, &member) in self.order.iter().enumerate() {
            positions[member] = position;
            starts.push(end);
            end += self.bytes[member];
        }

        // By position: how many more calls are near than if the function went one earlier.
        let mut steps = vec![0; starts.len() + 1];
        let mut add = |gaps: Range<usize>, count: i64| {
            if !gaps.is_empty() {
                steps[gaps.start] += count;
                steps[gaps.end] -= count;
            }
        };
        let (bytes, reach) = (self.bytes[function], *JUMP_RANGE.end());
        let address = |place: CodeOffset| starts[positions[place.function]] + place.offset;
        for &[from, to] in &self.calls {
            if from.function == function || to.function == function {
                let (here, other) = if from.function == function { (from, to) } else { (to, from) };
                let (target, after) = (address(other), positions[other.function] + 1);
                // Before the other function, it pushes that away by its own size.
                add(
                    starts.partition_point(|&start| target + bytes - (start + here.offset) > reach)..after,
                    1,
                );
                add(after..starts.partition_point(|&start| start + here.offset - target <= reach), 1);
            } else if (reach - bytes + 1..=reach).contains(&(address(from) - address(to)).abs()) {
                let (first, second) = (positions[from.function], positions[to.function]);
                add(first.min(second) + 1..first.max(second) + 1, -1);
            }
        }
        for position in 1..steps.len() {
            steps[position] += steps[position - 1];
        }
        let best = (0..starts.len())
            .max_by_key(|&position| (steps[position], std::cmp::Reverse(position.abs_diff(old))));
        self.order.insert(best.unwrap_or(old), function);
        best != Some(old)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn near(layout: &Layout, order: &[usize]) -> usize {
        let start = |function| {
            order
                .iter()
                .take_while(|&&member| member != function)
                .map(|&member| layout.bytes[member])
                .sum::<i64>()
        };
        let distance = |[from, to]: &[CodeOffset; 2]| {
            start(from.function) + from.offset - start(to.function) - to.offset
        };
        layout.calls.iter().filter(|call| distance(call).abs() <= *JUMP_RANGE.end()).count()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn a_function_goes_to_its_best_place(
            bytes in prop::collection::vec(2..5000i64, 8),
            calls in prop::collection::vec((0..7usize, 0..5000i64, 0..8usize), 0..30),
            moved in 0..7usize,
        ) {
            let calls = calls.into_iter().filter(|(from, _, to)| from != to).map(|(from, offset, to)| {
                [CodeOffset { function: from, offset: offset % bytes[from] }, CodeOffset { function: to, offset: 0 }]
            });
            let mut layout = Layout { calls: calls.collect(), bytes, order: (0..8).collect() };
            let counts = (0..7).map(|position| {
                let mut order: Vec<usize> = (0..8).filter(|&member| member != moved).collect();
                order.insert(position, moved);
                near(&layout, &order)
            });
            let (before, best) = (near(&layout, &layout.order), counts.max().unwrap());
            prop_assert_eq!(layout.improve(moved), best > before);
            prop_assert_eq!(near(&layout, &layout.order), best);
        }
    }
}
