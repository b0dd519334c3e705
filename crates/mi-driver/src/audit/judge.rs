//! The verdict on one change, at each of the three stages.

use std::time::Instant;

use mi_check::{Effort, Ir, Lowered, Poison, Verdict};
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

impl Judge<'_> {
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

    fn check(&self, functions: [&Function; 2], ir: &Ir<'_>, effort: Effort) -> Verdict {
        checker::check(
            functions,
            [ir; 2],
            Limits { has_solver: self.has_solver, effort, deadline: self.deadline },
        )
    }

    /// The pass that led to the snapshot at `index`.
    pub fn machine_pass(&self, index: usize) -> Judged {
        if self.snapshots[index].calls_outlined_code && !self.snapshots[index - 1].calls_outlined_code {
            return Err("the outliner has moved code to other functions".to_owned());
        }
        Ok((self.check([&self.read(index - 1)?, &self.read(index)?], &self.ir, Effort::Full), None))
    }

    /// Selection, which made the snapshot at `index`. Each choice for poison gets a quick try before one gets more.
    pub fn selection(&self, index: usize) -> Judged {
        let selected = self.read(index)?;
        let definition = self.early_ir.function_text(&selected.name).ok_or("its IR cannot be found")?;
        let mut forms: Vec<Lowered> = Poison::ALL
            .iter()
            .map(|&poison| Lowered::new(&self.early_ir, &definition, &selected, poison))
            .collect::<Result<_, _>>()?;
        forms.dedup();
        let quick = forms.iter().filter(|_| forms.len() > 1).map(|form| (form, Effort::Quick));
        let mut judged = Err(String::new());
        for (form, effort) in quick.chain(forms.iter().take(2).map(|form| (form, Effort::Full))) {
            let documents = [self.named(index, form), with_promises(self.document(index), &form.promises)];
            judged = self.compare(documents, form, effort);
            if !matches!(judged, Ok((Verdict::Unknown(_), _))) {
                break;
            }
        }
        judged
    }

    /// A pass on the IR of the function whose first snapshot is at `index`.
    pub fn ir_pass(&self, index: usize, texts: [&str; 2], effort: Effort) -> Judged {
        let selected = self.read(index)?;
        let [before, after] =
            texts.map(|text| Lowered::new(&self.early_ir, text, &selected, Poison::Literal));
        let (before, after) = (before?, after?);
        self.compare([&before, &after].map(|form| self.named(index, form)), &before, effort)
    }

    fn named(&self, index: usize, form: &Lowered) -> String {
        format!("{}\n{}", self.document(index).lines().next().unwrap_or_default(), form.document)
    }

    fn compare(&self, documents: [String; 2], first: &Lowered, effort: Effort) -> Judged {
        let [before, after] = documents.each_ref().map(|document| {
            let function = self
                .source
                .function_in(document)
                .map_err(|error| format!("its generic form cannot be read: {}", error.message()))?;
            verify::structure(&function)
                .map_err(|error| format!("its generic form cannot be read: {}", error.message))?;
            Ok::<_, String>(function)
        });
        let functions = [&before?, &after?];
        Ok((first.temper(self.check(functions, &self.early_ir, effort), functions), Some(documents)))
    }
}

/// `document`, with `lines` before the first instruction of its body.
fn with_promises(document: &str, lines: &str) -> String {
    let mut start = document.find("\nbody:").map_or(0, |key| key + 1);
    for (number, line) in document[start..].split_inclusive('\n').enumerate() {
        if number > 1 && !["successors:", "liveins:"].iter().any(|key| line.trim_start().starts_with(key)) {
            break;
        }
        start += line.len();
    }
    [&document[..start], lines, &document[start..]].concat()
}
