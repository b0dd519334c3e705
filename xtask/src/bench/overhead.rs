//! What the plug-in adds to llc's time on real code.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::machines::{AARCH64, ARM, AVR, X86};
use super::usage::Usage;
use crate::tools::llvm;

const ROUNDS: usize = 7;

/// All of Debian's `libxxhash-dev`, whose long sums of 64 bits spill heavily on AVR. llc refuses its prefetches there.
const XXHASH: &str = r#"#define XXH_STATIC_LINKING_ONLY
#define XXH_IMPLEMENTATION
#define XXH_NO_PREFETCH
#include "/usr/include/xxhash.h"
"#;

pub fn run(shell: &Shell, library: &Path) -> Result<()> {
    println!("| Library | CPU | llc alone, ms | Ratio |\n|---|---|--:|--:|");
    let (llc, mut rows) = (llvm("llc"), Vec::new());
    for machine in [&ARM, &AARCH64, &X86, &AVR] {
        rows.push((format!("stb_{}", machine.library), machine.cpu, machine.ir(shell)?));
    }
    rows.push(("xxHash".to_owned(), AVR.cpu, AVR.compile(shell, "xxhash", XXHASH)?));
    for (name, cpu, ir) in rows {
        // The fastest run of each is the least disturbed.
        let mut least = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            for (least, load) in least.iter_mut().zip([None, Some(format!("-load={}", library.display()))]) {
                let compile = cmd!(shell, "{llc} {load...} -mcpu={cpu} -filetype=obj {ir} -o /dev/null");
                *least = least.min(Usage::of(shell, compile, "")?.milliseconds);
            }
        }
        println!("| {name} | {cpu} | {:.0} | {:.2} |", least[0], least[1] / least[0]);
    }
    Ok(())
}
