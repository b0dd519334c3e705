//! What holds where paths meet.
//!
//! The state at a meeting gives a term to each live slot of both sides, and is worked out byte by byte. A byte
//! that has one term on all paths keeps it. The others get variables, and bytes that are equal on every path
//! share one: that is how the proof learns which register, part of a register or spill slot has become which.
//! Where the first side is undefined on a path, it takes on what the second has there.
//! A loop is entered on the guess that its back edges change nothing, and the guess is weakened until it holds.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use mi_core::semantics::{Bits, Value};

use super::history::Trail;
use super::walker::Debt;
use crate::slots::{Holder, Slot, Slots};
use crate::terms::{Inputs, Kind, Term, Terms};

/// The widest slots that count as narrow.
const WIDEST_TRACKED: u32 = 16;

/// Which known bits are carried through a meeting. Each bit that a loop turns out to change costs another round.
#[derive(Clone, Copy)]
pub enum KnownBits {
    None,
    OfNarrowSlots,
    /// Those that no late path changes, which is what selection knows of a PHI.
    OutsideLoops,
}

/// A byte of a slot; or all of one that is narrower, or that holds memory.
#[derive(Clone, Copy)]
struct Piece {
    /// The place of its slot in a state.
    position: usize,
    low: u32,
    width: u32,
    is_second: bool,
    /// The 32 bits of a register that it is among.
    word: (Slot, u32),
    lesson: Lesson,
}

/// What paths that came late have shown about one piece.
#[derive(Clone, Copy, Default)]
struct Lesson {
    /// 0 if they left it alone. Otherwise pieces with one number were equal on each of them.
    class: u32,
    changing_bits: u8,
}

/// A pair of paths at a meeting.
#[derive(Clone)]
pub struct Arrival {
    pub state: Vec<Term>,
    pub trail: Trail,
    pub debts: Vec<Debt>,
}

pub struct Meeting {
    pieces: Vec<Piece>,
    /// The pieces of each slot.
    slots: Vec<Range<usize>>,
    /// The paths that came in time.
    pub arrivals: Vec<Arrival>,
    /// How much history the paths that came late had in common with them.
    pub shared_history: usize,
    /// What the proof went on with, and the moment at which it did.
    pub entered: Option<(usize, Arrival)>,
}

/// The pieces that are equal on every path. They are some bits of one variable.
struct Class {
    lesson: u32,
    shapes: Inputs,
    known: Bits,
    has_second: bool,
}

/// Where a piece gets its value from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The arrival with this number.
    Kept(usize),
    Class(usize),
}

impl Meeting {
    /// A meeting at which these slots of the two sides are live.
    ///
    /// Across selection, a truth value of the first side may become the lowest bit of any register.
    pub fn new(slots: &Slots, live: [&[Slot]; 2], is_selecting: bool) -> Self {
        let is_truth = |&slot: &Slot| slots[slot].holder == Holder::Virtual && slots[slot].width == 1;
        let parts_lowest_bit = is_selecting && live[0].iter().any(is_truth);
        let (mut pieces, mut ranges) = (Vec::new(), Vec::new());
        for (position, &slot) in live[0].iter().chain(live[1]).enumerate() {
            let (info, start) = (slots[slot], pieces.len());
            let size = if info.holder == Holder::Memory { info.width } else { 8 };
            let mut seams: Vec<u32> = (0..info.width).step_by(size as usize).chain([info.width]).collect();
            if parts_lowest_bit && info.holder == Holder::Virtual && info.width > 1 {
                seams.insert(1, 1);
            }
            pieces.extend(seams.windows(2).map(|ends| Piece {
                position,
                low: ends[0],
                width: ends[1] - ends[0],
                is_second: position >= live[0].len(),
                word: (info.word, ends[0] / 32),
                lesson: Lesson::default(),
            }));
            ranges.push(start..pieces.len());
        }
        Self { pieces, slots: ranges, arrivals: Vec::new(), shared_history: usize::MAX, entered: None }
    }

