//! Sums and products as polynomials modulo a power of two.
//!
//! That settles at once what is slow for z3: sums in another order, shifts for products, and arithmetic that was
//! done at a greater width than it is needed.

use std::collections::BTreeMap;

use mi_core::semantics::{Op, mask};

use crate::terms::{Kind, Term, Terms};

/// The most monomials of a polynomial, and the most terms that are looked into.
const LARGEST: usize = 96;
const MOST_STEPS: usize = 2000;

/// The coefficient of each product of atoms. An atom is any other term, as a number without a sign.
pub type Polynomial = BTreeMap<Vec<Term>, u128>;

/// `before - after`, unless that is too large. Only the low bits of an atom that is wider than they are count.
pub fn difference(terms: &Terms, before: Term, after: Term) -> Option<Polynomial> {
    let (width, mut steps) = (terms[before].width, 0);
    let mut sum = Polynomial::new();
    for (term, sign) in [(before, 1), (after, u128::MAX)] {
        add(&mut sum, expand(terms, term, width, &mut steps)?, sign, width);
    }
    Some(sum)
}

/// Adds `factor` times `addend` to `sum`.
pub fn add(
    sum: &mut Polynomial,
    addend: impl IntoIterator<Item = (Vec<Term>, u128)>,
    factor: u128,
    width: u32,
) {
    for (mut atoms, coefficient) in addend {
        atoms.sort_unstable();
        let total =
            sum.remove(&atoms).unwrap_or(0).wrapping_add(coefficient.wrapping_mul(factor)) & mask(width);
        if total != 0 {
            sum.insert(atoms, total);
        }
    }
}

/// A polynomial that equals `term` in its low `bits`.
fn expand(terms: &Terms, term: Term, bits: u32, steps: &mut usize) -> Option<Polynomial> {
    *steps += 1;
    let (node, mut sum) = (&terms[term], Polynomial::new());
    if *steps > MOST_STEPS {
        return None;
    }
    match (node.kind, node.inputs.as_slice()) {
        (Kind::Constant(value), _) => add(&mut sum, [(Vec::new(), value)], 1, bits),
        (Kind::Op(Op::Concat), pieces) => {
            let mut low = 0;
            for &piece in pieces {
                if low < bits {
                    add(&mut sum, expand(terms, piece, bits - low, steps)?, 1 << low, bits);
                }
                low += terms[piece].width;
            }
        }
        (Kind::Op(Op::Not), &[inner]) => {
            add(&mut sum, [(Vec::new(), mask(node.width))], 1, bits);
            add(&mut sum, expand(terms, inner, bits, steps)?, u128::MAX, bits);
        }
        // What has wrapped below the bits that count is no polynomial of its inputs.
        _ if node.width < bits => return Some([(vec![term], 1)].into()),
        (Kind::Op(Op::Extract { low: 0, .. }), &[whole]) => return expand(terms, whole, bits, steps),
        (Kind::Op(Op::Add), addends) => {
            for &addend in addends {
                add(&mut sum, expand(terms, addend, bits, steps)?, 1, bits);
            }
        }
        (Kind::Op(Op::Mul), &[a, b]) => {
            let (a, b) = (expand(terms, a, bits, steps)?, expand(terms, b, bits, steps)?);
            for (atoms, &factor) in &a {
                add(
                    &mut sum,
                    b.iter().map(|(others, &coefficient)| ([atoms.as_slice(), others].concat(), coefficient)),
                    factor,
                    bits,
                );
            }
        }
        _ => return Some([(vec![term], 1)].into()),
    }
    (sum.len() <= LARGEST).then_some(sum)
}
