//! Shows what passes do as they run: functions before and after, diffs, and remarks.

use std::sync::OnceLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::{ArgAction, Args};
use mi_core::ir::Function;
use mi_core::pass::{Pass, Remark};
use regex_lite::Regex;
use similar::{Algorithm, TextDiff};

use crate::failure::{Failure, is_coloured};
use crate::files::{self, Input};
use crate::pipeline::{self, Step};

/// The flags that print to standard error while passes run.
#[derive(Args)]
#[command(next_help_heading = "Watching passes")]
pub struct TraceFlags {
    /// Print each function before these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',', action = ArgAction::Append)]
    print_before: Vec<String>,
    /// Print each function after these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',', action = ArgAction::Append)]
    print_after: Vec<String>,
    /// Print each function before every pass
    #[arg(long)]
    print_before_all: bool,
    /// Print each function after every pass
    #[arg(long)]
    print_after_all: bool,
    /// Print what each pass changed, as a diff; a quiet mode leaves out passes that changed nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "diff",
          value_parser = ["diff", "diff-quiet", "cdiff", "cdiff-quiet", "quiet"])]
    print_changed: Option<String>,
    /// Show only the functions with these names
    #[arg(long, value_name = "NAMES", value_delimiter = ',', action = ArgAction::Append)]
    filter_print_funcs: Vec<String>,
    /// Print what was rewritten by the passes whose names match
    #[arg(long, value_name = "REGEX", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pass_remarks: Option<Regex>,
    /// Print why rewrites were declined by the passes whose names match
    #[arg(long, value_name = "REGEX", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pass_remarks_missed: Option<Regex>,
}

impl TraceFlags {
    /// Whether anything is to be printed.
    pub fn is_on(&self) -> bool {
        self.print_before_all
            || self.print_after_all
            || self.print_changed.is_some()
            || self.print_before.len() + self.print_after.len() > 0
            || self.pass_remarks.is_some()
            || self.pass_remarks_missed.is_some()
    }

    /// Refuses a name that is no pass, which would otherwise print nothing in silence.
    pub fn check_names(&self) -> Result<(), Failure> {
        self.print_before.iter().chain(&self.print_after).try_for_each(|name| pipeline::find(name).map(drop))
    }

    /// Whether `-filter-print-funcs` lets `function` through.
    pub fn covers(&self, function: &Function) -> bool {
        self.filter_print_funcs.is_empty() || self.filter_print_funcs.contains(&function.name)
    }
}

/// Prints what the flags ask for.
pub struct Tracer<'a> {
    flags: &'a TraceFlags,
    input: &'a Input,
    line_starts: OnceLock<Vec<usize>>,
}

impl<'a> Tracer<'a> {
    pub fn new(flags: &'a TraceFlags, input: &'a Input) -> Self {
        Self { flags, input, line_starts: OnceLock::new() }
    }

    fn print_remark(&self, step: &Step<'_>, remark: &Remark) {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter()
                .chain(self.input.text.match_indices('\n').map(|(newline, _)| newline + 1))
                .collect()
        });
        let offset = step.after.info(remark.inst).source_offset as usize;
        let line = starts.partition_point(|&start| start <= offset);
        let place =
            if offset == 0 { String::new() } else { format!(":{line}:{}", offset - starts[line - 1] + 1) };
        let (file, kind, function) =
            (&self.input.name, if remark.missed { "missed" } else { "remark" }, &step.after.name);
        files::note(&format!(
            "{file}{place}: {kind}: in `{function}`: {} [{}]\n",
            remark.message, remark.pass
        ));
    }

    fn print_change(&self, step: &Step<'_>, mode: &str) {
        let (before, after) = (step.before.display_body().to_string(), step.after.display_body().to_string());
        let title = format!("*** IR Dump After {} on {}", step.pass.name(), step.after.name);
        if before == after {
            return files::note(&if mode.ends_with("quiet") {
                String::new()
            } else {
                title + " omitted because no change ***\n"
            });
        }
        let diff = TextDiff::configure()
            .algorithm(Algorithm::Patience)
            .timeout(Duration::from_secs(2))
            .diff_lines(&before, &after);
        let colours = mode.starts_with("cdiff") || is_coloured();
        let paint = |line: &str| {
            let style = match line.as_bytes().first().filter(|_| colours) {
                Some(b'-') => AnsiColor::Red.on_default(),
                Some(b'+') => AnsiColor::Green.on_default(),
                Some(b'@') => AnsiColor::Cyan.on_default(),
                _ => Style::new(),
            };
            format!("{style}{line}{style:#}\n")
        };
        files::note(&format!(
            "{title} ***\n{}",
            diff.unified_diff().to_string().lines().map(paint).collect::<String>()
        ));
    }
}

fn print_function(when: &str, everywhere: bool, names: &[String], pass: &Pass, function: &Function) {
    if everywhere || pass.names().any(|own| names.iter().any(|name| name == own)) {
        let (name, body) = (&function.name, function.display_body());
        files::note(&format!(
            "# *** IR Dump {when} {} ***:\n# Machine code for function {name}:\n{body}\n",
            pass.name()
        ));
    }
}

impl pipeline::Watcher for Tracer<'_> {
    fn before(&mut self, pass: &Pass, function: &Function) {
        if self.flags.covers(function) {
            print_function("Before", self.flags.print_before_all, &self.flags.print_before, pass, function);
        }
    }

    fn after(&mut self, step: &Step<'_>) {
        let flags = self.flags;
        if !flags.covers(step.after) {
            return;
        }
        for remark in step.remarks {
            let wanted = if remark.missed { &flags.pass_remarks_missed } else { &flags.pass_remarks };
            if wanted.as_ref().is_some_and(|pattern| pattern.is_match(remark.pass)) {
                self.print_remark(step, remark);
            }
        }
        print_function("After", flags.print_after_all, &flags.print_after, step.pass, step.after);
        flags.print_changed.iter().for_each(|mode| self.print_change(step, mode));
    }
}
