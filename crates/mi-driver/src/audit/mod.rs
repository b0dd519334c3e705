//! `mi-driver audit`: checks every machine pass of a real llc run.
//!
//! llc runs twice, side by side. One run prints each function whenever a pass has changed it. That [dump]
//! leaves out the IR and some facts about the frame, so the other run stops at `prologepilog` and prints MIR.

mod dump;
mod llc;
mod translate;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{ArgAction, Args};
use mi_check::{Ir, Verdict};
use mi_core::ir::Function;
use mi_core::text::Source;
use mi_core::{nearest_name, verify};
use serde_json::json;

use self::dump::Stage;
use self::translate::Translator;
use crate::failure::Failure;
use crate::flags::TargetFlags;
use crate::verdicts::{self, Format, Progress, Status, VerdictFlags};
use crate::view::{self, History};
use crate::{checker, excerpt, files, parallel};

/// Run llc, and check what each of its machine passes does to each function
#[derive(Args)]
#[command(after_help = verdicts::EXIT_STATUSES)]
pub struct AuditFlags {
    /// The LLVM IR, as text or as bitcode
    input: PathBuf,
    /// Flags for llc, such as -O2 -mcpu=cortex-m4
    #[arg(last = true, value_name = "LLC FLAGS")]
    llc_flags: Vec<OsString>,
    /// The llc of LLVM 22 to run [default: llc-22, or else llc]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Check only these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',', action = ArgAction::Append)]
    pass: Vec<String>,
    /// Where to save the function before and after the first pass that differs
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    save_to: PathBuf,
    /// Also write a page that shows each function after each pass
    #[arg(long, value_name = "FILE")]
    view: Option<PathBuf>,
    #[command(flatten)]
    verdicts: VerdictFlags,
}

/// What one pass did to one function.
struct Change<'a> {
    /// The position of the stage that it led to. The one before is the function as it was.
    index: usize,
    stage: &'a Stage<'a>,
    verdict: Verdict,
    time: Duration,
}

pub fn run(flags: &AuditFlags) -> Result<Status, Failure> {
    let options = &flags.verdicts;
    let printed =
        llc::run(flags.llc.as_deref(), &flags.input, &flags.llc_flags, options.function.as_deref())?;
    let dump = dump::read(&printed.dump);
    check_filters(flags, &dump)?;
    let unreadable = |error: mi_core::text::Error| {
        Failure::new(format!("cannot read the MIR that llc prints: {}", error.message()))
    };
    let mut target = TargetFlags::of_llc(&flags.llc_flags);
    let laid_out = target.reader().open(&printed.mir).map_err(unreadable)?;
    if let Some(cpu) = target.follow_llc(laid_out.target()) {
        files::warn(&format!(
            "llc compiles for {cpu}, whatever the IR says; `-- -mcpu=NAME` chooses another CPU"
        ));
    }
    let reader = target.reader().keep_numbers(true);
    let mut translator = Translator::new(&laid_out, &printed.mir);
    let mut text = format!("--- |\n{}...\n", laid_out.ir_text());
    dump.stages.iter().for_each(|stage| translator.write(stage, &mut text));
    let (source, ir) = (reader.open(&text).map_err(unreadable)?, Ir::new(laid_out.ir_text()));

    let is_wanted = |stage: &Stage<'_>| {
        stage.follows && (flags.pass.is_empty() || flags.pass.iter().any(|it| it == stage.pass))
    };
    let wanted: Vec<(usize, &Stage<'_>)> =
        dump.stages.iter().enumerate().filter(|(_, stage)| is_wanted(stage)).collect();
    let progress = Progress::new(wanted.len());
    let mut changes = parallel::for_each(wanted.len(), options.jobs, |task| {
        let ((index, stage), start) = (wanted[task], Instant::now());
        progress.start(&format!("{} in {}", stage.pass, stage.function));
        let verdict = match (read(&source, index - 1), read(&source, index)) {
            _ if stage.calls_outlined_code && !dump.stages[index - 1].calls_outlined_code => {
                Verdict::Unknown("the outliner has moved code to other functions".to_owned())
            }
            (Ok(before), Ok(after)) => checker::check([&before, &after], [&ir; 2], !options.no_solver),
            (Err(reason), _) | (_, Err(reason)) => {
                Verdict::Unknown(format!("llc's dump cannot be read: {reason}"))
            }
        };
        Ok(Change { index, stage, verdict, time: start.elapsed() })
    })?;
    drop(progress);
    changes.sort_by_key(|change| change.stage.position);

    let first = changes.iter().find(|change| matches!(change.verdict, Verdict::Differs(_)));
    let saved = first.map(|change| save(flags, &source, &text, change)).transpose()?;
    if let Some(path) = &flags.view {
        let histories = histories(&source, &dump.stages, &changes, options)?;
        view::write_page(Some(path), &flags.input.display().to_string(), &histories)?;
    }
    let report = match options.format {
        Format::Text => {
            table(&changes)
                + &first
                    .zip(saved)
                    .map(|(change, saved)| finding(&target, change, &saved))
                    .unwrap_or_default()
        }
        Format::Json => json_lines(&changes, first.map(|change| change.index).zip(saved)),
    };
    files::write(None, report.as_bytes())?;
    Ok(Status::of(changes.iter().map(|change| &change.verdict)))
}

