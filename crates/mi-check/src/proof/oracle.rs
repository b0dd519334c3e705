//! Decides whether a value after the rewrite may stand in for one before it, where the terms differ.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use mi_core::semantics::Op;

use super::polynomial::{self, Polynomial};
use super::query::Query;
use super::{Rigour, extremes};
use crate::names::Atlas;
use crate::random::mix_wide;
use crate::solver::{Answer, Solver};
use crate::terms::{Kind, Term, Terms};

/// The most terms that a question looks into.
pub(super) const LARGEST_EQUALITY: usize = 1500;
const LARGEST_CONDITION: usize = 250;
/// How deep two terms are compared part by part.
const DEEPEST: u32 = 300;
/// What is left of that depth is halved at each polynomial, starting from at most this.
const POLYNOMIAL_DEPTH: u32 = 256;
/// How many samples come before a question goes to z3, and how many stand in for its answer.
const FIRST_SAMPLES: u64 = 40;
const ALL_SAMPLES: u64 = 4000;

pub struct Oracle<'s> {
    pub solver: &'s mut Solver,
    atlas: &'s Atlas,
    answers: HashMap<(Term, Term), bool>,
    /// What [`Oracle::are_proved_equal`] has said.
    links: HashMap<(Term, Term), bool>,
    /// For a term that has been shown to equal an older one: that one.
    twins: HashMap<Term, Term>,
    /// The weakest ground that any answer rests on.
    pub rigour: Rigour,
}

impl<'s> Oracle<'s> {
    pub fn new(solver: &'s mut Solver, atlas: &'s Atlas) -> Self {
        Self {
            solver,
            atlas,
            answers: HashMap::new(),
            links: HashMap::new(),
            twins: HashMap::new(),
            rigour: Rigour::Proved,
        }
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
        if self.solver.is_overdue() {
            return false;
        }
        let answer = depth > 0
            && (self.agree_as_extremes(terms, before, after, depth - 1)
                || self.agree_in_parts(terms, before, after, depth - 1)
                || self.agree_in_bytes(terms, before, after, depth - 1)
                || self.agree_as_polynomials(terms, before, after, depth - 1))
            || self.solve(terms, before, after, depth);
        self.answers.insert((before, after), answer);
        if answer && !terms[before].is_tainted && !terms[after].is_tainted {
            self.twins.insert(before.max(after), before.min(after));
        }
        answer
    }

    fn agree_as_extremes(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        let Some((order, first)) = extremes::candidates(terms, before) else { return false };
        let Some((_, second)) = extremes::candidates(terms, after).filter(|other| other.0 == order) else {
            return false;
        };
        let mut is_among = |value: Term, others: &[Term]| {
            others.contains(&value)
                || others.iter().any(|&other| self.agree_within(terms, value, other, depth))
        };
        first.iter().all(|&value| is_among(value, &second))
            && second.iter().all(|&value| is_among(value, &first))
    }

    /// Atoms that are left over are first replaced with others that they agree with.
    fn agree_as_polynomials(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        let (width, is_alike) = (terms[before].width, terms[before].sample == terms[after].sample);
        let Some(rest) = is_alike.then(|| polynomial::difference(terms, before, after)).flatten() else {
            return false;
        };
        let atoms: BTreeSet<Term> = rest.keys().flatten().copied().collect();
        if atoms.contains(&before) && atoms.contains(&after)
            || atoms.iter().any(|&atom| terms[atom].is_tainted)
        {
            return false;
        }
        let (mut twins, mut kept) = (HashMap::new(), Vec::<Term>::new());
        for atom in atoms {
            let low = terms.extract(atom, 0, width.min(terms[atom].width));
            let twin = kept.iter().copied().find(|&other| {
                terms[other].sample == terms[low].sample
                    && self.agree_within(terms, other, low, depth.min(POLYNOMIAL_DEPTH) / 2)
            });
            kept.extend(twin.is_none().then_some(low));
            twins.insert(atom, twin.unwrap_or(low));
        }
        let mut sum = Polynomial::new();
        let renamed = rest
            .into_iter()
            .map(|(atoms, coefficient)| (atoms.iter().map(|atom| twins[atom]).collect(), coefficient));
        polynomial::add(&mut sum, renamed, 1, width);
        sum.is_empty()
    }

    /// Two lists of stores may write the same bytes in other groups.
    fn agree_in_bytes(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        [before, after].iter().all(|&memory| terms[memory].kind == Kind::Stores) && {
            let [before, after] = [before, after].map(|memory| terms.bytewise(self.atlas, memory));
            self.agree_in_parts(terms, before, after, depth)
        }
    }

    /// Two choices by one condition agree if each way does, given that it is taken.
    fn agree_by_cases(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        let condition = |term: Term| terms.as_op::<3>(Op::Select, term).map(|[condition, ..]| condition);
        let Some(condition) =
            condition(before).filter(|&it| Some(it) == condition(after) && !terms[it].is_tainted)
        else {
            return false;
        };
        [true, false].into_iter().all(|holds| {
            let [before, after] = [before, after].map(|term| terms.assuming(term, condition, holds));
            self.agree_within(terms, before, after, depth)
        })
    }

