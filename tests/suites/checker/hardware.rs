//! Mutants of compiled functions that the checker accepts, run beside the originals on the CPU or in QEMU.
//!
//! No definition of ours says what they should do, so this finds what the definitions have overlooked.

use std::fs;
use std::path::Path;
use std::process::Command;

use mi_tests::{driver, llvm, run, workspace_root};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rstest::rstest;

const BOARD: &str = "qemu-system-arm -M mps3-an547 -nodefaults -display none -chardev stdio,id=out \
    -semihosting-config enable=on,chardev=out -kernel";

/// One instruction deleted, swapped with the next, or with one number or register changed.
fn mutate(lines: &[&str], places: &[usize], random: &mut TestRng) -> String {
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let (mut mutant, index): (Vec<String>, _) =
        (lines.iter().map(|&line| line.to_owned()).collect(), below(places.len() - 1));
    let place = places[index];
    match below(5) {
        0 => mutant[place].clear(),
        1 | 2 => mutant.swap(place, places[index + 1]),
        _ => {
            let code = lines[place].split(" :: ").next().unwrap();
            let digits: Vec<usize> =
                code.match_indices(|letter: char| letter.is_ascii_digit()).map(|(at, _)| at).collect();
            if let Some(&at) = digits.get(below(digits.len().max(1))) {
                mutant[place].replace_range(at..=at, &((code.as_bytes()[at] - b'0' + 1) % 10).to_string());
            }
        }
    }
    mutant.join("\n") + "\n"
}

/// The pass after which the code is mutated. MVE's loops take their final form late.
fn last_pass(qemu: &str) -> &'static str {
    if qemu == BOARD { "arm-low-overhead-loops" } else { "livedebugvalues" }
}

/// What the program prints with this code, unless llc refuses it.
fn behaviour(folder: &Path, mir: &str, qemu: &str) -> Option<Vec<u8>> {
    let tool = |name: &str, flags: &str, input: &str| {
        run(llvm(name).current_dir(folder).args(flags.split(' ')), input)
    };
    if tool("llc", &format!("-x mir -start-after={} -filetype=obj -o code.o", last_pass(qemu)), mir).status
        != Some(0)
    {
        return None;
    }
    let layout =
        if qemu == BOARD { " --nmagic --image-base=0 --section-start=.vectors=0 -Ttext=0x1000" } else { "" };
    tool("ld.lld", &format!("main.o code.o -o program{layout}"), "").success();
    let output = Command::new("timeout")
        .arg("10")
        .args(qemu.split_whitespace())
        .arg(folder.join("program"))
        .output()
        .unwrap();
    Some(output.stdout)
}

/// `MI_MUTANTS` asks for more mutants.
#[rstest]
#[case::x86("--target=x86_64-linux-gnu -march=x86-64-v3", "", 50)]
#[case::aarch64("--target=aarch64-linux-gnu", "qemu-aarch64", 50)]
#[case::sve(
    "--target=aarch64-linux-gnu -mcpu=neoverse-v1",
    "qemu-aarch64 -cpu max,sve-default-vector-length=128",
    12
)]
#[case::thumb2("--target=thumbv7em-none-eabihf -mcpu=cortex-m4", "qemu-arm -cpu max", 50)]
#[case::mve("--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55", BOARD, 24)]
#[ignore = "needs clang, llc, ld.lld, z3, QEMU and a CPU with AVX2"]
fn a_proved_mutant_behaves_as_the_original(#[case] target: &str, #[case] qemu: &str, #[case] mutants: usize) {
    let (folder, source) =
        (tempfile::tempdir().unwrap(), workspace_root().join("tests/programs/differential.c"));
    let clang = |flags: &str| {
        run(
            llvm("clang")
                .current_dir(&folder)
                .args(format!("{target} -ffreestanding -fno-pic {flags}").split(' '))
                .arg(&source),
            "",
        )
        .success()
    };
    clang("-O1 -DMAIN -c -o main.o");
    let ir = clang("-O2 -fno-unroll-loops -S -emit-llvm -o -");
    let mir = run(llvm("llc").arg(format!("-stop-after={}", last_pass(qemu))), &ir).success();
    fs::write(folder.path().join("before.mir"), &mir).unwrap();
    let expected = behaviour(folder.path(), &mir, qemu).unwrap();
    assert_eq!(expected.len(), 4);

    let (lines, mut is_body) = (mir.lines().collect::<Vec<_>>(), false);
    let is_instruction = |&number: &usize| {
        let line = lines[number];
        is_body = line.starts_with("body:") || is_body && line != "...";
        is_body
            && line.starts_with("    ")
            && !["successors:", "liveins:", "CFI_"].iter().any(|word| line.contains(word))
    };
    let places: Vec<usize> = (0..lines.len()).filter(is_instruction).collect();
    let (mut random, mut compared) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[25; 32]), 0);
    for _ in 0..std::env::var("MI_MUTANTS").map_or(mutants, |count| count.parse().unwrap()) {
        let mutant = mutate(&lines, &places, &mut random);
        let verdict = run(
            driver().current_dir(&folder).args(["check", "--no-solver", "-j1", "before.mir", "-"]),
            &mutant,
        );
        if let Some(found) = (verdict.out.contains(" 0 differs, 0 unknown") && mutant != mir)
            .then(|| behaviour(folder.path(), &mutant, qemu))
            .flatten()
        {
            assert!(found == expected, "{}", similar::TextDiff::from_lines(&mir, &mutant).unified_diff());
            compared += 1;
        }
    }
    println!("{compared} proved mutants were run");
    assert!(compared > 0, "only {compared} mutants were run");
}