fn check_filters(flags: &AuditFlags, dump: &dump::Dump<'_>) -> Result<(), Failure> {
    if let Some(name) = flags.verdicts.function.as_ref().filter(|_| dump.stages.is_empty()) {
        return Err(Failure::new(format!("{} defines no function `{name}`", flags.input.display())));
    }
    let Some(name) = flags.pass.iter().find(|name| !dump.passes.contains(name.as_str())) else {
        return Ok(());
    };
    let help =
        nearest_name(name, dump.passes.iter().copied()).map(|nearest| format!("did you mean `{nearest}`?"));
    Err(help.iter().fold(Failure::new(format!("llc ran no machine pass `{name}`")), |failure, help| {
        failure.with_help(help)
    }))
}

fn read(source: &Source<'_>, index: usize) -> Result<Function, String> {
    let function = source.function(index).map_err(|error| error.message().to_owned())?;
    verify::structure(&function).map_err(|error| error.message)?;
    Ok(function)
}

/// Writes the two sides of `change`, and gives their paths.
fn save(
    flags: &AuditFlags,
    source: &Source<'_>,
    text: &str,
    change: &Change<'_>,
) -> Result<[PathBuf; 2], Failure> {
    let Stage { function, pass, .. } = change.stage;
    let stem = flags.input.file_stem().unwrap_or_default().to_string_lossy();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let stem: String =
        format!("{stem}.{pass}").chars().map(|letter| if is_plain(letter) { letter } else { '_' }).collect();
    let paths = ["before", "after"].map(|side| flags.save_to.join(format!("{stem}.{side}.mir")));
    std::fs::create_dir_all(&flags.save_to)
        .map_err(|error| Failure::new(format!("cannot make {}: {error}", flags.save_to.display())))?;
    for (path, index) in paths.iter().zip([change.index - 1, change.index]) {
        let document = format!("---\n{}...\n", &text[source.span(index)]);
        files::write(Some(path), excerpt::file(source.ir_text(), function, &document).as_bytes())?;
    }
    Ok(paths)
}

fn histories(
    source: &Source<'_>,
    stages: &[Stage<'_>],
    changes: &[Change<'_>],
    options: &VerdictFlags,
) -> Result<Vec<History>, Failure> {
    let verdicts: HashMap<usize, &Verdict> =
        changes.iter().map(|change| (change.index, &change.verdict)).collect();
    let numbered: Vec<(usize, &Stage<'_>)> = stages.iter().enumerate().collect();
    let functions: Vec<_> = numbered.chunk_by(|a, b| a.1.function == b.1.function).collect();
    parallel::for_each(functions.len(), options.jobs, |number| {
        let mut history = History::new(functions[number][0].1.function);
        for &(index, stage) in functions[number] {
            if let Ok(function) = read(source, index) {
                history.record(stage.pass, &function, &[], verdicts.get(&index).copied());
            }
        }
        Ok(history)
    })
}

/// A row for each run of a pass that changed something, and one for all.
fn table(changes: &[Change<'_>]) -> String {
    let mut rows: BTreeMap<(usize, &str), Vec<&Change<'_>>> = BTreeMap::new();
    changes
        .iter()
        .for_each(|change| rows.entry((change.stage.position, change.stage.pass)).or_default().push(change));
    let width = rows.keys().map(|(_, pass)| pass.len()).max().unwrap_or(0).max("total".len());
    let mut text = format!("{:width$}  changed   proved   tested  unknown  differs  seconds\n", "pass");
    for (pass, row) in
        rows.into_iter().map(|((_, pass), row)| (pass, row)).chain([("total", changes.iter().collect())])
    {
        let counts = ["proved", "tested", "unknown", "differs"]
            .map(|name| format!("{:9}", verdicts::count(row.iter().map(|change| &change.verdict), name)));
        let seconds = row.iter().map(|change| change.time).sum::<Duration>().as_secs_f64();
        _ = writeln!(text, "{pass:width$}{:9}{}{seconds:9.2}", row.len(), counts.concat());
    }
    text
}

fn finding(target: &TargetFlags, change: &Change<'_>, saved: &[PathBuf; 2]) -> String {
    let Stage { function, pass, .. } = change.stage;
    let words = target.spelt().into_iter().chain(saved.iter().map(|path| path.display().to_string()));
    let quoted = |word: String| {
        let is_plain =
            word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+,-./=_".contains(letter));
        if is_plain { format!(" {word}") } else { format!(" '{}'", word.replace('\'', r"'\''")) }
    };
    format!(
        "\nThe first pass that differs is {pass}.\n{function}: {}\n\nTo see it again, or with `reduce` to shrink it:\n  mi-driver check{}\n",
        change.verdict,
        words.map(quoted).collect::<String>()
    )
}

fn json_lines(changes: &[Change<'_>], saved: Option<(usize, [PathBuf; 2])>) -> String {
    let line = |change: &Change<'_>| {
        let mut object = verdicts::object(change.stage.function, &change.verdict);
        object["pass"] = json!(change.stage.pass);
        object["seconds"] = json!(change.time.as_secs_f64());
        if let Some((_, paths)) = saved.as_ref().filter(|(index, _)| *index == change.index) {
            object["files"] = json!(paths.each_ref().map(|path| path.to_string_lossy()));
        }
        format!("{object}\n")
    };
    changes.iter().map(line).collect()
}
