//! Moves instructions from the arms of a branch to the front of its test.

use mi_core::ir::{Block, Inst, Position};
use mi_core::pass::Context;
use smallvec::SmallVec;

use super::code::forget_debug_value;
use super::graph::{Exit, Graph};
use super::tails::{movable, unify};
use super::timing::Timing;
use crate::analysis::{Abi, Effects, Goal, Liveness};
use crate::op;

pub fn run(graph: &mut Graph<'_>, timing: &Timing, context: &mut Context<'_>) {
    let abi = Abi::of(graph.function);
    let forks = |graph: &Graph<'_>| -> Vec<(Inst, [Block; 2])> {
        let fork = |block: Block| match graph.exit(block) {
            Exit::Branch { taken, other } if taken != other => Some((graph.test(block)?, [taken, other])),
            _ => None,
        };
        graph.function.blocks().rev().filter_map(fork).filter(|&(test, _)| !timing.is_timed(test)).collect()
    };
    for (test, arms) in forks(graph) {
        while let Some(copies) = common_start(graph, &abi, timing, test, arms) {
            unify(graph.function, &copies, Position::Before(test));
            context.count("instructions shared");
        }
    }
    // An arm of one instruction costs the other arm no more than the jump that it saves.
    let longest = if Goal::of(graph.function, context) == Some(Goal::MinSize) { 4 } else { 2 };
    let mut liveness: Option<Liveness> = None;
    for (test, [first, second]) in forks(graph) {
        if !matches!(graph.exit(first), Exit::Goto(_)) || graph.exit(first) != graph.exit(second) {
            continue;
        }
        let liveness = liveness.get_or_insert_with(|| Liveness::new(graph.function));
        let is_harmless = |&(arm, rival): &(Block, Block)| {
            let function = &*graph.function;
            // Hoisting has changed what is live on entry to arms, but not behind them.
            let live = function.code(rival).rev().fold(liveness.live_out(function, rival), |live, inst| {
                liveness.step_back(function, inst, live)
            });
            let observed = live | Effects::of(function, &abi, test).reads;
            graph.only_predecessor(arm).is_some()
                && function.code(arm).nth(longest).is_none()
                && function.code(arm).all(|inst| {
                    matches!(function.opcode(inst), op::LDIRdK | op::MOVRdRr | op::MOVWRdRr)
                        && !Effects::of(function, &abi, inst).writes.intersects(observed)
                })
        };
        let choices = [(first, second), (second, first)].into_iter().filter(is_harmless);
        if let Some((arm, _)) = choices.min_by_key(|&(arm, _)| graph.function.code(arm).count()) {
            for inst in graph.function.insts(arm).collect::<SmallVec<[Inst; 4]>>() {
                forget_debug_value(graph.function, inst);
                graph.function.move_inst(inst, Position::Before(test));
            }
            context.count("arms run ahead of their test");
        }
    }
    graph.tidy();
}

/// An instruction that both arms can start with, and that the test does not depend on.
fn common_start(
    graph: &Graph<'_>,
    abi: &Abi,
    timing: &Timing,
    test: Inst,
    arms: [Block; 2],
) -> Option<[Inst; 2]> {
    let function = &*graph.function;
    let tested = Effects::of(function, abi, test);
    if tested.is_barrier || arms.iter().any(|&arm| graph.only_predecessor(arm).is_none()) {
        return None;
    }
    let [first, second] = arms.map(|arm| movable(function, abi, timing, function.code(arm)));
    first.iter().find_map(|(likeness, inst)| {
        let twin = second.iter().find(|(other, _)| other == likeness)?.1;
        let effects = Effects::of(function, abi, *inst);
        (!effects.is_barrier && !effects.transfers && !effects.writes.intersects(tested.reads))
            .then_some([*inst, twin])
    })
}
