//! From the names on the command line to passes, and their run over one function.

use mi_core::ir::Function;
use mi_core::pass::{Context, Error, Member, Pass, Remark, Report, Sequence, Unit};
use mi_core::target::Target;
use mi_core::verify;
use regalloc_prep::UNUSED_LIVE_INTERVALS;

use crate::checker;
use crate::failure::Failure;
use crate::flags::RunFlags;
use crate::registry::{Entry, Registry};

/// What one pass did to one function.
pub struct PassRun<'a> {
    pub pass: &'a Pass,
    pub before: &'a Function,
    pub after: &'a Function,
    pub remarks: &'a [Remark],
}

/// Something that looks on while passes run.
pub trait Watcher {
    /// Sees a function that `pass` is about to get.
    fn before(&mut self, pass: &Pass, function: &Function);
    fn after(&mut self, step: &PassRun<'_>);
}

/// A watcher, if there is one.
pub type Watch<'a, 'w> = Option<&'a mut (dyn Watcher + 'w)>;

/// The passes of a run, in order.
pub struct Pipeline<'f> {
    flags: &'f RunFlags,
    passes: Vec<Entry>,
}

impl<'f> Pipeline<'f> {
    /// Finds the passes that `flags` name.
    pub fn new(registry: &Registry, flags: &'f RunFlags) -> Result<Self, Failure> {
        if flags.run_pass.is_empty() && flags.passes.is_none() {
            let help = "Name them with `-run-pass`, or give `-run-pass=none`. `--list-passes` lists them.";
            return Err(Failure::new("no passes to run").with_help(help));
        }
        // The nesting of `function(machine-function(...))` means nothing here.
        let words = flags.run_pass.iter().chain(&flags.passes).flat_map(|list| list.split([',', '(', ')']));
        let names = words
            .map(str::trim)
            .filter(|&name| !matches!(name, "" | "none" | "module" | "function" | "machine-function"));
        // A name that is no pass would print nothing, in silence.
        flags
            .trace
            .print_before
            .iter()
            .chain(&flags.trace.print_after)
            .try_for_each(|name| registry.find(name).map(drop))?;
        let names: Vec<&str> = names.collect();
        let mut passes: Vec<Entry> =
            names.iter().map(|name| registry.find(name)).collect::<Result<_, _>>()?;
        // llc's old pass manager keeps live intervals only for a verifier that comes later.
        for (index, (_, pass)) in passes.iter_mut().enumerate() {
            let is_verified = flags.verify_machineinstrs || names[index..].contains(&"machineverifier");
            let is_built_in = regalloc_prep::PASSES.iter().any(|own| std::ptr::eq(own, *pass));
            if names[index] == "liveintervals" && is_built_in && !is_verified {
                *pass = &UNUSED_LIVE_INTERVALS;
            }
        }
        if flags.target.tables.is_some() && !passes.is_empty() {
            return Err(Failure::new(
                "the passes know only LLVM 22's opcodes, and cannot run with `--tables`",
            ));
        }
        Ok(Self { flags, passes })
    }

    /// The same pipeline; or, if it is empty, one whose only pass does nothing, so that a watcher sees each function.
    pub fn or_idle(mut self) -> Self {
        static IDLE: Pass = Pass::new("none", "Do nothing", |_, _| Ok(())).accepting_generic_code();
        self.passes.extend(self.is_empty().then_some((None, &IDLE)));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.passes.is_empty()
    }

    /// Why the passes cannot run on `target`, if they cannot.
    pub fn mismatch(&self, target: &dyn Target) -> Option<String> {
        let mut owned =
            self.passes.iter().filter_map(|(owner, pass)| Some((owner.as_ref()?.name(), pass.name())));
        let (owner, pass) = owned.find(|&(owner, _)| owner != target.name())?;
        Some(format!("`{pass}` is a pass for {owner}, but the target is {}", target.name()))
    }

    /// Whether a pass needs all functions at once.
    pub fn needs_unit(&self) -> bool {
        self.passes.iter().any(|(_, pass)| pass.needs_unit())
    }

