//! The toolchain and avr-gcc on generated sources whose shapes make compilers slow.

use std::path::Path;

use anyhow::Result;
use mi_test_support::firmware::Compiler;
use xshell::{Shell, cmd};

use super::usage::Usage;

/// A source's name, its full length, and its text at any length.
type Shape = (&'static str, usize, fn(usize) -> String);

const SHAPES: [Shape; 3] = [
    ("4,000 reads of a table, each with a test of a pin", 4000, table_reads),
    ("15,000 pulses on a pin", 15000, pulses),
    ("A chain of 3,000 static functions", 3000, chain),
];

fn table_reads(length: usize) -> String {
    let line =
        |n: usize| format!("PORTB = pgm_read_byte(t + k + {}); if (PINB & 1) PORTC = 1;\n", n * n % 997);
    let lines: String = (0..length).map(line).collect();
    format!("#include <avr/pgmspace.h>\nextern const char t[] PROGMEM;\nvoid f(int k) {{\n{lines}}}\n")
}

fn pulses(length: usize) -> String {
    format!("#include <avr/io.h>\nvoid f(void) {{\n{}}}\n", "PORTB |= 1; PORTB &= ~1;\n".repeat(length))
}

fn chain(length: usize) -> String {
    let link = |n: usize| format!("static int f{n}(int x) {{ v = x; return f{}(x + {n}) ^ v; }}\n", n - 1);
    let links: String = (1..=length).map(link).collect();
    format!(
        "volatile int v;\nstatic int f0(int x) {{ return x; }}\n{links}int f(void) {{ return f{length}(v); }}\n"
    )
}

pub fn run(shell: &Shell, toolchain: &Path) -> Result<()> {
    println!(
        "| Source | Ours at a tenth, ms | Ours, ms | MB | avr-gcc, ms | MB |\n|---|--:|--:|--:|--:|--:|"
    );
    for (name, length, source) in SHAPES {
        let tenth = measure(shell, Compiler::Toolchain(toolchain), &source(length / 10))?.milliseconds;
        let ours = measure(shell, Compiler::Toolchain(toolchain), &source(length))?;
        let theirs = measure(shell, Compiler::Gcc, &source(length))?;
        println!("| {name} | {tenth} | {ours} | {theirs} |");
    }
    Ok(())
}

/// What it takes to compile `source`.
fn measure(shell: &Shell, compiler: Compiler<'_>, source: &str) -> Result<Usage> {
    let (command, _own_code) = (compiler.command("atmega2560"), shell.push_env("MI_FALLBACK", "0"));
    let (program, options) = (command.get_program(), command.get_args());
    Usage::of(shell, cmd!(shell, "{program} {options...} -Os -c -x c - -o /dev/null"), source)
}
