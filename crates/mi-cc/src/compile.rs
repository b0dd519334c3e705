//! From one source file to what the command line asks for.
//!
//! clang writes assembly, and GNU's assembler makes the object. So inline assembly, listings and `-mrelax`
//! work as they do with avr-gcc.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::command::{Invocation, Language, Mode};
use crate::device::Device;
use crate::tools::{self, Tools};

/// Where an object with machine code keeps its bitcode. LLVM's plug-in for the linker looks there.
pub const BITCODE_SECTION: &str = ".llvm.lto";

/// For where the table that LLVM makes of a CRC's loop would have to stay in RAM.
pub const NO_CRC_TABLES: [&str; 2] = ["-mllvm", "-disable-loop-idiom-hashrecognize"];

/// Compiles input number `index`, and returns the file that it has written.
pub fn source(
    tools: &Tools,
    invocation: &Invocation,
    device: Option<&Device>,
    index: usize,
    path: &str,
    language: Language,
) -> Result<String> {
    let Invocation { mode, output, .. } = invocation;
    let local = |extension: &str| {
        Path::new(Path::new(path).file_name().unwrap_or_default())
            .with_extension(extension)
            .display()
            .to_string()
    };
    // What files that come with the result are named after.
    let named = output
        .clone()
        .filter(|_| *mode != Mode::Link)
        .unwrap_or_else(|| local(if *mode == Mode::Compile { "s" } else { "o" }));
    let result = match mode {
        Mode::Link => tools.temporary(&format!("{index}-{named}")),
        Mode::Compile | Mode::Assemble => named.clone(),
        _ => output.clone().unwrap_or("-".to_owned()),
    };
    let beside = |extension: &str| Path::new(&named).with_extension(extension).display().to_string();
    let stop = ["-M", "-MM", "-fsyntax-only"].into_iter().filter(|own| invocation.has(own));
    let stop: Vec<&str> = stop.chain(invocation.has("-E").then_some("-E")).collect();

    let Some(device) = device.filter(|_| !matches!(language, Language::Assembly(_))) else {
        let mut gcc = assembler(tools, invocation);
        gcc.args(&invocation.preprocessor)
            .args(invocation.compiler.iter().filter(|own| own.starts_with("-gdwarf")).take(1).map(|_| "-g"));
        tools::run(gcc.args(stop).args(["-x", language.name(), path, "-o", &result]), invocation.has("-v"))?;
        return Ok(result);
    };
    let has = |starts: &[&str]| {
        invocation.preprocessor.iter().any(|own| starts.iter().any(|start| own.starts_with(start)))
    };
    let mut clang = clang(tools, device)?;
    clang.args(device.language_options(language, !has(&["-nostdinc"])));
    let is_foreign =
        |own: &&String| own.contains("std=") && own.contains("++") != matches!(language, Language::Cxx(_));
    clang.args(invocation.compiler.iter().filter(|own| !is_foreign(own))).args(["-x", language.name(), path]);
    if has(&["-MD", "-MMD"]) && *mode >= Mode::Compile {
        clang.args(["-MF", &beside("d")].into_iter().filter(|_| !has(&["-MF"])));
        clang.args(["-MQ", &named].into_iter().filter(|_| !has(&["-MT", "-MQ"])));
    }
    let is_verbose = invocation.has("-v");
    if *mode < Mode::Compile {
        // Arduino's builder finds the libraries that a sketch needs by the `#include` line in this error.
        tools::run(
            clang.arg("-fno-diagnostics-show-line-numbers").args(stop).args(["-o", &result]),
            is_verbose,
        )?;
        return Ok(result);
    }
    let has_bitcode = *mode > Mode::Compile && invocation.is_whole_program();
    if has_bitcode && !invocation.wants_fat_objects() {
        write_bitcode(&mut clang, language, &result, is_verbose)?;
        return Ok(result);
    }
    let bitcode = has_bitcode.then(|| tools.temporary(&format!("{index}.bc")));
    if let Some(path) = &bitcode {
        let mut quiet = Command::new(clang.get_program());
        write_bitcode(quiet.args(clang.get_args()).arg("-w"), language, path, is_verbose)?;
    }
    clang.args(NO_CRC_TABLES.into_iter().filter(|_| device.has_far_flash()));
    let kept = (*mode == Mode::Compile)
        .then(|| result.clone())
        .or(invocation.has("-save-temps").then(|| beside("s")));
    let text = kept.unwrap_or_else(|| tools.temporary(&format!("{index}.s")));
    generate(tools, invocation, &mut clang, &beside("su"), &text)?;
    if let Some(path) = bitcode {
        let mut file = fs::File::options().append(true).open(&text)?;
        writeln!(file, ".section {BITCODE_SECTION},\"e\"\n.incbin {path:?}")?;
    }
    if *mode > Mode::Compile {
        assemble(tools, invocation, &text, &result)?;
    }
    Ok(result)
}

