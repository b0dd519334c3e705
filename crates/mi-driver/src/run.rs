//! The main job: read, run the passes and print, one function at a time.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::time::{Duration, Instant};

use mi_core::ir::Function;
use mi_core::pass::Report;
use mi_core::text::{Source, Style};

use crate::failure::{self, Failure};
use crate::files::{self, Input};
use crate::flags::RunFlags;
use crate::pipeline::{Pipeline, Watch};
use crate::registry::Registry;
use crate::trace::Tracer;
use crate::{parallel, statistics};

/// Printed MIR, with what it took to make it.
#[derive(Default)]
pub struct Output {
    /// The text, in pieces.
    pieces: Vec<Vec<u8>>,
    /// The last function. Nothing can fail after it, so it is printed straight to the output.
    last: Option<Function>,
    report: Report,
    reading: Duration,
    printing: Duration,
}

impl Output {
    /// Where to print a function that had `length` bytes, as the first of `unread` bytes of functions.
    fn room(&mut self, length: usize, unread: usize) -> &mut Vec<u8> {
        const PIECE: usize = 1 << 20;
        let with_growth = |length: usize| length + length / 3;
        if self.pieces.last().is_none_or(|piece| piece.capacity() - piece.len() < with_growth(length)) {
            // Unused room costs nothing after a huge function, but between small ones it fills pages.
            let capacity = if length > PIECE { 3 * length } else { with_growth(unread.min(PIECE)) };
            self.pieces.push(Vec::with_capacity(capacity));
        }
        self.pieces.last_mut().expect("there is a piece with room")
    }
}

/// Nothing is written until every function has succeeded.
pub fn run(registry: &Registry, flags: &RunFlags) -> Result<(), Failure> {
    let start = Instant::now();
    let (pipeline, input) = (Pipeline::new(registry, flags)?, Input::read(&flags.input)?);
    let mut tracer = Tracer::new(&flags.trace, &input);
    let job = Job::new(flags, &pipeline, &input)?;
    for complaint in job.unmatched_filter().iter() {
        failure::warn(complaint);
    }
    let (ir_section, output) = job.run(if flags.trace.is_on() { Some(&mut tracer) } else { None })?;
    let mut pieces =
        ir_section.iter().map(|piece| piece.as_bytes()).chain(output.pieces.iter().map(Vec::as_slice));
    let writing = Instant::now();
    files::write_with(flags.output.as_deref(), |out| {
        pieces.try_for_each(|piece| out.write_all(piece))?;
        output.last.iter().try_for_each(|function| function.stream_mir(out, job.style()))
    })?;
    let printing = output.printing + writing.elapsed();
    if flags.stats {
        failure::note(&statistics::counts(&output.report));
    }
    if flags.time_passes {
        failure::note(&statistics::times(&output.report, output.reading, printing, start.elapsed()));
    }
    Ok(())
}

/// The pieces of the IR section, and all that follows it.
type Printed<'a> = (Vec<std::borrow::Cow<'a, str>>, Output);

/// A pipeline with a file that it can run on.
pub struct Job<'a> {
    flags: &'a RunFlags,
    pipeline: &'a Pipeline<'a>,
    input: &'a Input,
    source: Source<'a>,
}

impl<'a> Job<'a> {
    pub fn new(flags: &'a RunFlags, pipeline: &'a Pipeline<'a>, input: &'a Input) -> Result<Self, Failure> {
        let reader = flags.target.reader().keep_numbers(pipeline.is_empty());
        let source = input.open(&reader)?;
        match pipeline.mismatch(source.target()) {
            Some(mismatch) => Err(input.failure_in(&source, 0, mismatch)),
            None => Ok(Self { flags, pipeline, input, source }),
        }
    }

