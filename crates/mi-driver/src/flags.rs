//! The flags that several commands share.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{ArgAction, Args, value_parser};
use mi_core::ir::Function;
use mi_core::pass::Settings;
use mi_core::target::Target;
use mi_core::text::Reader;
use regex_lite::Regex;

use crate::tables::{self, Loaded};
use crate::targets;

/// The flags that choose the target. What they leave open comes from the file.
#[derive(Args, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetFlags {
    /// The target triple
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The architecture, which replaces the first part of the triple
    #[arg(long, value_name = "ARCH")]
    march: Option<String>,
    /// The CPU
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to turn on or off, as in +mve,-fp64
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true, action = ArgAction::Append)]
    mattr: Vec<String>,
    /// The opcodes of another LLVM, from `mi-driver tables`
    #[arg(long, value_name = "FILE", value_parser = tables::load)]
    pub tables: Option<Loaded>,
}

impl TargetFlags {
    /// Those of llc's flags that choose the target.
    pub fn of_llc(flags: &[OsString]) -> Self {
        let (mut chosen, mut words) = (Self::default(), flags.iter().filter_map(|flag| flag.to_str()));
        while let Some(word) = words.next() {
            let (name, value) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let mut value = || value.or_else(|| words.next()).map(str::to_owned);
            match name.trim_start_matches('-') {
                "mtriple" => chosen.mtriple = value(),
                "mcpu" => chosen.mcpu = value().filter(|cpu| cpu != "native"),
                "mattr" => chosen.mattr.extend(value()),
                _ => {}
            }
        }
        chosen
    }

    /// Settles on the CPU that llc takes without `-mcpu`, if it ignores the functions' own. Gives that CPU.
    pub fn follow_llc(&mut self, target: &dyn Target) -> Option<&'static str> {
        (self.mcpu.is_none() && target.dialect().has_one_cpu_per_module()).then(|| {
            self.mcpu = Some(target.default_cpu().to_owned());
            target.default_cpu()
        })
    }

    /// The flags that llc has too, as they are written.
    pub fn spelt(&self) -> Vec<String> {
        let single = [("mtriple", &self.mtriple), ("march", &self.march), ("mcpu", &self.mcpu)];
        let given =
            single.into_iter().filter_map(|(name, value)| Some(format!("-{name}={}", value.as_ref()?)));
        given.chain(self.mattr.iter().map(|features| format!("-mattr={features}"))).collect()
    }

    /// A reader for all targets that are built in.
    pub fn reader(&self) -> Reader {
        Reader::for_targets(self.tables.as_ref().map_or(targets::ENABLED, |loaded| &loaded.targets))
            .explain_missing_target(targets::explain_missing)
            .triple(self.mtriple.as_deref().unwrap_or_default())
            .architecture(self.march.as_deref().unwrap_or_default())
            .cpu(self.mcpu.as_deref().unwrap_or_default())
            .features(&self.mattr.join(","))
    }
}

/// The flags that say which passes run on which file, and how.
#[derive(Args)]
pub struct RunFlags {
    /// The MIR file, or - for standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    /// The output file, or - for standard output
    #[arg(short = 'o', value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Passes to run, separated by commas, or none
    #[arg(long, value_name = "PASSES", action = ArgAction::Append, conflicts_with = "passes")]
    pub run_pass: Vec<String>,
    /// Passes to run, in the spelling of LLVM's new pass manager
    #[arg(long, value_name = "PIPELINE")]
    pub passes: Option<String>,
    /// The optimisation level
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = value_parser!(u8).range(..=3))]
    pub opt_level: u8,
    /// The language of the input
    #[arg(short = 'x', value_name = "LANGUAGE", value_parser = ["mir"])]
    language: Option<String>,
    /// How many functions to work on at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "COUNT")]
    pub jobs: Option<NonZeroUsize>,
    /// Run the verifier on the input and after each pass
    #[arg(long, visible_alias = "verify-each")]
    pub verify_machineinstrs: bool,
    /// Compare each function before and after each pass, and stop on a difference
    #[arg(long)]
    pub check: bool,
    /// Expect llc to give each function a section of its own
    #[arg(long)]
    pub function_sections: bool,
    /// Leave out what a reader can work out
    #[arg(long)]
    pub simplify_mir: bool,
    /// Print how often each rewrite was made
    #[arg(long)]
    pub stats: bool,
    /// Print the time that each pass took
    #[arg(long)]
    pub time_passes: bool,
    /// Has no effect, in llc as here: each function's `debugInstrRef` decides
    #[arg(long, hide = true)]
    experimental_debug_variable_locations: bool,
    #[command(flatten)]
    pub target: TargetFlags,
    #[command(flatten)]
    pub trace: TraceFlags,
    #[arg(skip)]
    pub settings: Settings,
}

/// The flags that print to standard error while passes run.
#[derive(Args)]
#[command(next_help_heading = "Watching passes")]
pub struct TraceFlags {
    /// Print each function before these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',', action = ArgAction::Append)]
    pub print_before: Vec<String>,
    /// Print each function after these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',', action = ArgAction::Append)]
    pub print_after: Vec<String>,
    /// Print each function before every pass
    #[arg(long)]
    pub print_before_all: bool,
    /// Print each function after every pass
    #[arg(long)]
    pub print_after_all: bool,
    /// Print what each pass changed, as a diff; a quiet mode leaves out passes that changed nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "diff",
          value_parser = ["diff", "diff-quiet", "cdiff", "cdiff-quiet", "quiet"])]
    pub print_changed: Option<String>,
    /// Show only the functions with these names
    #[arg(long, value_name = "NAMES", value_delimiter = ',', action = ArgAction::Append)]
    pub filter_print_funcs: Vec<String>,
    /// Print what was rewritten by the passes whose names match
    #[arg(long, value_name = "REGEX", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub pass_remarks: Option<Regex>,
    /// Print why rewrites were declined by the passes whose names match
    #[arg(long, value_name = "REGEX", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub pass_remarks_missed: Option<Regex>,
}

impl TraceFlags {
    /// Whether anything is to be printed.
    pub fn is_on(&self) -> bool {
        self.print_before_all
            || self.print_after_all
            || self.print_changed.is_some()
            || self.print_before.len() + self.print_after.len() > 0
            || self.pass_remarks.is_some()
            || self.pass_remarks_missed.is_some()
    }

    /// A name that `-filter-print-funcs` gives and that is not among `names`.
    pub fn unmatched<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Option<&str> {
        self.filter_print_funcs
            .iter()
            .map(String::as_str)
            .find(|wanted| !names.clone().any(|name| name == *wanted))
    }

    /// Whether `-filter-print-funcs` lets `function` through.
    pub fn covers(&self, function: &Function) -> bool {
        self.filter_print_funcs.is_empty() || self.filter_print_funcs.contains(&function.name)
    }
}
