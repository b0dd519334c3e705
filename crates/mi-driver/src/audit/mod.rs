//! `mi-driver audit`: checks a real run of llc, from its passes on IR through selection to its last machine pass.
//!
//! llc runs three times, side by side. One run prints the IR after each pass. One prints each machine function
//! whenever a pass has changed it. That [dump] leaves out the IR and some facts about the frame, so the third run
//! stops at `prologepilog` and prints MIR.

mod dump;
mod ir_dump;
mod judge;

mod report;
mod source;
mod translate;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{ArgAction, Args, ValueEnum};
use mi_check::{Effort, Ir, Verdict};
use mi_core::nearest_name;
use serde::Serialize;

use self::dump::Dump;
use self::ir_dump::IrDump;
use self::judge::Judge;

use self::report::{Outcome, Table};
use self::translate::Translator;
use crate::failure::{self, Failure};
use crate::flags::TargetFlags;
use crate::llc::Llc;
use crate::tables::{self, Loaded};
use crate::verdicts::{self, Format, Progress, Status, VerdictFlags};
use crate::view::{self, History};
use crate::{excerpt, output, parallel};

/// Passes on IR that give loops other variables, which no proof of ours follows.
const LOOP_REBUILDERS: [&str; 4] =
    ["loop-reduce", "loop-term-fold", "hardware-loops", "mve-tail-predication"];

/// Run llc, and check what each of its passes does to each function
#[derive(Args)]
#[command(after_help = verdicts::EXIT_STATUSES)]
pub struct AuditFlags {
    /// LLVM IR, as text or as bitcode, or a C or C++ file
    input: PathBuf,
    /// Flags for llc, such as -O2 -mcpu=cortex-m4; with C or C++, flags for clang
    #[arg(last = true, value_name = "FLAGS")]
    tool_flags: Vec<OsString>,
    /// The llc to run [default: llc-22, or else llc]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// The opcodes of that llc, from `mi-driver tables`
    #[arg(long, value_name = "FILE", value_parser = tables::load)]
    tables: Option<Loaded>,
    /// The clang for C and C++ [default: that of llc's version, or else an older one]
    #[arg(long, value_name = "PATH")]
    clang: Option<PathBuf>,
    /// Take clang's flags from this compile_commands.json, or from the one in this folder
    #[arg(short = 'p', long, value_name = "PATH")]
    compile_commands: Option<PathBuf>,
    /// Check only these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',', action = ArgAction::Append)]
    pass: Vec<String>,
    /// Check only these stages
    #[arg(
        long,
        value_enum,
        value_name = "STAGES",
        value_delimiter = ',',
        default_value = "ir,selection,machine"
    )]
    stage: Vec<Stage>,
    /// Let an unknown before the machine passes count towards the exit status too
    #[arg(long)]
    strict: bool,
    /// After this time, what is left is unknown
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u32>,
    /// Where to save the function before and after the first pass that differs
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    save_to: PathBuf,
    /// Also write a page that shows each function after each machine pass
    #[arg(long, value_name = "FILE")]
    view: Option<PathBuf>,
    #[command(flatten)]
    verdicts: VerdictFlags,
}

/// A part of llc's pipeline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Stage {
    /// The passes on LLVM IR
    Ir,
    /// Instruction selection
    Selection,
    /// The passes on machine code
    Machine,
}

/// What one pass did to one function.
struct Change<'a> {
    stage: Stage,
    /// How many passes of the stage ran on the function before this one.
    position: usize,
    pass: &'a str,
    function: &'a str,
    /// The snapshot that it led to. For a pass on IR, the first that the function has.
    snapshot: usize,
    /// For a pass on IR, the definition before and after.
    texts: Option<[&'a str; 2]>,
}

