//! The main job: read, run the passes and print, one function at a time.

use std::borrow::Cow;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use mi_core::ir::Function;
use mi_core::pass::Report;
use mi_core::text::{Source, Style};

use crate::failure::{self, Failure};
use crate::files::Input;
use crate::flags::RunFlags;
use crate::output::Output;
use crate::pipeline::{Pipeline, Watch};
use crate::registry::Registry;
use crate::trace::Tracer;
use crate::{parallel, statistics};

/// Threads cost more than they save in a short run, so a small file gets them only once it turns out to be slow.
const SMALL_FILE: usize = 1 << 20;
const SHORT_RUN: Duration = Duration::from_millis(3);

/// What a run has counted, and where its time went.
#[derive(Default)]
pub struct Costs {
    report: Report,
    reading: Duration,
    printing: Duration,
}

impl Costs {
    fn merge(&mut self, other: Self) {
        self.report.merge(other.report);
        self.reading += other.reading;
        self.printing += other.printing;
    }
}

/// Nobody sees any output until every function has succeeded.
pub fn run(registry: &Registry, flags: &RunFlags) -> Result<(), Failure> {
    let start = Instant::now();
    let (pipeline, input) = (Pipeline::new(registry, flags)?, Input::read(&flags.input)?);
    let mut tracer = Tracer::new(&flags.trace, &input);
    let job = Job::new(flags, &pipeline, &input)?;
    if let Some(complaint) = job.unmatched_filter() {
        failure::warn(&complaint);
    }
    let mut output = Output::create(flags.output.as_deref())?;
    let costs = job.run(if flags.trace.is_on() { Some(&mut tracer) } else { None }, Some(&mut output))?;
    output.finish()?;
    if flags.stats {
        failure::note(&statistics::counts(&costs.report));
    }
    if flags.time_passes {
        failure::note(&statistics::times(&costs.report, costs.reading, costs.printing, start.elapsed()));
    }
    Ok(())
}

/// A pipeline with a file that it can run on.
pub struct Job<'a> {
    flags: &'a RunFlags,
    pipeline: &'a Pipeline<'a>,
    input: &'a Input,
    source: Source<'a>,
}

impl<'a> Job<'a> {
    pub fn new(flags: &'a RunFlags, pipeline: &'a Pipeline<'a>, input: &'a Input) -> Result<Self, Failure> {
        let reader =
            flags.target.reader().keep_numbers(pipeline.is_empty()).one_at_a_time(!pipeline.needs_unit());
        let source = input.open(&reader)?;
        match pipeline.mismatch(source.target()) {
            Some(mismatch) => Err(input.failure_in(&source, 0, mismatch)),
            None => Ok(Self { flags, pipeline, input, source }),
        }
    }

    /// A watcher sees the functions in the order of the file, so with one there is only one thread.
    pub fn run(&self, mut watch: Watch<'_, '_>, output: Option<&mut Output>) -> Result<Costs, Failure> {
        if self.pipeline.needs_unit() {
            return self.run_on_unit(watch, output);
        }
        let (count, mut costs) = (self.source.function_count(), Costs::default());
        let mut file = PrintedFile::start(self, output)?;
        let is_small = self.input.text.len() < SMALL_FILE && self.flags.jobs.is_none() && !self.flags.check;
        let (start, mut done) = (Instant::now(), 0);
        while is_small && done < count && start.elapsed() < SHORT_RUN {
            self.stream(done, watch.as_deref_mut(), &mut costs, &mut file)?;
            done += 1;
        }
        let threads = if watch.is_some() { 1 } else { parallel::thread_count(count - done, self.flags.jobs) };
        if threads == 1 {
            for index in done..count {
                self.stream(index, watch.as_deref_mut(), &mut costs, &mut file)?;
            }
            return Ok(costs);
        }
        let work = |index: usize| {
            let mut costs = Costs::default();
            let function = self.transform(index, None, &mut costs)?;
            let (start, mut text) = (Instant::now(), Vec::with_capacity(2 * self.source.span(index).len()));
            function.write_mir(&mut text, self.style());
            costs.printing = start.elapsed();
            let name = function.name.clone();
            self.source.recycle(function);
            Ok((name, text, costs))
        };
        parallel::in_order(done..count, threads, work, |outcome: Result<_, Failure>| {
            let (name, text, more) = outcome?;
            costs.merge(more);
            file.add(name, |out| out.write_all(&text))
        })?;
        Ok(costs)
    }

