//! What the commands that give verdicts share: flags, wording, JSON, exit statuses and progress.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::{Args, ValueEnum};
use mi_check::{Outcome, Verdict};
use serde_json::{Value, json};

use crate::failure::{self, Failure};

pub const EXIT_STATUSES: &str =
    "Exit status: 0 all the same, 1 some function differs, 2 bad input, 3 some are unknown.";

#[derive(Args)]
pub struct VerdictFlags {
    /// How to print the verdicts
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Check only the function with this name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Do not start z3; what only it could prove comes out as tested
    #[arg(long)]
    pub no_solver: bool,
    /// How many functions to work on at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "COUNT")]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// For people
    Text,
    /// One JSON object a line
    Json,
}

/// How a command ends.
#[derive(Clone, Copy)]
pub enum Status {
    Success = 0,
    Differs = 1,
    BadInput = 2,
    Unknown = 3,
}

impl Status {
    pub fn of<'v>(verdicts: impl IntoIterator<Item = &'v Verdict> + Clone) -> Self {
        match () {
            _ if count(verdicts.clone(), "differs") > 0 => Self::Differs,
            _ if count(verdicts, "unknown") > 0 => Self::Unknown,
            _ => Self::Success,
        }
    }
}

pub fn exit_status(outcome: Result<Status, Failure>) -> ExitCode {
    outcome.map_or_else(
        |failure| failure.report((Status::BadInput as u8).into()),
        |status| (status as u8).into(),
    )
}

pub fn count<'v>(verdicts: impl IntoIterator<Item = &'v Verdict>, name: &str) -> usize {
    verdicts.into_iter().filter(|verdict| verdict.name() == name).count()
}

pub fn summary(verdicts: &[Verdict]) -> String {
    ["proved", "tested", "differs", "unknown"]
        .map(|name| format!("{} {name}", count(verdicts, name)))
        .join(", ")
        + "\n"
}

pub fn object(name: &str, verdict: &Verdict) -> Value {
    let mut object = json!({ "function": name, "verdict": verdict.name() });
    match verdict {
        Verdict::Unknown(reason) => object["reason"] = json!(reason),
        Verdict::Differs(difference) => {
            let side = |outcome: &Outcome| json!({ "value": outcome.value, "instruction": outcome.source.as_ref().map(|(_, text)| text) });
            let inputs =
                difference.inputs.iter().map(|(name, value)| json!({ "name": name, "value": value }));
            object["subject"] = json!(difference.subject);
            object["inputs"] = inputs.collect();
            object["before"] = side(&difference.before);
            object["after"] = side(&difference.after);
        }
        _ => {}
    }
    object
}

/// Moves to the start of the line and clears it.
const CLEAR: &str = "\r\x1b[K";
/// A longer name could wrap, and then the line could not be cleared.
const LONGEST_NAME: usize = 50;

/// A line on the terminal that says how far a check has come.
pub struct Progress {
    started: AtomicUsize,
    total: usize,
    is_shown: bool,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self { started: AtomicUsize::new(0), total, is_shown: std::io::stderr().is_terminal() }
    }

    pub fn start(&self, task: &str) {
        let number = self.started.fetch_add(1, Ordering::Relaxed) + 1;
        if self.is_shown {
            let name: String = task.escape_debug().take(LONGEST_NAME).collect();
            failure::note(&format!("{CLEAR}checking {number}/{}: {name}", self.total));
        }
    }

    /// Makes room for other output.
    pub fn clear(&self) {
        if self.is_shown {
            failure::note(CLEAR);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
