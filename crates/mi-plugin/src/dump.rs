//! `MI_DUMP`: one MIR file for each side of each pass, with all functions of the module.
//!
//! LLVM prints the functions, since it holds what we do not model. The IR that heads each file is only
//! final once the last function is compiled, so files are written then.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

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

    /// Adds a function to the file for `side` of the pass at `position` in the pipeline.
    pub fn add(&mut self, position: usize, pass: &str, side: &str, function: &[u8]) {
        self.functions.entry(format!("{position:02}.{pass}.{side}.mir")).or_default().extend(function);
    }

    /// Writes the files of `module`, whose IR is `ir`.
    pub fn write(self, module: &str, ir: &[u8]) -> Result<()> {
        let failed =
            |error: std::io::Error| format!("MI_DUMP: cannot write to {}: {error}", self.folder.display());
        fs::create_dir_all(&self.folder).map_err(failed)?;
        self.functions.iter().try_for_each(|(ending, functions)| {
            fs::write(self.folder.join(format!("{}.{ending}", stem(module))), [ir, functions].concat())
                .map_err(failed)
        })
    }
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
