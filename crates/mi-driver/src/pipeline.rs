//! From the names on the command line to passes, and their run over one function.

use mi_core::ir::Function;
use mi_core::pass::{Context, Error, Pass, Report, Unit};
use mi_core::target::Target;
use mi_core::{nearest_name, verify};

use crate::cli::RunFlags;
use crate::failure::Failure;
use crate::targets;

/// The passes of a run, in order.
pub struct Pipeline<'f> {
    flags: &'f RunFlags,
    passes: Vec<(Option<&'static dyn Target>, &'static Pass)>,
}

impl<'f> Pipeline<'f> {
    /// Finds the passes that `flags` name.
    pub fn new(flags: &'f RunFlags) -> Result<Self, Failure> {
        if flags.run_pass.is_empty() && flags.passes.is_none() {
            let help = "Name them with `-run-pass`, or give `-run-pass=none`. `--list-passes` lists them.";
            return Err(Failure::new("no passes to run").with_help(help));
        }
        // The nesting of `function(machine-function(...))` means nothing here.
        let words = flags.run_pass.iter().chain(&flags.passes).flat_map(|list| list.split([',', '(', ')']));
        let names = words
            .map(str::trim)
            .filter(|&name| !matches!(name, "" | "none" | "module" | "function" | "machine-function"));
        let find = |name: &str| {
            targets::all_passes()
                .find(|(_, pass)| pass.names().any(|own| own == name))
                .ok_or_else(|| unknown_pass(name))
        };
        Ok(Self { flags, passes: names.map(find).collect::<Result<_, _>>()? })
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

    /// Runs every pass on all functions. An error comes with the index of the function at fault.
    pub fn run_on_unit(&self, unit: &mut Unit) -> Result<Report, (usize, Error)> {
        let each = |unit: &Unit, check: &dyn Fn(&Function) -> Result<(), Error>| {
            let mut members = unit.members().iter().enumerate();
            members.try_for_each(|(index, member)| check(&member.function).map_err(|error| (index, error)))
        };
        each(unit, &|function| self.admit(function))?;
        let mut report = Report::default();
        for (_, pass) in &self.passes {
            let before = self.flags.check.then(|| unit.clone());
            report.merge(pass.run_on_unit(unit, &self.flags.settings)?);
            if before.is_some() && pass.needs_unit() {
                let name = pass.name();
                crate::files::note(&format!(
                    "warning: `{name}` is not checked, as it works across functions\n"
                ));
            } else if let Some(before) = before {
                for (index, (before, after)) in before.members().iter().zip(unit.members()).enumerate() {
                    crate::check::check_pass(pass, &before.function, &after.function)
                        .map_err(|error| (index, error))?;
                }
            }
            if self.flags.verify_machineinstrs {
                each(unit, &|function| {
                    verify::function(function).map_err(|error| blame(pass, function, error))
                })?;
            }
        }
        Ok(report)
    }

    /// Runs every pass on `function`.
    pub fn run(&self, function: &mut Function) -> Result<Report, Error> {
        let verifies = self.flags.verify_machineinstrs;
        self.admit(function)?;
        let mut context = Context::new(&self.flags.settings);
        for (_, pass) in &self.passes {
            let before = self.flags.check.then(|| function.clone());
            pass.run_in(function, &mut context)?;
            if verifies {
                verify::function(function).map_err(|error| blame(pass, function, error))?;
            }
            before.map_or(Ok(()), |before| crate::check::check_pass(pass, &before, function))?;
        }
        Ok(context.finish())
    }
}

/// The source line no longer shows the instruction at fault, so the message has to.
fn blame(pass: &Pass, function: &Function, mut error: Error) -> Error {
    let place = error.inst.map(|inst| format!(", in `{}`", function.display_inst(inst))).unwrap_or_default();
    error.message = format!("after `{}`{place}: {}", pass.name(), error.message);
    error
}

fn unknown_pass(name: &str) -> Failure {
    let nearest = || nearest_name(name, targets::all_passes().flat_map(|(_, pass)| pass.names()));
    let help = targets::explain_missing(name).or_else(|| Some(format!("did you mean `{}`?", nearest()?)));
    Failure::new(format!("unknown pass `{name}`"))
        .with_help(help.as_deref().unwrap_or("`--list-passes` lists the passes."))
}

/// The text of `--list-passes`.
pub fn listing() -> String {
    let mut text = String::new();
    for (target, pass) in targets::all_passes() {
        text += &format!(
            "{:<28}{:<9}{}\n",
            pass.name(),
            target.map_or("all", |target| target.name()),
            pass.summary()
        );
        text.extend(pass.names().skip(1).map(|alias| format!("    also called {alias}\n")));
        for option in pass.options() {
            let default =
                if option.is_switch { (option.default != 0).to_string() } else { option.default.to_string() };
            text += &format!("    -{}={default}: {}\n", option.name, option.help);
        }
    }
    text
}