    /// Whether the two are equal wherever `premise` holds.
    pub fn agree_given(&mut self, terms: &mut Terms, premise: Term, before: Term, after: Term) -> bool {
        let (first, second) = (&terms[before], &terms[after]);
        if first.width != second.width
            || second.is_tainted
            || !first.kind.is_computed() && !second.kind.is_computed()
        {
            return false;
        }
        let difference = terms.xor(before, after);
        let are_equal = terms.is_zero(difference);
        let differ = terms.not(are_equal);
        let counterexample = terms.and(premise, differ);
        self.satisfy(terms, counterexample).is_none()
    }

    fn agree_in_parts(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        if self.agree_by_cases(terms, before, after, depth) {
            return true;
        }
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
        // A choice by the opposite condition has its arms the other way round.
        if terms[before].kind == Kind::Op(Op::Select) && terms[pairs[0].0].sample != terms[pairs[0].1].sample
        {
            (pairs[0].1, pairs[1].1, pairs[2].1) = (terms.not(pairs[0].1), pairs[2].1, pairs[1].1);
            // The arms go first, so that the conditions can count on what they have in common.
            pairs.reverse();
        }
        let may_agree = |&(before, after): &(Term, Term)| {
            terms[before].is_tainted || terms[before].sample == terms[after].sample
        };
        let commutes = matches!(
            terms[before].kind,
            Kind::Op(Op::And | Op::Xor | Op::Add | Op::Carry | Op::Mul) | Kind::Lesser
        );
        if commutes {
            // The samples of single bits are often equal by chance.
            let likeness = |a: Term, b: Term| (may_agree(&(a, b)), a == b, terms[a].kind == terms[b].kind);
            let count = if terms[before].kind == Kind::Op(Op::And) { pairs.len() } else { 2 };
            for index in 0..count {
                let likest =
                    (index..count).rev().max_by_key(|&other| likeness(pairs[index].0, pairs[other].1));
                let other = likest.unwrap_or(index);
                (pairs[index].1, pairs[other].1) = (pairs[other].1, pairs[index].1);
            }
            if count == 2 && !pairs[..2].iter().all(may_agree) {
                (pairs[0].1, pairs[1].1) = (pairs[1].1, pairs[0].1);
            }
        }
        pairs.iter().all(may_agree)
            && pairs.into_iter().all(|(before, after)| self.agree_within(terms, before, after, depth))
    }

    fn solve(&mut self, terms: &mut Terms, before: Term, after: Term, depth: u32) -> bool {
        // What is not computed can only be equal through its inputs, which have been compared.
        let is_computed = terms[before].kind.is_computed() || terms[after].kind.is_computed();
        if !is_computed || terms[before].sample != terms[after].sample {
            return false;
        }
        match self.with_twins(terms, [before, after], depth) {
            [first, second] if depth > 0 && [first, second] != [before, after] => {
                self.agree_within(terms, first, second, depth / 2)
            }
            _ => {
                let [before, after] = self.sweep(terms, [before, after]);
                before == after || self.are_equal(terms, before, after, true)
            }
        }
    }

    /// Whether the two are equal, with no resort to samples and no undefined bits.
    pub(super) fn are_proved_equal(&mut self, terms: &Terms, a: Term, b: Term) -> bool {
        if terms[a].is_tainted || terms[b].is_tainted {
            return false;
        }
        if let Some(&answer) = self.links.get(&(a, b)) {
            return answer;
        }
        let answer = a == b || self.are_equal(terms, a, b, false);
        self.links.insert((a, b), answer);
        answer
    }

    /// Whether `condition` holds wherever `premise` does. Samples seldom meet a premise, so they count for nothing.
    pub fn implies(&mut self, terms: &mut Terms, premise: Term, condition: Term) -> bool {
        let both = terms.and(premise, condition);
        let [both, premise] = self.with_twins(terms, [both, premise], DEEPEST);
        log::trace!("does {}\nfollow from\n{}", terms.describe(both, premise), terms.describe(premise, both));
        self.solver.is_patient = true;
        let holds = both == premise || self.are_equal(terms, both, premise, false);
        self.solver.is_patient = false;
        holds
    }

    /// With what is known to be equal in common, a question is small, and is often one that was asked before.
    fn with_twins(&mut self, terms: &mut Terms, roots: [Term; 2], depth: u32) -> [Term; 2] {
        let parts = Query::new(terms, roots, 0, LARGEST_EQUALITY).terms();
        let mut leaves: HashMap<(Kind, u64), Term> = HashMap::new();
        for &part in parts.iter().filter(|_| depth > 0) {
            let node = &terms[part];
            if !node.kind.is_computed() && !node.is_tainted && !node.inputs.is_empty() {
                let inputs = node.inputs.iter().fold(0, |key, &input| mix_wide(key, terms[input].sample));
                let older = *leaves.entry((node.kind, inputs)).or_insert(part);
                self.agree_within(terms, older, part, depth / 2);
            }
        }
        terms.with_twins(roots, &parts, &self.twins)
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
    fn are_equal(&mut self, terms: &Terms, before: Term, after: Term, may_sample: bool) -> bool {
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
                let (script, survives) =
                    (query.script(), || query.sample(FIRST_SAMPLES..ALL_SAMPLES).is_none());
                match self.solver.ask(script.clone(), &[]) {
                    Answer::Impossible => return true,
                    // Samples that missed a difference in a narrow view say nothing about a wide one.
                    Answer::Undecided if has_rare_difference || !may_sample => return false,
                    Answer::Undecided if *self.solver.sampled.entry(script).or_insert_with(survives) => {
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
