//! The main job: read, run the passes and print, one function at a time.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use mi_core::pass::Report;
use mi_core::text::{Source, Style};
use rayon::prelude::*;

use crate::cli::RunFlags;
use crate::failure::Failure;
use crate::files::{self, Input};
use crate::pipeline::Pipeline;
use crate::statistics;

/// What is left of a function once it is printed.
struct Finished {
    name: String,
    text: Vec<u8>,
    report: Report,
    reading: Duration,
    printing: Duration,
}

/// Nothing is written until every function has succeeded.
pub fn run(flags: &RunFlags) -> Result<(), Failure> {
    let start = Instant::now();
    let pipeline = Pipeline::new(flags)?;
    let input = Input::read(&flags.input)?;
    let reader = flags.target.reader().keep_numbers(pipeline.is_empty());
    let source = reader.open(&input.text).map_err(|error| input.unreadable(&error))?;
    if let Some(mismatch) = pipeline.mismatch(source.target()) {
        return Err(input.failure_in(&source, 0, mismatch));
    }
    let style = if flags.simplify_mir { Style::Simplified } else { Style::Full };
    if pipeline.needs_unit() {
        return run_on_unit(flags, &pipeline, &input, &source, style, start);
    }
    let finished = for_each_function(&source, flags.jobs, |index| {
        let start = Instant::now();
        let mut function = source.function(index).map_err(|error| input.unreadable(&error))?;
        let reading = start.elapsed();
        let report =
            pipeline.run(&mut function).map_err(|error| input.refused(&source, index, &function, &error))?;
        let start = Instant::now();
        let mut text = Vec::with_capacity(source.span(index).len() * 3);
        function.write_mir(&mut text, style);
        Ok(Finished { name: function.name, text, report, reading, printing: start.elapsed() })
    })?;

    let names: Vec<&str> = finished.iter().map(|function| function.name.as_str()).collect();
    let ir_section = source.ir_section(&names).map_err(|error| input.unreadable(&error))?;
    let pieces = ir_section
        .iter()
        .map(|piece| piece.as_bytes())
        .chain(finished.iter().map(|function| &function.text[..]));
    files::write(flags.output.as_deref(), pieces)?;

    let (mut report, mut reading, mut printing) = (Report::default(), Duration::ZERO, Duration::ZERO);
    for function in finished {
        report.merge(function.report);
        (reading, printing) = (reading + function.reading, printing + function.printing);
    }
    show_report(flags, &report, reading, printing, start);
    Ok(())
}

/// The slower way, which holds all functions in memory.
fn run_on_unit(
    flags: &RunFlags,
    pipeline: &Pipeline<'_>,
    input: &Input,
    source: &Source<'_>,
    style: Style,
    start: Instant,
) -> Result<(), Failure> {
    let read = |index| source.function(index).map_err(|error| input.unreadable(&error));
    let mut unit = source.unit(for_each_function(source, flags.jobs, read)?, flags.function_sections);
    let reading = start.elapsed();
    let report = pipeline.run_on_unit(&mut unit).map_err(|(index, error)| {
        input.refused(source, index.min(unit.originals() - 1), &unit.members()[index].function, &error)
    })?;
    let printing = Instant::now();
    let mut text = source.ir_section_of(&unit).map_err(|error| input.unreadable(&error))?.into_bytes();
    unit.order().into_iter().for_each(|index| unit.members()[index].function.write_mir(&mut text, style));
    files::write(flags.output.as_deref(), [&text[..]].into_iter())?;
    show_report(flags, &report, reading, printing.elapsed(), start);
    Ok(())
}

fn show_report(flags: &RunFlags, report: &Report, reading: Duration, printing: Duration, start: Instant) {
    if flags.stats {
        files::note(&statistics::counts(report));
    }
    if flags.time_passes {
        files::note(&statistics::times(report, reading, printing, start.elapsed()));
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
