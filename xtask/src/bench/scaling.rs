//! Times the passes of `regalloc-prep` on generated x86-64 functions, and on ones ten times their size.
//!
//! The functions are made of what tempts a pass into quadratic time: long chains of ties, registers with
//! very many readers, and edges that all have to be split.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{PREP, pass_milliseconds};
use crate::tools::target_dir;

const ROUNDS: usize = 3;

/// What is counted, the smaller count, and the generator of the function's blocks.
type Shape = (&'static str, usize, fn(usize) -> String);

const SHAPES: [Shape; 3] = [
    ("instructions in one block", 100_000, long_block),
    ("blocks", 10_000, many_blocks),
    ("inputs of one PHI", 1_000, wide_phi),
];

pub fn run(shell: &Shell, driver: &Path) -> Result<()> {
    let input = shell.create_dir(target_dir().join("bench"))?.join("scaling.mir");
    println!("{:>36} {:>10} {:>10} {:>8}", "", "ms", "ms at 10x", "growth");
    for (name, size, blocks) in SHAPES {
        let mut times: Vec<f64> = Vec::new();
        for size in [size, 10 * size] {
            let entry = "  bb.0:\n    liveins: $rdi\n    %0:gr64 = COPY $rdi\n";
            shell.write_file(
                &input,
                format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n{entry}{}...\n", blocks(size)),
            )?;
            let command =
                cmd!(shell, "{driver} -mtriple=x86_64 -run-pass={PREP} -time-passes {input} -o /dev/null")
                    .quiet();
            let rounds: Result<Vec<f64>> =
                (0..ROUNDS).map(|_| Ok(pass_milliseconds(&command.read_stderr()?))).collect();
            times.push(rounds?.into_iter().fold(f64::INFINITY, f64::min));
        }
        println!(
            "{:>36} {:10.1} {:10.1} {:7.1}x",
            format!("{size} {name}"),
            times[0],
            times[1],
            times[1] / times[0]
        );
    }
    Ok(())
}

fn give_back(value: usize) -> String {
    format!("    $rax = COPY %{value}\n    RET 0, $rax\n")
}

/// One chain of ties, all of which also read `%0`, with commutes, conversions, moves and unfolded loads.
fn long_block(size: usize) -> String {
    let link = |last: usize| {
        let [a, b, c, d, e, f, g, h] = std::array::from_fn(|index| last + index + 1);
        format!(
            "    %{a}:gr64 = XOR64rr %0, %{last}, implicit-def dead $eflags
    %{b}:gr64 = ADD64ri32 %{a}, 8, implicit-def dead $eflags
    %{c}:gr64 = AND64rm %{a}, %{b}, 1, $noreg, 0, $noreg, implicit-def dead $eflags :: (load (s64))
    %{d}:gr64 = NOT64r %{a}
    CMP64rr %{a}, %0, implicit-def $eflags
    %{e}:gr64 = CMOV64rr %{c}, %{d}, 4, implicit $eflags
    $rsi = COPY %0
    %{f}:gr64 = COPY $rsi
    %{g}:gr64 = IMUL64rr %{e}, %{f}, implicit-def dead $eflags
    %{h}:gr64 = SUB64rr %{g}, %0, implicit-def dead $eflags
"
        )
    };
    (0..size / 10).map(|count| link(8 * count)).collect::<String>() + &give_back(8 * (size / 10))
}

/// A row of loops, each with a critical edge that is split, and with `%0` live throughout.
fn many_blocks(size: usize) -> String {
    let count = size / 3;
    let one_loop = |index: usize| {
        let [before, head, arm, latch, after] = std::array::from_fn(|block| 3 * index + block);
        let [last, carried, changed, merged] = std::array::from_fn(|value| 3 * index + value);
        format!(
            "  bb.{head}:
    successors: %bb.{latch}, %bb.{arm}
    %{carried}:gr64 = PHI %{last}, %bb.{before}, %{merged}, %bb.{latch}
    CMP64rr %{carried}, %0, implicit-def $eflags
    JCC_1 %bb.{latch}, 4, implicit $eflags
  bb.{arm}:
    %{changed}:gr64 = ADD64rr %{carried}, %0, implicit-def dead $eflags
  bb.{latch}:
    successors: %bb.{head}, %bb.{after}
    %{merged}:gr64 = PHI %{carried}, %bb.{head}, %{changed}, %bb.{arm}
    TEST64rr %{merged}, %{merged}, implicit-def $eflags
    JCC_1 %bb.{head}, 5, implicit $eflags
"
        )
    };
    format!(
        "{}  bb.{}:\n{}",
        (0..count).map(one_loop).collect::<String>(),
        3 * count + 1,
        give_back(3 * count)
    )
}

/// A row of blocks that may each leave for one PHI. Every input lives on, so every edge is split.
fn wide_phi(size: usize) -> String {
    let join = size + 1;
    let exit = |block: usize| {
        let (previous, next) = (block - 1, block + 1);
        let sum =
            format!("  bb.{block}:\n    %{block}:gr64 = ADD64rr %{previous}, %0, implicit-def $eflags\n");
        if next == join { sum } else { sum + &format!("    JCC_1 %bb.{join}, 4, implicit $eflags\n") }
    };
    let inputs: Vec<String> = (1..=size).map(|block| format!("%{block}, %bb.{block}")).collect();
    let exits: String = (1..=size).map(exit).collect();
    format!("{exits}  bb.{join}:\n    %{join}:gr64 = PHI {}\n{}", inputs.join(", "), give_back(join))
}