    /// Reads, transforms and prints the function at `index` on this thread.
    fn stream(
        &self,
        index: usize,
        watch: Watch<'_, '_>,
        costs: &mut Costs,
        file: &mut PrintedFile<'_, 'a>,
    ) -> Result<(), Failure> {
        let function = self.transform(index, watch, costs)?;
        let start = Instant::now();
        file.add(function.name.clone(), |out| function.stream_mir(out, self.style()))?;
        costs.printing += start.elapsed();
        self.source.recycle(function);
        Ok(())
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

    /// The function at `index`, after the passes.
    fn transform(&self, index: usize, watch: Watch<'_, '_>, costs: &mut Costs) -> Result<Function, Failure> {
        let (Self { input, source, .. }, start) = (self, Instant::now());
        let mut function = source.function(index).map_err(|error| input.unreadable(&error))?;
        costs.reading += start.elapsed();
        let outcome = self.pipeline.run(&mut function, watch);
        costs.report.merge(outcome.map_err(|error| input.refused(source, index, &function, &error))?);
        Ok(function)
    }

    /// The slower way, which holds all functions in memory.
    fn run_on_unit(&self, watch: Watch<'_, '_>, output: Option<&mut Output>) -> Result<Costs, Failure> {
        let Self { flags, input, source, .. } = self;
        let start = Instant::now();
        let read = |index| source.function(index).map_err(|error| input.unreadable(&error));
        let mut unit = source
            .unit(parallel::for_each(source.function_count(), flags.jobs, read)?, flags.function_sections);
        let reading = start.elapsed();
        let report = self.pipeline.run_on_unit(&mut unit, watch).map_err(|(index, error)| {
            input.refused(source, index.min(unit.originals() - 1), &unit.members()[index].function, &error)
        })?;
        let start = Instant::now();
        let ir_section = source.ir_section_of(&unit).map_err(|error| input.unreadable(&error))?;
        if let Some(output) = output {
            output.write(|out| out.write_all(ir_section.as_bytes()))?;
            for &index in unit.order() {
                output.write(|out| unit.members()[index].function.stream_mir(out, self.style()))?;
            }
        }
        Ok(Costs { report, reading, printing: start.elapsed() })
    }
}

/// Puts the IR section and the functions together, with as little in memory as the output allows.
struct PrintedFile<'r, 'a> {
    job: &'r Job<'a>,
    output: Option<&'r mut Output>,
    names: Vec<String>,
    /// The functions so far, if they must wait: a later one may fail, or the IR section must name them all.
    held: Option<Vec<u8>>,
}

impl<'r, 'a> PrintedFile<'r, 'a> {
    fn start(job: &'r Job<'a>, output: Option<&'r mut Output>) -> Result<Self, Failure> {
        let is_private = output.as_ref().is_none_or(|output| output.is_private());
        let must_wait = (!is_private || job.source.ir_text().is_empty()) && job.source.function_count() > 0;
        // Room that stays unused costs nothing.
        let held = must_wait.then(|| Vec::with_capacity(2 * job.input.text.len()));
        let mut file = Self { job, output, names: Vec::new(), held };
        if !must_wait {
            for piece in file.ir_section()? {
                file.write(|out| out.write_all(piece.as_bytes()))?;
            }
        }
        Ok(file)
    }

    /// Adds the next function. Nothing can fail after the last, so that one never waits.
    fn add(
        &mut self,
        name: String,
        print: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        self.names.push(name);
        if self.names.len() == self.job.source.function_count() {
            let ir_section = self.ir_section()?;
            if let Some(held) = self.held.take() {
                for piece in ir_section.iter().map(|piece| piece.as_bytes()).chain([held.as_slice()]) {
                    self.write(|out| out.write_all(piece))?;
                }
            }
        }
        self.write(print)
    }

    /// Fails if two functions have one name.
    fn ir_section(&self) -> Result<[Cow<'a, str>; 3], Failure> {
        let names: Vec<&str> = self.names.iter().map(String::as_str).collect();
        self.job.source.ir_section(&names).map_err(|error| self.job.input.unreadable(&error))
    }

    fn write(&mut self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        match (&mut self.output, &mut self.held) {
            (None, _) => Ok(()),
            (Some(output), Some(held)) => output.write(|_| fill(held)),
            (Some(output), None) => output.write(fill),
        }
    }
}