    /// Checks a function that was just read.
    fn admit(&self, function: &Function) -> Result<(), Error> {
        match () {
            _ if self.flags.verify_machineinstrs => verify::function(function),
            _ if self.is_empty() => Ok(()),
            _ => verify::structure(function),
        }
    }

    /// Runs every pass on `function`.
    pub fn run(&self, function: &mut Function, watch: Watch<'_, '_>) -> Result<Report, Error> {
        self.admit(function)?;
        self.run_each(&self.passes, function, watch)
    }

    /// Runs every pass on all functions. An error comes with the index of the function at fault.
    pub fn run_on_unit(&self, unit: &mut Unit, mut watch: Watch<'_, '_>) -> Result<Report, (usize, Error)> {
        for (index, member) in unit.members().iter().enumerate() {
            self.admit(&member.function).map_err(|error| (index, error))?;
        }
        let mut report = Report::default();
        for passes in
            self.passes.chunk_by(|(_, first), (_, second)| !first.needs_unit() && !second.needs_unit())
        {
            if passes[0].1.needs_unit() {
                report.merge(self.run_over_unit(passes[0].1, unit, watch.as_deref_mut())?);
                continue;
            }
            for index in 0..unit.members().len() {
                let outcome = self.run_each(passes, unit.function_mut(index), watch.as_deref_mut());
                report.merge(outcome.map_err(|error| (index, error))?);
            }
        }
        Ok(report)
    }

    fn run_each(
        &self,
        passes: &[Entry],
        function: &mut Function,
        mut watch: Watch<'_, '_>,
    ) -> Result<Report, Error> {
        let mut context = Context::new(&self.flags.settings);
        let mut sequence = Sequence::new(function);
        for &(_, pass) in passes {
            let before = (self.flags.check || watch.is_some()).then(|| sequence.current().clone());
            for watcher in watch.iter_mut() {
                watcher.before(pass, sequence.current());
            }
            sequence.run(pass, &mut context)?;
            if let (Some(watcher), Some(before)) = (&mut watch, &before) {
                watcher.after(&PassRun {
                    pass,
                    before,
                    after: sequence.current(),
                    remarks: &context.take_remarks(),
                });
            }
            if self.flags.verify_machineinstrs {
                self.verify_after(pass, sequence.current())?;
            }
            if let Some(before) = before.filter(|_| self.flags.check) {
                checker::check_pass(pass, &before, sequence.current())?;
            }
        }
        Ok(context.finish())
    }

    fn run_over_unit(
        &self,
        pass: &Pass,
        unit: &mut Unit,
        mut watch: Watch<'_, '_>,
    ) -> Result<Report, (usize, Error)> {
        if let Some(watcher) = &mut watch {
            for member in unit.members().iter() {
                watcher.before(pass, &member.function);
            }
        }
        let earlier = (self.flags.check || watch.is_some()).then(|| unit.clone());
        let report = pass.run_on_unit(unit, &self.flags.settings)?;
        if let Some(earlier) = earlier.as_ref().filter(|_| self.flags.check) {
            checker::check_unit_pass(pass, earlier, unit)?;
        }
        for (index, Member { function: after, .. }) in unit.members().iter().enumerate() {
            if let (Some(watcher), Some(earlier)) = (&mut watch, &earlier) {
                let empty = Function::new(&after.name, after.subtarget().clone());
                let before = earlier.members().get(index).map_or(&empty, |member| &member.function);
                let remarks: Vec<Remark> =
                    report.remarks.iter().filter(|remark| remark.member == index).cloned().collect();
                watcher.after(&PassRun { pass, before, after, remarks: &remarks });
            }
            self.verify_after(pass, after).map_err(|error| (index, error))?;
        }
        Ok(report)
    }

    fn verify_after(&self, pass: &Pass, function: &Function) -> Result<(), Error> {
        if !self.flags.verify_machineinstrs {
            return Ok(());
        }
        verify::function(function).map_err(|error| blame(pass, function, error))
    }
}

/// The source line no longer shows the instruction at fault, so the message has to.
fn blame(pass: &Pass, function: &Function, mut error: Error) -> Error {
    let place = error.inst.map(|inst| format!(", in `{}`", function.display_inst(inst))).unwrap_or_default();
    error.message = format!("after `{}`{place}: {}", pass.name(), error.message);
    error
}
