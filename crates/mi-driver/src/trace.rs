//! Shows what passes do as they run: functions before and after, diffs, and remarks.

use std::sync::OnceLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use mi_core::ir::Function;
use mi_core::pass::{Pass, Remark};
use similar::{Algorithm, TextDiff};

use crate::failure;
use crate::failure::is_coloured;
use crate::files::Input;
use crate::flags::TraceFlags;
use crate::pipeline::{self, PassRun};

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

    fn print_remark(&self, step: &PassRun<'_>, remark: &Remark) {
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
        failure::note(&format!(
            "{file}{place}: {kind}: in `{function}`: {} [{}]\n",
            remark.message, remark.pass
        ));
    }

    fn print_change(&self, step: &PassRun<'_>, mode: &str) {
        let (before, after) = (step.before.display_body().to_string(), step.after.display_body().to_string());
        let title = format!("*** IR Dump After {} on {}", step.pass.name(), step.after.name);
        if before == after {
            return failure::note(&if mode.ends_with("quiet") {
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
        failure::note(&format!(
            "{title} ***\n{}",
            diff.unified_diff().to_string().lines().map(paint).collect::<String>()
        ));
    }
}

fn print_function(when: &str, everywhere: bool, names: &[String], pass: &Pass, function: &Function) {
    if everywhere || pass.names().any(|alias| names.iter().any(|name| name == alias)) {
        let (name, body) = (&function.name, function.display_body());
        failure::note(&format!(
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

    fn after(&mut self, step: &PassRun<'_>) {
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
        for mode in flags.print_changed.iter() {
            self.print_change(step, mode);
        }
    }
}
