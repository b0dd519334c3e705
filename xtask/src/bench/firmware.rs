//! Whole AVR programs, built by the toolchain and by the avr-gcc that is installed.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use mi_test_support::firmware::{self, Compiler};
use xshell::{Shell, cmd};

use crate::tools::workspace_root;

const DEVICE: &str = "atmega1284p";
const PROGRAMS: [&str; 3] = ["motor.c", "whole/bus.c", "whole/hash.c"];
const WHOLE: &str = "-std=gnu11 -flto -mrelax -ffunction-sections -fdata-sections";
/// Our level, and avr-gcc's options for the same goal.
const LEVELS: [(&str, &str); 3] = [("-O2", "-O2"), ("-Os", "-Os"), ("-Oz", "-Os -mcall-prologues")];
const COLUMNS: [&str; 5] = ["Flash", "RAM", "Stack", "Cycles", "Build, ms"];

pub fn run(shell: &Shell, toolchain: &Path) -> Result<()> {
    println!("Ours / avr-gcc {}\n", cmd!(shell, "avr-gcc -dumpversion").quiet().read()?);
    println!("| Program | Level | {} |\n|---|---|{}", COLUMNS.join(" | "), "--:|".repeat(COLUMNS.len()));
    for (level, rival) in LEVELS {
        let mut products = [1.0; COLUMNS.len()];
        for name in PROGRAMS {
            let (output, ours) = measure(shell, Compiler::Toolchain(toolchain), level, name)?;
            let (wanted, theirs) = measure(shell, Compiler::Gcc, rival, name)?;
            ensure!(output == wanted, "{name} at {level} prints {output:?}, not {wanted:?}");
            print!("| {name} | `{level}` |");
            for ((figure, other), product) in ours.into_iter().zip(theirs).zip(&mut products) {
                print!(" {figure} / {other} |");
                *product *= figure.max(1) as f64 / other.max(1) as f64;
            }
            println!();
        }
        let means = products.map(|product: f64| format!("{:.2}", product.powf(1.0 / PROGRAMS.len() as f64)));
        println!("| geometric mean | `{level}` | {} |", means.join(" | "));
    }
    Ok(())
}

/// What a program prints, and its figures in the order of [`COLUMNS`].
fn measure(shell: &Shell, compiler: Compiler<'_>, level: &str, name: &str) -> Result<(String, [u64; 5])> {
    let (folder, tests) = (shell.create_temp_dir()?, workspace_root().join("tests"));
    let (flags, path) = (format!("{level} {WHOLE}"), |name: &str| folder.path().join(name));

    // Sizes are without the library's printing, which would be the same on both sides.
    let start = Instant::now();
    let object = compiler
        .compile(DEVICE, &flags, &tests.join("programs").join(name), &path("a.o"))
        .map_err(Error::msg)?;
    let mut linker = compiler.command(DEVICE);
    linker
        .args(flags.split(' '))
        .arg("-Wl,--gc-sections,--defsym=printf=0,--defsym=puts=0,--defsym=putchar=0");
    let bare = path("bare.elf");
    mi_test_support::board::checked(linker.arg(&object).args(["-lm", "-o"]).arg(&bare))
        .map_err(Error::msg)?;
    let milliseconds = start.elapsed().as_millis() as u64;
    let table = cmd!(shell, "avr-size {bare}").quiet().read()?;
    let sizes: Vec<u64> = table.split_whitespace().map(str::parse).filter_map(Result::ok).collect();
    let &[text, data, zeros] = sizes.first_chunk().context("avr-size prints three sizes")?;

    let gauge = Compiler::Gcc.compile(DEVICE, "-Os", &tests.join("runtime/avr_stack.c"), &path("gauge.o"));
    let image = gauge.and_then(|gauge| compiler.link(DEVICE, &flags, &[object, gauge]));
    let execution = image.and_then(|image| firmware::run(DEVICE, &image, 60)).map_err(Error::msg)?;
    let (output, stack) = execution.output.rsplit_once("[stack ").context("the program reports its stack")?;
    let (stack, cycles) = (stack.trim_end_matches(']').parse()?, execution.cycles.unwrap_or_default());
    Ok((output.to_owned(), [text + data, data + zeros, stack, cycles, milliseconds]))
}
