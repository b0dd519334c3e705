//! Times `check`, `view`, `reduce` and `audit` on generated AArch64 functions, and on ten times as much.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::usage::Usage;
use crate::tools::{llvm, target_dir};

/// The name of each input, and its numbers of functions and of steps in each: first small, then large.
const SHAPES: [(&str, [usize; 2], [usize; 2]); 2] =
    [("20 functions of 10 steps", [20, 10], [200, 10]), ("A function of 100 steps", [1, 100], [1, 1000])];

pub fn run(shell: &Shell, driver: &Path) -> Result<()> {
    let _inside = shell.push_dir(shell.create_dir(target_dir().join("bench/tools"))?);
    println!("| Command | Input | ms | MB | ms at ten times the size | MB |");
    println!("|---|---|--:|--:|--:|--:|");
    for (name, small, large) in SHAPES {
        let [small, large] = [measure(shell, driver, small)?, measure(shell, driver, large)?];
        for ((command, small), (_, large)) in small.into_iter().zip(large) {
            println!("| `{command}` | {name} | {small} | {large} |");
        }
    }
    Ok(())
}

/// Each command, with what it takes.
fn measure(
    shell: &Shell,
    driver: &Path,
    [functions, steps]: [usize; 2],
) -> Result<Vec<(&'static str, Usage)>> {
    let llc = llvm("llc");
    shell.write_file("x.ll", module(functions, steps))?;
    cmd!(shell, "{llc} x.ll -stop-before=machine-scheduler -o before.mir").quiet().run()?;
    cmd!(shell, "{llc} x.ll -stop-after=machine-scheduler -o after.mir").quiet().run()?;
    shell.write_file("wrong.mir", shell.read_file("after.mir")?.replacen("EORWr", "ORRWr", 1))?;
    let commands = [
        ("check", "before.mir after.mir -j1".to_owned()),
        ("view", "before.mir after.mir -j1 -o page.html".to_owned()),
        ("reduce", "before.mir wrong.mir".to_owned()),
        ("audit", format!("x.ll -j1 --llc {}", llc.display())),
    ];
    let mut rows = Vec::new();
    for (command, flags) in commands {
        let flags = flags.split(' ');
        rows.push((command, Usage::of(shell, cmd!(shell, "{driver} {command} {flags...}"), "")?));
    }
    Ok(rows)
}

/// Each step loads a word, mixes it into a sum, and stores that.
fn module(functions: usize, steps: usize) -> String {
    let mut text = String::from("target triple = \"aarch64-linux-gnu\"\n");
    for function in 0..functions {
        _ = writeln!(text, "define i32 @f{function}(ptr %from, ptr %to, i32 %sum0) {{");
        for step in 0..steps {
            _ = writeln!(
                text,
                "  %source{step} = getelementptr i32, ptr %from, i64 {step}
  %word{step} = load i32, ptr %source{step}
  %mixed{step} = xor i32 %sum{step}, %word{step}
  %sum{next} = add i32 %mixed{step}, {next}
  %target{step} = getelementptr i32, ptr %to, i64 {step}
  store i32 %sum{next}, ptr %target{step}",
                next = step + 1
            );
        }
        _ = writeln!(text, "  ret i32 %sum{steps}\n}}");
    }
    text
}
