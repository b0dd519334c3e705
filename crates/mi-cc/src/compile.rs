//! From one source file to what the command line asks for: by clang, or else by the real compiler.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use mi_clang::Clang;
use mi_clang::bitcode::Program;

use crate::command::{Invocation, Language, Mode};
use crate::device::Device;
use crate::eeprom::Recipe;
use crate::gcc::Gcc;
use crate::generate::{Generator, NO_CRC_TABLES, Refused};
use crate::object_file;
use crate::tools::{self, Failed, Scratch};

/// What a precompiled header holds. gcc passes over a file that is not one of its own, and reads the header.
const PRECOMPILED: &[u8] = b"mi-cc has checked this header, and reads its text each time.\n";

/// One source file, and where its results go.
struct Unit<'a> {
    gcc: &'a Gcc,
    invocation: &'a Invocation,
    path: &'a str,
    language: Language,
    /// The standard input, kept for each run that reads it.
    input: Option<Scratch>,
    /// The path that the other results are named after.
    named: String,
    output: String,
}

/// Compiles `path` as the program `name`. Gives the object if it is for the link.
pub fn source(
    name: &str,
    gcc: &Gcc,
    invocation: &Invocation,
    path: &str,
    language: Language,
) -> Result<Option<Scratch>> {
    let Invocation { mode, output, .. } = invocation;
    let is_linked = *mode == Mode::Link && !language.is_header();
    let named = output.clone().filter(|_| !is_linked).unwrap_or_else(|| {
        let local = Path::new(Path::new(path).file_name().unwrap_or_default());
        match mode {
            _ if language.is_header() => format!("{path}.gch"),
            Mode::Compile => local.with_extension("s").display().to_string(),
            _ => local.with_extension("o").display().to_string(),
        }
    });
    let object = is_linked.then(Scratch::new).transpose()?;
    let output = match &object {
        Some(object) => object.path(),
        None if *mode < Mode::Compile => output.clone().unwrap_or("-".to_owned()),
        None => named.clone(),
    };
    let mut input = None;
    if path == "-" {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).context("cannot read the standard input")?;
        input = Some(Scratch::holding(&bytes)?);
    }
    Unit { gcc, invocation, path, language, input, named, output }.build(name)?;
    Ok(object)
}

fn may_fall_back() -> Result<bool> {
    match env::var("MI_FALLBACK").unwrap_or_default().trim() {
        "" | "1" => Ok(true),
        "0" => Ok(false),
        other => bail!("MI_FALLBACK is `{other}`; it takes 0 or 1"),
    }
}

