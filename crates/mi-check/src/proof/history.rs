//! What a pair of paths has learnt on its way: which conditions hold, and which memory the first side has used.
//!
//! The histories of all paths form a tree. Where paths meet, what they have in common remains.

use hashbrown::HashMap;
use mi_core::semantics::Op;
use smallvec::SmallVec;

use crate::regions::Region;
use crate::terms::{Kind, Span, Term, Terms};

/// A place in the tree. `None` is its root.
pub type Trail = Option<usize>;

#[derive(Clone, Copy)]
enum Fact {
    /// A condition has this value. In a *case*, only one side has branched on it.
    Condition {
        term: Term,
        holds: bool,
        is_case: bool,
    },
    Touched(Span),
    /// An unknown value is this term.
    Promise(Term),
    /// A call, which may have freed any memory.
    Call,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Condition(Term),
    /// The sample of a base address.
    Base(u128),
    Promise(Term),
    Call,
}

struct Entry {
    fact: Fact,
    key: Key,
    earlier: Trail,
    depth: usize,
}

#[derive(Default)]
pub struct History {
    entries: Vec<Entry>,
    /// The path that is being followed, its entries by key, and how many of them are cases.
    trail: Trail,
    current: HashMap<Key, SmallVec<[usize; 2]>>,
    cases: usize,
}

impl History {
    pub fn trail(&self) -> Trail {
        self.trail
    }

    pub fn depth(&self, trail: Trail) -> usize {
        trail.map_or(0, |at| self.entries[at].depth)
    }

    /// The first `depth` entries of `trail`.
    pub fn shortened(&self, mut trail: Trail, depth: usize) -> Trail {
        while let Some(at) = trail.filter(|_| self.depth(trail) > depth) {
            trail = self.entries[at].earlier;
        }
        trail
    }

    pub fn common(&self, mut first: Trail, mut second: Trail) -> Trail {
        // An entry has a higher number than those before it.
        while let Some(later) = first.max(second).filter(|_| first != second) {
            (first, second) = (first.min(second), self.entries[later].earlier);
        }
        first
    }

    pub fn move_to(&mut self, trail: Trail) {
        let common = self.common(self.trail, trail);
        while let Some(at) = self.trail.filter(|_| self.trail != common) {
            let entry = &self.entries[at];
            self.current.entry(entry.key).or_default().pop();
            self.cases -= usize::from(matches!(entry.fact, Fact::Condition { is_case: true, .. }));
            self.trail = entry.earlier;
        }
        let new: Vec<usize> = self.back_from(trail).take_while(|&at| Some(at) != common).collect();
        for at in new.into_iter().rev() {
            self.enter(at);
        }
    }

    fn back_from(&self, trail: Trail) -> impl Iterator<Item = usize> {
        std::iter::successors(trail, |&at| self.entries[at].earlier)
    }

    fn enter(&mut self, at: usize) {
        self.current.entry(self.entries[at].key).or_default().push(at);
        self.cases += usize::from(matches!(self.entries[at].fact, Fact::Condition { is_case: true, .. }));
        self.trail = Some(at);
    }

    fn add(&mut self, key: Key, fact: Fact) {
        self.entries.push(Entry { fact, key, earlier: self.trail, depth: self.depth(self.trail) + 1 });
        self.enter(self.entries.len() - 1);
    }

    fn with_key(&self, key: Key) -> impl Iterator<Item = (usize, Fact)> {
        self.current.get(&key).into_iter().flatten().rev().map(|&at| (at, self.entries[at].fact))
    }

    /// A condition with undefined bits may have another value each time, so nothing is learnt of it.
    pub fn assume(&mut self, terms: &Terms, term: Term, holds: bool, is_case: bool) {
        let node = &terms[term];
        if node.kind == Kind::Op(Op::Not) {
            return self.assume(terms, node.inputs[0], !holds, is_case);
        }
        if node.kind == Kind::Op(Op::And) && holds {
            for &factor in node.inputs.iter() {
                self.assume(terms, factor, true, is_case);
            }
        }
        if !node.is_tainted {
            self.add(Key::Condition(term), Fact::Condition { term, holds, is_case });
        }
    }

    pub fn has_cases(&self) -> bool {
        self.cases > 0
    }

    /// The value of a condition, if the path has fixed it after `start`.
    pub fn value(&self, terms: &Terms, term: Term, by_cases_only: bool, start: Trail) -> Option<bool> {
        let node = &terms[term];
        if node.kind == Kind::Op(Op::Not) {
            return self.value(terms, node.inputs[0], by_cases_only, start).map(|holds| !holds);
        }
        let stated = self.with_key(Key::Condition(term)).find_map(|(at, fact)| match fact {
            Fact::Condition { holds, is_case, .. } if (is_case || !by_cases_only) && Some(at) > start => {
                Some(holds)
            }
            _ => None,
        });
        if stated.is_some() || node.kind != Kind::Op(Op::And) {
            return stated;
        }
        let mut factors = node.inputs.iter().map(|&factor| self.value(terms, factor, by_cases_only, start));
        if factors.clone().any(|value| value == Some(false)) {
            Some(false)
        } else {
            factors.all(|value| value.is_some()).then_some(true)
        }
    }

    /// The conditions of the path since `start` with their values, the latest first.
    pub fn conditions_after(&self, start: Trail) -> impl Iterator<Item = (Term, bool)> {
        self.back_from(self.trail).take_while(move |&at| Some(at) != start).filter_map(|at| {
            match self.entries[at].fact {
                Fact::Condition { term, holds, .. } => Some((term, holds)),
                _ => None,
            }
        })
    }

    /// The condition that the path was last split on. Those of its parts come before it.
    pub fn latest_case(&self) -> Option<Term> {
        self.back_from(self.trail).take_while(|_| self.has_cases()).find_map(|at| {
            match self.entries[at].fact {
                Fact::Condition { term, is_case: true, .. } => Some(term),
                _ => None,
            }
        })
    }

    pub fn note_promise(&mut self, unknown: Term, value: Term) {
        self.add(Key::Promise(unknown), Fact::Promise(value));
    }

    /// `term`, or what the path has promised that it is.
    pub fn promised(&self, term: Term) -> Term {
        let mut facts = self.with_key(Key::Promise(term));
        if let Some((_, Fact::Promise(value))) = facts.next() { value } else { term }
    }

    pub fn note_call(&mut self) {
        self.add(Key::Call, Fact::Call);
    }

    pub fn note_touch(&mut self, terms: &Terms, span: Span) {
        self.add(Key::Base(terms[span.base].sample), Fact::Touched(span));
    }

    /// The first side's accesses that seem to overlap `span` and whose memory is still there, the latest first.
    pub fn touches(&self, terms: &Terms, span: Span) -> impl Iterator<Item = Span> {
        let last_call = self.with_key(Key::Call).next().map(|(at, _)| at);
        let end = |span: Span| span.offset.saturating_add(span.bytes.into());
        self.with_key(Key::Base(terms[span.base].sample)).filter_map(move |(at, fact)| match fact {
            Fact::Touched(old) if old.offset < end(span) && span.offset < end(old) => {
                (Some(at) > last_call || old.region == Region::INVARIANT).then_some(old)
            }
            _ => None,
        })
    }
}