pub fn run(flags: &AuditFlags) -> Result<Status, Failure> {
    let (options, start) = (&flags.verdicts, Instant::now());
    let llc = Llc::find(flags.llc.as_deref())?;
    if let Some(Loaded { path, version, .. }) = flags.tables.as_ref().filter(|it| it.version != llc.version) {
        return Err(Failure::new(format!(
            "{} is of LLVM {version}, but llc is of LLVM {}",
            path.display(),
            llc.version
        )));
    }
    let is_source = source::is_source(&flags.input) || flags.compile_commands.is_some();
    let compile = || {
        source::compile(
            &flags.input,
            &flags.tool_flags,
            flags.compile_commands.as_deref(),
            flags.clang.as_deref(),
            &llc,
        )
    };
    let compiled = is_source.then(compile).transpose()?;
    let (input, llc_flags) = match &compiled {
        Some(compiled) => (compiled.ir.path(), compiled.llc_flags()),
        None => (flags.input.as_path(), flags.tool_flags.clone()),
    };
    let wants_ir = flags.stage != [Stage::Machine];
    let wants_machine = flags.stage.contains(&Stage::Machine) || flags.view.is_some();
    let printed = llc.print(input, &llc_flags, options.function.as_deref(), wants_ir, wants_machine)?;
    let (dump, ir_dump) = (dump::read(&printed.dump), ir_dump::read(&printed.ir_dump));
    check_filters(flags, &dump, &ir_dump)?;

    let unreadable = |error: mi_core::text::Error| {
        Failure::new(format!("cannot read the MIR that llc prints: {}", error.message()))
    };
    let triple =
        triple_with_float_abi(&printed.mir, &llc_flags).map(|triple| format!("-mtriple={triple}").into());
    let mut target = TargetFlags::of_llc(&Vec::from_iter(llc_flags.into_iter().chain(triple)));
    target.tables.clone_from(&flags.tables);
    let laid_out = target.reader().open(&printed.mir).map_err(unreadable)?;
    if let Some(cpu) = target.follow_llc(laid_out.target()) {
        failure::warn(&format!(
            "llc compiles for {cpu}, whatever the IR says; `-- -mcpu=NAME` chooses another CPU"
        ));
    }
    let mut translator = Translator::new(&laid_out, &printed.mir, llc.version);
    let mut text = format!("--- |\n{}...\n", laid_out.ir_text());
    for snapshot in &dump.snapshots {
        translator.write(snapshot, &mut text);
    }
    let early_text = if printed.selected.is_empty() {
        ""
    } else {
        target.reader().open(&printed.selected).map_err(unreadable)?.ir_text()
    };
    let judge = Judge {
        early_text,
        source: target.reader().keep_numbers(true).open(&text).map_err(unreadable)?,
        text: &text,
        snapshots: &dump.snapshots,
        ir: Ir::new(laid_out.ir_text()),
        early_ir: Ir::new(early_text),
        has_solver: !options.no_solver,
        deadline: flags.time_limit.map(|seconds| start + Duration::from_secs(seconds.into())),
    };
    let changes = changes(flags, &dump, &ir_dump);
    let outcomes = judge_and_report(flags, &target, &judge, &changes)?;
    if let Some(path) = &flags.view {
        view::write_page(
            Some(path),
            &flags.input.display().to_string(),
            &histories(&judge, &changes, &outcomes, options)?,
        )?;
    }
    let counts = |(change, outcome): &(&Change<'_>, &Outcome)| {
        change.stage == Stage::Machine || flags.strict || matches!(outcome.verdict, Verdict::Differs(_))
    };
    Ok(Status::of(changes.iter().zip(&outcomes).filter(counts).map(|(_, outcome)| &outcome.verdict)))
}

/// The checker takes Arm to pass floats in their own registers if the triple ends in `hf`. This gives the triple that
/// says what llc has done, if that of `mir` does not. llc heeds `-float-abi`, and otherwise the fourth part of a triple.
fn triple_with_float_abi(mir: &str, flags: &[OsString]) -> Option<String> {
    let triple = mir.split_once("target triple = \"")?.1.split('"').next()?;
    let soft = Some(triple.trim_end_matches("hf")).filter(|soft| soft.ends_with("eabi"))?;
    let mut words = flags.iter().filter_map(|flag| flag.to_str()).flat_map(|flag| flag.split('='));
    words.find(|word| word.trim_start_matches('-') == "float-abi");
    let is_hard = match words.next() {
        Some("hard") => true,
        Some("soft") => false,
        _ => triple.split('-').nth(3).is_some_and(|environment| environment.ends_with("hf")),
    };
    Some(format!("{soft}{}", if is_hard { "hf" } else { "" })).filter(|meant| meant != triple)
}

