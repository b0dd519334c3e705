//! What the rules share: their verdicts, the analyses, and the edits that several of them make.

use std::cell::OnceCell;

use mi_core::analysis::{Dominators, Loops, UnitLiveness};
use mi_core::desc::Reg;
use mi_core::ir::{Function, Inst, RegFlags, RegOperand};

use super::kills::Kills;

/// What a rule did, for statistics and remarks.
pub(super) struct Rewrite {
    pub counted_as: &'static str,
    pub remark: &'static str,
}

/// Why a rule did nothing.
pub(super) enum Declined {
    /// The code is not what the rule is about.
    NoMatch,
    /// It is, but something that a user may want to know of stands in the way.
    Because(&'static str),
}

pub(super) type Outcome = Result<Rewrite, Declined>;

/// Lets `?` leave a rule when a test or a look-up fails.
pub(super) trait Required<T>: Sized {
    fn or_decline(self, declined: Declined) -> Result<T, Declined>;

    /// This is part of the rule's pattern.
    fn matches(self) -> Result<T, Declined> {
        self.or_decline(Declined::NoMatch)
    }

    /// This is a condition, and a remark gives `reason` when it fails.
    fn or_miss(self, reason: &'static str) -> Result<T, Declined> {
        self.or_decline(Declined::Because(reason))
    }
}

impl<T> Required<T> for Option<T> {
    fn or_decline(self, declined: Declined) -> Result<T, Declined> {
        self.ok_or(declined)
    }
}

impl Required<()> for bool {
    fn or_decline(self, declined: Declined) -> Result<(), Declined> {
        self.then_some(()).ok_or(declined)
    }
}

/// A function under the rules. No rule changes the blocks, or what is live in physical registers at their edges.
pub(super) struct Rewriter<'f> {
    pub function: &'f mut Function,
    pub kills: Kills,
    loops: OnceCell<Loops>,
    liveness: OnceCell<UnitLiveness>,
}

impl<'f> Rewriter<'f> {
    pub fn new(function: &'f mut Function) -> Self {
        Self { function, kills: Kills::default(), loops: OnceCell::new(), liveness: OnceCell::new() }
    }

    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| Loops::new(self.function, &Dominators::new(self.function)))
    }

    pub fn liveness(&self) -> &UnitLiveness {
        self.liveness.get_or_init(|| UnitLiveness::new(self.function))
    }

    /// Whether [`Rewriter::forward`] can put `source` in the place of `result`.
    pub fn can_forward(&self, result: RegOperand, source: RegOperand) -> bool {
        let class = self.function.class(result.reg).filter(|_| !result.sub.is_some());
        class.is_some_and(|class| self.function.fits_class(source.reg, class))
    }

    /// Removes `inst`, and lets the readers of its `result` read the equal register `source`.
    pub fn forward(&mut self, inst: Inst, result: Reg, source: Reg) {
        if let Some(class) = self.function.class(result) {
            self.function.constrain_class(source, class);
        }
        let def = self.function.defs(source).next();
        if let Some(def) = def {
            self.function.redirect_debug_references((inst, 0), (def.inst, def.index));
        }
        self.function.remove_inst(inst);
        self.function.replace_reg(result, source);
        self.kills.rename(result, source);
        self.kills.drop_stale(source);
    }

    pub fn finish(self) {
        self.kills.mend(self.function);
    }
}

/// The same read for a new instruction, without a claim to be the last.
pub(super) fn reread(operand: RegOperand) -> RegOperand {
    operand.without(RegFlags::KILL)
}
