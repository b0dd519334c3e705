//! File tests: one file holds a test's input, its commands and their expectations.
//!
//! A file is MIR followed by runs, which are YAML comments, so llc can read the file as it is:
//!
//! ```text
//! # run: -mtriple=avr -run-pass=avr-expand-pseudo
//! #| what llc prints
//! # run, unlike llc (the reason): -mtriple=avr -mcpu=attiny10 -run-pass=avr-expand-pseudo
//! #| what mi-driver prints
//! ```
//!
//! An expectation has each function's name and body, or the first line of the error. A run that
//! only reprints (`-run-pass=none`) has the headers too.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Outcome, workspace_root};

/// One command of a file test.
pub struct Run {
    /// The comment line that holds it.
    pub line: String,
    /// Its flags.
    pub flags: Vec<String>,
    /// Whether llc is the source of the expectation.
    pub like_llc: bool,
    /// What it must print, after [`Run::digest`].
    pub expected: String,
}

/// A file under `tests/mir`.
pub struct FileTest {
    /// Where it is.
    pub path: PathBuf,
    /// The MIR, without the runs.
    pub input: String,
    /// Its commands.
    pub runs: Vec<Run>,
}

impl Run {
    /// The part of a tool's output that an expectation holds.
    pub fn digest(&self, outcome: &Outcome) -> String {
        if outcome.status != Some(0) {
            return format!("{}\n", outcome.err.lines().next().unwrap_or("no message"));
        }
        let with_headers = self.flags.iter().any(|flag| flag == "-run-pass=none");
        let (mut digest, mut in_function, mut in_body) = (String::new(), false, false);
        for line in outcome.out.lines().map(str::trim_end) {
            if matches!(line, "---" | "...") {
                (in_function, in_body) = (line == "---", false);
            } else if in_function
                && !line.is_empty()
                && (with_headers || in_body || line.starts_with("name:"))
            {
                digest.extend([&without_avr_selectors(line, self.like_llc), "\n"]);
            }
            in_body |= in_function && line.starts_with("body:");
        }
        digest
    }
}

/// llc has no names for AVR's byte selectors, so beside llc ours must lose theirs.
fn without_avr_selectors(line: &str, like_llc: bool) -> String {
    match line
        .split_once("target-flags(avr-")
        .and_then(|(front, flags)| Some((front, flags.split_once(')')?.1)))
    {
        Some((front, back)) if like_llc => format!("{front}target-flags(<unknown>){back}"),
        _ => line.to_owned(),
    }
}

impl FileTest {
    /// All file tests, in the order of their paths.
    pub fn all() -> Vec<Self> {
        let entries = |folder: &Path| {
            fs::read_dir(folder).expect("a folder").map(|entry| entry.expect("an entry").path())
        };
        let mut paths: Vec<PathBuf> =
            entries(&workspace_root().join("tests/mir")).flat_map(|topic| entries(&topic)).collect();
        paths.sort();
        paths.into_iter().map(Self::read).collect()
    }

    fn read(path: PathBuf) -> Self {
        let mut test = Self { input: String::new(), runs: Vec::new(), path };
        for line in fs::read_to_string(&test.path).expect("a text file").lines() {
            let like_llc = line.strip_prefix("# run: ");
            let unlike_llc =
                line.strip_prefix("# run, unlike llc (").and_then(|rest| Some(rest.rsplit_once("): ")?.1));
            if let Some(flags) = like_llc.or(unlike_llc) {
                let flags = flags.split_whitespace().map(str::to_owned).collect();
                test.runs.push(Run {
                    line: line.to_owned(),
                    flags,
                    like_llc: like_llc.is_some(),
                    expected: String::new(),
                });
            } else if let (Some(expected), Some(run)) = (line.strip_prefix("#| "), test.runs.last_mut()) {
                run.expected.extend([expected, "\n"]);
            } else {
                test.input.extend([line, "\n"]);
            }
        }
        test
    }

    /// Its path below `tests/mir`.
    pub fn name(&self) -> String {
        self.path.strip_prefix(workspace_root().join("tests/mir")).unwrap_or(&self.path).display().to_string()
    }

    /// Writes the file again, with the expectations as they are now.
    pub fn save(&self) {
        let mut text = self.input.trim_end().to_owned() + "\n";
        for run in &self.runs {
            text.extend([&run.line, "\n"]);
            text.extend(run.expected.lines().flat_map(|line| ["#| ", line, "\n"]));
        }
        fs::write(&self.path, text).expect("the test can be written");
    }
}
