//! `mi-driver view`: one self-contained page that shows what each pass did to each function.
//!
//! The page holds each function as JSON, and its script draws only the chosen one, so that it stays quick
//! with many. The script only ever sets text, never markup.

mod graph;
mod history;
mod ranges;

use std::collections::HashMap;

use mi_core::ir::Function;
use mi_core::pass::Pass;
use serde::Serialize;

use crate::cli::RunFlags;
use crate::failure::Failure;
use crate::files::{self, Input};
use crate::pipeline::{Pipeline, Step, Watcher};
use crate::run::Job;
use crate::trace::TraceFlags;
use history::History;

/// A line of the list of functions.
#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    changes: usize,
}

#[derive(Serialize)]
struct Index<'a> {
    file: &'a str,
    functions: Vec<Entry<'a>>,
}

/// Gathers the history of each function.
struct Recorder<'a> {
    filter: &'a TraceFlags,
    histories: Vec<History>,
    positions: HashMap<String, usize>,
}

impl Watcher for Recorder<'_> {
    fn before(&mut self, _: &Pass, _: &Function) {}

    fn after(&mut self, step: &Step<'_>) {
        if self.filter.covers(step.after) {
            let position = *self.positions.entry(step.after.name.clone()).or_insert_with(|| {
                self.histories.push(History::new(step.before));
                self.histories.len() - 1
            });
            self.histories[position].record(step.after, Some(step));
        }
    }
}

/// Runs the passes and writes the page.
pub fn view(flags: &RunFlags) -> Result<(), Failure> {
    let (pipeline, input) = (Pipeline::new(flags)?.or_idle(), Input::read(&flags.input)?);
    let mut recorder = Recorder { filter: &flags.trace, histories: Vec::new(), positions: HashMap::new() };
    Job::new(flags, &pipeline, &input)?.run(Some(&mut recorder))?;

    let histories = recorder.histories;
    let functions = histories.iter().map(|history| Entry { name: &history.name, changes: history.changes() });
    let mut data = embed("index", &Index { file: &input.name, functions: functions.collect() });
    data.extend(
        histories.iter().enumerate().map(|(number, history)| embed(&format!("function-{number}"), history)),
    );
    let page = format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        data = data,
        script = include_str!("page.js"),
    );
    files::write(flags.output.as_deref(), page.as_bytes())
}

/// `value` as JSON in an element of its own. Without `<`, nothing in it can end the element.
fn embed(id: &str, value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("all keys are strings").replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n")
}
