//! The main job: read, run the passes and print, one function at a time.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use mi_core::pass::Report;
use mi_core::text::{Source, Style};
use rayon::prelude::*;

use crate::cli::RunFlags;
use crate::failure::Failure;
use crate::files::{self, Input};
use crate::pipeline::{Pipeline, Watch};
use crate::statistics;
use crate::trace::Tracer;

/// Printed MIR, with what it took to make it.
#[derive(Default)]
pub struct Output {
    /// The text, in pieces.
    pieces: Vec<Vec<u8>>,
    report: Report,
    reading: Duration,
    printing: Duration,
}

/// Nothing is written until every function has succeeded.
pub fn run(flags: &RunFlags) -> Result<(), Failure> {
    let start = Instant::now();
    let (pipeline, input) = (Pipeline::new(flags)?, Input::read(&flags.input)?);
    let mut tracer = Tracer::new(&flags.trace, &input);
    let job = Job::new(flags, &pipeline, &input)?;
    let (ir_section, output) = job.run(if flags.trace.is_on() { Some(&mut tracer) } else { None })?;
    let pieces =
        ir_section.iter().map(|piece| piece.as_bytes()).chain(output.pieces.iter().map(Vec::as_slice));
    files::write(flags.output.as_deref(), pieces)?;
    if flags.stats {
        files::note(&statistics::counts(&output.report));
    }
    if flags.time_passes {
        files::note(&statistics::times(&output.report, output.reading, output.printing, start.elapsed()));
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
        let source = reader.open(&input.text).map_err(|error| input.unreadable(&error))?;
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
        let finished = match watch {
            None => {
                for_each_function(&self.source, self.flags.jobs, |index| self.run_on_function(index, None))?
            }
            Some(watcher) => {
                let indices = 0..self.source.function_count();
                indices.map(|index| self.run_on_function(index, Some(watcher))).collect::<Result<_, _>>()?
            }
        };
        let names: Vec<&str> = finished.iter().map(|(name, _)| name.as_str()).collect();
        let ir_section = self.source.ir_section(&names).map_err(|error| self.input.unreadable(&error))?;
        let mut whole = Output::default();
        for (_, output) in finished {
            whole.pieces.extend(output.pieces);
            whole.report.merge(output.report);
            whole.reading += output.reading;
            whole.printing += output.printing;
        }
        Ok((ir_section.into(), whole))
    }

    fn style(&self) -> Style {
        if self.flags.simplify_mir { Style::Simplified } else { Style::Full }
    }

    /// The function's name, and its text after the passes.
    fn run_on_function(&self, index: usize, watch: Watch<'_, '_>) -> Result<(String, Output), Failure> {
        let Self { input, source, .. } = self;
        let start = Instant::now();
        let mut function = source.function(index).map_err(|error| input.unreadable(&error))?;
        let reading = start.elapsed();
        let outcome = self.pipeline.run(&mut function, watch);
        let report = outcome.map_err(|error| input.refused(source, index, &function, &error))?;
        let start = Instant::now();
        // Unused room costs nothing behind a huge function, but between small ones it fills pages.
        let length = source.span(index).len();
        let mut text = Vec::with_capacity(if length > 1 << 20 { 3 * length } else { length + length / 3 });
        function.write_mir(&mut text, self.style());
        Ok((function.name, Output { pieces: vec![text], report, reading, printing: start.elapsed() }))
    }

    /// The slower way, which holds all functions in memory.
    fn run_on_unit(&self, watch: Watch<'_, '_>) -> Result<Printed<'a>, Failure> {
        let Self { flags, input, source, .. } = self;
        let start = Instant::now();
        let read = |index| source.function(index).map_err(|error| input.unreadable(&error));
        let mut unit = source.unit(for_each_function(source, flags.jobs, read)?, flags.function_sections);
        let reading = start.elapsed();
        let report = self.pipeline.run_on_unit(&mut unit, watch).map_err(|(index, error)| {
            input.refused(source, index.min(unit.originals() - 1), &unit.members()[index].function, &error)
        })?;
        let (start, mut text) = (Instant::now(), Vec::new());
        let ir_section = source.ir_section_of(&unit).map_err(|error| input.unreadable(&error))?;
        unit.order()
            .into_iter()
            .for_each(|index| unit.members()[index].function.write_mir(&mut text, self.style()));
        Ok((
            vec![ir_section.into()],
            Output { pieces: vec![text], report, reading, printing: start.elapsed() },
        ))
    }
}

/// The result of `work` for each function, in the order of the file; or the failure that comes first in it.
pub fn for_each_function<T: Send>(
    source: &Source<'_>,
    jobs: Option<NonZeroUsize>,
    work: impl Fn(usize) -> Result<T, Failure> + Sync + Send,
) -> Result<Vec<T>, Failure> {
    let indices = 0..source.function_count();
    let threads = jobs
        .or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get)
        .min(indices.len());
    log::info!("{} functions for {}, on {threads} threads", indices.len(), source.target().name());
    if threads <= 1 {
        return indices.map(work).collect();
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|error| Failure::new(format!("cannot start {threads} threads: {error}")))?;
    pool.install(|| indices.into_par_iter().map(work).collect::<Vec<_>>()).into_iter().collect()
}
