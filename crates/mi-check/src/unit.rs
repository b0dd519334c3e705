//! Passes over a whole unit, which may move code into helpers.

use mi_core::ir::Function;
use mi_core::pass::{Error, Pass, Unit};

use crate::Checker;

impl Checker {
    /// Checks one run of `pass` on a unit, and gives the warnings of [`Checker::check_pass`].
    ///
    /// Each original function is compared with the helpers that it leads into written out. An error comes
    /// with the index of the function at fault.
    pub fn check_unit_pass(
        &mut self,
        pass: &Pass,
        before: &Unit,
        after: &Unit,
    ) -> Result<Vec<String>, (usize, Error)> {
        let [old_helpers, new_helpers] = [before, after].map(|unit| {
            unit.members()[unit.originals()..].iter().map(|member| &member.function).collect::<Vec<_>>()
        });
        let follow = |function: &Function, helpers: &[&Function]| {
            let followed = function.target().semantics().follow_helpers(function, helpers);
            followed.map_err(|reason| Error::new(format!("after `{}`, {reason}", pass.name())))
        };
        let mut check = |index: usize| {
            if let Some(restate) = pass.restate() {
                return match restate([before, after], index) {
                    Ok([old, new]) => self.check_pass(pass, &old, &new),
                    Err(reason) => {
                        Ok(Some(crate::unchecked(pass, &before.members()[index].function, reason)))
                    }
                };
            }
            let old = follow(&before.members()[index].function, &old_helpers)?;
            self.check_pass(pass, &old, &follow(&after.members()[index].function, &new_helpers)?)
        };
        let outcomes = (0..before.originals()).map(|index| check(index).map_err(|error| (index, error)));
        outcomes.filter_map(Result::transpose).collect()
    }
}
