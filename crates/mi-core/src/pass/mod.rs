//! The pass table: what a pass is, what it needs, and what it can tell its host.
//!
//! A pass is a `static` description with a function. Hosts such as `mi-driver` gather the descriptions,
//! and so give every pass its command-line options, statistics, timing and stage check.

mod context;
mod placement;
mod sequence;
mod settings;
mod unit;

use std::fmt;
use std::time::Instant;

pub use context::{Context, Remark, Report};
pub use placement::{Placement, Side};
pub use sequence::{Draft, Sequence};
pub use settings::{PassOption, Settings};
pub use unit::{Linkage, Member, Section, Unit};

use crate::desc::Opcode;
use crate::ir::{Function, Properties};
pub use crate::refusal::Error;

/// The body of a pass. It may rely on [`verify::structure`](crate::verify::structure).
pub type Run = fn(&mut Function, &mut Context<'_>) -> Result<(), Error>;

/// The body of a pass that works on a [`Draft`]. It makes one unless an earlier pass has.
pub type RunOnDraft = fn(&mut Function, &mut Option<Box<dyn Draft>>, &mut Context<'_>) -> Result<(), Error>;

/// The body of a pass over all functions at once. It leaves alone those that it cannot work on.
pub type RunOnUnit = fn(&mut Unit, &mut Context<'_>);

/// Gives the function at an index, before and after a pass over the unit, in forms that compare on their own.
/// The error says why there are none.
pub type Restate = fn([&Unit; 2], usize) -> Result<[Function; 2], &'static str>;

#[derive(Clone, Copy)]
enum Body {
    Function(Run),
    Draft(RunOnDraft),
    Unit(RunOnUnit),
}

/// A machine pass.
#[derive(Clone, Copy)]
pub struct Pass {
    name: &'static str,
    summary: &'static str,
    body: Body,
    aliases: &'static [&'static str],
    required: Properties,
    options: &'static [PassOption],
    keeps_analyses: bool,
    is_checkable: bool,
    restate: Option<Restate>,
    accepts_generic_code: bool,
    needs_use_order: bool,
    attribute: Option<&'static str>,
    opcodes: Option<&'static [Opcode]>,
}

impl Pass {
    /// A pass that `-run-pass` knows as `name`, and that `--list-passes` describes with `summary`.
    pub const fn new(name: &'static str, summary: &'static str, run: Run) -> Self {
        Self::with_body(name, summary, Body::Function(run))
    }

    /// A pass that works on a target's own form of the function, which it shares with its neighbours.
    pub const fn on_draft(name: &'static str, summary: &'static str, run: RunOnDraft) -> Self {
        Self::with_body(name, summary, Body::Draft(run))
    }

    /// A pass that sees all functions of an object file at once, and may add more.
    pub const fn over_unit(name: &'static str, summary: &'static str, run: RunOnUnit) -> Self {
        Self::with_body(name, summary, Body::Unit(run))
    }

    const fn with_body(name: &'static str, summary: &'static str, body: Body) -> Self {
        Self {
            name,
            summary,
            body,
            aliases: &[],
            required: Properties::empty(),
            options: &[],
            keeps_analyses: false,
            is_checkable: true,
            restate: None,
            accepts_generic_code: false,
            needs_use_order: true,
            attribute: None,
            opcodes: None,
        }
    }

    /// Gives it more names, such as the one that `llc -passes` uses.
    pub const fn with_aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Makes it refuse functions at a stage where `required` do not hold.
    pub const fn requiring(self, required: Properties) -> Self {
        Self { required, ..self }
    }

    /// Lets it run on functions whose instructions GlobalISel has yet to select. Their registers may lack classes.
    pub const fn accepting_generic_code(self) -> Self {
        Self { accepts_generic_code: true, ..self }
    }

    /// Promises that it [forgets the order of uses](Function::forget_use_order) unread, so that a host need not state it.
    pub const fn ignoring_use_order(self) -> Self {
        Self { needs_use_order: false, ..self }
    }

    /// Whether it was not given [`Pass::ignoring_use_order`].
    pub const fn needs_use_order(&self) -> bool {
        self.needs_use_order
    }

    /// Promises that it changes no function without this IR attribute, so that a host need not hand it the others.
    pub const fn only_for_attribute(self, name: &'static str) -> Self {
        Self { attribute: Some(name), ..self }
    }

    /// What it was given by [`Pass::only_for_attribute`].
    pub const fn attribute(&self) -> Option<&'static str> {
        self.attribute
    }

    /// Promises that it changes no function without one of these `opcodes`, so that a host need not hand it the others.
    pub const fn only_for_opcodes(self, opcodes: &'static [Opcode]) -> Self {
        Self { opcodes: Some(opcodes), ..self }
    }

    /// What it was given by [`Pass::only_for_opcodes`].
    pub const fn opcodes(&self) -> Option<&'static [Opcode]> {
        self.opcodes
    }

    /// Declares its options.
    pub const fn with_options(self, options: &'static [PassOption]) -> Self {
        Self { options, ..self }
    }

    /// Promises that it updates or drops what earlier passes left with [`Context::keep`].
    pub const fn keeping_analyses(self) -> Self {
        Self { keeps_analyses: true, ..self }
    }

    /// Keeps the checker away from it, because a function alone does not show that it is right: it writes
    /// assembly, say.
    pub const fn unchecked(self) -> Self {
        Self { is_checkable: false, ..self }
    }

    /// Tells the checker how to compare the functions of a unit, for a pass that changes how they call each other.
    pub const fn checked_through(self, restate: Restate) -> Self {
        Self { restate: Some(restate), ..self }
    }

    /// What it was given by [`Pass::checked_through`].
    pub const fn restate(&self) -> Option<Restate> {
        self.restate
    }

    /// Whether each function should mean the same after it as before.
    pub const fn is_checkable(&self) -> bool {
        self.is_checkable
    }

    /// Its name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Its name, then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// What it does, in a line.
    pub const fn summary(&self) -> &'static str {
        self.summary
    }

    /// Its options.
    pub const fn options(&self) -> &'static [PassOption] {
        self.options
    }

    /// Whether only [`Pass::run_on_unit`] can run it.
    pub const fn needs_unit(&self) -> bool {
        matches!(self.body, Body::Unit(_))
    }

    /// Runs it alone, with default settings.
    pub fn run(&self, function: &mut Function) -> Result<Report, Error> {
        crate::verify::structure(function)?;
        let settings = Settings::default();
        let mut context = Context::new(&settings);
        self.run_in(function, &mut context)?;
        Ok(context.finish())
    }

    /// Runs it as one step of a pipeline, on a function that [`verify::structure`](crate::verify::structure)
    /// accepts. After an error the function may be half rewritten.
    pub fn run_in(&self, function: &mut Function, context: &mut Context<'_>) -> Result<(), Error> {
        Sequence::new(function).run(self, context)
    }

    /// Runs it on all functions of `unit`. An error comes with the index of the function at fault.
    pub fn run_on_unit(&self, unit: &mut Unit, settings: &Settings) -> Result<Report, (usize, Error)> {
        let mut context = Context::new(settings);
        for index in 0..unit.members().len() {
            let function = unit.function_mut(index);
            // Drops what was kept about the function before.
            context.begin_pass(self.name, false);
            context.turn_to(index);
            match self.body {
                Body::Function(_) | Body::Draft(_) => self.run_in(function, &mut context),
                Body::Unit(_) => self.check_stage(function),
            }
            .map_err(|error| (index, error))?;
        }
        if let Body::Unit(run) = self.body {
            let start = Instant::now();
            run(unit, &mut context);
            context.end_pass(start.elapsed());
        }
        context.failure.take().map_or_else(|| Ok(context.finish()), Err)
    }

    fn check_stage(&self, function: &Function) -> Result<(), Error> {
        let (need, stage) = match (self.required - function.properties).iter().next() {
            _ if function.is_generic() && !self.accepts_generic_code => {
                ("selected instructions", "after instruction selection")
            }
            None => return Ok(()),
            Some(Properties::SSA) => ("SSA form", "before PHI elimination"),
            Some(Properties::NO_PHIS) => ("a function without PHIs", "after PHI elimination"),
            Some(Properties::NO_VREGS) => ("physical registers only", "after register allocation"),
            Some(Properties::TRACKS_LIVENESS) => ("`tracksRegLiveness: true`", "while liveness is tracked"),
            Some(_) => ("another form of the function", "at another stage"),
        };
        Err(Error::new(format!("`{}` needs {need}: it runs {stage}", self.name)))
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}
