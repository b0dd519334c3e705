//! Each way to build AVR code, and `avr-compare`, on a generated program and on one ten times as large.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use mi_test_support::firmware::path_with;
use xshell::{Shell, cmd};

use super::usage::Usage;
use crate::tools::{llvm, target_dir};

const FUNCTIONS: usize = 200;
const OPTIONS: &str = "-mmcu=atmega2560 -Os -w x.c";

pub fn run(shell: &Shell, toolchain: &Path) -> Result<()> {
    let _inside = shell.push_dir(shell.create_dir(target_dir().join("bench/programs"))?);
    println!("| Command | ms | MB | ms at ten times the size | MB |\n|---|--:|--:|--:|--:|");
    let [small, large] = [measure(shell, toolchain, FUNCTIONS)?, measure(shell, toolchain, 10 * FUNCTIONS)?];
    for ((command, small), (_, large)) in small.into_iter().zip(large) {
        println!("| {command} | {small} | {large} |");
    }
    Ok(())
}

/// Each command, with what it takes.
fn measure(shell: &Shell, toolchain: &Path, functions: usize) -> Result<Vec<(&'static str, Usage)>> {
    shell.write_file("x.c", program(functions))?;
    let (options, clang): (Vec<&str>, _) = (OPTIONS.split(' ').collect(), llvm("clang"));
    let (options, plugin) = (&options, toolchain.join("lib/libmi_plugin.so"));
    let link = |image: &str| cmd!(shell, "avr-gcc {options...} -flto -mrelax -o {image}");
    let compile =
        || cmd!(shell, "{clang} --target=avr {options...} -nostdlibinc -isystem /usr/lib/avr/include -c");
    let mut rows = vec![
        ("avr-gcc, with `-flto`", Usage::of(shell, link("theirs.elf"), "")?),
        ("clang alone", Usage::of(shell, compile(), "")?),
        (
            "clang with the plug-in",
            Usage::of(shell, compile().arg(format!("-fpass-plugin={}", plugin.display())), "")?,
        ),
    ];
    let _ours = shell.push_env("PATH", path_with(toolchain));
    rows.insert(1, ("The toolchain, with `-flto`", Usage::of(shell, link("ours.elf"), "")?));
    rows.push(("`avr-compare`", Usage::of(shell, cmd!(shell, "avr-compare theirs.elf ours.elf"), "")?));
    Ok(rows)
}

/// Each function has a variable and does one small job. It may call an earlier one, and `main` calls them all.
fn program(functions: usize) -> String {
    let mut text = String::from(
        "#include <avr/io.h>
         static void say(const char *p) { while (*p) { while (!(UCSR0A & 32)) {} UDR0 = *p++; } }
         uint8_t buffer[16];
         uint8_t f0(uint8_t x) { return x; }\n",
    );
    for n in 1..=functions {
        let job = match n * n % 11 {
            0 | 1 => format!("say(\"m{n}\");"),
            3 => format!("for (uint8_t k = 0; k < (x & 15); k++) buffer[k] += v{n};"),
            4 => format!("if (PINB & {}) PORTC = x ^ {};", 1 << (n % 8), n % 255),
            5 => format!("switch (x & 3) {{ case 0: v{n}++; break; case 1: PORTD = {}; }}", n % 256),
            _ => format!("OCR1A = x * {n}u;"),
        };
        let (limit, callee) = (100 + n * 7 % 150, n * 5 / 8);
        _ = writeln!(
            text,
            "uint8_t v{n} = {};\nuint8_t f{n}(uint8_t x) {{ {job} if (x > {limit}) x = f{callee}(x + 3); return x + v{n}; }}",
            n % 200
        );
    }
    let calls: String = (1..=functions).map(|n| format!("x = f{n}(x);\n")).collect();
    text + &format!("int main(void) {{ for (;;) {{ uint8_t x = PINA;\n{calls}PORTB = x; }} }}\n")
}