    /// The pieces of the slots that have a lesson, or for which `differs` holds.
    fn unsettled(&self, differs: impl Fn(usize) -> bool) -> Vec<usize> {
        let has_lesson =
            |range: &Range<usize>| self.pieces[range.clone()].iter().any(|it| it.lesson.class != 0);
        let slots =
            self.slots.iter().enumerate().filter(|&(position, range)| differs(position) || has_lesson(range));
        slots.flat_map(|(_, range)| range.clone()).collect()
    }

    /// A state that covers all arrivals and lessons.
    pub fn merge(&self, terms: &mut Terms, known_bits: KnownBits) -> Vec<Term> {
        let mut state = self.arrivals[0].state.clone();
        let unsettled =
            self.unsettled(|position| self.arrivals.iter().any(|it| it.state[position] != state[position]));
        let (sources, classes) = self.classify(terms, &unsettled);
        // The first slot that has a class gives it a place in a variable as wide as that slot.
        let mut homes: Vec<Option<(u32, u32, u32)>> = vec![None; classes.len()];
        let mut rest = sources.as_slice();
        while let Some(&(first, _)) = rest.first() {
            let (position, id) = (self.pieces[first].position, terms.fresh());
            let of_slot = rest.split_off(..self.slots[position].len()).expect("a slot has all its pieces");
            let (whole, mut parts) = (terms[state[position]].width, Inputs::new());
            for run in of_slot.chunk_by(|a, b| a.1 == b.1 && matches!(a.1, Source::Kept(_))) {
                let Piece { low, width, .. } = self.pieces[run[0].0];
                parts.push(match run[0].1 {
                    Source::Kept(arrival) => {
                        let width = run.iter().map(|&(index, _)| self.pieces[index].width).sum();
                        let kept = terms.extract(self.arrivals[arrival].state[position], low, width);
                        if terms.is_undefined(kept) { terms.undefined(width) } else { kept }
                    }
                    Source::Class(number) => {
                        let known = classes[number].known;
                        let (id, whole, low) = *homes[number].get_or_insert((id, whole, low));
                        let variable = terms.make(Kind::Variable(id), whole, &[]);
                        let part = terms.extract(variable, low, width);
                        let keeps_known_bits = match known_bits {
                            KnownBits::None => false,
                            KnownBits::OfNarrowSlots => whole <= WIDEST_TRACKED,
                            KnownBits::OutsideLoops => classes[number].lesson == 0,
                        };
                        if keeps_known_bits { with_known_bits(terms, part, known) } else { part }
                    }
                });
            }
            state[position] = terms.concat(&parts);
        }
        state
    }

    /// The second side goes first, so that where the first is undefined it can take on a value of the second.
    fn classify(&self, terms: &mut Terms, unsettled: &[usize]) -> (Vec<(usize, Source)>, Vec<Class>) {
        let (mut numbers, mut classes, mut sources) = (HashMap::new(), Vec::<Class>::new(), Vec::new());
        for &index in unsettled.iter().rev() {
            let piece @ Piece { lesson, is_second, .. } = self.pieces[index];
            let values: Inputs = self.arrivals.iter().map(|it| piece.of(terms, &it.state)).collect();
            if lesson.class == 0 && values.iter().all(|&value| is_unchanged(terms, values[0], value)) {
                sources.push((index, Source::Kept(0)));
                continue;
            }
            let key = (lesson.class, values.iter().map(|&value| terms[value].shape).collect::<Inputs>());
            let is_free = |value: Term| !is_second && terms.is_undefined(value);
            if values.iter().any(|&value| is_free(value)) && !numbers.contains_key(&key) {
                let fits = |class: &Class| {
                    class.has_second
                        && (class.lesson, class.known.width()) == (lesson.class, piece.width)
                        && class
                            .shapes
                            .iter()
                            .zip(&key.1)
                            .all(|(&theirs, &ours)| theirs == ours || is_free(ours))
                };
                let defined = values.iter().position(|&value| !is_free(value)).filter(|&first| {
                    lesson.class == 0 && values.iter().all(|&value| value == values[first] || is_free(value))
                });
                if let Some(source) =
                    classes.iter().rposition(fits).map(Source::Class).or(defined.map(Source::Kept))
                {
                    sources.push((index, source));
                    continue;
                }
            }
            let number = *numbers.entry(key).or_insert_with_key(|(_, shapes)| {
                classes.push(Class {
                    lesson: lesson.class,
                    shapes: shapes.clone(),
                    known: values
                        .iter()
                        .fold(terms[values[0]].known, |known, &value| known.either(terms[value].known)),
                    has_second: is_second,
                });
                classes.len() - 1
            });
            let class = &mut classes[number];
            class.known = Bits::partial(
                piece.width,
                class.known.ones(),
                class.known.unknown_bits() | u128::from(lesson.changing_bits),
            );
            sources.push((index, Source::Class(number)));
        }
        sources.reverse();
        (sources, classes)
    }

