//! A term under an assumption: that a condition has some value, or that some terms equal others.
//!
//! The first is how a lane of a masked vector sheds what it would hold if it were inactive.

use hashbrown::HashMap;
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
        // An older term cannot contain the condition.
        if term < condition || depth == 0 {
            return term;
        }
        if let Some(&known) = self.assumed.get(&(term, condition, holds)) {
            return known;
        }
        let result =
            self.rebuilt(term, |terms, input| terms.assuming_within(input, condition, holds, depth - 1));
        self.assumed.insert((term, condition, holds), result);
        result
    }

    /// `roots`, with each of `parts` that has a twin replaced by that. Inputs must come before their users.
    pub fn with_twins(&mut self, roots: [Term; 2], parts: &[Term], twins: &HashMap<Term, Term>) -> [Term; 2] {
        let mut replaced: HashMap<Term, Term> = HashMap::new();
        for &part in parts {
            let current = |term: Term| *replaced.get(&term).unwrap_or(&term);
            let new = match twins.get(&part) {
                Some(&twin) => current(twin),
                None => self.rebuilt(part, |_, input| current(input)),
            };
            if new != part {
                replaced.insert(part, new);
            }
        }
        roots.map(|root| *replaced.get(&root).unwrap_or(&root))
    }

    /// `roots`, with each of `parts` rebuilt from its new inputs and then replaced by what `change` gives for the two
    /// forms. Inputs must come before their users.
    pub fn rebuilt_all(
        &mut self,
        roots: [Term; 2],
        parts: &[Term],
        mut change: impl FnMut(&mut Self, Term, Term) -> Term,
    ) -> [Term; 2] {
        let mut replaced: HashMap<Term, Term> = HashMap::new();
        for &part in parts {
            let rebuilt = self.rebuilt(part, |_, input| *replaced.get(&input).unwrap_or(&input));
            let new = change(self, part, rebuilt);
            if new != part {
                replaced.insert(part, new);
            }
        }
        roots.map(|root| *replaced.get(&root).unwrap_or(&root))
    }

    /// The normal form of `term` with other inputs. What depends on memory stays as it is.
    fn rebuilt(&mut self, term: Term, mut change: impl FnMut(&mut Self, Term) -> Term) -> Term {
        let (kind, width) = (self[term].kind, self[term].width);
        if !matches!(kind, Kind::Op(_) | Kind::Lesser | Kind::Apply(..)) {
            return term;
        }
        let old = self[term].inputs.clone();
        let inputs: Inputs = old.iter().map(|&input| change(self, input)).collect();
        match kind {
            _ if inputs == old => term,
            Kind::Op(Op::Concat) => self.concat(&inputs),
            Kind::Op(Op::And) => inputs[1..].iter().fold(inputs[0], |all, &factor| self.and(all, factor)),
            Kind::Op(op) => self.apply(op, width, &inputs),
            Kind::Lesser => self.make(kind, width, &self.ordered(inputs[0], inputs[1])),
            _ => self.make(kind, width, &inputs),
        }
    }
}
