//! Finds the values of the two sides that are equal though their terms are not, before they come to a meeting.

use hashbrown::{HashMap, HashSet};
use mi_core::semantics::mask;

use super::{Point, Proof, Tactic};
use crate::slots::TOKEN_WIDTH;
use crate::terms::Term;

impl Proof<'_> {
    /// Makes values that agree one term, so that the meeting sees it. Only those without a twin are looked at.
    pub(super) fn reconcile(&mut self, point: Point, state: &mut [Term]) {
        let slots = [0, 1].map(|side| self.live(side, point));
        let (before, after) = state.split_at_mut(slots[0].len());
        let shapes = |values: &[Term]| {
            values.iter().map(|&value| self.ground.terms[value].shape).collect::<HashSet<_>>()
        };
        let (earlier, later) = (shapes(before), shapes(after));
        let (mut by_sample, mut renamed) = (HashMap::new(), HashMap::new());
        for &value in after.iter() {
            let node = &self.ground.terms[value];
            if !earlier.contains(&node.shape) {
                by_sample.entry((node.width, node.sample)).or_insert_with(Vec::new).push(value);
            }
        }
        for (value, slot) in before.iter_mut().zip(slots[0]) {
            let node = &self.ground.terms[*value];
            let in_same_slot = slots[1].binary_search(slot).ok().map(|position| after[position]);
            if later.contains(&node.shape) && !(node.is_tainted && in_same_slot.is_some()) {
                continue;
            }
            let alike = by_sample.get(&(node.width, node.sample)).into_iter().flatten().copied().take(8);
            // Undefined bits spoil a sample.
            let is_vague =
                node.is_tainted && self.tactic == Tactic::Blocks && !self.ground.terms.is_undefined(*value);
            let (terms, width) = (&self.ground.terms, node.width);
            let fits = |other: &Term| {
                is_vague && terms[*other].width == width && !earlier.contains(&terms[*other].shape)
            };
            let others: Vec<Term> = after.iter().copied().filter(fits).take(16).collect();
            let mut candidates = in_same_slot.into_iter().chain(alike.clone()).chain(others);
            let mut twin =
                candidates.find(|&other| self.ground.oracle.agree(&mut self.ground.terms, *value, other));
            if twin.is_none() && self.tactic != Tactic::Plain {
                twin = alike.take(2).find(|&other| self.agree_on_path(*value, other));
            }
            match twin {
                // The older term may be what a loop around this point has started with.
                Some(twin) if *value < twin && !self.ground.terms[*value].is_tainted => {
                    _ = renamed.insert(twin, *value)
                }
                Some(twin) => *value = twin,
                None => *value = self.reconcile_parts(*value, &later, &by_sample),
            }
        }
        for value in before.iter_mut().chain(after) {
            *value = *renamed.get(value).unwrap_or(value);
        }
    }

    /// Whether the conditions that lead here make the two equal.
    fn agree_on_path(&mut self, before: Term, after: Term) -> bool {
        let premise = self.path_condition();
        self.ground.oracle.agree_given(&mut self.ground.terms, premise, before, after)
    }

    /// Finds the twins of a value that the second side keeps in parts, or in a wider register.
    ///
    /// `later` has the shapes of the second side's values, and `by_sample` those of them that have no twin.
    fn reconcile_parts(
        &mut self,
        mut value: Term,
        later: &HashSet<Term>,
        by_sample: &HashMap<(u32, u128), Vec<Term>>,
    ) -> Term {
        let terms = &mut self.ground.terms;
        let (width, sample) = (terms[value].width, terms[value].sample);
        if width < 8 && !(width == 1 && self.tactic == Tactic::Blocks)
            || terms[value].inputs.is_empty()
            || !terms[value].kind.is_computed() && width == TOKEN_WIDTH
        {
            return value;
        }
        let mut settled = !terms[value].known.unknown_bits();
        for size in [64, 32, 16, 8].into_iter().filter(|&size| size < width) {
            for low in (0..=width - size).step_by(size as usize) {
                let bits = mask(size) << low;
                let Some(alike) =
                    by_sample.get(&(size, sample >> low & mask(size))).filter(|_| bits & !settled != 0)
                else {
                    continue;
                };
                let part = terms.extract(value, low, size);
                if later.contains(&terms[part].shape) {
                    settled |= bits;
                } else if let Some(&twin) =
                    alike.iter().take(4).find(|&&other| self.ground.oracle.agree(terms, part, other))
                {
                    (value, settled) = (terms.with_bits(value, low, twin), settled | bits);
                }
            }
        }
        let mut wider: Vec<(Term, u32)> = Vec::new();
        for (&(size, bits), others) in by_sample.iter().filter(|((size, _), _)| *size > width) {
            // A truth value is the lowest bit of its register.
            let last = if width == 1 { 0 } else { size - width };
            let places = (0..=last).step_by(width as usize).filter(|low| bits >> low & mask(width) == sample);
            wider.extend(places.flat_map(|low| others.iter().map(move |&other| (other, low))));
        }
        wider.sort_unstable();
        let parts: Vec<Term> =
            wider.into_iter().take(16).map(|(other, low)| terms.extract(other, low, width)).collect();
        if parts.iter().any(|&part| terms[part].shape == terms[value].shape) {
            return value;
        }
        parts.into_iter().find(|&part| self.ground.oracle.agree(terms, value, part)).unwrap_or(value)
    }
}