    /// Whether the state that was entered covers `late` too. If not, learns how to make one that does.
    ///
    /// With `by_words`, a constant byte is given up along with its neighbours, as a counter soon reaches it.
    pub fn covers(&mut self, terms: &mut Terms, late: &[Term], by_words: bool) -> bool {
        let Some((_, Arrival { state: entered, .. })) = &self.entered else { return false };
        let unsettled = self.unsettled(|position| entered[position] != late[position]);
        let mut values: Vec<(usize, Term, Term)> = unsettled
            .iter()
            .map(|&index| (index, self.pieces[index].of(terms, entered), self.pieces[index].of(terms, late)))
            .collect();
        let mut seconds = HashMap::new();
        for (index, assumed, value) in values.iter_mut().rev() {
            if self.pieces[*index].is_second {
                seconds.insert(terms[*assumed].shape, *value);
            } else if terms.is_undefined(*value) && !terms.is_undefined(*assumed) {
                *value = *seconds.get(&terms[*assumed].shape).unwrap_or(value);
            }
        }
        let mut partners = HashMap::new();
        let holds = values.iter().all(|&(index, assumed, value)| {
            let lesson = self.pieces[index].lesson;
            if lesson.class == 0 {
                return is_unchanged(terms, assumed, value);
            }
            let (assumed, value) = (&terms[assumed], &terms[value]);
            *partners.entry(assumed.shape).or_insert(value.shape) == value.shape
                && assumed.known.admits(value.known)
        });
        if holds {
            return true;
        }
        let word = |piece: Piece| (piece.is_second, piece.word);
        let changed =
            values.iter().filter(|&&(_, assumed, value)| by_words && !is_unchanged(terms, assumed, value));
        let words: HashSet<_> = changed.map(|&(index, ..)| word(self.pieces[index])).collect();
        for (index, &piece) in self.pieces.iter().enumerate() {
            if words.contains(&word(piece)) && unsettled.binary_search(&index).is_err() {
                values.push((index, piece.of(terms, entered), piece.of(terms, late)));
            }
        }
        let mut classes = HashMap::new();
        for (index, assumed, value) in values {
            let piece = &mut self.pieces[index];
            let is_given_up = terms.value(assumed).is_some() && words.contains(&word(*piece));
            if piece.lesson.class != 0 || is_given_up || !is_unchanged(terms, assumed, value) {
                let (lesson, next) = (&mut piece.lesson, classes.len() as u32 + 1);
                lesson.class = *classes.entry((lesson.class, terms[value].shape)).or_insert(next);
                lesson.changing_bits |= terms[assumed].known.either(terms[value].known).unknown_bits() as u8;
            }
        }
        false
    }
}

impl Piece {
    fn of(self, terms: &mut Terms, state: &[Term]) -> Term {
        terms.extract(state[self.position], self.low, self.width)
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