impl Unit<'_> {
    fn build(&self, name: &str) -> Result<()> {
        let invocation = self.invocation;
        let only_filters = invocation.mode == Mode::Preprocess
            && ["-fpreprocessed", "-fdirectives-only", "-traditional-cpp", "-dN", "-dU"]
                .iter()
                .any(|option| invocation.has(option));
        if matches!(self.language, Language::Assembly(_)) || only_filters {
            return self.delegate();
        }
        let may_fall_back = may_fall_back()?;
        let result = match &invocation.refusal {
            Some(reason) => Err(Refused(format!("{name}: error: {reason}\n")).into()),
            None => self.compile(),
        };
        match result.map_err(anyhow::Error::downcast::<Refused>) {
            Ok(warnings) => self.report(&warnings),
            Err(Ok(refused)) if may_fall_back => {
                self.delegate()?;
                if invocation.mode != Mode::Preprocess {
                    let reason = refused.reason();
                    eprintln!(
                        "{name}: note: the real avr-gcc compiled {}: {}",
                        self.path,
                        reason.trim_start_matches(&format!("{name}: "))
                    );
                }
                Ok(())
            }
            Err(Ok(refused)) => {
                eprint!("{refused}");
                self.fail()
            }
            Err(Err(error)) => Err(error),
        }
    }

    /// Shows clang's warnings. Where warnings are errors, they only make us ask for the real compiler's verdict.
    fn report(&self, warnings: &str) -> Result<()> {
        if self.invocation.may_forbid(warnings) {
            if !self.run_gcc(&mut self.real_command("/dev/null", true))? {
                return self.fail();
            }
        } else {
            eprint!("{warnings}");
        }
        Ok(())
    }

    /// Leaves no result, not even an earlier one.
    fn fail(&self) -> Result<()> {
        if fs::symlink_metadata(&self.output).is_ok_and(|file| file.is_file()) {
            fs::remove_file(&self.output).with_context(|| format!("cannot remove {}", self.output))?;
        }
        Err(Failed.into())
    }

    fn beside(&self, extension: &str) -> String {
        Path::new(&self.named).with_extension(extension).display().to_string()
    }

    /// The options that stop before any code is generated.
    fn early_stops(&self) -> Vec<&'static str> {
        ["-M", "-MM", "-fsyntax-only", "-E"]
            .into_iter()
            .filter(|option| self.invocation.has(option))
            .collect()
    }

    /// The options that name the file of dependencies and its target, where the command line leaves them open.
    fn dependency_options(&self) -> Vec<String> {
        let (invocation, mut options) = (self.invocation, Vec::new());
        if !invocation.writes_dependencies() {
            return options;
        }
        let object = Path::new(Path::new(self.path).file_name().unwrap_or_default()).with_extension("o");
        let named = invocation.output.as_ref().map_or(&*object, Path::new);
        if !invocation.passes(&["-MF"]) {
            options.extend(["-MF".to_owned(), named.with_extension("d").display().to_string()]);
        }
        if !invocation.passes(&["-MT", "-MQ"]) {
            let target = if invocation.mode == Mode::Preprocess { &object } else { named };
            options.extend(["-MQ".to_owned(), target.display().to_string()]);
        }
        options
    }

    /// The real compiler's command for this file. A check has no results but its messages.
    fn real_command(&self, output: &str, is_check: bool) -> Command {
        let is_temporary = is_check || self.invocation.mode == Mode::Link;
        let is_beside_output = |word: &&String| word.starts_with("-save-temps") || *word == "-fstack-usage";
        let mut gcc = self.gcc.command();
        gcc.args(self.invocation.original.iter().filter(|word| !(is_temporary && is_beside_output(word))));
        gcc.args(self.dependency_options()).args(self.early_stops());
        gcc.arg(if is_check || self.invocation.mode == Mode::Compile { "-S" } else { "-c" });
        if self.invocation.wants_bitcode() && !is_check {
            // With `-flto`, the link would have dropped what is unused, and would have seen the other files.
            gcc.args(["-fno-lto", "-ffunction-sections", "-fno-whole-program"]);
        }
        gcc.args(["-x", self.language.name(), self.path]);
        if output != "-" || self.invocation.mode >= Mode::Compile {
            gcc.args(["-o", output]);
        }
        gcc
    }

    fn run_gcc(&self, gcc: &mut Command) -> Result<bool> {
        if let Some(input) = &self.input {
            gcc.stdin(fs::File::open(input.path())?);
        }
        tools::succeeds(gcc, self.invocation.has("-v"))
    }

    fn delegate(&self) -> Result<()> {
        if self.run_gcc(&mut self.real_command(&self.output, false))? { Ok(()) } else { self.fail() }
    }

    fn clang(&self, device: &Device) -> Result<Clang> {
        let invocation = self.invocation;
        let is_foreign = |word: &&String| {
            word.trim_start_matches('-').starts_with("std=") && word.contains("++") != self.language.is_cxx()
        };
        let mut clang = device.clang_for(self.language);
        clang
            .args(invocation.compiler.iter().filter(|word| !is_foreign(word)))
            .args(self.dependency_options());
        if let Some(level) = invocation.clang_level().filter(|&level| invocation.level() != Some(level)) {
            clang.args([level, "-U__OPTIMIZE_SIZE__"]);
        }
        if !invocation.has("-nostdinc") {
            clang.args(device.header_options()?);
        }
        if invocation.has("-v") {
            clang.args(["-Xclang", "-v"]);
        }
        let language =
            if invocation.has("-fpreprocessed") { self.language.preprocessed() } else { self.language };
        clang.args(["-x", language.name(), self.path]);
        Ok(clang)
    }

    /// Writes the results, and gives the warnings.
    fn compile(&self) -> Result<String> {
        let (invocation, device) = (self.invocation, Device::ask(self.gcc, self.invocation)?);
        let mut generator = Generator { input: self.input.as_ref(), ..Generator::new(invocation, &device) };
        let mut clang = self.clang(&device)?;
        if invocation.mode < Mode::Compile {
            // Arduino's builder finds the libraries that a sketch needs by the `#include` line in an error.
            let text =
                generator.run(clang.args(["-fno-diagnostics-show-line-numbers"]), &self.early_stops())?;
            // Where a file takes the dependencies that `-M` asks for, clang gives the text, and gcc nothing.
            if invocation.writes_dependencies() && (invocation.has("-M") || invocation.has("-MM")) {
                tools::deliver(&self.output, b"")?;
            } else if invocation.mode == Mode::Preprocess {
                tools::deliver(&self.output, &text.read()?)?;
            }
        } else if self.language.is_header() {
            generator.run(&clang, &["-fsyntax-only"])?;
            tools::deliver(&self.output, PRECOMPILED)?;
        } else {
            if invocation.has("-save-temps") && self.language != self.language.preprocessed() {
                let text = generator.run(&clang, &["-E", "-w"])?;
                tools::deliver(&self.beside(if self.language.is_cxx() { "ii" } else { "i" }), &text.read()?)?;
            }
            self.generate(&mut generator, clang)?;
        }
        Ok(generator.warnings)
    }

    fn generate(&self, generator: &mut Generator<'_>, mut clang: Clang) -> Result<()> {
        let invocation = self.invocation;
        let mut sections: Vec<(&str, Scratch)> = Vec::new();
        if invocation.mode > Mode::Compile && invocation.wants_bitcode() {
            let module = self.bitcode(generator, clang.clone())?;
            let summary = Program::default().add(self.path, &module.read()?)?;
            sections.push((object_file::BITCODE_SECTION, module));
            if self.input.is_none() {
                let recipe = serde_json::to_vec(&Recipe::new(invocation, self.language, self.path)?)?;
                sections.push((object_file::RECIPE_SECTION, Scratch::holding(&recipe)?));
            }
            if !invocation.wants_fat_objects() && !object_file::needs_code(&summary) {
                let object = object_file::slim(&sections, &summary.symbols, generator.device.architecture())?;
                return tools::deliver(&self.output, &object);
            }
            clang.args(["-w"]);
        } else if invocation.switch("whole-program") == Some(true) {
            clang.setting("MI_PROGRAM", "one-file");
        }
        if generator.device.has_far_flash() {
            clang.args(NO_CRC_TABLES);
        }
        let (text, usage) = generator.assembly(&clang)?;
        if let Some(usage) = usage {
            tools::deliver(&self.beside("su"), usage.as_bytes())?;
        }
        if invocation.mode == Mode::Compile {
            return tools::deliver(&self.output, &text.read()?);
        }
        if invocation.has("-save-temps") {
            tools::deliver(&self.beside("s"), &text.read()?)?;
        }
        for (name, contents) in &sections {
            writeln!(&text.0, ".section {name},\"e\"\n.incbin \"{}\"", contents.path())?;
        }
        generator.assemble(&text, &self.output).map_err(|error| {
            // With line tables, the errors name the lines of the source.
            let text = generator.run(&clang, &["-S", "-gdwarf-4", "-gline-tables-only"]);
            text.and_then(|text| generator.assemble(&text, &Scratch::new()?.path())).err().unwrap_or(error)
        })
    }

    fn bitcode(&self, generator: &mut Generator<'_>, mut clang: Clang) -> Result<Scratch> {
        if self.language.is_cxx() {
            clang.args(["-fwhole-program-vtables", "-fvirtual-function-elimination", "-fvisibility=hidden"]);
        }
        // All optimisation waits for the link, which sees every caller. Only passes that cannot be skipped run.
        clang.args(["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"]);
        // Only the link knows whether the program writes to its flash.
        clang.setting("MI_DISABLE", "avr-flash-reads");
        generator.run(&clang, &["-c", "-flto=full"])
    }
}
