//! Decides whether a value after the rewrite may stand in for one before it, where the terms differ.

use hashbrown::HashMap;
use mi_core::semantics::Op;

use super::Rigour;
use super::query::Query;
use crate::names::Atlas;
use crate::solver::{Answer, Solver};
use crate::terms::{Kind, Term, Terms};

/// The most terms that a question looks into.
const LARGEST_EQUALITY: usize = 1500;
const LARGEST_CONDITION: usize = 250;
/// How deep two terms are compared part by part.
const DEEPEST: u32 = 300;
/// How many samples come before a question goes to z3, and how many stand in for its answer.
const FIRST_SAMPLES: u64 = 40;
const ALL_SAMPLES: u64 = 4000;

pub struct Oracle<'s> {
    solver: &'s mut Solver,
    atlas: &'s Atlas,
    answers: HashMap<(Term, Term), bool>,
    /// The weakest ground that any answer rests on.
    pub rigour: Rigour,
}

impl<'s> Oracle<'s> {
    pub fn new(solver: &'s mut Solver, atlas: &'s Atlas) -> Self {
        Self { solver, atlas, answers: HashMap::new(), rigour: Rigour::Proved }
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
        let answer = depth > 0
            && (self.agree_in_parts(terms, before, after, depth - 1)
                || self.agree_in_bytes(terms, before, after, depth - 1))
            || self.solve(terms, before, after);
        self.answers.insert((before, after), answer);
        answer
    }

    /// Two lists of stores may write the same bytes in other groups.
    fn agree_in_bytes(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        [before, after].iter().all(|&memory| terms[memory].kind == Kind::Stores) && {
            let [before, after] = [before, after].map(|memory| terms.bytewise(self.atlas, memory));
            self.agree_in_parts(terms, before, after, depth)
        }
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
            let is_region = |index: usize| first.kind == Kind::Stores && index > 0 && index.is_multiple_of(3);
            let pairs = first.inputs.iter().copied().zip(second.inputs.iter().copied());
            pairs.enumerate().filter(|&(index, _)| !is_region(index)).map(|(_, pair)| pair).collect()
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
        is_computed && terms[before].sample == terms[after].sample && self.are_equal(terms, before, after)
    }

    /// Values for the leaves of `condition` that make it hold, if any were found. `None` means that none do.
    pub fn satisfy(&mut self, terms: &mut Terms, condition: Term) -> Option<Vec<(Term, u128)>> {
        let never = terms.constant(1, 0);
        if condition == never {
            return None;
        }
        let query = Query::new(terms, [condition, never], u32::MAX, LARGEST_CONDITION);
        let (variables, names) = query.variables();
        match query
            .sample(0..FIRST_SAMPLES)
            .map_or_else(|| self.solver.ask(query.script(), &names), Answer::Possible)
        {
            Answer::Impossible => None,
            Answer::Possible(values) => Some(variables.into_iter().zip(values).collect()),
            Answer::Undecided => Some(Vec::new()),
        }
    }

    /// Whether z3, or failing that sampling, finds the two equal.
    fn are_equal(&mut self, terms: &Terms, before: Term, after: Term) -> bool {
        let roots = if is_plain_copy_of_shape(terms, after) {
            [before, after].map(|term| terms[term].shape)
        } else {
            [before, after]
        };
        // A wide view is slow, so it is only taken when a narrow one shows a difference.
        let mut has_rare_difference = false;
        for depth in [0, 2, 6, u32::MAX] {
            let query = Query::new(terms, roots, depth, LARGEST_EQUALITY);
            if query.sample(0..FIRST_SAMPLES).is_none() {
                match self.solver.ask(query.script(), &[]) {
                    Answer::Impossible => return true,
                    // Samples that missed a difference in a narrow view say nothing about a wide one.
                    Answer::Undecided if has_rare_difference => return false,
                    Answer::Undecided if query.sample(FIRST_SAMPLES..ALL_SAMPLES).is_none() => {
                        self.rigour = Rigour::Sampled;
                        return true;
                    }
                    _ => has_rare_difference = true,
                }
            }
            if !query.is_abstract {
                break;
            }
        }
        false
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
