//! Our part of one code generation pipeline. Each of the host's threads has its own.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};

use mi_check::Checker;
use mi_core::ir::Function;
use mi_core::pass::{Context, Pass, Report, Settings, Unit};
use mi_core::verify;

use crate::bridge::{Machine, Mirror, Module, Subtargets, UnitMirror, is_host_pass};
use crate::config::{Available, Config};
use crate::dump::Dump;
use crate::plan::Plan;
use crate::{Result, placement, stock};

pub struct Pipeline {
    pub plan: Plan,
    subtargets: Subtargets,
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
        settings.opt_level = opt_level;
        Ok(Some(Self {
            plan: Plan::new(placements, is_host_pass)?,
            subtargets: Subtargets::new(target, triple),
            settings,
            observers: Observers { verify, checker: check.then(Checker::new), dump: dump.map(Dump::new) },
            stats: stats.then(Report::default),
        }))
    }

    /// Runs the passes of a stage on one function.
    pub fn run(&mut self, stage: usize, mirror: &mut Mirror) -> Result<()> {
        let mut function = mirror.import(&mut self.subtargets)?;
        let mut context = Context::new(&self.settings);
        let mut last = "";
        let mut passes = self.plan.stage(stage).peekable();
        while let Some((position, pass)) = passes.next() {
            last = pass.name();
            catch_panic(|| match passes.peek().filter(|_| self.observers.are_absent()) {
                Some((_, next)) => {
                    pass.run_before(next, &mut function, &mut context).map_err(|error| error.message)
                }
                None => self.observers.run(position, pass, &mut function, &mut context, mirror),
            })
            .map_err(|message| failure(last, &function, &message))?;
        }
        if let Some(stats) = &mut self.stats {
            stats.merge(context.finish());
        }
        mirror.export(&function).map_err(|message| failure(last, &function, &message))
    }

    /// Runs the passes of a stage on all functions at once.
    pub fn run_on_unit(&mut self, stage: usize, host: &mut UnitMirror) -> Result<()> {
        let mut unit = host.import(&mut self.subtargets)?;
        let mut last = "";
        for (position, pass) in self.plan.stage(stage) {
            last = pass.name();
            self.observers.dump_unit(position, last, "before", &unit, host)?;
            let outcome = catch_panic(|| Ok(pass.run_on_unit(&mut unit, &self.settings)))
                .map_err(|message| format!("pass `{last}` {message}"))?;
            let report = outcome
                .map_err(|(index, error)| failure(last, &unit.members()[index].function, &error.message))?;
            if let Some(stats) = &mut self.stats {
                stats.merge(report);
            }
            for function in unit.members().iter().map(|member| &member.function) {
                self.observers.check(function).map_err(|message| failure(last, function, &message))?;
            }
            self.observers.dump_unit(position, last, "after", &unit, host)?;
        }
        export_unit(last, &unit, host)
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
        self.observers.dump.take().map_or(Ok(()), |dump| dump.write(name, &module.print()))
    }
}

/// All that looks at a function before and after each pass.
struct Observers {
    verify: bool,
    checker: Option<Checker>,
    dump: Option<Dump>,
}

impl Observers {
    fn are_absent(&self) -> bool {
        !self.verify && self.checker.is_none() && self.dump.is_none()
    }

    fn run(
        &mut self,
        position: usize,
        pass: Pass,
        function: &mut Function,
        context: &mut Context<'_>,
        mirror: &mut Mirror,
    ) -> Result<()> {
        if let Some(dump) = &mut self.dump {
            dump.add(position, pass.name(), "before", &mirror.print());
        }
        let before = self.checker.as_ref().map(|_| function.clone());
        pass.run_in(function, context).map_err(|error| error.message)?;
        self.check(function)?;
        if let Some((checker, before)) = self.checker.as_mut().zip(before)
            && let Some(warning) =
                checker.check_pass(&pass, &before, function).map_err(|error| error.message)?
        {
            std::io::stderr().write_all(format!("mi-plugin: warning: {warning}\n").as_bytes()).ok();
        }
        if let Some(dump) = &mut self.dump {
            mirror.export(function)?;
            dump.add(position, pass.name(), "after", &mirror.print());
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
            unit.order()
                .into_iter()
                .for_each(|index| dump.add(position, pass, side, &host.mirrors[index].print()));
        }
        Ok(())
    }
}

fn export_unit(pass: &str, unit: &Unit, host: &mut UnitMirror) -> Result<()> {
    host.declare_added(unit)?;
    let mut pairs = unit.members().iter().map(|member| &member.function).zip(&mut host.mirrors);
    pairs.try_for_each(|(function, mirror)| {
        mirror.export(function).map_err(|message| failure(pass, function, &message))
    })
}

fn failure(pass: &str, function: &Function, message: &str) -> String {
    format!("pass `{pass}` failed on function `{}`: {message}", function.name)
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
