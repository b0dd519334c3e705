//! `avr-compare`: evidence that two builds of one firmware do the same.
//!
//! Both run in the [simulator](crate::simulator) on the same input, and their traces are compared. So is what
//! outlasts a change of firmware: the places of variables in EEPROM, and the layouts of types.

mod debug_info;
mod registers;
mod stored;
mod traces;

use std::ffi::OsString;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use self::debug_info::DebugInfo;
use self::registers::Registers;
use crate::Image;
use crate::image::Elf;

/// Shows where two builds of one AVR firmware differ in what they do to the device.
///
/// Both run on made-up input and interrupts. The exit status is 0 if nothing differs, 1 if something does, and 2
/// if a file cannot be used.
#[derive(Clone, Debug, Parser)]
#[command(name = "avr-compare", version)]
#[non_exhaustive]
pub struct Options {
    /// The build that is known to work, as an ELF file.
    pub old: PathBuf,
    /// The build to check.
    pub new: PathBuf,
    /// Another build that works, such as at another level. Only what the old builds agree on is asked of the new.
    #[arg(long, value_name = "OLD")]
    pub also: Vec<PathBuf>,
    /// How many runs to make, each on other input.
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// The most accesses and interrupts in one run.
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    pub events: u32,
    /// The most instructions in one run of the old build, in millions.
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    pub millions: u32,
    /// The seed of the first run.
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u32,
    /// The device, for the names of its registers, if the files do not name it.
    #[arg(long, value_name = "DEVICE")]
    pub mcu: Option<String>,
}

impl Options {
    /// The usual comparison of two files.
    pub fn new(old: &Path, new: &Path) -> Self {
        Self { old: old.to_owned(), new: new.to_owned(), ..Self::parse_from(["avr-compare", "old", "new"]) }
    }
}

/// The outcome of a comparison. It prints as the command's output.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each difference, as a paragraph.
    pub differences: Vec<String>,
    /// What could not be compared.
    pub notes: Vec<String>,
    /// How many events were the same.
    pub events: usize,
    /// How many runs were made.
    pub runs: u32,
    /// The percentages of the old and the new build's code that ran.
    pub coverage: [u32; 2],
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for difference in &self.differences {
            writeln!(out, "{difference}\n")?;
        }
        match self.differences.len() {
            0 => write!(out, "No difference found.")?,
            1 => write!(out, "1 difference found.")?,
            count => write!(out, "{count} differences found.")?,
        }
        let (Self { events, runs, .. }, [old, new]) = (self, self.coverage);
        writeln!(
            out,
            " {events} accesses and interrupts were the same in {runs} run{}.",
            if *runs == 1 { "" } else { "s" }
        )?;
        writeln!(out, "The runs reached {old}% of the old build's code and {new}% of the new one's.")?;
        for note in &self.notes {
            writeln!(out, "{note}")?;
        }
        writeln!(
            out,
            "This is no proof: the input was made up, and timing is compared only in protected writes."
        )
    }
}

/// One ELF file.
struct Build {
    bytes: Vec<u8>,
    image: Image,
    debug_info: DebugInfo,
}

impl Build {
    fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let bytes = std::fs::read(path)?;
            let image = Image::read(&bytes)?;
            ensure!(
                !image.routines.is_empty(),
                "it has no symbols, so its handlers cannot be found; do not strip it"
            );
            let debug_info =
                DebugInfo::read(&Elf::parse(&bytes)?).context("its debug information is damaged")?;
            Ok(Self { bytes, image, debug_info })
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    /// The function at `pc`, and its source line if that is known.
    fn locate(&self, pc: u32) -> String {
        let name = crate::image::demangled(self.image.name_at(pc));
        match self.debug_info.line_at(pc) {
            Some(line) => format!("in {name} at {line} ({pc:#x})"),
            None => format!("in {name} ({pc:#x})"),
        }
    }
}

/// Compares the builds that `options` names.
pub fn compare(options: &Options) -> Result<Report> {
    let olds: Vec<Build> = [&options.old]
        .into_iter()
        .chain(&options.also)
        .map(|path| Build::read(path))
        .collect::<Result<_>>()?;
    let new = Build::read(&options.new)?;
    for old in &olds {
        let devices = old.image.device.as_ref().zip(new.image.device.as_ref());
        let (first, second) = devices.unwrap_or((&old.image.family, &new.image.family));
        ensure!(first == second, "the builds are for different devices: {first} and {second}");
    }
    let mut report = Report::default();
    let device = options.mcu.as_ref().or(olds[0].image.device.as_ref()).or(new.image.device.as_ref());
    let registers = device
        .context("the files do not name their device; give --mcu")
        .and_then(|name| Registers::ask(name));
    let registers = registers.unwrap_or_else(|why| {
        report
            .notes
            .push(format!("Registers have no names, and only CCP's protected writes were timed: {why:#}."));
        Registers::default()
    });
    traces::compare(&olds, &new, &registers, options, &mut report);
    stored::compare(&olds[0], &new, &mut report)?;
    Ok(report)
}

/// The command. `arguments` start with its name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let options = match Options::try_parse_from(arguments) {
        Ok(options) => options,
        Err(error) => {
            _ = error.print();
            return ExitCode::from(error.exit_code() as u8);
        }
    };
    match compare(&options) {
        Ok(report) => {
            // A reader that has gone away does not change the verdict.
            _ = write!(std::io::stdout(), "{report}");
            ExitCode::from(u8::from(!report.differences.is_empty()))
        }
        Err(error) => {
            eprintln!("avr-compare: error: {error:#}");
            ExitCode::from(2)
        }
    }
}
