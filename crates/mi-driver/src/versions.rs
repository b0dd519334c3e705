//! How the MIR of other versions of LLVM differs from that of LLVM 22, whose tables we have.
//!
//! Opcodes, registers and flags go by their names. What is listed here is respelt. Any other instruction is read only
//! if its operands are as many and of the kinds that our tables say, and otherwise its function is unknown.

use std::borrow::Cow;
use std::sync::LazyLock;

use mi_core::desc::Tables;
use mi_core::text::{Reader, Source};
use regex_lite::Regex;

use crate::assembly;
use crate::failure;
use crate::files::Input;

/// The version of our tables, the oldest that is taken, and those that are tested.
pub const NATIVE: u32 = 22;
pub const OLDEST: u32 = 19;
pub const KNOWN: [u32; 3] = [19, 22, 23];

/// The passes that we look for by name: the version that renamed each, and its names before and since.
const RENAMED_PASSES: [(u32, &str, &str); 1] = [(23, "prologepilog", "prolog-epilog")];
/// The opcodes that LLVM 23 has only renamed: their names before and since.
const RENAMED_OPCODES: [(&str, &str); 8] = [
    ("CMNzrr", "CMNrr"),
    ("CMNzrsi", "CMNrsi"),
    ("CMNzrsr", "CMNrsr"),
    ("t2CMNzrr", "t2CMNrr"),
    ("t2CMNzrs", "t2CMNrs"),
    ("tCMNz", "tCMN"),
    ("G_CTLZ_ZERO_UNDEF", "G_CTLZ_ZERO_POISON"),
    ("G_CTTZ_ZERO_UNDEF", "G_CTTZ_ZERO_POISON"),
];
/// Keys of the header that later versions have added, and that have no bearing on what code does.
const IDLE_KEYS: [&str; 1] = ["framePointerPolicy"];
/// Those that LLVM 22 writes and an older llc refuses. It works them out by itself.
const NEWER_KEYS: [&str; 5] = ["noPhis", "isSSA", "noVRegs", "hasFakeUses", "hasEHContTarget"];
/// Flags of instructions that later versions have added, and that only inform other passes.
const IDLE_FLAGS: [&str; 1] = [" lr-split "];
/// Opcodes that later versions describe with more effects than they have gained.
const REDESCRIBED: [&str; 4] = ["BCLRs", "BSETs", "SLEEP", "WDR"];
/// What later versions append to the names of x86's opcodes, for an immediate or a register that was always there.
const ADDED_SUFFIXES: [&str; 3] = ["i", "r", "rm"];

/// The type of a generic register or of an access that LLVM 23 says to be an integer or a float. LLVM 22 has `s32` for both.
static KIND_OF_SCALAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\((?:<(?:vscale x )?\d+ x )?)[if](\d+>?\))").expect("the pattern is sound")
});

/// What `version` calls the pass that LLVM 22 calls `name`.
pub fn pass_name(version: u32, name: &str) -> &str {
    RENAMED_PASSES
        .iter()
        .find(|&&(since, old, _)| version >= since && old == name)
        .map_or(name, |renamed| renamed.2)
}

/// Whether `pass` is what LLVM 22 calls `name`.
pub fn is_pass(pass: &str, name: &str) -> bool {
    pass == name || pass == pass_name(u32::MAX, name)
}

/// One instruction of `version`, as LLVM 22 would have it.
pub fn respell(tables: &'static Tables, version: u32, line: String) -> String {
    let line =
        IDLE_FLAGS.iter().filter(|_| version > NATIVE).fold(line, |line, flag| line.replacen(flag, " ", 1));
    let line = if version > NATIVE && has_kind_of_scalar(&line) {
        KIND_OF_SCALAR.replace_all(&line, "${1}s$2").into_owned()
    } else {
        line
    };
    let Some(name) = opcode(&line).filter(|_| version != NATIVE) else { return line };
    let start = name.as_ptr().addr() - line.as_ptr().addr();
    let (front, rest) = (&line[..start], &line[start + name.len()..]);
    match tables.find_opcode(name) {
        // LLVM 23 has dropped the number that claimed to fill the rest of the register.
        Some(mi_core::op::SUBREG_TO_REG)
            if !rest.trim_start().starts_with(|first: char| first.is_ascii_digit()) =>
        {
            format!("{front}{name} 0,{rest}")
        }
        _ if version > NATIVE
            && let Some(old) = former_name(name) =>
        {
            format!("{front}{old}{rest}")
        }
        None if version < NATIVE
            && let Some(suffix) = ADDED_SUFFIXES
                .iter()
                .find(|suffix| tables.find_opcode(&format!("{name}{suffix}")).is_some()) =>
        {
            format!("{front}{name}{suffix}{rest}")
        }
        _ => line,
    }
}

