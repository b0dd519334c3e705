//! The memory that llc needs for each function of a module for AVR, whose passes keep all functions at once.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::machines::AVR;
use super::usage::Usage;
use crate::tools::llvm;

/// The difference between these two modules leaves out what llc needs for any.
const FUNCTIONS: [u64; 2] = [200, 2200];

pub fn run(shell: &Shell, library: &Path) -> Result<()> {
    println!("| Functions with a small loop | llc alone, KB for each | With the plug-in |\n|---|--:|--:|");
    for (goal, attribute) in [("speed", ""), ("size", "__attribute__((minsize))")] {
        print!("| For {goal} |");
        for load in [None, Some(format!("-load={}", library.display()))] {
            let megabytes = |count: u64| -> Result<u64> {
                let ir = AVR.compile(shell, &format!("{goal}-{count}"), &source(count, attribute))?;
                let (llc, load, cpu) = (llvm("llc"), &load, AVR.cpu);
                let compile = cmd!(shell, "{llc} {load...} -mcpu={cpu} -filetype=obj {ir} -o /dev/null");
                Ok(Usage::of(shell, compile, "")?.megabytes)
            };
            let [few, many] = FUNCTIONS;
            print!(" {} |", 1024 * megabytes(many)?.saturating_sub(megabytes(few)?) / (many - few));
        }
        println!();
    }
    Ok(())
}

fn source(count: u64, attribute: &str) -> String {
    let function = |n: u64| {
        format!(
            "{attribute} unsigned f{n}(const unsigned char *p, unsigned char count) {{
               unsigned sum = {n}; while (count--) sum += *p++ ^ {}; return sum; }}\n",
            n % 251
        )
    };
    (0..count).map(function).collect()
}
