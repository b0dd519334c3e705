//! A term under the assumption that a condition has some value.
//!
//! That is how a lane of a masked vector sheds what it would hold if it were inactive.

use mi_core::semantics::Op;

use super::{Inputs, Kind, Term, Terms};

/// How far into a term the condition is looked for.
const DEEPEST: u32 = 200;

impl Terms {
    /// A term that equals `term` whenever `condition` is `holds`.
    pub fn assuming(&mut self, term: Term, condition: Term, holds: bool) -> Term {
        self.assuming_within(term, condition, holds, DEEPEST)
    }

    fn assuming_within(&mut self, term: Term, condition: Term, holds: bool, depth: u32) -> Term {
        if term == condition {
            return self.constant(1, holds.into());
        }
        let (kind, width) = (self[term].kind, self[term].width);
        // An older term cannot contain the condition.
        if term < condition || depth == 0 || !matches!(kind, Kind::Op(_) | Kind::Lesser | Kind::Apply(..)) {
            return term;
        }
        if let Some(&known) = self.assumed.get(&(term, condition, holds)) {
            return known;
        }
        let old = self[term].inputs.clone();
        let inputs: Inputs =
            old.iter().map(|&input| self.assuming_within(input, condition, holds, depth - 1)).collect();
        let result = match kind {
            _ if inputs == old => term,
            Kind::Op(Op::Concat) => self.concat(&inputs),
            Kind::Op(Op::And) => inputs[1..].iter().fold(inputs[0], |all, &factor| self.and(all, factor)),
            Kind::Op(op) => self.apply(op, width, &inputs),
            Kind::Lesser => self.make(kind, width, &self.ordered(inputs[0], inputs[1])),
            _ => self.make(kind, width, &inputs),
        };
        self.assumed.insert((term, condition, holds), result);
        result
    }
}