    /// A watcher sees the functions in the order of the file, so with one there is only one thread.
    pub fn run(&self, watch: Watch<'_, '_>) -> Result<Printed<'a>, Failure> {
        if self.pipeline.needs_unit() {
            return self.run_on_unit(watch);
        }
        let count = self.source.function_count();
        let threads = parallel::thread_count(count, self.flags.jobs);
        // Functions that share their buffers fill fewer pages.
        let outputs = if watch.is_some() || threads == 1 {
            vec![self.run_on_functions(0..count, watch)?]
        } else {
            parallel::for_each(count, NonZeroUsize::new(threads), |index| {
                self.run_on_functions(index..index + 1, None)
            })?
        };
        let names: Vec<&str> = outputs.iter().flat_map(|(names, _)| names).map(String::as_str).collect();
        let ir_section = self.source.ir_section(&names).map_err(|error| self.input.unreadable(&error))?;
        let mut whole = Output::default();
        for (_, output) in outputs {
            whole.pieces.extend(output.pieces);
            whole.last = output.last;
            whole.report.merge(output.report);
            whole.reading += output.reading;
            whole.printing += output.printing;
        }
        Ok((ir_section.into(), whole))
    }

    /// Says so if `-filter-print-funcs` names a function that the file lacks.
    pub fn unmatched_filter(&self) -> Option<String> {
        let count =
            if self.flags.trace.filter_print_funcs.is_empty() { 0 } else { self.source.function_count() };
        let names: Vec<String> = (0..count).filter_map(|index| self.source.function_name(index)).collect();
        let name = self.flags.trace.unmatched(names.iter().map(String::as_str))?;
        Some(format!("{} has no function `{name}`", self.input.name))
    }

    fn style(&self) -> Style {
        if self.flags.simplify_mir { Style::Simplified } else { Style::Full }
    }

    /// The names of the functions, and their text after the passes.
    fn run_on_functions(
        &self,
        indices: Range<usize>,
        mut watch: Watch<'_, '_>,
    ) -> Result<(Vec<String>, Output), Failure> {
        let Self { input, source, .. } = self;
        let (mut names, mut output) = (Vec::new(), Output::default());
        let mut unread: usize = indices.clone().map(|index| source.span(index).len()).sum();
        for index in indices {
            let start = Instant::now();
            let mut function = source.function(index).map_err(|error| input.unreadable(&error))?;
            output.reading += start.elapsed();
            let outcome = self.pipeline.run(&mut function, watch.as_deref_mut());
            output.report.merge(outcome.map_err(|error| input.refused(source, index, &function, &error))?);
            names.push(function.name.clone());
            if index + 1 == source.function_count() {
                output.last = Some(function);
                break;
            }
            let start = Instant::now();
            let length = source.span(index).len();
            function.write_mir(output.room(length, unread), self.style());
            unread -= length;
            output.printing += start.elapsed();
        }
        Ok((names, output))
    }

    /// The slower way, which holds all functions in memory.
    fn run_on_unit(&self, watch: Watch<'_, '_>) -> Result<Printed<'a>, Failure> {
        let Self { flags, input, source, .. } = self;
        let start = Instant::now();
        let read = |index| source.function(index).map_err(|error| input.unreadable(&error));
        let mut unit = source
            .unit(parallel::for_each(source.function_count(), flags.jobs, read)?, flags.function_sections);
        let reading = start.elapsed();
        let report = self.pipeline.run_on_unit(&mut unit, watch).map_err(|(index, error)| {
            input.refused(source, index.min(unit.originals() - 1), &unit.members()[index].function, &error)
        })?;
        let (start, mut text) = (Instant::now(), Vec::new());
        let ir_section = source.ir_section_of(&unit).map_err(|error| input.unreadable(&error))?;
        for &index in unit.order().iter() {
            unit.members()[index].function.write_mir(&mut text, self.style());
        }
        Ok((
            vec![ir_section.into()],
            Output { pieces: vec![text], last: None, report, reading, printing: start.elapsed() },
        ))
    }
}
