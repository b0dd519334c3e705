//! `mi-driver check`: compares two files function by function.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use clap::Args;
use mi_check::{Ir, Verdict};
use mi_core::ir::Function;
use mi_core::text::Source;
use mi_core::verify;

use crate::failure::Failure;
use crate::files::Input;
use crate::flags::TargetFlags;
use crate::output;
use crate::verdicts::{self, Format, Progress, Status, VerdictFlags};
use crate::{checker, parallel, versions};

/// Where a function stands in each of the two files, if it does.
pub type Indices = [Option<usize>; 2];

/// Compare each function before and after a rewrite, by what it does
#[derive(Args)]
#[command(after_help = verdicts::EXIT_STATUSES)]
pub struct CheckFlags {
    /// The MIR file before the rewrite, or - for standard input
    before: PathBuf,
    /// The MIR file after it, or - for standard input
    after: PathBuf,
    #[command(flatten)]
    verdicts: VerdictFlags,
    #[command(flatten)]
    target: TargetFlags,
}

/// Two files for one target.
pub struct Sides<'a> {
    inputs: &'a [Input; 2],
    pub sources: [Source<'a>; 2],
    pub irs: [Ir<'a>; 2],
    /// The names of the functions of each.
    names: [Vec<String>; 2],
}

/// Reads two files, which a later LLVM may have written. Tells whether one did.
pub fn read_both(paths: [&Path; 2], target: &TargetFlags) -> Result<([Input; 2], bool), Failure> {
    let mut inputs = [Input::read(paths[0])?, Input::read(paths[1])?];
    let are_adapted = inputs.each_mut().map(|input| versions::adapt(input, &target.reader()));
    Ok((inputs, are_adapted.contains(&true)))
}

impl<'a> Sides<'a> {
    pub fn open(inputs: &'a [Input; 2], target: &TargetFlags) -> Result<Self, Failure> {
        let reader = target.reader().keep_numbers(true);
        let sources = [inputs[0].open(&reader)?, inputs[1].open(&reader)?];
        let [first, second] = sources.each_ref().map(|source| source.target().name());
        if first != second {
            return Err(Failure::new(format!(
                "{} is for {first}, but {} is for {second}",
                inputs[0].name, inputs[1].name
            )));
        }
        let irs = sources.each_ref().map(|source| Ir::new(source.ir_text()));
        let mut sides = Self { inputs, sources, irs, names: Default::default() };
        for side in 0..2 {
            let indices = 0..sides.sources[side].function_count();
            sides.names[side] = indices
                .map(|index| {
                    sides.sources[side]
                        .function_name(index)
                        .map_or_else(|| Ok(sides.read(side, index)?.name), Ok)
                })
                .collect::<Result<_, _>>()?;
        }
        Ok(sides)
    }

    pub fn read(&self, side: usize, index: usize) -> Result<Function, Failure> {
        let (input, source) = (&self.inputs[side], &self.sources[side]);
        let function = source.function(index).map_err(|error| input.unreadable(&error))?;
        verify::structure(&function).map_err(|error| input.refused(source, index, &function, &error))?;
        Ok(function)
    }

    /// The functions of the first file, then those that only the second has, with their index in each.
    ///
    /// Unless `wanted` is empty, it names the functions, each of which must be there.
    pub fn pairs(&self, wanted: &[String]) -> Result<Vec<(&str, Indices)>, Failure> {
        let [earlier, later] = self.names.each_ref().map(|names| names.iter().map(String::as_str).zip(0..));
        let (known, places): (HashSet<&str>, HashMap<&str, usize>) =
            (earlier.clone().map(|(name, _)| name).collect(), later.clone().collect());
        if let Some(name) =
            wanted.iter().find(|name| !known.contains(name.as_str()) && !places.contains_key(name.as_str()))
        {
            return Err(Failure::new(format!("neither file has a function `{name}`")));
        }
        let added =
            later.filter(|(name, _)| !known.contains(name)).map(|(name, index)| (name, [None, Some(index)]));
        let all = earlier.map(|(name, index)| (name, [Some(index), places.get(name).copied()])).chain(added);
        Ok(all.filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)).collect())
    }

    fn unreadable(&self, indices: Indices) -> Option<String> {
        let error =
            self.sources.iter().zip(indices).find_map(|(source, index)| source.function(index?).err())?;
        Some(format!("it does not fit the tables of LLVM {}: {}", versions::NATIVE, error.message()))
    }

    pub fn verdict(&self, indices: Indices, has_solver: bool) -> Result<Verdict, Failure> {
        let [Some(before), Some(after)] = indices else {
            return Ok(Verdict::Unknown(format!(
                "it is only in {}",
                self.inputs[usize::from(indices[0].is_none())].name
            )));
        };
        Ok(checker::check(
            [&self.read(0, before)?, &self.read(1, after)?],
            self.irs.each_ref(),
            checker::Limits::none(has_solver),
        ))
    }
}

pub fn run(flags: &CheckFlags) -> Result<Status, Failure> {
    let ((inputs, is_later), options) =
        (read_both([&flags.before, &flags.after], &flags.target)?, &flags.verdicts);
    let sides = Sides::open(&inputs, &flags.target)?;
    let pairs = sides.pairs(options.function.as_slice())?;
    let progress = Progress::new(pairs.len());
    let all = parallel::for_each(pairs.len(), options.jobs, |index| {
        progress.start(pairs[index].0);
        let verdict = sides.verdict(pairs[index].1, !options.no_solver);
        // A later version's instruction that we cannot read is no fault of the file.
        match sides.unreadable(pairs[index].1).filter(|_| is_later && verdict.is_err()) {
            Some(reason) => Ok(Verdict::Unknown(reason)),
            None => verdict,
        }
    })?;
    drop(progress);
    let named = pairs.iter().map(|&(name, _)| name).zip(&all);
    let text: String = match options.format {
        Format::Text => named
            .map(|(name, verdict)| format!("{name}: {verdict}\n"))
            .chain([verdicts::summary(&all)])
            .collect(),
        Format::Json => {
            named.map(|(name, verdict)| format!("{}\n", verdicts::object(name, verdict))).collect()
        }
    };
    output::write(None, text.as_bytes())?;
    Ok(Status::of(&all))
}
