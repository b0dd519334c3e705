//! Our part of one code generation pipeline. Each of the host's threads has its own.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use mi_check::Checker;
use mi_core::ir::{Attributes, Function};
use mi_core::pass::{Context, Error, Pass, Report, Sequence, Settings, Unit};
use mi_core::verify;

use crate::bridge::{Machine, Mirror, Module, Subtargets, UnitMirror, is_host_pass};
use crate::config::{Available, Config};
use crate::dump::{Dump, with_named_flags};
use crate::plan::Plan;
use crate::{Result, placement, stock};

/// A pass with its position among those of all stages.
type Numbered = (usize, Pass);

pub struct Pipeline {
    pub plan: Plan,
    subtargets: Subtargets,
    /// Those of the function that was converted last.
    attributes: Arc<Attributes>,
    settings: Settings,
    observers: Observers,
    /// What the passes counted, if the user wants to see it.
    stats: Option<Report>,
}

impl Pipeline {
    /// The pipeline for `triple`, unless its target is not one of ours.
    pub fn open(machine: &Machine, triple: &str, opt_level: u8) -> Result<Option<Self>> {
        let architecture = triple.split('-').next().unwrap_or_default();
        let Some(&target) = stock::TARGETS.iter().find(|target| target.has_architecture(architecture)) else {
            return Ok(None);
        };
        machine.check_tables(target)?;
        let variable = |name: &str| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let available = Available { stock: &stock::passes(), registered: &placement::registered() };
        let Config { placements, mut settings, stats, verify, check, dump } =
            Config::new(&available, target.name(), variable)?;
        (settings.opt_level, settings.counts) = (opt_level, stats);
        Ok(Some(Self {
            plan: Plan::new(placements, is_host_pass)?,
            subtargets: Subtargets::new(target, triple),
            attributes: Arc::default(),
            settings,
            observers: Observers {
                verify,
                checker: check.then(Checker::new),
                dump: dump.map(Dump::new),
                selected: None,
            },
            stats: stats.then(Report::default),
        }))
    }

    /// Runs the passes of a stage on one function.
    pub fn run(&mut self, stage: usize, mirror: &mut Mirror) -> Result<()> {
        let passes: Vec<Numbered> = self.plan.stage(stage).collect();
        let is_idle = |(_, pass): &Numbered| {
            pass.attribute().is_some_and(|name| !mirror.has_attribute(name))
                || pass.opcodes().is_some_and(|opcodes| !mirror.has_any(opcodes))
        };
        // Converting a function costs more than most passes do.
        if self.observers.dump.is_none() && self.observers.checker.is_none() && passes.iter().all(is_idle) {
            return Ok(());
        }
        let mut function = self.import(&passes, mirror)?;
        self.run_function_passes(&passes, &mut function, mirror)?;
        catch_panic(|| mirror.export(&function))
            .map_err(|message| failure(last_name(&passes), &function.name, &message))
    }

    /// Runs the passes of a stage on all functions at once.
    pub fn run_on_unit(&mut self, stage: usize, host: &mut UnitMirror) -> Result<()> {
        let passes: Vec<Numbered> = self.plan.stage(stage).collect();
        // The passes at both ends take each function as it is converted, while it is in the cache.
        let is_alone = |(_, pass): &&Numbered| !pass.needs_unit();
        let (first, rest) = passes.split_at(passes.iter().take_while(is_alone).count());
        let (middle, last) = rest.split_at(rest.len() - rest.iter().rev().take_while(is_alone).count());
        let mut unit = host.import(|mirror| {
            let mut function = self.import(&passes, mirror)?;
            self.run_function_passes(first, &mut function, mirror)?;
            // It is kept until all have had their turn, and a copy has no room to spare.
            Ok(function.clone())
        })?;
        for run in middle.chunk_by(|(_, a), (_, b)| !a.needs_unit() && !b.needs_unit()) {
            if run[0].1.needs_unit() {
                self.run_unit_pass(run[0], &mut unit, host)?;
                continue;
            }
            host.declare_added(&unit)?;
            for (index, mirror) in host.mirrors.iter_mut().enumerate() {
                self.run_function_passes(run, unit.function_mut(index), mirror)?;
            }
        }
        host.declare_added(&unit)?;
        for (index, mirror) in host.mirrors.iter_mut().enumerate() {
            // Its memory is free for the next, and for what LLVM needs to take it.
            let empty = Function::new("", Arc::clone(unit.function_mut(index).subtarget()));
            let mut function = std::mem::replace(unit.function_mut(index), empty);
            self.run_function_passes(last, &mut function, mirror)?;
            mirror
                .export(&function)
                .map_err(|message| failure(last_name(&passes), &function.name, &message))?;
        }
        Ok(())
    }

    fn import(&mut self, passes: &[Numbered], mirror: &mut Mirror) -> Result<Function> {
        let orders_uses = passes.first().is_none_or(|(_, pass)| pass.needs_use_order());
        mirror.import(&mut self.subtargets, &mut self.attributes, orders_uses)
    }

    fn run_function_passes(
        &mut self,
        passes: &[Numbered],
        function: &mut Function,
        mirror: &mut Mirror,
    ) -> Result<()> {
        let mut context = Context::new(&self.settings);
        let (name, mut sequence) = (function.name.clone(), Sequence::new(function));
        for &(position, pass) in passes {
            catch_panic(|| self.observers.run(position, pass, &mut sequence, &mut context, mirror))
                .map_err(|message| failure(pass.name(), &name, &message))?;
        }
        catch_panic(|| Ok(sequence.current()))
            .map_err(|message| failure(last_name(passes), &name, &message))?;
        if let Some(stats) = &mut self.stats {
            stats.merge(context.finish());
        }
        Ok(())
    }

