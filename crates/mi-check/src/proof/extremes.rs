//! The least or the greatest of several values, in whatever order they were compared.
//!
//! A reduction goes through the lanes one by one, and its code halves the vector. z3 is slow to see that they agree.

use mi_core::semantics::{Op, mask};

use crate::terms::{Kind, Term, Terms};

/// The most values that are gathered.
const MOST_CANDIDATES: usize = 512;

/// The bits that are flipped in each value, so that the one to pick is the least without signs.
///
/// Code flips them too, for a CPU that can only find that one.
pub type Order = u128;

/// If `term` picks among more than two values: their order, and those values as it flips them, in rising order.
pub fn candidates(terms: &mut Terms, term: Term) -> Option<(Order, Vec<Term>)> {
    let (order, keys) = as_pick(terms, term)?;
    let (mut pending, mut found) = (keys.to_vec(), Vec::new());
    while let Some(next) = pending.pop() {
        match as_pick(terms, next) {
            Some((0, keys)) if found.len() + pending.len() < MOST_CANDIDATES => pending.extend(keys),
            _ => found.push(next),
        }
    }
    found.sort_unstable();
    found.dedup();
    (found.len() > 2).then_some((order, found))
}

/// An order and two values, of which the lesser without signs is `term` as that order flips it.
fn as_pick(terms: &mut Terms, term: Term) -> Option<(Order, [Term; 2])> {
    let (choice, flipped) = as_choice(terms, term)?;
    let ([condition, yes, no], width) = (terms.as_op(Op::Select, choice)?, terms[term].width);
    for is_signed in [false, true] {
        for (is_swapped, [a, b]) in [(false, [yes, no]), (true, [no, yes])] {
            let test = is_less(terms, is_signed, a, b);
            if test == condition || terms.not(test) == condition {
                let takes_lesser = (test == condition) != is_swapped;
                let order = u128::from(is_signed) << (width - 1) ^ if takes_lesser { 0 } else { mask(width) };
                let flips = terms.constant(width, order);
                return Some((order ^ flipped, [yes, no].map(|arm| terms.xor(arm, flips))));
            }
        }
    }
    None
}

/// The choice that `term` is, or whose low bits it is, with the bits that it has flipped.
fn as_choice(terms: &mut Terms, term: Term) -> Option<(Term, u128)> {
    let (width, mut source) = (terms[term].width, term);
    while let Kind::Op(Op::Concat | Op::Not | Op::Extract { low: 0, .. }) = terms[source].kind {
        source = terms[source].inputs[0];
    }
    if terms[source].kind != Kind::Op(Op::Select) || terms[source].width < width || terms[term].is_tainted {
        return None;
    }
    let low = terms.extract(source, 0, width);
    let flipped = terms[low].sample ^ terms[term].sample;
    let is_order = [0, mask(width - 1)].contains(&(flipped & mask(width - 1)));
    let flips = terms.constant(width, flipped);
    (is_order && terms.xor(low, flips) == term).then(|| (terms.low_bits(source, width), flipped))
}

/// The term that definitions make of `a < b`.
fn is_less(terms: &mut Terms, is_signed: bool, a: Term, b: Term) -> Term {
    let (inverted, one) = (terms.not(b), terms.constant(1, 1));
    let carry = terms.carry(a, inverted, one);
    let mut holds = terms.not(carry);
    if is_signed {
        for value in [a, b] {
            let sign = terms.extract(value, terms[value].width - 1, 1);
            holds = terms.xor(holds, sign);
        }
    }
    holds
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The lesser or the greater of `a` and `b`, as definitions make it.
    fn pick(terms: &mut Terms, is_signed: bool, takes_lesser: bool, a: Term, b: Term) -> Term {
        let is_less = is_less(terms, is_signed, a, b);
        if takes_lesser { terms.select(is_less, a, b) } else { terms.select(is_less, b, a) }
    }

    fn flip(terms: &mut Terms, value: Term, bits: u128) -> Term {
        let bits = terms.constant(terms[value].width, bits);
        terms.xor(value, bits)
    }

    #[test]
    fn a_signed_maximum_is_a_minimum_of_flipped_values() {
        let terms = &mut Terms::new(64, false);
        let [a, b, c, d] = [(); 4].map(|()| terms.variable(16));
        let halves = [[a, c], [b, d]].map(|[a, b]| pick(terms, true, false, a, b));
        let tree = pick(terms, true, false, halves[0], halves[1]);
        let chain = |terms: &mut Terms, bits: u128| {
            let flipped = [a, b, c, d].map(|value| flip(terms, value, bits));
            let least = flipped.into_iter().reduce(|a, b| pick(terms, false, true, a, b)).unwrap();
            let result = flip(terms, least, bits);
            candidates(terms, result).unwrap()
        };
        let found = candidates(terms, tree).unwrap();
        assert_eq!((found.0, found.1.len()), (0x7fff, 4));
        assert_eq!(chain(terms, 0x7fff), found);
        assert_ne!(chain(terms, 0xffff), found);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_term_is_the_least_of_its_candidates(
            width in prop::sample::select(&[8_u32, 16, 32][..]),
            skipped in 0..50,
            [first, other] in any::<[(bool, bool); 2]>(),
            links in prop::collection::vec((any::<bool>(), 0..12_usize), 0..6),
        ) {
            let terms = &mut Terms::new(64, false);
            for _ in 0..skipped {
                terms.fresh();
            }
            let mut term = terms.variable(width);
            // The last two links are alike, so that there is something to find.
            for (is_other, flips) in links.into_iter().chain([(false, 4); 2]) {
                let ((is_signed, takes_lesser), next) = (if is_other { other } else { first }, terms.variable(width));
                term = pick(terms, is_signed, takes_lesser, term, next);
                term = flip(terms, term, *[1, 1 << (width - 1), mask(width - 1), mask(width)].get(flips).unwrap_or(&0));
            }
            let (order, found) = candidates(terms, term).unwrap();
            let least = found.iter().map(|&value| terms[value].sample).min();
            prop_assert_eq!(Some(terms[term].sample ^ order), least);
        }
    }
}
