//! `mi-driver view`: one self-contained page that shows what each pass did to each function.
//!
//! The page holds each function as JSON, and its script draws only the chosen one, so that it stays quick
//! with many. The script only ever sets text, never markup.

mod graph;
mod history;
mod ranges;
mod ruling;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clap::Args;
use mi_check::Ir;
use mi_core::ir::Function;
use mi_core::pass::Pass;
use serde::Serialize;

pub use self::history::History;
use crate::check::{Sides, read_both};
use crate::failure::Failure;
use crate::files::Input;
use crate::flags::{RunFlags, TraceFlags};
use crate::output;
use crate::pipeline::{PassRun, Pipeline, Watcher};
use crate::registry::Registry;
use crate::run::Job;
use crate::{checker, parallel};

#[derive(Args)]
pub struct ViewFlags {
    #[command(flatten)]
    pub run: RunFlags,
    /// A second MIR file, to compare the first with in place of running passes
    #[arg(conflicts_with_all = ["run_pass", "passes"], help_heading = None)]
    after: Option<PathBuf>,
}

/// A line of the list of functions.
#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    changes: usize,
    /// The worst of its verdicts.
    verdict: Option<&'static str>,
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

    fn after(&mut self, step: &PassRun<'_>) {
        if self.filter.covers(step.after) {
            let position = *self.positions.entry(step.after.name.clone()).or_insert_with(|| {
                let mut history = History::new(&step.before.name);
                history.record("input", step.before, &[], None);
                self.histories.push(history);
                self.histories.len() - 1
            });
            // What a pass over all functions does to one cannot be judged from that one alone.
            let is_checkable = step.pass.is_checkable() && !step.pass.needs_unit();
            let verdict = is_checkable.then(|| {
                checker::check([step.before, step.after], [&Ir::default(); 2], checker::Limits::none(true))
            });
            self.histories[position].record(step.pass.name(), step.after, step.remarks, verdict.as_ref());
        }
    }
}

pub fn view(registry: &Registry, ViewFlags { run: flags, after }: &ViewFlags) -> Result<(), Failure> {
    if let Some(after) = after {
        return compare(flags, after);
    }
    let (pipeline, input) = (Pipeline::new(registry, flags)?.or_idle(), Input::read(&flags.input)?);
    let mut recorder = Recorder { filter: &flags.trace, histories: Vec::new(), positions: HashMap::new() };
    let job = Job::new(flags, &pipeline, &input)?;
    job.unmatched_filter().map(Failure::new).map_or(Ok(()), Err)?;
    job.run(Some(&mut recorder), None)?;
    write_page(flags.output.as_deref(), &input.name, &recorder.histories)
}

fn compare(flags: &RunFlags, after: &Path) -> Result<(), Failure> {
    let (inputs, _) = read_both([&flags.input, after], &flags.target)?;
    let sides = Sides::open(&inputs, &flags.target)?;
    let pairs = sides.pairs(&flags.trace.filter_print_funcs)?;
    let histories = parallel::for_each(pairs.len(), flags.jobs, |number| {
        let ((name, indices), verdict) = (pairs[number], sides.verdict(pairs[number].1, true)?);
        let mut history = History::new(name);
        for (side, index) in indices.into_iter().enumerate() {
            let Some(index) = index else { continue };
            let is_last = side == 1 || indices[1].is_none();
            history.record(
                ["before", "after"][side],
                &sides.read(side, index)?,
                &[],
                is_last.then_some(&verdict),
            );
        }
        Ok(history)
    })?;
    write_page(flags.output.as_deref(), &format!("{} and {}", inputs[0].name, inputs[1].name), &histories)
}

pub fn write_page(output: Option<&Path>, title: &str, histories: &[History]) -> Result<(), Failure> {
    let functions = histories.iter().map(|history| Entry {
        name: &history.name,
        changes: history.changes(),
        verdict: history.worst_verdict(),
    });
    let mut data = embed("index", &Index { file: title, functions: functions.collect() });
    data.extend(
        histories.iter().enumerate().map(|(number, history)| embed(&format!("function-{number}"), history)),
    );
    let page = format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        data = data,
        script = include_str!("page.js"),
    );
    output::write(output, page.as_bytes())
}

/// `value` as JSON in an element of its own. Without `<`, nothing in it can end the element.
fn embed(id: &str, value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("all keys are strings").replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n")
}