fn write_bitcode(clang: &mut Command, language: Language, path: &str, is_verbose: bool) -> Result<()> {
    let virtuals = ["-fwhole-program-vtables", "-fvirtual-function-elimination", "-fvisibility=hidden"];
    clang.args(virtuals.into_iter().filter(|_| matches!(language, Language::Cxx(_))));
    // All optimisation waits for the link, which sees every caller. Only passes that cannot be skipped run.
    clang.args(["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"]);
    // Only the link knows whether the program writes to its flash.
    add_setting(clang, "MI_DISABLE", "avr-flash-reads");
    tools::run(clang.args(["-c", "-flto=full", "-o", path]), is_verbose)
}

pub fn clang(tools: &Tools, device: &Device) -> Result<Command> {
    let mut clang = Command::new(tools::llvm("clang")?);
    clang.args(device.target_options()).arg(format!("-fpass-plugin={}", tools.plugin.display()));
    Ok(clang)
}

/// Adds a name to one of the plug-in's lists, and keeps the user's.
fn add_setting(clang: &mut Command, list: &str, name: &str) {
    clang.env(list, format!("{name},{}", env::var(list).unwrap_or_default()));
}

/// Lets `clang` write assembly to `text`, and the sizes of frames to `usage` if they are asked for.
pub fn generate(
    tools: &Tools,
    invocation: &Invocation,
    clang: &mut Command,
    usage: &str,
    text: &str,
) -> Result<()> {
    if invocation.machine.iter().any(|own| own == "-mrelax") {
        add_setting(clang, "MI_OPTIONS", "avr-relaxed-link");
    }
    let raw = tools.temporary("raw.s");
    clang.args(
        ["-Xclang", "-stack-usage-file", "-Xclang", usage]
            .into_iter()
            .filter(|_| invocation.has("-fstack-usage")),
    );
    tools::run(clang.args(["-S", "-o", &raw]), invocation.has("-v"))?;
    let bytes = fs::read(&raw)?;
    let lines: Vec<&[u8]> = bytes.split_inclusive(|&byte| byte == b'\n').chain([&[][..]]).collect();
    let mended: Vec<u8> = lines.array_windows().flat_map(|&[line, next]| for_gnu(line, next)).collect();
    let path = if text == "-" { "/dev/stdout" } else { text };
    fs::write(path, mended).with_context(|| format!("cannot write {text}"))
}

/// A line of LLVM's assembly as GNU's tools need it. `next` is the line after it.
fn for_gnu(line: &[u8], next: &[u8]) -> Vec<u8> {
    let text = str::from_utf8(line).unwrap_or_default();
    let (first, rest) = text.trim_start().split_once(char::is_whitespace).unwrap_or_default();
    match (first, rest.trim_start_matches('"')) {
        (".lto_discard", _) => Vec::new(),
        // Code is always at an even address. When binutils 2.26 relaxes calls, it misplaces labels after this.
        (".p2align", power)
            if power.split_whitespace().next() == Some("1") && next.ends_with(b",@function\n") =>
        {
            Vec::new()
        }
        // Only a link of bitcode needs this mention, which it refuses of a common symbol.
        (".set", name) if name.starts_with(".Lnamed.") => Vec::new(),
        // The linker would warn of each library that lacks it.
        (".section", name) if name.starts_with(".note.GNU-stack") => Vec::new(),
        (".section", name) if name.starts_with(".noinit") => text.replace("@progbits", "@nobits").into(),
        // An alias of a function is a byte address, like the function.
        (_, value) if value.starts_with("= pm(") => text.replacen("= pm(", "= (", 1).into(),
        // The line tables that it writes for AVR are too old for these marks.
        (".loc", _) => text.replace(" prologue_end", "").replace(" epilogue_begin", "").into(),
        ("ldi" | "cpi" | "subi" | "sbci" | "andi" | "ori", _) if rest.contains("8_gs(") => {
            text.replacen("8_gs(", "8(gs(", 1).replacen(')', "))", 1).into()
        }
        _ => line.to_vec(),
    }
}

fn assembler(tools: &Tools, invocation: &Invocation) -> Command {
    let mut gcc = Command::new(&tools.gcc);
    gcc.args(&invocation.machine).args(&invocation.assembler).arg("-c");
    gcc
}

pub fn assemble(tools: &Tools, invocation: &Invocation, text: &str, object: &str) -> Result<()> {
    tools::run(
        assembler(tools, invocation).args(["-x", "assembler", text, "-o", object]),
        invocation.has("-v"),
    )
}
