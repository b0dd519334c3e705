//! Pairs the branches of the two sides, and makes cases of one that only one side has.

use mi_core::semantics::Op;

use super::meeting::Arrival;
use super::query::Query;
use super::walker::{Ground, Halt};
use super::{Failure, Path, Proof, Tactic, facts};
use crate::program::SegmentId;
use crate::terms::{Kind, Term};

/// How many conditions may be fixed between two points that both sides have.
const MOST_CASES: u32 = 12;
/// How many tests for equality may fail in place of one such condition.
const CASE_WEIGHT: u32 = 8;
/// How many terms of a condition are looked into, to see what it tests.
const LARGEST_TEST: usize = 100;

impl Proof<'_> {
    /// Whether `whole` is a conjunction or a disjunction, and `part` may be one of its conditions, which are older.
    pub(super) fn is_joined_into(&self, part: Term, whole: Term) -> bool {
        let terms = &self.ground.terms;
        let [part, whole] =
            [part, whole].map(|term| terms.as_op(Op::Not, term).map_or(term, |[inner]| inner));
        terms[whole].kind == Kind::Op(Op::And) && (part < whole || terms[part].kind != Kind::Op(Op::And))
    }

    /// Whether `condition` only tests what the latest case has tested.
    pub(super) fn continues_case(&self, condition: Term) -> bool {
        let Ground { terms, history, .. } = &self.ground;
        let leaves = |term: Term| Query::new(terms, [term; 2], u32::MAX, LARGEST_TEST).variables().0;
        history
            .latest_case()
            .map(leaves)
            .is_some_and(|tested| leaves(condition).iter().all(|leaf| tested.contains(leaf)))
    }

    /// Whether a branch only guards one instruction, and should make cases.
    pub(super) fn is_guard(&self, side: usize, targets: [SegmentId; 2]) -> bool {
        self.tactic == Tactic::Cases && self.pair.programs[side].segments[targets[1]].ends_guard
    }

    /// If two conditions are the same or opposite: whether they are opposite.
    pub(super) fn pair_up(&mut self, before: Term, after: Term) -> Option<bool> {
        let terms = &mut self.ground.terms;
        let is_inverted = terms[before].sample != terms[after].sample;
        if terms[before].shape != terms[after].shape {
            log::trace!(
                "the branch on {}\nmeets that on\n{}",
                terms.describe(before, after),
                terms.describe(after, before)
            );
        }
        [is_inverted, !is_inverted].into_iter().find(|&is_inverted| {
            let after = if is_inverted { terms.not(after) } else { after };
            self.ground.oracle.agree(terms, before, after)
        })
    }

    /// Follows the ways out of two branches. Paths that have run through a join meet here, or they never would.
    pub(super) fn fork(
        &mut self,
        path: &Path,
        mut conditions: [Term; 2],
        mut targets: [[SegmentId; 2]; 2],
        is_inverted: bool,
        meets: bool,
    ) -> Result<(), Failure> {
        if is_inverted {
            conditions[1] = self.ground.terms.not(conditions[1]);
            targets[1].reverse();
        }
        self.pay_debts();
        let trail = self.ground.history.trail();
        for (way, point) in [0, 1].map(|way| targets.map(|ways| ways[way])).into_iter().enumerate() {
            self.ground.history.move_to(trail);
            let distinct = &conditions[..1 + usize::from(conditions[0] != conditions[1])];
            for &it in distinct.iter() {
                self.ground.history.assume(&self.ground.terms, it, way == 0, false);
            }
            let mut state = self.state_at(point);

            if self.tactic.learns_facts() {
                facts::assume(&mut self.ground.terms, conditions, way == 0, &mut state);
            }
            if !meets {
                let start =
                    Arrival { state, trail: self.ground.history.trail(), debts: self.ground.debts.clone() };
                self.paths.push(Path {
                    from: point,
                    start,
                    has_met: false,
                    cases: 0,
                    tokens: Vec::new(),
                    ..*path
                });
            } else if !self.arrive(point, state)? {
                break;
            }
        }
        Ok(())
    }

    /// Starts `path` again for each value of `condition`.
    pub(super) fn split(&mut self, path: Path, condition: Term, halts: [Halt<'_>; 2]) -> Result<(), Failure> {
        let is_by_blocks = self.tactic == Tactic::Blocks;
        if self.tactic == Tactic::Plain
            || path.cases >= MOST_CASES * CASE_WEIGHT && !is_by_blocks
            || self.ground.terms[condition].is_tainted
        {
            return self.mismatch(halts);
        }
        let (terms, premise) = (&self.ground.terms, self.ground.history.has_cases() && !is_by_blocks);
        // A switch is a long chain of tests for equality, each of which fails for all but one value.
        let tests_equality = matches!(terms[condition].kind, Kind::Op(Op::IsZero | Op::And));
        let premise = premise.then(|| self.path_condition());
        for holds in [true, false] {
            if let Some(premise) = premise {
                let terms = &mut self.ground.terms;
                let outcome = if holds { condition } else { terms.not(condition) };
                let both = terms.and(premise, outcome);
                if self.ground.oracle.satisfy(terms, both).is_none() {
                    continue;
                }
            }
            self.ground.history.move_to(path.start.trail);
            self.ground.history.assume(&self.ground.terms, condition, holds, true);
            let start = Arrival { trail: self.ground.history.trail(), ..path.start.clone() };
            self.paths.push(Path {
                start,
                cases: path.cases + if tests_equality && !holds { 1 } else { CASE_WEIGHT },
                tokens: path.tokens.clone(),
                ..path
            });
        }
        Ok(())
    }
}
