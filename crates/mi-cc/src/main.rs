//! avr-gcc's commands, on clang and the plug-in. The name that this program is called by says which.

mod command;
mod compile;
mod device;
mod install;
mod link;
mod options;
mod tools;

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};

use crate::command::{Input, Invocation, Language, Mode};
use crate::device::Device;
use crate::tools::{Failed, Tools};

/// The commands that compile, each with whether it takes C files for C++.
const COMPILERS: [(&str, bool); 3] = [("avr-gcc", false), ("avr-g++", true), ("avr-c++", true)];

/// The one command that must read bitcode. Archives need no index of it, as the link makes its own.
const LISTER: &str = "avr-gcc-nm";

/// The commands that a build looks for beside its compiler, and that are GNU's own.
const BINUTILS: [&str; 16] = [
    "avr-addr2line",
    "avr-ar",
    "avr-gcc-ar",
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
    let become_tool = |mut tool: Command| Err(tool.args(env::args_os().skip(1)).exec().into());
    if name == LISTER {
        return become_tool(Command::new(tools::llvm("llvm-nm")?));
    }
    if BINUTILS.contains(&name) {
        return become_tool(Command::new(tools::gnu(&name.replace("gcc-", ""))?));
    }
    let Some(&(_, is_cxx)) = COMPILERS.iter().find(|(own, _)| *own == name) else { return install::run() };
    let words = env::args_os()
        .skip(1)
        .map(|word| word.into_string().map_err(|word| anyhow::anyhow!("{word:?} is not UTF-8")));
    let gcc = tools::gnu("avr-gcc")?;
    let invocation = Invocation::parse(&words.collect::<Result<Vec<_>>>()?, is_cxx, &|option| {
        tools::only_tunes(&gcc, option)
    })?;
    match invocation.mode {
        Mode::Query if invocation.has("--version") => {
            let version = tools::output(Command::new(&gcc).arg("-dumpversion"))?.0;
            println!("{name} (mi-cc {}, on clang) {}", env!("CARGO_PKG_VERSION"), version.trim());
            Ok(())
        }
        Mode::Query => become_tool(Command::new(gcc)),
        _ => build(&Tools::new(gcc)?, &invocation),
    }
}

fn build(tools: &Tools, invocation: &Invocation) -> Result<()> {
    let sources = invocation.sources().count();
    if invocation
        .inputs
        .iter()
        .all(|input| matches!(input, Input::Option(words) if !words[0].starts_with("-l")))
    {
        bail!("no input files");
    }
    if sources > 1 && invocation.output.is_some() && invocation.mode != Mode::Link {
        bail!("`-o` cannot name the outputs of several files");
    }
    let is_ours = invocation.sources().any(|(_, language)| !matches!(language, Language::Assembly(_)));
    let device = is_ours.then(|| Device::ask(tools, invocation)).transpose()?;
    let mut inputs = Vec::new();
    for (index, input) in invocation.inputs.iter().enumerate() {
        inputs.push(match input {
            Input::Source(path, language) => {
                Input::File(compile::source(tools, invocation, device.as_ref(), index, path, *language)?)
            }
            other => other.clone(),
        });
    }
    if invocation.mode == Mode::Link { link::run(tools, invocation, &inputs) } else { Ok(()) }
}
