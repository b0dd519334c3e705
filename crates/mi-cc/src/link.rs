//! The link, which is the real avr-gcc's.
//!
//! If there is bitcode, GNU's linker first runs with LLVM's plug-in, which merges the modules that it picks
//! and hides each symbol that no other object names. So archives, weak symbols and `--wrap` mean what they
//! always do. The merged module is compiled as one, and its object takes the bitcode's place.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::command::{Input, Invocation};
use crate::compile;
use crate::device::Device;
use crate::tools::{self, Tools};

const BITCODE: &[u8] = b"BC\xc0\xde";
const MEMORY_REPORT: &str = "--print-memory-usage";

pub fn run(tools: &Tools, invocation: &Invocation, inputs: &[Input]) -> Result<()> {
    let output = invocation.output.as_deref().unwrap_or("a.out");
    let mut survey = Survey::default();
    let (mut native, mut all) = (Vec::new(), Vec::new());
    for (index, input) in inputs.iter().enumerate() {
        let file = file_of(input, inputs);
        match file.map_or(Ok(None), |path| survey.split(tools, index, &path))? {
            Some(Split { whole, rest }) => {
                survey.place.get_or_insert(native.len());
                all.push(Input::File(whole));
                native.extend(rest.map(Input::File));
            }
            None => [&mut all, &mut native].into_iter().for_each(|list| list.push(input.clone())),
        }
    }
    if let Some(place) = survey.place {
        native.insert(place, Input::File(optimise(tools, invocation, &all, &survey, output)?));
    }
    tools::run(linker(tools, invocation, &native).args(["-o", output]), invocation.has("-v"))?;

    let has = |wanted: &dyn Fn(&str) -> bool| words(inputs).any(|word| wanted(word));
    let wants_report =
        invocation.has(MEMORY_REPORT) || has(&|word| word.split(',').any(|own| own == MEMORY_REPORT));
    if (wants_report || survey.place.is_some()) && !has(&|word| word == "-r") {
        avr_image::stack::report(output.as_ref(), wants_report)?;
    }
    Ok(())
}

fn words(inputs: &[Input]) -> impl Iterator<Item = &String> {
    inputs.iter().flat_map(|input| match input {
        Input::Source(path, _) | Input::File(path) => std::slice::from_ref(path),
        Input::Option(words) => words,
    })
}

fn linker(tools: &Tools, invocation: &Invocation, inputs: &[Input]) -> Command {
    let mut gcc = Command::new(&tools.gcc);
    // A call that is still followed by a return is one that must not become a jump.
    gcc.args(&invocation.machine).arg("-Wl,--no-call-ret-replacement").args(words(inputs));
    gcc
}

/// The file that `input` brings into the link, unless it is one of the toolchain's libraries.
fn file_of(input: &Input, all: &[Input]) -> Option<PathBuf> {
    let value = |input: &Input, option: &str| match input {
        Input::Option(words) => Some(
            words
                .concat()
                .trim_start_matches("-Wl,")
                .strip_prefix(option)?
                .trim_start_matches(',')
                .to_owned(),
        ),
        _ => None,
    };
    if let Input::File(path) = input {
        return Some(path.into());
    }
    let library = value(input, "-l")?;
    let name = library.strip_prefix(':').map_or(format!("lib{library}.a"), str::to_owned);
    all.iter()
        .filter_map(|own| value(own, "-L"))
        .map(|folder| Path::new(&folder).join(&name))
        .find(|path| path.is_file())
}

fn has_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(BITCODE)
        || object::File::parse(bytes)
            .is_ok_and(|file| file.section_by_name(compile::BITCODE_SECTION).is_some())
}

/// An input that has bitcode.
struct Split {
    /// All of it. An archive is made anew, with an index that covers the bitcode.
    whole: String,
    /// An archive of the members that are not bitcode.
    rest: Option<String>,
}

/// What the inputs hold.
#[derive(Default)]
struct Survey {
    /// Where the first bitcode was, among the other inputs.
    place: Option<usize>,
    /// Whether an object that is not bitcode has C++ in it, and so may call any virtual function.
    has_classes: bool,
    /// Whether one has code that runs before `main`.
    has_constructors: bool,
}

impl Survey {
    fn look_into(&mut self, bytes: &[u8]) {
        let Ok(file) = object::File::parse(bytes) else { return };
        self.has_classes |=
            file.symbols().any(|symbol| symbol.name().is_ok_and(|name| name.starts_with("_Z")));
        self.has_constructors |= file.sections().any(|section| {
            section.name().is_ok_and(|name| [".ctors", ".init"].iter().any(|own| name.starts_with(own)))
        });
    }

