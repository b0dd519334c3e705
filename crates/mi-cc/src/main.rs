//! avr-gcc's commands, on a built-in clang. The name that this program is called by says which.

mod arduino;
mod command;
mod compile;
mod device;
mod eeprom;
mod gcc;
mod generate;
mod install;
mod link;
mod object_file;
mod options;
mod search;
mod start_up;
mod survey;
mod tools;
mod whole;

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::command::{Input, Invocation, Mode};
use crate::gcc::Gcc;
use crate::tools::{Failed, Scratch};

/// It serves clang too, which then takes far fewer page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The commands that compile, each with whether it takes C files for C++.
const COMPILERS: [(&str, bool); 3] = [("avr-gcc", false), ("avr-g++", true), ("avr-c++", true)];

/// The command that compares two images.
const COMPARER: &str = "avr-compare";

/// GNU's debugger, which gets a script of ours.
const DEBUGGER: &str = "avr-gdb";

/// The commands that a build looks for beside its compiler, and that are GNU's own.
const BINUTILS: [&str; 17] = [
    "avr-addr2line",
    "avr-ar",
    "avr-gcc-ar",
    "avr-gcc-nm",
    "avr-gcc-ranlib",
    "avr-ranlib",
    "avr-as",
    "avr-c++filt",
    "avr-cpp",
    "avr-ld",
    "avr-nm",
    "avr-objcopy",
    "avr-objdump",
    "avr-readelf",
    "avr-size",
    "avr-strings",
    "avr-strip",
];

fn main() -> ExitCode {
    let program = env::args_os().next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    if name == COMPARER {
        return avr_image::compare::main(env::args_os().collect());
    }
    match run(&name) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A tool that fails has said why.
            if !error.is::<Failed>() {
                eprintln!("{name}: error: {error:#}");
            }
            ExitCode::FAILURE
        }
    }
}

fn run(name: &str) -> Result<()> {
    if name == mi_clang::PROGRAM {
        let is_done = mi_clang::Clang::default().args(env::args().skip(1)).run([None; 3])?;
        return if is_done { Ok(()) } else { Err(Failed.into()) };
    }
    if BINUTILS.contains(&name) {
        return Err(Command::new(tools::gnu(&name.replace("gcc-", ""))?)
            .args(env::args_os().skip(1))
            .exec()
            .into());
    }
    if name == DEBUGGER {
        return debug();
    }
    if name == "mi-cc" && env::args_os().nth(1).is_none_or(|word| word != "--for") {
        return install::run();
    }
    let words = env::args_os()
        .skip(1)
        .map(|word| word.into_string().map_err(|word| anyhow!("{word:?} is not UTF-8")));
    match &words.collect::<Result<Vec<_>>>()?[..] {
        [_, compiler, words @ ..] if name == "mi-cc" => stand_in(compiler.as_ref(), words),
        [_] if name == "mi-cc" => bail!("`--for` needs a compiler"),
        words => stand_in(name.as_ref(), words),
    }
}

/// Becomes the real debugger. One without Python could not read the script.
fn debug() -> Result<()> {
    let real =
        tools::gnu(DEBUGGER).map_err(|_| anyhow!("the real {DEBUGGER} is not on PATH; install gdb-avr"))?;
    let mut gdb = Command::new(&real);
    if String::from_utf8_lossy(&Command::new(real).arg("--configuration").output()?.stdout)
        .contains("--with-python=")
    {
        gdb.args(["-ix", &tools::installed(install::UNWINDER)?]);
    }
    Err(gdb.args(env::args_os().skip(1)).exec().into())
}

/// Does what `compiler` would do with `words`. It is a bare name, or the path of a real one.
fn stand_in(compiler: &Path, words: &[String]) -> Result<()> {
    let known = COMPILERS.into_iter().find(|(name, _)| compiler.ends_with(name));
    let (name, is_cxx) =
        known.with_context(|| format!("{} is not avr-gcc, avr-g++ or avr-c++", compiler.display()))?;
    let gcc = Gcc::find(compiler.parent().filter(|folder| !folder.as_os_str().is_empty()))?;
    let invocation = Invocation::parse(words, is_cxx, &|option| gcc.only_tunes(option))?;
    match invocation.mode {
        Mode::Query if invocation.has("--version") => {
            // The last part lets ccache notice another real compiler.
            let (ours, theirs) = (env!("CARGO_PKG_VERSION"), gcc.ask(&["-dumpversion"])?.out);
            println!("{name} (mi-cc {ours}, on clang) {}\nReal compiler: {}", theirs.trim(), gcc.identity());
            Ok(())
        }
        Mode::Query => Err(gcc.command().args(words).exec().into()),
        _ => build(name, &gcc, &invocation),
    }
}

fn build(name: &str, gcc: &Gcc, invocation: &Invocation) -> Result<()> {
    let is_input = |input: &Input| match input {
        Input::Option(words) => ["-l", "-Wl,", "-Xlinker"].iter().any(|start| words[0].starts_with(start)),
        _ => true,
    };
    ensure!(invocation.inputs.iter().any(is_input), "no input files");
    if invocation.sources().count() > 1 && invocation.output.is_some() && invocation.mode != Mode::Link {
        bail!("`-o` cannot name the outputs of several files");
    }
    if invocation.has("-v") {
        eprint!("{}", gcc.ask(&["-v"])?.err);
    }
    let mut objects: Vec<(Scratch, &str)> = Vec::new();
    let mut words: Vec<String> = Vec::new();
    let mut has_files = false;
    for input in &invocation.inputs {
        match input {
            Input::Source(path, language) => {
                if let Some(object) = compile::source(name, gcc, invocation, path, *language)? {
                    words.push(object.path());
                    objects.push((object, path));
                }
            }
            Input::File(path) => words.push(path.clone()),
            Input::Option(option) => words.extend(option.clone()),
        }
        has_files |= is_input(input) && !matches!(input, Input::Source(_, language) if language.is_header());
    }
    if invocation.mode == Mode::Link && has_files {
        link::run(gcc, invocation, &words, &objects)
    } else {
        Ok(())
    }
}
