//! The order of a whole program's variables in EEPROM, where devices in the field have stored their settings.
//!
//! With `-flto`, the real compiler's order depends on its inliner and on its version. So it builds the program too,
//! and the order is read from that image.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol};
use serde::{Deserialize, Serialize};

use crate::command::{Invocation, Language, MEMORY_REPORT};
use crate::gcc::Gcc;

/// Variables of one name are told apart by so many of their initial bytes.
const TELLING_BYTES: u64 = 32;

/// How the real compiler makes an object of its own from the source of one of ours.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    folder: PathBuf,
    words: Vec<String>,
}

impl Recipe {
    pub fn new(invocation: &Invocation, language: Language, source: &str) -> Result<Self> {
        let mut words = quiet_options(invocation);
        words.extend(["-c", "-x", language.name(), source].map(str::to_owned));
        Ok(Self { folder: env::current_dir()?, words })
    }
}

/// The user's options, without those that write other files.
fn quiet_options(invocation: &Invocation) -> Vec<String> {
    let mut options: Vec<String> = Vec::new();
    let mut words = invocation.original.iter();
    while let Some(word) = words.next() {
        if ["-MF", "-MT", "-MQ", "-Xassembler"].contains(&&**word) {
            words.next();
        } else if !["-M", "-Wp,-M", "-Wa,", "-save-temps", "-fstack-usage"]
            .iter()
            .any(|start| word.starts_with(start))
        {
            options.push(word.clone());
        }
    }
    options
}

/// The link that the real compiler would do.
#[derive(Clone, Copy)]
pub struct RealLink<'a> {
    pub gcc: &'a Gcc,
    pub invocation: &'a Invocation,
    /// The files and the options for the link, in their order.
    pub inputs: &'a [String],
}

impl RealLink<'_> {
    /// The variables in EEPROM by address, as `name=size=first bytes`, once each of the `files` with bitcode is built anew by its recipe.
    pub fn eeprom_order(self, files: &[(PathBuf, Option<Recipe>)]) -> Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        let image = folder.path().join("image");
        let mut linker = self.gcc.command();
        linker.args(quiet_options(self.invocation));
        for (index, (path, recipe)) in files.iter().enumerate() {
            let recipe = recipe.as_ref().with_context(|| format!("{} names no source", path.display()))?;
            let object = folder.path().join(format!("{index}.o"));
            let is_done = run(self
                .gcc
                .command()
                .current_dir(&recipe.folder)
                .args(&recipe.words)
                .arg("-o")
                .arg(&object));
            ensure!(
                is_done,
                "the real avr-gcc cannot compile {}",
                recipe.words.last().map_or("", String::as_str)
            );
            linker.arg(object);
        }
        let is_kept = |word: &&String| {
            !["-s", "-Wl,-s", "-Wl,--strip-all", MEMORY_REPORT].contains(&word.as_str())
                && !files.iter().any(|(path, _)| path == Path::new(word) && !is_archive(path))
        };
        // Its image may not fit the device, but has its symbols all the same.
        run(linker
            .args(self.inputs.iter().filter(is_kept))
            .args(["-Wl,--noinhibit-exec,-Map=/dev/null", "-o"])
            .arg(&image));
        let bytes = fs::read(image).context("the real avr-gcc cannot link the program")?;
        let file = object::File::parse(&*bytes)?;
        let Some(section) = file.section_by_name(".eeprom") else { return Ok(Vec::new()) };
        let mut symbols: Vec<object::Symbol<'_, '_>> = file
            .symbols()
            .filter(|symbol| symbol.section_index() == Some(section.index()) && symbol.size() > 0)
            .collect();
        symbols.sort_by_key(ObjectSymbol::address);
        let mut variables: Vec<String> = Vec::new();
        for symbol in symbols {
            // Of a `static` variable's name, such as `mode.3` or `mode.lto_priv.0`, only the start is the source's.
            let stem = symbol.name()?.split('.').next().unwrap_or_default();
            let bytes =
                section.data_range(symbol.address(), symbol.size().min(TELLING_BYTES))?.unwrap_or_default();
            variables.push(format!(
                "{stem}={}={}",
                symbol.size(),
                bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(" ")
            ));
        }
        Ok(variables)
    }
}

fn is_archive(path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| object::read::archive::ArchiveFile::parse(&*bytes).is_ok())
}

fn run(command: &mut Command) -> bool {
    command.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
}