/// The text of assembly is left alone, and so is a line in which a quick look finds no such type.
fn has_kind_of_scalar(line: &str) -> bool {
    ["(i", "(f", " x i", " x f"].iter().any(|start| line.contains(start))
        && !line.contains("INLINEASM")
        && KIND_OF_SCALAR.is_match(line)
}

fn former_name(opcode: &str) -> Option<&'static str> {
    RENAMED_OPCODES.iter().find(|renamed| renamed.1 == opcode).map(|renamed| renamed.0)
}

/// Whether the opcode that `version` calls `name` is known to be one of ours, whatever its tables say.
pub fn is_accounted_for(tables: &'static Tables, version: u32, name: &str) -> bool {
    respell(tables, version, name.to_owned()) != name || REDESCRIBED.contains(&name)
}

/// The first word after the results that is no flag. Flags have no capital letter.
fn opcode(line: &str) -> Option<&str> {
    let code = line.split(['"', '@', '&', '(']).next()?.find(" = ").map_or(line, |end| &line[end + 3..]);
    code.split(' ')
        .find(|word| word.contains(|letter: char| letter.is_ascii_uppercase()))
        .filter(|word| !word.starts_with(['%', '$', '\'', '"']))
}

/// Respells a file that another LLVM has written, line for line. Tells whether any line needed it.
pub fn adapt(input: &mut Input, reader: &Reader) -> bool {
    let has_key =
        |line: &str| line.trim_start().split_once(':').is_some_and(|(key, _)| IDLE_KEYS.contains(&key));
    let outline = |source: Source<'_>| {
        (source.target().tables(), (source.function_count() > 0).then(|| source.span(0).start))
    };
    let Ok((tables, first)) = reader.open(&input.text).map(outline) else { return false };
    let (ir, functions) = input.text.split_at(first.unwrap_or(input.text.len()));
    let is_old = functions.contains("\nhasEHCatchret:");
    let lines = functions.lines().map(|line| match line {
        _ if is_old => respell(tables, OLDEST, line.to_owned()).into(),
        _ if has_key(line) => Cow::Borrowed(""),
        _ if line.contains("SUBREG_TO_REG")
            || IDLE_FLAGS.iter().any(|flag| line.contains(flag))
            || opcode(line).and_then(former_name).is_some()
            || has_kind_of_scalar(line) =>
        {
            respell(tables, NATIVE + 1, line.to_owned()).into()
        }
        _ => assembly::numbered_from_words(line).map_or(line.into(), Cow::Owned),
    });
    let lines: Vec<Cow<'_, str>> = lines.collect();
    if lines.iter().map(|line| line.as_ref()).eq(functions.lines()) {
        return false;
    }
    input.text = format!("{ir}{}\n", lines.join("\n")).into();
    while let Some((key, start)) = unknown_key(&input.text, reader) {
        failure::warn(&format!(
            "{}: passing over the key `{key}`, which LLVM {NATIVE} does not have",
            input.name
        ));
        let indent = start - input.text[..start].rfind('\n').map_or(0, |end| end + 1);
        let mut is_inside = false;
        let kept = input.text.lines().map(|line| {
            let depth = line.len() - line.trim_start().len();
            is_inside = depth == indent && line[depth..].starts_with(&format!("{key}:"))
                || is_inside && depth > indent;
            if is_inside { "\n".to_owned() } else { format!("{line}\n") }
        });
        let kept: String = kept.collect();
        if kept == input.text {
            break;
        }
        input.text = kept.into();
    }
    true
}

/// A key of the first function's header that the reader refuses, and where it stands.
fn unknown_key(text: &str, reader: &Reader) -> Option<(String, usize)> {
    let error = reader
        .open(text)
        .ok()?
        .function(0)
        .err()
        .filter(|error| error.message().starts_with("unknown") && error.message().contains("key"))?;
    let span = error.span()?;
    Some((text[span.clone()].to_owned(), span.start))
}

/// A file of LLVM 22 as `version` reads it.
pub fn for_llc(version: u32, text: &str) -> String {
    if version > NATIVE {
        let mut text = text.replace("SUBREG_TO_REG 0, ", "SUBREG_TO_REG ");
        for (old, new) in RENAMED_OPCODES {
            text = text.replace(&format!(" {old} "), &format!(" {new} "));
        }
        return text;
    }
    let is_refused = |line: &str| {
        version < NATIVE && line.split_once(':').is_some_and(|(key, _)| NEWER_KEYS.contains(&key))
    };
    text.split_inclusive('\n').filter(|line| !is_refused(line)).collect()
}
