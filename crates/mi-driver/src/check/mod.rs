//! `mi-driver check`: compares two files function by function. And `--check`, which does so around a pass.

mod progress;
mod report;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use mi_check::{Checker, Ir, Verdict};
use mi_core::ir::Function;
use mi_core::pass::{Error, Pass, Unit};
use mi_core::text::Source;
use mi_core::verify;

use self::progress::Progress;
use crate::cli::TargetFlags;
use crate::failure::Failure;
use crate::files::{self, Input};
use crate::run::for_each_function;

const DIFFERS: u8 = 1;
const BAD_INPUT: u8 = 2;
const UNKNOWN: u8 = 3;

thread_local! {
    /// Each thread has its own z3.
    static CHECKER: RefCell<Checker> = RefCell::default();
}

/// Compare each function before and after a rewrite, by what it does
#[derive(Args)]
#[command(
    after_help = "Exit status: 0 all the same, 1 some function differs, 2 bad input, 3 some are unknown."
)]
pub struct CheckFlags {
    /// The MIR file before the rewrite, or - for standard input
    before: PathBuf,
    /// The MIR file after it, or - for standard input
    after: PathBuf,
    /// How to print the verdicts
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Check only the function with this name
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Do not start z3; what only it could prove comes out as tested
    #[arg(long)]
    no_solver: bool,
    /// How many functions to work on at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A line for each function, with more for a difference, and a summary
    Text,
    /// One JSON object a line
    Json,
}

pub fn run(flags: &CheckFlags) -> ExitCode {
    let reported = compare_files(flags).and_then(|verdicts| {
        let text = match flags.format {
            Format::Text => report::text(&verdicts),
            Format::Json => report::json(&verdicts),
        };
        files::write(None, text.as_bytes())?;
        Ok(verdicts)
    });
    match reported {
        Err(failure) => failure.report(BAD_INPUT.into()),
        Ok(verdicts) if verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Differs(_))) => {
            DIFFERS.into()
        }
        Ok(verdicts) if verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Unknown(_))) => {
            UNKNOWN.into()
        }
        Ok(_) => ExitCode::SUCCESS,
    }
}

/// The verdict on each function of the first file, then on those that only the second has.
fn compare_files(flags: &CheckFlags) -> Result<Vec<(String, Verdict)>, Failure> {
    let (before, after) = (Input::read(&flags.before)?, Input::read(&flags.after)?);
    let reader = flags.target.reader().keep_numbers(true);
    let first = reader.open(&before.text).map_err(|error| before.unreadable(&error))?;
    let second = reader.open(&after.text).map_err(|error| after.unreadable(&error))?;
    let (target, other) = (first.target().name(), second.target().name());
    if target != other {
        return Err(Failure::new(format!(
            "{} is for {target}, but {} is for {other}",
            before.name, after.name
        )));
    }
    let is_wanted = |name: &str| flags.function.as_ref().is_none_or(|wanted| wanted == name);
    let later_names = for_each_function(&second, flags.jobs, |index| Ok(read(&after, &second, index)?.name))?;
    let places: HashMap<&str, usize> = later_names.iter().map(String::as_str).zip(0..).collect();
    let only_in = |input: &Input| Verdict::Unknown(format!("it is only in {}", input.name));

    let irs = [Ir::new(first.ir_text()), Ir::new(second.ir_text())];
    let progress = Progress::new(first.function_count());
    let verdicts = for_each_function(&first, flags.jobs, |index| {
        let function = read(&before, &first, index)?;
        progress.start(&function.name);
        let verdict = match places.get(function.name.as_str()) {
            _ if !is_wanted(&function.name) => return Ok(None),
            None => only_in(&before),
            Some(&place) if flags.no_solver => Checker::without_solver()
                .check_with_ir([&function, &read(&after, &second, place)?], irs.each_ref()),
            Some(&place) => check([&function, &read(&after, &second, place)?], irs.each_ref()),
        };
        Ok(Some((function.name, verdict)))
    })?;
    let mut verdicts: Vec<(String, Verdict)> = verdicts.into_iter().flatten().collect();
    let checked: HashSet<String> = verdicts.iter().map(|(name, _)| name.clone()).collect();
    let added = later_names.iter().filter(|&name| is_wanted(name) && !checked.contains(name));
    verdicts.extend(added.map(|name| (name.clone(), only_in(&after))));
    match &flags.function {
        Some(name) if verdicts.is_empty() => {
            Err(Failure::new(format!("neither file has a function `{name}`")))
        }
        _ => Ok(verdicts),
    }
}

fn read(input: &Input, source: &Source<'_>, index: usize) -> Result<Function, Failure> {
    let function = source.function(index).map_err(|error| input.unreadable(&error))?;
    verify::structure(&function).map_err(|error| input.refused(source, index, &function, &error))?;
    Ok(function)
}

fn check(functions: [&Function; 2], irs: [&Ir<'_>; 2]) -> Verdict {
    CHECKER.with_borrow_mut(|checker| checker.check_with_ir(functions, irs))
}

/// The same as [`check_pass`], for a pass over all functions. An error has the index of the one at fault.
pub fn check_unit_pass(pass: &Pass, before: &Unit, after: &Unit) -> Result<(), (usize, Error)> {
    let warnings = CHECKER.with_borrow_mut(|checker| checker.check_unit_pass(pass, before, after))?;
    warnings.into_iter().for_each(|warning| files::note(&format!("warning: {warning}\n")));
    Ok(())
}

/// Fails if `pass` has changed what a function does, and warns if that is unknown.
pub fn check_pass(pass: &Pass, before: &Function, after: &Function) -> Result<(), Error> {
    let warning = CHECKER.with_borrow_mut(|checker| checker.check_pass(pass, before, after))?;
    warning.into_iter().for_each(|warning| files::note(&format!("warning: {warning}\n")));
    Ok(())
}
