//! What a running pass shares with its host and with the passes after it.

use std::any::Any;
use std::collections::BTreeMap;
use std::time::Duration;

use super::{PassOption, Settings};
use crate::ir::{Function, Inst};

/// A note from a pass on a rewrite that it made or declined.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// The pass.
    pub pass: &'static str,
    /// Whether the rewrite was declined.
    pub missed: bool,
    /// The function's index in the [`Unit`](super::Unit), for a pass over one; otherwise 0.
    pub member: usize,
    /// The instruction concerned, which the pass may have removed since.
    pub inst: Inst,
    /// What happened, or why it did not.
    pub message: String,
}

/// What passes reported about their work.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Counts, by pass and by what was counted.
    pub counts: BTreeMap<(&'static str, &'static str), u64>,
    /// The time spent in each pass.
    pub times: BTreeMap<&'static str, Duration>,
    /// Remarks, in the order in which they were made.
    pub remarks: Vec<Remark>,
}

impl Report {
    /// Adds another report to this one.
    pub fn merge(&mut self, other: Report) {
        for (key, count) in other.counts {
            *self.counts.entry(key).or_default() += count;
        }
        for (pass, time) in other.times {
            *self.times.entry(pass).or_default() += time;
        }
        self.remarks.extend(other.remarks);
    }

    /// How often `what` was counted, by any pass.
    pub fn count(&self, what: &str) -> u64 {
        self.counts.iter().filter(|((_, counted), _)| *counted == what).map(|(_, count)| count).sum()
    }
}

/// The surroundings of a pipeline's run over one function.
pub struct Context<'s> {
    settings: &'s Settings,
    pass: &'static str,
    member: usize,
    /// Few and counted often, so a short list beats the report's map.
    counts: Vec<(&'static str, u64)>,
    report: Report,
    pub(super) failure: Option<(usize, super::Error)>,
    kept: Vec<Box<dyn Any>>,
}

impl<'s> Context<'s> {
    /// A context for one function.
    pub fn new(settings: &'s Settings) -> Self {
        Self {
            settings,
            pass: "",
            member: 0,
            failure: None,
            counts: Vec::new(),
            report: Report::default(),
            kept: Vec::new(),
        }
    }

    /// All that the passes reported.
    pub fn finish(self) -> Report {
        self.report
    }

    pub(super) fn begin_pass(&mut self, pass: &'static str, keeps_analyses: bool) {
        self.pass = pass;
        if !keeps_analyses {
            self.kept.clear();
        }
    }

    pub(super) fn end_pass(&mut self, time: Duration) {
        *self.report.times.entry(self.pass).or_default() += time;
        for (what, count) in self.counts.drain(..) {
            *self.report.counts.entry((self.pass, what)).or_default() += count;
        }
    }

    /// The settings of the run.
    pub fn settings(&self) -> &'s Settings {
        self.settings
    }

    /// Whether a switch is on.
    pub fn is_on(&self, option: &PassOption) -> bool {
        self.settings.get(option) != 0
    }

    /// Whether `function` should be optimised: the level is not `-O0`, and it is not `optnone`.
    pub fn optimizes(&self, function: &Function) -> bool {
        self.settings.opt_level > 0 && !function.attributes.has("optnone")
    }

    /// Counts one event for `-stats`. `what` is a plural phrase, such as "copies inserted".
    #[inline]
    pub fn count(&mut self, what: &'static str) {
        self.add(what, 1);
    }

    /// Adds `amount` to a count.
    pub fn add(&mut self, what: &'static str, amount: u64) {
        match self.counts.iter_mut().find(|(counted, _)| std::ptr::eq(*counted, what)) {
            Some((_, count)) => *count += amount,
            None if amount > 0 => self.counts.push((what, amount)),
            None => {}
        }
    }

    /// Notes a rewrite of `inst`. The message is only built if remarks are wanted.
    #[inline]
    pub fn remark(&mut self, inst: Inst, message: impl FnOnce() -> String) {
        self.note(false, inst, message);
    }

    /// Notes why `inst` was not rewritten. The message is only built if remarks are wanted.
    #[inline]
    pub fn missed(&mut self, inst: Inst, message: impl FnOnce() -> String) {
        self.note(true, inst, message);
    }

    #[inline]
    fn note(&mut self, missed: bool, inst: Inst, message: impl FnOnce() -> String) {
        if self.settings.remarks {
            self.report.remarks.push(Remark {
                pass: self.pass,
                member: self.member,
                missed,
                inst,
                message: message(),
            });
        }
    }

    /// Says which function of a [`Unit`](super::Unit) the next remarks are about.
    pub fn turn_to(&mut self, member: usize) {
        self.member = member;
    }

    /// Makes a pass over the unit fail, on the function that it last [turned to](Context::turn_to).
    pub fn fail(&mut self, error: super::Error) {
        self.failure = Some((self.member, error));
    }

    /// Takes the remarks that were made so far out of the report.
    pub fn take_remarks(&mut self) -> Vec<Remark> {
        std::mem::take(&mut self.report.remarks)
    }

    /// Leaves an analysis for later passes, until one runs that does not
    /// [keep analyses](super::Pass::keeping_analyses).
    pub fn keep<T: Any>(&mut self, analysis: T) {
        self.take::<T>();
        self.kept.push(Box::new(analysis));
    }

    /// Takes the analysis of type `T` that an earlier pass left.
    pub fn take<T: Any>(&mut self) -> Option<T> {
        let index = self.kept.iter().position(|analysis| analysis.is::<T>())?;
        self.kept.swap_remove(index).downcast().ok().map(|analysis| *analysis)
    }
}
