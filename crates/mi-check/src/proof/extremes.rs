//! The least or the greatest of several values, in whatever order they were compared.
//!
//! A reduction goes through the lanes one by one, and its code halves the vector. z3 is slow to see that they agree.

use mi_core::semantics::Op;

use crate::terms::{Term, Terms};

/// The most values that are gathered.
const MOST_CANDIDATES: usize = 128;

/// Which of two values a choice takes.
#[derive(Clone, Copy, PartialEq)]
pub struct Pick {
    is_signed: bool,
    takes_lesser: bool,
}

/// If `term` picks among more than two values: how it does, and those values in rising order.
pub fn candidates(terms: &mut Terms, term: Term) -> Option<(Pick, Vec<Term>)> {
    let (pick, arms) = as_pick(terms, term)?;
    let (mut pending, mut found) = (arms.to_vec(), Vec::new());
    while let Some(next) = pending.pop() {
        match as_pick(terms, next) {
            Some((inner, arms)) if inner == pick && found.len() + pending.len() < MOST_CANDIDATES => {
                pending.extend(arms)
            }
            _ => found.push(next),
        }
    }
    found.sort_unstable();
    found.dedup();
    (found.len() > 2).then_some((pick, found))
}

fn as_pick(terms: &mut Terms, term: Term) -> Option<(Pick, [Term; 2])> {
    let [condition, yes, no] = terms.as_op(Op::Select, term).filter(|_| !terms[term].is_tainted)?;
    for is_signed in [false, true] {
        for (is_swapped, [a, b]) in [(false, [yes, no]), (true, [no, yes])] {
            let test = is_less(terms, is_signed, a, b);
            if test == condition || terms.not(test) == condition {
                return Some((
                    Pick { is_signed, takes_lesser: (test == condition) != is_swapped },
                    [yes, no],
                ));
            }
        }
    }
    None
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