fn check_filters(flags: &AuditFlags, dump: &Dump<'_>, ir_dump: &IrDump<'_>) -> Result<(), Failure> {
    if let Some(name) = flags.verdicts.function.as_ref().filter(|_| dump.snapshots.is_empty()) {
        return Err(Failure::new(format!("{} defines no function `{name}`", flags.input.display())));
    }
    let passes = || dump.passes.iter().chain(&ir_dump.passes).copied();
    let Some(name) = flags.pass.iter().find(|name| passes().all(|pass| pass != *name)) else { return Ok(()) };
    let failure = Failure::new(format!("llc ran no pass `{name}`"));
    Err(match nearest_name(name, passes()) {
        Some(nearest) => failure.with_help(&format!("did you mean `{nearest}`?")),
        None => failure,
    })
}

/// The changes that the flags ask for, in the order of the pipeline.
fn changes<'a>(flags: &AuditFlags, dump: &Dump<'a>, ir_dump: &IrDump<'a>) -> Vec<Change<'a>> {
    let (mut changes, mut selected) = (Vec::new(), HashMap::new());
    for (index, snapshot) in dump.snapshots.iter().enumerate() {
        let stage = if snapshot.follows { Stage::Machine } else { Stage::Selection };
        selected.entry(snapshot.function).or_insert(index);
        changes.push(Change {
            stage,
            position: snapshot.position,
            pass: snapshot.pass,
            function: snapshot.function,
            snapshot: index,
            texts: None,
        });
    }
    for change in &ir_dump.changes {
        if let Some(&snapshot) = selected.get(change.function) {
            changes.push(Change {
                stage: Stage::Ir,
                position: change.position,
                pass: change.pass,
                function: change.function,
                snapshot,
                texts: Some(change.texts),
            });
        }
    }
    changes.retain(|change| {
        flags.stage.contains(&change.stage)
            && (flags.pass.is_empty() || flags.pass.iter().any(|pass| pass == change.pass))
    });
    changes.sort_by_key(|change| (change.stage, change.position, change.pass));
    changes
}

fn outcome(judge: &Judge<'_>, change: &Change<'_>) -> Outcome {
    let start = Instant::now();
    let judged = match (change.stage, change.texts) {
        _ if judge.deadline.is_some_and(|deadline| start >= deadline) => {
            Err("the time limit was reached".to_owned())
        }
        (_, Some(_)) if LOOP_REBUILDERS.contains(&change.pass) => Err("the pass rebuilds loops".to_owned()),
        (_, Some(texts)) => judge.ir_pass(change.snapshot, texts, Effort::Quick),
        (Stage::Selection, _) => judge.selection(change.snapshot),
        _ => judge.machine_pass(change.snapshot),
    };
    let (verdict, documents) = judged.unwrap_or_else(|reason| (Verdict::Unknown(reason), None));
    let documents =
        documents.filter(|_| matches!(verdict, Verdict::Differs(_)) || log::log_enabled!(log::Level::Debug));
    if let Some([before, after]) = &documents {
        log::debug!("compared:\n{before}\nwith:\n{after}");
    }
    Outcome { verdict, time: start.elapsed(), documents }
}

