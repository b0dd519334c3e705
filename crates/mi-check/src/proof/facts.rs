//! What a path learns from the way that a branch went.

use hashbrown::HashMap;
use mi_core::semantics::Op;

use crate::terms::{Kind, Term, Terms};

/// Puts constants in `state` for the values that are fixed once `conditions`, which agree, are `outcome`.
pub fn assume(terms: &mut Terms, conditions: [Term; 2], outcome: bool, state: &mut [Term]) {
    let mut pending: Vec<(Term, u128)> = conditions.map(|condition| (condition, outcome.into())).into();
    let mut fixed = HashMap::new();
    while let Some((term, value)) = pending.pop() {
        if terms[term].is_tainted || fixed.contains_key(&term) {
            continue;
        }
        let constant = terms.constant(terms[term].width, value);
        fixed.insert(term, constant);
        pending.push((terms.not(term), !value));
        let node = &terms[term];
        let holds = terms.value(constant) == Some(1) && node.width == 1;
        match (node.kind, node.inputs.as_slice()) {
            (Kind::Op(Op::And), factors) if holds => {
                pending.extend(factors.iter().map(|&factor| (factor, 1)))
            }
            (Kind::Op(Op::IsZero), &[input]) if holds => pending.push((input, 0)),
            (Kind::Op(Op::Add), &[base, offset, carry]) => {
                let offset = terms.value(offset).zip(terms.value(carry));
                pending.extend(
                    offset.map(|(offset, carry)| (base, value.wrapping_sub(offset).wrapping_sub(carry))),
                );
            }
            _ => {}
        }
    }
    for value in state {
        let pieces: Vec<Term> =
            terms.pieces(*value).iter().map(|piece| *fixed.get(piece).unwrap_or(piece)).collect();
        *value = terms.concat(&pieces);
    }
}
