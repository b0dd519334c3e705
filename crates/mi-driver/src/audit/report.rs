//! What `audit` prints: a row or an object as soon as its verdicts are in, and a summary.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use mi_check::Verdict;
use serde_json::json;

use super::{Change, Stage};
use crate::flags::TargetFlags;
use crate::verdicts;

/// How a change was judged.
pub struct Outcome {
    pub verdict: Verdict,
    pub time: Duration,
    /// The documents of MIR that were compared, if they are no stages of llc's dump.
    pub documents: Option<[String; 2]>,
}

/// A row for each run of a pass that changed something, and one for all.
pub struct Table {
    width: usize,
}

impl Table {
    pub fn new(changes: &[Change<'_>]) -> Self {
        Self { width: changes.iter().map(|change| change.pass.len()).max().unwrap_or(0).max("total".len()) }
    }

    pub fn heading(&self) -> String {
        format!("{:1$}  changed   proved   tested  unknown  differs  seconds\n", "pass", self.width)
    }

    pub fn row(&self, pass: &str, outcomes: &[Outcome]) -> String {
        let count = |name: &str| verdicts::count(outcomes.iter().map(|outcome| &outcome.verdict), name);
        let counts = ["proved", "tested", "unknown", "differs"].map(|name| format!("{:9}", count(name)));
        let seconds = outcomes.iter().map(|outcome| outcome.time).sum::<Duration>().as_secs_f64();
        format!("{pass:0$}{1:9}{2}{seconds:9.2}\n", self.width, outcomes.len(), counts.concat())
    }
}

/// A line for each stage that was not wholly checked.
pub fn unchecked(changes: &[Change<'_>], outcomes: &[Outcome], stages: &[Stage]) -> String {
    let mut text = String::new();
    for (stage, name) in [
        (Stage::Ir, "passes on IR"),
        (Stage::Selection, "instruction selection"),
        (Stage::Machine, "machine passes"),
    ] {
        let judged: Vec<_> =
            changes.iter().zip(outcomes).filter(|(change, _)| change.stage == stage).collect();
        let mut unknown = judged.iter().filter_map(|(change, outcome)| match &outcome.verdict {
            Verdict::Unknown(reason) => Some((change, reason)),
            _ => None,
        });
        if !stages.contains(&stage) {
            _ = writeln!(text, "Not checked: {name}.");
        } else if let Some((first, reason)) = unknown.next() {
            let (count, all) = (1 + unknown.count(), judged.len());
            _ = writeln!(
                text,
                "Not checked: {count} of {all} changes by {name}. The first is {} on {}: {reason}.",
                first.pass, first.function
            );
        }
    }
    if text.is_empty() { text } else { format!("\n{text}") }
}

pub fn finding(target: &TargetFlags, change: &Change<'_>, verdict: &Verdict, saved: &[PathBuf; 2]) -> String {
    let tables = target.tables.iter().map(|loaded| format!("--tables={}", loaded.path.display()));
    let words: Vec<String> = target
        .spelt()
        .into_iter()
        .chain(tables)
        .chain(saved.iter().map(|path| path.display().to_string()))
        .collect();
    let quoted = |word: &String| {
        let is_plain =
            word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+,-./=_".contains(letter));
        if is_plain { format!(" {word}") } else { format!(" '{}'", word.replace('\'', r"'\''")) }
    };
    format!(
        "\nThe first pass that differs is {}.\n{}: {verdict}\n\nTo see it again, or with `reduce` to shrink it:\n  mi-driver check{}\n",
        change.pass,
        change.function,
        words.iter().map(quoted).collect::<String>()
    )
}

pub fn json_line(change: &Change<'_>, outcome: &Outcome, saved: Option<&[PathBuf; 2]>) -> String {
    let mut object = verdicts::object(change.function, &outcome.verdict);
    object["pass"] = json!(change.pass);
    object["stage"] = json!(change.stage);
    object["seconds"] = json!(outcome.time.as_secs_f64());
    if let Some(paths) = saved {
        object["files"] = json!(paths.each_ref().map(|path| path.to_string_lossy()));
    }
    format!("{object}\n")
}