    fn run_unit_pass(
        &mut self,
        (position, pass): Numbered,
        unit: &mut Unit,
        host: &mut UnitMirror,
    ) -> Result<()> {
        let name = pass.name();
        self.observers.dump_unit(position, name, "before", unit, host)?;
        let before = self.observers.checker.as_ref().map(|_| unit.clone());
        let outcome = catch_panic(|| Ok(pass.run_on_unit(unit, &self.settings)))
            .map_err(|message| format!("pass `{name}` {message}"))?;
        let blame = |(index, error): (usize, Error)| {
            failure(name, &unit.members()[index].function.name, &error.message)
        };
        let report = outcome.map_err(blame)?;
        if let Some(stats) = &mut self.stats {
            stats.merge(report);
        }
        for function in unit.members().iter().map(|member| &member.function) {
            self.observers.check(function).map_err(|message| failure(name, &function.name, &message))?;
        }
        if let Some((checker, before)) = self.observers.checker.as_mut().zip(before) {
            for warning in checker.check_unit_pass(&pass, &before, unit).map_err(blame)?.iter() {
                warn(warning);
            }
        }
        self.observers.dump_unit(position, name, "after", unit, host)
    }

    /// Writes what was gathered about `module`.
    pub fn finish(&mut self, module: &Module, name: &str) -> Result<()> {
        if let Some(stats) = self.stats.take() {
            let lines =
                stats.counts.iter().map(|((pass, what), count)| format!("{count:8} {pass} - {what}\n"));
            // One write, so that the tables of parallel threads do not mix.
            let table = format!("mi-plugin: statistics for {name}\n{}", lines.collect::<String>());
            std::io::stderr().write_all(table.as_bytes()).ok();
        }
        #[cfg(feature = "avr")]
        if let Some((checker, (cpu, functions))) =
            self.observers.checker.as_mut().zip(self.observers.selected.take())
        {
            let file = String::from_utf8_lossy(&module.print()).into_owned() + &functions;
            crate::avr::check::check_selection(checker, &file, &cpu)?;
        }
        self.observers.dump.take().map_or(Ok(()), |dump| dump.write(name, &module.print()))
    }
}

/// All that looks at a function before and after each pass. Looking changes nothing.
struct Observers {
    verify: bool,
    checker: Option<Checker>,
    dump: Option<Dump>,
    /// The CPU, and the functions as selection has left them, if that is checked.
    selected: Option<(String, String)>,
}

impl Observers {
    fn run(
        &mut self,
        position: usize,
        pass: Pass,
        sequence: &mut Sequence<'_>,
        context: &mut Context<'_>,
        mirror: &mut Mirror,
    ) -> Result<()> {
        if let Some(dump) = &mut self.dump {
            dump.add(position, pass.name(), "before", sequence.current(), &mirror.print());
        }
        if self.checker.is_some() && pass.name() == stock::AFTER_SELECTION {
            let function = sequence.current();
            let (_, text) =
                self.selected.get_or_insert_with(|| (function.subtarget().cpu().into(), String::new()));
            *text += &with_named_flags(function, &String::from_utf8_lossy(&mirror.print()));
        }
        let before = self.checker.as_ref().map(|_| sequence.current().clone());
        sequence.run(&pass, context).map_err(|error| error.message)?;
        if self.verify {
            self.check(sequence.current())?;
        }
        if let Some((checker, before)) = self.checker.as_mut().zip(before) {
            let warning =
                checker.check_pass(&pass, &before, sequence.current()).map_err(|error| error.message)?;
            if let Some(warning) = &warning {
                warn(warning);
            }
        }
        if let Some(dump) = &mut self.dump {
            mirror.export(sequence.current())?;
            dump.add(position, pass.name(), "after", sequence.current(), &mirror.print());
        }
        Ok(())
    }

    fn check(&self, function: &Function) -> Result<()> {
        if self.verify {
            verify::structure(function).map_err(|error| format!("it left invalid code: {error}"))?;
        }
        Ok(())
    }

    fn dump_unit(
        &mut self,
        position: usize,
        pass: &str,
        side: &str,
        unit: &Unit,
        host: &mut UnitMirror,
    ) -> Result<()> {
        if let Some(dump) = &mut self.dump {
            export_unit(pass, unit, host)?;
            for &index in unit.order() {
                dump.add(position, pass, side, &unit.members()[index].function, &host.mirrors[index].print());
            }
        }
        Ok(())
    }
}

fn export_unit(pass: &str, unit: &Unit, host: &mut UnitMirror) -> Result<()> {
    host.declare_added(unit)?;
    for (member, mirror) in unit.members().iter().zip(&mut host.mirrors) {
        mirror.export(&member.function).map_err(|message| failure(pass, &member.function.name, &message))?;
    }
    Ok(())
}

fn last_name(passes: &[Numbered]) -> &'static str {
    passes.last().map_or("", |(_, pass)| pass.name())
}

fn warn(warning: &str) {
    std::io::stderr().write_all(format!("mi-plugin: warning: {warning}\n").as_bytes()).ok();
}

fn failure(pass: &str, function: &str, message: &str) -> String {
    format!("pass `{pass}` failed on function `{function}`: {message}")
}

/// Turns a panic into an error, since it must not unwind into C++.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        Err(format!(
            "panicked: {}",
            message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
        ))
    })
}
