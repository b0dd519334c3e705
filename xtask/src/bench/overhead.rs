//! What the plug-in adds to llc's time on real code.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::machines::{AARCH64, ARM, AVR, X86};
use crate::tools::llvm;

const ROUNDS: usize = 7;

pub fn run(shell: &Shell, library: &Path) -> Result<()> {
    println!("| Library | CPU | llc alone, ms | Ratio |\n|---|---|--:|--:|");
    for machine in [&ARM, &AARCH64, &X86, &AVR] {
        let (llc, ir, cpu) = (llvm("llc"), machine.ir(shell)?, machine.cpu);
        // The fastest run of each is the least disturbed.
        let mut least = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            for (least, load) in least.iter_mut().zip([None, Some(format!("-load={}", library.display()))]) {
                let start = Instant::now();
                cmd!(shell, "{llc} {load...} -mcpu={cpu} -filetype=obj {ir} -o /dev/null").quiet().run()?;
                *least = least.min(1e3 * start.elapsed().as_secs_f64());
            }
        }
        println!("| stb_{} | {cpu} | {:.0} | {:.2} |", machine.library, least[0], least[1] / least[0]);
    }
    Ok(())
}
