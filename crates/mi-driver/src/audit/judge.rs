//! The verdict on one change, at each of the three stages.

use std::time::Instant;

use mi_check::{Effort, Ir, Translation, Verdict};
use mi_core::ir::Function;
use mi_core::text::Source;
use mi_core::verify;

use super::dump::Snapshot;
use crate::checker::{self, Limits};

/// What the checks of one run of llc share.
pub struct Judge<'a> {
    /// A document for each snapshot, and the text that they were read from.
    pub source: Source<'a>,
    pub text: &'a str,
    pub snapshots: &'a [Snapshot<'a>],
    /// The IR as the machine passes leave it, and as it entered selection. `stack-coloring` edits it.
    pub ir: Ir<'a>,
    pub early_ir: Ir<'a>,
    pub early_text: &'a str,
    pub has_solver: bool,
    pub deadline: Option<Instant>,
}

/// A verdict, with the documents that it is about. The error is why there is none.
type Judged = Result<(Verdict, Option<[String; 2]>), String>;

impl<'a> Judge<'a> {
    pub fn read(&self, index: usize) -> Result<Function, String> {
        let function = self
            .source
            .function(index)
            .map_err(|error| format!("llc's dump cannot be read: {}", error.message()))?;
        verify::structure(&function)
            .map_err(|error| format!("llc's dump cannot be read: {}", error.message))?;
        Ok(function)
    }

    pub fn document(&self, index: usize) -> &str {
        &self.text[self.source.span(index)]
    }

    fn limits(&self, effort: Effort) -> Limits {
        Limits { has_solver: self.has_solver, effort, deadline: self.deadline }
    }

    fn translation(&self, index: usize) -> Translation<'_, 'a> {
        Translation { source: &self.source, ir: &self.early_ir, document: self.document(index) }
    }

    /// The pass that led to the snapshot at `index`.
    pub fn machine_pass(&self, index: usize) -> Judged {
        if self.snapshots[index].calls_outlined_code && !self.snapshots[index - 1].calls_outlined_code {
            return Err("the outliner has moved code to other functions".to_owned());
        }
        let functions = [&self.read(index - 1)?, &self.read(index)?];
        Ok((checker::check(functions, [&self.ir; 2], self.limits(Effort::Full)), None))
    }

    /// Selection, which made the snapshot at `index`.
    pub fn selection(&self, index: usize) -> Judged {
        let (verdict, documents) = checker::within(self.limits(Effort::Full), |checker| {
            checker.check_selection(self.translation(index))
        })?;
        Ok((verdict, Some(documents)))
    }

    /// A pass on the IR of the function whose first snapshot is at `index`.
    pub fn ir_pass(&self, index: usize, texts: [&str; 2], effort: Effort) -> Judged {
        let (verdict, documents) = checker::within(self.limits(effort), |checker| {
            checker.check_ir_pass(self.translation(index), texts)
        })?;
        Ok((verdict, Some(documents)))
    }
}