    /// Gives nothing for a file without bitcode.
    fn split(&mut self, tools: &Tools, index: usize, path: &Path) -> Result<Option<Split>> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let Ok(archive) = ArchiveFile::parse(&*bytes) else {
            if has_bitcode(&bytes) {
                return Ok(Some(Split { whole: path.display().to_string(), rest: None }));
            }
            self.look_into(&bytes);
            return Ok(None);
        };
        let mut members = Vec::new();
        for member in archive.members() {
            let member = member.with_context(|| format!("{} is damaged", path.display()))?;
            let name = String::from_utf8_lossy(member.name()).into_owned();
            members.push(if member.is_thin() {
                fs::read(path.with_file_name(name))?
            } else {
                member.data(&*bytes)?.to_vec()
            });
        }
        let native: Vec<&Vec<u8>> = members.iter().filter(|member| !has_bitcode(member)).collect();
        native.iter().for_each(|member| self.look_into(member));
        if native.len() == members.len() {
            return Ok(None);
        }
        let rest = (!native.is_empty()).then(|| pack(tools, &format!("{index}.rest"), native)).transpose()?;
        Ok(Some(Split { whole: pack(tools, &index.to_string(), &members)?, rest }))
    }
}

/// Makes a temporary archive.
fn pack<'m>(tools: &Tools, stem: &str, members: impl IntoIterator<Item = &'m Vec<u8>>) -> Result<String> {
    let archive = tools.temporary(&format!("{stem}.a"));
    let mut archiver = Command::new(tools::llvm("llvm-ar")?);
    archiver.args(["qcs", &archive]);
    for (number, member) in members.into_iter().enumerate() {
        let name = tools.temporary(&format!("{stem}.{number}.o"));
        fs::write(&name, member)?;
        archiver.arg(name);
    }
    tools::run(&mut archiver, false)?;
    Ok(archive)
}

/// Whether an argument of the linker may put the code anywhere but at address 0.
fn may_move_text(argument: &str) -> bool {
    let is_script =
        argument.starts_with("-T") && !["-Tdata", "-Tbss"].iter().any(|own| argument.starts_with(own));
    is_script || ["--script", ".text=", "TEXT_REGION_ORIGIN"].iter().any(|own| argument.contains(own))
}

/// Makes one object of all the bitcode that the program needs.
fn optimise(
    tools: &Tools,
    invocation: &Invocation,
    inputs: &[Input],
    survey: &Survey,
    output: &str,
) -> Result<String> {
    let beside = |extension: &str| Path::new(output).with_extension(extension).display().to_string();
    let [merged, text, object] = ["whole.bc", "whole.s", "whole.o"]
        .map(|name| if invocation.has("-save-temps") { beside(name) } else { tools.temporary(name) });
    let mut merge = linker(tools, invocation, inputs);
    merge
        .args(["-fno-use-linker-plugin", "-Xlinker", "-plugin", "-Xlinker"])
        .arg(tools::llvm("../lib/LLVMgold.so")?);
    tools::output(merge.args(["-Wl,-plugin-opt=emit-llvm", "-o", &merged]))?;
    // With nothing to take from an archive of bitcode, the linker has made an image instead.
    if !fs::read(&merged)?.starts_with(BITCODE) {
        fs::write(&merged, "")?;
    }

    let device = Device::ask(tools, invocation)?;
    let is_at_zero = !words(inputs).flat_map(|word| word.split(',')).any(may_move_text);
    let mut clang = compile::clang(tools, &device)?;
    clang.args(compile::NO_CRC_TABLES.into_iter().filter(|_| device.has_far_flash() && !is_at_zero));
    // Each function has its own level already.
    clang.args([
        invocation.level().filter(|&own| own != "-O0").unwrap_or("-O2"),
        "-ffunction-sections",
        "-fdata-sections",
        "-Wno-override-module",
    ]);
    let tuning = invocation.compiler.array_windows().filter(|[option, _]| option == "-mllvm");
    clang
        .args(tuning.flatten())
        .args(invocation.compiler.iter().filter(|own| *own == "-w"))
        .args(["-x", "ir", &merged]);
    let facts = [
        ("linked", true),
        ("all-classes", !survey.has_classes),
        ("all-constructors", !survey.has_constructors),
        ("text-at-zero", is_at_zero),
    ];
    let is_partial = words(inputs).any(|word| word == "-r");
    clang.env(
        "MI_PROGRAM",
        facts
            .iter()
            .filter(|(name, is)| *is && (*name == "linked" || !is_partial))
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(","),
    );
    compile::generate(tools, invocation, &mut clang, &beside("su"), &text)?;
    compile::assemble(tools, invocation, &text, &object)?;
    Ok(object)
}
