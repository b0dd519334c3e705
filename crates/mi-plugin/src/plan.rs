//! Weaves our passes into LLVM's pipeline, which is seen one pass at a time as LLVM builds it.
//!
//! Adjacent passes form a stage, for which a function is converted only once.

use mi_core::pass::{Pass, Side};

use crate::{Placement, Result};

/// What to add to LLVM's pass manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addition {
    /// The pass that LLVM wanted to add.
    Host,
    /// The stage with this number.
    Stage(usize),
}

/// LLVM keeps the allocator's results in analyses, which would not survive a stage at these places.
const INSIDE_ALLOCATION: &[(Side, &str)] = &[
    (Side::After, "greedy"),
    (Side::Before, "virtregrewriter"),
    (Side::After, "virtregrewriter"),
    (Side::Before, "regallocscoringpass"),
    (Side::After, "regallocscoringpass"),
    (Side::Before, "stack-slot-coloring"),
];

/// The stages of one pipeline.
#[derive(Debug)]
pub struct Plan {
    placements: Vec<Placement>,
    stages: Vec<Vec<Pass>>,
    /// Whether the last stage can take more passes, because none of LLVM's follows it yet.
    open: bool,
}

impl Plan {
    /// A plan without stages. `is_host_pass` says whether LLVM has a pass of some name.
    pub fn new(placements: Vec<Placement>, is_host_pass: impl Fn(&str) -> bool) -> Result<Self> {
        for &Placement { pass, side, anchor, .. } in &placements {
            let name = pass.name();
            // A host may be built without the target whose pass this one stands in for.
            if name != anchor && !is_host_pass(anchor) {
                return Err(format!("`{name}` is placed at `{anchor}`, but LLVM has no pass of that name"));
            }
            if INSIDE_ALLOCATION.contains(&(side, anchor)) {
                return Err(format!(
                    "`{name}` is placed inside register allocation, at `{anchor}`; \
                     place it before `greedy` or after `stack-slot-coloring`"
                ));
            }
        }
        Ok(Self { placements, stages: Vec::new(), open: false })
    }

    /// What to add where LLVM wants to add the pass `name`.
    pub fn meet(&mut self, name: &str) -> Vec<Addition> {
        let here: Vec<&Placement> =
            self.placements.iter().filter(|placement| placement.anchor == name).collect();
        let at = |side: Side| -> Vec<Pass> {
            here.iter().filter(|placement| placement.side == side).map(|placement| placement.pass).collect()
        };
        // The verifier must not change the code by splitting a stage. It sees the stage's end instead.
        let is_postponed = name == "machineverifier"
            || here.is_empty() && self.placements.iter().any(|placement| placement.postponed.contains(&name));
        let (before, instead, after) = (at(Side::Before), at(Side::Instead).pop(), at(Side::After));
        let mut steps = Vec::new();
        steps.extend(self.add(before.into_iter().chain(instead).collect()));
        let is_displaced = self.placements.iter().any(|placement| placement.displaced.contains(&name));
        if instead.is_none() && !is_displaced {
            steps.push(Addition::Host);
            self.open &= is_postponed;
        }
        steps.extend(self.add(after));
        steps
    }

    /// Adds `passes` to the open stage, or starts a stage and returns it.
    fn add(&mut self, mut passes: Vec<Pass>) -> Option<Addition> {
        if passes.is_empty() {
            return None;
        }
        if let Some(stage) = self.stages.last_mut().filter(|_| self.open) {
            if stage.iter().any(Pass::needs_unit) || !passes.iter().any(Pass::needs_unit) {
                stage.append(&mut passes);
                return None;
            }
            // LLVM holds the open stage already, as a pass over single functions. So that one stays empty.
            passes.splice(..0, stage.drain(..));
        }
        self.open = true;
        self.stages.push(passes);
        Some(Addition::Stage(self.stages.len() - 1))
    }

    /// Whether a stage needs all functions at once.
    pub fn needs_unit(&self, number: usize) -> bool {
        self.stages[number].iter().any(Pass::needs_unit)
    }

    /// The passes of a stage, each with its position among those of all stages.
    pub fn stage(&self, number: usize) -> impl Iterator<Item = (usize, Pass)> {
        (self.stages[..number].iter().map(Vec::len).sum()..).zip(self.stages[number].iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const fn pass(name: &'static str) -> Pass {
        Pass::new(name, "", |_, _| Ok(()))
    }

    fn weave(placements: &[Placement], pipeline: &str) -> String {
        let mut plan = Plan::new(placements.to_vec(), |_| true).unwrap();
        let steps: Vec<(&str, Addition)> = pipeline
            .split(' ')
            .flat_map(|name| plan.meet(name).into_iter().map(move |step| (name, step)))
            .collect();
        let show = |&(name, step): &(&str, Addition)| match step {
            Addition::Host => name.to_owned(),
            Addition::Stage(number) => {
                format!("{:?}", plan.stage(number).map(|(_, pass)| pass).collect::<Vec<_>>())
            }
        };
        steps.iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[rstest]
    #[case::around(&[Placement::after("b", pass("Y")), Placement::before("b", pass("X"))], "a b c", "a [X] b [Y] c")]
    #[case::adjacent_passes_share_a_stage(
        &[Placement::after("a", pass("X")), Placement::instead_of("b", pass("B")), Placement::before("c", pass("Y"))],
        "a b c",
        "a [X, B, Y] c"
    )]
    #[case::the_last_replacement_wins(
        &[Placement::instead_of("a", pass("A")), Placement::instead_of("a", pass("Z"))], "a", "[Z]"
    )]
    #[case::a_pass_over_the_unit_takes_the_open_stage_with_it(
        &[Placement::after("a", pass("X")), Placement::before("b", Pass::over_unit("U", "", |_, _| ()))],
        "a b",
        "a [] [X, U] b"
    )]
    #[case::a_postponed_pass_splits_nothing(
        &[Placement::after("a", pass("X")), Placement::before("c", pass("Y")).postponing(&["b"])], "a b c", "a [X, Y] b c"
    )]
    #[case::a_pass_with_a_neighbour_keeps_its_turn(
        &[Placement::before("b", pass("X")), Placement::before("c", pass("Y")).postponing(&["b"])], "a b c", "a [X] b [Y] c"
    )]
    #[case::every_instance(&[Placement::after("a", pass("X"))], "a b a", "a [X] b a [X]")]
    #[case::absent_anchor(&[Placement::after("z", pass("X"))], "a b", "a b")]
    #[case::the_verifier_splits_nothing(
        &[Placement::instead_of("a", pass("A")), Placement::instead_of("b", pass("B"))],
        "a machineverifier b c",
        "[A, B] machineverifier c"
    )]
    fn weaves(#[case] placements: &[Placement], #[case] pipeline: &str, #[case] expected: &str) {
        assert_eq!(weave(placements, pipeline), expected);
    }

    #[rstest]
    #[case("gredy", "LLVM has no pass of that name")]
    #[case("greedy", "inside register allocation")]
    fn refuses_bad_places(#[case] anchor: &'static str, #[case] message: &str) {
        let error =
            Plan::new(vec![Placement::after(anchor, pass("X"))], |name| name == "greedy").unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
