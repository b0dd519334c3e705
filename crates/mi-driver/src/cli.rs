//! The command line, in llc's spellings: one dash or two, and `=` or a space before a value.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, value_parser};
use mi_core::pass::{PassOption, Settings};
use mi_core::text::Reader;

use crate::check::CheckFlags;
use crate::targets;
use crate::trace::TraceFlags;

/// What the user asked for.
pub enum Invocation {
    Run(Box<RunFlags>),
    View(Box<RunFlags>),
    Check(CheckFlags),
    ListPasses,
    /// Print this script for a shell.
    Completions(Vec<u8>),
}

/// The flags that choose the target. What they leave open comes from the file.
#[derive(Args)]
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
}

impl TargetFlags {
    /// A reader for all targets that are built in.
    pub fn reader(&self) -> Reader {
        Reader::for_targets(targets::ENABLED)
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
    opt_level: u8,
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

/// Runs machine passes on LLVM 22 MIR, as `llc -run-pass` does. Long options take one dash or two.
#[derive(Parser)]
#[command(name = "mi-driver", version, args_override_self = true, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct Cli {
    /// List the passes and their options
    #[arg(long)]
    list_passes: bool,
    /// Print a script that completes mi-driver's options in a shell
    #[arg(long, value_name = "SHELL")]
    completions: Option<clap_complete::Shell>,
    #[command(flatten)]
    run: RunFlags,
    #[command(subcommand)]
    tool: Option<Tool>,
}

#[derive(clap::Subcommand)]
enum Tool {
    Check(CheckFlags),
    /// Run passes, and write a page that shows what each did
    View(Box<RunFlags>),
}

/// Reads the command line. After `--help` or a mistake, it prints and exits.
pub fn parse(arguments: impl Iterator<Item = OsString>) -> Invocation {
    let complete = |command: Command| with_pass_options(command).mut_args(with_optional_truth);
    let arguments: Vec<OsString> = arguments.collect();
    // Setting up all commands takes a twentieth of a typical run, so a plain run tries its own flags first.
    if arguments.get(1).is_some_and(|first| first != "check" && first != "view") {
        let plain = Command::new("mi-driver").args_override_self(true).disable_help_flag(true);
        let command = complete(RunFlags::augment_args(plain));
        let respelt = respell(&command, arguments.iter().cloned());
        if let Ok(matches) = command.try_get_matches_from(respelt)
            && let Ok(flags) = RunFlags::from_arg_matches(&matches)
        {
            return Invocation::Run(with_settings(flags, &matches));
        }
    }
    let mut command = complete(Cli::command()).mut_subcommand("view", complete);
    let arguments = respell(&command, arguments.into_iter());
    let matches = command.try_get_matches_from_mut(arguments).unwrap_or_else(|error| error.exit());
    match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Cli { tool: Some(Tool::Check(flags)), .. } => Invocation::Check(flags),
        Cli { tool: Some(Tool::View(mut flags)), .. } => {
            flags.settings.remarks = true;
            Invocation::View(with_settings(*flags, matches.subcommand_matches("view").unwrap_or(&matches)))
        }
        Cli { completions: Some(shell), .. } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, "mi-driver", &mut script);
            Invocation::Completions(script)
        }
        Cli { list_passes: true, .. } => Invocation::ListPasses,
        Cli { run, .. } => Invocation::Run(with_settings(run, &matches)),
    }
}

fn pass_options() -> Vec<&'static PassOption> {
    let mut options: Vec<&PassOption> = targets::all_passes().flat_map(|(_, pass)| pass.options()).collect();
    options.sort_by_key(|option| option.name);
    options.dedup_by_key(|option| option.name);
    options
}

fn with_pass_options(command: Command) -> Command {
    command.args(pass_options().into_iter().map(|option| {
        let argument = Arg::new(option.name)
            .long(option.name)
            .help(format!("{} [default: {}]", option.help, option.default))
            .help_heading("Pass options");
        if option.is_switch {
            argument.action(ArgAction::SetTrue)
        } else {
            argument.value_name("NUMBER").value_parser(value_parser!(u32))
        }
    }))
}

fn with_settings(mut flags: RunFlags, matches: &ArgMatches) -> Box<RunFlags> {
    flags.settings.opt_level = flags.opt_level;
    flags.settings.remarks |= flags.trace.is_on();
    for PassOption { name, is_switch, .. } in pass_options() {
        if matches.value_source(name) == Some(clap::parser::ValueSource::CommandLine) {
            let value =
                if *is_switch { Some(matches.get_flag(name).into()) } else { matches.get_one(name).copied() };
            flags.settings.set(name, value.unwrap_or_default());
        }
    }
    Box::new(flags)
}

/// Lets a switch be written as `-name=false` or `-name=1` too.
fn with_optional_truth(argument: Arg) -> Arg {
    if !matches!(argument.get_action(), ArgAction::SetTrue) {
        return argument;
    }
    let switch = argument.num_args(0..=1).require_equals(true).value_name("BOOL").hide_possible_values(true);
    switch.hide_default_value(true).default_missing_value("true").value_parser(BoolishValueParser::new())
}

/// Gives each option the dashes that clap expects: two for a word, and one for a letter.
fn respell(command: &Command, arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let known = || command.get_arguments().chain(command.get_subcommands().flat_map(Command::get_arguments));
    let (mut is_value, mut ended) = (false, false);
    let respelt = arguments.map(|argument| {
        ended |= argument == "--";
        let is_option = !std::mem::take(&mut is_value) && !ended && argument != "-";
        let Some(option) = argument.to_str().filter(|_| is_option).and_then(|text| text.strip_prefix('-'))
        else {
            return argument;
        };
        let option = option.strip_prefix('-').unwrap_or(option);
        let name = option.split('=').next().unwrap_or_default();
        is_value =
            known().any(|known| known.get_long() == Some(option) && known.is_allow_hyphen_values_set());
        let is_letter = name.trim_end_matches(|last: char| last.is_ascii_digit()).len() == 1;
        format!("{}{option}", if is_letter { "-" } else { "--" }).into()
    });
    respelt.collect()
}
