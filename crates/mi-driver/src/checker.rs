//! A checker for each thread, and `--check`, which runs it around a pass.

use std::cell::RefCell;
use std::time::Instant;

use mi_check::{Checker, Effort, Ir, Verdict};
use mi_core::ir::Function;
use mi_core::pass::{Error, Pass, Unit};

use crate::failure;

thread_local! {
    /// Each thread has its own z3.
    static CHECKER: RefCell<Checker> = RefCell::default();
}

/// How far one check may go.
#[derive(Clone, Copy)]
pub struct Limits {
    pub has_solver: bool,
    pub effort: Effort,
    pub deadline: Option<Instant>,
}

impl Limits {
    pub fn none(has_solver: bool) -> Self {
        Self { has_solver, effort: Effort::Full, deadline: None }
    }
}

/// Gives `work` this thread's checker, set to `limits`.
pub fn within<T>(limits: Limits, work: impl FnOnce(&mut Checker) -> T) -> T {
    let limited = |checker: &mut Checker| {
        checker.limit(limits.effort, limits.deadline);
        work(checker)
    };
    if limits.has_solver { CHECKER.with_borrow_mut(limited) } else { limited(&mut Checker::without_solver()) }
}

pub fn check(functions: [&Function; 2], irs: [&Ir<'_>; 2], limits: Limits) -> Verdict {
    within(limits, |checker| checker.check_with_ir(functions, irs))
}

/// Fails if `pass` has changed what a function does, and warns if that is unknown.
pub fn check_pass(pass: &Pass, before: &Function, after: &Function) -> Result<(), Error> {
    let warning = CHECKER.with_borrow_mut(|checker| checker.check_pass(pass, before, after))?;
    for warning in warning.iter() {
        failure::warn(warning);
    }
    Ok(())
}

/// The same as [`check_pass`], for a pass over all functions. An error has the index of the one at fault.
pub fn check_unit_pass(pass: &Pass, before: &Unit, after: &Unit) -> Result<(), (usize, Error)> {
    let warnings = CHECKER.with_borrow_mut(|checker| checker.check_unit_pass(pass, before, after))?;
    for warning in warnings.iter() {
        failure::warn(warning);
    }
    Ok(())
}
