//! `MI_DUMP`: one MIR file for each side of each pass, with all functions of the module.
//!
//! LLVM prints the functions, since it holds what we do not model. The IR that heads each file is only
//! final once the last function is compiled, so files are written then.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use mi_core::ir::{Function, Operand};

use crate::Result;

/// The functions printed so far.
pub struct Dump {
    folder: PathBuf,
    /// By the end of the file's name.
    functions: BTreeMap<String, Vec<u8>>,
}

impl Dump {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, functions: BTreeMap::new() }
    }

    /// Adds `function`, as LLVM has `printed` it, to the file for `side` of the pass at `position`.
    pub fn add(&mut self, position: usize, pass: &str, side: &str, function: &Function, printed: &[u8]) {
        let file = self.functions.entry(format!("{position:02}.{pass}.{side}.mir")).or_default();
        file.extend(with_named_flags(function, &String::from_utf8_lossy(printed)).bytes());
    }

    /// Writes the files of `module`, whose IR is `ir`.
    pub fn write(self, module: &str, ir: &[u8]) -> Result<()> {
        for (ending, functions) in &self.functions {
            write_file(&self.folder, module, ending, &[ir, functions].concat())?;
        }
        Ok(())
    }
}

/// Writes the file of `module` whose name has this `ending`.
pub fn write_file(folder: &Path, module: &str, ending: &str, text: &[u8]) -> Result<()> {
    let written = fs::create_dir_all(folder)
        .and_then(|()| fs::write(folder.join(format!("{}.{ending}", stem(module))), text));
    written.map_err(|error| format!("MI_DUMP: cannot write to {}: {error}", folder.display()))
}

/// LLVM has no names for AVR's `lo8` and `hi8`. They are put in from our own spelling of each such operand.
pub fn with_named_flags(function: &Function, printed: &str) -> String {
    const START: &str = "target-flags(";
    const LOST: &str = "target-flags(<unknown>)";
    let has_flags = |operand: &Operand| matches!(operand, Operand::Address(address) if address.flags != 0);
    let flagged = function.all_insts().filter(|&inst| function.operands(inst).iter().any(has_flags));
    let mut spelt = flagged.flat_map(|inst| {
        let text = function.display_inst(inst).to_string();
        let names = text.split(START).skip(1).filter_map(|rest| rest.split_once(')'));
        names.map(|(names, _)| format!("{START}{names})")).collect::<Vec<_>>()
    });
    let parts = printed.split_inclusive(LOST).map(|part| match part.strip_suffix(LOST) {
        Some(start) => start.to_owned() + spelt.next().as_deref().unwrap_or(LOST),
        None => part.to_owned(),
    });
    parts.collect()
}

/// A file name from a module's path. Folders stay in it, since sources in two folders may share a name.
fn stem(module: &str) -> String {
    const LONGEST: usize = 160;
    let plain =
        |letter: char| if letter.is_ascii_alphanumeric() || ".-".contains(letter) { letter } else { '_' };
    let name: String = module.chars().map(plain).collect();
    name[name.len().saturating_sub(LONGEST)..].trim_start_matches(['.', '_', '-']).to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stay_inside_the_folder() {
        assert_eq!(super::stem("../src/größe.c"), "src_gr__e.c");
        assert_eq!(super::stem(&"a/".repeat(500)).len(), 160);
    }
}
