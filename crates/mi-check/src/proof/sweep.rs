//! Merges the choices that two terms have in common, from the inputs up, as SAT sweeping does with gates.
//!
//! An unrolled search for a maximum is a chain of choices, which the two sides write differently. z3 is slow on a
//! chain of three links, but each link alone is an easy question, and mostly the same one.

use hashbrown::HashMap;
use mi_core::semantics::mask;

use super::oracle::{LARGEST_EQUALITY, Oracle};
use super::query::{Choice, Query};
use crate::terms::{Term, Terms};

/// How many levels of what both terms use are searched.
const SHARED_DEPTH: u32 = 6;
/// Two choices are asked about if so many samples agree.
const SAMPLES: u64 = 24;

/// What is done with a choice that has a look-alike.
#[derive(Clone, Copy)]
struct Link {
    /// How many low bits the two share. Either may be kept in a wider register.
    width: u32,
    /// For the later of the two: the earlier.
    earlier: Option<Term>,
}

impl Oracle<'_> {
    /// Terms that equal `roots`, in which each choice that is proved to equal an earlier one is that one.
    pub(super) fn sweep(&mut self, terms: &mut Terms, roots: [Term; 2]) -> [Term; 2] {
        let query = Query::new(terms, roots, SHARED_DEPTH, LARGEST_EQUALITY);
        let (parts, links) = (query.terms(), links(terms, &query.choices(SAMPLES)));
        if links.is_empty() {
            return roots;
        }
        // By choice that has a look-alike: its low bits.
        let mut lows: HashMap<Term, Term> = HashMap::new();
        let (mut has_merged, mut has_failed) = (false, false);
        let swept = terms.rebuilt_all(roots, &parts, |terms, part, rebuilt| {
            let Some(&Link { width, earlier }) = links.get(&part).filter(|_| !has_failed) else {
                return rebuilt;
            };
            let mut low = terms.low_bits(rebuilt, width);
            lows.insert(part, low);
            if let Some(other) = earlier.map(|earlier| lows[&earlier]) {
                // Each later link would have this one in it.
                has_failed = !self.are_proved_equal(terms, other, low);
                has_merged |= !has_failed;
                low = if has_failed { low } else { other };
            }
            terms.with_bits(rebuilt, 0, low)
        });
        if has_merged { swept } else { roots }
    }
}

/// Pairs each of `choices` with the first one before it that looks alike, has other users, and has no partner yet.
fn links(terms: &Terms, choices: &[Choice]) -> HashMap<Term, Link> {
    let mut links: HashMap<Term, Link> = HashMap::new();
    for (index, choice) in choices.iter().enumerate() {
        let shared = |other: &Choice| {
            let whole = terms[choice.term].width.min(terms[other.term].width);
            let differing = other.samples.iter().zip(&choice.samples).fold(0, |all, (a, b)| all | a ^ b);
            [whole, 32, 16, 8].into_iter().find(|&width| width <= whole && differing & mask(width) == 0)
        };
        let mut free = choices[..index]
            .iter()
            .filter(|other| other.users != choice.users && !links.contains_key(&other.term));
        if let Some((other, width)) = free.find_map(|other| Some((other, shared(other)?))) {
            links.insert(other.term, Link { width, earlier: None });
            links.insert(choice.term, Link { width, earlier: Some(other.term) });
        }
    }
    links
}

#[cfg(test)]
mod tests {
    use super::super::Rigour;
    use super::*;
    use crate::names::Atlas;
    use crate::solver::Solver;

    /// The low byte of a running maximum of `values`, each of which has `above` in the rest of its register.
    fn running_maximum(terms: &mut Terms, values: &[Term], above: Term, takes_ties: bool) -> Term {
        let (one, mut most) = (terms.constant(1, 1), terms.concat(&[values[0], above]));
        for &value in &values[1..] {
            let (old, new) = (terms.extract(most, 0, 8), terms.concat(&[value, above]));
            // Adding keeps the chain from being a mere maximum.
            let old = terms.plus(old, 1);
            let (kept, inverses) = (terms.concat(&[old, above]), [old, value].map(|it| terms.not(it)));
            most = if takes_ties {
                let is_no_less = terms.carry(value, inverses[0], one);
                terms.select(is_no_less, new, kept)
            } else {
                let is_no_more = terms.carry(old, inverses[1], one);
                terms.select(is_no_more, kept, new)
            };
        }
        let low = terms.extract(most, 0, 8);
        terms.plus(low, 1)
    }

    /// What two such chains are once they are swept, and the ground for that.
    fn swept(mut solver: Solver, takes_ties: [bool; 2]) -> ([Term; 2], [Term; 2], Rigour) {
        let (terms, atlas) = (&mut Terms::new(64, false), Atlas::default());
        let values = [(); 6].map(|()| terms.variable(8));
        let roots = takes_ties.map(|takes_ties| {
            let above = terms.variable(24);
            running_maximum(terms, &values, above, takes_ties)
        });
        let mut oracle = Oracle::new(&mut solver, &atlas);
        (roots, oracle.sweep(terms, roots), oracle.rigour)
    }

    #[test]
    fn chains_that_differ_only_above_their_values_become_one() {
        let (roots, [first, second], _) = swept(Solver::absent(), [true; 2]);
        assert_ne!(roots[0], roots[1]);
        assert_eq!(first, second);
    }

    #[test]
    fn samples_alone_merge_nothing() {
        let (roots, swept, rigour) = swept(Solver::absent(), [true, false]);
        assert_eq!(swept, roots);
        assert!(rigour == Rigour::Proved);
    }
}
