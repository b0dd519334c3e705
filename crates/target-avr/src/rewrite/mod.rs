//! Rewrites within a block: a small engine, and its [`rules`].
//!
//! A rule looks at one [`Site`] and proposes [`Changes`]. The editor makes them unless that would break one of
//! its promises, and removes whatever becomes dead. To add a rule, write it and list it in its file.

mod rules;

use mi_core::pass::Pass;
use smallvec::SmallVec;

use crate::analysis::values::{self, Values};
use crate::body::{At, Body, Editor, Item, body_pass};
use crate::isa::Asm;
use crate::semantics::KnownBits;

/// `avr-simplify`, which uses known bits and equal values, and removes dead code.
pub const SIMPLIFY: Pass =
    body_pass!("avr-simplify", "Propagate constants and copies, and remove dead code", |editor| {
        apply_with_values(editor, &[rules::known::RULES, rules::copies::RULES]);
        apply(editor, rules::sums::ORDER);
    });

/// `avr-combine`, which forms `movw`, `adiw`, `sbiw` and stepping accesses, once registers are final.
pub const COMBINE: Pass =
    body_pass!("avr-combine", "Combine byte instructions into word instructions", |editor| {
        apply(editor, rules::sums::ORDER);
        rules::offsets::fold(editor);
        apply_with_values(editor, &[rules::known::RULES, rules::copies::RULES, rules::words::KNOWN_PAIRS]);
        for rules in [
            rules::words::ARITHMETIC,
            rules::sums::NEGATIONS,
            rules::pointers::STEPS,
            rules::pointers::COPIES,
            rules::words::MOVES,
        ] {
            apply(editor, rules);
        }
    });

/// `avr-share-addresses`, which reaches neighbouring bytes of a global through Z.
pub const SHARE_ADDRESSES: Pass =
    body_pass!("avr-share-addresses", "Reach neighbouring globals through a pointer", rules::globals::run);

/// New instructions for some positions of one block.
pub type Changes = SmallVec<[(At, Asm); 4]>;

/// An item that a rule looks at.
pub struct Site<'a> {
    pub body: &'a Body,
    pub at: At,
    pub item: &'a Item,
}

/// A rule, with what it is counted as.
pub type Rule = (&'static str, fn(&Site<'_>) -> Option<Changes>);

/// What is known at a site.
pub struct Known<'a> {
    pub values: &'a Values,
    /// The bits after the item, if it computes with registers alone.
    pub after: Option<KnownBits>,
}

/// A rule that knows the values before its site. It must write no register that the old code left alone,
/// since the values at the head of a loop count on that.
pub type ValueRule = (&'static str, fn(&Site<'_>, &Known<'_>) -> Option<Changes>);

impl<'a> Site<'a> {
    pub fn new(body: &'a Body, at: At) -> Self {
        Self { body, at, item: &body[at] }
    }

    /// The items after it in its block.
    pub fn following(&self) -> impl Iterator<Item = (At, &'a Item)> + Clone + use<'a> {
        self.body.items_from((self.at.0, self.at.1 + 1))
    }

    /// The next `N` of those, if there are so many.
    pub fn next<const N: usize>(&self) -> Option<[(At, &'a Item); N]> {
        let (mut following, mut items) = (self.following(), [(self.at, self.item); N]);
        for slot in &mut items {
            *slot = following.next()?;
        }
        Some(items)
    }

    /// The change of its item into `asm`.
    pub fn becomes(&self, asm: Asm) -> Option<Changes> {
        changes([(self.at, asm)])
    }
}

pub fn changes(changes: impl IntoIterator<Item = (At, Asm)>) -> Option<Changes> {
    Some(changes.into_iter().collect())
}

/// Tries each of `rules` once on each item.
pub fn apply(editor: &mut Editor, rules: &[Rule]) {
    editor.for_each(|editor, at| {
        for (what, rule) in rules {
            if let Some(changes) = rule(&Site::new(editor, at)) {
                editor.rewrite(what, &changes);
            }
        }
    });
}

/// Applies the first of the rules that fits to each item, until none does.
fn apply_with_values(editor: &mut Editor, groups: &[&[ValueRule]]) {
    /// One rule prepares for another, but no chain is longer than this.
    const LONGEST_CHAIN: usize = 4;
    values::sweep(editor, |editor, values, at| {
        for _ in 0..LONGEST_CHAIN {
            let Item { asm, is_fixed, .. } = editor[at];
            if is_fixed || !asm.is_complete() {
                return None;
            }
            let computes = asm.result().is_some()
                || matches!(asm, Asm::Cp(..) | Asm::Cpc(..) | Asm::Cpi(..) | Asm::Tst(_));
            let known = Known { values, after: computes.then(|| values.bits_after(editor.function, asm)) };
            let is_rewritten = groups.iter().copied().flatten().any(|(what, rule)| {
                rule(&Site::new(editor, at), &known).is_some_and(|changes| editor.rewrite(what, &changes))
            });
            if !is_rewritten {
                return known.after;
            }
        }
        None
    });
}
