//! Decides whether a value after the rewrite may stand in for one before it, where the terms differ.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use mi_core::semantics::Op;

use super::Rigour;
use super::query::Query;
use crate::solver::{Answer, Solver};
use crate::terms::{Kind, Term, Terms};

/// How long z3 may take over all the questions of one proof.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// How deep two terms are compared part by part.
const DEEPEST: u32 = 300;
/// How many samples come before a question goes to z3, and how many stand in for its answer.
const FIRST_SAMPLES: u64 = 40;
const ALL_SAMPLES: u64 = 4000;

pub struct Oracle<'s> {
    solver: &'s mut Solver,
    spent: Duration,
    answers: HashMap<(Term, Term), bool>,
    /// The weakest ground that any answer rests on.
    pub rigour: Rigour,
}

impl<'s> Oracle<'s> {
    pub fn new(solver: &'s mut Solver) -> Self {
        Self { solver, spent: Duration::ZERO, answers: HashMap::new(), rigour: Rigour::Proved }
    }

    /// Whether `after` always has a value that `before` may have.
    pub fn agree(&mut self, terms: &mut Terms, before: Term, after: Term) -> bool {
        self.agree_within(terms, before, after, DEEPEST)
    }

    fn agree_within(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        let (first, second) = (&terms[before], &terms[after]);
        if first.shape == second.shape {
            return true;
        }
        if first.width != second.width || !first.is_tainted && first.sample != second.sample {
            return false;
        }
        if terms.is_undefined(before) {
            return true;
        }
        if let Some(&answer) = self.answers.get(&(before, after)) {
            return answer;
        }
        let answer = depth > 0 && self.agree_in_parts(terms, before, after, depth - 1)
            || self.solve(terms, before, after);
        self.answers.insert((before, after), answer);
        answer
    }

    fn agree_in_parts(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        let (first, second) = (&terms[before], &terms[after]);
        let mut pairs: Vec<(Term, Term)> = if first.kind == Kind::Op(Op::Concat) {
            let seams = terms
                .pieces(before)
                .iter()
                .scan(0, |start, &piece| Some(1 << std::mem::replace(start, *start + terms[piece].width)))
                .sum();
            terms.cut(before, after, seams)
        } else if first.kind == second.kind
            && first.inputs.len() == second.inputs.len()
            && !first.inputs.is_empty()
        {
            first.inputs.iter().copied().zip(second.inputs.iter().copied()).collect()
        } else {
            return false;
        };
        let may_agree = |&(before, after): &(Term, Term)| {
            terms[before].is_tainted || terms[before].sample == terms[after].sample
        };
        let commutes = matches!(
            terms[before].kind,
            Kind::Op(Op::And | Op::Xor | Op::Add | Op::Carry | Op::Mul) | Kind::Lesser
        );
        if commutes && !pairs[..2].iter().all(may_agree) {
            (pairs[0].1, pairs[1].1) = (pairs[1].1, pairs[0].1);
        }
        pairs.iter().all(may_agree)
            && pairs.into_iter().all(|(before, after)| self.agree_within(terms, before, after, depth))
    }

    fn solve(&mut self, terms: &Terms, before: Term, after: Term) -> bool {
        // What is not computed can only be equal through its inputs, which have been compared.
        let is_computed = terms[before].kind.is_computed() || terms[after].kind.is_computed();
        is_computed
            && terms[before].sample == terms[after].sample
            && self.tell_apart(terms, before, after).is_none()
    }

    /// Values for the leaves of the two that make them differ, unless z3 or sampling finds them equal.
    pub fn tell_apart(&mut self, terms: &Terms, before: Term, after: Term) -> Option<Vec<(Term, u128)>> {
        let roots = if is_plain_copy_of_shape(terms, after) {
            [before, after].map(|term| terms[term].shape)
        } else {
            [before, after]
        };
        // A wide view is slow, so it is only taken when a narrow one shows a difference.
        let (mut found, mut has_rare_difference) = (None, false);
        for depth in [0, 2, 6, u32::MAX] {
            let query = Query::new(terms, roots, depth);
            let (variables, names) = query.variables();
            let sampled = query.sample(0..FIRST_SAMPLES);
            let is_rare = sampled.is_none();
            let values = match sampled.map_or_else(|| self.ask(&query, &names), Answer::Possible) {
                Answer::Impossible => return None,
                Answer::Possible(values) => values,
                // Samples that missed a difference in a narrow view say nothing about a wide one.
                Answer::Undecided if has_rare_difference => break,
                Answer::Undecided => query.sample(FIRST_SAMPLES..ALL_SAMPLES).or_else(|| {
                    self.rigour = Rigour::Sampled;
                    None
                })?,
            };
            has_rare_difference |= is_rare;
            found = Some(variables.into_iter().zip(values).collect());
            if !query.is_abstract {
                break;
            }
        }
        found
    }

    fn ask(&mut self, query: &Query<'_>, names: &[String]) -> Answer {
        if self.spent > TIME_LIMIT {
            return Answer::Undecided;
        }
        let start = Instant::now();
        let answer = self.solver.ask(query.script(), names);
        self.spent += start.elapsed();
        answer
    }
}

/// Whether erasing the identities of the undefined values in `root` confuses no two of them.
fn is_plain_copy_of_shape(terms: &Terms, root: Term) -> bool {
    let (mut owners, mut pending) = (HashMap::new(), vec![root]);
    while let Some(term) = pending.pop() {
        match terms[term].is_tainted.then(|| owners.insert(terms[term].shape, term)) {
            Some(None) => pending.extend(&terms[term].inputs),
            Some(Some(owner)) if owner != term => return false,
            _ => {}
        }
    }
    true
}
