//! The command line, in llc's spellings: one dash or two, and `=` or a space before a value.

use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, value_parser};
use mi_core::pass::PassOption;

use crate::audit::AuditFlags;
use crate::check::CheckFlags;
use crate::flags::RunFlags;
use crate::reduce::ReduceFlags;
use crate::registry::Registry;
use crate::tables::dump::DumpFlags;
use crate::view::ViewFlags;

/// What the user asked for.
pub enum Invocation {
    Run(Box<RunFlags>),
    View(Box<ViewFlags>),
    Check(CheckFlags),
    Audit(AuditFlags),
    Reduce(ReduceFlags),
    Tables(DumpFlags),
    ListPasses,
    /// Print this script for a shell.
    Completions(Vec<u8>),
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
    Audit(AuditFlags),
    Reduce(ReduceFlags),
    Tables(DumpFlags),
    /// Write a page that shows what each pass does, or how two files differ
    View(Box<ViewFlags>),
}

/// Reads the command line. After `--help` or a mistake, it prints and exits.
pub fn parse(registry: &Registry, arguments: Vec<OsString>) -> Invocation {
    // Setting up all commands and options takes a twentieth of a typical run, so a plain run tries its own flags first.
    if arguments
        .get(1)
        .is_some_and(|first| !["check", "audit", "reduce", "tables", "view"].iter().any(|tool| first == tool))
    {
        let plain = Command::new("mi-driver").args_override_self(true).disable_help_flag(true);
        let command = RunFlags::augment_args(plain);
        let respelt = respell(&command, arguments.iter().cloned());
        if let Ok(matches) = command.try_get_matches_from(respelt)
            && let Ok(flags) = RunFlags::from_arg_matches(&matches)
        {
            return Invocation::Run(Box::new(with_settings(flags, &[], &matches)));
        }
    }
    let options = registry.options();
    let complete = |command: Command| with_pass_options(command, &options).mut_args(with_optional_truth);
    let mut command = complete(Cli::command()).mut_subcommand("view", complete);
    let arguments = respell(&command, arguments.into_iter());
    let matches = command.try_get_matches_from_mut(arguments).unwrap_or_else(|error| error.exit());
    match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Cli { tool: Some(Tool::Check(flags)), .. } => Invocation::Check(flags),
        Cli { tool: Some(Tool::Audit(flags)), .. } => Invocation::Audit(flags),
        Cli { tool: Some(Tool::Reduce(flags)), .. } => Invocation::Reduce(flags),
        Cli { tool: Some(Tool::Tables(flags)), .. } => Invocation::Tables(flags),
        Cli { tool: Some(Tool::View(mut flags)), .. } => {
            flags.run.settings.remarks = true;
            flags.run =
                with_settings(flags.run, &options, matches.subcommand_matches("view").unwrap_or(&matches));
            Invocation::View(flags)
        }
        Cli { completions: Some(shell), .. } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, "mi-driver", &mut script);
            Invocation::Completions(script)
        }
        Cli { list_passes: true, .. } => Invocation::ListPasses,
        Cli { run, .. } => Invocation::Run(Box::new(with_settings(run, &options, &matches))),
    }
}

fn with_pass_options(command: Command, options: &[&'static PassOption]) -> Command {
    command.args(options.iter().map(|option| {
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

fn with_settings(mut flags: RunFlags, options: &[&'static PassOption], matches: &ArgMatches) -> RunFlags {
    flags.settings.opt_level = flags.opt_level;
    flags.settings.remarks |= flags.trace.is_on();
    for PassOption { name, is_switch, .. } in options {
        if matches.value_source(name) == Some(clap::parser::ValueSource::CommandLine) {
            let value =
                if *is_switch { Some(matches.get_flag(name).into()) } else { matches.get_one(name).copied() };
            flags.settings.set(name, value.unwrap_or_default());
        }
    }
    flags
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