fn judge_and_report(
    flags: &AuditFlags,
    target: &TargetFlags,
    judge: &Judge<'_>,
    changes: &[Change<'_>],
) -> Result<Vec<Outcome>, Failure> {
    let (table, progress) = (Table::new(changes), Progress::new(changes.len()));
    let is_text = matches!(flags.verdicts.format, Format::Text);
    let print = |text: &str| {
        progress.clear();
        output::write(None, text.as_bytes())
    };
    if is_text {
        print(&table.heading())?;
    }
    let (mut outcomes, mut row_start, mut finding) = (Vec::new(), 0, None);
    let work = |index: usize| {
        progress.start(&format!("{} in {}", changes[index].pass, changes[index].function));
        outcome(judge, &changes[index])
    };
    let threads = parallel::thread_count(changes.len(), flags.verdicts.jobs);
    parallel::in_order(0..changes.len(), threads, work, |outcome| {
        let change = &changes[outcomes.len()];
        let is_first = finding.is_none() && matches!(outcome.verdict, Verdict::Differs(_));
        let saved = is_first.then(|| save(flags, judge, change, &outcome)).transpose()?;
        if let Some(saved) = &saved {
            finding = Some(report::finding(target, change, &outcome.verdict, saved));
        }
        if !is_text {
            print(&report::json_line(change, &outcome, saved.as_ref()))?;
        }
        outcomes.push(outcome);
        let ends_row = changes.get(outcomes.len()).is_none_or(|next| {
            (next.stage, next.position, next.pass) != (change.stage, change.position, change.pass)
        });
        if is_text && ends_row {
            print(&table.row(change.pass, &outcomes[row_start..]))?;
            row_start = outcomes.len();
        }
        Ok(())
    })?;
    if is_text {
        print(
            &(table.row("total", &outcomes)
                + &report::unchecked(changes, &outcomes, &flags.stage)
                + &finding.unwrap_or_default()),
        )?;
    }
    Ok(outcomes)
}

/// Writes the two sides of `change`, and gives their paths.
fn save(
    flags: &AuditFlags,
    judge: &Judge<'_>,
    change: &Change<'_>,
    outcome: &Outcome,
) -> Result<[PathBuf; 2], Failure> {
    let stem = flags.input.file_stem().unwrap_or_default().to_string_lossy();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let stem: String = format!("{stem}.{}", change.pass)
        .chars()
        .map(|letter| if is_plain(letter) { letter } else { '_' })
        .collect();
    let paths = ["before", "after"].map(|side| flags.save_to.join(format!("{stem}.{side}.mir")));
    std::fs::create_dir_all(&flags.save_to)
        .map_err(|error| Failure::new(format!("cannot make {}: {error}", flags.save_to.display())))?;
    let documents = match &outcome.documents {
        Some(documents) => documents.each_ref().map(String::as_str),
        None => [change.snapshot - 1, change.snapshot].map(|index| judge.document(index)),
    };
    for (path, document) in paths.iter().zip(documents) {
        let ir = if change.stage == Stage::Machine { judge.source.ir_text() } else { judge.early_text };
        let file = excerpt::file(ir, change.function, &format!("---\n{document}...\n"));
        let heading =
            if change.stage == Stage::Machine { format!("# pass: {}\n", change.pass) } else { String::new() };
        output::write(Some(path), (heading + &file).as_bytes())?;
    }
    Ok(paths)
}

fn histories(
    judge: &Judge<'_>,
    changes: &[Change<'_>],
    outcomes: &[Outcome],
    options: &VerdictFlags,
) -> Result<Vec<History>, Failure> {
    let machine = changes.iter().zip(outcomes).filter(|(change, _)| change.stage == Stage::Machine);
    let verdicts: HashMap<usize, &Verdict> =
        machine.map(|(change, outcome)| (change.snapshot, &outcome.verdict)).collect();
    let numbered: Vec<_> = judge.snapshots.iter().enumerate().collect();
    let functions: Vec<_> = numbered.chunk_by(|a, b| a.1.function == b.1.function).collect();
    parallel::for_each(functions.len(), options.jobs, |number| {
        let mut history = History::new(functions[number][0].1.function);
        for &(index, snapshot) in functions[number] {
            if let Ok(function) = judge.read(index) {
                history.record(snapshot.pass, &function, &[], verdicts.get(&index).copied());
            }
        }
        Ok(history)
    })
}
