//! What holds where paths meet.
//!
//! The state at a meeting gives a term to each live slot of both sides. A slot that has one term on all paths
//! keeps it. The others get variables, and slots that are equal on every path share one: that is how the
//! proof learns which register has become which. A loop is entered on the guess that its back edges change
//! nothing, and the guess is weakened until it holds.

use hashbrown::HashMap;
use mi_core::semantics::{Bits, Value};

use crate::terms::{Inputs, Kind, Term, Terms};

/// The widest slots whose known bits are carried through a meeting.
const WIDEST_TRACKED: u32 = 16;

/// What paths that came late have shown about one slot.
#[derive(Clone, Copy, Default)]
struct Lesson {
    /// 0 if they left it alone. Otherwise slots with one number were equal on each of them.
    class: u32,
    is_tainted: bool,
    changing_bits: u128,
}

#[derive(Default)]
pub struct Meeting {
    lessons: Vec<Lesson>,
    /// The states of the paths that came in time, and the way that one of them took.
    pub arrivals: Vec<Vec<Term>>,
    pub trail: super::Trail,
    /// The state that the proof went on with, and the moment at which it did.
    pub entered: Option<(usize, Vec<Term>)>,
}

/// The slots that are equal on every path.
struct Class {
    variable: Option<u32>,
    is_tainted: bool,
    known: Bits,
}

impl Meeting {
    /// A state that covers all arrivals and lessons.
    pub fn merge(&mut self, terms: &mut Terms, keeps_known_bits: bool) -> Vec<Term> {
        let count = self.arrivals[0].len();
        self.lessons.resize(count, Lesson::default());
        let (mut numbers, mut classes, mut members) = (HashMap::new(), Vec::new(), Vec::with_capacity(count));
        for (position, lesson) in self.lessons.iter().enumerate() {
            let values = || self.arrivals.iter().map(|state| state[position]);
            let first = self.arrivals[0][position];
            let shapes: Inputs = values().map(|value| terms[value].shape).collect();
            let number = *numbers.entry((lesson.class, shapes)).or_insert_with(|| {
                let known =
                    values().fold(terms[first].known, |known, value| known.either(terms[value].known));
                classes.push(Class {
                    variable: None,
                    is_tainted: values().any(|value| terms[value].is_tainted),
                    known,
                });
                classes.len() - 1
            });
            let class = &mut classes[number];
            if lesson.class != 0 || !values().all(|value| is_unchanged(terms, first, value)) {
                class.variable.get_or_insert_with(|| terms.fresh());
            }
            class.is_tainted |= lesson.is_tainted;
            class.known = Bits::partial(
                terms[first].width,
                class.known.ones(),
                class.known.unknown_bits() | lesson.changing_bits,
            );
            members.push((number, first));
        }
        let value = |(number, first): (usize, Term)| match classes[number] {
            Class { variable: Some(id), is_tainted, known } => {
                let (copy, width) = (if is_tainted { terms.fresh() } else { 0 }, known.width());
                let variable = terms.make(Kind::Variable { id, copy }, width, &[]);
                if keeps_known_bits && width <= WIDEST_TRACKED {
                    with_known_bits(terms, variable, known)
                } else {
                    variable
                }
            }
            _ if terms.is_undefined(first) => terms.undefined(terms[first].width),
            _ => first,
        };
        members.into_iter().map(value).collect()
    }

    /// Whether the state that was entered covers `late` too. If not, learns how to make one that does.
    pub fn covers(&mut self, terms: &Terms, late: &[Term]) -> bool {
        let Some((_, entered)) = &self.entered else { return false };
        let mut partners = HashMap::new();
        let mut slots = self.lessons.iter().zip(entered).zip(late);
        let holds = slots.all(|((lesson, &assumed), &value)| {
            if lesson.class == 0 {
                return is_unchanged(terms, assumed, value);
            }
            let (assumed, value) = (&terms[assumed], &terms[value]);
            *partners.entry((lesson.class, assumed.shape)).or_insert(value.shape) == value.shape
                && (lesson.is_tainted || !value.is_tainted)
                && assumed.known.admits(value.known)
        });
        if !holds {
            let mut classes = HashMap::new();
            for ((lesson, &assumed), &value) in self.lessons.iter_mut().zip(entered).zip(late) {
                if lesson.class != 0 || !is_unchanged(terms, assumed, value) {
                    let next = classes.len() as u32 + 1;
                    lesson.class = *classes.entry((lesson.class, terms[value].shape)).or_insert(next);
                    lesson.is_tainted |= terms[value].is_tainted;
                    lesson.changing_bits |= terms[assumed].known.either(terms[value].known).unknown_bits();
                }
            }
        }
        holds
    }
}

fn is_unchanged(terms: &Terms, old: Term, new: Term) -> bool {
    old == new || terms.is_undefined(old) && terms.is_undefined(new)
}

fn with_known_bits(terms: &mut Terms, variable: Term, known: Bits) -> Term {
    let width = known.width();
    let (free, ones) = (terms.constant(width, known.unknown_bits()), terms.constant(width, known.ones()));
    let masked = terms.and(variable, free);
    terms.xor(masked, ones)
}
