//! The steps from clang's input to an object, for one source file and for a whole program alike.
//!
//! clang writes assembly, and GNU's assembler makes the object. So inline assembly, listings and `-mrelax`
//! work as they do with avr-gcc.

use std::fmt::{self, Write};
use std::fs::{self, File};
use std::io::{self, IsTerminal};

use anyhow::Result;
use mi_clang::Clang;

use crate::command::Invocation;
use crate::device::Device;
use crate::tools::{self, Scratch};

/// For where the table that LLVM makes of a CRC's loop would have to stay in RAM.
pub const NO_CRC_TABLES: [&str; 2] = ["-mllvm", "-disable-loop-idiom-hashrecognize"];

/// clang or the assembler has failed, with these messages.
#[derive(Debug)]
pub struct Refused(pub String);

impl Refused {
    /// The first error, without its colours.
    pub fn reason(&self) -> String {
        let plain = anstream::adapter::strip_str(&self.0).to_string();
        let error = plain.lines().find(|line| line.to_lowercase().contains("error: "));
        error
            .or(plain.lines().next())
            .unwrap_or_default()
            .replace("fatal error: ", "")
            .replace("error: ", "")
            .replace("Error: ", "")
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

/// Runs the steps, and holds their warnings until it is known that their result is used.
pub struct Generator<'a> {
    pub invocation: &'a Invocation,
    pub device: &'a Device,
    /// What clang reads as its standard input.
    pub input: Option<&'a Scratch>,
    pub warnings: String,
}

impl<'a> Generator<'a> {
    pub fn new(invocation: &'a Invocation, device: &'a Device) -> Self {
        Self { invocation, device, input: None, warnings: String::new() }
    }

    /// What `clang` writes with the options `step`.
    pub fn run(&mut self, clang: &Clang, step: &[&str]) -> Result<Scratch> {
        let (output, messages) = (Scratch::new()?, Scratch::new()?);
        let mut clang = clang.clone();
        if io::stderr().is_terminal()
            && !self.invocation.passes(&["-fdiagnostics-color", "-fno-diagnostics-color"])
        {
            clang.args(["-fdiagnostics-color=always"]);
        }
        clang.args(step).args(["-o", "-"]);
        if self.invocation.has("-v") {
            eprintln!("built-in clang {}", shlex::try_join(clang.arguments().iter().map(String::as_str))?);
        }
        let input = self.input.map(|input| File::open(input.path())).transpose()?;
        let is_done = clang.run([input.as_ref(), Some(&output.0), Some(&messages.0)])?;
        let messages = messages.text()?;
        if !is_done {
            return Err(Refused(messages).into());
        }
        self.warnings += &messages;
        Ok(output)
    }

    /// The assembly, and the sizes of the frames if they are asked for.
    pub fn assembly(&mut self, clang: &Clang) -> Result<(Scratch, Option<String>)> {
        let mut clang = clang.clone();
        if self.invocation.machine.iter().any(|word| word == "-mrelax") {
            clang.setting("MI_OPTIONS", "avr-relaxed-link");
        }
        let limit: Option<u64> = self.invocation.value("-Wstack-usage=").and_then(|limit| limit.parse().ok());
        let wants_usage = self.invocation.has("-fstack-usage");
        if !wants_usage && limit.is_none() {
            return Ok((self.run(&clang, &["-S"])?, None));
        }
        let frames = Scratch::new()?;
        let text = self.run(&clang, &["-S", "-Xclang", "-stack-usage-file", "-Xclang", &frames.path()])?;
        let mut report = String::new();
        for line in frames.text()?.lines() {
            let [function, bytes, kind] = line.split('\t').collect::<Vec<_>>()[..] else { continue };
            let bytes = bytes.parse::<u64>()? + self.device.return_address_bytes();
            writeln!(report, "{function}\t{bytes}\t{kind}")?;
            if limit.is_some_and(|limit| bytes > limit || kind == "dynamic")
                && !self.invocation.compiler.contains(&"-w".into())
            {
                let amount = if kind == "dynamic" {
                    "might be unbounded".to_owned()
                } else {
                    format!("is {bytes} bytes")
                };
                writeln!(self.warnings, "{function}: warning: stack usage {amount} [-Wstack-usage=]")?;
            }
        }
        Ok((text, wants_usage.then_some(report)))
    }

    /// Assembles `text` to the file `object`.
    pub fn assemble(&mut self, text: &Scratch, object: &str) -> Result<()> {
        let messages = Scratch::new()?;
        let mut assembler = self.device.assembler();
        assembler
            .args(&self.invocation.assembler)
            .args(["-o", object, &text.path()])
            .stderr(messages.0.try_clone()?);
        let is_done = tools::succeeds(&mut assembler, self.invocation.has("-v"))?;
        let messages = locate(&messages.text()?, text)?;
        if !is_done {
            return Err(Refused(messages).into());
        }
        self.warnings += &messages;
        Ok(())
    }
}

/// Makes the assembler's messages name the source, not the temporary file `text`.
fn locate(messages: &str, text: &Scratch) -> Result<String> {
    if messages.is_empty() {
        return Ok(String::new());
    }
    let (start, text) =
        (format!("{}:", text.path()), String::from_utf8_lossy(&fs::read(text.path())?).into_owned());
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let mut located = String::new();
    for message in messages.lines().filter(|line| !line.ends_with("Assembler messages:")) {
        let place = message.strip_prefix(&start).and_then(|rest| rest.split_once(':'));
        match place.and_then(|(number, rest)| Some((lines.get(..number.parse().ok()?)?, rest))) {
            Some((before @ [.., line], rest)) => {
                writeln!(located, "{}:{rest}\n    {line}", source_of(before))?
            }
            _ => writeln!(located, "{}", message.replace(&start, "assembly:"))?,
        }
    }
    Ok(located)
}

/// The file and line that the last of `lines` has come from. Without line tables, it is the file and the function.
fn source_of(lines: &[&str]) -> String {
    let last = |directive: &str| {
        let words = lines
            .iter()
            .rev()
            .filter_map(|line| shlex::split(line.strip_prefix(directive)?.split(" ;").next()?));
        words.collect::<Vec<_>>()
    };
    let files = last(".file");
    let by_table = last(".loc\t")
        .into_iter()
        .find(|words| words.get(1).is_some_and(|line| line != "0"))
        .and_then(|words| {
            let file = files.iter().find(|file| file.len() > 1 && file[0] == words[0])?;
            Some(format!("{}:{}", file.last()?, words[1]))
        });
    by_table.unwrap_or_else(|| {
        let file = files.iter().find(|file| file.len() == 1).map_or("assembly", |file| &file[0]);
        let function =
            lines.iter().rev().find_map(|line| line.strip_prefix(".type")?.strip_suffix(",@function"));
        function.map_or(file.to_owned(), |function| format!("{file}: in function {}", function.trim()))
    })
}
